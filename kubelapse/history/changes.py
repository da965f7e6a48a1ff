"""What happened, in plain words.

A change that someone made gets a line of its own. One object's changes of counters within the same
minute of the clock share a line, which keeps their dips and peaks.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from kubelapse.history import wording
from kubelapse.history.timeline import Timeline
from kubelapse.model.datasets import WORKLOAD_DATASETS
from kubelapse.model.fields import Dataset, Values
from kubelapse.model.intervals import Interval
from kubelapse.model.listings import DescribedChange
from kubelapse.model.node import NODES
from kubelapse.model.placement import COVERAGE, FINE, PLACEMENTS, CoverageValues, PlacementValues
from kubelapse.model.replicas import WorkloadValues
from kubelapse.model.rows import Event, Filter, Row
from kubelapse.model.times import FOREVER, MINUTE, SECOND, format_duration
from kubelapse.store.reader import Reader

_FLEETING = 10 * SECOND
_ROWS_READ = 200
_IN_A_GAP = " (while not observed)"

_time = attrgetter("time")


def datasets_for(only: Filter) -> tuple[Dataset, ...]:
    if only.node is not None:
        return NODES, PLACEMENTS
    return (*WORKLOAD_DATASETS, COVERAGE, *[NODES] * only.allows_nodes)


def all_changes(
    reader: Reader, only: Filter, since: int | None, until: int | None
) -> Iterator[DescribedChange]:
    """Oldest first. A filter that names a node asks for its own changes and those of its pods."""
    timelines = [Timeline(reader, dataset, only) for dataset in datasets_for(only)]
    return iter(heapq.merge(*(_told(one, one.rows(since, until)) for one in timelines), key=_time))


def latest_changes(reader: Reader, span: Interval, only: Filter, limit: int) -> list[DescribedChange]:
    """The last of `all_changes`, newest first."""
    timelines = [Timeline(reader, dataset, only) for dataset in datasets_for(only)]
    found: list[DescribedChange] = []
    while len(found) < limit and span.start < span.end:
        pages = [timeline.latest_changes(*span, _ROWS_READ) for timeline in timelines]
        # Before this, a dataset whose page is full has rows that were not read.
        reached = max((page[-1].time for page in pages if len(page) == _ROWS_READ), default=span.start)
        groups = [
            (rows, timeline)
            for timeline, page in zip(timelines, pages, strict=True)
            for rows in _by_minute_and_object(row for row in reversed(page) if row.time >= reached)
        ]
        for rows, timeline in sorted(groups, key=lambda group: -group[0][-1].time):
            if sum(change.time >= rows[-1].time for change in found) >= limit:
                break
            if timeline.dataset is not COVERAGE or any(getattr(row.values, "lost", 0) for row in rows):
                found += _describe(timeline, timeline.values_before(rows[0]), rows)
        span = Interval(span.start, reached)
    return sorted(found, key=_time, reverse=True)[:limit]


def _told(timeline: Timeline, rows: Iterable[Row]) -> Iterator[DescribedChange]:
    last: dict[int, Values | None] = {}
    seen = (row for row in rows if row.values or row.event is Event.DELETED)
    if timeline.dataset is PLACEMENTS:
        seen = (row for row in _lasting(list(seen)))
    for _, minute in groupby(seen, key=lambda row: row.time // MINUTE):
        found: list[DescribedChange] = []
        for own in _by_minute_and_object(minute):
            first = own[0]
            if first.event is Event.RESUMED and first.object_id not in last:
                # The range began in a gap, so its baseline was empty.
                last[first.object_id] = timeline.values_before(first)
            found += _describe(timeline, last.pop(first.object_id, None), own)
            if own[-1].values:
                last[first.object_id] = own[-1].values
        yield from sorted(found, key=_time)


def _by_minute_and_object(rows: Iterable[Row]) -> Iterable[list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.time // MINUTE, row.object_id].append(row)
    return groups.values()


def _lasting(rows: Sequence[Row]) -> list[Row]:
    """The rows, without the states that any new pod passes through within moments."""
    kept = []
    following: dict[int, int] = {}
    for row in reversed(rows):
        is_fleeting = following.get(row.object_id, FOREVER) - row.time < _FLEETING
        if not (is_fleeting and row.event in (Event.CHANGED, Event.ADDED)):
            kept.append(row)
        following[row.object_id] = row.time
    return kept[::-1]


def _describe(timeline: Timeline, before: Values | None, rows: Sequence[Row]) -> Iterator[DescribedChange]:
    """The lines for one object's consecutive rows. `before` is its state ahead of them."""
    steps = zip((before, *(row.values for row in rows)), rows, strict=False)
    for is_counting, group in groupby(steps, key=lambda step: _only_counts(*step)):
        if is_counting:
            yield from _counted(list(group))
            continue
        for old, row in group:
            if words := _words(timeline, old, row):
                yield DescribedChange(row.time, *row.workload, words)


def _only_counts(before: Values | None, row: Row) -> bool:
    if row.event is not Event.CHANGED:
        return False
    if isinstance(before, WorkloadValues) and isinstance(row.values, WorkloadValues):
        return not any(wording.spec_changes(before, row.values))
    return isinstance(before, CoverageValues)


def _counted(steps: Sequence[tuple[Values | None, Row]]) -> Iterator[DescribedChange]:
    if not (telling := [(old, row) for old, row in steps if wording.difference(old, row.values)]):
        return
    (before, first), (_, last) = telling[0], telling[-1]
    states = [before, *(row.values for _, row in telling)]
    if counts := [state for state in states if isinstance(state, CoverageValues)]:
        words = wording.difference(before, max(counts, key=attrgetter("lost")))
    else:
        words = wording.counter_changes([state for state in states if isinstance(state, WorkloadValues)])
    if last.time - first.time >= SECOND:
        words += f", over {format_duration(last.time - first.time)}"
    yield DescribedChange(first.time, *first.workload, words)


def _words(timeline: Timeline, before: Values | None, row: Row) -> str:
    is_object = timeline.dataset not in (COVERAGE, PLACEMENTS)
    if row.values is None:
        gone = "left the cluster" if timeline.dataset is NODES else "deleted"
        return (gone + _IN_A_GAP * timeline.follows_gap(row.time)) * is_object
    if before is not None:
        words = wording.difference(before, row.values)
        return words and words + _IN_A_GAP * (row.event is Event.RESUMED)
    if isinstance(row.values, PlacementValues):
        return wording.placement(row.values) * (
            row.event is not Event.BASELINE and row.values.state not in FINE
        )
    return wording.first_sight(row.values) * (is_object and row.event is Event.ADDED)
