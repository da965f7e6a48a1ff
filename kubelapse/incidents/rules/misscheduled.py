"""A DaemonSet's pods run on nodes where no new one may start, so the next rollout will lose them."""

from collections.abc import Iterator

from kubelapse.base.times import MINUTE
from kubelapse.derive.diagnoses import DIAGNOSES, Diagnosis
from kubelapse.derive.faults import Fault, FaultKind
from kubelapse.incidents.daemonset_signals import daemonset_signal, node_signal
from kubelapse.incidents.rule import Rule, check
from kubelapse.incidents.signal import Signal
from kubelapse.model.causes.causes import Barrier, LostToRollout, ReportedMisscheduled, RunsDespite
from kubelapse.model.datasets.incident import Severity
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record
from kubelapse.model.workload import Workload


def _misscheduled(record: Record[Diagnosis], workload: Workload, _: ClusterView) -> Iterator[Signal]:
    diagnosis = record.values
    for node, fault in diagnosis.faults.items():
        match fault:
            case Fault(FaultKind.MISSCHEDULED, Barrier() as barrier):
                yield node_signal(workload, node, fault, RunsDespite(barrier), barrier.key)
            case Fault(FaultKind.LOST_TO_ROLLOUT, Barrier() as barrier):
                yield node_signal(workload, node, fault, LostToRollout(barrier), barrier.key)
    if not diagnosis.computed and (count := diagnosis.reported.numberMisscheduled):
        yield daemonset_signal(workload, diagnosis, ReportedMisscheduled(count))


RULE = Rule(
    type="misscheduled",
    hold=15 * MINUTE,
    severity=Severity.INFO,
    predicate="{cannot} start new pods on {nodes}",
    brief="nodes ruled out",
    raised_when="Pods run where no new one may start, or a rollout has removed them there",
    one_for_each="Taint or selector",
    checks=(check(DIAGNOSES, _misscheduled),),
)
