"""The earlier templates that ReplicaSets and ControllerRevisions keep. Only a first list reads them."""

from typing import NamedTuple

from msgspec import Raw, Struct, field

from kubelapse.base.times import SECOND
from kubelapse.kube.api import decode
from kubelapse.kube.objects.api_types import moment, no_template
from kubelapse.kube.objects.managed_fields import FieldOwners, ManagedMetadata
from kubelapse.kube.objects.release_marks import Annotations, Marks, marks_of
from kubelapse.kube.objects.templates import TemplateFacts
from kubelapse.model.pipeline.observations import Listed, Observation
from kubelapse.model.records import Record, Resource, Scope

PAST_TEMPLATES = "past templates"


class PastTemplate(NamedTuple):
    # The workload's uid.
    owner: str
    # The revisions that had this template. A rollback gives it a further one.
    numbers: tuple[int, ...]
    # When the first of them began, if that is known.
    created: int | None
    template: TemplateFacts
    marks: Marks | None


def past_templates_in(resource: Resource) -> Resource[PastTemplate]:
    return Resource(PAST_TEMPLATES, *resource[1:])


class _Annotations(Annotations):
    revision: str = field(default="", name="deployment.kubernetes.io/revision")
    earlier: str = field(default="", name="deployment.kubernetes.io/revision-history")


class _Metadata(ManagedMetadata):
    annotations: _Annotations = field(default_factory=_Annotations)


class _Spec(Struct):
    template: Raw = field(default_factory=no_template)


class _Data(Struct):
    spec: _Spec = field(default_factory=_Spec)


class _ReplicaSet(_Data, kw_only=True):
    metadata: _Metadata


class _Revision(Struct):
    metadata: _Metadata
    revision: int = 0
    data: _Data = field(default_factory=_Data)


class _Owned(Struct):
    """An operator's revisions can hold anything, so the owner is looked at first."""

    metadata: _Metadata


def of_replicaset(raw: Raw) -> Record[PastTemplate] | None:
    found = decode(raw, _ReplicaSet)
    metadata, annotations = found.metadata, found.metadata.annotations
    texts = (*annotations.earlier.split(","), annotations.revision)
    numbers = tuple(int(text) for text in texts if text.isdecimal() and len(text) < 10)
    if not (numbers and _is_of(metadata, "Deployment")):
        return None
    return _record(metadata, numbers, moment(metadata.creationTimestamp), found.spec)


def of_revision(raw: Raw) -> Record[PastTemplate] | None:
    if not _is_of(decode(raw, _Owned).metadata, "DaemonSet", "StatefulSet"):
        return None
    found = decode(raw, _Revision)
    metadata, created = found.metadata, moment(found.metadata.creationTimestamp) or 0
    # A rollback renumbers it, and keeps no note of the number that it was made with.
    is_renumbered = any(time > created + SECOND for time in metadata.times_written().values())
    return _record(metadata, (found.revision,), None if is_renumbered else created, found.data.spec)


def _is_of(metadata: _Metadata, *kinds: str) -> bool:
    owner = metadata.controller
    return bool(owner and owner.apiVersion == "apps/v1" and owner.kind in kinds)


def _record(
    metadata: _Metadata, numbers: tuple[int, ...], created: int | None, spec: _Spec
) -> Record[PastTemplate]:
    owner, template = metadata.controller, TemplateFacts.of(spec.template, FieldOwners())
    marks = marks_of(metadata, metadata.annotations)
    return metadata.record(PastTemplate(owner.uid if owner else "", numbers, created, template, marks))


def listed_past(observation: Observation) -> tuple[Listed, ...]:
    """The past templates that came with a list, as a list of their own."""
    if not (isinstance(observation, Listed) and observation.past is not None):
        return ()
    time, (resource, namespace), _, valid_for, past = observation
    return (Listed(time, Scope(past_templates_in(resource), namespace), past or (), valid_for),)
