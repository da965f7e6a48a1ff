"""HorizontalPodAutoscalers. Their metrics change all the time, and are left out."""

from msgspec import Raw, Struct, field

from kubelapse.kube.api import decode
from kubelapse.kube.api_types import Condition, Metadata, Owner, condition
from kubelapse.kube.collector import Collector
from kubelapse.model.autoscaler import AUTOSCALERS, AutoscalerValues, Scaling
from kubelapse.model.fields import to_json
from kubelapse.model.records import Record, Resource

AUTOSCALER_RESOURCE: Resource[AutoscalerValues] = Resource(
    AUTOSCALERS.name, "autoscaling", "HorizontalPodAutoscaler", "horizontalpodautoscalers"
)


class _Spec(Struct):
    scaleTargetRef: Owner
    maxReplicas: int
    minReplicas: int = 1


class _Status(Struct):
    currentReplicas: int = 0
    desiredReplicas: int = 0
    conditions: list[Condition] | None = None


class _Autoscaler(Struct):
    metadata: Metadata
    spec: _Spec
    status: _Status = field(default_factory=_Status)


def decode_autoscaler(raw: Raw) -> Record[AutoscalerValues]:
    found = decode(raw, _Autoscaler)
    spec, status, target = found.spec, found.status, found.spec.scaleTargetRef
    state, behind = _state(spec, status)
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
        )
    )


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
