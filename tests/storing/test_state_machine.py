"""Changes, gaps, restarts, pruning and exports in any order, against a list kept by hand."""

import shutil
import tempfile
import threading
from operator import attrgetter
from pathlib import Path

from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from kubelapse.base.intervals import Interval
from kubelapse.base.times import parse_time
from kubelapse.config.schedules import Schedule
from kubelapse.exports.deliveries import csv_delivery
from kubelapse.exports.scheduler import Scheduler
from kubelapse.history.rows.series import paired, series_of
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.store import retention
from kubelapse.store.database import Store
from kubelapse.store.read_cache import CachingReader, ReadCache
from kubelapse.store.reader import Reader
from tests.product import parse_csv
from tests.stage import Stage, daemonset

NAMES = st.sampled_from("abc")
WINDOW = 1000


@seed(20260301)
class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.stage = Stage(Store(self.folder / "history.db", create=True))
        self.schedule = Schedule(name="all", dataset="daemonsets", every="1s", to=self.folder / "out")
        self.scheduler().register()
        self.cache = ReadCache()
        self.cluster, self.known, self.rows = {}, {}, []
        self.now = self.created = self.exported = 0
        self.horizon, self.is_watching = None, False

    def teardown(self):
        self.stage.store.close()
        shutil.rmtree(self.folder)

    def scheduler(self):
        return Scheduler(self.stage.store, [csv_delivery(self.schedule)], threading.Event(), self.stage.clock)

    def tick(self, length=250):
        self.now += length
        return self.stage.at(self.now)

    def write(self, event, record):
        has_values = event not in ("deleted", "unobserved")
        self.rows.append(
            (self.now, record.name, record.uid, event, record.values.numberReady if has_values else None)
        )

    @rule(name=NAMES, ready=st.integers(0, 2))
    def change(self, name, ready):
        self.created += name not in self.cluster
        before = self.cluster.get(name)
        record = self.cluster[name] = daemonset(
            name, ready, uid=before.uid if before else f"{self.created:03}"
        )
        if self.is_watching:
            self.tick().change(record)
            if record != before:
                self.write("changed" if before else "added", record)
            self.known = dict(self.cluster)

    @rule(name=NAMES)
    def delete(self, name):
        if (record := self.cluster.pop(name, None)) and self.is_watching:
            self.tick().delete(record.uid)
            self.write("deleted", record)
            self.known = dict(self.cluster)

    @precondition(lambda self: self.is_watching)
    @rule(how=st.sampled_from(["break", "stop", "crash"]))
    def stop_watching(self, how):
        self.tick().apply()
        if how == "break":
            self.stage.lose_watch()
        elif how == "stop":
            self.stage.stop()
        for record in self.known.values():
            self.write("unobserved", record)
        if how != "break":
            self.tick().restart()
        self.is_watching = False

    @precondition(lambda self: not self.is_watching)
    @rule()
    def list_and_watch(self):
        self.tick().watch(*self.cluster.values())
        old, new = (
            {record.uid: record for record in records.values()} for records in (self.known, self.cluster)
        )
        for uid, record in (old | new).items():
            self.write("deleted" if uid not in new else "resumed" if uid in old else "added", record)
        self.known, self.is_watching = dict(self.cluster), True

    @rule()
    def export(self):
        self.tick(WINDOW).apply()
        self.scheduler().run_due()
        self.exported = self.now - self.now % WINDOW
        rows = [row for path in sorted(self.schedule.to.glob("*")) for row in parse_csv(path.read_text())]
        found = [
            (parse_time(row["time"], 0) - self.stage.start, row["name"], row["event"])
            for row in rows
            if row["event"] != "baseline"
        ]
        assert found == [
            (time, name, event) for time, name, _, event, _ in sorted(self.rows) if time < self.exported
        ]

    @precondition(lambda self: self.exported)
    @rule(share=st.floats(0, 1), steps=st.sampled_from([1, 99]))
    def prune(self, share, steps):
        """Sometimes it is interrupted."""
        cut = int(self.exported * share)
        list(
            zip(
                range(steps),
                retention.prune(self.stage.store, "daemonsets", self.stage.start + cut),
                strict=False,
            )
        )
        list(retention.sweep_texts(self.stage.store))
        self.horizon = max(cut, self.horizon or 0)

    @invariant()
    def the_history_is_the_models(self):
        rows = sorted(self.rows)
        if self.horizon is not None:
            last = {row[2]: row for row in rows if row[0] <= self.horizon}
            baseline = [
                (self.horizon, name, uid, "baseline", ready)
                for time, name, uid, event, ready in last.values()
                if time < self.horizon and event != "deleted"
            ]
            rows = sorted(baseline + [row for row in rows if row[0] >= self.horizon])
        self.tick(10).apply()
        assert self.stage.story() == [(time, event, name, ready) for time, name, _, event, ready in rows]

    @invariant()
    def a_series_of_one_field_agrees_with_the_whole_rows(self):
        span = Interval(self.stage.start + self.now // 2, self.stage.clock() + 1)
        for name in "abc":
            timeline = self.stage.timeline(Filter(workload=Workload("prod", "ns", "apps", "DaemonSet", name)))
            quick = timeline.series(["numberReady"], int, span, "gap").get("", [])
            whole = series_of(timeline.rows(*span), attrgetter("numberReady"), "gap")
            assert [point for point in paired(quick, whole) if point[1] != point[2]] == []

    @invariant()
    def a_reader_with_a_cache_agrees_with_a_new_one(self):
        store, clock = self.stage.store, self.stage.clock
        kept, fresh = CachingReader(store, FULL_ACCESS, self.cache, clock), Reader(store, FULL_ACCESS, clock)
        for source in fresh.sources.values():
            for moment in (kept.now, self.stage.start + max(self.exported, self.horizon or 0)):
                assert sorted(kept.latest(source, moment)) == sorted(fresh.latest(source, moment))


TestHistory = History.TestCase
TestHistory.settings = settings(
    max_examples=30,
    stateful_step_count=30,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
