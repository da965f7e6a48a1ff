"""What readers get from the store."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from operator import attrgetter
from typing import Generic, NamedTuple

from kubelapse.model.fields import V_co
from kubelapse.model.incident import Subject
from kubelapse.model.labels import Selector


class Event(StrEnum):
    ADDED = "added"
    CHANGED = "changed"
    DELETED = "deleted"
    RESUMED = "resumed"
    UNOBSERVED = "unobserved"
    BASELINE = "baseline"
    SAMPLE = "sample"


class Workload(NamedTuple):
    """An object as people know it, across its lives. Fields are in the order that rows sort by."""

    cluster: str
    namespace: str
    apiGroup: str
    kind: str
    name: str

    @property
    def path(self) -> str:
        return self.subject.path

    @property
    def subject(self) -> Subject:
        return Subject(self.kind, self.namespace, self.name)


class Row(NamedTuple, Generic[V_co]):
    """An object's state from `time` on. `values` is None when it is deleted or not observed.

    `life` numbers the object in the store; `labels` are its last known ones, for selectors.
    """

    time: int
    workload: Workload
    life: int
    uid: str
    event: Event
    labels: str
    values: V_co | None
    node: str = ""


BY_OBJECT = attrgetter("workload", "node", "life")


@dataclass(frozen=True)
class Filter:
    """Which objects a question is about. An empty part allows everything."""

    clusters: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    selector: Selector = ()
    search: str = ""
    workload: Workload | None = None
    # For placements.
    node: str | None = None
    # Exact names, unlike `search`.
    names: tuple[str, ...] = ()

    @property
    def allows_nodes(self) -> bool:
        """A namespace or a selector asks about workloads."""
        return not (self.namespaces or self.selector)

    def allows_name(self, workload: Workload) -> bool:
        if self.namespaces and workload.namespace not in self.namespaces:
            return False
        return self.finds(f"{workload.kind} {workload.path}")

    def finds(self, text: str) -> bool:
        return all(map(text.lower().__contains__, self._words))

    @cached_property
    def _words(self) -> list[str]:
        return self.search.lower().split()


EVERYTHING = Filter()


class Span(NamedTuple):
    """Includes its start and excludes its end."""

    start: int
    end: int


ACCESS = "access"


class Problem(NamedTuple):
    """Something that keeps kubelapse from recording or exporting. An export's has no cluster."""

    cluster: str
    subject: str
    state: str
    message: str
    since: int

    def __str__(self) -> str:
        parts = (
            self.cluster,
            self.state if self.subject == ACCESS else f"{self.subject} is {self.state}",
            self.message,
        )
        return ": ".join(filter(None, parts))
