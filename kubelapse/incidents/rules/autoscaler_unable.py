"""An autoscaler cannot read its metrics, or cannot scale its target."""

from collections.abc import Iterator

from kubelapse.incidents.autoscaler_signals import target_signal
from kubelapse.incidents.rule import Rule, check
from kubelapse.incidents.signal import Signal
from kubelapse.model.autoscaler import AUTOSCALERS, AutoscalerValues, Scaling
from kubelapse.model.causes import AutoscalerFailing, Stated
from kubelapse.model.cluster_view import ClusterView
from kubelapse.model.incident import Severity
from kubelapse.model.records import Record
from kubelapse.model.times import MINUTE
from kubelapse.model.workload import Workload


def _unable(record: Record[AutoscalerValues], _: Workload, state: ClusterView) -> Iterator[Signal]:
    values = record.values
    if values.state == Scaling.UNABLE:
        condition = Stated(values.reason or "Unknown", values.message)
        is_about_metrics = "Metric" in condition.reason
        cause = AutoscalerFailing(record.name, condition, is_about_metrics)
        # When metrics are down, every autoscaler gives the same reason.
        yield target_signal(record, state, cause, group=condition.reason if is_about_metrics else None)


RULE = Rule(
    type="autoscaler_unable",
    hold=15 * MINUTE,
    severity=Severity.WARNING,
    headline="Autoscaling of {workloads} does not work",
    raised_when="An autoscaler cannot read its metrics, or cannot scale",
    one_for_each="Kind of metrics failure, else scaled workload",
    checks=(check(AUTOSCALERS, _unable),),
)
