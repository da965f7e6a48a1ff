"""Signals about an autoscaler. They name the workload that it scales, and carry that workload's labels."""

from kubelapse.incidents.signal import Signal
from kubelapse.model.causes.causes import Cause
from kubelapse.model.datasets.autoscaler import AutoscalerValues
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record


def target_signal(
    autoscaler: Record[AutoscalerValues], state: ClusterView, cause: Cause, group: str | None = None
) -> Signal:
    resources = list(state.resources(SCALES))
    target = autoscaler.values.target(state.cluster, autoscaler.namespace, resources)
    labels = (
        record.values.labels
        for resource in resources
        if (resource.group, resource.kind) == (target.apiGroup, target.kind)
        if (record := state.named(resource, target.namespace, target.name))
    )
    return Signal(cause, target, next(labels, autoscaler.values.labels), group=group)
