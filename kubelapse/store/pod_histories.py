"""Stores and reads pods. They are many and short-lived, so each has one row and not one for each change.

A history is a list of entries, each ended by a semicolon. An entry has four hexadecimal numbers: the ms since
the pod was added, its event, the text that holds its values but for the node, and the text of the node.
Pods of one workload pass through the same values, and so share those texts. To keep that so, a pod that has
restarted has its count, and the second of its last exit, as two more numbers.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, cast

from msgspec import DecodeError
from sqlalchemy import ColumnElement, Connection, Text, false, func, or_, select, true, update
from sqlalchemy import cast as as_type

from kubelapse.base.chunks import chunks
from kubelapse.base.intervals import Interval
from kubelapse.base.json_text import from_json, to_json
from kubelapse.base.times import SECOND
from kubelapse.model.datasets.pod import PodState, PodValues, pod_key
from kubelapse.model.pipeline.batch import NewRow
from kubelapse.model.records import Record
from kubelapse.model.rows import Event, Row
from kubelapse.store.bulk import RawRow, execute_for_each, fetch_rows, insert_rows, one_of
from kubelapse.store.database import Store
from kubelapse.store.decoding import Lookups, Source
from kubelapse.store.queries import ObjectFilter
from kubelapse.store.schema import STORED_EVENTS, objects, pod_histories, texts
from kubelapse.store.texts import TextIds, digest

_PAGE = 2000
# With more matching texts than this, looking for each in a history takes longer than reading it.
_FEW_MATCHES = 200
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

    def _histories(
        self, source: Source, span: Interval, object_filter: ObjectFilter, *conditions: ColumnElement[bool]
    ) -> Iterator[tuple[int, list[Row[PodValues]]]]:
        """For each pod that lived in the span, in order: when it came, and its rows up to the span's end."""
        query = _PODS.where(
            objects.c.added < span.end,
            or_(objects.c.deleted.is_(None), objects.c.deleted >= span.start),
            *object_filter._replace(node=None).conditions(source),
            *conditions,
        )
        if object_filter.node is not None:
            number = select(as_type(texts.c.id, Text)).filter_by(
                digest=digest(source.cluster, object_filter.node)
            )
            query = query.where(objects.c.node == number.scalar_subquery())
        with self._store.reading() as connection:
            ids = [
                object_id
                for (object_id,) in fetch_rows(
                    connection, query.with_only_columns(objects.c.id).order_by(objects.c.added)
                )
            ]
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
        # A reason is the fourth value, and the three before it are never text of the cluster's.
        has_reason = or_(
            *(
                texts.c.text.like(f'[null,"{state}",{flag},"%')
                for state in PodState
                for flag in ("null", "true", "false")
            )
        )
        matching = select(texts.c.id).where(
            *(texts.c.text.icontains(word, autoescape=True) for word in words), has_reason
        )
        with self._store.reading() as connection:
            numbers = connection.scalars(matching.limit(_FEW_MATCHES + 1)).all()
        mentions = [pod_histories.c.history.contains(f",{number:x},") for number in numbers]
        is_candidate = or_(false(), *mentions) if len(numbers) <= _FEW_MATCHES else true()
        for _, rows in self._histories(source, span, object_filter, is_candidate):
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
