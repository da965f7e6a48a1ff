"""Nodes that should run a DaemonSet's pod have none that works."""

from collections.abc import Iterator

from msgspec.structs import replace

from kubelapse.derive.diagnoses import DIAGNOSES, Diagnosis
from kubelapse.derive.faults import FaultKind
from kubelapse.incidents.daemonset_signals import daemonset_signal, node_signal
from kubelapse.incidents.rule import Rule, check
from kubelapse.incidents.shared_causes import shared_key
from kubelapse.incidents.signal import Signal
from kubelapse.model.causes import (
    PodLacking,
    ReportedUnavailable,
)
from kubelapse.model.cluster_messages import obstacle
from kubelapse.model.cluster_view import ClusterView
from kubelapse.model.incident import Severity
from kubelapse.model.records import Record
from kubelapse.model.times import MINUTE
from kubelapse.model.workload import Workload

_LACKING = (FaultKind.NODE_NOT_READY, FaultKind.REFUSED, FaultKind.PENDING, FaultKind.POD_FAILING)


def _lacking(record: Record[Diagnosis], workload: Workload, _: ClusterView) -> Iterator[Signal]:
    diagnosis = record.values
    for node, fault in diagnosis.with_fault(*_LACKING):
        if diagnosis.is_due_to_rollout(fault):
            continue
        blocked_by = obstacle(fault.cause) if fault.kind is FaultKind.PENDING else None
        cause = PodLacking(fault.cause, blocked_by, blocks_rollout=node in diagnosis.nodes_blocking_rollout)
        signal = node_signal(workload, node, fault, cause, is_critical=not diagnosis.has_working_pod)
        yield replace(signal, shared=shared_key(fault.cause, blocked_by, workload.namespace))


def _reported_short(record: Record[Diagnosis], workload: Workload, _: ClusterView) -> Iterator[Signal]:
    diagnosis, reported = record.values, record.values.reported
    if diagnosis.computed or (diagnosis.rollout and diagnosis.has_working_pod):
        return
    if reported.numberAvailable < reported.desiredNumberScheduled:
        cause = ReportedUnavailable(reported.numberAvailable, reported.desiredNumberScheduled)
        yield replace(daemonset_signal(workload, diagnosis, cause), is_critical=not diagnosis.has_working_pod)


RULE = Rule(
    type="nodes_lacking",
    hold=10 * MINUTE,
    severity=Severity.WARNING,
    headline="No working pod of {workloads} on {nodes}",
    raised_when="The same node lacks a working pod of a DaemonSet. Critical if no pod works",
    one_for_each="Shared cause. Otherwise, each DaemonSet",
    checks=(check(DIAGNOSES, _lacking), check(DIAGNOSES, _reported_short)),
    # A crashing pod is Ready for a moment at each restart.
    grace_share=1 / 20,
    mentions_rollouts=True,
)
