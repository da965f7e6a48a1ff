"""Notices that the built-in controllers have stopped: workloads wait for them, and none acts on anything."""

from collections.abc import Iterator
from typing import NamedTuple

from kubelapse.collectors.builtin_scales import BUILT_IN_KINDS
from kubelapse.collectors.daemonsets import DAEMONSET_RESOURCE, DaemonSetFacts
from kubelapse.derive.assessment import ASSESSMENTS, assessment_of
from kubelapse.derive.changes.progress import is_seen
from kubelapse.derive.notes import Notes
from kubelapse.derive.placements import COVERAGE_RESOURCE
from kubelapse.model.datasets.placement import COUNTERS
from kubelapse.model.families import REPLICATED_DATASETS
from kubelapse.model.pipeline.changes import CLOCK, ChangeSet, Put, Remove, Write, datasets_of
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record, Resource
from kubelapse.model.replicas import ReplicatedValues
from kubelapse.model.workload import Workload

_CONTROLLED: tuple[Resource[ReplicatedValues], ...] = (DAEMONSET_RESOURCE, *BUILT_IN_KINDS)
_STATUS = ("observedGeneration", "statusReplicas", "readyReplicas", "availableReplicas", *COUNTERS)


class Neglect(NamedTuple):
    workload: Workload
    labels: str
    # If not, it is a change of its pods that has not been counted.
    is_edited: bool
    since: int
    has_company: bool


# Under the uid of each workload that waits, for as long as the controllers seem to have stopped.
NEGLECTED: Resource[Neglect] = Resource("neglected workloads", "", "", "")


class ControllerWatcher:
    reads = datasets_of(*REPLICATED_DATASETS, ASSESSMENTS, COVERAGE_RESOURCE) | {CLOCK}

    def __init__(self, state: ClusterView, notes: Notes, stale_after: int) -> None:
        self._state = state
        self._notes = notes
        self._stale_after = stale_after
        self._due = set(state.records(ASSESSMENTS))

    def derive(self, changes: ChangeSet) -> list[Write]:
        state, notes = self._state, self._notes
        for change in (change for dataset in REPLICATED_DATASETS for change in changes.of(dataset)):
            before, after = change.before, change.after
            if change.resource in _CONTROLLED:
                self._due.add(change.record.uid)
                if notes.lagging and after and _status(after) != _status(before):
                    notes.controller_acted = state.now
        self._due.update(
            change.record.uid for each in (ASSESSMENTS, COVERAGE_RESOURCE) for change in changes.of(each)
        )
        if CLOCK not in changes.by_dataset:
            return []
        due, self._due = self._due, set()
        for uid in due:
            self._follow(uid)
        known = state.records(NEGLECTED)
        since = max(min(notes.lagging.values(), default=state.now), notes.controller_acted)
        if state.now - since < self._stale_after:
            return [Remove(NEGLECTED, uid) for uid in known]
        if known and not (due or changes.resynced):
            return []
        neglected = {record.uid: record for record in self._neglected()}
        return [
            *(Remove(NEGLECTED, uid) for uid in known.keys() - neglected),
            *(Put(NEGLECTED, record) for record in neglected.values()),
        ]

    def _find(self, uid: str) -> tuple[Resource[ReplicatedValues], Record[ReplicatedValues]] | None:
        for resource in _CONTROLLED:
            if record := self._state.records(resource).get(uid):
                return resource, record
        return None

    def _follow(self, uid: str) -> None:
        found, assessed = self._find(uid), assessment_of(self._state, uid)
        if found and (_is_edited(found[1]) or (assessed and assessed.is_miscounted)):
            self._notes.lagging.setdefault(uid, self._state.now)
        elif assessed or not found:
            self._notes.lagging.pop(uid, None)

    def _neglected(self) -> Iterator[Record[Neglect]]:
        state, notes = self._state, self._notes
        for uid, lagging_since in notes.lagging.items():
            if found := self._find(uid):
                resource, record = found
                observed = state.observed(resource, record.namespace)
                since = max(lagging_since, notes.controller_acted, observed.start if observed else state.now)
                neglect = Neglect(
                    state.workload(resource, record),
                    record.values.labels,
                    _is_edited(record),
                    since,
                    len(notes.lagging) > 1,
                )
                yield Record(uid, record.namespace, record.name, neglect)


def _status(workload: Record[ReplicatedValues] | None) -> list[int]:
    return [getattr(workload and workload.values, name, None) or 0 for name in _STATUS]


def _is_edited(workload: Record[ReplicatedValues]) -> bool:
    """Whether a change of the spec waits. A running controller, too, takes up none in these two cases."""
    is_deleting = isinstance(workload.facts, DaemonSetFacts) and workload.facts.is_deleting
    is_refused = getattr(workload.values, "progressingReason", None) == "ReplicaSetCreateError"
    return not (is_seen(workload.values) or is_deleting or is_refused)
