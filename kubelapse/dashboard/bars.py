"""Cuts a lane, or a panel of lines, into bars that are wide enough to see and to point at.

A bar's edges are rounded to a few pixels. The times in its text are exact.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from kubelapse.base.intervals import Interval
from kubelapse.base.words import shortened
from kubelapse.dashboard.time_axis import TimeAxis
from kubelapse.history.rows.series import LANE_BUCKETS, Series, Shown, runs, without_repeats, worst

_MOST_TOLD = 4
_LONGEST_REASON = 300


class Mark(NamedTuple):
    """Something that lasted for a while. `state` colours it, and `text` shows on hover."""

    state: str
    span: Interval
    text: str


def of_states(axis: TimeAxis, series: Series[Shown], order: Sequence[str]) -> Iterator[Mark]:
    """Where several states share a bucket, the first in `order` shows."""
    points = without_repeats(series)
    rank = {state: place for place, state in enumerate(order)}
    numbered: Series[tuple[int, int]] = [
        (time, (rank[shown.state], index) if shown else None) for index, (time, shown) in enumerate(points)
    ]
    ends = [*(time for time, _ in points[1:]), axis.span.end]
    for span, (_, index) in runs(worst(numbered, axis.span, LANE_BUCKETS, lambda pair: pair[0]), axis.span):
        start, shown = points[index]
        assert shown
        during = axis.during(Interval(start, ends[index]))
        yield Mark(shown.state, span, f"{shown.state}\n{during}\n{shortened(shown.reason, _LONGEST_REASON)}")


def of_marks(axis: TimeAxis, marks: Sequence[Mark], order: Sequence[str]) -> Iterator[Mark]:
    """Where marks overlap, the first in `order` gives the colour, and the text tells of each."""
    ranked = sorted(marks, key=lambda mark: order.index(mark.state))
    start, length = axis.span.start, axis.span.end - axis.span.start
    buckets: list[list[Mark]] = [[] for _ in range(LANE_BUCKETS)]
    for mark in ranked:
        first, last = (
            (edge - start) * LANE_BUCKETS // length for edge in (mark.span.start, mark.span.end - 1)
        )
        for bucket in buckets[max(first, 0) : max(first, last, -1) + 1]:
            bucket.append(mark)
    for bucket, following in pairwise(buckets):
        # A brief one beside a worse one, such as a rollback, still gets a bar if there is room.
        if len(bucket) > 1 and not following:
            following.append(max(bucket[1:], key=lambda mark: mark.span.end))
    for span, here in runs([bucket or None for bucket in buckets], axis.span):
        told = [
            f"{axis.during(mark.span)}\n{shortened(mark.text, _LONGEST_REASON)}" for mark in here[:_MOST_TOLD]
        ]
        more = [f"and {len(here) - _MOST_TOLD:,} more"] if len(here) > _MOST_TOLD else []
        yield Mark(here[0].state, span, "\n".join((*told, *more)))


def of_lines(axis: TimeAxis, lines: Mapping[str, Series[int]]) -> Iterator[Mark]:
    """Every line's value, at the time in each bucket at which the last line is lowest."""
    times = {name: [time for time, _ in series] for name, series in lines.items()}
    *_, main = lines
    start, length = axis.span.start, axis.span.end - axis.span.start
    chosen: list[tuple[int, ...] | None] = []
    for bucket in range(LANE_BUCKETS):
        left, right = (start + length * edge // LANE_BUCKETS for edge in (bucket, bucket + 1))
        held = lines[main][max(bisect_right(times[main], left) - 1, 0) : bisect_left(times[main], right)]
        known = [(value, time) for time, value in held if value is not None]
        moment = max(min(known)[1], left) if known and len(held) > 1 else right - 1
        chosen.append(tuple(bisect_right(times[name], moment) - 1 for name in lines))
    for span, indices in runs(chosen, axis.span):
        values, starts, ends = [], [axis.span.start], [axis.span.end]
        for (name, series), index in zip(lines.items(), indices, strict=True):
            ends += times[name][index + 1 : index + 2]
            if index >= 0:
                starts.append(series[index][0])
                values += [f"{name} {value:,}" for value in [series[index][1]] if value is not None]
        if values:
            yield Mark("", span, "\n".join((axis.during(Interval(max(starts), min(ends))), *values)))
