"""Which workloads' pods have had which reasons, so that a search need not go through every pod.

It only says where to look, and can be made again from the pods' histories.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, cast

from sqlalchemy import Connection, delete, or_, select

from kubelapse.base.intervals import Interval
from kubelapse.base.times import FOREVER
from kubelapse.base.words import has_words, plain_stretch, storable
from kubelapse.model.datasets.pod import PodValues
from kubelapse.model.pipeline.batch import NewRow
from kubelapse.model.rows import Event
from kubelapse.model.workload import Workload
from kubelapse.store.bulk import execute_for_each, fetch_rows, one_of, pages_of
from kubelapse.store.decoding import Lookups, Source
from kubelapse.store.pod_histories import Entry, entries, last_entry, unpacked
from kubelapse.store.schema import STORED_EVENTS, objects, pod_histories, reason_index

_ADD = """
    INSERT INTO reason_index (resource_id, namespace, name, words, since, until, pods)
    VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (resource_id, namespace, name, words) DO UPDATE SET
    since = CASE WHEN excluded.since < reason_index.since THEN excluded.since ELSE reason_index.since END,
    until = CASE WHEN excluded.until > reason_index.until THEN excluded.until ELSE reason_index.until END,
    pods = reason_index.pods + excluded.pods
"""


class _Step(NamedTuple):
    """A pod goes from one reason to another. Either is empty for none."""

    # Its resource's id, its namespace and its name.
    workload: tuple[int, str, str]
    time: int
    before: str
    after: str


def note(connection: Connection, resource_id: int, object_ids: Sequence[int], rows: Sequence[NewRow]) -> None:
    """Call this before the rows are appended to their pods' histories."""
    stored = fetch_rows(
        connection, select(pod_histories).where(one_of(pod_histories.c.object_id, object_ids))
    )
    last = {pod: last_entry(history) for pod, history in stored}
    texts = Lookups().texts(connection, {entry.values for entry in last.values()})
    held = {pod: _reason_in(entry, texts) for pod, entry in last.items()}
    steps = []
    for pod, row in zip(object_ids, rows, strict=True):
        workload = resource_id, row.record.namespace, row.record.name
        after = "" if row.event is Event.DELETED else cast("PodValues", row.record.values).reason_in_words
        steps.append(_Step(workload, row.time, held.get(pod, ""), after))
        held[pod] = after
    _add(connection, steps)


def rebuild(connection: Connection) -> None:
    connection.execute(delete(reason_index))
    for page in pages_of(connection, pod_histories):
        _add(connection, _steps_of(connection, {pod: entries(history) for pod, history in page}))


def _steps_of(connection: Connection, histories: Mapping[int, list[Entry]]) -> Iterator[_Step]:
    texts = Lookups().texts(connection, {entry.values for own in histories.values() for entry in own})
    pods = select(*objects.c["id", "added", "resource_id", "namespace", "name"])
    for pod, added, *workload in fetch_rows(connection, pods.where(one_of(objects.c.id, histories))):
        before = ""
        for entry in histories[pod]:
            after = _reason_in(entry, texts)
            yield _Step(tuple(workload), added + entry.offset, before, after)
            before = after


def _reason_in(entry: Entry, texts: Mapping[int | None, str | None]) -> str:
    values = STORED_EVENTS[entry.event] is not Event.DELETED and unpacked(texts[entry.values] or "")
    return values.reason_in_words if values else ""


def _add(connection: Connection, steps: Iterable[_Step]) -> None:
    totals: dict[tuple[int, str, str, str], tuple[int, int, int]] = {}
    for workload, time, before, after in steps:
        for words, change in ((before, -1), (after, 1)):
            if words and before != after:
                since, until, pods = totals.get(key := (*workload, storable(words)), (time, time, 0))
                totals[key] = min(since, time), max(until, time), pods + change
    execute_for_each(connection, _ADD, [(*key, *total) for key, total in totals.items()])


def look_up(
    connection: Connection, source: Source, span: Interval, words: Sequence[str]
) -> dict[Workload, Interval]:
    """The workloads whose pods may have had a reason with the words, and in which part of the span."""
    index = reason_index.c
    query = select(*index["namespace", "name", "words", "since", "until", "pods"]).where(
        index.resource_id == source.id,
        index.since < span.end,
        or_(index.until > span.start, index.pods != 0),
        index.words.icontains(plain_stretch(words)),
    )
    if source.namespaces is not None:
        query = query.where(index.namespace.in_(source.namespaces))
    found: dict[Workload, Interval] = {}
    for namespace, name, text, since, until, pods in fetch_rows(connection, query):
        if has_words(text, words):
            workload, end = source.workload(namespace, name), FOREVER if pods else until
            known = found.get(workload, (since, end))
            found[workload] = Interval(
                max(min(since, known[0]), span.start), min(max(end, known[1]), span.end)
            )
    return found
