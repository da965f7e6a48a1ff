"""All that the list-and-watch loop needs to know about one resource."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Generic

from msgspec import Raw

from kubelapse.base.patterns import is_pattern
from kubelapse.kube.api import JSON, Query
from kubelapse.kube.discovery import api_path
from kubelapse.model.conditions import PolicyRule
from kubelapse.model.records import ALL_NAMESPACES, F, Record, Resource, V


@dataclass(frozen=True, eq=False)
class Collector(Generic[V, F]):
    """Where a resource is served, and how to decode its objects.

    The methods are for a subclass that remembers things between objects, as `custom_scales` does.
    """

    resource: Resource[V, F]
    version: str
    # Takes one object's JSON. Returning None leaves the object out.
    decode: Callable[[Raw], Record[V, F] | None]
    namespaced: bool = True
    # More parameters for each list and watch, such as a selector.
    query: Query = field(default_factory=dict)
    accept_list: str = JSON
    accept_watch: str = JSON
    # Whether it was found by discovery, and so may go away again.
    is_custom: bool = False
    # Few need it, so a missing permission is no problem to report. The answers that rest on it say so.
    is_optional: bool = False
    # For objects that can be large.
    page_size: int | None = None
    # Takes what each object of a first list tells of the time before. That is too large to keep up to date.
    decode_past: Callable[[Raw], Record | None] | None = None

    def path(self, namespace: str = ALL_NAMESPACES) -> str:
        """The server knows no patterns, so for one it is asked for all namespaces."""
        asked = ALL_NAMESPACES if is_pattern(namespace) else namespace
        return api_path(self.resource.group, self.version, self.resource.plural, asked)

    @property
    def permissions(self) -> tuple[PolicyRule, ...]:
        """The RBAC rules that it needs."""
        return (PolicyRule(self.resource.group, (self.resource.plural,)),)

    def for_one_scope(self) -> "Collector[V, F]":
        """A collector that shares no memory with those of other namespaces."""
        return self

    def keep_only(self, uids: Iterable[str]) -> None:
        """Called after a list, with the objects that exist."""

    def forget(self, uid: str) -> None:
        """Called when an object is deleted."""

    @property
    def has_failures(self) -> bool:
        """Whether some objects could not be decoded in full, and should be tried again."""
        return False

    def retry_failures(self) -> Iterator[Record[V, F]]:
        return iter(())
