"""Readers that build on each other's answers, for a process that keeps asking.

What is sealed never changes, so an old answer needs only the rows that have come since. Threads share the
cache without a lock: an entry is replaced whole, and never altered.
"""

import heapq
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from operator import attrgetter
from typing import cast

from sqlalchemy import Connection

from kubelapse.base.intervals import Interval
from kubelapse.base.times import FOREVER, MINUTE, Clock, wall_clock
from kubelapse.model.access import Access
from kubelapse.model.datasets.fields import StoredV
from kubelapse.model.datasets.incident import INCIDENTS
from kubelapse.model.datasets.pod import PODS
from kubelapse.model.rows import BY_OBJECT, Row
from kubelapse.store import properties
from kubelapse.store.database import Store
from kubelapse.store.decoding import Lookups, Source
from kubelapse.store.queries import ALL, ObjectFilter
from kubelapse.store.reader import Groups, Reader

_MOST_LOOKUPS = 300_000
# Enough for a comparison of two moments.
_MOST_PASTS = 2
_MOST_ACCESSES = 32
# After this long, catching up may take longer than starting over.
_PRESENT_KEEPS = 10 * MINUTE

Rows = list[Row]
_NOTHING: tuple[int, dict[int, Row]] = (FOREVER, {})

_time = attrgetter("time")


@dataclass
class _Kept:
    """What readers with one access have read. The dictionaries are by the source's id."""

    # A seal, and each object's latest row before it.
    presents: dict[int, tuple[int, dict[int, Row]]] = field(default_factory=dict)
    # The same, grouped. These are by the source's id and the fields.
    groups: dict[tuple[int, tuple[str, ...]], tuple[int, Groups]] = field(default_factory=dict)
    pasts: dict[int, dict[int, Rows]] = field(default_factory=dict)
    incidents: dict[int, tuple[Interval, Rows]] = field(default_factory=dict)
    # The texts and objects, with the state of pruning at which they were read.
    lookups: tuple[object, Lookups] = field(default_factory=lambda: (None, Lookups()))


class ReadCache:
    """One for each process. No caller gets what was read under another access."""

    def __init__(self) -> None:
        # A team's access changes with its namespaces and nodes.
        self.of: Callable[[Access], _Kept] = lru_cache(_MOST_ACCESSES)(lambda _: _Kept())


class CachingReader(Reader):
    def __init__(self, store: Store, access: Access, cache: ReadCache, clock: Clock = wall_clock) -> None:
        self._cache = cache.of(access)
        super().__init__(store, access, clock)

    def latest(
        self, source: Source[StoredV], before: int, object_filter: ObjectFilter = ALL
    ) -> Iterator[Row[StoredV]]:
        sealed = self.clusters[source.cluster].sealed
        if before >= sealed and self._can_catch_up(source, self._cache.presents.get(source.id, _NOTHING)[0]):
            object_filter = object_filter._replace(selector=(), word="")
        # Pods are too many to keep.
        if object_filter != ALL or source.resource.dataset == PODS.name:
            return super().latest(source, before, object_filter)
        rows = self._past(source, before) if before < sealed else self._present(source, sealed).values()
        return cast("Iterator[Row[StoredV]]", iter(rows))

    def groups(
        self, source: Source, before: int, object_filter: ObjectFilter, fields: tuple[str, ...]
    ) -> Groups:
        sealed = self.clusters[source.cluster].sealed
        if object_filter != ALL or before < sealed:
            return super().groups(source, before, object_filter, fields)
        known_at, groups = self._cache.groups.get((source.id, fields), (FOREVER, {}))
        if self._can_catch_up(source, known_at):
            groups = _regrouped(groups, fields, super().changes([source], known_at, sealed))
        else:
            groups = super().groups(source, sealed, object_filter, fields)
        self._cache.groups[source.id, fields] = (sealed, groups)
        return groups

    def changes(
        self, sources: Sequence[Source[StoredV]], since: int, until: int, object_filter: ObjectFilter = ALL
    ) -> Iterator[Row[StoredV]]:
        # Nearly every view reads all of its range's incidents.
        if object_filter != ALL or any(source.dataset.name != INCIDENTS.name for source in sources):
            return super().changes(sources, since, until, object_filter)
        rows = heapq.merge(*(self._incidents(source, since, until) for source in sources), key=_time)
        return cast("Iterator[Row[StoredV]]", rows)

    def _lookups(self, connection: Connection) -> Lookups:
        # This moves before anything is deleted, after which a number can be given out again.
        pruning, kept = (self._horizons, properties.sweep(connection)), self._cache.lookups
        if kept[0] != pruning:
            kept = self._cache.lookups = (pruning, Lookups(_MOST_LOOKUPS))
        return kept[1]

    def _past(self, source: Source, before: int) -> Rows:
        known = dict(self._cache.pasts.get(source.id, {}))
        known[before] = known.pop(before) if before in known else list(super().latest(source, before))
        self._cache.pasts[source.id] = dict(list(known.items())[-_MOST_PASTS:])
        return known[before]

    def _can_catch_up(self, source: Source, known_at: int) -> bool:
        sealed = self.clusters[source.cluster].sealed
        return max(sealed - _PRESENT_KEEPS, self.horizon(source.dataset.name)) <= known_at <= sealed

    def _present(self, source: Source, sealed: int) -> dict[int, Row]:
        known_at, rows = self._cache.presents.get(source.id, _NOTHING)
        if self._can_catch_up(source, known_at):
            rows, is_over = dict(rows), source.dataset.is_over
            for row in super().changes([source], known_at, sealed):
                rows[row.object_id] = row
                if row.values is None or (is_over and is_over(row.values)):
                    del rows[row.object_id]
        else:
            # Sorted here so that each later sort of them is quick.
            rows = {row.object_id: row for row in sorted(super().latest(source, sealed), key=BY_OBJECT)}
        self._cache.presents[source.id] = (sealed, rows)
        return rows

    def _incidents(self, source: Source, since: int, until: int) -> Rows:
        sealed = self.clusters[source.cluster].sealed
        known, rows = self._cache.incidents.get(source.id, (Interval(FOREVER, FOREVER), []))
        if not self.horizon(INCIDENTS.name) <= known.start <= since or sealed < known.end:
            known, rows = Interval(since, since), []
        if known.end < sealed:
            rows = [*rows, *super().changes([source], known.end, sealed)]
            self._cache.incidents[source.id] = (Interval(known.start, sealed), rows)
        return rows[bisect_left(rows, since, key=_time) : bisect_left(rows, until, key=_time)]


def _regrouped(groups: Groups, fields: tuple[str, ...], changes: Iterable[Row]) -> Groups:
    if not (last := {row.object_id: row for row in changes}):
        return groups
    found = {state: dict(times) for state, times in groups.items()}
    for times in found.values():
        for object_id in times.keys() & last.keys():
            del times[object_id]
    for object_id, row in last.items():
        if row.values:
            found.setdefault(tuple(getattr(row.values, name) for name in fields), {})[object_id] = row.time
    return {state: times for state, times in found.items() if times}
