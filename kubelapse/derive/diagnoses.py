"""Gathers all that the incident rules need to know about a DaemonSet into one record."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from kubelapse.collectors.daemonsets import DAEMONSET_RESOURCE, DaemonSetRecord
from kubelapse.collectors.nodes import NODE_OBJECTS
from kubelapse.collectors.pods import POD_OBJECTS
from kubelapse.derive.assessment import ASSESSMENTS, Assessment
from kubelapse.derive.changes.rollouts import CURRENT_ROLLOUTS, CurrentRollout, current_rollout
from kubelapse.derive.controllers import NEGLECTED
from kubelapse.derive.faults import FAULTS, Fault, FaultKind, nodes_blocking_rollout
from kubelapse.derive.placements import COVERAGE_RESOURCE, PLACEMENT_RESOURCE, diagnosable
from kubelapse.model.datasets.daemonset import DaemonSetValues
from kubelapse.model.datasets.placement import CoverageValues
from kubelapse.model.pipeline.changes import CLOCK, ChangeSet, Put, Remove, Write, datasets_of
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record, Resource


@dataclass(frozen=True)
class Diagnosis:
    reported: DaemonSetValues
    # None, and no faults, where nodes or pods may not be listed. The reported counters are then all there is.
    computed: CoverageValues | None
    # By node name.
    faults: Mapping[str, Fault]
    rollout: CurrentRollout | None
    # Since when the reported and computed counters have been as they are.
    since: int
    assessment: Assessment
    # Whether it waits for controllers that have stopped.
    is_neglected: bool

    def with_fault(self, *kinds: FaultKind) -> Iterator[tuple[str, Fault]]:
        return ((node, fault) for node, fault in self.faults.items() if fault.kind in kinds)

    @cached_property
    def nodes_blocking_rollout(self) -> set[str]:
        return nodes_blocking_rollout(self.reported, self.faults) if self.rollout else set()

    def is_due_to_rollout(self, fault: Fault) -> bool:
        """Whether a new pod fails while old ones still work. If none works, it is an outage instead."""
        is_new_pod = fault.kind is FaultKind.REPLACEMENT_FAILING or (
            fault.kind is FaultKind.POD_FAILING and bool(fault.placement.updated)
        )
        return is_new_pod and self.rollout is not None and self.assessment.working > 0


# Under each DaemonSet's own uid.
DIAGNOSES: Resource[Diagnosis] = Resource("diagnoses", "apps", "DaemonSet", "daemonsets")
_INPUTS: tuple[Resource, ...] = (
    DAEMONSET_RESOURCE,
    COVERAGE_RESOURCE,
    FAULTS,
    CURRENT_ROLLOUTS,
    ASSESSMENTS,
    NEGLECTED,
)


class Diagnoser:
    """Writes the diagnoses that have changed, once for each commit."""

    # Of nodes and pods, it only needs to know when they turn out to be forbidden.
    reads = datasets_of(*_INPUTS, NODE_OBJECTS, POD_OBJECTS) | {CLOCK}

    def __init__(self, state: ClusterView) -> None:
        self._state = state
        self._due: set[str] = set()
        # Those that changed while they could not be diagnosed.
        self._waiting: set[str] = set()

    def derive(self, changes: ChangeSet) -> list[Write]:
        for resource in _INPUTS:
            for change in changes.of(resource):
                self._due.add(change.record.uid)
        if changes.resynced:
            self._due, self._waiting = self._due | self._waiting, set()
        if CLOCK not in changes.by_dataset:
            return []
        writes: list[Write] = []
        uids, self._due = self._due, set()
        for uid in uids:
            if not (daemonset := self._state.records(DAEMONSET_RESOURCE).get(uid)):
                writes += [Remove(DIAGNOSES, uid)] if uid in self._state.records(DIAGNOSES) else []
            elif diagnosable(self._state, daemonset.namespace):
                writes.append(
                    Put(
                        DIAGNOSES, Record(uid, daemonset.namespace, daemonset.name, self._diagnose(daemonset))
                    )
                )
            else:
                self._waiting.add(uid)
        return writes

    def _diagnose(self, daemonset: DaemonSetRecord) -> Diagnosis:
        state, uid = self._state, daemonset.uid
        since, rollout = state.unchanged_since(DAEMONSET_RESOURCE, uid), current_rollout(state, uid)
        assessment, is_neglected = state.records(ASSESSMENTS)[uid].values, uid in state.records(NEGLECTED)
        if not state.observed(PLACEMENT_RESOURCE, daemonset.namespace):
            return Diagnosis(daemonset.values, None, {}, rollout, since, assessment, is_neglected)
        return Diagnosis(
            daemonset.values,
            state.records(COVERAGE_RESOURCE)[uid].values,
            state.records(FAULTS)[uid].values,
            rollout,
            max(since, state.unchanged_since(COVERAGE_RESOURCE, uid)),
            assessment,
            is_neglected,
        )
