"""The timers of all signals. A signal is pending until it has met its rule's hold, and is then firing."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from kubelapse.base.intervals import Interval
from kubelapse.base.times import FOREVER
from kubelapse.incidents.open_incidents import OpenIncidents
from kubelapse.incidents.rules import RULES_BY_TYPE
from kubelapse.incidents.saved_timers import SavedTimer, SavedTimers, in_words, pack_timers
from kubelapse.incidents.signal import Dependency, RecordId, Signal
from kubelapse.incidents.timer import Spell, Timer
from kubelapse.model.causes.causes import Cause
from kubelapse.model.pipeline.policy import IncidentPolicy
from kubelapse.model.workload import Workload


class _TimedSignal(Struct, eq=False, gc=False):
    signal: Signal
    # The record that gave it.
    source: RecordId
    dependency: Dependency
    # The dependency's observed time at the timer's age of zero.
    origin: int
    timer: Timer


@dataclass
class Standing:
    """How the signals of one key stand."""

    # Each with its start. One that keeps coming back is among them during its breaks.
    firing: list[Signal] = field(default_factory=list)
    # When time alone will next change them.
    due: int | None = None
    next_to_fire: int | None = None
    # When the last of those that have just ceased to fire had stopped.
    ended: int | None = None
    has_given_way: bool = False


class PendingSignals:
    """`IncidentTracker` owns it.

    Only observed time counts toward a hold. A signal that an open incident already lists, as after a
    restart, need not wait again, which is why this is given the tracker's open incidents to look in.
    """

    def __init__(
        self,
        policy: IncidentPolicy,
        open_incidents: OpenIncidents,
        saved: SavedTimers,
        release_key: Callable[[Signal, int], str],
    ) -> None:
        """`release_key` is given a signal, and when it began."""
        self._release_key = release_key
        self.policy = policy
        self._open = open_incidents
        self._by_source: dict[RecordId, dict[str, _TimedSignal]] = {}
        # Not in sets, whose order would differ from run to run.
        self._by_key: dict[str, dict[_TimedSignal, None]] = defaultdict(dict)
        self._changed_keys: set[str] = set()
        # Each waits until this run first checks its record.
        self._saved = saved
        # The total time, in ms, for which each has not been observed.
        self._unobserved: dict[Dependency, int] = {}

    def keys(self) -> Iterable[str]:
        return self._by_key.keys()

    def dependencies(self) -> Set[Dependency]:
        return self._unobserved.keys()

    def add_unobserved_time(self, dependency: Dependency, length: int) -> None:
        self._unobserved[dependency] = self._unobserved.get(dependency, 0) + length

    def down_workloads(self) -> set[Workload | None]:
        """Those that have nothing available, for a cause that has yet to meet its hold."""
        return {
            timed.signal.workload
            for known in self._by_source.values()
            for timed in known.values()
            if timed.signal.is_critical and RULES_BY_TYPE[timed.signal.type].is_shortage
            if timed.timer.stopped is None and not timed.timer.is_firing
        }

    def nodes_of_shortages(self) -> set[str]:
        """Those that a workload lacks a pod on, whether or not that has met its hold."""
        return {
            timed.signal.node
            for known in self._by_source.values()
            for timed in known.values()
            if RULES_BY_TYPE[timed.signal.type].is_shortage
            if timed.timer.stopped is None or timed.timer.is_firing
        }

    def take_changed_keys(self) -> set[str]:
        keys, self._changed_keys = self._changed_keys, set()
        return keys

    def update(self, source: RecordId, signals: Sequence[Signal] | None, now: int) -> None:
        """Replaces all the signals that `source` gave before. None says that they cannot come back."""
        for saved in self._saved.take(source):
            self._add(source, saved.recalled, saved.dependency, saved.timer, saved.age_at(now), now)
        known = self._by_source.get(source, {})
        if signals is None:
            for timed in list(known.values()):
                self._drop(timed)
            return
        present = {
            signal.identity: signal for signal in signals if signal.can_open or _is_firing(signal, known)
        }
        given = [timed for timed in known.values() if timed.timer.stopped is None]
        stopping = [timed for timed in given if timed.signal.identity not in present]
        for name, signal in present.items():
            if name in known and known[name].timer.stopped is None:
                self._renew(known[name], signal, now)
            else:
                self._begin(source, known.get(name), signal, given, stopping, now)
        for timed in stopping:
            self._stop(timed, now)

    def advance(self, key: str, now: int) -> Standing:
        """Brings the key's signals up to now: fires those that have lasted, drops those that are over."""
        standing, to_fire, others, turned = Standing(), list[int](), list[int](), set()
        own_firing = cache(self._own_firing_types)
        for timed in list(self._by_key.get(key, ())):
            timer, signal, was_firing = timed.timer, timed.signal, timed.timer.is_firing
            betters = RULES_BY_TYPE[signal.type].gives_way_to
            if gives_way := bool(betters and not own_firing(timed.source).isdisjoint(betters)):
                standing.has_given_way, timer.is_firing = True, False
            if wait := min(filter(None, self._advance(timed, now, may_fire=not gives_way)), default=0):
                (others if timer.stopped or timer.is_firing else to_fire).append(now + wait)
            if timer.is_firing:
                is_critical = signal.is_critical or timer.is_down
                if (signal.since, signal.is_critical) != (timer.since, is_critical):
                    signal = replace(signal, since=timer.since, is_critical=is_critical)
                standing.firing.append(signal)
            elif was_firing and timer.stopped:
                standing.ended = max(standing.ended or 0, timer.stopped)
            if timer.is_firing != was_firing:
                turned.add((timed.source, signal.type, bool(signal.shared)))
        for source, type, is_shared in turned:
            self._tell_siblings(source, type, is_shared, key, now)
        standing.due, standing.next_to_fire = min(to_fire + others, default=None), min(to_fire, default=None)
        return standing

    def save(self, now: int, observed: Callable[[Dependency], Interval | None]) -> str:
        """The running timers, and the saved ones whose records this run could not see."""
        by_source = attrgetter("source")
        unseen = sorted((timer for timer in self._saved if not observed(timer.dependency)), key=by_source)
        running = (
            self._to_save(timed, now, observed(timed.dependency))
            for source in sorted(self._by_source)
            for timed in self._by_source[source].values()
        )
        return pack_timers(heapq.merge(unseen, running, key=by_source))

    def _to_save(self, timed: _TimedSignal, now: int, observed: Interval | None) -> SavedTimer:
        # A watch ends with this run.
        until = observed.end if observed and observed.end != FOREVER else now
        return SavedTimer(
            timed.source,
            replace(timed.signal, cause=Cause()),
            timed.dependency,
            timed.timer,
            self._age(timed, now),
            Interval(now, until),
            in_words(timed.signal) if timed.timer.is_firing else None,
        )

    def _advance(self, timed: _TimedSignal, now: int, may_fire: bool) -> list[int]:
        """Returns the times from now at which to look again. Zero stands for none."""
        timer, signal, age = timed.timer, timed.signal, self._age(timed, now)
        hold = 0 if RULES_BY_TYPE[signal.type].hold_is_window else self._hold(signal)
        patience = self._patience(signal)
        waits = [timer.advance_outage(age, min(self.policy.down_after, hold), patience)]
        if timer.spell.paused is not None:
            if timer.is_firing and self._has_successor(timed):
                return waits
            grace = max(timer.spell.grace_left(age, patience), 0) if timer.is_firing else 0
            timer.is_firing = bool(grace)
            if (left := timer.spell.paused + patience - age) <= 0 and not grace:
                self._drop(timed)
            return [*waits, grace, max(left, 0)]
        if may_fire and not timer.is_firing:
            if signal.occurrence is None:
                waits.append(left := timer.spell.time_to_go(age, hold))
                timer.is_firing = timer.is_down or not left
            else:
                timer.is_firing = timer.repeated >= timer.spell.start + hold
        return waits

    def _hold(self, signal: Signal) -> int:
        return signal.hold or self.policy.hold[signal.type]

    def _patience(self, signal: Signal) -> int:
        """The longest break that it can have. A poll can make one of a whole hold seem longer."""
        return self._hold(signal) * 5 // 4 if RULES_BY_TYPE[signal.type].allows_breaks else 0

    def _own_firing_types(self, source: RecordId) -> set[str]:
        """Of the record's firing signals whose cause it does not share."""
        known = self._by_source.get(source, {}).values()
        return {signal.signal.type for signal in known if signal.timer.is_firing and not signal.signal.shared}

    def _tell_siblings(self, source: RecordId, type: str, is_shared: bool, key: str, now: int) -> None:
        """A signal has begun or ceased to fire. Others of its record may wait for that, or give way to it."""
        for other in self._by_source.get(source, {}).values():
            if type in RULES_BY_TYPE[other.signal.type].gives_way_to and not is_shared:
                other.timer.restart(now, self._age(other, now))
            if other.signal.key != key:
                self._changed_keys.add(other.signal.key)

    def _has_successor(self, timed: _TimedSignal) -> bool:
        """Whether its cause has given way to one that is still pending. A shortage must not read as over."""
        return any(
            _share_a_hold(timed.signal, other.signal)
            and other.timer.stopped is None
            and not other.timer.is_firing
            for other in (self._by_source[timed.source].values() if timed.signal.shares_hold else ())
        )

    def _begin(
        self,
        source: RecordId,
        timed: _TimedSignal | None,
        signal: Signal,
        given: Sequence[_TimedSignal],
        stopping: Sequence[_TimedSignal],
        now: int,
    ) -> None:
        """Starts a signal's timer, or ends its break. `given` were the record's signals until now."""
        if timed:
            goes_on = signal.shares_hold and any(
                _share_a_hold(signal, timed_signal.signal) for timed_signal in given
            )
            self._resume(timed, signal, goes_on, now)
        else:
            since = min(signal.since or now, now)
            timer = Timer(since, signal.attempt, signal.progress, Spell(0), self._open.lists(signal))
            timed = self._add(
                source, signal, Dependency.of(signal.basis, signal.workload), timer, now - since, now
            )
        replaced = [
            timed_signal
            for timed_signal in (stopping if signal.shares_hold else ())
            if _share_a_hold(signal, timed_signal.signal) and not timed_signal.timer.is_firing
        ]
        if replaced and not timed.timer.is_firing:
            # A shortage counts whatever its causes.
            earlier = min(replaced, key=lambda signal: signal.timer.since)
            timed.timer, timed.origin, timed.dependency = (
                deepcopy(earlier.timer),
                earlier.origin,
                earlier.dependency,
            )
        self._renew(timed, signal, now, is_news=True)

    def _resume(self, timed: _TimedSignal, signal: Signal, was_no_break: bool, now: int) -> None:
        timer, age = timed.timer, self._age(timed, now)
        timer.stopped = None
        if was_no_break:
            timer.spell.paused = None
        # After such a break it cannot be there for most of any window that reaches back to before it.
        was_long = timer.spell.paused is not None and age - timer.spell.paused > self._hold(signal) // 2
        timer.spell.resume(age, self._patience(signal))
        is_firing = self._open.lists(signal) or (timer.has_fired and signal.key in self._open)
        has_other_pods = signal.line_up not in (0, timed.signal.line_up)
        if has_other_pods:
            timer.spell.longest_break = 0
        is_another = (has_other_pods and not signal.is_critical) or was_long or timer.spell.start == age
        if not is_firing and (timer.has_fired or is_another):
            timer.restart(now, age)
            timer.attempt, timer.best_progress = signal.attempt, signal.progress
        timer.is_firing = is_firing

    def _stop(self, timed: _TimedSignal, now: int) -> None:
        timer, age = timed.timer, self._age(timed, now)
        timer.stopped, timer.has_fired = now, timer.is_firing
        timer.spell.pause(age, self._patience(timed.signal))
        timer.note_outage(False, age, self._patience(timed.signal))
        # Another of the record's signals may have been firing only until this one would.
        self._changed_keys.update(signal.signal.key for signal in self._by_source[timed.source].values())

    def _renew(self, timed: _TimedSignal, signal: Signal, now: int, is_news: bool = False) -> None:
        # The pods can be listed after their workload, and then show that it began long before.
        is_dated = signal.unready_since and (is_news or signal.unready_since != timed.signal.unready_since)
        began = min(timed.timer.since, (is_dated and signal.since) or now)
        if not (signal.release or self._open.lists(signal)):
            signal = replace(signal, release=self._release_key(signal, began))
        if not is_news and replace(signal, since=timed.signal.since) == timed.signal:
            return
        timer, age = timed.timer, self._age(timed, now)
        # Its age stays the same if it comes to depend on something else.
        timed.dependency = Dependency.of(signal.basis, signal.workload)
        timed.origin = self._observed_time(timed.dependency, now) - age
        if signal.key != timed.signal.key:
            self._unindex(timed)
            self._by_key[signal.key][timed] = None
            if self._open.lists(signal):
                timer.is_firing = True
            elif timer.is_firing:
                # A node that comes back passes through other faults. Each must last, to be an incident.
                timer.restart(now, age)
        if signal.occurrence != timed.signal.occurrence:
            timer.repeated = age
        timer.note_outage(signal.is_outage, age, self._patience(signal))
        if _has_moved_on(timer, signal):
            timer.restart(now, age)
        if is_dated and began < timer.since and not timer.is_firing:
            timer.restart(began, age - (now - began))
        self._changed_keys |= {timed.signal.key, signal.key}
        timed.signal = signal

    def _observed_time(self, dependency: Dependency, now: int) -> int:
        return now - self._unobserved.setdefault(dependency, 0)

    def _age(self, timed: _TimedSignal, now: int) -> int:
        return self._observed_time(timed.dependency, now) - timed.origin

    def _add(
        self, source: RecordId, signal: Signal, dependency: Dependency, timer: Timer, age: int, now: int
    ) -> _TimedSignal:
        timed = _TimedSignal(signal, source, dependency, self._observed_time(dependency, now) - age, timer)
        self._by_source.setdefault(source, {})[signal.identity] = timed
        self._by_key[signal.key][timed] = None
        self._changed_keys.add(signal.key)
        return timed

    def _unindex(self, timed: _TimedSignal) -> None:
        del self._by_key[timed.signal.key][timed]
        if not self._by_key[timed.signal.key]:
            del self._by_key[timed.signal.key]

    def _drop(self, timed: _TimedSignal) -> None:
        self._unindex(timed)
        if timed.timer.is_firing:
            self._changed_keys.add(timed.signal.key)
        known = self._by_source[timed.source]
        del known[timed.signal.identity]
        if not known:
            del self._by_source[timed.source]


def _is_firing(signal: Signal, known: Mapping[str, _TimedSignal]) -> bool:
    """Whether the shortage that the signal belongs to is."""
    if not signal.shares_hold:
        return signal.identity in known and known[signal.identity].timer.is_firing
    return any(
        timed_signal.timer.is_firing and _share_a_hold(signal, timed_signal.signal)
        for timed_signal in known.values()
    )


def _share_a_hold(first: Signal, second: Signal) -> bool:
    return first.shares_hold and second.shares_hold and first.type == second.type


def _has_moved_on(timer: Timer, signal: Signal) -> bool:
    """Notes the signal's progress, and returns whether that starts its hold again."""
    if signal.attempt != timer.attempt:
        # A new rollout gets a full hold of its own. One that follows a stuck one must move to end that.
        timer.attempt, timer.best_progress = signal.attempt, signal.progress
        return not timer.is_firing
    if signal.progress <= timer.best_progress:
        return False
    timer.best_progress = signal.progress
    # A shortage that eases is still a shortage, but a rollout that moves is no longer stuck.
    return not timer.is_firing or RULES_BY_TYPE[signal.type].ends_on_progress
