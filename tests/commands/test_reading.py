import subprocess
from datetime import UTC, datetime

import pandas as pd
import pytest

import kubelapse
from kubelapse.base.times import DAY, wall_clock
from kubelapse.store.schedules import read_schedules
from tests.cluster import objects
from tests.product import parse_csv
from tests.stage import daemonset
from tests.waiting import wait_for


def test_version(product):
    assert product.run("--version").stdout == f"kubelapse {kubelapse.__version__}\n"


def test_status_puts_the_worst_first_and_never_shows_old_values_as_current(stage, product):
    stage.watch(daemonset("fine"), daemonset("limping", 2), daemonset("dead", 0)).at(5000).stop()

    past = product.run("status", "--at", "2026-03-01T00:00:01Z").stdout.splitlines()
    now = product.json("status")["workloads"]

    assert [line.split()[1:4] for line in past[1:]] == [
        ["dead", "DaemonSet", "down"],
        ["limping", "DaemonSet", "degraded"],
        ["fine", "DaemonSet", "ok"],
    ]
    assert {(status["state"], status["values"]) for status in now} == {("unobserved", None)}


def test_cluster_text_cannot_drive_the_terminal(stage, product):
    stage.watch(daemonset("\x1b[2J[bold]name")).stop()
    assert " [2J[bold]name" in product.run("status").stdout


def test_history_returns_the_rows_of_the_export(stage, product):
    stage.watch(daemonset("a", owner="=1")).at(1000).change(daemonset("a", 0)).at(2000).stop()
    since = datetime(2026, 3, 1, 0, 0, 0, 500_000, UTC)

    frame = kubelapse.History(product.store).daemonsets(since=since)
    rows = product.export("daemonsets", "--since", since.isoformat())

    assert list(frame.columns) == list(rows[0])
    assert list(frame["time"]) == [pd.Timestamp(row["time"]) for row in rows]
    assert list(frame["event"]) == [row["event"] for row in rows] == ["baseline", "changed", "unobserved"]
    assert frame["numberReady"].tolist() == [3, 0, pd.NA]
    assert (frame["owner"][0], rows[0]["owner"]) == ("=1", "'=1")
    assert kubelapse.History(product.store).scales().empty


def test_export_to_a_file_in_a_time_zone(stage, product):
    stage.watch(daemonset("a")).stop()
    product.run("export", "daemonsets", "--to", "out.csv", "--timezone", "Asia/Kolkata")
    assert parse_csv((product.home / "out.csv").read_text())[0]["time"] == "2026-03-01T05:30:00.000+05:30"


def test_a_reader_that_leaves_early_causes_no_traceback(stage, product):
    stage.watch(*(daemonset(f"ds-{number}") for number in range(3000))).stop()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*product.program, "export", "daemonsets"], env=product.env, **pipes) as export:
        assert export.stdout.readline().startswith(b"time,")
        export.stdout.close()
        assert export.stderr.read() == b""


def test_export_due_seals_for_a_recorder_that_has_gone(bare, product):
    objects.add_workload(bare.admin, "daemonsets", bare.namespace, "agent")
    product.configure(exports=[{"name": "often", "dataset": "daemonsets", "every": "1s", "to": "out"}])
    product.run("collect", "--once", "--interval", "1s")

    def events():
        product.run("export", "--due")
        files = sorted(product.home.glob("out/*.csv"))
        rows = [row for path in files for row in parse_csv(path.read_text())]
        return [row["event"] for row in rows if row["event"] != "baseline"]

    wait_for(lambda: events() == ["added", "unobserved"])


def test_doctor_passes_on_a_sound_set_up_and_creates_nothing(bare, product):
    said = product.run("doctor").stdout
    assert "daemonsets.apps: may list and watch" in said
    assert {line.split()[0] for line in said.splitlines()} == {"ok"}
    assert not product.store.exists()


def test_collect_loads_neither_pandas_nor_streamlit(bare, product):
    product.env["PYTHONPROFILEIMPORTTIME"], product.is_forked = "1", False
    imported = {line.split("|")[-1].strip() for line in product.run("collect", "--once").stderr.splitlines()}
    assert "sqlalchemy" in imported
    assert not {"pandas", "streamlit", "plotly"} & imported


def test_a_check_of_a_mistyped_namespace_fails(stage, product):
    stage.clock.now = wall_clock()
    stage.poll(daemonset("a"), valid_for=DAY).stop()

    product.run("status", "--check", "-n", "ns")
    assert "no workload matches" in product.run("status", "--check", "-n", "sn", status=3).stderr


@pytest.mark.every_store
def test_a_schedule_that_has_been_removed_can_be_forgotten(store, stage, product):
    stage.clock.now = wall_clock()
    stage.watch(daemonset("a")).stop()
    product.configure(exports=[{"name": "old", "dataset": "daemonsets", "every": "1s", "to": "out"}])
    files = wait_for(lambda: product.run("export", "--due") and list(product.home.glob("out/*.csv")))
    assert "still in the settings" in product.run("export", "--forget", "old", status=2).stderr
    product.configure()
    assert "Did you mean 'old'" in product.run("export", "--forget", "odl", status=2).stderr

    product.run("export", "--forget", "old")

    assert read_schedules(store) == []
    assert all(path.exists() for path in files)
