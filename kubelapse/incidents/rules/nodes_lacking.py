"""Nodes that should run a DaemonSet's pod have none that works."""

from collections.abc import Iterator

from kubelapse.derive.diagnoses import DIAGNOSES, Diagnosis
from kubelapse.derive.faults import Fault, FaultKind
from kubelapse.incidents.daemonset_signals import daemonset_signal, node_signal
from kubelapse.incidents.rule import Rule, check
from kubelapse.incidents.signal import Signal
from kubelapse.model.causes import (
    FailingOnUnreadyNode,
    NodeNotReady,
    Obstacle,
    PodLacking,
    Refused,
    ReportedUnavailable,
)
from kubelapse.model.cluster_messages import obstacle, refuser
from kubelapse.model.cluster_view import ClusterView
from kubelapse.model.incident import Severity
from kubelapse.model.records import Record
from kubelapse.model.times import MINUTE
from kubelapse.model.workload import Workload

# The groups of the obstacles that are the cluster's. Any other is its DaemonSet's own.
_SHARED_OBSTACLES: dict[Obstacle | None, str] = {
    Obstacle.ROOM: "pending",
    Obstacle.NO_ANSWER: "not scheduled",
}


def _lacking(record: Record[Diagnosis], workload: Workload, _: ClusterView) -> Iterator[Signal]:
    diagnosis = record.values
    for node, fault in diagnosis.faults.items():
        blocked_by = obstacle(fault.cause) if fault.kind is FaultKind.PENDING else None
        match fault:
            case Fault(FaultKind.NODE_NOT_READY, FailingOnUnreadyNode(node=down) | (NodeNotReady() as down)):
                group: str | None = "nodes" if down.message is None else f"nodes reporting {down.message}"
            case Fault(FaultKind.REFUSED, Refused() as refused):
                group = f"refused {refuser(refused)}"
            case Fault(FaultKind.PENDING):
                group = _SHARED_OBSTACLES.get(blocked_by)
            case Fault(FaultKind.POD_FAILING) if not diagnosis.is_due_to_rollout(fault):
                group = None
            case _:
                continue
        cause = PodLacking(fault.cause, blocked_by, blocks_rollout=node in diagnosis.nodes_blocking_rollout)
        yield node_signal(workload, node, fault, cause, group, is_critical=not diagnosis.has_working_pod)


def _reported_short(record: Record[Diagnosis], workload: Workload, _: ClusterView) -> Iterator[Signal]:
    diagnosis, reported = record.values, record.values.reported
    if diagnosis.computed or (diagnosis.rollout and diagnosis.has_working_pod):
        return
    if reported.numberAvailable < reported.desiredNumberScheduled:
        cause = ReportedUnavailable(reported.numberAvailable, reported.desiredNumberScheduled)
        yield daemonset_signal(workload, diagnosis, cause)._replace(is_critical=not diagnosis.has_working_pod)


RULE = Rule(
    type="nodes_lacking",
    hold=10 * MINUTE,
    severity=Severity.WARNING,
    headline="No working pod of {workloads} on {nodes}",
    raised_when="The same node lacks a working pod of a DaemonSet. Critical if no pod works",
    one_for_each="Cause that DaemonSets can share: silent nodes, a kubelet's complaint, a lack of room, "
    "a policy. Otherwise, each DaemonSet",
    checks=(check(DIAGNOSES, _lacking), check(DIAGNOSES, _reported_short)),
    # A crashing pod is Ready for a moment at each restart.
    grace_share=1 / 20,
)
