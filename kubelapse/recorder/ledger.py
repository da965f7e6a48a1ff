"""Works out which rows and intervals one cluster's observations amount to. No I/O."""

from collections import defaultdict

from kubelapse.model.batch import Batch, Change, Interval
from kubelapse.model.observations import (
    ALL_NAMESPACES,
    Changed,
    Deleted,
    Discovered,
    Dropped,
    Listed,
    Observation,
    Record,
    Resource,
    Scope,
    WatchEnded,
    WatchStarted,
)
from kubelapse.model.rows import Event


class Ledger:
    def __init__(
        self, sealed: int, records: dict[Resource, dict[str, Record]], intervals: dict[Scope, Interval]
    ) -> None:
        self._records = defaultdict(dict, records)
        self._intervals = intervals
        self._batch = Batch()
        # The present. It never runs backwards, whatever the clock does.
        self._now = sealed
        # Just past the latest row or interval start, which may be a few ms ahead of the present.
        self._written_until = sealed
        self._last_row_times: dict[tuple[Resource, str], int] = {}

    def apply(self, observation: Observation) -> None:
        self._now = max(self._now, observation.time)
        match observation:
            case Changed(_, scope, record) if self._is_watched(scope):
                self._put(scope.resource, record)
            case Deleted(_, scope, uid) if self._is_watched(scope):
                self._remove(scope.resource, uid)
            case Listed(_, scope, records, vouches_for):
                self._replace(scope, records, vouches_for)
            case WatchStarted(_, scope):
                self._start_watch(scope)
            case WatchEnded(_, scope) if self._is_watched(scope):
                self._end([scope])
            case Dropped(_, group, plural):
                self._end(
                    [s for s in self._intervals if (s.resource.group, s.resource.plural) == (group, plural)]
                )
            case Discovered(_, served, failed_groups):
                for resource, known in self._records.items():
                    if (
                        resource.group,
                        resource.plural,
                    ) not in served and resource.group not in failed_groups:
                        for uid in list(known):
                            self._remove(resource, uid)

    def take(self, now: int) -> Batch:
        """Everything since the last batch, sealed at `now` or just past its last row."""
        batch, self._batch = self._batch, Batch()
        batch.sealed = self._now = self._written_until = max(now, self._now, self._written_until)
        self._last_row_times.clear()
        return batch

    def _is_watched(self, scope: Scope) -> bool:
        return scope in self._intervals and self._intervals[scope].until is None

    def _is_observed(self, scope: Scope) -> bool:
        return scope in self._intervals and self._intervals[scope].reaches(self._now)

    def _replace(self, scope: Scope, records: list[Record], vouches_for: int) -> None:
        # One namespace and all of them overlap, and only one interval may speak for an object.
        self._end(
            [
                other
                for other in self._intervals
                if other.resource == scope.resource
                and other != scope
                and ALL_NAMESPACES in (scope.namespace, other.namespace)
            ]
        )
        resuming = not self._is_observed(scope)
        listed = {record.uid for record in records}
        for uid, record in list(self._records[scope.resource].items()):
            if uid not in listed and scope.covers(record.namespace):
                self._remove(scope.resource, uid)
        for record in records:
            self._put(scope.resource, record, resuming)
        self._written_until = max(self._written_until, self._now + 1)
        if not self._is_watched(scope):
            since = self._now if resuming else self._intervals[scope].since
            self._set(scope, Interval(since, max(self._now + vouches_for, self._written_until)))

    def _start_watch(self, scope: Scope) -> None:
        if not self._is_observed(scope):
            # The watch took longer to start than the poll vouched for. It goes on from the poll's state.
            known = self._records[scope.resource].values()
            self._replace(scope, [record for record in known if scope.covers(record.namespace)], 0)
        self._set(scope, self._intervals[scope]._replace(until=None))

    def _end(self, scopes: list[Scope]) -> None:
        if current := [scope for scope in scopes if self._is_observed(scope)]:
            end = max(self._now, self._written_until)
            for scope in current:
                self._set(
                    scope,
                    self._intervals[scope]._replace(until=min(end, self._intervals[scope].until or end)),
                )
            # Moving past the end makes the gap real, however soon observing resumes.
            self._now = end + 1

    def _set(self, scope: Scope, interval: Interval) -> None:
        self._intervals[scope] = interval
        self._batch.intervals[scope, interval.since] = interval.until

    def _put(self, resource: Resource, record: Record, resuming: bool = False) -> None:
        records = self._records[resource]
        known = records.get(record.uid)
        records[record.uid] = record
        if known is None:
            self._write(Event.ADDED, resource, record)
        elif resuming:
            self._write(Event.RESUMED, resource, record)
        elif known.values != record.values:
            self._write(Event.CHANGED, resource, record)

    def _remove(self, resource: Resource, uid: str) -> None:
        if record := self._records[resource].pop(uid, None):
            self._write(Event.DELETED, resource, record)

    def _write(self, event: Event, resource: Resource, record: Record) -> None:
        key = (resource, record.uid)
        time = self._last_row_times[key] = max(self._now, self._last_row_times.get(key, 0) + 1)
        self._written_until = max(self._written_until, time + 1)
        self._batch.changes.append(Change(time, event, resource, record))
