"""Stores and reads pods. They are many and short-lived, so each has one row and not one for each change.

A history is a list of entries, each ended by a semicolon. An entry has four hexadecimal numbers: the ms since
the pod was added, its event, the text that holds its values but for the node, and the text of the node.
Pods of one workload pass through the same values, and so share those texts. To keep that so, a pod that has
restarted has its count, and the second of its last exit, as two more numbers.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from functools import lru_cache, partial
from typing import NamedTuple, cast

from msgspec import DecodeError
from sqlalchemy import Connection, Text, func, or_, select, update
from sqlalchemy import cast as as_type

from kubelapse.base.chunks import chunks
from kubelapse.base.intervals import Interval
from kubelapse.base.json_text import from_json, to_json
from kubelapse.base.times import SECOND
from kubelapse.base.words import has_words, joined, plain_stretch
from kubelapse.model.datasets.pod import PodValues, pod_key
from kubelapse.model.pipeline.batch import NewRow
from kubelapse.model.records import Record
from kubelapse.model.rows import Event, Row
from kubelapse.store.bulk import (
    RawRow,
    Statement,
    execute_for_each,
    fetch_pages,
    fetch_rows,
    insert_rows,
    one_of,
)
from kubelapse.store.database import Store
from kubelapse.store.decoding import Lookups, Source
from kubelapse.store.queries import ObjectFilter
from kubelapse.store.schema import STORED_EVENTS, objects, pod_histories, texts
from kubelapse.store.texts import TextIds, digest

_PAGE = 2000
_PODS = select(*objects.c["id", "namespace", "name", "uid", "added"], pod_histories.c.history).join_from(
    objects, pod_histories, pod_histories.c.object_id == objects.c.id
)


class Entry(NamedTuple):
    offset: int
    event: int
    values: int
    # Zero for none.
    node: int
    restarts: int = 0
    # Likewise.
    exited: int = 0

    @property
    def texts(self) -> tuple[int, int]:
        return self.values, self.node

    def __str__(self) -> str:
        restarts = f",{self.restarts:x},{self.exited:x}" if self.restarts else ""
        return f"{self.offset:x},{self.event:x},{self.values:x},{self.node:x}{restarts};"


def entries(history: str) -> list[Entry]:
    return [Entry(*(int(number, 16) for number in entry.split(","))) for entry in history.split(";")[:-1]]


def stored_key(pod: Record) -> str:
    """A pod's key without the workload's name, with which its own begins. No name starts with a dash."""
    assert isinstance(pod.facts, str), "a pod that is added brings its name"
    return pod_key(pod.uid, pod.facts).replace(f"/{pod.name}-", "/-", 1)


def append(
    connection: Connection, text_ids: TextIds, object_ids: Sequence[int], rows: Sequence[NewRow]
) -> None:
    """The rows' objects must have been written."""
    pods = [cast("PodValues", row.record.values) for row in rows]
    packed = [to_json(pod._replace(restarts=0, lastExitAt=None) if pod.restarts else pod) for pod in pods]
    numbers = text_ids.of(connection, {*packed, *(row.record.node for row in rows if row.record.node)})
    known = select(objects.c.id, objects.c.added, objects.c.node).where(one_of(objects.c.id, set(object_ids)))
    stored = {object_id: (added, node) for object_id, added, node in fetch_rows(connection, known)}
    histories: dict[int, str] = defaultdict(str)
    nodes = {}
    for object_id, row, pod, values in zip(object_ids, rows, pods, packed, strict=True):
        node, (added, indexed) = numbers[row.record.node] if row.record.node else 0, stored[object_id]
        histories[object_id] += str(
            Entry(
                row.time - added,
                STORED_EVENTS.index(row.event),
                numbers[values],
                node,
                pod.restarts or 0,
                (pod.lastExitAt or 0) // SECOND,
            )
        )
        if node and str(node) != indexed:
            nodes[object_id] = str(node)
    new = {object_id for object_id, row in zip(object_ids, rows, strict=True) if row.event is Event.ADDED}
    insert_rows(connection, pod_histories, [(added_id, histories.pop(added_id)) for added_id in sorted(new)])
    execute_for_each(
        connection,
        "UPDATE pod_histories SET history = history || ? WHERE object_id = ?",
        [(more, pod) for pod, more in histories.items()],
    )
    execute_for_each(
        connection, "UPDATE objects SET node = ? WHERE id = ?", [(node, pod) for pod, node in nodes.items()]
    )


def drop_before(connection: Connection, found: Iterable[RawRow], cut: int) -> None:
    """Cuts each history down to the entry in force at `cut`. `found` has each pod's id, start and history."""
    for object_id, added, history in found:
        if (older := sum(added + entry.offset < cut for entry in entries(history)) - 1) > 0:
            length = sum(len(entry) + 1 for entry in history.split(";")[:older])
            # The recorder may append meanwhile, and another pruner may have been quicker.
            untouched = func.substr(pod_histories.c.history, 1, length) == history[:length]
            shorter = update(pod_histories).filter_by(object_id=object_id).where(untouched)
            connection.execute(shorter.values(history=func.substr(pod_histories.c.history, length + 1)))


class PodReader:
    """The part of `Reader` for pods. Its times must already be limited to the cluster's seal."""

    def __init__(
        self, store: Store, lookups: Lookups, check_horizon: Callable[[Connection, int], None]
    ) -> None:
        self._store = store
        self._lookups = lookups
        self._check_horizon = check_horizon
        # Every kind in every cluster asks the same.
        self._saying = lru_cache(1)(partial(_texts_saying, store))

    def _histories(
        self, source: Source, span: Interval, object_filter: ObjectFilter, having: Set[int] | None = None
    ) -> Iterator[tuple[int, list[Row[PodValues]]]]:
        """For each pod that lived in the span, in order: when it came, and its rows up to the span's end.

        With `having`, it may leave out the pods whose history has none of those texts.
        """
        chosen = select(objects.c.id).where(*object_filter._replace(node=None).conditions(source))
        if object_filter.node is not None:
            node = digest(source.cluster, object_filter.node)
            number = select(as_type(texts.c.id, Text)).filter_by(digest=node)
            chosen = chosen.where(objects.c.node == number.scalar_subquery())
        query = _PODS.where(
            objects.c.added < span.end,
            or_(objects.c.deleted.is_(None), objects.c.deleted >= span.start),
            # This way they are read in the order in which they lie, and not in that of an index.
            objects.c.id.in_(chosen.correlate(None)),
        )
        with self._store.reading() as connection:
            ids = [object_id for _, object_id in sorted(_arrivals(connection, query, having))]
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

    def with_words(
        self, source: Source, span: Interval, object_filter: ObjectFilter, words: Sequence[str]
    ) -> Iterator[Row[PodValues]]:
        """The rows in force during the span, of at least the pods whose reason has had the words."""
        if not (numbers := self._saying(tuple(words))):
            return
        for _, rows in self._histories(source, span, object_filter, numbers):
            yield from rows[max(sum(row.time <= span.start for row in rows) - 1, 0) :]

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


def _texts_saying(store: Store, words: Sequence[str]) -> set[int]:
    """The ids of the pods' values that have the words in their reason, and not only in labels or images."""
    # Only a pod's values start this way.
    candidates = select(texts.c.id, texts.c.text).where(
        texts.c.text.like("[null,%"), texts.c.text.icontains(plain_stretch(words))
    )
    with store.reading() as connection:
        return {number for number, text in fetch_rows(connection, candidates) if _says(text, words)}


def _says(text: str, words: Sequence[str]) -> bool:
    if not ((values := _values(text)) and values.reason):
        return False
    return has_words(joined(": ", values.reason, values.detail), words)


def _arrivals(connection: Connection, pods: Statement, having: Set[int] | None) -> Iterable[RawRow]:
    """When each pod was added, and its id."""
    query = pods.with_only_columns(objects.c.added, objects.c.id)
    if having is None:
        return fetch_rows(connection, query)
    lacks = {f"{number:x}" for number in having}.isdisjoint
    pages = fetch_pages(connection, query.add_columns(pod_histories.c.history))
    return [(added, pod) for page in pages for added, pod, history in page if not lacks(history.split(","))]


def _decoded(
    entry: Entry, known: Mapping[int | None, str | None]
) -> tuple[Event, str, PodValues | None, str]:
    event, node = STORED_EVENTS[entry.event], known[entry.node or None]
    if not (values := _values(known[entry.values] or "")):
        return event if event is Event.DELETED else Event.UNOBSERVED, "{}", None, node or ""
    if entry.restarts:
        values = values._replace(restarts=entry.restarts, lastExitAt=entry.exited * SECOND or None)
    return event, values.labels, None if event is Event.DELETED else values._replace(node=node), node or ""


@lru_cache(maxsize=512)
def _values(text: str) -> PodValues | None:
    """None if a damaged store has lost the text."""
    try:
        return from_json(text, PodValues)
    except DecodeError:
        return None
