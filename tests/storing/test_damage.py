"""A store that is cut short, deleted or replaced is named as such, and never read as a shorter history."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from kubelapse.store.database import Store
from kubelapse.store.errors import LostStoreError, StoreError
from kubelapse.store.sqlite_files import SqliteFiles
from tests.stage import daemonset

PAGE = 4096


@pytest.fixture
def backup(stage, product):
    stage.watch(*(daemonset(f"agent-{number}") for number in range(300))).stop()
    stage.store.copy_to(product.home / "backup.db")
    return product.home / "backup.db"


def cut(path, length):
    os.truncate(path, os.path.getsize(path) - length)  # noqa: PTH202


def fold_log_in(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def test_a_backup_cut_to_any_length_is_called_damaged_and_left_as_it_is(backup):
    size = backup.stat().st_size
    for length in (size - 1, size - 1000, *range(size - PAGE, PAGE, -PAGE * 5 // 2), PAGE, 100, 99, 16, 1, 0):
        os.truncate(backup, length)
        with pytest.raises(StoreError, match="is damaged"):
            Store(backup)
        assert backup.stat().st_size == length


def test_no_command_takes_a_cut_backup_for_a_whole_one(backup, product):
    cut(backup, 1000)
    for command in ("export daemonsets", "status", "backup again.db", "doctor"):
        done = product.run(*command.split(), "--store", backup, status=1)
        assert "is damaged: it has been cut short" in done.stdout + done.stderr


def test_doctor_and_backup_find_damage_in_the_middle(backup, product):
    with backup.open("r+b") as file:
        file.seek(-2 * PAGE, os.SEEK_END)
        file.write(bytes(PAGE))

    assert "FAIL  store: The store" in product.run("doctor", "--store", backup, status=1).stdout
    assert "is damaged" in product.run("backup", "again.db", "--store", backup, status=1).stderr
    assert list(product.home.glob("*again.db*")) == []


@pytest.mark.parametrize("length", [1000, 3 * PAGE])
def test_a_cut_under_an_open_store_is_found_and_closing_does_not_hide_it(stage, backup, length):
    path = stage.store.location
    fold_log_in(path)
    stage.at(10).restart()

    cut(path, length)

    with pytest.raises(LostStoreError, match="cut short"):
        stage.story()
    stage.store.close()
    with pytest.raises(LostStoreError, match="cut short"):
        Store(path)


def test_a_cut_of_the_log_is_found(stage):
    stage.watch(daemonset("a")).story()
    cut(f"{stage.store.location}-wal", 1000)
    with pytest.raises(LostStoreError, match="wal has been cut short"):
        stage.story()


def test_a_backup_copied_over_an_open_store_is_found(stage, backup):
    stage.at(10).restart().stop()
    fold_log_in(stage.store.location)
    stage.story()

    shutil.copyfile(backup, stage.store.location)

    with pytest.raises(LostStoreError, match="copied over it"):
        stage.story()


def test_a_backup_moved_into_place_does_not_get_the_old_stores_log(stage, backup, product):
    expected = product.export("daemonsets", "--store", backup)
    stage.at(10).restart().watch(daemonset("later"))

    backup.replace(product.store)
    stage.store.close()

    assert product.export("daemonsets") == expected


@pytest.mark.parametrize("ends", [("", "-wal", "-shm"), ("-wal",)])
def test_a_collector_whose_files_are_deleted_says_so_and_exits(bare, product, ends):
    running = product.start("collect")
    product.wait_until_recorded()

    for end in ends:
        Path(f"{product.store}{end}").unlink()

    assert running.process.wait(30) == 1
    assert "was deleted. Start kubelapse again" in running.log.splitlines()[-1]
    assert "Traceback" not in running.log


def test_a_dashboard_whose_store_is_replaced_says_so_and_exits(backup, product):
    running = product.serve("--no-collect")

    backup.replace(product.store)

    assert running.process.wait(30) == 1
    assert "history.db was replaced" in running.log.splitlines()[-1]


def test_a_postgresql_store_that_is_dropped_and_made_again(postgres, product):
    url = postgres.new_database()
    product.use_store(url)
    with Store(product.store, create=True) as store:
        with psycopg.connect(url) as connection:
            connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        Store(product.store, create=True).close()

        with pytest.raises(LostStoreError, match="tables were replaced"):
            store.check_identity()


def test_a_writer_does_not_keep_the_recorder_waiting_while_it_checks_the_files(store, monkeypatch):
    check_length, could_record = SqliteFiles.check_length, []

    def record_meanwhile(*arguments):
        with closing(sqlite3.connect(store.location, timeout=0)) as recorder:
            could_record.append(bool(recorder.execute("BEGIN IMMEDIATE")))
        check_length(*arguments)

    monkeypatch.setattr(SqliteFiles, "check_length", record_meanwhile)
    os.utime(store.location, (1, 1))

    store.mark_as_demo()

    assert could_record == [True]
