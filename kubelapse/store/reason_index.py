"""Which workloads' pods have had which reasons, so that a search need not go through every pod.

It only says where to look, and can be made again from the pods' histories.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import blake2b
from typing import NamedTuple, cast

from sqlalchemy import Connection, delete, or_, select

from kubelapse.base.intervals import Interval
from kubelapse.base.json_text import to_json
from kubelapse.base.labels import Selector, selects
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
    INSERT INTO reason_index (resource_id, digest, namespace, name, words, labels, since, until, pods)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (resource_id, digest) DO UPDATE SET
    since = CASE WHEN excluded.since < reason_index.since THEN excluded.since ELSE reason_index.since END,
    until = CASE WHEN excluded.until > reason_index.until THEN excluded.until ELSE reason_index.until END,
    pods = reason_index.pods + excluded.pods
"""


class _Step(NamedTuple):
    """A pod goes from some values to others. It has none before it comes and after it goes."""

    resource_id: int
    namespace: str
    workload: str
    time: int
    before: PodValues | None
    after: PodValues | None


def note(connection: Connection, resource_id: int, object_ids: Sequence[int], rows: Sequence[NewRow]) -> None:
    """Call this before the rows are appended to their pods' histories."""
    query = select(pod_histories).where(one_of(pod_histories.c.object_id, object_ids))
    last = {pod: last_entry(history) for pod, history in fetch_rows(connection, query)}
    texts = Lookups().texts(connection, {entry.values for entry in last.values()})
    held, steps = {pod: _values_of(entry, texts) for pod, entry in last.items()}, []
    for pod, row in zip(object_ids, rows, strict=True):
        after = None if row.event is Event.DELETED else cast("PodValues", row.record.values)
        steps.append(
            _Step(resource_id, row.record.namespace, row.record.name, row.time, held.get(pod), after)
        )
        held[pod] = after
    _add(connection, steps)


def rebuild(connection: Connection) -> None:
    connection.execute(delete(reason_index))
    for page in pages_of(connection, pod_histories):
        _add(connection, _steps_of(connection, {pod: entries(history) for pod, history in page}))


def _steps_of(connection: Connection, histories: Mapping[int, list[Entry]]) -> Iterator[_Step]:
    texts = Lookups().texts(connection, {entry.values for own in histories.values() for entry in own})
    pods = select(*objects.c["id", "added", "resource_id", "namespace", "name"])
    for pod, added, resource_id, namespace, name in fetch_rows(
        connection, pods.where(one_of(objects.c.id, histories))
    ):
        before = None
        for entry in histories[pod]:
            after = _values_of(entry, texts)
            yield _Step(resource_id, namespace, name, added + entry.offset, before, after)
            before = after


def _values_of(entry: Entry, texts: Mapping[int | None, str | None]) -> PodValues | None:
    return None if STORED_EVENTS[entry.event] is Event.DELETED else unpacked(texts[entry.values] or "")


def _add(connection: Connection, steps: Iterable[_Step]) -> None:
    totals: dict[tuple[int, tuple[str, ...]], tuple[int, int, int]] = {}
    for resource_id, namespace, workload, time, before, after in steps:
        for values, change in ((before, -1), (after, 1)):
            if values and values.reason:
                key = resource_id, (namespace, workload, storable(values.reason_in_words), values.labels)
                since, until, pods = totals.get(key, (time, time, 0))
                totals[key] = min(since, time), max(until, time), pods + change
    rows = [
        (resource_id, blake2b(to_json(texts).encode(), digest_size=16).digest(), *texts, *total)
        for (resource_id, texts), total in totals.items()
    ]
    execute_for_each(connection, _ADD, rows)


def look_up(
    connection: Connection, source: Source, span: Interval, words: Sequence[str], selector: Selector
) -> dict[Workload, Interval]:
    """The workloads whose pods may have had a reason with the words, and in which part of the span."""
    index = reason_index.c
    query = select(*index["namespace", "name", "words", "labels", "since", "until", "pods"]).where(
        index.resource_id == source.id,
        index.since < span.end,
        or_(index.until > span.start, index.pods != 0),
        index.words.icontains(plain_stretch(words)),
    )
    if source.namespaces is not None:
        query = query.where(index.namespace.in_(source.namespaces))
    found: dict[Workload, Interval] = {}
    for namespace, name, text, labels, since, until, pods in fetch_rows(connection, query):
        if has_words(text, words) and (not selector or selects(selector, labels)):
            start, end = max(since, span.start), span.end if pods else min(until, span.end)
            other = found.get(workload := source.workload(namespace, name), (start, end))
            found[workload] = Interval(min(start, other[0]), max(end, other[1]))
    return found
