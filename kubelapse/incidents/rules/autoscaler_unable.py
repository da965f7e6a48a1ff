"""An autoscaler cannot read its metrics, or cannot scale its target."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from kubelapse.base.times import MINUTE
from kubelapse.base.words import shortened
from kubelapse.incidents.autoscaler_signals import target_signal
from kubelapse.incidents.rule import Rule, check
from kubelapse.incidents.signal import Signal, is_open
from kubelapse.model.causes.causes import AutoscalerFailing, AutoscalerOff, RequestMissing, Stated
from kubelapse.model.datasets.autoscaler import AUTOSCALERS, AutoscalerValues, Scaling
from kubelapse.model.datasets.incident import Severity
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record
from kubelapse.model.workload import Workload

# The controller gives one reason for all of these, so only its message tells them apart.
_NO_REQUEST = re.compile(r"missing request for ([\w./-]+)")
_OWN_PODS = re.compile("did not receive metrics for (any ready|targeted) pods|no pods returned by selector")
_RESOURCE = re.compile(r"(?:failed to get|for resource) (cpu|memory)")


def _unable(record: Record[AutoscalerValues], _: Workload, state: ClusterView) -> Iterator[Signal]:
    if record.values.is_left_off:
        yield target_signal(record, state, AutoscalerOff(record.name, record.values.minReplicas))
    if record.values.state != Scaling.UNABLE:
        return
    reason, message = record.values.reason or "Unknown", record.values.message or ""
    if missing := _NO_REQUEST.search(message):
        yield _request_missing(record, state, missing[1])
        return
    is_about_metrics = (
        reason.startswith("FailedGet") and reason.endswith("Metric") and not _OWN_PODS.search(message)
    )
    cause = AutoscalerFailing(record.name, Stated(reason, shortened(message)), is_about_metrics)
    # When metrics are down, every autoscaler gives the same reason.
    yield target_signal(record, state, cause, group=reason if is_about_metrics else None)
    if is_about_metrics:
        # Without metrics the controller never looks at the requests, so that fault is only hidden.
        resource = _RESOURCE.search(message)
        hidden = _request_missing(record, state, resource[1] if resource else None)
        key = replace(hidden, type=RULE.type, basis=AUTOSCALERS.name).key
        if is_open(key, state):
            yield hidden


def _request_missing(record: Record[AutoscalerValues], state: ClusterView, resource: str | None) -> Signal:
    signal = target_signal(record, state, RequestMissing(record.name, resource))
    return replace(signal, group=f"request of {record.namespace}/{record.name}", slot="request")


RULE = Rule(
    type="autoscaler_unable",
    hold=15 * MINUTE,
    severity=Severity.WARNING,
    predicate="{cannot} be autoscaled",
    brief="autoscaler not working",
    raised_when="An autoscaler cannot read its metrics or cannot scale, its pods have no request, "
    "or its workload is left at zero. Never for KEDA at rest",
    one_for_each="Scaled workload. Those that cannot read the same kind of metric share one",
    checks=(check(AUTOSCALERS, _unable, consults=SCALES),),
)
