import random
import resource
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import psutil
import pytest

from kubelapse.base.times import HOUR
from kubelapse.recorder import session
from kubelapse.store import lease as leases
from kubelapse.store import schema, sqlite
from tests.compatibility import outputs
from tests.product import parse_csv
from tests.stage import daemonset
from tests.waiting import wait_for


def changes_in(folder):
    rows = (row for path in sorted(folder.glob("*.csv")) for row in parse_csv(path.read_text()))
    return [row for row in rows if row["event"] != "baseline"]


def test_kill_9_at_random_moments_loses_and_doubles_no_exported_row(trial, product):
    chance = random.Random(1)
    product.configure(exports=[{"name": "often", "dataset": "daemonsets", "every": "1s", "to": "out"}])
    for _ in range(5):
        running = product.start("collect")
        if chance.random() < 0.7:
            trial.wait_until_watching()
        deadline = time.monotonic() + chance.uniform(0, 1.5)
        while time.monotonic() < deadline:
            trial.change()
            time.sleep(0.02)
        running.process.kill()
        running.process.wait()

    product.start("collect")
    trial.assert_recovered()
    wait_for(lambda: changes_in(product.home / "out") == product.rows("daemonsets"))


def test_kill_9_between_a_list_and_its_watch_leaves_a_gap(proxy, trial, product):
    proxy.intercept = lambda request: request.is_watch and threading.Event().wait(30)
    running = product.start("collect", "--interval", "1m")
    product.wait_for_row("daemonsets", event="added")
    running.process.kill()
    running.process.wait()
    proxy.intercept = lambda request: False
    trial.change()
    trial.change()

    product.start("collect")

    trial.assert_recovered()


def killed_at(product, target, *arguments):
    """Runs the command, which kills itself just after it has called `target`."""
    module, owner, name = target.rsplit(".", 2)
    code = (
        f"import os, {module} as module; from kubelapse.cli.main import main; real = module.{owner}.{name}; "
        "command = os.getpid(); "
        f"module.{owner}.{name} = lambda *args, **kw: "
        "(real(*args, **kw), os.kill(command, 9), os.kill(os.getpid(), 9)); main()"
    )
    assert (
        subprocess.run([sys.executable, "-c", code, *arguments], env=product.env, cwd=product.home).returncode
        == -9
    )


def test_kill_9_during_a_migration_loses_nothing(product):
    release = min(outputs.RELEASES.iterdir())
    outputs.restore(product, release)
    expected = product.export("daemonsets")
    assert expected
    for path in product.store.parent.glob(f"{product.store.name}*"):
        path.unlink()
    outputs.restore(product, release)

    killed_at(product, "alembic.ddl.impl.DefaultImpl.create_table", "mute", "--lift", "1")

    assert product.export("daemonsets") == expected


def test_kill_9_while_a_store_is_made_leaves_one_that_opens(bare, product, trial):
    killed_at(product, "sqlalchemy.sql.schema.MetaData.create_all", "collect", "--once")

    product.run("collect", "--once")

    assert trial.events() == ["added"]
    with closing(sqlite3.connect(product.store)) as connection:
        assert connection.execute("SELECT * FROM alembic_version").fetchall() == [(schema.REVISION,)]


def test_kill_9_just_before_and_just_after_a_file_appears(trial, product):
    product.configure(exports=[{"name": "often", "dataset": "daemonsets", "every": "1s", "to": "out"}])
    killed_at(product, "kubelapse.exports.atomic_file.AtomicFile.would_overwrite", "collect")
    assert list(product.home.glob("out/*.csv")) == []
    killed_at(product, "kubelapse.exports.atomic_file.AtomicFile.publish", "export", "--due")

    product.start("collect")
    trial.wait_until_watching()

    wait_for(lambda: changes_in(product.home / "out") == product.rows("daemonsets"))
    assert product.problems() == []
    first = min(product.home.glob("out/*.csv"))
    assert list(product.home.glob(f"out/.{first.name}*")) == []


def test_sigterm_flushes_and_exits_even_while_requests_hang(proxy, trial, product):
    running = product.start("collect", "--interval", "1s")
    trial.wait_until_watching()
    hanging = threading.Event()
    proxy.intercept = lambda request: hanging.set() or threading.Event().wait(30)
    wait_for(hanging.is_set)

    running.process.terminate()

    assert running.process.wait(5) == 0
    assert trial.events()[-1] == "unobserved"
    with closing(sqlite3.connect(product.store)) as connection:
        assert connection.execute("SELECT lease_holder FROM clusters").fetchall() == [(None,)]


def test_a_full_disk(trial, product):
    running = product.start("collect")
    trial.wait_until_watching()
    process = psutil.Process(running.process.pid)
    _, most = process.rlimit(resource.RLIMIT_FSIZE)

    # The log is shorter than this, and the store's files are longer.
    process.rlimit(resource.RLIMIT_FSIZE, (4000, most))
    wait_for(lambda: "Cannot use the store" in running.log)
    trial.change()
    trial.change()
    process.rlimit(resource.RLIMIT_FSIZE, (most, most))

    trial.assert_recovered()
    assert running.log.count("Will keep trying") == 1


def test_a_store_that_is_locked_for_a_moment_loses_nothing_and_for_long_leaves_a_gap(
    trial, product, monkeypatch, caplog
):
    monkeypatch.setattr(session, "_QUEUE_SIZE", 5)
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 4)
    trial.start()
    with closing(sqlite3.connect(product.store, isolation_level=None, timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        for _ in range(20):
            trial.change()
        other.execute("ROLLBACK")
        trial.assert_recovered(with_gap=False)

        other.execute("BEGIN IMMEDIATE")
        for _ in range(20):
            trial.change()
        wait_for(lambda: "database is locked" in caplog.text)
        other.execute("ROLLBACK")

    trial.assert_recovered()


def test_the_clock_stepping_back(trial):
    trial.start()
    trial.skew = -HOUR
    trial.assert_recovered(with_gap=False)


def test_a_laptops_sleep_is_a_gap_of_its_whole_length(trial, product):
    trial.skew = -HOUR
    trial.start()

    trial.skew = 0

    product.wait_for_row("daemonsets", event="resumed")
    trial.assert_recovered()
    [incident] = product.incidents()
    assert incident["type"] == "collection_down"


def test_a_sleep_in_the_middle_of_a_commit_costs_the_lease_too(stage, monkeypatch):
    stage.watch(daemonset("a"))
    check = leases.check

    def check_then_sleep(*arguments):
        check(*arguments)
        stage.clock.now += stage.lease.length + HOUR

    with monkeypatch.context() as patch:
        patch.setattr(leases, "check", check_then_sleep)
        stage.pipeline.commit()

    with pytest.raises(leases.LeaseLostError):
        stage.pipeline.commit()


def test_a_step_that_would_make_too_many_rows_is_refused_at_once(stage, product):
    stage.watch(daemonset("a")).stop()
    for dataset in ("daemonsets", "summary"):
        done = product.run("export", dataset, "--step", "1ms", status=2)
        assert (done.stdout, "the limit is 100,000,000" in done.stderr) == ("", True)
