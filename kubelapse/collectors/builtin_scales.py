"""Scale status of the four built-in kinds, read from the object itself: `/scale` only copies from it."""

import re
from functools import partial
from typing import NamedTuple

from msgspec import Raw, Struct, convert, field

from kubelapse.base.labels import equalities, format_selector
from kubelapse.base.times import SECOND
from kubelapse.kube.api import decode
from kubelapse.kube.collector import Collector
from kubelapse.kube.objects.api_types import Condition, LabelSelector, condition, digest, no_template
from kubelapse.kube.objects.config_references import config_maps_of
from kubelapse.kube.objects.managed_fields import ManagedMetadata
from kubelapse.kube.objects.release_marks import Annotations, Marks, marks_of
from kubelapse.kube.objects.requests import images_and_requests
from kubelapse.kube.objects.team_annotations import annotated
from kubelapse.kube.objects.templates import TemplateFacts
from kubelapse.model.causes.refusals import refusal
from kubelapse.model.datasets.scale import SCALES, ScaleValues
from kubelapse.model.records import Record, Resource

DEPLOYMENTS: Resource[ScaleValues] = Resource(SCALES.name, "apps", "Deployment", "deployments")
STATEFULSETS: Resource[ScaleValues] = Resource(SCALES.name, "apps", "StatefulSet", "statefulsets")
REPLICASETS: Resource[ScaleValues] = Resource(SCALES.name, "apps", "ReplicaSet", "replicasets")
CONTROLLERS: Resource[ScaleValues] = Resource(
    SCALES.name, "", "ReplicationController", "replicationcontrollers"
)
BUILT_IN_KINDS = (DEPLOYMENTS, STATEFULSETS, REPLICASETS, CONTROLLERS)
_HASH_LABEL = re.compile(rb',"pod-template-hash":"[^"]*"|"pod-template-hash":"[^"]*",?')


class ScaleFacts(NamedTuple):
    """What is needed to judge a built-in workload's pods and rollouts, beyond its stored values."""

    template: TemplateFacts | None = None
    # minReadySeconds, in ms.
    min_ready: int = 0
    # These three are a StatefulSet's.
    update_revision: str = ""
    first_ordinal: int = 0
    is_ordered: bool = False
    # A Deployment's. Its current ReplicaSet has the same.
    shared_digest: str = ""
    marks: Marks | None = None
    config_maps: tuple[str, ...] = ()


class _Ordinals(Struct):
    start: int = 0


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
    minReadySeconds: int = 0
    podManagementPolicy: str = ""
    ordinals: _Ordinals = field(default_factory=_Ordinals)
    strategy: _Strategy | None = None
    updateStrategy: _Strategy | None = None


class _Status(Struct):
    replicas: int = 0
    readyReplicas: int = 0
    availableReplicas: int = 0
    updatedReplicas: int = 0
    observedGeneration: int = 0
    updateRevision: str = ""
    conditions: list[Condition] | None = None


class _Metadata(ManagedMetadata):
    annotations: Annotations = field(default_factory=Annotations)


class _Workload(Struct):
    metadata: _Metadata
    spec: _Spec
    status: _Status = field(default_factory=_Status)


def decode_scale(kind: str, raw: Raw) -> Record[ScaleValues, ScaleFacts]:
    workload = decode(raw, _Workload)
    metadata, spec, status = workload.metadata, workload.spec, workload.status
    progress = condition(status.conditions, "Progressing")
    failure = condition(status.conditions, "ReplicaFailure")
    strategy = spec.strategy or spec.updateStrategy or _Strategy()
    rolls_out = kind in ("Deployment", "StatefulSet")
    images, requests = images_and_requests(spec.template)
    record = metadata.record_with_facts(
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
            progressingMessage=_safe_message(progress),
            replicaFailure=failure.status,
            replicaFailureReason=failure.reason,
            replicaFailureMessage=_safe_message(failure),
            generation=metadata.generation,
            observedGeneration=status.observedGeneration,
            images=images,
            template=digest(spec.template),
            updateStrategy=strategy.type,
            paused=spec.paused if kind == "Deployment" else None,
            partition=strategy.rollingUpdate.partition,
            labels=metadata.labels_text,
            cpuRequest=requests.millicores,
            memoryRequest=requests.bytes,
        ),
        ScaleFacts(
            TemplateFacts.of(spec.template, metadata.field_owners()) if rolls_out else None,
            spec.minReadySeconds * SECOND,
            status.updateRevision,
            spec.ordinals.start,
            spec.podManagementPolicy == "OrderedReady",
            digest_without_hash(spec.template) if kind == "Deployment" else "",
            marks_of(metadata, metadata.annotations) if rolls_out else None,
            config_maps_of(spec.template),
        ),
    )
    return annotated(record, metadata.annotations)


def digest_without_hash(template: Raw) -> str:
    """A Deployment's template and its current ReplicaSet's differ only in this label."""
    text = bytes(template)
    # The pattern is slow, and a Deployment's own template seldom has the label.
    return digest(Raw(_HASH_LABEL.sub(b"", text, count=1)) if b'"pod-template-hash"' in text else template)


def _safe_message(found: Condition) -> str | None:
    """These two pass on what the API server said when it refused something."""
    is_refusal = found.type == "ReplicaFailure" or found.reason == "ReplicaSetCreateError"
    return refusal(found.message).message if found.message and is_refusal else found.message


def _selector(kind: str, selector: dict[str, object]) -> str | None:
    if kind == "ReplicationController":
        return format_selector(equalities(convert(selector, dict[str, str]))) or None
    if selector.keys() == {"matchLabels"} and isinstance(labels := selector["matchLabels"], dict):
        # Nearly all are of this form, and the general way takes a tenth of the decoding.
        return ",".join([f"{key}={labels[key]}" for key in sorted(labels)]) or None
    return format_selector(convert(selector, LabelSelector).requirements) or None


COLLECTORS: list[Collector] = [
    Collector(resource, "v1", partial(decode_scale, resource.kind))
    for resource in (DEPLOYMENTS, STATEFULSETS, CONTROLLERS)
]
