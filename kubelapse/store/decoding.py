"""Turns fetched change rows, which hold only numbers, into rows for readers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import repeat
from typing import Generic, NamedTuple, TypeVar, cast

from sqlalchemy import Connection, select

from kubelapse.model.datasets.catalog import DATASETS
from kubelapse.model.datasets.fields import Dataset, Kind, StoredV, Values
from kubelapse.model.datasets.incident import INCIDENTS, IncidentValues
from kubelapse.model.records import Resource
from kubelapse.model.rows import Event, Row
from kubelapse.model.workload import Workload
from kubelapse.store.bulk import RawRow, fetch_rows, id_list, one_of_ids
from kubelapse.store.schema import LOST_TEXT, STORED_EVENTS, objects, texts

T = TypeVar("T")

_DELETED = STORED_EVENTS.index(Event.DELETED)
_OBJECTS = select(*objects.c["id", "resource_id", "namespace", "name", "uid", "node"]).where(
    one_of_ids(objects.c.id)
)
_TEXTS = select(texts.c.id, texts.c.text).where(one_of_ids(texts.c.id))

# An object's workload, uid and node.
Identity = tuple[Workload, str, str]


class Source(NamedTuple, Generic[StoredV]):
    """One resource of one cluster."""

    id: int
    cluster: str
    resource: Resource
    # The only namespaces that may be read of it, or of nodes the only names. None allows all.
    namespaces: tuple[str, ...] | None = None
    # Namespaces whose objects may be read only if they were added from that time on.
    remade: tuple[tuple[str, int], ...] = ()

    @property
    def dataset(self) -> Dataset[StoredV]:
        return cast("Dataset[StoredV]", DATASETS[self.resource.dataset])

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
        if new := wanted.difference(known):
            found: dict[int | None, str] = dict(fetch_rows(connection, _TEXTS, ids=id_list(new)))
            # One that a damaged store has lost reads as unknown.
            known.update(dict.fromkeys(new) | {key: text for key, text in found.items() if text != LOST_TEXT})
        return known

    def objects(
        self, connection: Connection, sources: Mapping[int, Source], wanted: Iterable[int]
    ) -> Mapping[int, Identity]:
        if len(self._objects) > self._most:
            self._objects = {}
        known = self._objects
        if new := set(wanted).difference(known):
            found = fetch_rows(connection, _OBJECTS, ids=id_list(new))
            for object_id, source, namespace, name, uid, node in found:
                known[object_id] = (sources[source].workload(namespace, name), uid, node)
        return known


class Decoder:
    """Turns fetched rows into `Row`s. It works a column at a time, which keeps the loops out of Python."""

    def __init__(
        self,
        sources: Mapping[int, Source],
        lookups: Lookups,
        narrow: Callable[[str, IncidentValues], IncidentValues] | None,
    ) -> None:
        """`narrow` gives the caller's part of an incident in a cluster."""
        self._narrow = narrow
        self._sources = sources
        self._lookups = lookups

    def rows(
        self, connection: Connection, dataset: Dataset[StoredV], page: Sequence[RawRow]
    ) -> list[Row[StoredV]]:
        """Decodes a page that has the columns of the dataset's table, and perhaps more after them."""
        if not page:
            return []
        object_ids, times, numbers, *columns = zip(*page, strict=True)
        fields = self.fields(connection, dataset, dict(zip(dataset.fields, columns, strict=False)))
        workloads, uids, nodes = zip(*self.objects(connection, object_ids), strict=True)
        # tuple.__new__ skips the named tuples' constructors, which are written in Python.
        states: list[Values | None] = list(
            map(tuple.__new__, repeat(dataset.values_type), zip(*fields.values(), strict=True))
        )
        if _DELETED in numbers:
            states = [
                None if number == _DELETED else state for number, state in zip(numbers, states, strict=True)
            ]
        if dataset.name == INCIDENTS.name and self._narrow:
            states = [
                self._narrow(workload.cluster, cast("IncidentValues", state))
                for workload, state in zip(workloads, states, strict=True)
            ]
        events = map(STORED_EVENTS.__getitem__, numbers)
        lines = zip(times, workloads, object_ids, uids, events, fields["labels"], states, nodes, strict=True)
        return cast("list[Row[StoredV]]", list(map(tuple.__new__, repeat(Row), lines)))

    def picked(
        self,
        connection: Connection,
        dataset: Dataset,
        fields: Sequence[str],
        pick: Callable[..., T],
        columns: Sequence[Sequence[int | None]],
    ) -> Iterable[T | None]:
        """`pick(*fields)` for each row of the columns, which are the event and those fields.

        Equal rows are decoded once.
        """
        distinct = list(set(zip(*columns, strict=True)))
        events, *stored = zip(*distinct, strict=True)
        decoded = self.fields(connection, dataset, dict(zip(fields, stored, strict=True)))
        meanings = {
            line: None if event == _DELETED else pick(*values)
            for line, event, *values in zip(distinct, events, *decoded.values(), strict=True)
        }
        return map(meanings.__getitem__, zip(*columns, strict=True))

    def fields(
        self, connection: Connection, dataset: Dataset, columns: dict[str, RawRow]
    ) -> dict[str, Sequence[object]]:
        """Each column of stored numbers as the values that they stand for."""
        # Many columns are empty throughout, and mean what they hold.
        kinds = {
            name: dataset.fields[name].kind
            for name, column in columns.items()
            if column[0] is not None or column.count(None) < len(column)
        }
        numbers = set().union(*(columns[name] for name in kinds if kinds[name] is Kind.TEXT))
        meanings: dict[Kind, Mapping[int | None, object]] = {
            Kind.TEXT: self.texts(connection, numbers),
            Kind.FLAG: {None: None, 0: False, 1: True},
        }
        decoded: dict[str, Sequence[object]] = {
            name: list(map(meanings[kinds[name]].__getitem__, column))
            if kinds.get(name) in meanings
            else column
            for name, column in columns.items()
        }
        if None in decoded.get("labels", ()):
            decoded["labels"] = [labels or "{}" for labels in decoded["labels"]]
        return decoded

    def texts(self, connection: Connection, numbers: set[int | None]) -> Mapping[int | None, str | None]:
        return self._lookups.texts(connection, numbers)

    def objects(self, connection: Connection, object_ids: Sequence[int]) -> Iterable[Identity]:
        return map(self._lookups.objects(connection, self._sources, object_ids).__getitem__, object_ids)
