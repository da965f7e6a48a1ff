"""A DaemonSet's reported counters differ from the computed ones, and nothing else explains it."""

from collections.abc import Iterator

from kubelapse.base.times import MINUTE
from kubelapse.derive.diagnoses import DIAGNOSES, Diagnosis
from kubelapse.derive.faults import FaultKind
from kubelapse.incidents.daemonset_signals import daemonset_signal
from kubelapse.incidents.rule import Rule, check
from kubelapse.incidents.signal import Signal
from kubelapse.model.causes.causes import StaleCounters
from kubelapse.model.datasets.incident import Severity
from kubelapse.model.datasets.placement import disagreements
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record
from kubelapse.model.workload import Workload

_WHOLE_CLUSTER = ""


def _stale(record: Record[Diagnosis], workload: Workload, _: ClusterView) -> Iterator[Signal]:
    diagnosis = record.values
    reported, computed = diagnosis.reported, diagnosis.computed
    if not (computed and computed.stale) or diagnosis.rollout or diagnosis.is_neglected:
        return
    # Outside a rollout a failing replacement raises nothing. Any other fault has its own incident.
    if all(fault.kind is FaultKind.REPLACEMENT_FAILING for fault in diagnosis.faults.values()):
        names = disagreements(reported, computed)
        cause = StaleCounters(
            tuple((name, getattr(reported, name), getattr(computed, name)) for name in names)
        )
        yield daemonset_signal(workload, diagnosis, cause, _WHOLE_CLUSTER)


RULE = Rule(
    type="stale_status",
    hold=15 * MINUTE,
    severity=Severity.INFO,
    predicate="{has} stale counters",
    brief="stale counters",
    raised_when="The controller's counters are stale, and no other incident explains it",
    one_for_each="Cluster",
    checks=(check(DIAGNOSES, _stale),),
)
