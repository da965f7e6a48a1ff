"""Reads a few fields of very many rows, as JSON arrays that the database builds."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, chain, islice, repeat
from typing import Any, Generic, NamedTuple, TypeVar

from msgspec import Struct
from sqlalchemy import Connection

from kubelapse.base.chunks import chunks
from kubelapse.base.intervals import Interval
from kubelapse.base.json_text import from_json
from kubelapse.base.times import DAY, FOREVER
from kubelapse.model.datasets.fields import Dataset
from kubelapse.model.workload import Workload
from kubelapse.store import queries
from kubelapse.store.bulk import RawRow, fetch_rows, id_list
from kubelapse.store.database import Store
from kubelapse.store.decoding import Decoder, Source
from kubelapse.store.queries import ObjectFilter
from kubelapse.store.snapshot import Cluster
from kubelapse.store.thinning import Columns, changing_rows, rows_for_chart

T = TypeVar("T")

# How many objects are read at once: about as many rows whatever the range is, within these bounds.
_OBJECT_TIME_AT_ONCE, _FEWEST, _MOST = 1000 * DAY, 100, 2000


class Track(Struct, gc=False):
    """One name through time. A state is its labels and some fields, or None for a deletion."""

    workload: Workload
    times: list[int]
    states: list[RawRow | None]


class Life(Struct, gc=False):
    """One object. It is a struct, as is a track, because those are several times quicker to make."""

    id: int
    workload: Workload
    added: int
    deleted: int | None


class Points(NamedTuple, Generic[T]):
    """The rows of some objects, one object after another."""

    # For each object: its node, which only a placement has, and the position after its last row.
    nodes: list[str]
    ends: list[int]
    # For each row. A deletion's value is None.
    times: list[int]
    values: list[T | None]


class _Stored(NamedTuple):
    """One object's rows."""

    id: int
    node: str
    times: list[int]
    columns: Columns


class ArrayReader:
    """The part of `Reader` behind charts and totals."""

    def __init__(
        self,
        store: Store,
        clusters: Mapping[str, Cluster],
        decoder: Decoder,
        check_horizon: Callable[[Connection, Dataset, int], None],
    ) -> None:
        self._store = store
        self._clusters = clusters
        self._decoder = decoder
        self._check_horizon = check_horizon
        # Each source's last answer of `lives`. A long range is followed by questions about its two ends.
        self._lives: dict[int, tuple[ObjectFilter, Interval, list[Life]]] = {}

    def _sealed(self, source: Source, span: Interval) -> Interval:
        return Interval(span.start, min(span.end, self._clusters[source.cluster].sealed))

    def _arrays(
        self,
        connection: Connection,
        source: Source,
        object_ids: Iterable[int],
        fields: tuple[str, ...],
        span: Interval,
        seldom_change: bool = False,
    ) -> list[list[Any]]:
        """The ids of those that have rows. Then for each of them its rows' times, and likewise each field."""
        query = queries.arrays(source.dataset.name, fields, seldom_change)
        [found] = fetch_rows(connection, query, before=span.start, until=span.end, ids=id_list(object_ids))
        return [from_json(f"[{column or ''}]", list[Any]) for column in found]

    def _by_object(
        self,
        connection: Connection,
        source: Source,
        object_filter: ObjectFilter,
        fields: tuple[str, ...],
        span: Interval,
    ) -> list[_Stored]:
        span = self._sealed(source, span)
        query = queries.alive(source, span, object_filter, "id", "node")
        nodes: dict[int, str] = dict(fetch_rows(connection, query))
        if not nodes:
            return []
        object_ids, times, *columns = self._arrays(connection, source, nodes, ("event", *fields), span)
        return list(
            map(_Stored, object_ids, map(nodes.__getitem__, object_ids), times, zip(*columns, strict=True))
        )

    def times_of_note(
        self,
        source: Source,
        object_filter: ObjectFilter,
        fields: tuple[str, ...],
        span: Interval,
        buckets: int,
    ) -> set[int]:
        """Of the rows that change the fields or, with `buckets`, only of those that a chart can show."""
        with self._store.reading() as connection:
            found = self._by_object(connection, source, object_filter, fields, span)
        return {
            times[at]
            for _, _, times, columns in found
            for at in (rows_for_chart(times, columns, span, buckets) if buckets else changing_rows(columns))
        }

    def points(
        self,
        sources: Sequence[Source],
        object_filter: ObjectFilter,
        fields: tuple[str, ...],
        pick: Callable[..., T],
        span: Interval,
        buckets: int,
    ) -> Points[T]:
        """The rows that a chart can show. Each object starts with the row in force when the span does."""
        with self._store.reading() as connection:
            # A kind has several sources if its plural has changed. The ids put their objects in order.
            found = sorted(
                _thinned(stored, span, buckets)
                for source in sources
                for stored in self._by_object(connection, source, object_filter, fields, span)
            )
            if not found:
                return Points([], [], [], [])
            _, nodes, times, by_object = zip(*found, strict=True)
            columns = [list(chain.from_iterable(column)) for column in zip(*by_object, strict=True)]
            values = list(self._decoder.picked(connection, sources[0].dataset, fields, pick, columns))
        return Points(
            list(nodes), list(accumulate(map(len, times))), list(chain.from_iterable(times)), values
        )

    def lives(self, source: Source, object_filter: ObjectFilter, span: Interval) -> list[Life]:
        """By name and age."""
        start, end = span = self._sealed(source, span)
        last_filter, last_span, lives = self._lives.get(source.id, (None, span, []))
        if last_filter == object_filter and last_span.start <= start and end <= last_span.end:
            return [life for life in lives if life.added < end and (life.deleted or FOREVER) >= start]
        with self._store.reading() as connection:
            found = fetch_rows(connection, queries.lives(source, span, object_filter))
        lives = [
            Life(number, source.workload(namespace, name), added, deleted)
            for number, namespace, name, added, deleted in found
        ]
        self._lives[source.id] = object_filter, span, lives
        return lives

    def tracks(
        self,
        source: Source,
        object_filter: ObjectFilter,
        fields: tuple[str, ...],
        span: Interval,
        seldom_change: bool,
    ) -> Iterator[Track]:
        """Like `points`, for many workloads. Each starts with the row in force when the span does."""
        lives, span = self.lives(source, object_filter, span), self._sealed(source, span)
        size = min(max(_OBJECT_TIME_AT_ONCE // max(span.end - span.start, 1), _FEWEST), _MOST)
        pages = (self._tracks(source, page, fields, span, seldom_change) for page in chunks(lives, size))
        track = None
        for life in chain.from_iterable(pages):
            if track and track.workload == life.workload:
                # A deletion can be stamped just after the first row of the object that took the name.
                kept = bisect_left(track.times, life.times[0])
                track.times[kept:], track.states[kept:] = life.times, life.states
                continue
            if track:
                yield track
            track = life
        if track:
            yield track

    def _tracks(
        self,
        source: Source,
        lives: Sequence[Life],
        fields: tuple[str, ...],
        span: Interval,
        seldom_change: bool,
    ) -> Iterator[Track]:
        """The rows of all these objects are decoded together, and then cut apart."""
        dataset, ids = source.dataset, (life.id for life in lives)
        with self._store.reading() as connection:
            self._check_horizon(connection, dataset, span.start)
            object_ids, times, *columns = self._arrays(connection, source, ids, fields, span, seldom_change)
            if not object_ids:
                return
            stored = {
                field.partition(" or ")[0]: tuple(chain.from_iterable(column))
                for field, column in zip(fields, columns, strict=True)
            }
            decoded = self._decoder.fields(connection, dataset, stored)
        # Every state starts with the labels, whether or not they were read.
        states = zip(decoded.pop("labels", None) or repeat("{}"), *decoded.values(), strict=False)
        rows: dict[int, tuple[list[int], list[RawRow | None]]] = {
            number: (own, list(islice(states, len(own))))
            for number, own in zip(object_ids, times, strict=True)
        }
        for life in lives:
            if own := rows.get(life.id):
                track = Track(life.workload, *own)
                if track.times[-1] == life.deleted:
                    track.states[-1] = None
                yield track


def _thinned(stored: _Stored, span: Interval, buckets: int) -> _Stored:
    times, columns = stored.times, stored.columns
    if len(kept := rows_for_chart(times, columns, span, buckets)) == len(times):
        return stored
    return stored._replace(
        times=[times[at] for at in kept], columns=[[column[at] for at in kept] for column in columns]
    )
