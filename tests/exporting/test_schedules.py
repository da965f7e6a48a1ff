import random
import threading
from datetime import datetime

import pytest

from kubelapse.base.times import HOUR, MINUTE, SECOND, parse_time, parse_zone
from kubelapse.config.schedules import Schedule
from kubelapse.exports import deliveries
from kubelapse.exports import scheduler as schedulers
from kubelapse.exports.deliveries import csv_delivery
from kubelapse.model.pipeline.observations import WatchEnded
from kubelapse.recorder import timekeeping
from kubelapse.store.conditions import read_conditions
from tests.dashboard.reading import page
from tests.product import parse_csv
from tests.stage import SCOPE, Clock, Stage, daemonset

pytestmark = pytest.mark.every_store


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "exports"


def scheduler(stage, folder, **settings):
    schedule = Schedule.model_validate({"name": "all", "dataset": "daemonsets", "to": folder} | settings)
    made = schedulers.Scheduler(stage.store, [csv_delivery(schedule)], threading.Event(), stage.clock)
    made.register()
    return made


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def joined(folder):
    rows = (row for name in names(folder) for row in parse_csv((folder / name).read_bytes().decode()))
    return [row for row in rows if row["event"] != "baseline"]


@pytest.mark.parametrize("seed", range(4))
def test_windows_tile_across_restarts_gaps_missed_runs_and_a_clock_that_steps_back(stage, folder, seed):
    chance = random.Random(seed)
    running = scheduler(stage, folder, every="1s")
    stage.watch(daemonset("a"))
    offset = 0
    for step in range(120):
        offset += chance.choice((0, 1, 250, 500, 1000 - offset % 1000, -700))
        stage.at(offset)
        match chance.choice(("change", "change", "change", "gap", "restart", "export", "export")):
            case "change":
                stage.change(daemonset(chance.choice("abc"), step))
            case "gap":
                stage.lose_watch().watch(daemonset("a", step))
            case "restart":
                stage.restart().watch(daemonset("b"))
                running = scheduler(stage, folder, every="1s")
            case "export":
                running.run_due()
    stage.at(offset + 10 * SECOND).apply()
    running.run_due()

    assert len(joined(folder)) > 50
    assert joined(folder) == parse_csv(stage.csv())
    assert len(names(folder)) == offset // SECOND + 10


def test_a_window_waits_until_every_cluster_has_sealed_its_end(stage, folder):
    running = scheduler(stage, folder, every="1m")
    slow = Stage(stage.store, stage.clock, "slow").watch(daemonset("b"))
    stage.watch(daemonset("a")).at(61 * SECOND).apply()

    assert running.run_due()
    assert not folder.exists()
    slow.apply()
    running.run_due()

    assert names(folder) == ["all_20260301T000000Z_20260301T000100Z.csv"]
    assert [row["name"] for row in joined(folder)] == ["a", "b"]


@pytest.mark.parametrize(
    ("cron", "files"),
    [
        (
            "30 2 * * *",
            ["all_20261024T003000Z_20261025T003000Z.csv", "all_20261025T003000Z_20261026T013000Z.csv"],
        ),
        (
            "0 6 * * *",
            ["all_20261024T040000Z_20261025T050000Z.csv", "all_20261025T050000Z_20261026T050000Z.csv"],
        ),
    ],
)
def test_the_night_when_the_clocks_go_back(store, folder, cron, files):
    stage = Stage(store, Clock(parse_time("2026-10-24T22:10:00Z", 0)))
    running = scheduler(stage, folder, cron=cron, timezone="Europe/Berlin")
    stage.watch(daemonset("a", 0))
    for number in range(1, 15):
        stage.at(number * 20 * MINUTE).change(daemonset("a", number))
        running.run_due()
    stage.at(32 * HOUR).apply()
    running.run_due()

    assert names(folder) == files
    assert joined(folder) == parse_csv(stage.csv(zone=parse_zone("Europe/Berlin")))
    times = [row["time"] for row in joined(folder)]
    assert {"2026-10-25T02:30:00.000+02:00", "2026-10-25T02:30:00.000+01:00"} <= set(times)
    assert len({datetime.fromisoformat(time) for time in times}) == 15


def test_a_failed_run_is_shown_and_made_up(stage, folder):
    running = scheduler(stage, folder, every="1m")
    folder.write_text("in the way")
    stage.watch(daemonset("a")).at(MINUTE).apply()

    running.run_due()
    [problem] = read_conditions(stage.store, stage.clock())
    assert str(problem).startswith(f"export all is failing: Cannot write to {folder}")

    folder.unlink()
    stage.at(2 * MINUTE).apply()
    running.run_due()
    assert len(names(folder)) == 2
    assert read_conditions(stage.store, stage.clock()) == []


def test_a_run_that_fails_halfway_leaves_no_file(stage, folder, monkeypatch):
    def fill_the_disk(file, *_):
        file.write("half a row")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(deliveries, "write_csv", fill_the_disk)
    running = scheduler(stage, folder, every="1m")
    stage.watch(daemonset("a")).at(MINUTE).apply()

    running.run_due()

    assert names(folder) == []
    assert "No space left" in running.failures["all"]


def test_keep_removes_only_the_schedules_own_files(stage, folder):
    running = scheduler(stage, folder, every="1m", keep=2)
    folder.mkdir()
    others = ["all_20200101T000000Z_20200101T000100Z.csv", "notes.txt"]
    for name in others:
        (folder / name).write_text("someone else's")
    stage.watch(daemonset("a")).at(4 * MINUTE).apply()

    running.run_due()

    ours = ["all_20260301T000200Z_20260301T000300Z.csv", "all_20260301T000300Z_20260301T000400Z.csv"]
    assert names(folder) == sorted(others + ours)


def test_a_run_on_a_clock_that_is_ahead_costs_no_file(stage, folder):
    running = scheduler(stage, folder, every="1m", keep=3)
    stage.watch(daemonset("a")).at(2 * MINUTE).apply().stop()
    stage.at(20 * MINUTE)
    running.run_due()
    assert len(names(folder)) == 20

    timekeeping.settle(stage.store, stage.at(2 * MINUTE + SECOND).clock(), server=stage.clock())
    stage.restart().watch(daemonset("a", 1)).at(3 * MINUTE).apply()
    running.run_due()

    assert not read_conditions(stage.store, stage.clock())
    assert [row["numberReady"] for row in joined(folder) if row["numberReady"]] == ["3", "1"]


def test_another_file_of_the_same_name_is_kept_and_shown_and_stops_nothing(stage, folder):
    running = scheduler(stage, folder, every="1m", keep=1)
    folder.mkdir()
    taken = folder / "all_20260301T000000Z_20260301T000100Z.csv"
    taken.write_text("someone else's")
    stage.watch(daemonset("a")).at(MINUTE).apply()

    running.run_due()
    [problem] = read_conditions(stage.store, stage.clock())
    assert "already exists" in problem.message
    assert "daemonsets --since 2026-03-01T00:00:00.000+00:00 --until 2026-03-01T00:01" in problem.message

    stage.at(3 * MINUTE).apply()
    running.run_due()
    assert taken.read_text() == "someone else's"
    assert names(folder) == [taken.name, "all_20260301T000200Z_20260301T000300Z.csv"]


def test_a_schedule_that_is_far_behind_takes_turns_with_the_others(stage, folder, caplog):
    both = [
        Schedule(name=name, dataset="daemonsets", every=every, to=folder)
        for name, every in (("behind", "1m"), ("other", "10m"))
    ]
    running = schedulers.Scheduler(stage.store, list(map(csv_delivery, both)), threading.Event(), stage.clock)
    running.register()
    stage.watch(daemonset("a")).at(10 * MINUTE).stop()

    with caplog.at_level("INFO", "kubelapse.exports"):
        running.run_due()

    assert [record.args[0] for record in caplog.records] == ["behind", "other", *["behind"] * 9]


def test_two_processes_write_a_window_once(stage, folder):
    both = [scheduler(stage, folder, every="1s") for _ in range(2)]
    stage.watch(daemonset("a")).at(20 * SECOND).apply()
    threads = [threading.Thread(target=process.run_due) for process in both]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert sum(process.written for process in both) == len(names(folder)) == 20
    assert [process.failures for process in both] == [{}, {}]


def test_step_and_filters_apply(stage, folder):
    running = scheduler(stage, folder, every="1m", step="30s", namespaces="ns")
    stage.watch(daemonset("a"), daemonset("b", namespace="other")).at(MINUTE).apply()

    running.run_due()

    assert [(row["time"][17:19], row["event"], row["name"]) for row in joined(folder)] == [
        ("00", "sample", "a"),
        ("30", "sample", "a"),
    ]


def test_a_long_window_waits_until_a_silent_connection_would_have_shown(stage, folder):
    running = scheduler(stage, folder, every="1h")
    stage.watch(daemonset("a")).at(60 * MINUTE + 80_000).apply()
    running.run_due()
    assert list(folder.glob("*.csv")) == []

    stage.apply(WatchEnded(stage.clock(), SCOPE, unseen_since=stage.start + 59 * MINUTE + 50_000))
    running.run_due()

    assert [row["event"] for row in joined(folder)] == ["added", "unobserved"]


def test_a_skipped_window_is_promised_no_other_try_and_stays_on_show(stage, folder):
    running = scheduler(stage, folder, every="1m", keep=1)
    folder.mkdir()
    (folder / "all_20260301T000000Z_20260301T000100Z.csv").write_text("someone else's")
    stage.watch(daemonset("a")).at(MINUTE).apply()

    running.run_due()
    assert "tried again" not in page(stage, "exports").text

    stage.at(4 * MINUTE).apply()
    running.run_due()
    text = page(stage, "exports").text
    assert "Schedule all skipped 1 window" in text
    assert "another file had the name Mar 01 00:00:00 to Mar 01 00:01:00" in text
