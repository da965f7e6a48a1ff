"""A DaemonSet is off nodes that it should cover, although its own counters look healthy."""

from collections.abc import Iterator, Mapping

from kubelapse.base.times import MINUTE
from kubelapse.derive.diagnoses import DIAGNOSES, Diagnosis
from kubelapse.derive.faults import Fault, FaultKind
from kubelapse.derive.required_daemonsets import ABSENT_DAEMONSETS
from kubelapse.incidents.daemonset_signals import node_signal
from kubelapse.incidents.rule import Rule, check
from kubelapse.incidents.signal import Signal
from kubelapse.model.causes.causes import (
    Barrier,
    Cause,
    RequiredButAbsent,
    RequiredButRuledOut,
    RuledOutByLabel,
    RuledOutByTemplate,
)
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.incident import Severity
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record
from kubelapse.model.workload import Workload


def _ruled_out(record: Record[Diagnosis], workload: Workload, _: ClusterView) -> Iterator[Signal]:
    if not (computed := record.values.computed):
        return
    left = computed.currentNumberScheduled
    for node, fault in record.values.faults.items():
        group = None
        match fault:
            case Fault(FaultKind.RULED_OUT_BY_TEMPLATE, Barrier() as barrier):
                cause: Cause = RuledOutByTemplate(barrier, left + computed.lost, left)
            case Fault(FaultKind.RULED_OUT_BY_LABEL, Barrier() as barrier):
                cause, group = RuledOutByLabel(barrier), f"label {barrier.key}"
            case Fault(FaultKind.REQUIRED_BUT_RULED_OUT, Barrier() as barrier):
                cause = RequiredButRuledOut(barrier)
            case _:
                continue
        yield node_signal(workload, node, fault, cause, group, is_critical=not left)


def _absent(record: Record[Mapping[str, int]], workload: Workload, _: ClusterView) -> Iterator[Signal]:
    for node, since in record.values.items():
        yield Signal(
            RequiredButAbsent(), workload, node=node, is_critical=True, basis=DAEMONSETS.name, since=since
        )


RULE = Rule(
    type="coverage_dropped",
    hold=2 * MINUTE,
    severity=Severity.WARNING,
    predicate="{is} off {nodes}",
    brief="nodes ruled out",
    is_shortage=True,
    raised_when="A change of the template or of node labels rules out nodes where the pod worked, "
    "or a required DaemonSet is absent or ruled out. "
    "Critical if no node is left",
    one_for_each="DaemonSet, or node label",
    checks=(check(DIAGNOSES, _ruled_out), check(ABSENT_DAEMONSETS, _absent)),
    mentions_rollouts=True,
)
