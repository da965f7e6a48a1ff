"""Chooses the few nodes that a DaemonSet's chart has room for, and pools the others.

With 5,000 nodes there can be 100,000 rows, so it works on arrays.
"""

from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kubelapse.base.intervals import Interval
from kubelapse.base.times import FOREVER
from kubelapse.history.rows.lanes import Lanes
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.history.rows.series import NOT_OBSERVED, Series, Shown
from kubelapse.history.workloads.node_states import SHOWN_FIELDS, shown_placement
from kubelapse.model.datasets.placement import FINE, PLACEMENTS, SHOWN_ORDER, UNOBSERVED
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

_BUCKETS = 240
_NO_FAULT = [SHOWN_ORDER.index(state) for state in (*FINE, UNOBSERVED)]


class _Stretches(NamedTuple):
    """One entry for each stretch of time in which a node had a state."""

    # Positions in `Lanes.nodes` and in SHOWN_ORDER.
    node: NDArray[np.int64]
    state: NDArray[np.int64]
    start: NDArray[np.int64]
    end: NDArray[np.int64]

    def where(self, is_wanted: NDArray[np.bool_]) -> "_Stretches":
        return _Stretches(*(column[is_wanted] for column in self))


def node_lanes(reader: Reader, daemonset: Workload, span: Interval, most: int) -> dict[str, Series[Shown]]:
    """A lane for each of the `most` nodes that had a fault for longest, and one for the worst of the rest."""
    lanes = RowHistory(reader, PLACEMENTS, Filter(workload=daemonset)).lanes(
        SHOWN_FIELDS, shown_placement, span, NOT_OBSERVED
    )
    # The lane with no node is that of the DaemonSet's rules.
    if not (places := {node: place for place, node in enumerate(lanes.nodes) if node}):
        return {}
    stretches = _stretches(lanes, places)
    faults = stretches.where(~np.isin(stretches.state, _NO_FAULT))
    with_fault = np.bincount(faults.node, faults.end - faults.start, len(lanes.nodes)).tolist()
    ranked = sorted(places, key=lambda node: (-with_fault[places[node]], node))
    if len(ranked) <= most + 1:
        return {node: lanes.series(node) for node in ranked}
    others = stretches.where(np.isin(stretches.node, [places[node] for node in ranked[most:]]))
    return {node: lanes.series(node) for node in ranked[:most]} | {
        f"{len(ranked) - most:,} others, at worst": _pooled(others, span)
    }


def _stretches(lanes: Lanes[Shown], places: dict[str, int]) -> _Stretches:
    points, span = lanes.points, lanes.span
    states = {value: SHOWN_ORDER.index(value.state) if value else -1 for value in set(points.values)}
    state = np.array(list(map(states.__getitem__, points.values)))
    node = np.repeat([places.get(name, -1) for name in points.nodes], np.diff([0, *points.ends]))
    start = np.maximum(points.times, span.start)
    end = np.roll(start, -1)
    end[np.array(points.ends) - 1] = span.end
    held = _Stretches(node, state, start, end).where((node >= 0) & (state >= 0))
    # A row ends each gap, so a stretch has at most one, at its end.
    gap_starts = np.array([*lanes.gap_starts, FOREVER])
    cut = np.minimum(gap_starts[np.searchsorted(gap_starts, held.start)], held.end)
    in_gap = held._replace(state=np.full_like(held.state, SHOWN_ORDER.index(UNOBSERVED)), start=cut)
    both = _Stretches(*map(np.concatenate, zip(held._replace(end=cut), in_gap, strict=True)))
    return both.where(both.start < both.end)


def _pooled(stretches: _Stretches, span: Interval) -> Series[Shown]:
    """One lane with the worst state in each bucket of time. Each stretch is counted in and out."""
    length = span.end - span.start
    steps = np.zeros((len(SHOWN_ORDER), _BUCKETS + 1), int)
    np.add.at(steps, (stretches.state, (stretches.start - span.start) * _BUCKETS // length), 1)
    np.add.at(steps, (stretches.state, (stretches.end - 1 - span.start) * _BUCKETS // length + 1), -1)
    is_present = (steps.cumsum(axis=1) > 0).T.tolist()
    order = [Shown(state, "on one or more (times are rounded)") for state in SHOWN_ORDER]
    return [
        (span.start - (-length * index // _BUCKETS), next(compress(order, is_present[index]), None))
        for index in range(_BUCKETS)
    ]
