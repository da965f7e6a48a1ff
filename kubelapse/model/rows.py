"""What readers get from the store."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from operator import attrgetter
from typing import Generic, NamedTuple

from kubelapse.base.labels import Selector, format_selector
from kubelapse.base.patterns import is_named
from kubelapse.base.words import has_words
from kubelapse.model.datasets.fields import StoredV
from kubelapse.model.workload import Workload


class Event(StrEnum):
    ADDED = "added"
    CHANGED = "changed"
    DELETED = "deleted"
    RESUMED = "resumed"
    UNOBSERVED = "unobserved"
    BASELINE = "baseline"
    SAMPLE = "sample"


class Row(NamedTuple, Generic[StoredV]):
    """An object's state from `time` on. `values` is None when it is deleted or not observed.

    `object_id` is the store's number for the object, and is new when a name is used again.
    `labels` are the object's last known ones, so that a selector also finds a row without values.
    """

    time: int
    workload: Workload
    object_id: int
    uid: str
    event: Event
    labels: str
    values: StoredV | None
    node: str = ""


BY_OBJECT = attrgetter("workload", "node", "object_id")
# With more names than this in a filter, reading all objects is about as quick.
MOST_NAMES = 2000


@dataclass(frozen=True)
class Filter:
    """Which objects a question is about. An empty part allows everything."""

    clusters: tuple[str, ...] = ()
    # Names or shell patterns.
    namespaces: tuple[str, ...] = ()
    selector: Selector = ()
    search: str = ""
    workload: Workload | None = None
    # For placements.
    node: str | None = None
    # Exact names, unlike `search`.
    names: tuple[str, ...] = ()
    namespace_selector: Selector = ()
    # The cluster and name of each namespace that it selects. `Reader.resolved` fills this in.
    selected_namespaces: frozenset[tuple[str, str]] = frozenset()

    @property
    def picks_workloads(self) -> bool:
        """Whether it leaves some out by their namespace or labels."""
        return bool(self.namespaces or self.selector or self.namespace_selector)

    @property
    def of_team(self) -> "Filter":
        """Without the terms that pick by name."""
        return Filter(
            self.clusters, self.namespaces, self.selector, namespace_selector=self.namespace_selector
        )

    @property
    def picks_names(self) -> bool:
        """Whether `allows_name` leaves out more than a query by namespace does."""
        return bool(self.search or self.namespace_selector)

    @property
    def allows_nodes(self) -> bool:
        """Whether nodes belong in the answer. A namespace, a selector or a workload rules them out."""
        return not (self.picks_workloads or self.workload)

    def allows(self, workload: Workload) -> bool:
        """By all but its labels."""
        is_here = not self.clusters or workload.cluster in self.clusters
        return is_here and self.workload in (None, workload) and self.allows_name(workload)

    def allows_name(self, workload: Workload) -> bool:
        return self.finds(workload.path) and self.allows_namespace(workload)

    def allows_namespace(self, workload: Workload) -> bool:
        return is_named(workload.namespace, self.namespaces) and (
            not self.namespace_selector or workload[:2] in self.selected_namespaces
        )

    def finds(self, text: str) -> bool:
        return has_words(text, self.words)

    def __str__(self) -> str:
        """The clusters, namespaces and selector, in words."""
        parts = {
            "clusters": ", ".join(self.clusters),
            "namespaces": ", ".join(self.namespaces),
            "namespace labels": format_selector(self.namespace_selector),
            "labels": format_selector(self.selector),
        }
        return "; ".join(f"{name} {value}" for name, value in parts.items() if value)

    @cached_property
    def words(self) -> list[str]:
        """Those of the search, in lower case."""
        return self.search.lower().split()


EVERYTHING = Filter()
