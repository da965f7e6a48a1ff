"""Opens, changes and closes one cluster's incidents. The firing signals that share a key are one incident."""

from collections.abc import Iterable
from functools import cache, partial

from kubelapse.base.intervals import Interval
from kubelapse.base.times import FOREVER, SECOND
from kubelapse.derive.gone import GONE, workloads_observed
from kubelapse.derive.nodes import NODE_RESOURCE
from kubelapse.derive.placements import PLACEMENT_RESOURCE, diagnosable
from kubelapse.derive.pods import awaits_pods
from kubelapse.incidents.assembly import incident_values, widened
from kubelapse.incidents.changes import release_key
from kubelapse.incidents.endings import ending_of, short_workloads
from kubelapse.incidents.open_incidents import OpenIncidents
from kubelapse.incidents.pending import PendingSignals
from kubelapse.incidents.placing import Placing
from kubelapse.incidents.rules import RULES_BY_TYPE
from kubelapse.incidents.saved_timers import SavedTimers
from kubelapse.incidents.signal import Dependency, RecordId, Signal
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.incident import INCIDENT_RESOURCE, IncidentValues, incident_id
from kubelapse.model.datasets.job import BATCH
from kubelapse.model.datasets.node import NODES
from kubelapse.model.datasets.placement import PLACEMENTS
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.pipeline.changes import Put, Write
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.pipeline.policy import IncidentPolicy
from kubelapse.model.records import Record

# The pods of one failed node are marked within seconds of each other.
_GATHERING = 15 * SECOND


class IncidentTracker:
    """An incident's record has its id as the uid, and its signals' key as the name."""

    def __init__(self, state: ClusterView, policy: IncidentPolicy, saved: SavedTimers) -> None:
        self._state = state
        self._clear_after = policy.clear_after
        self._open = OpenIncidents(state.records(INCIDENT_RESOURCE).values())
        self._pending = PendingSignals(
            policy, self._open, saved, lambda signal, began: release_key(signal, state, began)
        )
        # By key: when time alone will change an incident, and when its last row was written.
        self._due = dict.fromkeys(self._open, 0)
        self._last_written: dict[str, int] = {}
        # By key, the latest time at which an incident that waits for more members will open.
        self._gathering: dict[str, int] = {}
        self._next_due = 0
        self._is_observed: dict[Dependency, bool] = {}
        self._has_observing_changed = False
        self._last_count: int | None = None
        self._down_workloads = cache(self._pending.down_workloads)

    def note(self, signals_by_source: Iterable[tuple[RecordId, list[Signal] | None]]) -> None:
        """Takes in the latest signals of these records."""
        now = self._state.now
        self._has_observing_changed |= self._count_unobserved_time(now)
        placed = Placing(self._open).placed
        for source, signals in signals_by_source:
            self._pending.update(source, signals and list(map(placed, signals)), now)
        for dependency in self._pending.dependencies() - self._is_observed.keys():
            self._track(dependency)

    def review(self) -> list[Write]:
        """The incidents that open, change or close now. Every record's signals must have been noted."""
        now, keys = self._state.now, self._pending.take_changed_keys()
        if self._has_observing_changed:
            keys |= {*self._pending.keys(), *self._open}
            self._has_observing_changed = False
        if now >= self._next_due:
            keys |= {key for key, due in self._due.items() if due <= now}
        writes: list[Write] = []
        while keys:
            self._down_workloads.cache_clear()
            # New ones come first, so that one that closes knows which takes over from it.
            ordered = sorted(keys, key=lambda key: (key in self._open, key))
            writes += filter(None, (self._write(key, now) for key in ordered))
            self._next_due = min(self._due.values(), default=FOREVER)
            # A signal that fires can make others give way.
            keys = self._pending.take_changed_keys()
        return writes

    def _write(self, key: str, now: int) -> Put | None:
        before = self._open.get(key)
        values = self._review(key, before.values if before else None, now)
        if not values or (before and before.values == values):
            return None
        record = Record(before.uid if before else incident_id(self._state.cluster, key, now), "", key, values)
        self._open.put(record)
        self._last_written[key] = now
        if values.closed:
            del self._last_written[key]
        return Put(INCIDENT_RESOURCE, record)

    def adopt(self, policy: IncidentPolicy) -> None:
        """Signals keep the time that they have lasted."""
        self._clear_after, self._pending.policy = policy.clear_after, policy
        self._due |= dict.fromkeys((*self._pending.keys(), *self._open), 0)
        self._next_due = 0

    def save_timers(self) -> str:
        return self._pending.save(self._state.now, cache(partial(observed_interval, self._state)))

    def _count_unobserved_time(self, now: int) -> bool:
        """Returns whether observing has stopped or resumed anywhere since the last call."""
        elapsed, self._last_count = now - (self._last_count or now), now
        before, self._is_observed = self._is_observed, {}
        for dependency in self._pending.dependencies():
            self._is_observed[dependency] = observed_interval(self._state, dependency) is not None
            if not (self._is_observed[dependency] and before.get(dependency, True)):
                self._pending.add_unobserved_time(dependency, elapsed)
        return any(self._is_observed[dependency] != was for dependency, was in before.items())

    def _review(self, key: str, before: IncidentValues | None, now: int) -> IncidentValues | None:
        self._due.pop(key, None)
        standing = self._pending.advance(key, now)
        self._review_again(key, standing.due)
        signals = [
            signal
            for signal in standing.firing
            if self._is_observed[Dependency.of(signal.basis, signal.workload)]
        ]
        if signals and RULES_BY_TYPE[signals[0].type].leaves_nodes_to_workloads:
            signals = self._untold(key, signals, before, now)
        if before is None:
            if not signals:
                self._gathering.pop(key, None)
                return None
            if self._is_gathering(key, standing.next_to_fire, now):
                return None
            return incident_values(signals, self._state, None)
        dependencies = {Dependency.of(before.basis, workload) for workload in before.affected}
        starts = list(map(self._track, dependencies or [Dependency(before.basis)]))
        if None in starts:
            # While part of an incident is not observed, it can gain members but not lose any.
            return before if all(map(self._open.lists, signals)) else widened(before, signals, self._state)
        if signals:
            return self._throttled(key, before, incident_values(signals, self._state, before), now)
        if not standing.has_given_way and short_workloads([before]) & self._down_workloads():
            # It is not over. The new cause will pass, or take over in an incident of its own.
            self._review_again(key, now + _GATHERING)
            return before._replace(clearSince=None)
        clear_since = before.clearSince or standing.ended or now
        closes = (
            now if standing.has_given_way else max(clear_since, *filter(None, starts), 0) + self._clear_after
        )
        if closes > now:
            self._review_again(key, closes)
            return before._replace(clearSince=clear_since)
        others = (record.values for other, record in self._open.items() if other != key)
        ending = ending_of(before, self._state, self._pending.policy, others, standing.has_given_way)
        return before._replace(clearSince=clear_since, closed=now, ending=ending and ending.value)

    def _untold(
        self, key: str, signals: list[Signal], before: IncidentValues | None, now: int
    ) -> list[Signal]:
        """Without those about a node that a workload's incident names, or is about to."""
        parts = (part for record in self._open.values() for part in record.values.all_parts)
        named = {node for part in parts if RULES_BY_TYPE[part.type].is_shortage for node in part.nodes}
        named = (named | self._pending.nodes_of_shortages()).difference(before.node_names if before else ())
        if any(signal.node in named for signal in signals):
            self._review_again(key, now + self._clear_after)
        return [signal for signal in signals if signal.node not in named]

    def _is_gathering(self, key: str, next_due: int | None, now: int) -> bool:
        """Whether to wait for signals that are about to fire, so that one notification names them all."""
        deadline = self._gathering.pop(key, now + _GATHERING)
        if is_gathering := next_due is not None and next_due <= deadline:
            self._gathering[key] = deadline
        return is_gathering

    def _throttled(self, key: str, before: IncidentValues, after: IncidentValues, now: int) -> IncidentValues:
        """Holds back a change of the sentence alone, which a crashing pod would cause at every restart."""
        allowed = self._last_written.get(key, 0) + self._clear_after
        if (
            now < allowed
            and after != before
            and after._replace(cause=before.cause, causes=before.causes, parts=before.parts) == before
            and _without_words(after) == _without_words(before)
        ):
            self._review_again(key, allowed)
            return before
        return after

    def _track(self, dependency: Dependency) -> int | None:
        """Returns since when it is observed, and has every incident reviewed when that stops or resumes."""
        interval = observed_interval(self._state, dependency)
        self._pending.add_unobserved_time(dependency, 0)
        self._is_observed.setdefault(dependency, interval is not None)
        return interval.start if interval else None

    def _review_again(self, key: str, due: int | None) -> None:
        if due is not None:
            self._due[key] = min(due, self._due.get(key, due))


def _without_words(values: IncidentValues) -> set[tuple[object, ...]]:
    return {(*part[:4], part.runbook, node) for part in values.all_parts for node in part.nodes or ("",)}


def observed_interval(state: ClusterView, dependency: Dependency) -> Interval | None:
    """The time around now in which all of the dependency is observed, or None if it is not observed now."""
    dataset, group, kind, namespace = dependency
    if dataset == PLACEMENTS.name:
        intervals = [state.observed(PLACEMENT_RESOURCE, namespace)]
    elif dataset == GONE.dataset:
        intervals = [workloads_observed(state)]
    elif dataset == DAEMONSETS.name:
        intervals = [diagnosable(state, namespace)]
    elif dataset == NODES.name and kind:
        # A DaemonSet's part in a node's incident rests on its pods too.
        intervals = [state.observed(NODE_RESOURCE), diagnosable(state, namespace)]
    else:
        # A kind with no objects left, its definition removed perhaps, has nothing to miss.
        intervals = [
            None
            if dataset == SCALES.name and awaits_pods(state, resource, namespace)
            else state.observed(resource, namespace)
            for resource in state.resources(dataset)
            if dataset not in (SCALES.name, BATCH.name) or (resource.group, resource.kind) == (group, kind)
        ]
    if not all(intervals):
        return None
    starts, ends = zip(Interval(0, FOREVER), *filter(None, intervals), strict=True)
    return Interval(max(starts), min(ends))
