"""Placements, seen from the nodes' side."""

from collections import defaultdict
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from kubelapse.base.intervals import Interval
from kubelapse.base.json_text import labels_from_json
from kubelapse.base.words import joined
from kubelapse.history.rows.observed import Answer, Observed
from kubelapse.history.rows.placements import PlacementHistory
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.history.rows.series import NOT_OBSERVED, Series, Shown
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.node import NODES, NodeValues
from kubelapse.model.datasets.placement import (
    COVERAGE,
    FINE,
    PLACEMENTS,
    SHOWN_ORDER,
    UNOBSERVED,
    PlacementState,
    shown_state,
)
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

SHOWN_FIELDS = ("state", "lostTo", "reason", "detail")


class NodeHealth(NamedTuple):
    cluster: str
    name: str
    labels: dict[str, str]
    condition: tuple[str, str]
    faults: dict[Workload, str]
    # Whether the node and its pods were observed.
    is_observed: bool
    values: NodeValues | None

    @property
    def lacking(self) -> list[str] | None:
        """The DaemonSets that should have a ready pod on it, and have none. None if that is unknown."""
        found = (
            workload.path for workload, state in self.faults.items() if state != PlacementState.MISSCHEDULED
        )
        return sorted(found) if self.is_observed else None

    @property
    def has_problem(self) -> bool:
        return bool(self.faults) or self.condition[0] in ("down", "warning")

    @property
    def is_unknown(self) -> bool:
        return not (self.is_observed or self.has_problem)


def node_condition(values: NodeValues | None) -> tuple[str, str]:
    """The state that gives the node its colour, and the words to show."""
    if values is None:
        return UNOBSERVED, "not observed"
    if not values.ready:
        return "down", "not ready"
    if values.terminating:
        return "warning", "terminating"
    if values.certificateRequests not in (None, "[]"):
        return "warning", "certificate not issued"
    return "ok", "ready" if values.taints == "[]" else "ready, tainted"


def node_healths(reader: Reader, nodes: Filter, daemonsets: Filter, moment: int) -> Answer[NodeHealth]:
    """Each node with the faults of these DaemonSets on it, those with a problem first."""
    faults: dict[tuple[str, str], dict[Workload, str]] = defaultdict(dict)
    coverage = RowHistory(reader, COVERAGE, daemonsets).state_at(moment)
    histories = [
        RowHistory(reader, PLACEMENTS, daemonsets, unless=("state", FINE)),
        # A node that has lost its pod is stored as excluded.
        *(
            RowHistory(
                reader, PLACEMENTS, Filter(workload=row.workload), unless=("state", [PlacementState.READY])
            )
            for row in coverage
            if row.values and row.values.lost
        ),
    ]
    for row in chain.from_iterable(history.state_at(moment) for history in histories):
        if row.values and row.values.shown_state not in FINE:
            faults[row.workload.cluster, row.node][row.workload] = row.values.shown_state
    blind = {row.workload.cluster for row in coverage if row.values is None}
    blind |= {
        resource.cluster
        for resource in Observed(reader, [COVERAGE], daemonsets, Interval(moment, moment + 1)).missing
    }
    found = [
        NodeHealth(
            about.cluster,
            about.name,
            labels_from_json(row.labels),
            node_condition(row.values),
            faults[about.cluster, about.name],
            is_observed=row.values is not None and about.cluster not in blind,
            values=row.values,
        )
        for row in RowHistory(reader, NODES, nodes).state_at(moment)
        for about in [row.workload]
    ]
    found.sort(
        key=lambda health: (
            health.condition[0] != "down",
            not health.has_problem,
            health.is_observed,
            min(map(SHOWN_ORDER.index, health.faults.values()), default=0),
        ),
    )
    return Answer(found, Observed(reader, [NODES, COVERAGE], daemonsets, moment))


class NodeList(NamedTuple):
    nodes: Answer[NodeHealth]
    # Those that the nodes are judged by, and the filter that picks them.
    daemonsets: list[Workload]
    of_daemonsets: Filter

    @property
    def matches_no_daemonset(self) -> bool:
        return not self.daemonsets and not self.of_daemonsets.allows_nodes


def list_nodes(reader: Reader, filter: Filter, moment: int) -> NodeList:
    """The search and the labels pick nodes. A label that no node has, and all else, picks DaemonSets."""
    clusters = (filter.workload.cluster,) if filter.workload else filter.clusters
    keys = label_keys(reader, clusters, moment) if filter.selector else set()
    of_nodes = Filter(
        clusters, (), tuple(term for term in filter.selector if term.key in keys), filter.search
    )
    others = tuple(term for term in filter.selector if term.key not in keys)
    of_daemonsets = replace(filter, clusters=clusters, selector=others, search="")
    found = NodeList(
        node_healths(reader, of_nodes, of_daemonsets, moment),
        [row.workload for row in RowHistory(reader, DAEMONSETS, of_daemonsets).state_at(moment)],
        of_daemonsets,
    )
    if found.matches_no_daemonset:
        # With no DaemonSet to judge them by, every node would look fine.
        found.nodes.clear()
    return found


def label_keys(reader: Reader, clusters: tuple[str, ...], moment: int) -> set[str]:
    rows = RowHistory(reader, NODES, Filter(clusters)).state_at(moment)
    return {key for labels in {row.labels for row in rows} for key in labels_from_json(labels)}


def placed_daemonsets(reader: Reader, node: Filter, span: Interval) -> list[Workload]:
    """Those with a state on the node at some time since the span began, even if either has gone."""
    history, nodes = PlacementHistory(reader, node), RowHistory(reader, NODES, node)
    # One that never selected the node is not stored, and shows only in the state at a moment.
    moments = (span.start, *(row.time - 1 for row in nodes.deletions(span)))
    unselected = (row.workload for moment in moments for row in history.state_at(moment))
    return list(dict.fromkeys((*history.workloads(span.start), *unselected)))


def placement_lane(reader: Reader, daemonset: Workload, node: str, span: Interval) -> Series[Shown]:
    history = PlacementHistory(reader, Filter(workload=daemonset, node=node))
    return history.series(SHOWN_FIELDS, shown_placement, span, NOT_OBSERVED).get(node, [])


def shown_placement(state: str, lost_to: str | None, reason: str | None, detail: str | None) -> Shown:
    return Shown(shown_state(state, lost_to), joined(": ", reason, detail))
