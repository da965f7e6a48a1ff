"""Argo CD's and Flux's own objects. Only they know which revision is being deployed."""

from msgspec import Raw, Struct, field

from kubelapse.base.words import printable, shortened
from kubelapse.kube.api import decode
from kubelapse.kube.collector import Collector
from kubelapse.kube.discovery import APIResource
from kubelapse.kube.objects.api_types import Metadata
from kubelapse.model.records import Record, Resource

# A record's value is the revision of its latest sync.
SYNCS = "syncs"
RESOURCES: tuple[Resource[str], ...] = (
    Resource(SYNCS, "argoproj.io", "Application", "applications"),
    Resource(SYNCS, "kustomize.toolkit.fluxcd.io", "Kustomization", "kustomizations"),
    Resource(SYNCS, "helm.toolkit.fluxcd.io", "HelmRelease", "helmreleases"),
)
# Each lists all that it deploys.
_PAGE_SIZE = 50


class _Sync(Struct):
    revision: str = ""
    # Of an application with several sources.
    revisions: list[str] | None = None

    def __str__(self) -> str:
        return self.revision or ", ".join(self.revisions or ())


class _Operation(Struct):
    syncResult: _Sync = field(default_factory=_Sync)


class _Status(Struct):
    # Argo CD's. `sync` is what it compares with, which it may not have deployed yet.
    operationState: _Operation = field(default_factory=_Operation)
    sync: _Sync = field(default_factory=_Sync)
    # Flux's.
    lastAttemptedRevision: str = ""
    lastAppliedRevision: str = ""


class _Deployer(Struct):
    metadata: Metadata
    # Argo CD's, while a sync is asked for or running.
    operation: dict[str, Raw] | None = None
    status: _Status = field(default_factory=_Status)


def decode_sync(raw: Raw) -> Record[str]:
    found = decode(raw, _Deployer)
    status, asked = found.status, (found.operation or {}).get("sync")
    known = (
        decode(asked, _Sync) if asked else "",
        status.operationState.syncResult,
        status.sync,
        status.lastAttemptedRevision,
        status.lastAppliedRevision,
    )
    return found.metadata.record(printable(shortened(next(filter(None, map(str, known)), ""), 200)))


def collector(served: APIResource) -> Collector | None:
    """None for any other resource."""
    for resource in RESOURCES:
        if resource.group_and_plural == (served.group, served.plural):
            return Collector(resource, served.version, decode_sync, is_custom=True, page_size=_PAGE_SIZE)
    return None
