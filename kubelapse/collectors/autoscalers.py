"""HorizontalPodAutoscalers."""

from collections import defaultdict

from msgspec import Raw, Struct, field

from kubelapse.base.json_text import to_json
from kubelapse.kube.api import decode
from kubelapse.kube.collector import Collector
from kubelapse.kube.objects.api_types import Condition, Metadata, Owner, condition
from kubelapse.model.datasets.autoscaler import AUTOSCALERS, AutoscalerValues, Reading, Scaling
from kubelapse.model.records import Record, Resource

AUTOSCALER_RESOURCE: Resource[AutoscalerValues] = Resource(
    AUTOSCALERS.name, "autoscaling", "HorizontalPodAutoscaler", "horizontalpodautoscalers"
)


class _Amount(Struct):
    averageUtilization: int | None = None
    averageValue: str | None = None
    value: str | None = None

    def like(self, target: "_Amount") -> str | None:
        """In the target's terms. A status can give several."""
        if target.averageUtilization is not None:
            return None if self.averageUtilization is None else f"{self.averageUtilization}%"
        return self.averageValue if target.averageValue else self.value


class _Named(Struct):
    name: str = ""


class _Source(Struct):
    name: str = ""
    container: str = ""
    metric: _Named = field(default_factory=_Named)
    target: _Amount = field(default_factory=_Amount)
    current: _Amount = field(default_factory=_Amount)

    @property
    def full_name(self) -> str:
        return (self.name or self.metric.name) + (f" of {self.container}" if self.container else "")


class _Metric(Struct):
    resource: _Source | None = None
    containerResource: _Source | None = None
    pods: _Source | None = None
    object: _Source | None = None
    external: _Source | None = None

    @property
    def source(self) -> _Source:
        return (
            self.resource or self.containerResource or self.pods or self.object or self.external or _Source()
        )


class _Spec(Struct):
    scaleTargetRef: Owner
    maxReplicas: int
    minReplicas: int = 1
    metrics: list[_Metric] | None = None


class _Status(Struct):
    currentReplicas: int = 0
    desiredReplicas: int = 0
    currentMetrics: list[_Metric | None] | None = None
    conditions: list[Condition] | None = None


class _Autoscaler(Struct):
    metadata: Metadata
    spec: _Spec
    status: _Status = field(default_factory=_Status)


def decode_autoscaler(raw: Raw) -> Record[AutoscalerValues]:
    found = decode(raw, _Autoscaler)
    spec, status, target = found.spec, found.status, found.spec.scaleTargetRef
    state, behind = _state(spec, status)
    readings = _readings(spec, status)
    return found.metadata.record(
        AutoscalerValues(
            targetApiGroup=target.apiVersion.rpartition("/")[0],
            targetKind=target.kind,
            targetName=target.name,
            minReplicas=spec.minReplicas,
            maxReplicas=spec.maxReplicas,
            currentReplicas=status.currentReplicas,
            desiredReplicas=status.desiredReplicas,
            state=state.value,
            reason=behind.reason,
            message=behind.message,
            conditions=to_json(
                [Condition(item.type, item.status, item.reason) for item in status.conditions or ()]
            ),
            labels=found.metadata.labels_text,
            metrics=to_json(readings),
            targets=", ".join(f"{reading.name} {reading.target}" for reading in readings),
            owner=found.metadata.owner_text,
        )
    )


def _readings(spec: _Spec, status: _Status) -> list[Reading]:
    # Several can share a name. The status then has them in the spec's order.
    current = defaultdict(list)
    for metric in filter(None, status.currentMetrics or ()):
        current[metric.source.full_name].append(metric.source.current)
    return [
        Reading(name, current[name].pop(0).like(target) if current[name] else None, target.like(target) or "")
        for name, target in ((metric.source.full_name, metric.source.target) for metric in spec.metrics or ())
    ]


def _state(spec: _Spec, status: _Status) -> tuple[Scaling, Condition]:
    able, active, limited = (
        condition(status.conditions, name) for name in ("AbleToScale", "ScalingActive", "ScalingLimited")
    )
    if able.status == "False":
        return Scaling.UNABLE, able
    if active.reason == "ScalingDisabled":
        return Scaling.DISABLED, active
    if spec.minReplicas == spec.maxReplicas:
        # It has no choice to make, so it needs no metrics either.
        return Scaling.PINNED, Condition()
    if active.status == "False":
        return Scaling.UNABLE, active
    if (limited.status, limited.reason) == ("True", "TooManyReplicas"):
        return Scaling.HELD, limited
    return Scaling.OK, Condition()


COLLECTOR = Collector(AUTOSCALER_RESOURCE, "v2", decode_autoscaler)
