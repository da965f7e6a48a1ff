"""Placements, seen from the nodes' side."""

from collections import defaultdict
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from kubelapse.history.observed import Observed
from kubelapse.history.placements import PlacementTimeline
from kubelapse.history.series import NOT_OBSERVED, Series, Shown
from kubelapse.history.timeline import Timeline
from kubelapse.model.fields import labels_from_json
from kubelapse.model.intervals import Interval
from kubelapse.model.node import NODES, NodeValues
from kubelapse.model.placement import (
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

_NO_FAULT = frozenset((*FINE, UNOBSERVED))
_POOLED_BUCKETS = 240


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
        found = (one.path for one, state in self.faults.items() if state != PlacementState.MISSCHEDULED)
        return sorted(found) if self.is_observed else None

    def to_json(self) -> dict[str, object]:
        values = self.values
        return {
            "cluster": self.cluster,
            "node": self.name,
            "ready": values and values.ready,
            "cordoned": values and values.is_cordoned,
            "kubeletVersion": values and values.kubeletVersion,
            "lacking": self.lacking,
        }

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


def node_healths(reader: Reader, moment: int, nodes: Filter, daemonsets: Filter) -> list[NodeHealth]:
    """Each node with the faults of these DaemonSets on it, those with a problem first."""
    faults: dict[tuple[str, str], dict[Workload, str]] = defaultdict(dict)
    coverage = Timeline(reader, COVERAGE, daemonsets).state_at(moment)
    timelines = [
        Timeline(reader, PLACEMENTS, daemonsets, unless=("state", FINE)),
        # A node that has lost its pod is stored as excluded.
        *(
            Timeline(
                reader, PLACEMENTS, Filter(workload=row.workload), unless=("state", [PlacementState.READY])
            )
            for row in coverage
            if row.values and row.values.lost
        ),
    ]
    for row in chain.from_iterable(timeline.state_at(moment) for timeline in timelines):
        if row.values and row.values.shown_state not in FINE:
            faults[row.workload.cluster, row.node][row.workload] = row.values.shown_state
    blind = {row.workload.cluster for row in coverage if row.values is None}
    blind |= {
        one.cluster for one in Observed(reader, [COVERAGE], daemonsets, Interval(moment, moment + 1)).missing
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
        for row in Timeline(reader, NODES, nodes).state_at(moment)
        for about in [row.workload]
    ]
    return sorted(
        found,
        key=lambda health: (
            health.condition[0] != "down",
            not health.has_problem,
            health.is_observed,
            min(map(SHOWN_ORDER.index, health.faults.values()), default=0),
        ),
    )


def placement_lanes(reader: Reader, only: Filter, span: Interval) -> dict[str, Series[Shown]]:
    """By node, the state of one DaemonSet over time. Of many nodes that it never selected, there is none."""
    fields = ("state", "lostTo", "reason", "detail")
    timeline = Timeline(reader, PLACEMENTS, only) if only.node is None else PlacementTimeline(reader, only)
    return {node: lane for node, lane in timeline.series(fields, _shown, span, NOT_OBSERVED).items() if node}


def _shown(state: str, lost_to: str | None, reason: str | None, detail: str | None) -> Shown:
    return Shown(shown_state(state, lost_to), ": ".join(filter(None, (reason, detail))))


def least_settled(reader: Reader, daemonset: Workload, span: Interval, most: int) -> dict[str, Series[Shown]]:
    """A lane for each of the `most` nodes that had a fault for longest, and one for the worst of the rest."""
    lanes = placement_lanes(reader, Filter(workload=daemonset), span)
    ranked = sorted(lanes, key=lambda node: (-_time_with_fault(lanes[node], span.end), node))
    if len(ranked) <= most + 1:
        return {node: lanes[node] for node in ranked}
    others = _pooled([lanes[node] for node in ranked[most:]], span)
    return {node: lanes[node] for node in ranked[:most]} | {
        f"{len(ranked) - most:,} others, at worst": others
    }


def _time_with_fault(series: Series[Shown], end: int) -> int:
    held = pairwise((*series, (end, None)))
    return sum(until - start for (start, shown), (until, _) in held if shown and shown.state not in _NO_FAULT)


def _pooled(lanes: list[Series[Shown]], span: Interval) -> Series[Shown]:
    """One lane with the worst state of these lanes at each time.

    Each state is counted in and out by bucket, so that the work grows with changes and not with nodes.
    """
    length = span.end - span.start
    steps: dict[str, list[int]] = defaultdict(lambda: [0] * (_POOLED_BUCKETS + 1))
    for series in lanes:
        for (start, shown), (until, _) in pairwise((*series, (span.end, None))):
            if shown:
                counts = steps[shown.state]
                counts[(start - span.start) * _POOLED_BUCKETS // length] += 1
                counts[(max(until - 1, start) - span.start) * _POOLED_BUCKETS // length + 1] -= 1
    order = [Shown(state, "on one or more (times are rounded)") for state in SHOWN_ORDER if state in steps]
    present = [list(accumulate(steps[shown.state])) for shown in order]
    return [
        (
            span.start - (-length * index // _POOLED_BUCKETS),
            next((shown for shown, counts in zip(order, present, strict=True) if counts[index]), None),
        )
        for index in range(_POOLED_BUCKETS)
    ]
