"""Scale status of the four built-in kinds, read from the object itself: `/scale` only copies from it."""

from functools import partial

from msgspec import Raw, Struct, convert, field

from kubelapse.kube.api import decode
from kubelapse.kube.api_types import Condition, LabelSelector, Template, condition, digest, no_template
from kubelapse.kube.collector import Collector
from kubelapse.kube.managed_fields import ManagedMetadata
from kubelapse.model.labels import equalities, format_selector
from kubelapse.model.records import Record, Resource
from kubelapse.model.scale import SCALES, ScaleValues

_KINDS = (
    ("apps", "Deployment", "deployments"),
    ("apps", "StatefulSet", "statefulsets"),
    ("apps", "ReplicaSet", "replicasets"),
    ("", "ReplicationController", "replicationcontrollers"),
)


class _RollingUpdate(Struct):
    partition: int | None = None


class _Strategy(Struct):
    type: str | None = None
    rollingUpdate: _RollingUpdate = field(default_factory=_RollingUpdate)


class _Spec(Struct):
    replicas: int = 0
    selector: dict[str, object] | None = None
    template: Raw = field(default_factory=no_template)
    paused: bool = False
    strategy: _Strategy | None = None
    updateStrategy: _Strategy | None = None


class _Status(Struct):
    replicas: int = 0
    readyReplicas: int = 0
    availableReplicas: int = 0
    updatedReplicas: int = 0
    observedGeneration: int = 0
    conditions: list[Condition] | None = None


class _Workload(Struct):
    metadata: ManagedMetadata
    spec: _Spec
    status: _Status = field(default_factory=_Status)


def decode_scale(kind: str, owned_replicasets: bool, raw: Raw) -> Record[ScaleValues] | None:
    workload = decode(raw, _Workload)
    metadata, spec, status = workload.metadata, workload.spec, workload.status
    owner = metadata.controller
    belongs_to_deployment = owner and (owner.apiVersion, owner.kind) == ("apps/v1", "Deployment")
    if kind == "ReplicaSet" and belongs_to_deployment and not owned_replicasets:
        return None
    progress = condition(status.conditions, "Progressing")
    failure = condition(status.conditions, "ReplicaFailure")
    strategy = spec.strategy or spec.updateStrategy or _Strategy()
    rolls_out = kind in ("Deployment", "StatefulSet")
    return metadata.record(
        ScaleValues(
            specReplicas=spec.replicas,
            statusReplicas=status.replicas,
            selector=_selector(kind, spec.selector or {}),
            readyReplicas=status.readyReplicas,
            availableReplicas=status.availableReplicas,
            updatedReplicas=status.updatedReplicas if rolls_out else None,
            owner=metadata.owner_text,
            scaledBy=metadata.writers_of(("spec", "replicas")),
            progressing=progress.status,
            progressingReason=progress.reason,
            progressingMessage=progress.message,
            replicaFailure=failure.status,
            replicaFailureReason=failure.reason,
            replicaFailureMessage=failure.message,
            generation=metadata.generation,
            observedGeneration=status.observedGeneration,
            images=decode(spec.template, Template).spec.images_text,
            template=digest(spec.template),
            updateStrategy=strategy.type,
            paused=spec.paused if kind == "Deployment" else None,
            partition=strategy.rollingUpdate.partition,
            labels=metadata.labels_text,
        )
    )


def _selector(kind: str, selector: dict[str, object]) -> str | None:
    if kind == "ReplicationController":
        return format_selector(equalities(convert(selector, dict[str, str]))) or None
    return format_selector(convert(selector, LabelSelector).requirements) or None


def collectors(owned_replicasets: bool) -> list[Collector[ScaleValues]]:
    """`owned_replicasets` also records the ReplicaSets of Deployments."""
    return [
        Collector(
            Resource(SCALES.name, group, kind, plural), "v1", partial(decode_scale, kind, owned_replicasets)
        )
        for group, kind, plural in _KINDS
    ]
