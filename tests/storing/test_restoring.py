"""A backup can be read wherever it is kept, and recorded into again."""

import lzma
import shutil
import subprocess
import sys
import urllib.request

import psycopg
import pytest

from kubelapse.base.times import MINUTE
from kubelapse.store.conditions import read_conditions
from kubelapse.store.database import Store
from tests.compatibility.outputs import RELEASES
from tests.exporting.test_schedules import joined, names, scheduler
from tests.postgres import PASSWORD
from tests.product import parse_csv
from tests.stage import Stage, daemonset


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_after_a_restore_the_files_stay_and_new_windows_go_on(stage, tmp_path):
    folder, backup = tmp_path / "exports", tmp_path / "backup.db"
    running = scheduler(stage, folder, every="1m")
    stage.watch(daemonset("a", 0)).at(5).apply().store.copy_to(backup)
    for minute in range(3):
        stage.at(minute * MINUTE + 10).change(daemonset("a", minute + 1))
    stage.at(3 * MINUTE).apply()
    running.run_due()
    before = contents(folder)

    with Store(backup) as store:
        restored = Stage(store, stage.at(3 * MINUTE + 10).clock).watch(daemonset("a", 9))
        running = scheduler(restored, folder, every="1m")
        running.run_due()
        assert (running.failures, read_conditions(store, stage.clock())) == ({}, [])
        restored.at(MINUTE).apply()
        running.run_due()

    assert before.items() < contents(folder).items()
    assert len(names(folder)) == 4
    assert [row["numberReady"] for row in joined(folder)] == ["0", "1", "2", "3", "9"]


@pytest.fixture(params=["present format", "format 0001"])
def shelved(product, request):
    """A backup in a read-only folder. `product.store` is a copy that may be written to."""
    folder, scratch = product.home / "shelf #1?", product.home / "scratch"
    folder.mkdir()
    scratch.mkdir()
    product.env["TMPDIR"] = str(scratch)
    product.store.write_bytes(lzma.decompress((RELEASES / "95fb86e" / "history.db.xz").read_bytes()))
    backup = folder / "backup.db"
    if request.param == "format 0001":
        backup.write_bytes(product.store.read_bytes())
    else:
        product.run("backup", backup)
    before = contents(folder)
    folder.chmod(0o555)
    yield backup
    folder.chmod(0o755)
    assert contents(folder) == before
    assert list(scratch.glob("kubelapse-*")) == []


def test_every_reading_command_reads_a_backup_in_a_read_only_folder(shelved, product):
    first = product.export("daemonsets")[0]
    at = ("--at", "2026-03-01T00:20:00Z")
    for command in (
        ("export", "placements"),
        ("status", *at),
        ("why", f"{first['namespace']}/{first['name']}", *at),
        ("incidents", "--since", "2026-03-01", "--until", "2026-03-01T00:30:00Z"),
    ):
        assert product.run(*command, "--store", shelved).stdout == product.run(*command).stdout != ""
    product.run("mute", "--store", shelved)
    product.run("backup", "again.db", "--store", shelved)
    assert product.export("nodes", "--store", "again.db") == product.export("nodes")


def test_the_dashboard_and_python_read_it_too(shelved, product):
    expected = product.export("nodes")
    product.configure(exports=[{"name": "all", "dataset": "nodes", "every": "1d", "to": "out"}])
    server = product.serve("--no-collect", "--store", shelved)
    assert parse_csv(urllib.request.urlopen(f"{server.url}/download/nodes.csv").read().decode()) == expected
    assert server.stop() == 0

    code = (
        "import sys, kubelapse, tests.forking; tests.forking.obey_file_modes(); "
        "print(len(kubelapse.History(sys.argv[1]).nodes()))"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", code, shelved], env=product.env, cwd=RELEASES.parents[2]
    )
    assert int(printed) == len(expected)


def test_what_would_write_to_it_is_refused_and_doctor_says_so(shelved, bare, product):
    for command in ("collect", "mute --node a --for 1h"):
        assert "is read-only" in product.run(*command.split(), "--store", shelved, status=1).stderr
    said = product.run("doctor", "--store", shelved, status=1).stdout
    assert f"FAIL  store: The store {shelved} is read-only" in said


def test_a_read_only_file_gets_no_files_beside_it(stage, product):
    backup = product.home / "backup.db"
    stage.watch(daemonset("a")).stop().store.copy_to(backup)
    backup.chmod(0o444)

    assert product.export("daemonsets", "--store", backup) == product.export("daemonsets")
    assert "is read-only" in product.run("doctor", "--store", backup, status=1).stdout
    assert list(product.home.glob("backup*")) == [backup]


def test_who_may_only_read_a_store_in_use_sees_its_latest_rows(stage, product):
    stage.watch(daemonset("a")).stop()
    for path in product.home.glob("history.db*"):
        path.chmod(0o444)

    assert [row["event"] for row in product.export("daemonsets")] == ["added", "unobserved"]


def test_doctor_finds_a_postgresql_user_who_may_only_read(postgres, product):
    url = postgres.new_database()
    product.use_store(url)
    Store(product.store, create=True).close()
    assert "ok    store" in product.run("doctor", status=1).stdout
    with psycopg.connect(url) as connection:
        connection.execute(f"CREATE ROLE onlooker LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data")
    product.use_store(url.replace("kubelapse:", "onlooker:"))

    [line] = [line for line in product.run("doctor", status=1).stdout.splitlines() if " store: " in line]

    assert line.startswith("FAIL") and "GRANT" in line


@pytest.mark.parametrize("first", ["export daemonsets", "mute --node a --for 1h"])
def test_a_backup_copied_over_a_store_is_not_mixed_with_the_log_that_it_left(stage, product, first):
    stage.watch(daemonset("a")).stop()
    product.run("backup", "backup.db")
    expected = product.export("daemonsets")
    stage.at(10).restart().watch(*(daemonset(f"later-{number}") for number in range(500)))
    crashed = product.home / "crashed.db"
    for ending in ("", "-wal", "-shm"):
        shutil.copyfile(f"{product.store}{ending}", f"{crashed}{ending}")

    shutil.copyfile(product.home / "backup.db", crashed)

    assert "is a backup" in product.run(*first.split(), "--store", crashed).stderr
    assert product.export("daemonsets", "--store", crashed) == expected
    with Store(crashed, create=True) as store:
        Stage(store, stage.at(20).clock).watch(daemonset("b"))
        assert product.export("daemonsets", "--store", crashed)[-1]["name"] == "b"
        store.check_pages()
