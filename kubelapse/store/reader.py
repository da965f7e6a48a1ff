"""Reads changes and observed time, in short pages, as they stood when the reader was made."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, case, func, or_, select, tuple_

from kubelapse.model.datasets import DATASETS, WORKLOAD_DATASETS
from kubelapse.model.fields import Dataset, Kind
from kubelapse.model.observations import Resource
from kubelapse.model.rows import Event, Row, Workload
from kubelapse.model.times import FOREVER, Clock, wall_clock
from kubelapse.store.database import Store
from kubelapse.store.lease import live_holder
from kubelapse.store.schema import STORED_EVENTS, changes, clusters, objects, observed, resources, texts
from kubelapse.store.texts import TextsById, digest

_PAGE = 5000
_OBJECT_COLUMNS = (objects.c.resource_id, objects.c.namespace, objects.c.name, objects.c.uid, objects.c.node)
# Where the dataset's fields start in a fetched row: after those, and object_id, time and event.
_FIRST_FIELD = len(_OBJECT_COLUMNS) + 3


class Cluster(NamedTuple):
    name: str
    sealed: int
    is_recording: bool


class Source(NamedTuple):
    """One resource of one cluster."""

    id: int
    cluster: str
    resource: Resource

    def workload(self, namespace: str, name: str) -> Workload:
        return Workload(self.cluster, namespace, self.resource.group, self.resource.kind, name)


class Observed(NamedTuple):
    """An interval. `until` is FOREVER if it has not ended by the reader's `now`."""

    namespace: str
    since: int
    until: int


class Among(NamedTuple):
    """Which objects to read. `unless` is a text field and values of it to skip, for `latest` only."""

    namespaces: Sequence[str] = ()
    name: str | None = None
    node: str | None = None
    unless: tuple[str, Sequence[str]] | None = None


ALL = Among()


class Reader:
    """Later commits only add to the time after a cluster's seal, so ignoring that gives a snapshot."""

    def __init__(self, store: Store, clock: Clock = wall_clock) -> None:
        self.store = store
        self._texts = TextsById()
        with store.reading() as connection:
            stored = {row.id: row for row in connection.execute(select(clusters))}
            self.sources = {
                row.id: Source(
                    row.id,
                    stored[row.cluster_id].name,
                    Resource(row.dataset, row.api_group, row.kind, row.plural),
                )
                for row in connection.execute(select(resources))
            }
        now = clock()
        self.clusters = {
            row.name: Cluster(row.name, row.sealed, bool(live_holder(row, now))) for row in stored.values()
        }
        # The store's time never runs backwards, though the clock may.
        self.now = max([now, *(cluster.sealed for cluster in self.clusters.values())])

    def knows(self, source: Source, namespace: str, name: str) -> bool:
        query = select(objects.c.id).filter_by(resource_id=source.id, namespace=namespace, name=name).limit(1)
        with self.store.reading() as connection:
            return connection.scalar(query) is not None

    def namespaces(self) -> list[str]:
        datasets = {dataset.name for dataset in WORKLOAD_DATASETS}
        sources = (source.id for source in self.sources.values() if source.resource.dataset in datasets)
        named = select(objects.c.namespace).where(objects.c.resource_id.in_(sources)).distinct()
        with self.store.reading() as connection:
            return sorted(name for name in connection.scalars(named) if name)

    def workloads(self, source: Source, since: int) -> set[Workload]:
        """Those that have existed at any time from `since` on."""
        query = select(objects.c.namespace, objects.c.name).filter_by(resource_id=source.id)
        query = query.where(or_(objects.c.deleted.is_(None), objects.c.deleted >= since))
        with self.store.reading() as connection:
            return {source.workload(namespace, name) for namespace, name in connection.execute(query)}

    def time_lived(self, sources: Sequence[Source], since: int, until: int, among: Among) -> int:
        """The objects' lifetimes within the range, added up."""
        start = case((objects.c.added > since, objects.c.added), else_=since)
        end = case((objects.c.deleted < until, objects.c.deleted), else_=until)
        query = select(func.sum(end - start)).where(
            objects.c.resource_id.in_(source.id for source in sources), end > start, *_conditions(among)
        )
        with self.store.reading() as connection:
            return int(connection.scalar(query) or 0)

    def observed(self, source: Source, since: int, until: int) -> list[Observed]:
        """The intervals that touch the range, oldest first."""
        cluster = self.clusters[source.cluster]
        query = (
            select(observed.c.namespace, observed.c.since, observed.c.until)
            .filter_by(resource_id=source.id)
            .where(observed.c.since < min(until, cluster.sealed))
            .where(or_(observed.c.until.is_(None), observed.c.until >= since))
        )
        with self.store.reading() as connection:
            rows = connection.execute(query).all()
        found = [Observed(namespace, start, self._end(cluster, end)) for namespace, start, end in rows]
        return sorted((one for one in found if one.until >= since), key=lambda one: one.since)

    def _end(self, cluster: Cluster, until: int | None) -> int:
        if cluster.is_recording:
            # Past the seal, the recorder may yet extend it.
            return until if until is not None and until < cluster.sealed else FOREVER
        if until is None:
            return cluster.sealed
        return until if until <= self.now else FOREVER

    def latest(self, source: Source, before: int, among: Among = ALL) -> Iterator[Row[Any]]:
        """The last change of each object that was alive just before `before`, observed then or not."""
        before = min(before, self.clusters[source.cluster].sealed)
        dataset = DATASETS[source.resource.dataset]
        table = changes[dataset.name]
        earlier = table.alias()
        last_time = select(func.max(earlier.c.time)).where(
            earlier.c.object_id == objects.c.id, earlier.c.time < before
        )
        query = _rows_query(dataset).where(
            objects.c.resource_id == source.id,
            objects.c.added < before,
            or_(objects.c.deleted.is_(None), objects.c.deleted >= before),
            table.c.time == last_time.scalar_subquery(),
            *_conditions(among),
        )
        if among.unless:
            field, usual = among.unless
            numbers = select(texts.c.id).where(texts.c.digest.in_(digest(text) for text in usual))
            query = query.where(table.c[field].not_in(numbers))
        key = (
            (objects.c.id,)
            if among.node or among.name
            else (objects.c.namespace, objects.c.name, objects.c.id)
        )
        return self._pages(dataset, query, key)

    def previous(self, dataset: Dataset[Any], row: Row[Any]) -> Row[Any]:
        """The stored row before a change."""
        table = changes[dataset.name]
        query = _rows_query(dataset).where(table.c.object_id == row.life, table.c.time < row.time)
        with self.store.reading() as connection:
            page = connection.execute(query.order_by(table.c.time.desc()).limit(1)).all()
            return self._decode(connection, dataset, page)[0]

    def changes(
        self,
        sources: Sequence[Source],
        since: int,
        until: int,
        among: Among = ALL,
        *,
        newest_first: bool = False,
    ) -> Iterator[Row[Any]]:
        """Stored changes in time order. The sources all feed one dataset."""
        if not sources:
            return
        dataset = DATASETS[sources[0].resource.dataset]
        table = changes[dataset.name]
        sealed = {source.cluster: self.clusters[source.cluster].sealed for source in sources}
        # One object's changes are found through its name. For many, adding zero keeps SQLite off
        # that index, which would have it sort the whole range again for every page.
        resource_id = objects.c.resource_id if among.name or among.node else objects.c.resource_id + 0
        query = _rows_query(dataset).where(
            resource_id.in_(source.id for source in sources), *_conditions(among)
        )
        until = min(until, max(sealed.values()))
        start, end = table.c.time >= since, table.c.time < until
        if newest_first:
            start, end = end, start
        key = (table.c.time, table.c.object_id)
        for row in self._pages(dataset, query.where(end), key, start, newest_first):
            if row.time < sealed[row.workload.cluster]:
                yield row

    def _pages(
        self,
        dataset: Dataset[Any],
        query: Select[Any],
        key: Sequence[ColumnElement[Any]],
        start: ColumnElement[bool] | None = None,
        descending: bool = False,
    ) -> Iterator[Row[Any]]:
        """`start` bounds the first page only: left in, SQLite might seek to it and not to the key."""
        query = query.add_columns(*(column.label(None) for column in key))
        query = query.order_by(*(column.desc() if descending else column for column in key)).limit(_PAGE)
        page_query = query if start is None else query.where(start)
        while True:
            with self.store.reading() as connection:
                page = connection.execute(page_query).all()
                rows = self._decode(connection, dataset, page)
            yield from rows
            if len(page) < _PAGE:
                return
            reached = tuple(page[-1][-len(key) :])
            page_query = query.where(tuple_(*key) < reached if descending else tuple_(*key) > reached)

    def _decode(self, connection: Connection, dataset: Dataset[Any], page: Sequence[Any]) -> list[Row[Any]]:
        if not page:
            return []
        columns: list[Any] = list(zip(*page, strict=True))
        fields = dict(zip(dataset.fields, columns[_FIRST_FIELD:], strict=False))
        text_fields = [field.name for field in dataset.fields.values() if field.kind is Kind.TEXT]
        known = self._texts.of(connection, set().union(*(fields[name] for name in text_fields)))
        for name in text_fields:
            fields[name] = [known[number] for number in fields[name]]
        for name in (field.name for field in dataset.fields.values() if field.kind is Kind.FLAG):
            fields[name] = [None if number is None else bool(number) for number in fields[name]]
        rows = []
        workloads: dict[tuple[int, str, str], Workload] = {}
        for resource_id, namespace, name, uid, node, life, time, event, labels, values in zip(
            *columns[:_FIRST_FIELD],
            fields["labels"],
            map(dataset.values_type, *fields.values()),
            strict=True,
        ):
            if not (workload := workloads.get(key := (resource_id, namespace, name))):
                workload = workloads[key] = self.sources[resource_id].workload(namespace, name)
            event = STORED_EVENTS[event]
            rows.append(
                Row(
                    time, workload, life, uid, event, labels, None if event is Event.DELETED else values, node
                )
            )
        return rows


def _rows_query(dataset: Dataset[Any]) -> Select[Any]:
    table = changes[dataset.name]
    return select(*_OBJECT_COLUMNS, *table.c).join_from(objects, table, table.c.object_id == objects.c.id)


def _conditions(among: Among) -> Iterator[ColumnElement[bool]]:
    if among.namespaces:
        yield objects.c.namespace.in_(among.namespaces)
    if among.name is not None:
        yield objects.c.name == among.name
    if among.node is not None:
        yield objects.c.node == among.node
