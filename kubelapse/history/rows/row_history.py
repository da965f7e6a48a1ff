"""A dataset over time: stored changes, joined with what was and was not observed."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from copy import copy
from dataclasses import replace
from functools import cache
from itertools import chain, groupby
from operator import attrgetter
from typing import Generic

from kubelapse.base.errors import UsageError
from kubelapse.base.intervals import Interval, uncovered
from kubelapse.base.labels import selects
from kubelapse.base.patterns import is_pattern
from kubelapse.base.times import FOREVER, format_time
from kubelapse.base.words import plain_stretch
from kubelapse.config.cadence import Cadence
from kubelapse.history.rows.lanes import Lanes
from kubelapse.history.rows.samples import check_count, sampled
from kubelapse.history.rows.series import LANE_BUCKETS, Series, T
from kubelapse.model.datasets.fields import Dataset, StoredV
from kubelapse.model.datasets.namespace import NAMESPACES
from kubelapse.model.datasets.node import NODES
from kubelapse.model.datasets.placement import PLACEMENTS
from kubelapse.model.records import ALL_NAMESPACES, covers
from kubelapse.model.rows import BY_OBJECT, EVERYTHING, Event, Filter, Row
from kubelapse.model.workload import Workload
from kubelapse.store.arrays import Points
from kubelapse.store.decoding import Source
from kubelapse.store.observed_time import IntervalsByScope
from kubelapse.store.queries import ALL, ObjectFilter
from kubelapse.store.reader import Groups, HeldReason, Reader

_time = attrgetter("time")

# Rows of the list that ends a gap can be stamped a few milliseconds after it, to keep their order.
FIRST_LIST = 5


class RowHistory(Generic[StoredV]):
    """One dataset, filtered. A range includes its start and excludes its end.

    Rows come in order of time, cluster and object.
    """

    def __init__(
        self,
        reader: Reader,
        dataset: Dataset[StoredV],
        filter: Filter = EVERYTHING,
        unless: tuple[str, Sequence[str]] | None = None,
    ) -> None:
        self._reader = reader
        self._filter = reader.resolved(filter)
        self._order: Callable[[Row], tuple[object, ...]] = BY_OBJECT
        self._horizon = reader.horizon(dataset.name)
        self.dataset = dataset
        self.sources = [source for source in reader.sources_of(dataset) if self._wants(source)]
        if dataset.name == NODES.name:
            self._filter = replace(filter, namespaces=(), namespace_selector=())
            self._object_filter = ObjectFilter(names=filter.names if filter.node is None else (filter.node,))
        elif dataset.name == NAMESPACES.name:
            self._filter = replace(filter, namespaces=())
            self._object_filter = ObjectFilter(names=reader.expand(filter.namespaces))
        elif filter.workload:
            self._object_filter = ObjectFilter(
                (filter.workload.namespace,), (filter.workload.name,), filter.node, unless
            )
        else:
            self._object_filter = ObjectFilter(
                reader.expand(filter.namespaces), filter.names, filter.node, unless
            )
        word = plain_stretch(filter.words)
        self._object_filter = self._object_filter._replace(selector=filter.selector, word=word)
        self._namespaces = self._object_filter.namespaces

    @property
    def is_of_one_workload(self) -> bool:
        return self._filter.workload is not None

    def rows(
        self, since: int | None, until: int | None, step: Cadence | None = None
    ) -> Iterator[Row[StoredV]]:
        """Every change, after a baseline if there is a `since`; with `step`, samples instead."""
        if since is not None and until is not None and since >= until:
            raise UsageError(
                f"Since ({format_time(since)}) must be before until ({format_time(until)}). Swap them."
            )
        until = min(FOREVER if until is None else until, self._reader.now + 1)
        if self._horizon > -FOREVER:
            since = self._horizon if since is None else max(since, self._horizon)
        if since is not None and since >= until:
            return iter(())
        rows = self._events(-FOREVER, until) if since is None else self._from(since, until)
        if not step:
            return self._selected_changes(rows)
        self.check_step(since, until, step)
        return self._selected(sampled(self.dataset, rows, until, step))

    def rows_of_note(
        self, span: Interval, fields: tuple[str, ...], buckets: int = 0
    ) -> Iterator[Row[StoredV]]:
        """Like `rows`, without those that change none of the fields. `buckets` thins them for a chart."""
        times = (
            self._reader.arrays.times_of_note(source, self._object_filter, fields, span, buckets)
            for source in self.sources
        )
        narrowed = copy(self)
        narrowed._object_filter = self._object_filter._replace(times=frozenset().union(*times))
        return narrowed.rows(*span)

    def check_step(self, since: int | None, until: int | None, step: Cadence) -> None:
        end = min(FOREVER if until is None else until, self._reader.now)
        lived = self._reader.time_lived(
            self.sources, -FOREVER if since is None else since, end, self._object_filter
        )
        check_count(lived, step, end)

    def state_at(self, moment: int) -> list[Row[StoredV]]:
        """The row in force for each object. Its time is when that state, or the gap, began."""
        if moment < self._horizon:
            return []
        return sorted(self._selected(self._in_force(moment + 1, explain_gaps=True)), key=BY_OBJECT)

    def state_unless_as_at(self, moment: int, other: int) -> Iterator[Row[StoredV]]:
        """Like `state_at`, but it may leave out objects that were seen the same at the other moment."""
        for source in self.sources:
            narrowed = copy(self)
            narrowed.sources = [source]
            if all(self._is_all_observed(source, time) for time in (moment, other)):
                before = min(other + 1, self._reader.clusters[source.cluster].sealed)
                narrowed._object_filter = self._object_filter._replace(unless_as_before=before)
            yield from narrowed.state_at(moment)

    def _is_all_observed(self, source: Source, moment: int) -> bool:
        """Whether one watch or list covered all namespaces that may be read."""
        names = self._namespaces or source.namespaces or (ALL_NAMESPACES,)
        return moment >= self._horizon and any(
            intervals[-1].end > moment and all(covers(scoped, name) for name in names)
            for scoped, intervals in self._observed(source, moment, moment + 1).items()
        )

    def groups_at(self, moment: int, fields: tuple[str, ...]) -> Iterator[tuple[Groups, bool]]:
        """For each resource: its objects in groups, and whether it was observed in all namespaces at once.

        The filter's selector and search play no part.
        """
        for source in self.sources if moment >= self._horizon else ():
            is_observed = self._is_all_observed(source, moment)
            yield self._reader.groups(source, moment + 1, self._object_filter, fields), is_observed

    def last_known(self, before: int) -> Iterator[Row[StoredV]]:
        """Each object's last stored row, whether or not it was still being observed."""
        before = max(before, self._horizon)
        found = (
            row for source in self.sources for row in self._reader.latest(source, before, self._object_filter)
        )
        return self._selected(found)

    def series(
        self,
        fields: Iterable[str],
        pick: Callable[..., T],
        span: Interval,
        unobserved: T | None = None,
        buckets: int = LANE_BUCKETS,
    ) -> dict[str, Series[T]]:
        """`pick(*fields)` of one workload over time, by node or under "". For a chart of `buckets`."""
        lanes = self.lanes(fields, pick, span, unobserved, buckets)
        return {node: lanes.series(node) for node in lanes.nodes}

    def lanes(
        self,
        fields: Iterable[str],
        pick: Callable[..., T],
        span: Interval,
        unobserved: T | None = None,
        buckets: int = LANE_BUCKETS,
    ) -> Lanes[T]:
        """What `series` is made from."""
        span, points = Interval(max(span.start, self._horizon), span.end), Points[T]([], [], [], [])
        if self.sources and span.start < span.end:
            points = self._reader.arrays.points(
                self.sources, self._object_filter, tuple(fields), pick, span, buckets
            )
        gaps = () if self.dataset.is_over else self.unobserved(*span)
        return Lanes(points, span, [gap.start for gap in gaps], unobserved)

    def steps(
        self, rows: Iterable[Row[StoredV]], since: int
    ) -> Iterator[tuple[StoredV | None, Row[StoredV]]]:
        """Each row with its object's values before it. The rows must be all of theirs from `since` on."""
        rows = list(rows)
        added = {row.object_id for row in rows if row.event is Event.ADDED}
        older = list({row.object_id for row in rows} - added)
        last = {row.object_id: row.values for row in self._reader.last_before(self.dataset, older, since)}
        for row in rows:
            yield last.get(row.object_id), row
            last[row.object_id] = row.values

    def changes(self, span: Interval) -> Iterator[Row[StoredV]]:
        """The stored rows alone, with no baseline and no rows for gaps."""
        return self._selected(self._stored(max(span.start, self._horizon), span.end))

    def latest_changes(
        self, since: int, until: int, limit: int, without: Set[int] = frozenset(), skip: int = 0
    ) -> list[Row[StoredV]]:
        """The last `limit` rows in the range, newest first, less the first `skip` of those.

        A filter picks the objects by their last row in the range.
        """
        reader, span = self._reader, Interval(max(since, self._horizon), until)
        is_allowed = all(source.namespaces is None for source in self.sources)
        is_everything = is_allowed and self._object_filter == ALL and not self._filter.picks_names
        is_everywhere = reader.clusters.keys() <= set(self._filter.clusters or reader.clusters)
        # With few objects in all, passing over the rows of `without` would go through the whole range.
        if is_everything and is_everywhere and not (without and len(self._object_ids(span, limit)) < limit):
            return reader.newest(self.sources, span, limit, None, without, skip)
        if self._filter.selector or self._filter.picks_names:
            last_rows = chain(self.last_known(span.end), self.deletions(span))
            chosen = {row.object_id for row in last_rows if row.time >= span.start}
        else:
            chosen = self._object_ids(span)
        return reader.newest(self.sources, span, limit, list(chosen - without), skip=skip)

    def _object_ids(self, span: Interval, most: int | None = None) -> set[int]:
        """Of those that existed in the span. `most` is for each source."""
        return set().union(
            *(self._reader.object_ids(source, span, self._object_filter, most) for source in self.sources)
        )

    def values_before(self, row: Row[StoredV]) -> StoredV | None:
        """The object's last known state ahead of this row, unless that has been pruned."""
        previous = self._reader.previous(self.dataset, row)
        return previous.values if previous else None

    def deletions(self, span: Interval) -> list[Row[StoredV]]:
        found = (
            row
            for source in self.sources
            for row in self._reader.deletions(source, span, self._object_filter)
        )
        return list(self._selected(found))

    def unchanged_since(self, fields: tuple[str, ...], moment: int) -> dict[int, int]:
        """By object id, since when the fields have been seen with the values that they have at the moment."""
        found: dict[int, int] = {}
        for source in self.sources:
            found |= self._reader.unchanged_since(source, moment + 1, self._object_filter, fields)
        return found

    def reasons(self, span: Interval, words: Sequence[str]) -> list[HeldReason]:
        """Of placements: at least those that have all the words. The selector and the search play no part."""
        span = Interval(max(span.start, self._horizon), span.end)
        held = (
            found
            for source in self.sources
            for found in self._reader.reasons(source, span, self._object_filter, words)
        )
        return [found for found in held if self._filter.allows_namespace(found.daemonset)]

    def look_up_reason(self, span: Interval, words: Sequence[str]) -> dict[Workload, Interval]:
        """Of pods: whose may have had all the words, and when. The filter's own search plays no part."""
        span, selector = Interval(max(span.start, self._horizon), span.end), self._filter.selector
        return {
            workload: times
            for source in (self.sources if span.start < span.end else ())
            for workload, times in self._reader.look_up_reason(source, span, words, selector).items()
            if self._filter.allows_namespace(workload)
        }

    def follows_gap(self, moment: int) -> bool:
        """Whether what was seen at this moment may have happened earlier."""
        return bool(self.unobserved(moment - FIRST_LIST, moment))

    def names_with(self, field: str, text: str) -> tuple[str, ...]:
        """The names of the objects whose field has ever held the text. The selector plays no part."""
        found = (self._reader.names_with(source, self._object_filter, field, text) for source in self.sources)
        return tuple(set().union(*found))

    def workloads(self, since: int) -> list[Workload]:
        """The objects that have existed since then. The selector plays no part."""
        found = (self._reader.workloads(source, since, self._object_filter) for source in self.sources)
        return sorted(workload for own in found for workload in own if self._filter.allows_name(workload))

    def unobserved(self, since: int, until: int) -> list[Interval]:
        """The parts of the range in which none of this was being observed."""
        kept = (
            Interval(min(max(start, self._horizon), until), end)
            for source in self.sources
            for intervals in self._observed(source, since, until).values()
            for start, end in intervals
            if end > self._horizon
        )
        return uncovered(kept, since, until)

    def _wants(self, source: Source) -> bool:
        if workload := self._filter.workload:
            return source.workload(workload.namespace, workload.name) == workload and self._filter.allows(
                workload
            )
        return not self._filter.clusters or source.cluster in self._filter.clusters

    def _selected(self, rows: Iterator[Row[StoredV]]) -> Iterator[Row[StoredV]]:
        if self.dataset.name == PLACEMENTS.name:
            # One with no node holds a DaemonSet's rules. See `placements.py`.
            rows = (row for row in rows if row.node)
        if selector := self._filter.selector:
            rows = (row for row in rows if selects(selector, row.labels))
        if self._filter.picks_names:
            rows = (row for row in rows if self._filter.allows_name(row.workload))
        return rows

    def _selected_changes(self, rows: Iterator[Row[StoredV]]) -> Iterator[Row[StoredV]]:
        """Like `_selected`, for the rows of a range in order."""
        return self._selected(rows)

    def _observed(self, source: Source, since: int, until: int) -> IntervalsByScope:
        return self._reader.observed(source, since, until).within(self._namespaces)

    def _latest(
        self, source: Source[StoredV], before: int, object_filter: ObjectFilter
    ) -> Iterator[Row[StoredV]]:
        return self._reader.latest(source, before, object_filter)

    def _in_force(self, before: int, explain_gaps: bool = False) -> Iterator[Row[StoredV]]:
        """Each object's state in the last millisecond before `before`."""
        for source in self.sources:
            intervals = self._observed(source, -FOREVER if explain_gaps else before - 1, before)
            rows, last_end = self._latest(source, before, self._object_filter), cache(intervals.last_end)
            if last_end(ALL_NAMESPACES) >= before or self.dataset.is_over:
                yield from rows
                continue
            for row in rows:
                end = max(last_end(row.workload.namespace), row.time)
                yield row if end >= before else _unobserved(row, end)

    def _gaps(self, source: Source[StoredV], since: int, until: int) -> Iterator[Row[StoredV]]:
        """An `unobserved` row for each object that existed when an observed interval ended."""
        observed = self._observed(source, since, until)
        for end, namespace in sorted((end, name) for name, found in observed.items() for _, end in found):
            if since <= end < until:
                is_one = namespace and not is_pattern(namespace)
                object_filter = self._object_filter._replace(
                    namespaces=(namespace,) if is_one else self._namespaces
                )
                for row in self._latest(source, end, object_filter):
                    if covers(namespace, row.workload.namespace):
                        yield _unobserved(row, end)

    def _stored(self, since: int, until: int) -> Iterator[Row[StoredV]]:
        return self._reader.changes(self.sources, since, until, self._object_filter)

    def _events(self, since: int, until: int) -> Iterator[Row[StoredV]]:
        stored = self._stored(since, until)
        gaps = heapq.merge(*(self._gaps(source, since, until) for source in self.sources), key=_time)
        first_gap = next(gaps, None)
        rows = heapq.merge(chain([first_gap], gaps), stored, key=_time) if first_gap else stored
        for _, group in groupby(rows, key=_time):
            simultaneous = list(group)
            if len(simultaneous) > 1:
                # A deletion in the very millisecond that a gap begins comes second, and wins.
                simultaneous = sorted({row.object_id: row for row in simultaneous}.values(), key=self._order)
            yield from simultaneous

    def _from(self, since: int, until: int) -> Iterator[Row[StoredV]]:
        opening = {
            row.object_id: row._replace(time=since, event=Event.BASELINE) for row in self._in_force(since)
        }
        # A change at the very start is the state in force, and stands for the baseline.
        opening |= {row.object_id: row for row in self._events(since, since + 1)}
        yield from sorted(opening.values(), key=self._order)
        yield from self._events(since + 1, until)


def _unobserved(row: Row[StoredV], since: int) -> Row[StoredV]:
    return row._replace(time=since, event=Event.UNOBSERVED, values=None)
