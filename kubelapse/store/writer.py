"""Commits one cluster's batches, under its lease."""

import time
from collections.abc import Sequence
from typing import cast

from sqlalchemy import Connection, insert, select, update

from kubelapse.base.chunks import chunks
from kubelapse.base.intervals import Interval
from kubelapse.base.sharing import Sharing, intern
from kubelapse.base.times import FOREVER, SECOND, Clock
from kubelapse.model.datasets.catalog import DATASETS
from kubelapse.model.datasets.fields import Dataset, Kind, Values
from kubelapse.model.datasets.pod import PODS, PodState, PodValues
from kubelapse.model.pipeline.batch import Batch, NewRow, StoredState
from kubelapse.model.records import Record, Resource, Scope
from kubelapse.model.rows import Event, Row
from kubelapse.store import lease as leases
from kubelapse.store import pod_histories, properties, reason_index
from kubelapse.store.bulk import RawRow, execute_for_each, insert_numbered, insert_rows
from kubelapse.store.conditions import put_condition
from kubelapse.store.database import Store
from kubelapse.store.object_ids import ObjectIds
from kubelapse.store.reader import Reader
from kubelapse.store.schema import STORED_EVENTS, changes, objects, observed, resources
from kubelapse.store.texts import TextIds

_ROWS_AT_ONCE = 2000
_LOST_POD = PodValues(None, PodState.MISSING.value, None, None, None, None, "{}")


class Writer:
    """Writes one cluster's batches. After a failed commit its ids are wrong, so make a new one."""

    def __init__(self, store: Store, lease: leases.Lease, clock: Clock) -> None:
        self._store = store
        self._lease = lease
        self._clock = clock
        self._texts = TextIds(lease.cluster)
        self._resource_ids: dict[Resource, int] = {}
        self._object_ids = ObjectIds()

    def load(self, reader: Reader) -> StoredState:
        stored, sealed = StoredState(), self._lease.sealed
        shared, shared_times = Sharing[PodValues](), Sharing[int]()
        for source in reader.sources.values():
            if source.cluster != self._lease.cluster:
                continue
            resource = source.resource
            self._resource_ids[resource] = source.id
            records, times = stored.records.setdefault(resource, {}), stored.times.setdefault(resource, {})
            for row in reader.latest(source, sealed):
                record = _as_derived(row, shared)
                records[record.uid] = record
                self._object_ids.add(source.id, record.uid, row.object_id)
                # Nothing asks since when a pod has been as it is, and they are most of the records.
                if source.dataset is not PODS:
                    times[record.uid] = shared_times(row.time)
            with self._store.reading() as connection:
                growing = select(observed).filter_by(resource_id=source.id).where(observed.c.until >= sealed)
                for _, namespace, since, until in connection.execute(growing):
                    stored.intervals[Scope(resource, namespace)] = Interval(since, until)
        return stored

    def commit(self, batch: Batch) -> None:
        with self._store.recording() as connection:
            checked, started = self._clock(), time.monotonic()
            leases.check(connection, self._lease, checked)
            if batch.rows:
                self._texts.begin(connection)
            for resource, rows in batch.rows.items():
                for chunk in chunks(rows, _ROWS_AT_ONCE):
                    self._write_rows(connection, resource, chunk)
            for (scope, since), until in batch.intervals.items():
                self._write_interval(connection, scope, since, None if until == FOREVER else until)
            for report in batch.reports:
                put_condition(connection, report.condition, report.time)
            if batch.timers:
                properties.put_timers(connection, self._lease.cluster, batch.timers)
            if batch.template_ids:
                properties.put_template_ids(connection, self._lease.cluster, batch.template_ids)
            if batch.notes:
                properties.put_notes(connection, self._lease.cluster, batch.notes)
            if batch.templates:
                properties.put_templates(connection, self._lease.cluster, batch.templates)
            # A long commit keeps the lease, but a sleep in it must not. The monotonic clock stops for that.
            awake_until = checked + int((time.monotonic() - started) * SECOND)
            leases.renew(connection, self._lease, batch.sealed, min(self._clock(), awake_until))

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

    def _write_rows(self, connection: Connection, resource: Resource, rows: Sequence[NewRow]) -> None:
        dataset = DATASETS[resource.dataset]
        if dataset is PODS:
            pods = self._write_objects(connection, resource, rows)
            reason_index.note(connection, self._resource_ids[resource], pods, rows)
            pod_histories.append(connection, self._texts, pods, rows)
            return
        lines = [
            _of_deletion(dataset, row.record)
            if row.event is Event.DELETED
            else cast("Values", row.record.values)
            for row in rows
        ]
        columns = [
            self._encoded(connection, field.kind, column)
            for field, column in zip(dataset.fields.values(), zip(*lines, strict=True), strict=True)
        ]
        object_ids = self._write_objects(connection, resource, rows)
        times, events = [row.time for row in rows], [STORED_EVENTS.index(row.event) for row in rows]
        insert_rows(
            connection, changes[dataset.name], list(zip(object_ids, times, events, *columns, strict=True))
        )

    def _encoded(self, connection: Connection, kind: Kind, column: RawRow) -> Sequence[int | None]:
        """The values of one field as the numbers that are stored."""
        if kind is Kind.TEXT:
            return list(map(self._texts.of(connection, set(column) - {None}).get, column))
        if kind is Kind.FLAG:
            return [None if flag is None else int(flag) for flag in column]
        return column

    def _write_objects(self, connection: Connection, resource: Resource, rows: Sequence[NewRow]) -> list[int]:
        """Adds new objects, marks deleted ones, and returns the object id of each row."""
        resource_id, is_pod = self._resource_id(connection, resource), resource.dataset == PODS.name
        # The columns of `objects` after its id: resource, namespace, name, uid, node, added and deleted.
        added = [
            (
                resource_id,
                row.record.namespace,
                row.record.name,
                pod_histories.stored_key(row.record) if is_pod else row.record.uid,
                "" if is_pod else row.record.node,
                row.time,
                None,
            )
            for row in rows
            if row.event is Event.ADDED
        ]
        numbered = insert_numbered(connection, objects, added, "resource_id")
        new_ids = (number for owner, number in numbered if owner == resource_id)
        is_over = DATASETS[resource.dataset].is_over
        object_ids, ended = [], []
        for row in rows:
            has_ended = row.event is Event.DELETED or bool(is_over and is_over(row.record.values))
            if row.event is Event.ADDED:
                self._object_ids.add(resource_id, row.record.uid, object_id := next(new_ids))
            if row.event is not Event.ADDED or has_ended:
                object_id = self._object_ids.get(resource_id, row.record.uid, is_last_time=has_ended)
            object_ids.append(object_id)
            if has_ended:
                ended.append((row.time, object_id))
        execute_for_each(connection, "UPDATE objects SET deleted = ? WHERE id = ?", ended)
        return object_ids


def _as_derived(row: Row, shared: Sharing[PodValues]) -> Record:
    """The record that a row was written for."""
    # Only a pod can be without values, if a damaged store has lost them. The first list then replaces them.
    uid, values = row.uid, row.values or _LOST_POD
    if isinstance(values, PodValues):
        # Its name is left out, since only its first row needs that.
        uid, values = uid.partition("/")[0], shared(values._replace(node=None))
    return Record(
        uid, intern(row.workload.namespace), intern(row.workload.name), values, None, intern(row.node)
    )


def _of_deletion(dataset: Dataset, record: Record) -> Values:
    """Empty values but for the labels, which stay so that a selector still finds the row."""
    return tuple(getattr(record.values, name) if name == "labels" else None for name in dataset.fields)
