"""Stores pods. They are many and short-lived, so each has one row and not one for each change.

A history is a list of entries, each ended by a semicolon. An entry has four hexadecimal numbers: the ms since
the pod was added, its event, the text that holds its values but for the node, and the text of the node.
Pods of one workload pass through the same values, and so share those texts. To keep that so, a pod that has
restarted has its count, and the second of its last exit, as two more numbers.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple, cast

from msgspec import DecodeError
from sqlalchemy import Connection, func, select, update

from kubelapse.base.json_text import from_json, to_json
from kubelapse.base.times import SECOND
from kubelapse.model.datasets.pod import PodValues, pod_key
from kubelapse.model.pipeline.batch import NewRow
from kubelapse.model.records import Record
from kubelapse.model.rows import Event
from kubelapse.store.bulk import RawRow, execute_for_each, fetch_rows, insert_rows, one_of
from kubelapse.store.schema import STORED_EVENTS, objects, pod_histories
from kubelapse.store.texts import TextIds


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


def last_entry(history: str) -> Entry:
    return entries(history[history.rfind(";", 0, -1) + 1 :])[0]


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


@lru_cache(maxsize=512)
def unpacked(text: str) -> PodValues | None:
    """None if a damaged store has lost the text."""
    try:
        return from_json(text, PodValues)
    except DecodeError:
        return None
