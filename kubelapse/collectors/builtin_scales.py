"""Scale status of the four built-in kinds, read from the object itself: `/scale` only copies from it."""

from typing import Any

from msgspec import Raw, Struct, convert, field

from kubelapse.collectors.api import decode
from kubelapse.collectors.collector import Collector
from kubelapse.collectors.discovery import Served
from kubelapse.collectors.shapes import Condition, LabelSelector, Template, condition, digest, no_template
from kubelapse.collectors.writers import ManagedMetadata
from kubelapse.model.labels import equalities, format_selector
from kubelapse.model.observations import Record
from kubelapse.model.scale import SCALES, ScaleValues

BUILT_IN = (
    Served("apps", "v1", "Deployment", "deployments", namespaced=True),
    Served("apps", "v1", "StatefulSet", "statefulsets", namespaced=True),
    Served("apps", "v1", "ReplicaSet", "replicasets", namespaced=True),
    Served("", "v1", "ReplicationController", "replicationcontrollers", namespaced=True),
)


class _RollingUpdate(Struct):
    partition: int | None = None


class _Strategy(Struct):
    type: str | None = None
    rollingUpdate: _RollingUpdate = field(default_factory=_RollingUpdate)


class _Spec(Struct):
    replicas: int = 0
    selector: dict[str, Any] | None = None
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


class BuiltInScales(Collector):
    dataset = SCALES.name

    def __init__(self, served: Served, owned_replicasets: bool) -> None:
        super().__init__(served)
        self._skips_owned = served.kind == "ReplicaSet" and not owned_replicasets

    def read(self, raw: Raw) -> Record | None:
        workload = decode(raw, _Workload)
        metadata, spec, status = workload.metadata, workload.spec, workload.status
        owner = metadata.controller
        if self._skips_owned and owner and (owner.apiVersion, owner.kind) == ("apps/v1", "Deployment"):
            return None
        progress = condition(status.conditions, "Progressing")
        failure = condition(status.conditions, "ReplicaFailure")
        strategy = spec.strategy or spec.updateStrategy or _Strategy()
        rolls_out = self.served.kind in ("Deployment", "StatefulSet")
        return metadata.record(
            ScaleValues(
                specReplicas=spec.replicas,
                statusReplicas=status.replicas,
                selector=self._selector(spec.selector or {}),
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
                paused=spec.paused if self.served.kind == "Deployment" else None,
                partition=strategy.rollingUpdate.partition,
                labels=metadata.labels_text,
            )
        )

    def _selector(self, selector: dict[str, Any]) -> str | None:
        if self.served.kind == "ReplicationController":
            return format_selector(equalities(selector)) or None
        return format_selector(convert(selector, LabelSelector).requirements) or None
