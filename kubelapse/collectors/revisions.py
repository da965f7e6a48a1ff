"""DaemonSets' ControllerRevisions: the highest one names the current template."""

from msgspec import Raw, Struct

from kubelapse.collectors.api import decode
from kubelapse.collectors.collector import Collector
from kubelapse.collectors.shapes import REVISION_LABEL, Metadata
from kubelapse.model.facts import Revision
from kubelapse.model.observations import UNSTORED, Record


class _Revision(Struct):
    metadata: Metadata
    revision: int = 0


class Revisions(Collector):
    dataset = UNSTORED

    def read(self, raw: Raw) -> Record | None:
        found = decode(raw, _Revision)
        owner, labels = found.metadata.controller, found.metadata.labels or {}
        if not (owner and owner.kind == "DaemonSet"):
            return None
        return found.metadata.record(Revision(owner.uid, found.revision, labels.get(REVISION_LABEL, "")))
