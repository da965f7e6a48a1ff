"""The nodes behind one DaemonSet's counters, at one moment."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from kubelapse.analysis.placement import REFUSED
from kubelapse.history.timeline import Timeline
from kubelapse.model.daemonset import DAEMONSETS, DaemonSetValues
from kubelapse.model.errors import KubelapseError, UsageError, suggest
from kubelapse.model.observations import NOT_PERMITTED
from kubelapse.model.placement import (
    COVERAGE,
    FINE,
    PLACEMENTS,
    WORST_FIRST,
    CoverageValues,
    Placed,
    PlacementValues,
)
from kubelapse.model.rbac import exceptions_in
from kubelapse.model.rows import Filter, Row, Workload
from kubelapse.model.times import format_time
from kubelapse.model.words import counted, listed
from kubelapse.store.problems import read_problems
from kubelapse.store.reader import Reader

_NEEDED = ("nodes", "pods")
_HELPFUL = {"controllerrevisions.apps": "which pods are updated", "events": "why a pod was not created"}


class NodeState(NamedTuple):
    """`since` is when it was first seen so, without a gap."""

    node: str
    since: int
    values: PlacementValues


class Group(NamedTuple):
    state: str
    reason: str | None
    detail: str | None
    nodes: list[NodeState]


class Explanation(NamedTuple):
    """`notes` say what could not be seen, and why."""

    reported: DaemonSetValues | None
    computed: CoverageValues | None
    nodes: list[NodeState]
    notes: list[str]


def find_daemonset(reader: Reader, text: str, only: Filter, moment: int) -> Workload:
    """By NAMESPACE/NAME, or by a name that only one has."""
    present = [row.workload for row in Timeline(reader, DAEMONSETS, only).state_at(moment)]
    found = [one for one in present if text in (one.path, one.name)]
    if len(found) > 1:
        choices = listed(f"{one.path} in {one.cluster}" for one in found)
        raise UsageError(f"{text!r} could be {choices}. Write NAMESPACE/NAME, and give --cluster.")
    if found:
        return found[0]
    if any(text in (one.path, one.name) for one in Timeline(reader, DAEMONSETS, only).workloads(0)):
        raise KubelapseError(
            f"{text} was not on record at {format_time(moment)}. Choose another time with --at."
        )
    raise KubelapseError(
        f"There is no DaemonSet {text!r} on record. {suggest(text, {one.path for one in present})}"
    )


def explain(reader: Reader, daemonset: Workload, moment: int) -> Explanation:
    only = Filter(workload=daemonset)
    reported = next((row.values for row in Timeline(reader, DAEMONSETS, only).state_at(moment)), None)
    computed = next((row.values for row in Timeline(reader, COVERAGE, only).state_at(moment)), None)
    nodes = _node_states(Timeline(reader, PLACEMENTS, only).state_at(moment)) if computed else []
    if computed and computed.lastRefusal:
        note = f" (last refused at {format_time(computed.lastRefusal)})"
        nodes = [
            one._replace(values=one.values._replace(detail=f"{one.values.detail}{note}"))
            if one.values.reason in REFUSED
            else one
            for one in nodes
        ]
    return Explanation(reported, computed, nodes, list(_notes(reader, daemonset, reported, computed)))


def troubles(reader: Reader, daemonset: Workload, moment: int) -> str:
    """The nodes that should not be as they are, in a few words."""
    timeline = Timeline(reader, PLACEMENTS, Filter(workload=daemonset), unless=("state", FINE))
    return "; ".join(
        f"{listed((one.node for one in group.nodes), 2)} {group.state}: "
        + str(group.detail if group.state == Placed.MISSCHEDULED else group.reason)
        for group in grouped(_node_states(timeline.state_at(moment)))[:2]
    )


def grouped(nodes: Iterable[NodeState]) -> list[Group]:
    """Worst first, then largest first."""
    groups = defaultdict(list)
    for one in nodes:
        groups[one.values.state, one.values.reason, one.values.detail].append(one)
    return sorted(
        (Group(*key, its) for key, its in groups.items()),
        key=lambda group: (WORST_FIRST.index(group.state), -len(group.nodes)),
    )


def reach(computed: CoverageValues) -> str:
    return f"{computed.desiredNumberScheduled:,} of {counted(computed.nodes, 'node')}"


def _node_states(rows: Iterable[Row[PlacementValues]]) -> list[NodeState]:
    found = (NodeState(row.node, row.time, row.values) for row in rows if row.values)
    return sorted(found, key=lambda one: (WORST_FIRST.index(one.values.state), one.node))


def _notes(
    reader: Reader, daemonset: Workload, reported: DaemonSetValues | None, computed: CoverageValues | None
) -> Iterable[str]:
    refused = {
        problem.subject.removesuffix(f" in {daemonset.namespace}")
        for problem in read_problems(reader.store, reader.now)
        if (problem.cluster, problem.state) == (daemonset.cluster, NOT_PERMITTED)
        if daemonset.namespace not in exceptions_in(problem.message)
    }
    if not reported:
        yield "The DaemonSet was not being observed."
    elif not computed and (missing := refused.intersection(_NEEDED)):
        yield f"Not permitted to list {listed(missing)}, so no node can be named. Grant 'list' and 'watch'."
    elif not computed:
        yield "Nodes or pods were not being observed, so only the reported counters are known."
    else:
        for resource in sorted(refused & _HELPFUL.keys()):
            yield f"Not permitted to list {resource}, so it is not always known {_HELPFUL[resource]}."
