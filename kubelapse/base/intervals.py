"""A stretch of time."""

from collections.abc import Iterable
from typing import NamedTuple


class Interval(NamedTuple):
    """In ms since the epoch. Includes `start` and excludes `end`, which is FOREVER while it goes on."""

    start: int
    end: int


def uncovered(intervals: Iterable[Interval], since: int, until: int) -> list[Interval]:
    """The parts of the range from `since` to `until` that lie in none of the intervals."""
    gaps, reached = [], since
    for start, end in sorted(intervals):
        if start > reached:
            gaps.append(Interval(reached, start))
        reached = max(reached, end)
    return [*gaps, Interval(reached, until)] if reached < until else gaps


def united(intervals: Iterable[Interval], span: Interval) -> list[Interval]:
    """The parts of the span that lie in at least one of the intervals."""
    return uncovered(uncovered(intervals, *span), *span)


def total_length(intervals: Iterable[Interval]) -> int:
    return sum(end - start for start, end in intervals)
