"""Commits one cluster's batches, under its lease."""

from collections import defaultdict
from collections.abc import Sequence
from sys import intern
from typing import Any

from sqlalchemy import Connection, bindparam, insert, select, update

from kubelapse.model.batch import Batch, Change, Interval, Stored
from kubelapse.model.datasets import DATASETS
from kubelapse.model.fields import Kind
from kubelapse.model.observations import Record, Resource, Scope
from kubelapse.model.rows import Event
from kubelapse.model.times import Clock
from kubelapse.store import lease as leases
from kubelapse.store.bulk import insert_rows
from kubelapse.store.database import Store
from kubelapse.store.problems import put_problem
from kubelapse.store.reader import Reader
from kubelapse.store.schema import STORED_EVENTS, changes, objects, observed, resources
from kubelapse.store.texts import TextIds, chunks

_ROWS_AT_ONCE = 2000


class Writer:
    """After a failed commit its ids no longer match the store: make a new one."""

    def __init__(self, store: Store, lease: leases.Lease, clock: Clock) -> None:
        self._store = store
        self._lease = lease
        self._clock = clock
        self._texts = TextIds(lease.cluster)
        self._resource_ids: dict[Resource, int] = {}
        self._object_ids: dict[Resource, dict[str, int]] = defaultdict(dict)

    def load(self, reader: Reader) -> Stored:
        stored, sealed = Stored(), self._lease.sealed
        for source in reader.sources.values():
            if source.cluster != self._lease.cluster:
                continue
            resource = source.resource
            self._resource_ids[resource] = source.id
            records, times, ids = (
                stored.records[resource],
                stored.times[resource],
                self._object_ids[resource],
            ) = {}, {}, {}
            for time, workload, life, uid, _, _, values, node in reader.latest(source, sealed):
                records[uid] = Record(uid, workload.namespace, workload.name, values, None, intern(node))
                times[uid], ids[uid] = time, life
            with self._store.reading() as connection:
                growing = select(observed).filter_by(resource_id=source.id).where(observed.c.until >= sealed)
                for row in connection.execute(growing):
                    stored.intervals[Scope(resource, row.namespace)] = Interval(row.since, row.until)
        return stored

    def commit(self, batch: Batch) -> None:
        with self._store.recording() as connection:
            leases.check(connection, self._lease, self._clock())
            if batch.changes:
                self._texts.begin(connection)
            by_resource = defaultdict(list)
            for change in batch.changes:
                by_resource[change.resource].append(change)
            for resource, its_changes in by_resource.items():
                for chunk in chunks(its_changes, _ROWS_AT_ONCE):
                    self._write_changes(connection, resource, chunk)
            for (scope, since), until in batch.intervals.items():
                self._write_interval(connection, scope, since, until)
            for report in batch.reports:
                put_problem(connection, self._lease.cluster, str(report.subject), report.trouble, report.time)
            leases.renew(connection, self._lease, batch.sealed, self._clock())

    def _resource_id(self, connection: Connection, resource: Resource) -> int:
        if resource not in self._resource_ids:
            added = insert(resources).values(
                cluster_id=self._lease.cluster_id,
                dataset=resource.dataset,
                api_group=resource.group,
                kind=resource.kind,
                plural=resource.plural,
            )
            self._resource_ids[resource] = connection.execute(added.returning(resources.c.id)).scalar_one()
        return self._resource_ids[resource]

    def _write_interval(self, connection: Connection, scope: Scope, since: int, until: int | None) -> None:
        key = {
            "resource_id": self._resource_id(connection, scope.resource),
            "namespace": scope.namespace,
            "since": since,
        }
        if not connection.execute(update(observed).filter_by(**key).values(until=until)).rowcount:
            connection.execute(insert(observed).values(**key, until=until))

    def _write_changes(self, connection: Connection, resource: Resource, batch: Sequence[Change]) -> None:
        dataset = DATASETS[resource.dataset]
        # The labels stay on a deletion, so that a selector still finds it.
        nothing = (None,) * (len(dataset.fields) - 1)
        lines = [
            (*nothing, record.values.labels) if event is Event.DELETED else record.values
            for _, event, _, record in batch
        ]
        columns: list[Sequence[Any]] = list(zip(*lines, strict=True))
        for index, field in enumerate(dataset.fields.values()):
            if field.kind is Kind.TEXT:
                ids = self._texts.of(connection, set(columns[index]) - {None})
                columns[index] = list(map(ids.get, columns[index]))
            elif field.kind is Kind.FLAG:
                columns[index] = [None if flag is None else int(flag) for flag in columns[index]]
        lives = self._write_lives(connection, resource, batch)
        times, events = [one.time for one in batch], [STORED_EVENTS.index(one.event) for one in batch]
        insert_rows(connection, changes[dataset.name], list(zip(lives, times, events, *columns, strict=True)))

    def _write_lives(self, connection: Connection, resource: Resource, batch: Sequence[Change]) -> list[int]:
        """Begins and ends the objects' lives, and returns the one that each change belongs to."""
        resource_id = self._resource_id(connection, resource)
        added: list[dict[str, Any]] = [
            {
                "resource_id": resource_id,
                "uid": record.uid,
                "namespace": record.namespace,
                "name": record.name,
                "node": record.node,
                "added": time,
            }
            for time, event, _, record in batch
            if event is Event.ADDED
        ]
        statement = insert(objects).returning(objects.c.id, objects.c.uid, objects.c.added)
        new_ids = (
            {(row.uid, row.added): row.id for row in connection.execute(statement, added)} if added else {}
        )
        is_over = DATASETS[resource.dataset].is_over
        ids, lives, ended = self._object_ids[resource], [], []
        for time, event, _, record in batch:
            if event is Event.ADDED:
                ids[record.uid] = new_ids[record.uid, time]
            lives.append(ids[record.uid])
            if event is Event.DELETED or (is_over and is_over(record.values)):
                ended.append({"life": ids.pop(record.uid), "deleted": time})
        if ended:
            connection.execute(update(objects).where(objects.c.id == bindparam("life")), ended)
        return lives
