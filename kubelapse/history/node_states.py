"""Placements, seen from the nodes' side."""

from collections import defaultdict
from itertools import accumulate, pairwise
from typing import NamedTuple

from kubelapse.history.series import Series
from kubelapse.history.timeline import Timeline
from kubelapse.model.fields import labels_from_json
from kubelapse.model.intervals import Interval
from kubelapse.model.node import NODES, NodeValues
from kubelapse.model.placement import (
    FINE,
    PLACEMENTS,
    UNOBSERVED,
    WORST_FIRST,
    PlacementState,
)
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

_NO_FAULT = frozenset((*FINE, UNOBSERVED, None))
_POOLED_BUCKETS = 240


class NodeHealth(NamedTuple):
    cluster: str
    name: str
    labels: dict[str, str]
    condition: tuple[str, str]
    faults: dict[Workload, str]

    @property
    def has_problem(self) -> bool:
        return bool(self.faults) or self.condition[0] in ("down", "warning")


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


def node_healths(reader: Reader, moment: int, only: Filter) -> list[NodeHealth]:
    """Each node with its faults, those with a problem first. `only` picks the clusters and DaemonSets."""
    faults: dict[tuple[str, str], dict[Workload, str]] = defaultdict(dict)
    for row in Timeline(reader, PLACEMENTS, only, unless=("state", FINE)).state_at(moment):
        if row.values:
            faults[row.workload.cluster, row.node][row.workload] = row.values.state
    found = [
        NodeHealth(
            about.cluster,
            about.name,
            labels_from_json(row.labels),
            node_condition(row.values),
            faults[about.cluster, about.name],
        )
        for row in Timeline(reader, NODES, Filter(only.clusters)).state_at(moment)
        for about in [row.workload]
    ]
    return sorted(
        found,
        key=lambda health: (
            health.condition[0] != "down",
            not health.has_problem,
            min(map(WORST_FIRST.index, health.faults.values()), default=0),
        ),
    )


def least_settled(reader: Reader, daemonset: Workload, span: Interval, most: int) -> dict[str, Series[str]]:
    """A lane for each of the `most` nodes that had a fault for longest, and one for the worst of the rest."""
    lanes = Timeline(reader, PLACEMENTS, Filter(workload=daemonset)).series(["state"], str, span, UNOBSERVED)
    ranked = sorted(lanes, key=lambda node: (-_time_with_fault(lanes[node], span.end), node))
    if len(ranked) <= most + 1:
        return {node: lanes[node] for node in ranked}
    others = _pooled([lanes[node] for node in ranked[most:]], span)
    return {node: lanes[node] for node in ranked[:most]} | {
        f"{len(ranked) - most:,} others, at worst": others
    }


def _time_with_fault(series: Series[str], end: int) -> int:
    held = pairwise((*series, (end, None)))
    return sum(until - start for (start, state), (until, _) in held if state not in _NO_FAULT)


def _pooled(lanes: list[Series[str]], span: Interval) -> Series[str]:
    """One lane with the worst state of these lanes at each time.

    Each state is counted in and out by bucket, so that the work grows with changes and not with nodes.
    """
    length = span.end - span.start
    steps: dict[str, list[int]] = defaultdict(lambda: [0] * (_POOLED_BUCKETS + 1))
    for series in lanes:
        for (start, state), (until, _) in pairwise((*series, (span.end, None))):
            if state:
                steps[state][(start - span.start) * _POOLED_BUCKETS // length] += 1
                steps[state][(max(until - 1, start) - span.start) * _POOLED_BUCKETS // length + 1] -= 1
    # Here a node that is not meant to have the pod must not hide the ones that have it.
    order = sorted(steps, key=lambda state: (state == PlacementState.EXCLUDED, WORST_FIRST.index(state)))
    present = [list(accumulate(steps[state])) for state in order]
    return [
        (
            span.start - (-length * index // _POOLED_BUCKETS),
            next((state for state, counts in zip(order, present, strict=True) if counts[index]), None),
        )
        for index in range(_POOLED_BUCKETS)
    ]
