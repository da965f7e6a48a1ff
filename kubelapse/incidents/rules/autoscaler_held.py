"""An autoscaler wants more replicas than its maximum allows."""

from collections.abc import Iterator

from kubelapse.base.times import MINUTE
from kubelapse.incidents.autoscaler_signals import target_signal
from kubelapse.incidents.rule import Rule, check
from kubelapse.incidents.signal import Signal
from kubelapse.model.causes.causes import AutoscalerAtMaximum
from kubelapse.model.datasets.autoscaler import AUTOSCALERS, AutoscalerValues, Scaling
from kubelapse.model.datasets.incident import Severity
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record
from kubelapse.model.workload import Workload


def _held(record: Record[AutoscalerValues], _: Workload, state: ClusterView) -> Iterator[Signal]:
    if record.values.state == Scaling.HELD:
        cause = AutoscalerAtMaximum(record.name, record.values.maxReplicas, record.values.readings)
        yield target_signal(record, state, cause)


RULE = Rule(
    type="autoscaler_held",
    hold=15 * MINUTE,
    severity=Severity.WARNING,
    predicate="{cannot} grow",
    brief="autoscaler at its maximum",
    raised_when="An autoscaler wants more than its maximum. Never when its minimum equals its maximum",
    one_for_each="Scaled workload",
    checks=(check(AUTOSCALERS, _held, consults=SCALES),),
)
