"""Times how long each signal has lasted, counting only observed time."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

from kubelapse.analysis.signal import Lane, Signal, lane_of
from kubelapse.config.incident_rules import IncidentRules
from kubelapse.model.incident import Type

# A crashing pod is Ready for a moment at each restart. Relief for this part of the hold does not count.
_RESPITE = 1 / 20


@dataclass(slots=True, eq=False)
class _Held:
    signal: Signal
    source: Hashable
    lane: Lane
    # How much of the lane's time had gone unobserved when it began.
    unobserved: int
    since: int
    best: int
    is_ripe: bool
    gone: int | None = None


class Holds:
    """`is_listed` says whether an open incident already lists a signal, which then need not wait again."""

    def __init__(self, rules: IncidentRules, is_listed: Callable[[Signal], bool]) -> None:
        self._rules = rules
        self._is_listed = is_listed
        self._by_source: dict[Hashable, dict[tuple[Type, str], _Held]] = {}
        self._by_key: dict[str, set[_Held]] = defaultdict(set)
        self.unobserved: dict[Lane, int] = {}
        self.changed: set[str] = set()

    def keys(self) -> Iterable[str]:
        return self._by_key.keys()

    def update(self, source: Hashable, signals: Iterable[Signal], now: int) -> None:
        """Replaces all that `source` signalled before."""
        members = self._by_source.get(source, {})
        present = {(signal.type, signal.node): signal for signal in signals}
        for name, held in members.items():
            if name not in present and held.gone is None:
                held.gone = now
                self.changed.add(held.signal.key)
        for name, signal in present.items():
            if name in members:
                self._renew(members[name], signal, now)
            else:
                lane = lane_of(signal.basis, signal.subject)
                unobserved = self.unobserved.setdefault(lane, 0)
                since = min(signal.since or now, now)
                held = _Held(
                    signal, source, lane, unobserved, since, signal.progress, self._is_listed(signal)
                )
                self._by_source.setdefault(source, members)[name] = held
                self._by_key[signal.key].add(held)
                self.changed.add(signal.key)

    def ripe(self, key: str, now: int) -> tuple[list[Signal], int | None]:
        """The key's signals that have lasted, each with its start, and when to ask again."""
        found, waits = [], []
        for held in list(self._by_key.get(key, ())):
            hold = self._hold(held.signal.type)
            lasted = now - held.since - (self.unobserved[held.lane] - held.unobserved)
            if held.gone is not None:
                respite = int(hold * _RESPITE) if held.signal.type is Type.NODES_LACKING else 0
                if now - held.gone >= respite:
                    self._drop(held)
                    continue
                waits.append(held.gone + respite - now)
            elif lasted >= hold:
                held.is_ripe = True
            elif not held.is_ripe:
                waits.append(hold - lasted)
            if held.is_ripe:
                found.append(held.signal._replace(since=held.since))
        return found, now + min(waits) if waits else None

    def _hold(self, type: Type) -> int:
        return 0 if type is Type.WRITERS_FIGHTING else int(getattr(self._rules.hold, type))

    def _renew(self, held: _Held, signal: Signal, now: int) -> None:
        if signal[:-1] == held.signal[:-1] and held.gone is None:
            return
        if signal.key != held.signal.key:
            held.lane = lane_of(signal.basis, signal.subject)
            self.unobserved.setdefault(held.lane, held.unobserved)
            self._unindex(held)
            self._by_key[signal.key].add(held)
            if held.is_ripe and not self._is_listed(signal):
                # A node that comes back passes through other troubles. Each must last, to be an incident.
                self._restart(held, now)
        if signal.progress > held.best:
            held.best = signal.progress
            # A shortage that eases is still a shortage, but a rollout that moves is no longer stuck.
            if not held.is_ripe or signal.type is Type.STUCK_ROLLOUT:
                self._restart(held, now)
        self.changed |= {held.signal.key, signal.key}
        held.signal, held.gone = signal, None

    def _restart(self, held: _Held, now: int) -> None:
        held.since, held.unobserved, held.is_ripe = now, self.unobserved[held.lane], False

    def _unindex(self, held: _Held) -> None:
        self._by_key[held.signal.key].discard(held)
        if not self._by_key[held.signal.key]:
            del self._by_key[held.signal.key]

    def _drop(self, held: _Held) -> None:
        self._unindex(held)
        members = self._by_source[held.source]
        del members[held.signal.type, held.signal.node]
        if not members:
            del self._by_source[held.source]
