"""The `placements` and `coverage` datasets. A change works out only the placements that it can affect."""

from collections import defaultdict
from collections.abc import Sequence

from kubelapse.base.intervals import Interval
from kubelapse.base.json_text import to_json
from kubelapse.collectors.daemonsets import DAEMONSET_RESOURCE, DaemonSetFacts, DaemonSetRecord
from kubelapse.collectors.events import WARNINGS, FailedCreate
from kubelapse.collectors.nodes import NODE_OBJECTS, NodeFacts, NodeRecord
from kubelapse.collectors.pods import POD_OBJECTS, Pod
from kubelapse.collectors.revisions import REVISIONS
from kubelapse.collectors.storage import STORAGE
from kubelapse.derive.assessment import POD_COUNTS
from kubelapse.derive.daemonset_state import DaemonSetState
from kubelapse.derive.deriver import DerivedIntervals, observed_together
from kubelapse.derive.eligibility import find_barrier, unselected
from kubelapse.derive.faults import FAULTS, Fault, classify
from kubelapse.derive.node_index import NodeIndex
from kubelapse.derive.nodes import NODE_RESOURCE
from kubelapse.derive.pending.explainer import PENDING, awaited_for_pending
from kubelapse.derive.placement import PlacementInputs, never_placed, place, unready_since
from kubelapse.derive.pod_warnings import POD_WARNINGS, explained
from kubelapse.derive.timers import Timers
from kubelapse.model.datasets.daemonset import DaemonSetValues
from kubelapse.model.datasets.node import NodeValues
from kubelapse.model.datasets.placement import COVERAGE, PLACEMENTS, CoverageValues, PlacementValues
from kubelapse.model.pipeline.changes import (
    CLOCK,
    Change,
    ChangeSet,
    Put,
    Remove,
    Replace,
    Write,
    datasets_of,
)
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.pipeline.policy import IncidentPolicy
from kubelapse.model.records import Record, Resource, Scope

PLACEMENT_RESOURCE: Resource[PlacementValues] = Resource(PLACEMENTS.name, "apps", "DaemonSet", "daemonsets")
COVERAGE_RESOURCE: Resource[CoverageValues] = Resource(COVERAGE.name, "apps", "DaemonSet", "daemonsets")
# A DaemonSet that leaves out more nodes than this keeps placements only where it has had a part to play.
MOST_UNSELECTED = 50


def diagnosable(state: ClusterView, namespace: str) -> Interval | None:
    """The interval that covers now, or None while not all that judging a DaemonSet needs is observed."""
    is_limited = state.is_forbidden(NODE_OBJECTS) or state.is_forbidden(POD_OBJECTS, namespace)
    return state.observed(DAEMONSET_RESOURCE if is_limited else PLACEMENT_RESOURCE, namespace)


class PlacementTracker:
    """Places nodes after each observation. Counts and faults are written once for each commit.

    For a DaemonSet that selects few nodes, one record with no node holds its rules in place of the other
    nodes' placements. Readers work those out again. A placement that is kept stays kept.
    """

    reads = datasets_of(
        DAEMONSET_RESOURCE, NODE_RESOURCE, POD_OBJECTS, REVISIONS, WARNINGS, POD_WARNINGS, PENDING, *STORAGE
    ) | {CLOCK}

    def __init__(self, state: ClusterView, policy: IncidentPolicy) -> None:
        self._state = state
        self._policy = policy
        self._intervals = DerivedIntervals(state, PLACEMENT_RESOURCE, COVERAGE_RESOURCE)
        self._placements = state.records(PLACEMENT_RESOURCE)
        self._coverage = state.records(COVERAGE_RESOURCE)
        self._nodes = NodeIndex()
        # These three are by DaemonSet uid. `_to_place` has the names of the nodes to place again. An entry
        # without names still has the DaemonSet's inputs checked, and every node placed if those have changed.
        self._daemonsets: dict[str, DaemonSetState] = defaultdict(DaemonSetState)
        self._to_place: dict[str, set[str]] = defaultdict(set)
        self._to_count: set[str] = set()
        self._timers = Timers[tuple[str, str]]()
        # The DaemonSets whose counters time alone would make stale.
        self._going_stale = Timers[tuple[str]]()
        # What an earlier run kept, for each such DaemonSet that this run has yet to place.
        self._kept_before = {uid[:-1]: set[str]() for uid in self._placements if uid.endswith("/")}
        for uid, record in self._placements.items() if self._kept_before else ():
            if record.node and (kept := self._kept_before.get(uid.partition("/")[0])) is not None:
                kept.add(record.node)

    def adopt(self, policy: IncidentPolicy) -> None:
        self._policy = policy
        for uid, tracked in self._daemonsets.items():
            tracked.inputs = None
            self._to_place.setdefault(uid, set())

    def derive(self, changes: ChangeSet) -> list[Write]:
        writes, beginning = self._intervals.follow(self._inputs()) if changes.resynced else ([], {})
        # Where an interval begins every node is placed anyway, so its pods need not be noted one by one.
        place_again = len(self._intervals.namespaces) > len(beginning)
        self._note_pods(changes.of(POD_OBJECTS), place_again)
        self._note_revisions_and_events(changes)
        for node in changes.of(NODE_RESOURCE):
            writes += self._note_node(node, place_again)
        for daemonset in changes.of(DAEMONSET_RESOURCE):
            writes += self._note_daemonset(daemonset)
        for uid, node_name in self._timers.pop_due(self._state.now):
            self._to_place[uid].add(node_name)
        for namespace, until in beginning.items():
            writes += self._begin(namespace, until)
        writes += self._place_what_changed()
        if CLOCK in changes.by_dataset:
            writes += self._count()
        return writes

    def _inputs(self) -> dict[str, int]:
        """The namespaces in which DaemonSets, pods and nodes are all observed, and until when."""
        state = self._state
        return observed_together(
            state,
            {*state.listed_namespaces(DAEMONSET_RESOURCE), *state.listed_namespaces(POD_OBJECTS)},
            needed=(DAEMONSET_RESOURCE, POD_OBJECTS, NODE_RESOURCE),
            awaited=(REVISIONS, WARNINGS, *awaited_for_pending(state)),
        )

    def _note_pods(self, changes: Sequence[Change[Pod]], place_again: bool) -> None:
        for change in changes:
            old, new = change.before, change.after
            before = old if old and old.values.origin.is_daemonset else None
            after = new if new and new.values.origin.is_daemonset else None
            # A pod can move to another owner, so each side is handled on its own.
            if before:
                self._daemonsets[before.values.origin.owner].remove_pod(before)
            if after:
                self._daemonsets[after.values.origin.owner].add_pod(after)
            elif before:
                self._forget_if_empty(before.values.origin.owner)
            if place_again:
                for pod in filter(None, (before, after)):
                    self._to_place[pod.values.origin.owner].add(pod.values.node)

    def _note_revisions_and_events(self, changes: ChangeSet) -> None:
        if REVISIONS.dataset in changes.resynced:
            for uid in self._daemonsets:
                self._to_place.setdefault(uid, set())
        for revision in changes.of(REVISIONS):
            uid = revision.record.values.owner
            self._to_place.setdefault(uid, set())
            if revision.after:
                self._daemonsets[uid].revisions[revision.after.uid] = revision.after.values
            else:
                self._daemonsets[uid].revisions.pop(revision.record.uid, None)
                self._forget_if_empty(uid)
        for event in changes.of(WARNINGS):
            if not isinstance(failed := event.record.values, FailedCreate):
                continue
            uid = failed.owner
            if event.after:
                self._daemonsets[uid].add_failed_create(failed)
                self._to_place.setdefault(uid, set())
                self._to_count.add(uid)
            else:
                self._forget_if_empty(uid)
        for warned in (*changes.of(POD_WARNINGS), *changes.of(PENDING)):
            if (
                pod := self._state.records(POD_OBJECTS).get(warned.record.uid)
            ) and pod.values.origin.is_daemonset:
                self._to_place[pod.values.origin.owner].add(pod.values.node)

    def _note_node(self, change: Change[NodeValues, NodeFacts], place_again: bool) -> list[Write]:
        node = change.record
        if change.after:
            may_be_selected = self._nodes.put(node)
            for uid, known in self._daemonsets.items() if place_again else ():
                if may_be_selected or known.kept is None or node.name in known.kept:
                    self._to_place[uid].add(node.name)
            return []
        self._nodes.remove(node.name)
        uids = self._state.records(DAEMONSET_RESOURCE)
        self._to_count.update(uids)
        for uid in uids:
            if (placed := self._placements.get(f"{uid}/{node.uid}")) and (
                tracked := self._daemonsets.get(uid)
            ):
                tracked.counts.add(placed.values, -1)
                tracked.forget_node(node.name)
        return [Remove(PLACEMENT_RESOURCE, f"{uid}/{node.uid}") for uid in uids]

    def _note_daemonset(self, change: Change[DaemonSetValues, DaemonSetFacts]) -> list[Write]:
        uid = change.record.uid
        self._daemonsets[uid].set_daemonset(change.before, change.after, self._state.now)
        if change.after:
            self._to_place.setdefault(uid, set())
            self._to_count.add(uid)
            return []
        self._forget_if_empty(uid)
        placements = (f"{uid}/{node_uid}" for node_uid in ("", *self._state.records(NODE_RESOURCE)))
        return [
            Remove(COVERAGE_RESOURCE, uid),
            Remove(FAULTS, uid),
            Remove(POD_COUNTS, uid),
            *(Remove(PLACEMENT_RESOURCE, placement) for placement in placements),
        ]

    def _forget_if_empty(self, uid: str) -> None:
        if self._daemonsets[uid].is_empty:
            del self._daemonsets[uid]

    def _observed(self, uid: str) -> tuple[DaemonSetState, DaemonSetRecord] | None:
        """The DaemonSet, if it exists and its placements can be worked out at present."""
        tracked = self._daemonsets.get(uid)
        if tracked and tracked.daemonset and self._intervals.interval(tracked.daemonset.namespace):
            return tracked, tracked.daemonset
        return None

    def _begin(self, namespace: str, until: int) -> list[Write]:
        scope, placements, coverage = Scope(PLACEMENT_RESOURCE, namespace), [], []
        for tracked in self._daemonsets.values():
            if (daemonset := tracked.daemonset) and scope.covers(daemonset.namespace):
                tracked.differs_since = None
                placements += self._place_all(tracked, daemonset)
                coverage.append(self._coverage_of(tracked, daemonset))
                self._to_place.pop(daemonset.uid, None)
        return [
            Replace(scope, placements, until),
            Replace(Scope(COVERAGE_RESOURCE, namespace), coverage, until),
        ]

    def _place_what_changed(self) -> list[Write]:
        writes: list[Write] = []
        while self._to_place:
            uid, node_names = self._to_place.popitem()
            if not (observed := self._observed(uid)):
                continue
            tracked, daemonset = observed
            inputs = self._inputs_of(tracked, daemonset, has_a_node=tracked.counts.desired > 0)
            if inputs != tracked.inputs:
                writes += (Put(PLACEMENT_RESOURCE, record) for record in self._place_all(tracked, daemonset))
                continue
            for node in filter(None, map(self._nodes.by_name.get, node_names)):
                self._to_count.add(uid)
                if not self._keeps(tracked, daemonset, node):
                    if f"{uid}/" not in self._placements:
                        writes.append(Put(PLACEMENT_RESOURCE, _rules_of(daemonset)))
                    continue
                if counted := self._placements.get(f"{uid}/{node.uid}"):
                    tracked.counts.add(counted.values, -1)
                writes.append(Put(PLACEMENT_RESOURCE, self._place(tracked, daemonset, inputs, node)))
        return writes

    def _keeps(self, tracked: DaemonSetState, daemonset: DaemonSetRecord, node: NodeRecord) -> bool:
        """Decides whether the node has a placement of its own from now on."""
        name, uid = node.name, daemonset.uid
        is_needed = (
            f"{uid}/{node.uid}" in self._placements
            or name in tracked.pods
            or not unselected(daemonset.facts.rules, name, node.facts.labels)
            or self._is_required(daemonset, node)
        )
        if tracked.kept is None:
            if is_needed or tracked.counts.excluded < MOST_UNSELECTED:
                return True
            tracked.kept = set(self._nodes.by_name)
        if is_needed:
            tracked.kept.add(name)
        return is_needed

    def _count(self) -> list[Write]:
        writes: list[Write] = []
        uids, self._to_count = self._to_count, set()
        uids.update(uid for (uid,) in self._going_stale.pop_due(self._state.now))
        for tracked, daemonset in filter(None, map(self._observed, uids)):
            if tracked.inputs and bool(tracked.inputs.accept_after) != bool(tracked.counts.desired):
                # It has gained its first node or lost its last, which decides whether a loss can be accepted.
                self._to_place.setdefault(daemonset.uid, set())
            faults = Record(daemonset.uid, daemonset.namespace, daemonset.name, dict(tracked.faults), None)
            coverage = self._coverage_of(tracked, daemonset)
            counted = Record(daemonset.uid, "", "", tracked.assessment(daemonset, coverage.values))
            writes += (Put(COVERAGE_RESOURCE, coverage), Put(FAULTS, faults), Put(POD_COUNTS, counted))
        return writes

    def _inputs_of(
        self, tracked: DaemonSetState, daemonset: DaemonSetRecord, has_a_node: bool
    ) -> PlacementInputs:
        knows_revisions = self._state.has_synced(REVISIONS, daemonset.namespace)
        return tracked.current_inputs(
            daemonset, knows_revisions, self._policy.accept_after if has_a_node else None
        )

    def _place_all(
        self, tracked: DaemonSetState, daemonset: DaemonSetRecord
    ) -> list[Record[PlacementValues]]:
        stored = self._coverage.get(daemonset.uid)
        rules, every = daemonset.facts.rules, self._nodes.by_name
        selected = self._nodes.selected(rules)
        has_a_node = any(not find_barrier(rules, name, every[name].facts) for name in selected)
        was_placed = bool(stored or tracked.inputs)
        inputs = tracked.start_over(
            self._inputs_of(tracked, daemonset, has_a_node), stored.values if stored else None
        )
        self._to_count.add(daemonset.uid)
        kept = self._kept_before.pop(daemonset.uid, tracked.kept)
        if kept is None and len(every) - len(selected) <= MOST_UNSELECTED:
            return [self._place(tracked, daemonset, inputs, node) for node in every.values()]
        is_required = any(rule.is_about(daemonset) for rule in self._policy.require)
        tried = (
            every
            if is_required or (kept is None and was_placed)
            else {*(kept or ()), *selected, *tracked.pods}
        )
        tracked.kept = set()
        nodes = (
            every[name] for name in tried if name in every and self._keeps(tracked, daemonset, every[name])
        )
        return [_rules_of(daemonset), *(self._place(tracked, daemonset, inputs, node) for node in nodes)]

    def _place(
        self, tracked: DaemonSetState, daemonset: DaemonSetRecord, inputs: PlacementInputs, node: NodeRecord
    ) -> Record[PlacementValues]:
        """Works out one placement, and adds it to the DaemonSet's counts and faults."""
        uid, now = f"{daemonset.uid}/{node.uid}", self._state.now
        known = self._placements.get(uid)
        before = known.values if known else None
        pods = tracked.pods_on(node.name)
        if any(pod.values.status.cause or pod.values.restarts for pod in pods):
            pods = [self._explained(pod, before) for pod in pods]
        placement = place(inputs, node, pods, before, now, tracked.rejection(node.name))
        values = placement.values
        if placement.cause and (pod := next((pod for pod in pods if pod.name == values.pod), None)):
            is_first_sight = not self._intervals.interval(daemonset.namespace)
            values = values._replace(unreadySince=unready_since(pod.values, before, is_first_sight, now))
        tracked.note_restarts(node.name, placement, now)
        tracked.counts.add(values)
        if placement.due:
            self._timers.add(placement.due, (daemonset.uid, node.name))
        if placement.cause and (fault := classify(placement, node, self._is_required(daemonset, node))):
            is_unbroken = values == before and self._intervals.interval(daemonset.namespace)
            since = self._state.unchanged_since(PLACEMENT_RESOURCE, uid) if is_unbroken else now
            restarts = placement.restarts.rounded() if placement.restarts and placement.is_failure else None
            tracked.faults[node.name] = Fault(
                *fault, values, since, placement.is_unavailable, placement.is_failure, restarts
            )
        else:
            tracked.faults.pop(node.name, None)
        if known and values == before:
            return known
        # The known uid is used again so that memory holds the text only once.
        return Record(
            known.uid if known else uid, daemonset.namespace, daemonset.name, values, None, node.name
        )

    def _explained(self, pod: Record[Pod], before: PlacementValues | None) -> Record[Pod]:
        stored = before if before and before.pod == pod.name else None
        return explained(pod, self._state, stored)

    def _is_required(self, daemonset: DaemonSetRecord, node: NodeRecord) -> bool:
        return any(
            rule.is_about(daemonset) and rule.selects(node.facts.labels) for rule in self._policy.require
        )

    def _coverage_of(self, tracked: DaemonSetState, daemonset: DaemonSetRecord) -> Record[CoverageValues]:
        known, now = self._coverage.get(daemonset.uid), self._state.now
        is_unbroken = self._intervals.interval(daemonset.namespace)
        since = self._state.unchanged_since(COVERAGE_RESOURCE, daemonset.uid) if is_unbroken else now
        values = tracked.coverage(
            daemonset,
            known.values if known else None,
            since,
            self._policy.stale_after,
            len(self._nodes.by_name),
            now,
        )
        if tracked.differs_since is not None and not values.stale:
            self._going_stale.add(tracked.differs_since + self._policy.stale_after, (daemonset.uid,))
        return Record(daemonset.uid, daemonset.namespace, daemonset.name, values)


def _rules_of(daemonset: DaemonSetRecord) -> Record[PlacementValues]:
    values = never_placed(None, daemonset.values.labels)._replace(rules=to_json(daemonset.facts.rules))
    return Record(f"{daemonset.uid}/", daemonset.namespace, daemonset.name, values)
