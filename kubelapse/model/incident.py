"""What is recorded of an incident, and the patterns that pick some out."""

from collections.abc import Sequence
from enum import StrEnum
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Annotated as A
from typing import NamedTuple, Self

from kubelapse.model.fields import About, Dataset, from_json


class Type(StrEnum):
    COVERAGE_DROPPED = "coverage_dropped"
    NODES_LACKING = "nodes_lacking"
    REPLICAS_SHORT = "replicas_short"
    STUCK_ROLLOUT = "stuck_rollout"
    AUTOSCALER_HELD = "autoscaler_held"
    AUTOSCALER_UNABLE = "autoscaler_unable"
    STUCK_DRAIN = "stuck_drain"
    WRITERS_FIGHTING = "writers_fighting"
    MISSCHEDULED = "misscheduled"
    STALE_STATUS = "stale_status"
    COLLECTION_DOWN = "collection_down"


class Severity(StrEnum):
    """Worst first."""

    CRITICAL = "critical"
    WARNING = "warning"
    INFO = "info"


SEVERITY_RANK: dict[str, int] = {severity: rank for rank, severity in enumerate(Severity)}


class Subject(NamedTuple):
    """A workload as an incident lists it: `Deployment shop/web`."""

    kind: str
    namespace: str
    name: str

    @property
    def path(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    def __str__(self) -> str:
        return f"{self.kind} {self.path}"

    @classmethod
    def parse(cls, text: str) -> Self:
        kind, _, path = text.partition(" ")
        namespace, _, name = path.rpartition("/")
        return cls(kind, namespace, name)


@lru_cache(maxsize=20_000)
def _subjects(text: str) -> tuple[Subject, ...]:
    return tuple(map(Subject.parse, from_json(text)))


@lru_cache(maxsize=4096)
def _names(text: str) -> tuple[str, ...]:
    return tuple(from_json(text))


class IncidentValues(NamedTuple):
    opened: A[int, About("Opened", "When its cause had lasted for the hold time.", is_time=True)]
    closed: A[int | None, About("Closed", "When it had stayed clear for long enough.", is_time=True)]
    type: A[str, About("Type", "Which rule raised it.")]
    severity: A[str, About("Severity", "critical, warning or info.")]
    cause: A[str, About("Cause", "What is wrong and why, as a sentence.")]
    namespaces: A[str, About("Namespaces", "JSON array.")]
    workloads: A[str, About("Workloads", "JSON array of `Kind namespace/name`.")]
    nodes: A[str, About("Nodes", "JSON array.")]
    since: A[int, About("Since", "When its cause was first seen.", is_time=True)]
    clearSince: A[int | None, About("Clear since", "When its cause was last seen to end.", is_time=True)] = (
        None
    )
    muted: A[bool, About("Muted", "Whether a mute covered it at the row's time.")] = False
    labels: A[str, About("Labels", "JSON array of each workload's labels, in the same order.")] = "[]"

    @property
    def stage(self) -> str:
        return (
            "closed" if self.closed else "muted" if self.muted else "clearing" if self.clearSince else "open"
        )

    @property
    def subjects(self) -> Sequence[Subject]:
        return _subjects(self.workloads)

    @property
    def node_names(self) -> Sequence[str]:
        return _names(self.nodes)


INCIDENTS = Dataset(
    "incidents",
    "A row for each incident's opening, change and closing.",
    IncidentValues,
    identity=("cluster", "id"),
    is_over=lambda values: values.closed is not None,
)


def is_named(name: str, patterns: Sequence[str]) -> bool:
    """By one of the shell patterns. Having none names everything."""
    return not patterns or any(fnmatchcase(name, pattern) for pattern in patterns)


class Pattern(NamedTuple):
    """Each part lists shell patterns, of which one must match. An empty part matches anything."""

    clusters: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    workloads: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()

    def matches(self, cluster: str, type: str, subject: Subject | None, node: str | None) -> bool:
        names = (
            [cluster],
            [type],
            [subject.namespace] if subject else [],
            [subject.name, subject.path] if subject else [],
            [node] if node else [],
        )
        return all(
            not patterns or any(is_named(name, patterns) for name in its)
            for patterns, its in zip(self, names, strict=True)
        )

    def __str__(self) -> str:
        return "; ".join(f"{part} {', '.join(its)}" for part, its in self._asdict().items() if its)


class Mute(NamedTuple):
    """From `since` to `until`, covers one incident or whatever the pattern matches."""

    id: int
    since: int
    until: int
    incident: str
    pattern: Pattern
    reason: str


class GapRule(NamedTuple):
    """From `since` on, how long a gap in collection takes to open an incident, and to close it."""

    since: int
    hold: int
    clear_after: int
