"""Reads from a CustomResourceDefinition which fields its scale subresource stands for."""

import time
from typing import NamedTuple

from msgspec import Struct, field

from kubelapse.kube import api
from kubelapse.kube.api import Api, Forbidden, NotFound, decode
from kubelapse.kube.discovery import DEFINITIONS_PATH, APIResource
from kubelapse.model.conditions import PolicyRule
from kubelapse.model.records import Resource, Scope

DEFINITIONS = Scope(
    Resource("definitions", "apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions")
)
GET_DEFINITIONS = PolicyRule(DEFINITIONS.resource.group, (DEFINITIONS.resource.plural,), ("get",))


class ScalePaths(NamedTuple):
    """The keys that lead to the wanted and to the actual replicas."""

    spec: list[str]
    status: list[str]


class _Scale(Struct):
    specReplicasPath: str = ""
    statusReplicasPath: str = ""


class _Subresources(Struct):
    scale: _Scale | None = None


class _Version(Struct):
    name: str
    subresources: _Subresources = field(default_factory=_Subresources)


class _Spec(Struct):
    versions: list[_Version]


class _Definition(Struct):
    spec: _Spec


class Definition:
    """One resource's. It is fetched when first needed, and again for as long as that is refused."""

    def __init__(self, api: Api, resource: APIResource) -> None:
        self._api = api
        self._resource = resource
        self._paths: ScalePaths | None = None
        # None once the server has answered.
        self._next_try: float | None = 0.0

    def scale_paths(self) -> ScalePaths | None:
        """None if the definition is refused, or if there is none, as for an aggregated API."""
        self._fetch_if_due()
        return self._paths

    def is_refused(self) -> bool:
        self._fetch_if_due()
        return self._next_try is not None

    def _fetch_if_due(self) -> None:
        if self._next_try is None or time.monotonic() < self._next_try:
            return
        try:
            body = self._api.get(f"{DEFINITIONS_PATH}/{self._resource.plural}.{self._resource.group}")
        except Forbidden:
            self._next_try = time.monotonic() + api.RECHECK_SECONDS / 2
            return
        except NotFound:
            self._next_try = None
            return
        for version in decode(body, _Definition).spec.versions:
            if version.name == self._resource.version and (scale := version.subresources.scale):
                self._paths = ScalePaths(_keys(scale.specReplicasPath), _keys(scale.statusReplicasPath))
        self._next_try = None


def _keys(path: str) -> list[str]:
    return path.strip(".").split(".")
