"""Makes the one count of what works, for workloads of every family, and stores it where it is news."""

from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import cache

from msgspec.structs import replace

from kubelapse.base.times import SECOND
from kubelapse.collectors.daemonsets import DAEMONSET_RESOURCE
from kubelapse.collectors.events import WARNINGS
from kubelapse.collectors.nodes import NODE_OBJECTS
from kubelapse.collectors.pods import POD_OBJECTS
from kubelapse.derive.assessment import (
    ASSESSMENTS,
    POD_COUNTS,
    Assessment,
    assessment_of,
    findings_of,
    line_up,
)
from kubelapse.derive.notes import Notes
from kubelapse.derive.placements import COVERAGE_RESOURCE, PLACEMENT_RESOURCE, diagnosable
from kubelapse.derive.pods import awaits_pods, cannot_see_pods, pods_of
from kubelapse.derive.timers import Timers
from kubelapse.model.causes.sentences import last_exit
from kubelapse.model.datasets.finding import FindingValues
from kubelapse.model.families import REPLICATED_DATASETS
from kubelapse.model.pipeline.changes import CLOCK, ChangeSet, Put, Remove, Write, datasets_of
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record, Resource
from kubelapse.model.replicas import ReplicatedValues, counts

# A controller counts a moment after each change of a pod. Storing that moment would double the history.
_RECOUNT = 2 * SECOND


class Evidence(Enum):
    PODS = auto()
    COUNTERS = auto()
    # The pods are about to be known again.
    AWAITED = auto()
    # They cannot be seen, and the counters cannot stand in for them.
    LOST = auto()


def evidence(state: ClusterView, workloads: Resource, namespace: str) -> Evidence:
    pods: Resource
    if workloads == DAEMONSET_RESOURCE:
        pods, is_awaited = PLACEMENT_RESOURCE, not diagnosable(state, namespace)
    else:
        pods, is_awaited = pods_of(workloads), awaits_pods(state, workloads, namespace)
    if is_awaited and workloads != DAEMONSET_RESOURCE and cannot_see_pods(state, workloads, namespace):
        return Evidence.LOST
    if is_awaited:
        return Evidence.AWAITED
    return Evidence.PODS if state.observed(pods, namespace) else Evidence.COUNTERS


class Assessor:
    """Writes once for each commit."""

    # Of the last four, it only needs to know when they are listed or refused.
    reads = datasets_of(
        *REPLICATED_DATASETS, POD_COUNTS, COVERAGE_RESOURCE, POD_OBJECTS, NODE_OBJECTS, WARNINGS
    ) | {CLOCK}

    def __init__(self, state: ClusterView, notes: Notes) -> None:
        self._state = state
        self._notes = notes
        # These are by the workload's uid.
        self._resources: dict[str, Resource[ReplicatedValues]] = {}
        self._evidence: dict[str, Evidence] = {}
        self._differs_since: dict[str, int] = {}
        self._due: set[str] = set()
        self._timers = Timers[tuple[str]]()
        self._was_resynced = False

    def derive(self, changes: ChangeSet) -> list[Write]:
        writes: list[Write] = []
        self._was_resynced |= bool(changes.resynced)
        for change in (change for dataset in REPLICATED_DATASETS for change in changes.of(dataset)):
            uid = change.record.uid
            self._due.add(uid)
            self._resources[uid] = change.resource
            if not change.before:
                self._notes.unproven.add(uid)
        self._due.update(change.record.uid for change in changes.of(POD_COUNTS))
        if CLOCK not in changes.by_dataset:
            return writes
        state = self._state
        evidence_in = cache(lambda resource, namespace: evidence(state, resource, namespace))
        due, self._due = {*self._due, *(uid for (uid,) in self._timers.pop_due(state.now))}, set()
        if self._was_resynced:
            due.update(self._with_other_evidence(evidence_in))
            self._was_resynced = False
        for uid in due & self._resources.keys():
            resource = self._resources[uid]
            if workload := state.records(resource).get(uid):
                writes += self._assess(resource, workload, evidence_in(resource, workload.namespace))
            else:
                writes += self._forget(resource, uid)
        return writes

    def _with_other_evidence(self, evidence_in: Callable[[Resource, str], Evidence]) -> Iterator[str]:
        for uid, resource in self._resources.items():
            workload = self._state.records(resource).get(uid)
            if workload and self._evidence.get(uid) is not evidence_in(resource, workload.namespace):
                yield uid

    def _forget(self, resource: Resource, uid: str) -> list[Write]:
        for known in (self._resources, self._evidence, self._differs_since):
            known.pop(uid, None)
        self._notes.unproven.discard(uid)
        return [Remove(ASSESSMENTS, uid), Remove(findings_of(resource), uid)]

    def _assess(
        self, resource: Resource, workload: Record[ReplicatedValues], basis: Evidence
    ) -> Iterator[Write]:
        state, uid = self._state, workload.uid
        self._evidence[uid] = basis
        if basis is Evidence.AWAITED:
            return
        if basis is Evidence.LOST:
            if known := state.records(findings_of(resource)).get(uid):
                wanted, labels = known.values.wanted, workload.values.labels
                unknown = FindingValues(wanted, None, None, None, None, None, None, labels)
                yield Put(findings_of(resource), replace(known, values=unknown))
            return
        counted = state.records(POD_COUNTS).get(uid) if basis is Evidence.PODS else None
        found = self._up_to_now(uid, counted.values if counted else _from_counters(workload.values))
        finding = self._finding(resource, workload, found) if found and found.is_from_pods else None
        if finding:
            yield Put(findings_of(resource), Record(uid, workload.namespace, workload.name, finding))
        elif uid in state.records(findings_of(resource)):
            yield Remove(findings_of(resource), uid)
        if counted and found is counted.values:
            yield Put(ASSESSMENTS, counted)
        else:
            yield Put(ASSESSMENTS, Record(uid, "", "", found)) if found else Remove(ASSESSMENTS, uid)

    def _up_to_now(self, uid: str, found: Assessment | None) -> Assessment | None:
        if not found:
            return None
        if found.working:
            self._notes.unproven.discard(uid)
        elif uid in self._notes.unproven:
            found = replace(found, has_worked=False)
        if found.restarted:
            recent = tuple(pod for pod in found.restarted if pod.restarts.recent_until > self._state.now)
            found = replace(found, restarted=recent)
            if recent:
                self._timers.add(min(pod.restarts.recent_until for pod in recent), (uid,))
        return found

    def _finding(
        self, resource: Resource, workload: Record[ReplicatedValues], found: Assessment
    ) -> FindingValues | None:
        has_failing_spare = found.failing and not found.is_short
        if not (self._differs(resource, workload, found) or found.restarted or has_failing_spare):
            return None
        most = max(
            (pod.restarts for pod in found.restarted), key=lambda restarts: restarts.count, default=None
        )
        return FindingValues(
            found.wanted,
            found.working,
            found.ready,
            found.failing,
            most.count if most else None,
            last_exit(most) if most else None,
            most.exited if most else None,
            workload.values.labels,
        )

    def _differs(self, resource: Resource, workload: Record[ReplicatedValues], found: Assessment) -> bool:
        """Whether the counters differ from the pods, and have had the time to catch up."""
        state, uid, reported = self._state, workload.uid, counts(workload.values)
        if reported and (reported.wanted, reported.working) == (found.wanted, found.working):
            self._differs_since.pop(uid, None)
            return False
        before = assessment_of(state, uid)
        if uid in state.records(findings_of(resource)) or not (before and before.is_from_pods):
            # A single poll has no later moment to wait for.
            return True
        due = self._differs_since.setdefault(uid, state.now) + _RECOUNT
        if due > state.now:
            self._timers.add(due, (uid,))
        return due <= state.now


def _from_counters(values: ReplicatedValues) -> Assessment | None:
    if not (reported := counts(values)):
        return None
    spec = line_up(reported.wanted, [str(values.generation)])
    return Assessment(reported.wanted, reported.working, is_from_pods=False, line_up=spec)
