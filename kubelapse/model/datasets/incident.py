"""What is recorded of an incident, and the patterns that pick some out."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from hashlib import blake2b
from itertools import repeat
from typing import Annotated as A
from typing import NamedTuple, NotRequired, Self, TypedDict

from kubelapse.base.caching import cached_by_size
from kubelapse.base.json_text import from_json, members_of, to_json
from kubelapse.base.labels import Selector, format_selector
from kubelapse.base.patterns import is_named
from kubelapse.base.sharing import intern
from kubelapse.base.words import joined
from kubelapse.model.datasets.fields import About, Dataset
from kubelapse.model.datasets.incident_parts import Part, packed, unpacked
from kubelapse.model.records import Resource
from kubelapse.model.workload import Workload


class Severity(StrEnum):
    """From worst to mildest."""

    CRITICAL = "critical"
    WARNING = "warning"
    INFO = "info"


SEVERITY_RANK: dict[str, int] = {severity: rank for rank, severity in enumerate(Severity)}


@cached_by_size(len)
def _workloads(text: str) -> tuple[Workload, ...]:
    """As `Workload.interned` would make them. A column at a time, it takes half as long."""
    columns = zip(*from_json(text, list[Workload]), strict=True)
    interned = zip(*(map(intern, column) for column in columns), strict=True)
    return tuple(map(tuple.__new__, repeat(Workload), interned))


@cached_by_size(len)
def _names(text: str) -> tuple[str, ...]:
    return from_json(text, tuple[str, ...])


class Ending(StrEnum):
    """Why an incident closed although its cause was not seen to end."""

    ACCEPTED = "accepted"
    IGNORED = "ignored"
    SUPERSEDED = "superseded"


@cached_by_size(lambda *texts: sum(map(len, texts)))
def decoded_parts(text: str, workloads: str, nodes: str) -> tuple[Part, ...]:
    return unpacked(text, _workloads(workloads), _names(nodes))


def worst_severity(parts: Iterable[Part]) -> str:
    return min((part.severity for part in parts), key=SEVERITY_RANK.__getitem__)


class ListedCause(TypedDict):
    reason: str
    detail: str | None
    # The words for a title, where more is known than the reason says.
    brief: NotRequired[str]


class Acknowledgement(NamedTuple):
    time: int
    author: str
    note: str
    # Those that its author could see of the incident, and so may have written about.
    namespaces: tuple[str, ...]


class ListedNote(TypedDict):
    time: str
    author: str
    text: str


class IncidentValues(NamedTuple):
    opened: A[int, About("Opened", "When its cause had lasted for the hold time.", is_time=True)]
    closed: A[int | None, About("Closed", "When it had stayed clear for long enough.", is_time=True)]
    type: A[str, About("Type", "Which rule raised it. Signals of other types can join it.")]
    severity: A[str, About("Severity", "critical, warning or info.")]
    cause: A[str, About("Cause", "Why it is so, in sentences.")]
    namespaces: A[str, About("Namespaces", "JSON array.", in_json=list[str])]
    workloads: A[str, About("Workloads", "JSON array of `Kind namespace/name`.", in_json=list[str])]
    nodes: A[str, About("Nodes", "JSON array.", in_json=list[str])]
    since: A[int, About("Since", "When its cause was first seen.", is_time=True)]
    clearSince: A[int | None, About("Clear since", "When its cause was last seen to end.", is_time=True)] = (
        None
    )
    muted: A[bool, About("Muted", "Whether a mute covered it at the row's time.")] = False
    labels: A[str, About("Labels", "JSON array of each workload's labels, in the same order.")] = "[]"
    workloadRefs: A[
        str, About("Workloads", "JSON array of `Workload`, in the same order.", is_internal=True)
    ] = "[]"
    basis: A[str, About("Basis", "The dataset that its signals are read from.", is_internal=True)] = ""
    apiGroups: A[
        str,
        About("API groups", "JSON array of each workload's API group, in the same order.", in_json=list[str]),
    ] = "[]"
    causes: A[
        str | None,
        About(
            "Causes",
            "JSON array of each cause's reason and detail, commonest first.",
            in_json=list[ListedCause],
        ),
    ] = None
    types: A[
        str | None, About("Types", "JSON array of its signals' types, if they differ.", is_internal=True)
    ] = None
    parts: A[str, About("Parts", "JSON: what each workload has of it.", is_internal=True)] = "[]"
    ending: A[
        str | None, About("Ending", "If it closed without being mended: accepted, ignored or superseded.")
    ] = None
    # Like `muted`, it is filled in when the row is read.
    handover: A[str | None, About("Handover", "JSON array of acknowledgements.", is_internal=True)] = None

    @property
    def acknowledgements(self) -> list[Acknowledgement]:
        return from_json(self.handover, list[Acknowledgement]) if self.handover else []

    def with_acknowledgements(
        self, found: Iterable[Acknowledgement], allows: Callable[[str, int], bool]
    ) -> Self:
        """Of one that was about more than is allowed, only who made it is kept.

        `allows` is given a namespace, or "" for the whole cluster, and the acknowledgement's time.
        """
        own = []
        for made in found:
            allowed = [allows(name, made.time) for name in made.namespaces or ("",)]
            if any(allowed) or not made.namespaces:
                own.append(made if all(allowed) else made._replace(note=""))
        return self._replace(handover=to_json(own) if own else None)

    @property
    def all_parts(self) -> Sequence[Part]:
        return decoded_parts(self.parts, self.workloadRefs, self.nodes)

    @property
    def cause_alone(self) -> str:
        """Release e06b788 ended the cause with its advice."""
        cause = self.cause
        for advice in {part.advice for part in self.all_parts} - {""}:
            cause = cause.replace(f" {advice}", "")
        return cause

    @property
    def size(self) -> int:
        """Roughly, in characters."""
        return len(self.parts) + len(self.workloadRefs) + len(self.nodes)

    @property
    def has_parts(self) -> bool:
        """False only where it has been narrowed to nothing."""
        return self.parts != "[]"

    @property
    def has_workloads(self) -> bool:
        return self.workloadRefs != "[]"

    @property
    def namespace_names(self) -> Sequence[str]:
        return _names(self.namespaces)

    @property
    def is_over(self) -> bool:
        """Whether its cause has ended. It stays open for a while longer, in case that comes back."""
        return bool(self.clearSince or self.closed)

    @property
    def stage(self) -> str:
        return (
            "closed" if self.closed else "muted" if self.muted else "clearing" if self.clearSince else "open"
        )

    @property
    def affected(self) -> Sequence[Workload]:
        return _workloads(self.workloadRefs)

    def with_members(self, labels: Mapping[Workload, str], parts: Sequence[Part]) -> Self:
        """The incident with these parts and their nodes, and these workloads with their labels as JSON."""
        nodes = sorted({node for part in parts for node in part.nodes})
        workloads = sorted(labels, key=lambda workload: (str(workload), workload.apiGroup))
        return self._replace(
            namespaces=to_json(sorted({workload.namespace for workload in workloads if workload.namespace})),
            workloads=to_json(list(map(str, workloads))),
            workloadRefs=to_json(workloads),
            apiGroups=to_json([workload.apiGroup for workload in workloads]),
            nodes=to_json(nodes),
            parts=packed(parts, workloads, nodes),
            labels=f"[{','.join(labels[workload] for workload in workloads)}]",
        )

    @property
    def labels_by_workload(self) -> dict[Workload, str]:
        return dict(zip(self.affected, members_of(self.labels), strict=True))

    @property
    def node_names(self) -> Sequence[str]:
        return _names(self.nodes)


class IncidentWords(NamedTuple):
    title: A[
        str, About("Title", "The incident in one line. It is in the past tense once the cause has ended.")
    ]
    impact: A[str, About("Impact", "What is hit and how badly, the worst first.")]
    change: A[str, About("What changed", "Rollouts that were under way when it began, or had just ended.")]
    advice: A[str, About("What to do", "Empty once the cause has ended.")]
    commands: A[
        str,
        About("Commands", "JSON array of commands that show more, quoted for a shell.", in_json=list[str]),
    ]
    runbook: A[
        str, About("Runbook", "The link in `kubelapse/runbook` of the worst hit workload that has one.")
    ]
    acknowledgedBy: A[str | None, About("Acknowledged by", "Who acknowledged it last.")] = None
    notes: A[
        str, About("Notes", "JSON array of each note's time, author and text.", in_json=list[ListedNote])
    ] = "[]"

    @property
    def command_lines(self) -> Sequence[str]:
        return _names(self.commands)


INCIDENTS = Dataset(
    "incidents",
    "A row for each incident's opening, change and closing. The closing row sums it up: it has the worst "
    "severity and its cause, and every workload and node that the incident ever listed.",
    IncidentValues,
    identity=("cluster", "id"),
    is_over=lambda values: values.closed is not None,
    words_type=IncidentWords,
)


# The store keeps each row under a resource, and an incident is no Kubernetes object.
INCIDENT_RESOURCE: Resource[IncidentValues] = Resource(INCIDENTS.name, "", "Incident", "incidents")


class Pattern(NamedTuple):
    """What an ignore rule or a mute is about.

    Each part lists shell patterns, of which one must match. An empty part matches anything.
    """

    clusters: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    workloads: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()

    def matches(self, cluster: str, type: str, workload: Workload | None, node: str | None) -> bool:
        names = (
            [cluster],
            [type],
            [workload.namespace] if workload else [],
            [workload.name, workload.path] if workload else [],
            [node] if node else [],
        )
        return all(
            not patterns or any(is_named(name, patterns) for name in candidates)
            for patterns, candidates in zip(self, names, strict=True)
        )

    def __str__(self) -> str:
        return "; ".join(f"{part} {', '.join(names)}" for part, names in self._asdict().items() if names)


class Mute(NamedTuple):
    """Silences one incident, or whatever the pattern matches, from `since` to `until`."""

    id: int
    since: int
    until: int
    incident: str
    pattern: Pattern
    reason: str
    node_selector: Selector = ()
    author: str = ""
    lifted_by: str = ""

    @property
    def covers(self) -> str:
        labels = format_selector(self.node_selector)
        return self.incident or joined("; ", str(self.pattern), labels and f"nodes with {labels}")

    @property
    def picks_nodes(self) -> bool:
        return bool(self.pattern.nodes or self.node_selector)

    def is_active(self, moment: int) -> bool:
        return self.since <= moment < self.until


class GapSettings(NamedTuple):
    """From `since` on, how long a gap in collection takes to open an incident, and to close it."""

    since: int
    hold: int
    clear_after: int


def incident_id(cluster: str, key: str, opened: int) -> str:
    # The letter keeps a spreadsheet from reading 12e345 as a number.
    return "i" + blake2b(f"{cluster} {key} {opened}".encode(), digest_size=5).hexdigest()
