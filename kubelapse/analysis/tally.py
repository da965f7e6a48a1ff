"""Counts placements as the DaemonSet controller counts nodes."""

from collections import Counter
from typing import Any

from kubelapse.model.placement import COUNTERS, SHOULD_RUN, LostTo, Placed, PlacementValues


class Tally:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def add(self, values: PlacementValues, times: int = 1) -> None:
        counts = self._counts
        counts[values.state] += times
        if values.available:
            counts["available"] += times
        if values.pod and values.state in SHOULD_RUN:
            counts["unknown" if values.updated is None else "updated" if values.updated else "old"] += times
        if values.lostTo in (LostTo.TEMPLATE, LostTo.ROLLOUT):
            counts["lost"] += times

    def counters(self) -> dict[str, Any]:
        counts = self._counts
        desired = sum(counts[state] for state in SHOULD_RUN)
        return {
            "desiredNumberScheduled": desired,
            "currentNumberScheduled": desired - counts[Placed.MISSING],
            "numberMisscheduled": counts[Placed.MISSCHEDULED],
            "numberReady": counts[Placed.READY],
            "numberAvailable": counts["available"],
            "numberUnavailable": desired - counts["available"],
            "updatedNumberScheduled": None if counts["unknown"] else counts["updated"],
            "nodes": sum(counts[state] for state in Placed),
            "lost": counts["lost"],
        }


def disagreements(reported: Any, computed: Any) -> list[str]:
    """The counters that differ. One that could not be computed does not."""
    return [name for name in COUNTERS if getattr(computed, name) not in (None, getattr(reported, name))]
