"""Scale status of any other resource.

`/scale` can be neither listed nor watched, so this follows the parents' metadata and fetches it on a change.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import quote

from msgspec import Raw, Struct, field

from kubelapse.base.labels import equalities, format_selector
from kubelapse.kube.api import JSON, Api, ClusterError, ConnectionProblem, Forbidden, NotFound, decode
from kubelapse.kube.collector import Collector
from kubelapse.kube.definitions import GET_DEFINITIONS, Definition, ScalePaths
from kubelapse.kube.discovery import APIResource
from kubelapse.kube.objects.managed_fields import ManagedMetadata
from kubelapse.kube.objects.team_annotations import TeamAnnotations, annotated
from kubelapse.model.conditions import PolicyRule
from kubelapse.model.datasets.scale import SCALES, ScaleValues
from kubelapse.model.records import Record, Resource

_METADATA_ONLY = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1," + JSON


class _Metadata(ManagedMetadata):
    annotations: TeamAnnotations | None = None


class _Parent(Struct):
    metadata: _Metadata


class _WithStatus(Struct):
    status: object = None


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


def scale_permissions(resource: Resource) -> tuple[PolicyRule, ...]:
    plurals = (resource.plural, f"{resource.plural}/scale")
    return PolicyRule(resource.group, plurals, ("get", "list", "watch")), GET_DEFINITIONS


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
        self._definition = Definition(api, api_resource)
        # By uid: each object's resource version and the record fetched for it, and the fetches that failed
        # or were refused in part.
        self._known: dict[str, tuple[str, Record[ScaleValues]]] = {}
        self._failed: dict[str, _Metadata] = {}

    @property
    def permissions(self) -> tuple[PolicyRule, ...]:
        return scale_permissions(self.resource)

    def for_one_scope(self) -> "CustomScales":
        return CustomScales(self._api_resource, self._api)

    def _decode(self, raw: Raw) -> Record[ScaleValues] | None:
        parent = decode(raw, _Parent).metadata
        return self._fetch(parent) if self._is_due(parent) else self._known[parent.uid][1]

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
        return (self._fetch(parent) for parent in list(self._failed.values()) if self._is_due(parent))

    def _is_due(self, parent: ManagedMetadata) -> bool:
        """Whether fetching this object's scale could tell us something new."""
        version, record = self._known.get(parent.uid, (None, None))
        if record is None or version != parent.resourceVersion or record.values.error:
            return True
        return parent.uid in self._failed and not self._definition.is_refused()

    def _fetch(self, parent: _Metadata) -> Record[ScaleValues]:
        values = ScaleValues(owner=parent.owner_text, labels=parent.labels_text)
        try:
            values = self._with_scale(values, parent)
        except (ConnectionProblem, Forbidden):
            raise
        except ClusterError as error:
            self._failed[parent.uid] = parent
            if isinstance(error, NotFound) and parent.uid in self._known:
                # Deleted since this event: the event that says so is on its way.
                return self._known[parent.uid][1]
            values = values._replace(error=str(error))
        record = annotated(parent.record(values), parent.annotations)
        self._known[parent.uid] = (parent.resourceVersion, record)
        return record

    def _with_scale(self, values: ScaleValues, parent: _Metadata) -> ScaleValues:
        path = f"{self.path(parent.namespace)}/{quote(parent.name, safe='')}"
        scale = decode(self._api.get(f"{path}/scale"), _Scale)
        if scale.metadata.uid not in ("", parent.uid):
            raise NotFound(404, "another object now has this name")
        is_refused, paths = self._definition.is_refused(), self._definition.scale_paths()
        actual: int | None = scale.status.replicas
        # /scale reads 0 where the object has no value. Only a custom resource has a definition, or hides it.
        if actual == 0 and (paths or is_refused):
            try:
                actual = self._reported_replicas(path, parent, scale.metadata.resourceVersion, paths)
            except Forbidden:
                actual, is_refused = None, True
        writers = self._writers(path, parent, scale.metadata.resourceVersion, paths)
        if is_refused:
            self._failed[parent.uid] = parent
        else:
            self._failed.pop(parent.uid, None)
        return values._replace(
            specReplicas=scale.spec.replicas,
            statusReplicas=actual,
            selector=scale.status.selector_text,
            scaledBy=writers,
        )

    def _reported_replicas(
        self, path: str, parent: ManagedMetadata, version: str, paths: ScalePaths | None
    ) -> int | None:
        """What the object itself says when its scale says 0. None if it says nothing."""
        if paths and parent.resourceVersion == version and parent.has_written(paths.status):
            return 0
        value = decode(self._api.get(path), _WithStatus).status
        if not paths:
            # We cannot know which field is meant. But it is in the status, and if it is there it is 0.
            return 0 if _holds_zero(value) else None
        for key in paths.status[1:]:
            value = value.get(key) if isinstance(value, dict) else None
        return value if type(value) is int else None

    def _writers(self, path: str, parent: _Metadata, version: str, paths: ScalePaths | None) -> str:
        """Who set the replicas. Only metadata of the scale's own resource version can tell."""
        if paths and parent.resourceVersion != version:
            with suppress(Forbidden, NotFound):
                parent = decode(self._api.get(path, accept=self.accept_watch), _Parent).metadata
        return parent.writers_of(paths.spec if paths and parent.resourceVersion == version else None)


def _holds_zero(value: object) -> bool:
    """Whether a field that a scale path could name is 0. Such a path cannot lead into a list."""
    if isinstance(value, dict):
        return any(map(_holds_zero, value.values()))
    return type(value) is int and value == 0
