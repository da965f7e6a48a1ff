"""DaemonSets' ControllerRevisions: the highest one names the current template."""

from typing import NamedTuple

from msgspec import Raw, Struct

from kubelapse.collectors import past_templates
from kubelapse.kube.api import decode
from kubelapse.kube.collector import Collector
from kubelapse.kube.objects.api_types import REVISION_LABEL, Metadata
from kubelapse.model.records import Record, Resource


class Revision(NamedTuple):
    # The DaemonSet's uid.
    owner: str
    number: int
    hash: str


REVISIONS: Resource[Revision] = Resource("revisions", "apps", "ControllerRevision", "controllerrevisions")


class _Revision(Struct):
    metadata: Metadata
    revision: int = 0


def decode_revision(raw: Raw) -> Record[Revision] | None:
    found = decode(raw, _Revision)
    owner, labels = found.metadata.controller, found.metadata.labels or {}
    if not (owner and owner.kind == "DaemonSet"):
        return None
    return found.metadata.record(Revision(owner.uid, found.revision, labels.get(REVISION_LABEL, "")))


COLLECTOR = Collector(REVISIONS, "v1", decode_revision, decode_past=past_templates.of_revision)
