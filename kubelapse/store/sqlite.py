"""What is particular to SQLite."""

import logging
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import cast

from sqlalchemy import Connection, NullPool, QueuePool, create_engine
from sqlalchemy.exc import DBAPIError

from kubelapse.store.errors import (
    NOT_OURS,
    DamagedStoreError,
    LostStoreError,
    NoStoreError,
    ReplacedStoreError,
    StoreError,
)
from kubelapse.store.sqlite_files import LOG_LIMIT, SqliteFiles, has_log, log_of

log = logging.getLogger(__name__)

BUSY_SECONDS = 8
# Each connection keeps its last 128 statements, and every number of rows makes another, large one.
_ROWS_IN_AN_INSERT = 50
_PAGES_AT_ONCE = 2000
# In `user_version`.
_BACKUP = 1
_REMEDIES = {
    "SQLITE_NOTADB": NOT_OURS,
    "SQLITE_BUSY": "Close the other program that is writing to it.",
    "SQLITE_FULL": "Free some disk space.",
    "SQLITE_IOERR": "Check the disk, its free space and any quota.",
}


class Sqlite:
    begin_reading = begin_looking_up = "BEGIN"
    # It has one writer at a time, whatever for.
    begin_writing = begin_recording = begin_pausing = "BEGIN IMMEDIATE"

    def __init__(self, path: Path, create: bool) -> None:
        _check_path(path, create)
        self.path = path
        self.is_read_only = _is_read_only(path)
        self._has_foreign_log = _has_foreign_log(path)
        if self._has_foreign_log and not self.is_read_only:
            _set_log_aside(path)
        self._files = SqliteFiles(path)
        self._loss: LostStoreError | None = None
        self._checking = threading.Lock()
        self._progress_in_file = (0, 0)
        # Each read-only connection decides anew whether there is a log to read.
        self.engine = (
            create_engine("sqlite://", creator=self._connect, poolclass=NullPool)
            if self.is_read_only
            else create_engine(
                "sqlite://",
                creator=self._connect,
                poolclass=QueuePool,
                max_overflow=-1,
                # Each connection that is used fills a cache of its own.
                pool_use_lifo=True,
                insertmanyvalues_page_size=_ROWS_IN_AN_INSERT,
            )
        )
        # The last connection to close folds the log into the file and deletes it, unless it is read-only.
        self._log_keeper: sqlite3.Connection | None = None

    def close(self) -> None:
        if self._log_keeper:
            # How to close depends on what has become of the files, which a transaction finds out.
            with suppress(DBAPIError, sqlite3.Error, StoreError), self.transaction(self.begin_reading):
                pass
        if isinstance(self._loss, ReplacedStoreError):
            # The log belongs to the file that we opened. Left full, it would be applied to the new one.
            with suppress(DBAPIError, LostStoreError):
                self._checkpoint("TRUNCATE")
        # Folding the log into a file that was cut short would fill the cut with zeros, and so hide it.
        if self._log_keeper and not isinstance(self._loss, DamagedStoreError):
            self._log_keeper.close()
        self.engine.dispose()
        if self._log_keeper:
            self._log_keeper.close()
        self._log_keeper, self._files = None, SqliteFiles(self.path)

    @contextmanager
    def transaction(self, first_statement: str) -> Iterator[Connection]:
        """Raises, now and ever after, if the files have been deleted, replaced or cut short."""
        if self._loss:
            raise self._loss.with_traceback(None)
        with self._checking_files():
            self._files.check_in_place()
            unlocked_at = self.path.stat().st_mtime_ns if self._is_read_unlocked() else None
        with self.engine.begin() as connection:
            # Before any write lock is taken: among busy threads this is slow, and the recorder would wait.
            with self._checking_files():
                if self._files.has_changed():
                    self._check_contents(connection)
            connection.exec_driver_sql(first_statement)
            yield connection
        with self._checking_files():
            if unlocked_at is not None and unlocked_at != self.path.stat().st_mtime_ns:
                raise StoreError(f"The store {self.path} was written to while it was read. Try again.")

    def check_identity(self, connection: Connection) -> None:
        """Does nothing, since each transaction has checked it."""

    def check_pages(self, connection: Connection) -> None:
        """Reads the whole file, and raises if a page is malformed."""
        if connection.exec_driver_sql("PRAGMA quick_check(1)").scalar_one() != "ok":
            raise DamagedStoreError(self.path, "some of its pages are malformed")

    def explain(self, error: BaseException, location: object) -> StoreError:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith("SQLITE_CORRUPT"):
            return DamagedStoreError(location, "it has been cut short, or some of its pages are malformed")
        otherwise = "Check the file and its folder's permissions, or choose another path with --store."
        remedy = next((remedy for name, remedy in _REMEDIES.items() if code.startswith(name)), otherwise)
        return StoreError(f"Cannot use the store {location}: {error}. {remedy}")

    def prepare_new(self) -> None:
        with self.engine.connect() as connection:
            # In this order: auto_vacuum is ignored once the file is in WAL mode.
            connection.exec_driver_sql("PRAGMA auto_vacuum=INCREMENTAL")
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")

    def put_into_service(self) -> None:
        """Makes a backup a store that is being recorded into. From then on, a log beside it is its own."""
        with self.engine.connect() as connection:
            if _pragma(connection, "user_version") == _BACKUP:
                connection.exec_driver_sql("PRAGMA user_version=0")
            if connection.exec_driver_sql("PRAGMA journal_mode").scalar() != "wal":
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
        self._checkpoint("PASSIVE")

    def copy(
        self, connection: Connection, path: Path, progress: Callable[[float], None] = lambda _: None
    ) -> None:
        source = cast("sqlite3.Connection", connection.connection.driver_connection)
        with closing(sqlite3.connect(path)) as copy:
            source.backup(
                copy, pages=_PAGES_AT_ONCE, progress=lambda _, left, total: progress(1 - left / total)
            )

    def _checkpoint(self, mode: str) -> None:
        with self.engine.connect() as connection:
            connection.exec_driver_sql(f"PRAGMA wal_checkpoint({mode})")

    def _connect(self) -> sqlite3.Connection:
        # It would open another file than our other connections have.
        if self._loss:
            raise self._loss.with_traceback(None)
        if self.is_read_only:
            return _open(self.path, "immutable=1&mode=ro" if self._is_read_unlocked() else "mode=ro")
        connection = _open(self.path, "mode=rwc")
        # Otherwise the log keeps the size of the largest transaction.
        connection.execute(f"PRAGMA journal_size_limit={LOG_LIMIT}")
        return connection

    def _is_read_unlocked(self) -> bool:
        """SQLite's locks need files beside the database, which only a writer can make and clear away."""
        return self.is_read_only and (self._has_foreign_log or not has_log(self.path))

    def _check_contents(self, connection: Connection) -> None:
        with self._checking:
            # The thread that was ahead may have done it.
            if not self._files.has_changed():
                return
            connection.exec_driver_sql(self.begin_reading)
            pages, page_size = _pragma(connection, "page_count"), _pragma(connection, "page_size")
            if not (self.is_read_only or self._log_keeper) and log_of(self.path).exists():
                self._log_keeper = _open(self.path, "mode=ro")
                self._log_keeper.execute("PRAGMA schema_version").fetchall()
                self._files.watch_log()
            self._files.check_length(pages, page_size)
            self._check_not_overwritten()
            connection.exec_driver_sql("ROLLBACK")

    def _check_not_overwritten(self) -> None:
        """Raises if the file itself has gone back, as when a backup is copied over it."""
        # `immutable` ignores the log. The query fails on a new store, and may during a checkpoint.
        with suppress(sqlite3.Error), closing(_open(self.path, "immutable=1&mode=ro")) as file:
            # A seal goes back only together with a new epoch.
            [progress] = file.execute(
                "SELECT total(epoch), coalesce(max(sealed), 0) FROM clusters"
            ).fetchall()
            if progress < self._progress_in_file:
                raise DamagedStoreError(self.path, "another file was copied over it while it was in use")
            self._progress_in_file = progress

    @contextmanager
    def _checking_files(self) -> Iterator[None]:
        try:
            yield
        except LostStoreError as error:
            self._loss = error
            raise
        except OSError as error:
            raise StoreError(
                f"Cannot use the store {self.path}: {error.strerror}. Check the file and its folder."
            ) from None


def make_backup(path: Path) -> None:
    """Finishes a copy, and marks it as having no log. One that is found beside it is another file's."""
    with closing(_open(path, "mode=rw")) as copy:
        copy.execute("PRAGMA journal_mode=DELETE")
        copy.execute(f"PRAGMA user_version={_BACKUP}")
        # Whoever opens the copy need not wait for the original's recorder.
        copy.execute("UPDATE clusters SET lease_holder = NULL")


def _has_foreign_log(path: Path) -> bool:
    """Whether a backup has been put in the place of a store that had left its log."""
    # In this order: the mark is taken off before a backup gets a log of its own.
    if not (path.exists() and log_of(path).exists()):
        return False
    with suppress(sqlite3.Error), closing(_open(path, "immutable=1&mode=ro")) as file:
        return bool(file.execute("PRAGMA user_version").fetchone()[0] == _BACKUP)
    return False


def _set_log_aside(path: Path) -> None:
    """SQLite would apply it to the backup. It may be all that is left of the replaced store's last rows."""
    aside = Path(f"{log_of(path)}.replaced")
    with suppress(FileNotFoundError):
        log_of(path).replace(aside)
        Path(f"{path.resolve()}-shm").unlink()
    log.warning("%s is a backup, so the log of the store that it replaced is now %s.", path, aside)


def _pragma(connection: Connection, name: str) -> int:
    return int(connection.exec_driver_sql(f"PRAGMA {name}").scalar_one())


def _open(path: Path, options: str) -> sqlite3.Connection:
    return sqlite3.connect(
        f"{path.absolute().as_uri()}?{options}",
        uri=True,
        timeout=BUSY_SECONDS,
        # We issue BEGIN ourselves: the driver would leave reads and schema changes outside.
        isolation_level=None,
        check_same_thread=False,
    )


def _is_read_only(path: Path) -> bool:
    can_log = os.access(path.resolve().parent, os.W_OK) or os.access(log_of(path), os.W_OK)
    return path.exists() and not (can_log and os.access(path, os.W_OK))


def _check_path(path: Path, create: bool) -> None:
    try:
        if path.is_dir():
            raise StoreError(f"The store {path} is a folder. Name a file in it, such as history.db.")
        # SQLite would take a file of one byte for an empty database, and write over it.
        if path.exists() and path.stat().st_size == 1:
            raise StoreError(f"Cannot use the store {path}. {NOT_OURS}")
        # SQLite would delete the log, and start an empty database.
        if has_log(path) and path.exists() and not path.stat().st_size:
            raise DamagedStoreError(path, "it has been cut to nothing")
        if create:
            if path.exists() and not path.stat().st_size:
                log.warning(
                    "%s is empty, so a new history starts. If it once held one, it was damaged.", path
                )
            path.parent.mkdir(parents=True, exist_ok=True)
        elif not path.exists():
            raise NoStoreError(path)
    except OSError as error:
        raise StoreError(
            f"Cannot use the folder {path.parent}: {error.strerror}. Choose another --store."
        ) from None
