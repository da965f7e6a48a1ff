"""Times each signal. It is pending until it has lasted for its rule's hold, and is then firing."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass

from kubelapse.incidents.messages import is_listed_in
from kubelapse.incidents.rules import RULES_BY_TYPE
from kubelapse.incidents.signal import Dependency, Signal
from kubelapse.model.incident import IncidentValues
from kubelapse.model.records import Record


@dataclass(slots=True, eq=False)
class _TimedSignal:
    signal: Signal
    # The record that gave it.
    source: Hashable
    dependency: Dependency
    # The dependency's total of unobserved time when the signal began.
    unobserved_before: int
    since: int
    best_progress: int
    is_firing: bool
    # When the rule stopped giving it.
    stopped: int | None = None


class PendingSignals:
    """Only observed time counts toward a hold. A signal that an open incident lists need not wait again."""

    def __init__(self, hold: Mapping[str, int], open_incidents: Mapping[str, Record[IncidentValues]]) -> None:
        self._hold = hold
        self._open_incidents = open_incidents
        self._by_source: dict[Hashable, dict[tuple[str, str], _TimedSignal]] = {}
        self._by_key: dict[str, set[_TimedSignal]] = defaultdict(set)
        self._changed_keys: set[str] = set()
        # The total time, in ms, for which each has not been observed. The caller adds to it.
        self.unobserved: dict[Dependency, int] = {}

    def keys(self) -> Iterable[str]:
        return self._by_key.keys()

    def take_changed_keys(self) -> set[str]:
        keys, self._changed_keys = self._changed_keys, set()
        return keys

    def update(self, source: Hashable, signals: Iterable[Signal], now: int) -> None:
        """Replaces all the signals that `source` gave before."""
        known = self._by_source.get(source, {})
        present = {(signal.type, signal.node): signal for signal in signals}
        for name, timed in known.items():
            if name not in present and timed.stopped is None:
                timed.stopped = now
                self._changed_keys.add(timed.signal.key)
        for name, signal in present.items():
            if name in known:
                self._renew(known[name], signal, now)
            else:
                self._by_source.setdefault(source, known)[name] = self._start(source, signal, now)

    def firing(self, key: str, now: int) -> tuple[list[Signal], int | None]:
        """The key's firing signals, each with its start, and when time alone will next change the answer."""
        found, waits = [], []
        for timed in list(self._by_key.get(key, ())):
            rule = RULES_BY_TYPE[timed.signal.type]
            hold = 0 if rule.hold_is_window else self._hold[rule.type]
            lasted = now - timed.since - (self.unobserved[timed.dependency] - timed.unobserved_before)
            if timed.stopped is not None:
                grace = int(hold * rule.grace)
                if now - timed.stopped >= grace:
                    self._drop(timed)
                    continue
                waits.append(timed.stopped + grace - now)
            elif lasted >= hold:
                timed.is_firing = True
            elif not timed.is_firing:
                waits.append(hold - lasted)
            if timed.is_firing:
                found.append(timed.signal._replace(since=timed.since))
        return found, now + min(waits) if waits else None

    def _start(self, source: Hashable, signal: Signal, now: int) -> _TimedSignal:
        dependency = Dependency.of(signal.basis, signal.workload)
        unobserved, since = self.unobserved.setdefault(dependency, 0), min(signal.since or now, now)
        timed = _TimedSignal(
            signal, source, dependency, unobserved, since, signal.progress, self._is_listed(signal)
        )
        self._by_key[signal.key].add(timed)
        self._changed_keys.add(signal.key)
        return timed

    def _renew(self, timed: _TimedSignal, signal: Signal, now: int) -> None:
        if timed.stopped is None and signal._replace(since=timed.signal.since) == timed.signal:
            return
        if signal.key != timed.signal.key:
            timed.dependency = Dependency.of(signal.basis, signal.workload)
            self.unobserved.setdefault(timed.dependency, timed.unobserved_before)
            self._unindex(timed)
            self._by_key[signal.key].add(timed)
            if timed.is_firing and not self._is_listed(signal):
                # A node that comes back passes through other faults. Each must last, to be an incident.
                self._restart(timed, now)
        if signal.progress > timed.best_progress:
            timed.best_progress = signal.progress
            # A shortage that eases is still a shortage, but a rollout that moves is no longer stuck.
            if not timed.is_firing or RULES_BY_TYPE[signal.type].ends_on_progress:
                self._restart(timed, now)
        self._changed_keys |= {timed.signal.key, signal.key}
        timed.signal, timed.stopped = signal, None

    def _is_listed(self, signal: Signal) -> bool:
        incident = self._open_incidents.get(signal.key)
        return incident is not None and is_listed_in(incident.values, signal)

    def _restart(self, timed: _TimedSignal, now: int) -> None:
        timed.since, timed.unobserved_before, timed.is_firing = now, self.unobserved[timed.dependency], False

    def _unindex(self, timed: _TimedSignal) -> None:
        self._by_key[timed.signal.key].discard(timed)
        if not self._by_key[timed.signal.key]:
            del self._by_key[timed.signal.key]

    def _drop(self, timed: _TimedSignal) -> None:
        self._unindex(timed)
        known = self._by_source[timed.source]
        del known[timed.signal.type, timed.signal.node]
        if not known:
            del self._by_source[timed.source]
