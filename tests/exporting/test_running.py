"""Exports in a running process: tried by doctor, side by side, and ended by a signal."""

import os
import signal
import socket
import sqlite3
import urllib.request
from contextlib import closing
from urllib.parse import urlsplit

import psutil
import pytest

from kubelapse.base.times import DAY, wall_clock
from kubelapse.config.schedules import Schedule
from kubelapse.config.settings import Settings
from kubelapse.exports.deliveries import file_name
from kubelapse.exports.scheduler import Scheduler
from kubelapse.service.reloading import SettingsSource
from kubelapse.service.service import Service
from kubelapse.store.schedules import next_window, read_schedules
from tests.stage import Clock, Stage, daemonset
from tests.waiting import wait_for


@pytest.fixture
def long_history(store):
    """Sampled every 10 ms, it takes minutes to export. Returns the start of its one whole day."""
    start = wall_clock() // DAY * DAY - DAY
    Stage(store, Clock(start)).watch(*map(daemonset, "abcde")).at(DAY).stop()
    return start


def test_doctor_tries_each_schedules_folder_and_leaves_nothing(product):
    places = product.home / "places"
    (places / "locked").mkdir(parents=True)
    (places / "locked").chmod(0o555)
    (places / "link").symlink_to("unmounted")
    (places / "file").touch()
    good, bad = [f"{places}/new/a", f"file://{places}/new/b"], [f"{places}/link/a", f"{places}/file"]
    bad += [f"{places}/locked/a", f"file://{places}/locked/b"]
    product.configure(
        exports=[
            {"name": f"s{number}", "dataset": "nodes", "every": "1d", "to": to}
            for number, to in enumerate(good + bad)
        ]
    )

    lines = product.run("doctor", status=1).stdout.splitlines()

    assert [line.split()[0] for line in lines if " export " in line] == ["ok"] * 2 + ["FAIL"] * 4
    assert sorted(path.name for path in places.rglob("*")) == ["file", "link", "locked"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_an_export_ended_by_a_signal_leaves_no_file(long_history, product, number):
    running = product.start("export", "daemonsets", "--step", "10ms", "--to", "out.csv")
    wait_for(lambda: list(product.home.glob(".out.csv*")))

    os.kill(running.process.pid, number)

    assert running.process.wait(30) == 128 + number
    assert list(product.home.glob("*out.csv*")) == []


def test_a_long_window_blocks_no_other_schedule_and_leaves_no_file_at_sigterm(
    long_history, store, bare, product
):
    common = {"dataset": "daemonsets", "every": "1d", "to": str(product.home / "out")}
    slow, quick = common | {"name": "slow", "step": "10ms"}, common | {"name": "quick"}
    product.configure(exports=[slow, quick])
    for schedule in map(Schedule.model_validate, (slow, quick)):
        window = next_window(store, schedule.name, "daemonsets", schedule.cadence, long_history)
    finished = product.home / "out" / file_name(schedule.name, window, ".csv")

    running = product.start("collect")
    wait_for(lambda: finished.exists() and list(product.home.glob("out/.slow*")), timeout=30)

    assert running.stop() == 0
    assert list(finished.parent.iterdir()) == [finished]


def test_serve_ends_at_sigterm_and_frees_the_lease_while_a_download_is_open(long_history, bare, product):
    running = product.serve()
    wait_for(lambda: "recording into" in running.log)
    with socket.create_connection(("127.0.0.1", urlsplit(running.url).port)) as download:
        download.sendall(b"GET /download/daemonsets.csv?step=10ms HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
        assert download.recv(12) == b"HTTP/1.1 200"

        assert running.stop() == 0

        # Without the last chunk, a client knows that the file is not whole.
        assert not download.makefile("rb").read().endswith(b"\r\n0\r\n\r\n")
    assert "Traceback" not in running.log
    with closing(sqlite3.connect(product.store)) as connection:
        assert connection.execute("SELECT DISTINCT lease_holder FROM clusters").fetchall() == [(None,)]


@pytest.mark.parametrize("path", ["/download/daemonsets.csv?", "/api/v1/export/daemonsets?"])
def test_a_download_stops_when_its_client_leaves_even_if_it_sends_nothing(long_history, product, path):
    running = product.serve("--no-collect")
    process = psutil.Process(running.process.pid)
    with socket.create_connection(("127.0.0.1", urlsplit(running.url).port)) as download:
        download.sendall(f"GET {path}step=10ms&where=name=none HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode())
        assert download.recv(12) == b"HTTP/1.1 200"
        wait_for(lambda: process.cpu_percent(0.5) > 10)

    wait_for(lambda: process.cpu_percent(1) < 5)
    assert running.stop() == 0
    assert "Traceback" not in running.log
    assert "ERROR" not in running.log


def removed(store):
    return [schedule.name for schedule in read_schedules(store) if schedule.is_removed]


def daily(*names):
    return [{"name": name, "dataset": "scales", "every": "1d", "to": "out"} for name in names]


def test_a_schedule_is_seen_to_be_removed_whoever_ran_it_last(stage, store, product):
    stage.watch(daemonset("agent")).stop()
    product.configure(exports=daily("a", "b", "c"))
    product.run("export", "--due")

    product.configure(exports=daily("b", "c"))
    server = product.serve("--no-collect")
    assert removed(store) == ["a"]
    assert 'schedule="a"' not in urllib.request.urlopen(f"{server.url}/metrics").read().decode()
    server.stop()

    product.configure(exports=daily("c"))
    product.run("export", "--due")
    assert removed(store) == ["a", "b"]

    product.configure()
    product.run("export", "--due", status=2)
    assert removed(store) == ["a", "b", "c"]


def test_a_schedules_last_turn_does_not_take_back_its_removal(stage, store, tmp_path, monkeypatch):
    def run_forever(scheduler):
        # As if the edit came just as it began a turn.
        scheduler._stop.wait(30)
        scheduler._window(*scheduler._deliveries, wall_clock())

    monkeypatch.setattr(Scheduler, "run_forever", run_forever)
    service = Service(store, Settings(exports=[daily("a")[0] | {"to": tmp_path}]))
    service.start(SettingsSource(None, Settings))

    service._adopt(Settings())
    service.close()

    assert removed(store) == ["a"]
