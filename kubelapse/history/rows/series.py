"""One value over time, and ways to shorten it that lose no extreme."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from operator import itemgetter
from typing import NamedTuple, TypeVar

from kubelapse.base.intervals import Interval
from kubelapse.model.datasets.fields import StoredV
from kubelapse.model.rows import Event, Row

T = TypeVar("T")
U = TypeVar("U")
# Each value holds from its time to the next one's. None is not observed, or not there.
Series = Sequence[tuple[int, T | None]]
# A chart's lanes have so many equal buckets. Those of its lines and its hover texts divide the second number.
LANE_BUCKETS, LINE_BUCKETS = 240, 1200


class Shown(NamedTuple):
    """A state in one word, and the reason for it."""

    state: str
    reason: str = ""


NOT_OBSERVED = Shown("unobserved")


def series_of(
    rows: Iterable[Row[StoredV]], pick: Callable[[StoredV], T | None], unobserved: T | None = None
) -> Series[T]:
    """The rows are of one name, which several objects may have had one after another."""
    points: list[tuple[int, T | None]] = []
    object_id = None
    for row in rows:
        if row.event is Event.DELETED:
            # Another object may have taken the name in the same millisecond.
            if row.object_id != object_id:
                continue
            value = None
        else:
            object_id, value = row.object_id, unobserved if row.values is None else pick(row.values)
        if not points or points[-1][1] != value:
            points.append((row.time, value))
    return points


def without_repeats(points: Iterable[tuple[int, T]]) -> list[tuple[int, T]]:
    """The points whose value is not that of the one before."""
    return [next(same) for _, same in groupby(points, itemgetter(1))]


def member_series(series: Series[tuple[T | None, ...]], index: int) -> Series[T]:
    """One member of each value, at the times at which it changes."""
    return without_repeats((time, values[index] if values else None) for time, values in series)


def stretches(rows: Iterable[Row[StoredV]], end: int) -> list[tuple[Interval, StoredV]]:
    points = [*series_of(rows, lambda values: values), (end, None)]
    return [
        (Interval(start, until), values)
        for (start, values), (until, _) in pairwise(points)
        if values and start < until
    ]


def with_gaps(series: Series[T], starts: Iterable[int], unobserved: T | None) -> Series[T]:
    """The series with `unobserved` from the start of each gap. A stored row already marks each gap's end."""
    points: dict[int, T | None] = {}
    exists = False
    for time, value, is_gap in sorted(
        [*((*point, False) for point in series), *((start, unobserved, True) for start in starts)],
        key=itemgetter(0),
    ):
        if not is_gap:
            points[time], exists = value, value is not None
        elif exists:
            points[time] = value
    return list(points.items())


def paired(first: Series[T], second: Series[U]) -> Iterator[tuple[int, T | None, U | None]]:
    """The time and both series' values, for each time at which either changes."""
    firsts, seconds = dict(first), dict(second)
    left = other = None
    for time in sorted(firsts.keys() | seconds.keys()):
        left, other = firsts.get(time, left), seconds.get(time, other)
        yield time, left, other


def thinned(series: Series[int], span: Interval, buckets: int) -> Series[int]:
    """Fewer points: from each bucket of time its first, lowest, highest and last, and the start of a gap."""
    if len(series) <= buckets:
        return series
    kept: set[int] = set()
    length = span.end - span.start
    for _, members in groupby(
        range(len(series)), lambda index: (series[index][0] - span.start) * buckets // length
    ):
        indices = list(members)
        known = [(value, index) for index in indices if (value := series[index][1]) is not None]
        gaps = [index for index in indices if series[index][1] is None]
        kept |= (
            {indices[0], indices[-1], *gaps[:1], *(index for _, index in (min(known), max(known)))}
            if known
            else {*gaps}
        )
    return [series[index] for index in sorted(kept)]


def worst(series: Series[T], span: Interval, buckets: int, rank: Callable[[T], int]) -> list[T | None]:
    """Cuts the span into equal buckets, and gives the lowest-ranking value that held in each."""
    times, values = [time for time, _ in series], [value for _, value in series]
    edges = [span.start - ((span.start - span.end) * index // buckets) for index in range(buckets + 1)]
    held = (
        values[max(bisect_right(times, start) - 1, 0) : bisect_left(times, end)]
        for start, end in pairwise(edges)
    )
    return [
        own[0] if len(own) == 1 else min([one for one in own if one is not None], key=rank, default=None)
        for own in held
    ]


def runs(values: Sequence[T | None], span: Interval) -> Iterable[tuple[Interval, T]]:
    """Given one value for each equal bucket of the span, the stretches in which it stays the same."""
    first, start, length, count = 0, span.start, span.end - span.start, len(values)
    for value, members in groupby(values):
        end = first + len(list(members))
        if value is not None:
            yield Interval(start + length * first // count, start + length * end // count), value
        first = end
