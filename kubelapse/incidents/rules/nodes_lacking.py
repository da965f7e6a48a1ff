"""Nodes that should run a DaemonSet's pod have none that works."""

from collections.abc import Iterator

from msgspec.structs import replace

from kubelapse.base.times import MINUTE
from kubelapse.derive.assessment import line_up
from kubelapse.derive.diagnoses import DIAGNOSES, Diagnosis
from kubelapse.derive.faults import FaultKind
from kubelapse.incidents.daemonset_signals import daemonset_signal, node_signal
from kubelapse.incidents.rule import Rule, check
from kubelapse.incidents.shared_causes import CONTROLLERS_DOWN, shared_key
from kubelapse.incidents.signal import Signal, is_open, own_group
from kubelapse.model.causes.causes import (
    NOT_CREATED,
    PodLacking,
    ReportedUnavailable,
)
from kubelapse.model.causes.verdicts import obstacle
from kubelapse.model.datasets.incident import Severity
from kubelapse.model.datasets.placement import PLACEMENTS
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record
from kubelapse.model.workload import Workload

_LACKING = (FaultKind.NODE_NOT_READY, FaultKind.REFUSED, FaultKind.PENDING, FaultKind.POD_FAILING)


def _lacking(record: Record[Diagnosis], workload: Workload, _: ClusterView) -> Iterator[Signal]:
    diagnosis, found = record.values, record.values.assessment
    for node, fault in diagnosis.with_fault(*_LACKING):
        blocked_by = obstacle(fault.cause) if fault.kind is FaultKind.PENDING else None
        cause = PodLacking(fault.cause, blocked_by, blocks_rollout=node in diagnosis.nodes_blocking_rollout)
        signal = node_signal(workload, node, fault, cause, is_critical=not found.working)
        is_neglected = diagnosis.is_neglected and fault.cause == NOT_CREATED
        yield replace(
            signal,
            shared=CONTROLLERS_DOWN
            if is_neglected
            else shared_key(fault.cause, blocked_by, workload.namespace),
            is_outage=found.is_down and found.has_worked and fault.is_failure,
            line_up=0 if fault.is_failure else line_up(1, [fault.placement.pod or ""]),
            unready_since=fault.placement.unreadySince,
            can_open=not diagnosis.is_due_to_rollout(fault),
        )


def _reported_short(record: Record[Diagnosis], workload: Workload, state: ClusterView) -> Iterator[Signal]:
    diagnosis, found = record.values, record.values.assessment
    if found.is_short and not (found.is_from_pods or (diagnosis.rollout and found.working)):
        cause = ReportedUnavailable(found.working, found.wanted)
        signal = daemonset_signal(workload, diagnosis, cause)
        # One that opened while its pods could be seen is about the same shortage.
        key = replace(signal, type=RULE.type, basis=PLACEMENTS.name, group=own_group(workload, state)).key
        shared = key if is_open(key, state) else ""
        yield replace(signal, is_critical=found.is_down, line_up=found.line_up, shared=shared)


RULE = Rule(
    type="nodes_lacking",
    hold=10 * MINUTE,
    severity=Severity.WARNING,
    predicate="{has} no working pod on {nodes}",
    brief="too few pods, for another or unknown reason",
    is_shortage=True,
    raised_when="The same node lacks a working pod of a DaemonSet. Critical if no pod works",
    one_for_each="Shared cause. Otherwise, each DaemonSet",
    checks=(check(DIAGNOSES, _lacking), check(DIAGNOSES, _reported_short)),
    allows_breaks=True,
    mentions_rollouts=True,
)
