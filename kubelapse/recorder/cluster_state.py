"""The latest record of every object in one cluster. It does no I/O, and calls nothing else back."""

import sys
from collections import ChainMap, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import cast

from msgspec.structs import replace

from kubelapse.base.intervals import Interval
from kubelapse.base.times import FOREVER
from kubelapse.collectors.pods import POD_OBJECTS
from kubelapse.model.conditions import CollectorCondition
from kubelapse.model.datasets.catalog import DATASETS
from kubelapse.model.datasets.fields import Dataset, StoredV
from kubelapse.model.datasets.placement import PLACEMENTS
from kubelapse.model.datasets.pod import PODS
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.datasets.text_limit import within_limit
from kubelapse.model.pipeline.batch import Batch, StoredState
from kubelapse.model.pipeline.changes import (
    CLOCK,
    Change,
    ChangeSet,
    End,
    Extend,
    Put,
    Remove,
    Replace,
    Write,
)
from kubelapse.model.pipeline.observations import (
    Changed,
    Deleted,
    Dropped,
    Listed,
    Observation,
    Removed,
    Reported,
    Tick,
    WatchEnded,
    WatchStarted,
)
from kubelapse.model.records import ALL_NAMESPACES, F, Record, Resource, Scope, V
from kubelapse.model.rows import Event
from kubelapse.model.workload import Workload
from kubelapse.recorder.batch_builder import BatchBuilder
from kubelapse.recorder.sync_status import SyncStatus

# A dictionary that has only grown takes at most this.
_BYTES_FOR_A_KEY, _SPARE_BYTES = 45, 100_000


class ClusterState:
    """`apply` and `write` change it, and return what changed. The rest is `ClusterView`, documented there."""

    def __init__(self, cluster: str, context: str, sealed: int, stored: StoredState) -> None:
        self.cluster, self.context = cluster, context
        self._records = defaultdict(dict, stored.records)
        # By name, for the resources that are asked about so. One that gains an object is indexed again.
        self._uids: dict[Resource, dict[tuple[str, str], str]] = {}
        self._batch = BatchBuilder(sealed, stored)
        # Only changes of these are returned. Those of 100,000 placements would take memory for nobody.
        self.datasets_read: Container[str] = ()
        # Of the observation in hand. Whatever was derived from its scope was unseen from then on too.
        self._unseen_since: int | None = None
        sync = self._sync = SyncStatus()
        self.interval, self.unchanged_since = self._batch.interval, self._batch.unchanged_since
        self.listed_namespaces, self.has_synced = sync.listed_namespaces, sync.has_synced
        self.has_answered, self.is_forbidden = sync.has_answered, sync.is_forbidden
        self.covering = sync.covering

    @property
    def now(self) -> int:
        return self._batch.now

    def records(self, resource: Resource[V, F]) -> Mapping[str, Record[V, F]]:
        return cast("Mapping[str, Record[V, F]]", self._records[resource])

    def held(self, resource: Resource) -> Mapping[str, Record]:
        """Like `records`, for other threads. It adds no entry, which would break a loop in this one.

        Before pods are listed, their stored records stand in for them.
        """
        if (found := self._records.get(resource, {})) or resource != POD_OBJECTS:
            return found
        return ChainMap(
            *(own for kind, own in list(self._records.items()) if kind.dataset == PODS.name and own)
        )

    def named(self, resource: Resource[V, F], namespace: str, name: str) -> Record[V, F] | None:
        records = self.records(resource)
        if resource not in self._uids:
            self._uids[resource] = {(record.namespace, record.name): uid for uid, record in records.items()}
        return records.get(self._uids[resource].get((namespace, name), ""))

    def resources(self, dataset: Dataset[StoredV] | str) -> list[Resource[StoredV]]:
        name = dataset if isinstance(dataset, str) else dataset.name
        found = [
            resource for resource, records in self._records.items() if resource.dataset == name and records
        ]
        return cast("list[Resource[StoredV]]", found)

    def workload(self, resource: Resource, record: Record) -> Workload:
        return Workload(self.cluster, record.namespace, resource.group, resource.kind, record.name)

    def observed(self, resource: Resource, namespace: str = ALL_NAMESPACES) -> Interval | None:
        return next(filter(None, map(self.interval, self._sync.listed_scopes(resource, namespace))), None)

    def apply(self, observation: Observation) -> ChangeSet:
        """Takes in what a reflector saw. An event of a watch that has already ended is dropped."""
        changes, batch = ChangeSet(), self._batch
        batch.now = max(batch.now, observation.time)
        self._unseen_since = observation.unseen_since if isinstance(observation, WatchEnded) else None
        match observation:
            case Changed(_, scope, record) if batch.is_watched(scope):
                self._put(changes, scope.resource, record)
            case Deleted(_, scope, uid) if batch.is_watched(scope):
                self._remove(changes, scope.resource, uid)
            case Tick():
                changes.by_dataset[CLOCK] = []
            case Listed(_, scope, records, valid_for):
                self._replace(
                    changes, scope, records, FOREVER if batch.is_watched(scope) else batch.now + valid_for
                )
            case WatchStarted(_, scope):
                self._start_watch(changes, scope)
            case WatchEnded(_, scope) if batch.is_watched(scope):
                self._end(changes, [scope])
                if scope.resource == POD_OBJECTS:
                    # A new list ends the gap. Keeping the old pods until then would double their memory.
                    self._keep_only(changes, scope, (), after_gap=True)
                    self._forget_pod_names(scope)
            case Reported(_, CollectorCondition(Scope() as scope, state)):
                self._sync.note_condition(scope, state)
                changes.resynced.add(scope.resource.dataset)
            case Dropped(_, group, plural):
                self._end(
                    changes, [s for s in batch.intervals if s.resource.group_and_plural == (group, plural)]
                )
            case Removed(_, group, plural):
                for resource in self.resources(SCALES):
                    if resource.group_and_plural == (group, plural):
                        self._keep_only(changes, Scope(resource), (), after_gap=False)
        return changes

    def write(self, writes: Iterable[Write]) -> ChangeSet:
        """Takes in what a deriver, or the incident tracker, has worked out."""
        changes = ChangeSet()
        for write in writes:
            match write:
                case Put(resource, record):
                    self._put(changes, resource, record)
                case Remove(resource, uid):
                    self._remove(changes, resource, uid)
                case Replace(scope, records, until):
                    self._replace(changes, scope, records, until)
                case Extend(scope, until):
                    self._batch.extend(scope, until)
                    changes.resynced.add(scope.resource.dataset)
                case End(scopes):
                    self._end(changes, scopes)
        return changes

    def take_batch(self) -> Batch:
        """The rows and observed intervals that all changes since the last call amount to."""
        for records in self._records.values():
            _compact(records)
        return self._batch.take()

    def forget_pods(self) -> None:
        """For the end of a run. It makes no rows, and nothing may be derived after it."""
        for resource in (POD_OBJECTS, *self.resources(PODS), *self.resources(PLACEMENTS)):
            self._records[resource].clear()

    def _replace(self, changes: ChangeSet, scope: Scope, records: Sequence[Record], until: int) -> None:
        # Only one interval may speak for an object.
        self._batch.end(
            other for other in self._batch.intervals if other != scope and scope.may_overlap(other)
        )
        after_gap = not self.interval(scope)
        # A record that is as the last run left it makes no row, but this run has yet to look at it.
        is_first = self._sync.note_listed(scope)
        by_uid = {record.uid: record for record in records}
        with self._batch.listing(scope.resource):
            self._keep_only(changes, scope, by_uid, after_gap)
            for record in by_uid.values():
                self._put(changes, scope.resource, record, after_gap, even_if_equal=after_gap or is_first)
        self._batch.observe(scope, until)
        changes.resynced.add(scope.resource.dataset)

    def _start_watch(self, changes: ChangeSet, scope: Scope) -> None:
        if self.interval(scope):
            self._batch.extend(scope, FOREVER)
            changes.resynced.add(scope.resource.dataset)
        else:
            # The list had run out before the watch began. The watch still goes on from that list's state.
            known = self._records[scope.resource].values()
            self._replace(
                changes, scope, [record for record in known if scope.covers(record.namespace)], FOREVER
            )

    def _end(self, changes: ChangeSet, scopes: Sequence[Scope]) -> None:
        self._batch.end(scopes, self._unseen_since)
        changes.resynced.update(scope.resource.dataset for scope in scopes)

    def _forget_pod_names(self, scope: Scope) -> None:
        """Only a pod's first row needs its name. One that is still there after the gap brings it again."""
        for resource in self.resources(PODS):
            records = self._records[resource]
            for uid, record in records.items():
                if scope.covers(record.namespace):
                    records[uid] = replace(record, facts=None)

    def _keep_only(self, changes: ChangeSet, scope: Scope, uids: Container[str], after_gap: bool) -> None:
        known = self._records[scope.resource]
        for uid in [uid for uid in known if uid not in uids and scope.covers(known[uid].namespace)]:
            self._remove(changes, scope.resource, uid, after_gap)
        _compact(known)

    def _put(
        self,
        changes: ChangeSet,
        resource: Resource,
        record: Record,
        after_gap: bool = False,
        even_if_equal: bool = False,
    ) -> None:
        records = self._records[resource]
        known, dataset = records.get(record.uid), DATASETS.get(resource.dataset)
        if dataset and (values := within_limit(dataset, record.values)) is not record.values:
            record = replace(record, values=values)
        if known and dataset is PODS and known.name != record.name:
            # Another workload has adopted the pod, and an object cannot change its name.
            self._remove(changes, resource, record.uid, after_gap)
            known = None
        if known == record and not even_if_equal:
            return
        if known and dataset and not after_gap and not dataset.differs(known.values, record.values):
            # Metrics that have only drifted stay as the last row has them.
            record = replace(record, values=known.values)
        if known and known.uid is not record.uid:
            # The dictionaries keep the first text of a key, so another would double its memory.
            record = replace(record, uid=known.uid)
        records[record.uid] = record
        if known is None:
            self._uids.pop(resource, None)
            self._batch.add_row(Event.ADDED, resource, record)
        elif after_gap:
            self._batch.add_row(Event.RESUMED, resource, record)
        elif known.values != record.values or known.node != record.node:
            self._batch.add_row(Event.CHANGED, resource, record)
        if dataset and dataset.is_over and dataset.is_over(record.values):
            del records[record.uid]
        if resource.dataset in self.datasets_read:
            changes.add(Change(resource, known, record, after_gap))

    def _remove(self, changes: ChangeSet, resource: Resource, uid: str, after_gap: bool = False) -> None:
        if record := self._records[resource].pop(uid, None):
            self._batch.add_row(Event.DELETED, resource, record)
            if resource.dataset in self.datasets_read:
                changes.add(Change(resource, record, None, after_gap))


def _compact(records: dict[str, Record]) -> None:
    """A dictionary keeps its table when it is emptied, and doubles it when as many keys come as go."""
    if sys.getsizeof(records) > _BYTES_FOR_A_KEY * len(records) + _SPARE_BYTES:
        kept = dict(records)
        records.clear()
        records.update(kept)
