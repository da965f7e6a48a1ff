"""Each expected time is worked out from the source of the CronJob controller and of robfig/cron."""

import pytest
from msgspec.structs import replace

from kubelapse.base.times import FOREVER, HOUR, MINUTE, parse_time
from kubelapse.collectors.jobs import CRON_JOB_OBJECTS, JOB_OBJECTS
from kubelapse.derive.jobs.schedule import next_due
from kubelapse.model.records import Scope
from tests.jobs.calendar import DAYS, HOURS, Calendar, cron_job, job
from tests.world import poll_all


@pytest.mark.parametrize(
    ("schedule", "zone", "after", "due"),
    [
        ("@daily", None, "03-01T00:00", "03-02T00:00"),
        ("@every 1h30m", None, "03-01T00:07", "03-01T01:37"),
        ("0 3 ? * mon-fri", None, "03-06T03:00", "03-09T03:00"),
        ("0 3 * * *", "Asia/Tokyo", "03-01T00:00", "03-01T18:00"),
        ("CRON_TZ=Asia/Tokyo 0 3 * * *", None, "03-01T00:00", "03-01T18:00"),
        # A star with a step is no star, so a Monday will do on an even day.
        ("0 0 */2 * 1", None, "03-01T00:00", "03-02T00:00"),
        ("0 0 * * 5/2", None, "03-06T00:00", "03-13T00:00"),
        # Summer time skips the run, and does not make up for it.
        ("30 2 * * *", "Europe/Berlin", "03-28T01:30", "03-30T00:30"),
        ("0 0 30 2 *", None, "03-01T00:00", None),
        ("0 3 * * *", "Mars/Olympus", "03-01T00:00", None),
    ],
)
def test_the_next_run_is_due_when_the_controller_would_start_it(schedule, zone, after, due):
    def moment(text):
        return parse_time(f"2026-{text}:00Z", 0) if text else FOREVER

    assert next_due(schedule, zone, moment(after)) == moment(due)


YESTERDAY = {"last": -21 * HOURS, "success": -20 * HOURS}


@pytest.mark.parametrize(
    ("nightly", "fires_at"),
    [
        (cron_job(**YESTERDAY), 3 * HOURS + 10.5),
        (cron_job(last=-19 * HOURS, success=-18 * HOURS, timeZone="Etc/GMT+2"), 5 * HOURS + 10.5),
        (cron_job(**YESTERDAY, startingDeadlineSeconds=3600), 4 * HOURS + 10),
        # Its last run shows that the controller's own zone is not UTC, and that zone may have summer time.
        (cron_job(last=-19 * HOURS, success=-18 * HOURS), 6 * HOURS + 10.5),
    ],
    ids=["plain", "time zone", "starting deadline", "controller's zone"],
)
def test_a_missed_run_is_late_and_not_a_minute_sooner(stage, nightly, fires_at):
    calendar = Calendar(stage).watch([nightly])

    assert calendar.until(fires_at - 1).open_types() == []
    assert calendar.until(fires_at + 1).open_types() == ["job_late"]
    assert calendar.health().state == "late"
    assert calendar.incidents()[0].title == "ns/backup is late in prod: missed schedule"


@pytest.mark.parametrize(
    ("quiet", "jobs"),
    [
        (cron_job(edited=-1), []),
        (cron_job(**YESTERDAY, suspend=True), [job(-21 * HOURS, failed=-19 * HOURS)]),
        (
            cron_job("0 12 * * *", last=-9 * DAYS, success=-9 * DAYS, edited=-5, startingDeadlineSeconds=60),
            [],
        ),
        (cron_job("*/5 * * * *", last=-5, active=True, concurrencyPolicy="Forbid"), [job(-5)]),
        (
            cron_job("0 0,12 * * *", -12 * HOURS, 5, concurrencyPolicy="Forbid", startingDeadlineSeconds=60),
            [job(-12 * HOURS, succeeded=5)],
        ),
    ],
    ids=["new", "suspended", "just resumed", "forbidden to overlap", "skipped during a run"],
)
def test_what_the_controller_does_not_mean_to_start_is_not_missed(stage, quiet, jobs):
    calendar = Calendar(stage.at(6 * 60_000)).watch([quiet], jobs).until(6 * HOURS)

    assert calendar.incidents() == []
    assert calendar.health().state in ("ok", "idle")


def test_a_run_in_a_gap_is_missed_only_if_the_controller_says_so(stage):
    both = [cron_job(**YESTERDAY, name=name) for name in ("backup", "report")]
    calendar = Calendar(stage).watch(both).until(10).restart(at=5 * HOURS)

    calendar.watch([cron_job(last=3 * HOURS, success=4 * HOURS), both[1]]).until(6 * HOURS)

    [incident] = calendar.incidents()
    assert [workload.name for workload in incident.values.affected] == ["report"]
    assert calendar.health().state == "ok"


def test_between_two_polls_nothing_is_missed(stage):
    calendar = Calendar(stage).poll([cron_job("1 * * * *", last=-59, success=-58)], valid_for=60).until(30)

    assert (calendar.health().state, calendar.incidents()) == ("ok", [])
    assert calendar.poll([cron_job("1 * * * *", last=-59, success=-58)]).open_types() == ["job_late"]


def test_one_namespaces_poll_is_no_evidence_about_anothers(stage, product):
    for minute, last in ((0, -59), (30, 1)):
        poll_all(stage.at(minute * MINUTE), valid_for=HOUR)
        for namespace in "ab":
            hourly = replace(cron_job("1 * * * *", last, last, name=namespace), namespace=namespace)
            stage.poll(valid_for=HOUR, scope=Scope(JOB_OBJECTS, namespace))
            stage.poll(hourly, valid_for=HOUR, scope=Scope(CRON_JOB_OBJECTS, namespace))

    assert Calendar(stage).incidents() == []
    assert {(row["name"], row["late"]) for row in product.rows("batch")} == {("a", ""), ("b", "")}


def test_all_that_one_stopped_controller_misses_is_one_incident(stage):
    names = ["backup", "report", "sweep"]

    calendar = Calendar(stage).watch([cron_job(**YESTERDAY, name=name) for name in names]).until(4 * HOURS)

    [incident] = calendar.incidents()
    assert [workload.name for workload in incident.values.affected] == names
