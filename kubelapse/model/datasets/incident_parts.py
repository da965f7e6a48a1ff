"""What each workload has of an incident, and how all of that is packed into one text."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from kubelapse.base.json_text import from_json, to_json
from kubelapse.model.workload import Workload


class Origin(StrEnum):
    """Where a failure comes from. That decides whether work on nodes can explain it."""

    NODES = "nodes"
    # Replicas that wait for a node, a volume or their start. They may replace some that a drain evicted.
    WAITING = "waiting"
    WORKLOAD = "workload"


class Part(NamedTuple):
    """What one workload, or the nodes themselves, have of an incident for one reason."""

    workload: Workload | None
    type: str
    severity: str
    origin: Origin
    reason: str
    advice: str
    nodes: tuple[str, ...]
    # How many pods work, and how many are wanted.
    pods: tuple[int, int] | None = None
    command: str = ""
    change: str = ""
    # When its namespace's trouble began, and when that joined the incident. Zero for the incident's own.
    since: int = 0
    joined: int = 0
    # For a part without a workload: the namespaces whose objects its words name. None if that is not known.
    mentions: tuple[str, ...] | None = None
    runbook: str = ""


class _Member(NamedTuple):
    # Positions in the incident's lists of workloads and nodes.
    workload: int | None
    nodes: list[int]
    pods: tuple[int, int] | None = None
    command: str = ""
    change: str = ""
    since: int = 0
    joined: int = 0
    runbook: str = ""


class _Group(NamedTuple):
    type: str
    severity: str
    origin: Origin
    reason: str
    advice: str
    members: list[_Member]
    mentions: tuple[str, ...] | None = None


def packed(parts: Iterable[Part], workloads: Sequence[Workload], nodes: Sequence[str]) -> str:
    """A failed zone gives thousands of parts that say the same, so each sentence and name is stored once."""
    workload_at: dict[Workload | None, int] = {workload: at for at, workload in enumerate(workloads)}
    node_at = {node: at for at, node in enumerate(nodes)}
    grouped: dict[tuple[str, ...], dict[int | None, list[Part]]] = defaultdict(lambda: defaultdict(list))
    for part in parts:
        grouped[part[1:6]][workload_at.get(part.workload)].append(part)

    def member(at: int | None, same: list[Part]) -> tuple[object, ...]:
        part = _merged(same) if len(same) > 1 else same[0]
        places = sorted(set(map(node_at.__getitem__, part.nodes)))
        whole = (at, places, part.pods, part.command, part.change, part.since, part.joined)
        # Without one the text stays as earlier releases wrote it, so an upgrade adds no row.
        return (*whole, part.runbook) if part.runbook else whole

    return to_json(
        [
            (
                *shared,
                [member(at, own[at]) for at in sorted(own, key=str)],
                own[None][0].mentions if None in own else None,
            )
            for shared, own in sorted(grouped.items())
        ]
    )


def _merged(same: Sequence[Part]) -> Part:
    # A namespace that was hit twice is dated by the second time.
    since, joined = max((part.since, part.joined) for part in same)
    return min(same, key=lambda part: (part.pods or (), part.command))._replace(
        nodes=tuple(node for part in same for node in part.nodes),
        change=max(part.change for part in same),
        since=since,
        joined=joined,
        runbook=max(part.runbook for part in same),
    )


def unpacked(text: str, workloads: Sequence[Workload], nodes: Sequence[str]) -> tuple[Part, ...]:
    node_at = nodes.__getitem__
    return tuple(
        Part(
            None if at is None else workloads[at],
            type, severity, origin, reason, advice,
            tuple(map(node_at, places)),
            pods, command, change, since, joined, mentions, runbook,
        )
        for type, severity, origin, reason, advice, members, mentions in from_json(text, list[_Group])
        for at, places, pods, command, change, since, joined, runbook in members
    )  # fmt: skip
