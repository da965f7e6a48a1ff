"""The nodes behind one DaemonSet's counters, at one moment."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from kubelapse.collectors.failed_create_events import FAILED_CREATE_EVENTS
from kubelapse.collectors.nodes import NODE_OBJECTS
from kubelapse.collectors.pods import PODS
from kubelapse.collectors.revisions import REVISIONS
from kubelapse.history.timeline import Timeline
from kubelapse.model.cluster_messages import REFUSAL_REASONS
from kubelapse.model.conditions import ConditionState
from kubelapse.model.daemonset import DAEMONSETS, DaemonSetValues
from kubelapse.model.errors import KubelapseError, UsageError, suggest
from kubelapse.model.placement import (
    COUNTERS,
    COVERAGE,
    FINE,
    PLACEMENTS,
    WORST_FIRST,
    CoverageValues,
    PlacementState,
    PlacementValues,
)
from kubelapse.model.records import Resource, Scope
from kubelapse.model.rows import Filter, Row
from kubelapse.model.times import format_time
from kubelapse.model.words import counted, listed
from kubelapse.model.workload import Workload
from kubelapse.store.conditions import read_conditions
from kubelapse.store.reader import Reader

_NEEDED = (NODE_OBJECTS, PODS)
_HELPFUL: dict[Resource, str] = {
    REVISIONS: "which pods are updated",
    FAILED_CREATE_EVENTS: "why a pod was not created",
}
_IN_JSON = ("state", "updated", "reason", "detail", "pod", "available", "lostTo")


class NodeState(NamedTuple):
    """A DaemonSet on one node. `since` is when it was first seen in this state, with no gap after."""

    node: str
    since: int
    values: PlacementValues


class Group(NamedTuple):
    state: str
    reason: str | None
    detail: str | None
    nodes: list[NodeState]


class Explanation(NamedTuple):
    """One DaemonSet's counters and nodes at one moment. `notes` say what could not be seen, and why."""

    reported: DaemonSetValues | None
    computed: CoverageValues | None
    nodes: list[NodeState]
    notes: list[str]
    daemonset: Workload
    time: int

    def to_json(self) -> dict[str, object]:
        reported, computed = (
            values and {name: getattr(values, name) for name in COUNTERS}
            for values in (self.reported, self.computed)
        )
        return {
            "reported": reported,
            "computed": computed,
            "nodes": [
                {
                    "node": node,
                    **{name: getattr(values, name) for name in _IN_JSON},
                    "since": format_time(since),
                }
                for node, since, values in self.nodes
            ],
            "stale": self.computed and self.computed.stale,
            "notes": self.notes,
            "time": format_time(self.time),
            "cluster": self.daemonset.cluster,
        }


def find_daemonset(reader: Reader, text: str, only: Filter, moment: int) -> Workload:
    present = [row.workload for row in Timeline(reader, DAEMONSETS, only).state_at(moment)]
    found = [workload for workload in present if text in (workload.path, workload.name)]
    if len(found) > 1:
        choices = listed(f"{workload.path} in {workload.cluster}" for workload in found)
        raise UsageError(f"{text!r} could be {choices}. Write NAMESPACE/NAME, and give --cluster.")
    if found:
        return found[0]
    if any(
        text in (workload.path, workload.name) for workload in Timeline(reader, DAEMONSETS, only).workloads(0)
    ):
        raise KubelapseError(
            f"{text} was not on record at {format_time(moment)}. Choose another time with --at."
        )
    raise KubelapseError(
        f"There is no DaemonSet {text!r} on record. {suggest(text, {workload.path for workload in present})}"
    )


def explain(reader: Reader, daemonset: Workload, moment: int) -> Explanation:
    only = Filter(workload=daemonset)
    reported = next((row.values for row in Timeline(reader, DAEMONSETS, only).state_at(moment)), None)
    computed = next((row.values for row in Timeline(reader, COVERAGE, only).state_at(moment)), None)
    nodes = _node_states(Timeline(reader, PLACEMENTS, only).state_at(moment)) if computed else []
    if computed and computed.lastRefusal:
        note = f" (last refused at {format_time(computed.lastRefusal)})"
        nodes = [
            placed._replace(values=placed.values._replace(detail=f"{placed.values.detail}{note}"))
            if placed.values.reason in REFUSAL_REASONS
            else placed
            for placed in nodes
        ]
    return Explanation(
        reported, computed, nodes, list(_notes(reader, daemonset, reported, computed)), daemonset, moment
    )


def faults_in_words(reader: Reader, daemonset: Workload, moment: int) -> str:
    """The nodes that should not be as they are, in a few words."""
    timeline = Timeline(reader, PLACEMENTS, Filter(workload=daemonset), unless=("state", FINE))
    return "; ".join(
        f"{listed((placed.node for placed in group.nodes), 2)} {group.state}: "
        + str(group.detail if group.state == PlacementState.MISSCHEDULED else group.reason)
        for group in grouped(_node_states(timeline.state_at(moment)))[:2]
    )


def grouped(nodes: Iterable[NodeState]) -> list[Group]:
    """The nodes grouped by state and reason: the worst groups first, then the largest."""
    groups = defaultdict(list)
    for placed in nodes:
        groups[placed.values.state, placed.values.reason, placed.values.detail].append(placed)
    return sorted(
        (Group(*key, members) for key, members in groups.items()),
        key=lambda group: (WORST_FIRST.index(group.state), -len(group.nodes)),
    )


def reach(computed: CoverageValues) -> str:
    return f"{computed.desiredNumberScheduled:,} of {counted(computed.nodes, 'node')}"


def _node_states(rows: Iterable[Row[PlacementValues]]) -> list[NodeState]:
    found = (NodeState(row.node, row.time, row.values) for row in rows if row.values)
    return sorted(found, key=lambda placed: (WORST_FIRST.index(placed.values.state), placed.node))


def _notes(
    reader: Reader, daemonset: Workload, reported: DaemonSetValues | None, computed: CoverageValues | None
) -> Iterable[str]:
    refused = {
        scope.resource.group_and_plural
        for condition in read_conditions(reader.store, reader.now)
        if (condition.cluster, condition.state) == (daemonset.cluster, ConditionState.NOT_PERMITTED)
        if isinstance(scope := condition.subject, Scope) and scope.covers(daemonset.namespace)
        if daemonset.namespace not in condition.permitted_in
    }
    if not reported:
        yield "The DaemonSet was not being observed."
    elif not computed and (
        missing := [str(resource) for resource in _NEEDED if resource.group_and_plural in refused]
    ):
        yield f"Not permitted to list {listed(missing)}, so no node can be named. Grant 'list' and 'watch'."
    elif not computed:
        yield "Nodes or pods were not being observed, so only the reported counters are known."
    else:
        for resource, benefit in _HELPFUL.items():
            if resource.group_and_plural in refused:
                yield f"Not permitted to list {resource}, so it is not always known {benefit}."
