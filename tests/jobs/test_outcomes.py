"""Runs that take hours, restarts and polls, on the stage."""

import gc
import tracemalloc

import pytest

from benchmarks.disk import bytes_of_a_run
from kubelapse.base.intervals import Interval
from kubelapse.base.times import MINUTE
from kubelapse.collectors.events import WARNINGS, FailedCreate
from kubelapse.derive.jobs import tracker
from kubelapse.history.figures.failed_jobs import failed_jobs
from kubelapse.history.workloads.runs import latest_runs
from kubelapse.model.causes.causes import Refused
from kubelapse.model.records import Record, Scope
from kubelapse.model.rows import EVERYTHING
from kubelapse.model.workload import Workload
from tests.cluster import pod_statuses
from tests.jobs.calendar import DAYS, HOURS, Calendar, cron_job, job, pod
from tests.stage import Stage
from tests.world import POD_SCOPE

BACKUP = Workload("prod", "ns", "batch", "CronJob", "backup")
OUT_OF_MEMORY = pod_statuses.ended(137, "OOMKilled")


def migration(**more):
    return job(0, of=None, name="migrate", **more)


def refuse(stage, run):
    refused = FailedCreate(run.uid, stage.clock(), Refused("QuotaExceeded", "exceeded quota: pods"))
    return stage.change(Record(f"event-{run.uid}", "ns", "event", refused), scope=Scope(WARNINGS))


def states(calendar):
    return [run.values.state for run in latest_runs(calendar.reader, BACKUP, calendar.stage.clock(), 10)]


@pytest.mark.every_store
def test_a_backup_that_has_failed_for_a_week_is_told_at_first_sight_and_until_it_succeeds(stage):
    failed = job(-21 * HOURS, failed=-20 * HOURS)
    nightly = cron_job(last=-21 * HOURS, success=-7 * DAYS)
    calendar = Calendar(stage).watch([nightly], [failed], [pod(failed, OUT_OF_MEMORY)])
    [incident] = calendar.incidents()
    assert incident.title == "ns/backup has failed in prod: out of memory"
    assert "The last success was on 2026-02-22 00:00 UTC." in incident.values.cause

    calendar.restart(at=60).watch([nightly]).until(2 * HOURS)

    assert [found.title for found in calendar.incidents()] == [incident.title]
    assert calendar.open_types() == ["job_failed"]
    assert "code 137 (OOMKilled)" in calendar.health().detail

    calendar.until(3 * HOURS).change(job(3 * HOURS), cron_job(last=3 * HOURS, success=-7 * DAYS, active=True))
    assert calendar.until(4 * HOURS).open_types() == ["job_failed"]
    calendar.change(job(3 * HOURS, succeeded=4 * HOURS)).until(5 * HOURS)

    [closed] = calendar.incidents()
    assert (closed.id, bool(closed.values.closed), closed.values.ending) == (incident.id, True, None)
    assert states(calendar) == ["succeeded", "failed"]


def test_a_success_that_the_controller_did_not_see_does_not_bring_an_old_failure_back(stage):
    failed, unchanged = job(-60, failed=-50), cron_job(last=0, success=-2 * DAYS, schedule="0 0 * * *")
    calendar = Calendar(stage).watch([unchanged], [failed, job(0)]).until(5)
    calendar.change(job(0, succeeded=5)).delete(job(0)).until(20)

    calendar.restart(at=30).watch([unchanged], [failed]).until(60)

    assert (calendar.open_types(), calendar.health().state) == ([], "ok")


def test_a_run_that_went_in_a_gap_is_unknown_and_neither_healthy_nor_failed(stage):
    calendar = Calendar(stage).watch([cron_job("0 0 * * *", 0, -DAYS, active=True)], [job(0)]).until(5)

    calendar.restart(at=60).watch([cron_job("0 0 * * *", 0, -DAYS)]).until(2 * HOURS)

    assert (calendar.health().state, calendar.incidents(), states(calendar)) == ("unknown", [], ["unknown"])


def test_polls_from_cron_raise_the_same_and_write_each_run_once(stage, product):
    failed, calendar = job(0, failed=1), Calendar(stage)
    for minute in range(2, 30, 5):
        stage.at(minute * MINUTE).restart()
        calendar.poll([cron_job("0 0 * * *", 0)], [failed], [pod(failed, OUT_OF_MEMORY)] * (minute < 10))
        stage.stop()
    stage.restart()

    assert calendar.open_types() == ["job_failed"]
    [row] = [row for row in product.rows("jobs") if row["state"]]
    assert (row["name"], row["cronJob"], row["reason"]) == (failed.name, "backup", "BackoffLimitExceeded")
    assert row["detail"] == "container main exited with code 137 (OOMKilled)"


@pytest.mark.parametrize(("earlier_runs", "fires_at"), [(3, 3 * 20 + 10), (2, 12 * HOURS + 10)])
def test_a_run_is_late_at_three_times_its_usual_length_or_else_after_twelve_hours(
    stage, earlier_runs, fires_at
):
    earlier = [job(-day * DAYS, succeeded=-day * DAYS + 20) for day in range(1, earlier_runs + 1)]
    calendar = Calendar(stage).watch([cron_job("0 0 * * *", 0, active=True)], [*earlier, job(0)])
    calendar.delete(*earlier).until(1).restart(at=2).watch([cron_job("0 0 * * *", 0, active=True)], [job(0)])

    assert calendar.until(fires_at - 1).open_types() == []
    assert calendar.until(fires_at + 1).open_types() == ["job_late"]


@pytest.mark.parametrize("step", ["its pod has just succeeded", "its next container is being pulled"])
def test_a_long_run_that_takes_its_next_step_is_not_late(stage, product, step):
    running = pod(job(0), {"conditions": [{"type": "Ready", "status": "True"}]})
    calendar = Calendar(stage).watch([cron_job("0 0 * * *", 0, active=True)], [job(0)], [running]).until(30)

    if step == "its pod has just succeeded":
        calendar.delete(running).change(job(0, counts={"uncountedTerminatedPods": {"succeeded": ["uid"]}}))
    else:
        calendar.change(pod(job(0), pod_statuses.CREATING))

    assert calendar.until(30.5).incidents() == []
    assert [row["state"] for row in product.rows("jobs") if row["state"]] == ["running"]


def test_runs_that_replace_each_other_and_never_finish_are_late(stage):
    def hourly(hour):
        return cron_job("0 * * * *", hour * HOURS, -40, active=True, concurrencyPolicy="Replace")

    earlier = [job(-hour * HOURS, succeeded=-hour * HOURS + 20) for hour in (1, 2, 3)]
    calendar = Calendar(stage).watch([hourly(0)], [*earlier, job(0)]).until(60)

    calendar.delete(job(0)).change(job(60), hourly(1)).until(75)

    assert calendar.open_types() == ["job_late"]
    assert calendar.health().detail.startswith("no run has finished since one began on 2026-03-01 00:00")
    assert states(calendar)[:2] == ["running", "deleted"]


def test_a_failed_job_of_its_own_is_told_even_if_it_is_cleaned_up_at_once(stage):
    migrate = job(0, of=None, name="migrate")
    calendar = Calendar(stage).watch([], [migrate], [pod(migrate, pod_statuses.ended(3))]).until(1)

    calendar.change(job(0, failed=1, of=None, name="migrate")).delete(migrate).until(30)

    [incident] = calendar.incidents()
    assert (incident.title, incident.values.ending) == (
        "ns/migrate had failed in prod: exit code 3",
        "accepted",
    )


def test_a_job_that_failed_long_ago_is_shown_and_wakes_nobody(stage):
    calendar = Calendar(stage).watch([], [job(-9 * DAYS, failed=-9 * DAYS, of=None, name="old")]).until(30)

    assert (calendar.health("old").state, calendar.incidents()) == ("failed", [])


def test_two_clusters_with_one_name_for_a_cronjob_keep_their_own_outcomes(stage, product):
    Calendar(stage).watch([cron_job("0 0 * * *", 0)], [job(0, failed=0)]).until(5)
    other = Stage(stage.store, stage.clock, "staging")
    Calendar(other).watch([cron_job("0 0 * * *", 0, 1)], [job(0, succeeded=1)]).until(0.1)

    found = {(row["cluster"], row["outcome"]) for row in product.rows("batch") if row["outcome"]}
    assert found == {("prod", "failed"), ("staging", "succeeded")}


def test_a_run_takes_under_500_bytes(tmp_path):
    assert 0 < bytes_of_a_run(tmp_path, 1000) < 500


def test_runs_that_come_and_go_leave_nothing_in_memory(stage):
    calendar = Calendar(stage).watch([cron_job("* * * * *", edited=0)])

    def held_after(minutes):
        for minute in minutes:
            run, failing = job(minute), pod(job(minute), OUT_OF_MEMORY, minute)
            calendar.until(minute).change(run, cron_job("* * * * *", minute, minute - 1, True), failing)
            refuse(stage, run).delete(f"event-{run.uid}", Scope(WARNINGS))
            calendar.change(job(minute, succeeded=minute)).delete(run, failing)
        gc.collect()
        own = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/kubelapse/derive/*")])
        return sum(trace.size for trace in own.traces)

    tracemalloc.start()
    try:
        before = held_after(range(1, 40))
        assert 0 < held_after(range(40, 140)) < before + 2000
    finally:
        tracemalloc.stop()


def test_a_job_with_no_parallelism_is_paused_and_not_late(stage):
    calendar = Calendar(stage).watch([], [migration(counts={"active": 0}, parallelism=0)]).until(20)

    assert (calendar.health("migrate").state, calendar.incidents()) == ("idle", [])


@pytest.mark.parametrize("pods", ["fail", "succeed"])
def test_pods_that_end_before_they_are_seen_to_run_have_started(stage, pods):
    calendar = Calendar(stage).watch([], [migration()], [pod(migration(), pod_statuses.CREATING, name="0")])

    for number in range(30):
        ending = pod(migration(), pod_statuses.ended(1), number / 2, str(number))
        calendar.until(3 + number / 2)
        if pods == "fail":
            calendar.change(ending)
        else:
            calendar.delete(ending).change(migration(counts={"active": 1, "succeeded": number + 1}))
        calendar.change(pod(migration(), pod_statuses.CREATING, 3 + number / 2, str(number + 1)))

    assert (calendar.health("migrate").state, calendar.incidents()) == ("running", [])


@pytest.mark.parametrize("is_refused", [False, True])
def test_a_job_whose_pods_cannot_be_seen_has_started_once_it_counts_one(stage, is_refused):
    calendar = Calendar(stage).watch([], [migration(counts={"active": 0})])
    if is_refused:
        refuse(stage, migration())
    assert calendar.until(3).health("migrate").state == "late"

    calendar.change(migration()).until(30)

    assert (calendar.health("migrate").state, calendar.incidents()) == ("running", [])


def test_a_run_that_hangs_beside_later_ones_is_named_with_what_its_pod_says(stage):
    later = [job(-hour * HOURS, succeeded=-hour * HOURS + 1) for hour in (0, 1, 2)]
    hung = job(-3 * HOURS)
    calendar = Calendar(stage).watch(
        [cron_job("0 * * * *", 0, 1, active=True)], [hung, *later], [pod(hung, pod_statuses.OUT_OF_MEMORY)]
    )

    assert calendar.until(5).health().detail == (
        f"the run {hung.name} began on 2026-02-28 21:00 UTC, and has not finished, though the last 3 good "
        "runs took 1 min at most. A pod has failed: container main exited with code 137 (OOMKilled)"
    )


def test_a_job_with_many_pods_is_not_judged_for_each_of_them(stage, monkeypatch):
    calendar, judged, judge = Calendar(stage).watch([], [migration()]), [], tracker.judge
    monkeypatch.setattr(tracker, "judge", lambda *given: judged.append(1) or judge(*given))

    stage.change(
        *(pod(migration(), pod_statuses.NO_SUCH_TAG, name=str(n)) for n in range(500)), scope=POD_SCOPE
    )
    assert (len(judged) < 100, calendar.health("migrate").state) == (True, "late")

    calendar.change(pod(migration(), {"conditions": [{"type": "Ready", "status": "True"}]}, name="0"))
    assert calendar.health("migrate").state == "running"


def test_the_report_has_a_run_that_failed_and_was_mended_in_a_gap(stage, product):
    def hourly(hour):
        return [cron_job("0 * * * *", hour * HOURS, hour * HOURS, name=name) for name in ("backup", "well")]

    runs = [job(60, failed=61), job(120, succeeded=120), job(120, succeeded=120, of="well")]
    calendar = Calendar(stage).watch(hourly(0)).until(5).restart(at=130).watch(hourly(2), runs).until(135)

    found = failed_jobs(calendar.reader, EVERYTHING, Interval(stage.start, stage.clock()))

    assert found == {BACKUP: ("it has no retry left (BackoffLimitExceeded)", 1, 2)}
