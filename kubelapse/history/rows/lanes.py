"""One workload's values over time, by node."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Generic

from kubelapse.base.intervals import Interval
from kubelapse.history.rows.series import Series, T, with_gaps
from kubelapse.store.arrays import Points


class Lanes(Generic[T]):
    """A series is made only when it is asked for. What is not about placements is under the node ""."""

    def __init__(
        self, points: Points[T], span: Interval, gap_starts: Sequence[int], unobserved: T | None
    ) -> None:
        self.points = points
        self.span = span
        self.gap_starts = gap_starts
        self._unobserved = unobserved
        # By node, the positions of the rows of each object that has had its name.
        self._rows: dict[str, list[slice]] = defaultdict(list)
        for node, (start, end) in zip(points.nodes, pairwise((0, *points.ends)), strict=True):
            self._rows[node].append(slice(start, end))
        self.nodes = list(self._rows)

    def series(self, node: str) -> Series[T]:
        found: list[tuple[int, T | None]] = []
        for rows in self._rows[node]:
            # A deletion can be stamped a millisecond after the first row of the object that took the name.
            while found and found[-1][0] >= self.points.times[rows.start]:
                found.pop()
            found += zip(self.points.times[rows], self.points.values[rows], strict=True)
        start = self.span.start
        found = [(time if time > start else start, value) for time, value in found]
        return with_gaps(found, self.gap_starts, self._unobserved) if self.gap_starts else found
