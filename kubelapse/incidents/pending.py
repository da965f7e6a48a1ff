"""Times each signal. It is pending until it has lasted for its rule's hold, and is then firing."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from kubelapse.incidents.messages import is_listed_in
from kubelapse.incidents.rules import RULES_BY_TYPE
from kubelapse.incidents.signal import Dependency, RecordId, Signal
from kubelapse.model.incident import IncidentValues
from kubelapse.model.intervals import Interval
from kubelapse.model.records import Record
from kubelapse.model.scale import SCALES
from kubelapse.model.times import FOREVER


@dataclass(slots=True, eq=False)
class _TimedSignal:
    signal: Signal
    # The record that gave it.
    source: RecordId
    dependency: Dependency
    # The dependency's total of unobserved time when the signal began.
    unobserved_before: int
    since: int
    attempt: int
    best_progress: int
    is_firing: bool
    # When the rule stopped giving it.
    stopped: int | None = None


class SavedTimer(Struct, array_like=True):
    """A signal's timer as one run leaves it to the next. Without it, each poll from cron would start over."""

    source: RecordId
    identity: tuple[str, str, str]
    key: str
    dependency: Dependency
    since: int
    # The observed time for which it had lasted when it was saved.
    lasted: int
    # From the saving to the end of the last poll's validity: time that still counts as observed.
    still_observed: Interval
    attempt: int
    best_progress: int
    is_firing: bool


class PendingSignals:
    """The timers of all signals, pending and firing. `IncidentTracker` owns it.

    Only observed time counts toward a hold. A signal that an open incident already lists, as after a
    restart, need not wait again, which is why this is given the tracker's open incidents to look in.
    """

    def __init__(
        self,
        hold: Mapping[str, int],
        open_incidents: Mapping[str, Record[IncidentValues]],
        saved: Iterable[SavedTimer],
    ) -> None:
        self.hold = hold
        self._open_incidents = open_incidents
        self._by_source: dict[RecordId, dict[tuple[str, str, str], _TimedSignal]] = {}
        self._by_key: dict[str, set[_TimedSignal]] = defaultdict(set)
        self._changed_keys: set[str] = set()
        # Each waits until this run first checks its record.
        self._saved: dict[RecordId, dict[tuple[str, str, str], SavedTimer]] = defaultdict(dict)
        for timer in saved:
            self._saved[timer.source][timer.identity] = timer
        # The total time, in ms, for which each has not been observed.
        self._unobserved: dict[Dependency, int] = {}

    def keys(self) -> Iterable[str]:
        return self._by_key.keys()

    def dependencies(self) -> Iterable[Dependency]:
        return self._unobserved.keys()

    def add_unobserved_time(self, dependency: Dependency, length: int) -> None:
        self._unobserved[dependency] = self._unobserved.get(dependency, 0) + length

    def take_changed_keys(self) -> set[str]:
        keys, self._changed_keys = self._changed_keys, set()
        return keys

    def update(self, source: RecordId, signals: Iterable[Signal], now: int) -> None:
        """Replaces all the signals that `source` gave before."""
        known, saved = self._by_source.get(source, {}), self._saved.pop(source, {})
        present = {signal.identity: signal for signal in signals}
        if not (known or present):
            return
        replaced = [timed for name, timed in known.items() if name not in present and not timed.is_firing]
        for name, timed in known.items():
            if name not in present:
                timed.stopped = timed.stopped or now
                self._changed_keys.add(timed.signal.key)
        for name, signal in present.items():
            if name in known:
                self._renew(known[name], signal, now)
            else:
                self._by_source.setdefault(source, known)[name] = self._start(source, signal, now)
                if name in saved:
                    self._resume(known[name], saved[name], now)
                elif (replaced or saved) and signal.basis == SCALES.name and not known[name].is_firing:
                    self._take_over(
                        known[name], replaced, [saved[one] for one in saved.keys() - present], now
                    )

    def advance(self, key: str, now: int) -> tuple[list[Signal], int | None]:
        """Brings the key's signals up to now: fires those that have lasted, drops those that have stopped.

        Returns the firing ones, each with its start, and when time alone will next change them.
        """
        found, waits = [], []
        for timed in list(self._by_key.get(key, ())):
            rule = RULES_BY_TYPE[timed.signal.type]
            hold = 0 if rule.hold_is_window else self.hold[rule.type]
            lasted = self._lasted(timed, now)
            if timed.stopped is not None and (successors := self._successors(timed)):
                waits.append(max(hold - max(self._lasted(one, now) for one in successors), 0) + 1)
            elif timed.stopped is not None:
                grace = int(hold * rule.grace_share)
                if now - timed.stopped >= grace:
                    self._drop(timed)
                    continue
                waits.append(timed.stopped + grace - now)
            elif lasted >= hold:
                timed.is_firing = True
            elif not timed.is_firing:
                waits.append(hold - lasted)
            if timed.is_firing:
                found.append(replace(timed.signal, since=timed.since))
        return found, now + min(waits) if waits else None

    def save(self, now: int, observed: Callable[[Dependency], Interval | None]) -> list[SavedTimer]:
        """The running timers, and the saved ones whose records this run could not see."""
        timers = [
            timer
            for saved in self._saved.values()
            for timer in saved.values()
            if not observed(timer.dependency)
        ]
        for timed in (timed for known in self._by_source.values() for timed in known.values()):
            if timed.stopped is None:
                interval = observed(timed.dependency)
                # A watch ends with this run.
                until = interval.end if interval and interval.end != FOREVER else now
                timers.append(
                    SavedTimer(
                        timed.source,
                        timed.signal.identity,
                        timed.signal.key,
                        timed.dependency,
                        timed.since,
                        self._lasted(timed, now),
                        Interval(now, until),
                        timed.attempt,
                        timed.best_progress,
                        timed.is_firing,
                    )
                )
        return timers

    def _take_over(
        self, timed: _TimedSignal, replaced: list[_TimedSignal], saved: list[SavedTimer], now: int
    ) -> None:
        """Carries on the hold of a cause that this one replaces. A shortage counts whatever its causes."""
        type = timed.signal.type
        if earlier := min(
            (one for one in replaced if one.signal.type == type), key=attrgetter("since"), default=None
        ):
            timed.since, timed.unobserved_before = earlier.since, earlier.unobserved_before
            timed.attempt, timed.best_progress = earlier.attempt, earlier.best_progress
            self._note_progress(timed, timed.signal, now)
        elif timer := min(
            (one for one in saved if one.identity[0] == type), key=attrgetter("since"), default=None
        ):
            self._resume(timed, replace(timer, key=timed.signal.key), now)

    def _successors(self, timed: _TimedSignal) -> list[_TimedSignal]:
        """The pending signals that a firing one waits for, so that a shortage never reads as over.

        A scalable workload has a signal for each cause, and one cause can give way to another.
        """
        if not (timed.is_firing and timed.signal.basis == SCALES.name):
            return []
        return [
            other
            for other in self._by_source[timed.source].values()
            if other.signal.type == timed.signal.type and other.stopped is None and not other.is_firing
        ]

    def _lasted(self, timed: _TimedSignal, now: int) -> int:
        return now - timed.since - (self._unobserved[timed.dependency] - timed.unobserved_before)

    def _resume(self, timed: _TimedSignal, saved: SavedTimer, now: int) -> None:
        """Makes a signal that has just been started carry on from its saved timer."""
        if saved.is_firing and saved.key != timed.signal.key and not timed.is_firing:
            return
        start, end = saved.still_observed
        lasted = saved.lasted + max(min(now, end) - start, 0)
        timed.since, timed.attempt, timed.best_progress = saved.since, saved.attempt, saved.best_progress
        timed.unobserved_before = self._unobserved[timed.dependency] - (now - saved.since - lasted)
        timed.is_firing = saved.is_firing
        self._note_progress(timed, timed.signal, now)

    def _start(self, source: RecordId, signal: Signal, now: int) -> _TimedSignal:
        dependency = Dependency.of(signal.basis, signal.workload)
        unobserved, since = self._unobserved.setdefault(dependency, 0), min(signal.since or now, now)
        timed = _TimedSignal(
            signal,
            source,
            dependency,
            unobserved,
            since,
            signal.attempt,
            signal.progress,
            self._is_listed(signal),
        )
        self._by_key[signal.key].add(timed)
        self._changed_keys.add(signal.key)
        return timed

    def _renew(self, timed: _TimedSignal, signal: Signal, now: int) -> None:
        if timed.stopped is None and replace(signal, since=timed.signal.since) == timed.signal:
            return
        # The time that it has lasted stays the same if it comes to depend on something else.
        missed = self._unobserved[timed.dependency] - timed.unobserved_before
        timed.dependency = Dependency.of(signal.basis, signal.workload)
        timed.unobserved_before = self._unobserved.setdefault(timed.dependency, 0) - missed
        if signal.key != timed.signal.key:
            self._unindex(timed)
            self._by_key[signal.key].add(timed)
            if timed.is_firing and not self._is_listed(signal):
                # A node that comes back passes through other faults. Each must last, to be an incident.
                self._restart(timed, now)
        self._note_progress(timed, signal, now)
        self._changed_keys |= {timed.signal.key, signal.key}
        timed.signal, timed.stopped = signal, None

    def _note_progress(self, timed: _TimedSignal, signal: Signal, now: int) -> None:
        if signal.attempt != timed.attempt:
            # A new rollout gets a full hold of its own. One that follows a stuck one must move to end that.
            timed.attempt, timed.best_progress = signal.attempt, signal.progress
            if not timed.is_firing:
                self._restart(timed, now)
        elif signal.progress > timed.best_progress:
            timed.best_progress = signal.progress
            # A shortage that eases is still a shortage, but a rollout that moves is no longer stuck.
            if not timed.is_firing or RULES_BY_TYPE[signal.type].ends_on_progress:
                self._restart(timed, now)

    def _is_listed(self, signal: Signal) -> bool:
        incident = self._open_incidents.get(signal.key)
        return incident is not None and is_listed_in(incident.values, signal)

    def _restart(self, timed: _TimedSignal, now: int) -> None:
        timed.since, timed.unobserved_before, timed.is_firing = now, self._unobserved[timed.dependency], False

    def _unindex(self, timed: _TimedSignal) -> None:
        self._by_key[timed.signal.key].discard(timed)
        if not self._by_key[timed.signal.key]:
            del self._by_key[timed.signal.key]

    def _drop(self, timed: _TimedSignal) -> None:
        self._unindex(timed)
        known = self._by_source[timed.source]
        del known[timed.signal.identity]
        if not known:
            del self._by_source[timed.source]
