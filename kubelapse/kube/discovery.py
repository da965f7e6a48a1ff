"""Finds the resources that a cluster serves, and which of them can be scaled."""

from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Struct

from kubelapse.kube.api import JSON, Api, ClusterError, ConnectionProblem, NotFound, decode

DEFINITIONS_PATH = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v={};as=APIGroupDiscoveryList"
_ACCEPT = ",".join((_AGGREGATED.format("v2"), _AGGREGATED.format("v2beta1"), JSON))


class APIResource(NamedTuple):
    """One resource as discovery lists it."""

    group: str
    version: str
    kind: str
    plural: str
    namespaced: bool
    scalable: bool = False


def api_path(group: str, version: str, plural: str, namespace: str) -> str:
    root = f"/apis/{group}/{version}" if group else f"/api/{version}"
    return f"{root}/namespaces/{namespace}/{plural}" if namespace else f"{root}/{plural}"


@dataclass
class Discovery:
    resources: dict[tuple[str, str], APIResource] = field(default_factory=dict)
    # A group that fails to answer has not been removed.
    failed_groups: set[str] = field(default_factory=set)

    def add(self, api_resource: APIResource) -> None:
        """Notes a resource.

        The preferred version comes first, and is kept unless only a later one has /scale.
        """
        known = self.resources.get((api_resource.group, api_resource.plural))
        if known is None or (api_resource.scalable and not known.scalable):
            self.resources[api_resource.group, api_resource.plural] = api_resource


class _Named(Struct):
    name: str = ""
    kind: str = ""


class _Subresource(Struct):
    subresource: str


class _Resource(Struct):
    resource: str
    responseKind: _Named | None = None
    scope: str = ""
    subresources: list[_Subresource] | None = None


class _Version(Struct):
    version: str
    resources: list[_Resource] | None = None
    freshness: str = ""


class _Group(Struct):
    name: str = ""
    metadata: _Named | None = None
    versions: list[_Version] | None = None
    preferredVersion: _Version | None = None


class _Root(Struct):
    kind: str
    items: list[_Group] | None = None
    groups: list[_Group] | None = None


class _PlainResource(Struct):
    name: str
    kind: str = ""
    namespaced: bool = False


class _PlainVersion(Struct):
    resources: list[_PlainResource] | None = None


def discover(api: Api) -> Discovery:
    found = Discovery()
    for path in ("/api", "/apis"):
        root = decode(api.get(path, accept=_ACCEPT), _Root)
        if root.kind == "APIGroupDiscoveryList":
            for group in root.items or ():
                _add_aggregated(found, group)
        elif path == "/api":
            _add_plain(found, api, "", "v1")
        else:
            for group in root.groups or ():
                for version in sorted(
                    group.versions or (), key=lambda other: other != group.preferredVersion
                ):
                    _add_plain(found, api, group.name, version.version)
    return found


def discover_group(api: Api, name: str) -> Discovery:
    """What one group serves, by its own account. Empty if the server does not know the group."""
    found = Discovery()
    try:
        versions = decode(api.get(f"/apis/{name}"), _Group).versions
    except NotFound:
        return found
    for version in versions or ():
        _add_plain(found, api, name, version.version)
    return found


def _add_aggregated(found: Discovery, group: _Group) -> None:
    name = group.metadata.name if group.metadata else ""
    for version in group.versions or ():
        if version.freshness == "Stale":
            found.failed_groups.add(name)
        for resource in version.resources or ():
            scalable = any(sub.subresource == "scale" for sub in resource.subresources or ())
            kind = resource.responseKind.kind if resource.responseKind else ""
            found.add(
                APIResource(
                    name, version.version, kind, resource.resource, resource.scope == "Namespaced", scalable
                )
            )


def _add_plain(found: Discovery, api: Api, group: str, version: str) -> None:
    try:
        listed = decode(api.get(f"/apis/{group}/{version}" if group else f"/api/{version}"), _PlainVersion)
    except ConnectionProblem:
        raise
    except ClusterError:
        found.failed_groups.add(group)
        return
    names = {resource.name for resource in listed.resources or ()}
    for resource in listed.resources or ():
        if "/" not in resource.name:
            found.add(
                APIResource(
                    group,
                    version,
                    resource.kind,
                    resource.name,
                    resource.namespaced,
                    f"{resource.name}/scale" in names,
                )
            )
