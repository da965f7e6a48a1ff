"""Reads pods from their packed histories."""

import heapq
from collections.abc import Callable, Iterator, Mapping

from sqlalchemy import Connection, Text, or_, select
from sqlalchemy import cast as as_type

from kubelapse.base.chunks import chunks
from kubelapse.base.intervals import Interval
from kubelapse.base.times import SECOND
from kubelapse.model.datasets.pod import PodValues
from kubelapse.model.rows import Event, Row
from kubelapse.store.bulk import fetch_rows, one_of
from kubelapse.store.database import Store
from kubelapse.store.decoding import Lookups, Source
from kubelapse.store.pod_histories import Entry, entries, unpacked
from kubelapse.store.queries import ObjectFilter
from kubelapse.store.schema import STORED_EVENTS, objects, pod_histories, texts
from kubelapse.store.texts import digest

_PAGE = 2000
_PODS = select(*objects.c["id", "namespace", "name", "uid", "added"], pod_histories.c.history).join_from(
    objects, pod_histories, pod_histories.c.object_id == objects.c.id
)


class PodReader:
    """The part of `Reader` for pods. Its times must already be limited to the cluster's seal."""

    def __init__(
        self, store: Store, lookups: Lookups, check_horizon: Callable[[Connection, int], None]
    ) -> None:
        self._store = store
        self._lookups = lookups
        self._check_horizon = check_horizon

    def _histories(
        self, source: Source, span: Interval, object_filter: ObjectFilter
    ) -> Iterator[tuple[int, list[Row[PodValues]]]]:
        """For each pod that lived in the span, in order: when it came, and its rows up to the span's end."""
        chosen = select(objects.c.id).where(*object_filter._replace(node=None).conditions(source))
        if object_filter.node is not None:
            node = digest(source.cluster, object_filter.node)
            number = select(as_type(texts.c.id, Text)).filter_by(digest=node)
            chosen = chosen.where(objects.c.node == number.scalar_subquery())
        query = _PODS.with_only_columns(objects.c.added, objects.c.id).where(
            objects.c.added < span.end,
            or_(objects.c.deleted.is_(None), objects.c.deleted >= span.start),
            # This way they are read in the order in which they lie, and not in that of an index.
            objects.c.id.in_(chosen.correlate(None)),
        )
        with self._store.reading() as connection:
            ids = [object_id for _, object_id in sorted(fetch_rows(connection, query))]
        for chunk in chunks(ids, _PAGE):
            with self._store.reading() as connection:
                self._check_horizon(connection, span.start)
                page = fetch_rows(
                    connection, _PODS.where(one_of(objects.c.id, chunk)).order_by(objects.c.added)
                )
                parsed = [entries(history) for *_, history in page]
                wanted = {number or None for own in parsed for entry in own for number in entry.texts}
                known = self._lookups.texts(connection, wanted)
            for (object_id, namespace, name, uid, added, _), own in zip(page, parsed, strict=True):
                workload, key = source.workload(namespace, name), uid.replace("/-", f"/{name}-", 1)
                rows = [
                    Row(added + entry.offset, workload, object_id, key, *_decoded(entry, known))
                    for entry in own
                    if added + entry.offset < span.end
                ]
                yield added, [row for row in rows if object_filter.node in (None, row.node)]

    def latest(self, source: Source, before: int, object_filter: ObjectFilter) -> Iterator[Row[PodValues]]:
        return (
            rows[-1] for _, rows in self._histories(source, Interval(before, before), object_filter) if rows
        )

    def changes(
        self, source: Source, span: Interval, object_filter: ObjectFilter
    ) -> Iterator[Row[PodValues]]:
        """In time order. It holds the rows of the pods that are alive at the time that it has reached."""
        waiting: list[tuple[int, int, Row[PodValues]]] = []
        for added, rows in self._histories(source, span, object_filter):
            while waiting and waiting[0][0] < added:
                yield heapq.heappop(waiting)[2]
            for row in rows:
                if row.time >= span.start:
                    heapq.heappush(waiting, (row.time, row.object_id, row))
        yield from (row for *_, row in sorted(waiting))


def _decoded(
    entry: Entry, known: Mapping[int | None, str | None]
) -> tuple[Event, str, PodValues | None, str]:
    event, node = STORED_EVENTS[entry.event], known[entry.node or None]
    if not (values := unpacked(known[entry.values] or "")):
        return event if event is Event.DELETED else Event.UNOBSERVED, "{}", None, node or ""
    if entry.restarts:
        values = values._replace(restarts=entry.restarts, lastExitAt=entry.exited * SECOND or None)
    return event, values.labels, None if event is Event.DELETED else values._replace(node=node), node or ""
