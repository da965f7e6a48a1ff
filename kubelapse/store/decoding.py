"""Turns fetched change rows, which hold only numbers, into rows for readers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import Connection, bindparam, select

from kubelapse.model.fields import Dataset, Kind
from kubelapse.model.observations import Resource
from kubelapse.model.rows import Event, Row, Workload
from kubelapse.store.bulk import fetch_rows
from kubelapse.store.schema import STORED_EVENTS, objects
from kubelapse.store.texts import TextsById, chunks

T = TypeVar("T")

_DELETED = STORED_EVENTS.index(Event.DELETED)
_REMEMBERED = 30_000
_OBJECTS = select(*objects.c["id", "resource_id", "namespace", "name", "uid", "node"]).where(
    objects.c.id.in_(bindparam("ids", expanding=True))
)


class Source(NamedTuple):
    """One resource of one cluster."""

    id: int
    cluster: str
    resource: Resource

    def workload(self, namespace: str, name: str) -> Workload:
        return Workload(self.cluster, namespace, self.resource.group, self.resource.kind, name)


class Decoder:
    """Works a column at a time, which keeps the loops out of Python."""

    def __init__(self, sources: Mapping[int, Source]) -> None:
        self._sources = sources
        self._texts = TextsById()
        self._objects: dict[int, tuple[Workload, str, str]] = {}

    def rows(
        self, connection: Connection, dataset: Dataset[Any], page: Sequence[tuple[Any, ...]]
    ) -> list[Row[Any]]:
        """The page has the columns of the dataset's table, and may have more after them."""
        if not page:
            return []
        lives, times, numbers, *columns = zip(*page, strict=True)
        fields = self._fields(connection, dataset, dict(zip(dataset.fields, columns, strict=False)))
        workloads, uids, nodes = zip(*self.objects(connection, lives), strict=True)
        # tuple.__new__ skips the named tuples' constructors, which are written in Python.
        states: list[Any] = list(
            map(tuple.__new__, repeat(dataset.values_type), zip(*fields.values(), strict=True))
        )
        if _DELETED in numbers:
            states = [
                None if number == _DELETED else one for number, one in zip(numbers, states, strict=True)
            ]
        events = map(STORED_EVENTS.__getitem__, numbers)
        lines = zip(times, workloads, lives, uids, events, fields["labels"], states, nodes, strict=True)
        return list(map(tuple.__new__, repeat(Row), lines))

    def picked(
        self,
        connection: Connection,
        dataset: Dataset[Any],
        fields: Sequence[str],
        pick: Callable[..., T],
        lines: Sequence[tuple[Any, ...]],
    ) -> Iterable[T | None]:
        """Each line is an event and the fields. Most repeat, and are decoded once."""
        if not lines:
            return ()
        distinct = list(set(lines))
        events, *columns = zip(*distinct, strict=True)
        decoded = self._fields(connection, dataset, dict(zip(fields, columns, strict=True)))
        meanings = {
            line: None if event == _DELETED else pick(*values)
            for line, event, *values in zip(distinct, events, *decoded.values(), strict=True)
        }
        return map(meanings.__getitem__, lines)

    def _fields(
        self, connection: Connection, dataset: Dataset[Any], columns: dict[str, Any]
    ) -> dict[str, Any]:
        kinds = {name: dataset.fields[name].kind for name in columns}
        texts = self._texts.of(
            connection, set().union(*(columns[name] for name in columns if kinds[name] is Kind.TEXT))
        )
        meanings: dict[Kind, Mapping[Any, Any]] = {
            Kind.TEXT: texts,
            Kind.FLAG: {None: None, 0: False, 1: True},
        }
        return {
            name: list(map(meanings[kinds[name]].__getitem__, column)) if kinds[name] in meanings else column
            for name, column in columns.items()
        }

    def objects(self, connection: Connection, lives: Sequence[int]) -> list[tuple[Workload, str, str]]:
        """The workload, uid and node of each."""
        if len(self._objects) > _REMEMBERED:
            self._objects = {}
        known = self._objects
        for chunk in chunks(list(set(lives).difference(known))):
            for life, source, namespace, name, uid, node in fetch_rows(connection, _OBJECTS, ids=chunk):
                known[life] = (self._sources[source].workload(namespace, name), uid, node)
        return list(map(known.__getitem__, lives))
