"""Turns fetched change rows, which hold only numbers, into rows for readers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import Connection, select

from kubelapse.model.datasets import DATASETS
from kubelapse.model.fields import Dataset, Kind
from kubelapse.model.observations import Resource
from kubelapse.model.rows import Event, Row, Workload
from kubelapse.store.bulk import fetch_rows, one_of
from kubelapse.store.schema import STORED_EVENTS, objects, texts

T = TypeVar("T")

_DELETED = STORED_EVENTS.index(Event.DELETED)
_OBJECTS = select(*objects.c["id", "resource_id", "namespace", "name", "uid", "node"])
_TEXTS = select(texts.c.id, texts.c.text)

# An object's workload, uid and node.
Identity = tuple[Workload, str, str]


class Source(NamedTuple):
    """One resource of one cluster."""

    id: int
    cluster: str
    resource: Resource

    @property
    def dataset(self) -> Dataset[Any]:
        return DATASETS[self.resource.dataset]

    def workload(self, namespace: str, name: str) -> Workload:
        return Workload(self.cluster, namespace, self.resource.group, self.resource.kind, name)


class Lookups:
    """The texts and objects that numbers stand for. Threads may share it."""

    def __init__(self, most: int = 30_000) -> None:
        self._most = most
        self._texts: dict[int | None, str | None] = {None: None}
        self._objects: dict[int, Identity] = {}

    def texts(self, connection: Connection, wanted: set[int | None]) -> Mapping[int | None, str | None]:
        if len(self._texts) > self._most:
            self._texts = {None: None}
        known = self._texts
        if new := [number for number in wanted if number not in known]:
            known.update(fetch_rows(connection, _TEXTS.where(one_of(texts.c.id, new))))
        return known

    def objects(
        self, connection: Connection, sources: Mapping[int, Source], wanted: Iterable[int]
    ) -> Mapping[int, Identity]:
        if len(self._objects) > self._most:
            self._objects = {}
        known = self._objects
        if new := {life for life in wanted if life not in known}:
            found = fetch_rows(connection, _OBJECTS.where(one_of(objects.c.id, new)))
            for life, source, namespace, name, uid, node in found:
                known[life] = (sources[source].workload(namespace, name), uid, node)
        return known


class Decoder:
    """Works a column at a time, which keeps the loops out of Python."""

    def __init__(self, sources: Mapping[int, Source], lookups: Lookups) -> None:
        self._sources = sources
        self._lookups = lookups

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
        numbers = set().union(*(columns[name] for name in columns if kinds[name] is Kind.TEXT))
        meanings: dict[Kind, Mapping[Any, Any]] = {
            Kind.TEXT: self._lookups.texts(connection, numbers),
            Kind.FLAG: {None: None, 0: False, 1: True},
        }
        return {
            name: list(map(meanings[kinds[name]].__getitem__, column)) if kinds[name] in meanings else column
            for name, column in columns.items()
        }

    def objects(self, connection: Connection, lives: Sequence[int]) -> Iterable[Identity]:
        return map(self._lookups.objects(connection, self._sources, lives).__getitem__, lives)
