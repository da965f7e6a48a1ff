"""Counts placements as the DaemonSet controller counts nodes."""

from collections import Counter
from functools import lru_cache
from hashlib import blake2b

from kubelapse.base.json_text import to_json
from kubelapse.model.causes.sentences import describe_rules
from kubelapse.model.datasets.placement import (
    COUNTS_AS_LOST,
    SHOULD_RUN,
    CoverageValues,
    PlacementState,
    PlacementValues,
)
from kubelapse.model.scheduling import SchedulingRules


class PlacementCounts:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def add(self, values: PlacementValues, times: int = 1) -> None:
        """With `times=-1`, takes a placement out again."""
        counts = self._counts
        counts[values.state] += times
        if values.available:
            counts["available"] += times
        if values.pod and values.state in SHOULD_RUN:
            counts["unknown" if values.updated is None else "updated" if values.updated else "old"] += times
        if values.lostTo in COUNTS_AS_LOST:
            counts["lost"] += times

    @property
    def desired(self) -> int:
        return sum(map(self._counts.__getitem__, SHOULD_RUN))

    @property
    def excluded(self) -> int:
        return self._counts[PlacementState.EXCLUDED]

    def coverage(
        self, rules: SchedulingRules, labels: str, nodes: int, last_refusal: int | None
    ) -> CoverageValues:
        """The counters. Whether the reported ones are stale is left for the caller to say."""
        counts, desired = self._counts, self.desired
        return CoverageValues(
            desiredNumberScheduled=desired,
            currentNumberScheduled=desired - counts[PlacementState.MISSING],
            numberMisscheduled=counts[PlacementState.MISSCHEDULED],
            numberReady=counts[PlacementState.READY],
            numberAvailable=counts["available"],
            numberUnavailable=desired - counts["available"],
            updatedNumberScheduled=None if counts["unknown"] else counts["updated"],
            nodes=nodes,
            lost=counts["lost"],
            stale=False,
            lastRefusal=last_refusal,
            rules=describe_rules(rules),
            labels=labels,
            rulesDigest=_digest(rules),
        )


def was_counted_by(coverage: CoverageValues, rules: SchedulingRules) -> bool:
    """Whether a stored row comes from these scheduling rules. Without a digest, their text has to do."""
    if coverage.rulesDigest is None:
        return coverage.rules == describe_rules(rules)
    return coverage.rulesDigest == _digest(rules)


@lru_cache(maxsize=4096)
def _digest(rules: SchedulingRules) -> str:
    return blake2b(to_json(rules).encode(), digest_size=8).hexdigest()
