"""Scale status of any other resource.

`/scale` can be neither listed nor watched, so this follows the parents' metadata and fetches it on a change.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from urllib.parse import quote

from msgspec import Raw, Struct, field

from kubelapse.kube.api import JSON, Api, ClusterError, ConnectionProblem, Forbidden, NotFound, decode
from kubelapse.kube.collector import Collector
from kubelapse.kube.discovery import APIResource
from kubelapse.kube.managed_fields import ManagedMetadata
from kubelapse.model.conditions import PolicyRule
from kubelapse.model.labels import equalities, format_selector
from kubelapse.model.records import Record, Resource
from kubelapse.model.scale import SCALES, ScaleValues

_METADATA_ONLY = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1," + JSON


class _Parent(Struct):
    metadata: ManagedMetadata


class _Version(Struct):
    uid: str = ""
    resourceVersion: str = ""


class _Replicas(Struct):
    replicas: int = 0
    # The beta Scale types have a map here, and the full selector in targetSelector.
    selector: str | dict[str, str] | None = None
    targetSelector: str = ""

    @property
    def selector_text(self) -> str | None:
        if isinstance(self.selector, dict):
            return self.targetSelector or format_selector(equalities(self.selector)) or None
        return self.targetSelector or self.selector or None


class _Scale(Struct):
    metadata: _Version = field(default_factory=_Version)
    spec: _Replicas = field(default_factory=_Replicas)
    status: _Replicas = field(default_factory=_Replicas)


class _ScalePaths(Struct):
    specReplicasPath: str = ""


class _Subresources(Struct):
    scale: _ScalePaths = field(default_factory=_ScalePaths)


class _DefinedVersion(Struct):
    name: str
    subresources: _Subresources = field(default_factory=_Subresources)


class _DefinitionSpec(Struct):
    versions: list[_DefinedVersion]


class _Definition(Struct):
    spec: _DefinitionSpec


def scale_permissions(resource: Resource) -> tuple[PolicyRule, ...]:
    plurals = (resource.plural, f"{resource.plural}/scale")
    return (PolicyRule(resource.group, plurals, ("get", "list", "watch")),)


class CustomScales(Collector[ScaleValues]):
    def __init__(self, api_resource: APIResource, api: Api) -> None:
        group, version, kind, plural, namespaced, _ = api_resource
        super().__init__(
            Resource(SCALES.name, group, kind, plural),
            version,
            self._decode,
            namespaced,
            accept_list=_METADATA_ONLY.format("List"),
            accept_watch=_METADATA_ONLY.format(""),
            is_custom=True,
        )
        self._api_resource = api_resource
        self._api = api
        # By uid: each object's resource version and the record fetched for it, and the fetches that failed.
        self._known: dict[str, tuple[str, Record[ScaleValues]]] = {}
        self._failed: dict[str, ManagedMetadata] = {}

    @property
    def permissions(self) -> tuple[PolicyRule, ...]:
        return scale_permissions(self.resource)

    def for_one_scope(self) -> "CustomScales":
        return CustomScales(self._api_resource, self._api)

    def _decode(self, raw: Raw) -> Record[ScaleValues] | None:
        parent = decode(raw, _Parent).metadata
        version, record = self._known.get(parent.uid, (None, None))
        if version == parent.resourceVersion and parent.uid not in self._failed:
            return record
        return self._fetch(parent)

    def keep_only(self, uids: Iterable[str]) -> None:
        for uid in self._known.keys() - set(uids):
            self.forget(uid)

    def forget(self, uid: str) -> None:
        self._known.pop(uid, None)
        self._failed.pop(uid, None)

    @property
    def has_failures(self) -> bool:
        return bool(self._failed)

    def retry_failures(self) -> Iterator[Record[ScaleValues]]:
        return map(self._fetch, list(self._failed.values()))

    def _fetch(self, parent: ManagedMetadata) -> Record[ScaleValues]:
        values = ScaleValues(owner=parent.owner_text, labels=parent.labels_text)
        try:
            values = self._with_scale(values, parent)
            self._failed.pop(parent.uid, None)
        except (ConnectionProblem, Forbidden):
            raise
        except ClusterError as error:
            self._failed[parent.uid] = parent
            if isinstance(error, NotFound) and parent.uid in self._known:
                # Deleted since this event: the event that says so is on its way.
                return self._known[parent.uid][1]
            values = values._replace(error=str(error))
        self._known[parent.uid] = (parent.resourceVersion, parent.record(values))
        return parent.record(values)

    def _with_scale(self, values: ScaleValues, parent: ManagedMetadata) -> ScaleValues:
        path = f"{self.path(parent.namespace)}/{quote(parent.name, safe='')}"
        scale = decode(self._api.get(f"{path}/scale"), _Scale)
        if scale.metadata.uid not in ("", parent.uid):
            raise NotFound(404, "another object now has this name")
        return values._replace(
            specReplicas=scale.spec.replicas,
            statusReplicas=scale.status.replicas,
            selector=scale.status.selector_text,
            scaledBy=self._writers(path, parent, scale.metadata.resourceVersion),
        )

    def _writers(self, path: str, parent: ManagedMetadata, version: str) -> str:
        """Who set the replicas. Only metadata of the scale's own resource version can tell."""
        if self._replicas_path and parent.resourceVersion != version:
            with suppress(Forbidden, NotFound):
                parent = decode(self._api.get(path, accept=self.accept_watch), _Parent).metadata
        return parent.writers_of(self._replicas_path if parent.resourceVersion == version else None)

    @cached_property
    def _replicas_path(self) -> list[str] | None:
        try:
            body = self._api.get(f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{self.resource}")
        except (Forbidden, NotFound):
            return None
        for version in decode(body, _Definition).spec.versions:
            if version.name == self.version:
                return version.subresources.scale.specReplicasPath.strip(".").split(".")
        return None
