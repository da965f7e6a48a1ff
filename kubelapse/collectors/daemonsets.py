"""DaemonSets: their status, and the scheduling rules of their template."""

from typing import NamedTuple

from msgspec import Raw, Struct, field

from kubelapse.base.json_text import to_json
from kubelapse.base.times import SECOND
from kubelapse.kube.api import decode
from kubelapse.kube.collector import Collector
from kubelapse.kube.objects.api_types import Condition, digest, no_template
from kubelapse.kube.objects.config_references import config_maps_of
from kubelapse.kube.objects.managed_fields import ManagedMetadata
from kubelapse.kube.objects.release_marks import Annotations, Marks, marks_of
from kubelapse.kube.objects.requests import images_and_requests
from kubelapse.kube.objects.scheduling import SchedulingSpec
from kubelapse.kube.objects.team_annotations import annotated
from kubelapse.kube.objects.templates import TemplateFacts
from kubelapse.model.datasets.daemonset import DAEMONSETS, DaemonSetValues
from kubelapse.model.records import Record, Resource
from kubelapse.model.scheduling import SchedulingRules


class DaemonSetFacts(NamedTuple):
    """What placements need to know about a DaemonSet, beyond its stored values."""

    rules: SchedulingRules = SchedulingRules()
    # minReadySeconds, in ms.
    min_ready: int = 0
    template_generation: str = ""
    is_deleting: bool = False
    template: TemplateFacts | None = None
    marks: Marks | None = None
    config_maps: tuple[str, ...] = ()


DaemonSetRecord = Record[DaemonSetValues, DaemonSetFacts]
DAEMONSET_RESOURCE: Resource[DaemonSetValues, DaemonSetFacts] = Resource(
    DAEMONSETS.name, "apps", "DaemonSet", "daemonsets"
)


class _Status(Struct):
    # The API omits most counters when they are zero.
    desiredNumberScheduled: int = 0
    currentNumberScheduled: int = 0
    numberMisscheduled: int = 0
    numberReady: int = 0
    numberAvailable: int = 0
    numberUnavailable: int = 0
    updatedNumberScheduled: int = 0
    observedGeneration: int = 0
    collisionCount: int = 0
    conditions: list[Condition] | None = None


class _RollingUpdate(Struct):
    maxUnavailable: int | str | None = None
    maxSurge: int | str | None = None


class _Strategy(Struct):
    type: str = "RollingUpdate"
    rollingUpdate: _RollingUpdate = field(default_factory=_RollingUpdate)


class _Template(Struct):
    spec: SchedulingSpec = field(default_factory=SchedulingSpec)


class _Annotations(Annotations):
    template_generation: str = field(name="deprecated.daemonset.template.generation", default="")


class _Metadata(ManagedMetadata):
    annotations: _Annotations = field(default_factory=_Annotations)


class _Spec(Struct):
    template: Raw = field(default_factory=no_template)
    minReadySeconds: int = 0
    updateStrategy: _Strategy = field(default_factory=_Strategy)


class _DaemonSet(Struct):
    metadata: _Metadata
    spec: _Spec
    status: _Status = field(default_factory=_Status)


def decode_daemonset(raw: Raw) -> DaemonSetRecord:
    daemonset = decode(raw, _DaemonSet)
    metadata, status, strategy = daemonset.metadata, daemonset.status, daemonset.spec.updateStrategy
    pod = decode(daemonset.spec.template, _Template).spec
    images, requests = images_and_requests(daemonset.spec.template)
    record = metadata.record_with_facts(
        DaemonSetValues(
            desiredNumberScheduled=status.desiredNumberScheduled,
            currentNumberScheduled=status.currentNumberScheduled,
            numberMisscheduled=status.numberMisscheduled,
            numberReady=status.numberReady,
            numberAvailable=status.numberAvailable,
            numberUnavailable=status.numberUnavailable,
            updatedNumberScheduled=status.updatedNumberScheduled,
            observedGeneration=status.observedGeneration,
            collisionCount=status.collisionCount,
            generation=metadata.generation,
            conditions=to_json(status.conditions or []),
            updateStrategy=strategy.type,
            maxUnavailable=_text(strategy.rollingUpdate.maxUnavailable),
            maxSurge=_text(strategy.rollingUpdate.maxSurge),
            images=images,
            template=digest(daemonset.spec.template),
            owner=metadata.owner_text,
            labels=metadata.labels_text,
            cpuRequest=requests.millicores,
            memoryRequest=requests.bytes,
        ),
        DaemonSetFacts(
            pod.rules,
            daemonset.spec.minReadySeconds * SECOND,
            metadata.annotations.template_generation,
            is_deleting=metadata.deletionTimestamp is not None,
            template=TemplateFacts.of(daemonset.spec.template, metadata.field_owners()),
            marks=marks_of(metadata, metadata.annotations),
            config_maps=config_maps_of(daemonset.spec.template),
        ),
    )
    return annotated(record, metadata.annotations)


def _text(amount: int | str | None) -> str | None:
    return None if amount is None else str(amount)


COLLECTOR = Collector(DAEMONSET_RESOURCE, "v1", decode_daemonset)
