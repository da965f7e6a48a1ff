"""Writes an exact history through the real recorder and store, on a clock that the test moves."""

import io
import json

from kubelapse.base.times import DAY, parse_time
from kubelapse.collectors.daemonsets import DAEMONSET_RESOURCE, DaemonSetFacts
from kubelapse.config.cadence import Every
from kubelapse.config.incidents import IncidentSettings
from kubelapse.exports.csv_format import write_csv
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.history.tables.cells import cells
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.datasets.daemonset import DAEMONSETS, DaemonSetValues
from kubelapse.model.pipeline.observations import Changed, Deleted, Listed, WatchEnded, WatchStarted
from kubelapse.model.records import Record, Scope
from kubelapse.model.rows import EVERYTHING
from kubelapse.recorder.pipeline import Pipeline
from kubelapse.store import lease as leases
from kubelapse.store.reader import Reader

SCOPE = Scope(DAEMONSET_RESOURCE)
START = parse_time("2026-03-01T00:00:00Z", 0)


def daemonset(name, ready=3, desired=3, namespace="ns", uid=None, labels=None, **more):
    values = DaemonSetValues(
        *(desired, desired, 0, ready, ready, desired - ready, desired, 1, 1, 0),
        *("[]", "RollingUpdate", "1", "0", '["app:1"]', "t1", None, json.dumps(labels or {})),
    )
    return Record(uid or f"uid-{name}", namespace, name, values._replace(**more), DaemonSetFacts())


class Clock:
    def __init__(self, now=START):
        self.now = now

    def __call__(self):
        return self.now


class Stage:
    """Each step happens at the clock's time and is committed at once."""

    def __init__(self, store, clock=None, cluster="prod", **rules):
        self.store, self.clock, self.cluster = store, clock or Clock(), cluster
        self.start = self.clock.now
        self.lease = None
        self.rules = IncidentSettings.model_validate(rules)
        self.restart()

    def restart(self):
        self.lease = leases.acquire(
            self.store, self.cluster, None, self.clock(), self.lease, length=999 * DAY
        )
        self.pipeline = Pipeline(self.store, self.lease, self.clock, self.rules)
        return self

    def stop(self):
        self.pipeline.finish(self.clock())
        leases.release(self.store, self.lease, self.clock())
        return self

    def at(self, offset):
        self.clock.now = self.start + offset
        return self

    def apply(self, *observations):
        for observation in observations:
            self.pipeline.apply_and_derive(observation)
        self.pipeline.pass_time(self.clock())
        self.pipeline.commit()
        return self

    def poll(self, *records, valid_for=60_000, scope=SCOPE):
        return self.apply(Listed(self.clock(), scope, list(records), valid_for))

    def watch(self, *records, scope=SCOPE):
        return self.apply(
            Listed(self.clock(), scope, list(records), 60_000), WatchStarted(self.clock(), scope)
        )

    def change(self, *records, scope=SCOPE):
        return self.apply(*(Changed(self.clock(), scope, record) for record in records))

    def delete(self, uid, scope=SCOPE):
        return self.apply(Deleted(self.clock(), scope, uid))

    def lose_watch(self, scope=SCOPE):
        return self.apply(WatchEnded(self.clock(), scope))

    def timeline(self, only=EVERYTHING, dataset=DAEMONSETS):
        return RowHistory(Reader(self.store, FULL_ACCESS, self.clock), dataset, only)

    def story(self, since=None, until=None, step=None, only=EVERYTHING):
        """(offset, event, name, ready) for each row."""
        since, until = (None if offset is None else self.start + offset for offset in (since, until))
        return [
            (row.time - self.start, row.event.value, row.workload.name, row.values and row.values.numberReady)
            for row in self.timeline(only).rows(since, until, step and Every(step))
        ]

    def csv(self, since=None, until=None, **options):
        file = io.StringIO(newline="")
        write_csv(file, DAEMONSETS, cells(DAEMONSETS, self.timeline().rows(since, until)), **options)
        return file.getvalue()
