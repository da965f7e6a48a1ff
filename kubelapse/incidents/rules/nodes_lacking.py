"""Nodes that should run a DaemonSet's pod have none that works."""

from collections.abc import Iterator

from kubelapse.derive.diagnoses import DIAGNOSES, Diagnosis
from kubelapse.derive.faults import Fault, FaultKind
from kubelapse.incidents.daemonset_signals import daemonset_signal, node_signal
from kubelapse.incidents.rule import Rule, check
from kubelapse.incidents.signal import Signal
from kubelapse.model.causes import PodLacking, Refused, ReportedUnavailable
from kubelapse.model.cluster_messages import refuser
from kubelapse.model.cluster_view import ClusterView
from kubelapse.model.incident import Severity
from kubelapse.model.records import Record
from kubelapse.model.times import MINUTE
from kubelapse.model.workload import Workload


def _lacking(record: Record[Diagnosis], workload: Workload, _: ClusterView) -> Iterator[Signal]:
    diagnosis = record.values
    for node, fault in diagnosis.faults.items():
        match fault:
            case Fault(FaultKind.NODE_NOT_READY):
                group: str | None = "nodes"
            case Fault(FaultKind.REFUSED, Refused() as refused):
                group = f"refused {refuser(refused)}"
            case Fault(FaultKind.PENDING):
                group = "pending"
            case Fault(FaultKind.POD_FAILING) if not diagnosis.is_due_to_rollout(fault):
                group = None
            case _:
                continue
        cause = PodLacking(fault.cause, is_pending=fault.kind is FaultKind.PENDING)
        yield node_signal(workload, node, fault, cause, group, is_critical=not diagnosis.has_working_pod)


def _reported_short(record: Record[Diagnosis], workload: Workload, _: ClusterView) -> Iterator[Signal]:
    diagnosis, reported = record.values, record.values.reported
    if diagnosis.computed or (diagnosis.is_rolling_out and diagnosis.has_working_pod):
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
    one_for_each="Cause: nodes that are not ready, a lack of room, a policy, or the DaemonSet's own pods",
    checks=(check(DIAGNOSES, _lacking), check(DIAGNOSES, _reported_short)),
    # A crashing pod is Ready for a moment at each restart.
    grace=1 / 20,
)
