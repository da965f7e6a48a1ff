"""Collects the rows and observed intervals for the next commit, and keeps their times in order."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from kubelapse.base.intervals import Interval
from kubelapse.base.times import FOREVER
from kubelapse.model.datasets.catalog import DATASETS
from kubelapse.model.pipeline.batch import Batch, StoredState
from kubelapse.model.records import Record, Resource, Scope
from kubelapse.model.rows import Event


class BatchBuilder:
    """Times never run backwards or fall before the last seal, and an object's rows never share one."""

    def __init__(self, sealed: int, stored: StoredState) -> None:
        self.now = sealed
        self.intervals = stored.intervals
        self._stored_times = stored.times
        self._batch = Batch()
        # Just past the latest row or interval start, which may be a few ms ahead of `now`.
        self._written_until = sealed
        self._last_row_times: dict[Resource, dict[str, int]] = defaultdict(dict)
        # The rows of a list are too many to note one by one, so each namespace has the time of its last.
        self._last_list_times: dict[Resource, dict[str, int]] = defaultdict(dict)
        # By namespace, the time of each resource's last row in this run.
        self._latest: dict[Resource, dict[str, int]] = defaultdict(dict)
        self._times_of_this_list: dict[str, int] | None = None

    def take(self) -> Batch:
        """Everything since the last batch, sealed at `now` or just past its last row."""
        batch, self._batch = self._batch, Batch()
        batch.sealed = self.now = self._written_until = max(self.now, self._written_until)
        self._last_row_times.clear()
        self._last_list_times.clear()
        # An emptied dictionary would keep its table.
        self._stored_times = {resource: times for resource, times in self._stored_times.items() if times}
        return batch

    def add_row(self, event: Event, resource: Resource, record: Record) -> None:
        if resource.dataset not in DATASETS:
            return
        last_times = self._last_row_times[resource]
        listed = self._last_list_times[resource].get(record.namespace, 0)
        time = max(self.now, listed + 1, last_times.get(record.uid, 0) + 1)
        if (of_list := self._times_of_this_list) is None:
            last_times[record.uid] = time
        elif time > of_list.get(record.namespace, 0):
            of_list[record.namespace] = time
        self._written_until = max(self._written_until, time + 1)
        self._latest[resource][record.namespace] = time
        self._batch.rows[resource].add(time, event, record)
        if times := self._stored_times.get(resource):
            times.pop(record.uid, None)

    @contextmanager
    def listing(self, resource: Resource) -> Iterator[None]:
        """Within it, no object may get two rows."""
        self._times_of_this_list = {}
        yield
        self._last_list_times[resource] |= self._times_of_this_list
        self._times_of_this_list = None

    def unchanged_since(self, resource: Resource, uid: str) -> int:
        return self._stored_times.get(resource, {}).get(uid, self.now)

    def interval(self, scope: Scope) -> Interval | None:
        """The interval that covers now, or None if the scope is not being observed."""
        interval = self.intervals.get(scope)
        return interval if interval and interval.end >= self.now else None

    def is_watched(self, scope: Scope) -> bool:
        interval = self.intervals.get(scope)
        return interval is not None and interval.end == FOREVER

    def observe(self, scope: Scope, until: int) -> None:
        """Extends the scope's current interval to `until`, or begins a new one."""
        current = self.interval(scope)
        self._written_until = max(self._written_until, self.now + 1)
        self._set(scope, current.start if current else self.now, until)

    def extend(self, scope: Scope, until: int) -> None:
        self._set(scope, self.intervals[scope].start, until)

    def end(self, scopes: Iterable[Scope], unseen_since: int | None = None) -> None:
        """With `unseen_since`, they end as far back as that, though never before a row of theirs."""
        if current := {scope: interval for scope in scopes if (interval := self.interval(scope))}:
            end = max(self.now, self._written_until)
            for scope, (start, until) in current.items():
                if unseen_since is None:
                    self._set(scope, start, min(end, until))
                else:
                    rows = (time for name, time in self._latest[scope.resource].items() if scope.covers(name))
                    self._put(scope, Interval(start, min(max(unseen_since, start, *rows) + 1, end)))
            # Moving past the end makes the gap real, however soon observing resumes.
            self.now = end + 1

    def _set(self, scope: Scope, start: int, end: int) -> None:
        self._put(scope, Interval(start, max(end, self._written_until)))

    def _put(self, scope: Scope, interval: Interval) -> None:
        if interval != self.intervals.get(scope):
            self.intervals[scope] = interval
            if scope.resource.dataset in DATASETS:
                self._batch.intervals[scope, interval.start] = interval.end
