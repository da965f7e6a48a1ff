"""What is particular to SQLite."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import cast

from sqlalchemy import URL, Connection, create_engine, event

from kubelapse.store.errors import NOT_OURS, NoStoreError, StoreError

BUSY_SECONDS = 8
_REMEDIES = {
    "SQLITE_NOTADB": NOT_OURS,
    "SQLITE_CORRUPT": "Restore it from a backup, or choose another path with --store.",
    "SQLITE_BUSY": "Close the other program that is writing to it.",
    "SQLITE_FULL": "Free some disk space.",
    "SQLITE_IOERR": "Check the disk, its free space and any quota.",
}


class Sqlite:
    begin_reading = "BEGIN"
    # It has one writer at a time, whatever for.
    begin_writing = begin_recording = begin_pausing = "BEGIN IMMEDIATE"

    def __init__(self, path: Path, create: bool) -> None:
        _check_path(path, create)
        self.engine = create_engine(
            URL.create("sqlite", database=str(path)),
            # We issue BEGIN ourselves: the driver would leave reads and schema changes outside.
            connect_args={"timeout": BUSY_SECONDS, "isolation_level": None},
            max_overflow=-1,
        )
        event.listen(self.engine, "connect", _cap_the_log)

    def explain(self, error: BaseException) -> str:
        code = getattr(error, "sqlite_errorname", "")
        otherwise = "Check the file and its folder's permissions, or choose another path with --store."
        remedy = next((remedy for name, remedy in _REMEDIES.items() if code.startswith(name)), otherwise)
        return f"{error}. {remedy}"

    def prepare_new(self) -> None:
        with self.engine.connect() as connection:
            # In this order: auto_vacuum is ignored once the file is in WAL mode.
            connection.exec_driver_sql("PRAGMA auto_vacuum=INCREMENTAL")
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")

    def size(self, connection: Connection) -> int:
        return (_pragma(connection, "page_count") - _pragma(connection, "freelist_count")) * _pragma(
            connection, "page_size"
        )

    def release_free_pages(self, connection: Connection, most: int) -> bool:
        free = min(_pragma(connection, "freelist_count"), most)
        # The driver runs one step of a statement that returns no rows, and a step frees one page.
        for _ in range(free):
            connection.exec_driver_sql("PRAGMA incremental_vacuum(1)")
        return bool(free)

    def checkpoint(self) -> None:
        with self.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)")

    def copy(self, connection: Connection, path: Path) -> None:
        source = cast("sqlite3.Connection", connection.connection.driver_connection)
        with closing(sqlite3.connect(path)) as copy:
            source.backup(copy)
            # Whoever opens the copy need not wait for the original's recorder.
            with copy:
                copy.execute("UPDATE clusters SET lease_holder = NULL")


def _pragma(connection: Connection, name: str) -> int:
    return int(connection.exec_driver_sql(f"PRAGMA {name}").scalar_one())


def _cap_the_log(connection: sqlite3.Connection, _: object) -> None:
    """Lets the write-ahead log shrink. Otherwise it keeps the size of the largest transaction."""
    connection.execute(f"PRAGMA journal_size_limit={8 * 2**20}")


def _check_path(path: Path, create: bool) -> None:
    try:
        if path.is_dir():
            raise StoreError(f"The store {path} is a folder. Name a file in it, such as history.db.")
        # SQLite would take a file of one byte for an empty database, and write over it.
        if path.exists() and path.stat().st_size == 1:
            raise StoreError(f"Cannot use the store {path}. {NOT_OURS}")
        if create:
            path.parent.mkdir(parents=True, exist_ok=True)
        elif not path.exists():
            raise NoStoreError(path)
    except OSError as error:
        raise StoreError(
            f"Cannot use the folder {path.parent}: {error.strerror}. Choose another --store."
        ) from None
