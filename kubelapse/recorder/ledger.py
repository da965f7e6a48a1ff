"""Works out which rows and intervals one cluster's observations amount to. No I/O."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable

from kubelapse.model.batch import Batch, Change, Interval, Stored
from kubelapse.model.datasets import DATASETS
from kubelapse.model.observations import (
    ALL_NAMESPACES,
    UNSTORED,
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
from kubelapse.model.scale import SCALES

# Told the record before and after, and whether a gap lies between them.
Listener = Callable[[Resource, Record | None, Record | None, bool], None]


class Ledger:
    def __init__(self, sealed: int, stored: Stored) -> None:
        self.records = defaultdict(dict, stored.records)
        self.listener: Listener = lambda *_: None
        # The present. It never runs backwards, whatever the clock does.
        self.now = sealed
        self._intervals = stored.intervals
        self._stored_times = stored.times
        self._batch = Batch()
        # Just past the latest row or interval start, which may be a few ms ahead of the present.
        self._written_until = sealed
        self._last_row_times: dict[Resource, dict[str, int]] = defaultdict(dict)

    def advance(self, now: int) -> None:
        self.now = max(self.now, now)

    def apply(self, observation: Observation) -> None:
        self.advance(observation.time)
        match observation:
            case Changed(_, scope, record) if self._is_watched(scope):
                self.put(scope.resource, record)
            case Deleted(_, scope, uid) if self._is_watched(scope):
                self.remove(scope.resource, uid)
            case Listed(_, scope, records, vouches_for):
                self.replace(scope, records, None if self._is_watched(scope) else self.now + vouches_for)
            case WatchStarted(_, scope):
                self._start_watch(scope)
            case WatchEnded(_, scope) if self._is_watched(scope):
                self.end([scope])
            case Dropped(_, group, plural):
                self.end(
                    s for s in self._intervals if (s.resource.group, s.resource.plural) == (group, plural)
                )
            case Discovered(_, served, failed_groups):
                for resource, known in list(self.records.items()):
                    is_served = (resource.group, resource.plural) in served or resource.group in failed_groups
                    if resource.dataset == SCALES.name and not is_served:
                        for uid in list(known):
                            self.remove(resource, uid)

    def take(self, now: int) -> Batch:
        """Everything since the last batch, sealed at `now` or just past its last row."""
        batch, self._batch = self._batch, Batch()
        batch.sealed = self.now = self._written_until = max(now, self.now, self._written_until)
        self._last_row_times.clear()
        return batch

    def interval(self, scope: Scope) -> Interval | None:
        """The one that vouches for the present."""
        interval = self._intervals.get(scope)
        return interval if interval and interval.reaches(self.now) else None

    def unchanged_since(self, resource: Resource, uid: str) -> int:
        """Earlier than now only if an earlier run wrote the latest row, and no gap has followed."""
        return self._stored_times.get(resource, {}).get(uid, self.now)

    def replace(self, scope: Scope, records: list[Record], until: int | None) -> None:
        """The scope holds these and nothing else, and is vouched for up to `until`."""
        # One namespace and all of them overlap, and only one interval may speak for an object.
        self.end(
            other
            for other in self._intervals
            if other.resource == scope.resource
            and other != scope
            and ALL_NAMESPACES in (scope.namespace, other.namespace)
        )
        current = self.interval(scope)
        self.keep_only(scope, {record.uid for record in records}, after_gap=not current)
        for record in records:
            self.put(scope.resource, record, after_gap=not current)
        self._written_until = max(self._written_until, self.now + 1)
        self._set(scope, Interval(current.since if current else self.now, until))

    def keep_only(self, scope: Scope, uids: Container[str], after_gap: bool) -> None:
        known = self.records[scope.resource]
        for uid in [uid for uid in known if uid not in uids and scope.covers(known[uid].namespace)]:
            self.remove(scope.resource, uid, after_gap)

    def extend(self, scope: Scope, until: int | None) -> None:
        self._set(scope, self._intervals[scope]._replace(until=until))

    def end(self, scopes: Iterable[Scope]) -> None:
        if current := {scope: interval for scope in scopes if (interval := self.interval(scope))}:
            end = max(self.now, self._written_until)
            for scope, interval in current.items():
                self._set(scope, interval._replace(until=min(end, interval.until or end)))
            # Moving past the end makes the gap real, however soon observing resumes.
            self.now = end + 1

    def put(self, resource: Resource, record: Record, after_gap: bool = False) -> None:
        records = self.records[resource]
        known = records.get(record.uid)
        if known == record and not after_gap:
            return
        records[record.uid] = record
        if known is None:
            self._write(Event.ADDED, resource, record)
        elif after_gap:
            self._write(Event.RESUMED, resource, record)
        elif known.values != record.values:
            self._write(Event.CHANGED, resource, record)
        if resource.dataset and (is_over := DATASETS[resource.dataset].is_over) and is_over(record.values):
            del records[record.uid]
        self.listener(resource, known, record, after_gap)

    def remove(self, resource: Resource, uid: str, after_gap: bool = False) -> None:
        if record := self.records[resource].pop(uid, None):
            self._write(Event.DELETED, resource, record)
            self.listener(resource, record, None, after_gap)

    def _is_watched(self, scope: Scope) -> bool:
        return scope in self._intervals and self._intervals[scope].until is None

    def _start_watch(self, scope: Scope) -> None:
        if self.interval(scope):
            self.extend(scope, None)
        else:
            # The watch took longer to start than the poll vouched for. It goes on from the poll's state.
            known = self.records[scope.resource].values()
            self.replace(scope, [record for record in known if scope.covers(record.namespace)], None)

    def _set(self, scope: Scope, interval: Interval) -> None:
        if interval.until is not None:
            interval = interval._replace(until=max(interval.until, self._written_until))
        if interval != self._intervals.get(scope):
            self._intervals[scope] = interval
            if scope.resource.dataset != UNSTORED:
                self._batch.intervals[scope, interval.since] = interval.until

    def _write(self, event: Event, resource: Resource, record: Record) -> None:
        if resource.dataset == UNSTORED:
            return
        last_times = self._last_row_times[resource]
        time = last_times[record.uid] = max(self.now, last_times.get(record.uid, 0) + 1)
        self._written_until = max(self._written_until, time + 1)
        self._batch.changes.append(Change(time, event, resource, record))
        if times := self._stored_times.get(resource):
            times.pop(record.uid, None)
