"""A rollout does not move on, while the workload still works in part."""

from collections.abc import Iterator

from msgspec.structs import replace

from kubelapse.base.times import MINUTE
from kubelapse.derive.assessment import ASSESSMENTS, assessment_of
from kubelapse.derive.changes.rollouts import current_rollout
from kubelapse.derive.controllers import NEGLECTED
from kubelapse.derive.diagnoses import DIAGNOSES, Diagnosis
from kubelapse.derive.faults import FaultKind
from kubelapse.derive.replica_faults import REPLICA_FAULTS
from kubelapse.incidents.daemonset_signals import daemonset_signal, node_signal
from kubelapse.incidents.replica_causes import by_cause, what_holds_up
from kubelapse.incidents.rule import Rule, check
from kubelapse.incidents.rules import nodes_lacking, replicas_short
from kubelapse.incidents.shared_causes import shared_key
from kubelapse.incidents.signal import Signal
from kubelapse.model.causes.causes import DaemonSetRolloutStalled, NewPodFailing, ReplicaRolloutStalled
from kubelapse.model.causes.cluster_messages import failure_message
from kubelapse.model.datasets.incident import Severity
from kubelapse.model.datasets.scale import SCALES, ScaleValues
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record
from kubelapse.model.replicas import updated_replicas
from kubelapse.model.workload import Workload

# Each of these raises an incident of its own, which explains why the rollout waits.
_EXPLAINED = (
    FaultKind.NODE_BEING_REMOVED,
    FaultKind.NODE_NOT_READY,
    FaultKind.REFUSED,
    FaultKind.PENDING,
    FaultKind.POD_FAILING,
)


def _daemonset(record: Record[Diagnosis], workload: Workload, _: ClusterView) -> Iterator[Signal]:
    diagnosis, reported = record.values, record.values.reported
    if not (rollout := diagnosis.rollout):
        return
    failing = {node: fault for node, fault in diagnosis.faults.items() if diagnosis.is_due_to_rollout(fault)}
    for node, fault in failing.items():
        signal = node_signal(workload, node, fault, NewPodFailing(fault.cause))
        yield replace(
            signal,
            shared=shared_key(fault.cause, None, workload.namespace),
            unready_since=fault.placement.unreadySince,
        )
    if (
        failing
        or diagnosis.is_neglected
        or any(diagnosis.with_fault(*_EXPLAINED))
        or not (diagnosis.computed or diagnosis.assessment.working)
    ):
        return
    updated = reported.updatedNumberScheduled
    cause = DaemonSetRolloutStalled(
        updated, reported.desiredNumberScheduled, bool(reported.numberMisscheduled)
    )
    old_pods = reported.currentNumberScheduled - updated
    yield replace(
        daemonset_signal(workload, diagnosis, cause), progress=-old_pods, attempt=rollout.attempt(reported)
    )


def _scalable(record: Record[ScaleValues], workload: Workload, state: ClusterView) -> Iterator[Signal]:
    values, found, rollout = (
        record.values,
        assessment_of(state, record.uid),
        current_rollout(state, record.uid),
    )
    # With nothing working it is an outage, which is for replicas_short.
    if not (rollout and found) or found.is_down:
        return
    if record.uid in state.records(NEGLECTED) and not (found.failing or found.is_short):
        return
    updated = updated_replicas(values)
    cause = ReplicaRolloutStalled(
        updated,
        found.wanted,
        found.working,
        failure_message(values),
        what_holds_up(values, workload, rollout),
    )
    old_pods = (values.statusReplicas or 0) - updated
    signal = Signal(cause, workload, values.labels, progress=-old_pods, attempt=rollout.attempt(values))
    for own in by_cause(record, state, signal, cause):
        # An old pod may have failed for longer than the rollout has gone on.
        yield replace(
            own,
            unready_since=own.unready_since and rollout.started and max(own.unready_since, rollout.started),
        )


def _canary(record: Record[ScaleValues], workload: Workload, state: ClusterView) -> Iterator[Signal]:
    """A custom resource does not say that it rolls out. But it has a pod beyond those that it needs."""
    found = assessment_of(state, record.uid)
    if workload.apiGroup in ("apps", "") or not found or found.is_short or found.stands_for:
        return
    if record.uid in state.records(REPLICA_FAULTS):
        cause = ReplicaRolloutStalled(None, found.wanted, found.working, None, None)
        signal = Signal(
            cause,
            workload,
            record.values.labels,
            progress=found.turnover,
            line_up=found.line_up,
            since=state.now,
        )
        yield from by_cause(record, state, signal, cause)


RULE = Rule(
    type="stuck_rollout",
    hold=15 * MINUTE,
    severity=Severity.WARNING,
    predicate="{is} stuck in a rollout{on_nodes}",
    brief="rollout without progress",
    raised_when="A rollout's new pods fail, or no old pod is replaced. Never while it is paused or OnDelete",
    one_for_each="Shared cause. Otherwise, each workload",
    checks=(
        check(DIAGNOSES, _daemonset),
        check(SCALES, _scalable, follows=[ASSESSMENTS, REPLICA_FAULTS, NEGLECTED]),
        check(SCALES, _canary, follows=[ASSESSMENTS, REPLICA_FAULTS]),
    ),
    allows_breaks=True,
    gives_way_to=(nodes_lacking.RULE.type, replicas_short.RULE.type),
    ends_on_progress=True,
    mentions_rollouts=True,
)
