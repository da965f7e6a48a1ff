"""Opens the store, checks that it is ours, brings it up to date, and hands out transactions."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any, Self

from sqlalchemy import URL, Connection, create_engine, event, inspect, text
from sqlalchemy.exc import DBAPIError

from kubelapse.model.errors import KubelapseError
from kubelapse.store import properties, schema

_BUSY_SECONDS = 8
_REMEDIES = {
    "SQLITE_NOTADB": "It is not a kubelapse store, and was left as it is. Choose another path with --store.",
    "SQLITE_CORRUPT": "Restore it from a backup, or choose another path with --store.",
    "SQLITE_BUSY": "Close the other program that is writing to it.",
    "SQLITE_FULL": "Free some disk space.",
    "SQLITE_IOERR": "Check the disk, its free space and any quota.",
}


def _cap_the_log(connection: sqlite3.Connection, _: object) -> None:
    """Otherwise the write-ahead log keeps the size of the largest transaction."""
    connection.execute(f"PRAGMA journal_size_limit={8 * 2**20}")


class StoreError(KubelapseError):
    """The store cannot be used, perhaps only for now."""


class NoStoreError(StoreError):
    """Nothing has been recorded at this path."""


class Store:
    def __init__(self, path: Path, *, create: bool = False) -> None:
        self.path = path
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            # We issue BEGIN ourselves: the driver would leave reads and schema changes outside.
            connect_args={"timeout": _BUSY_SECONDS, "isolation_level": None},
            max_overflow=-1,
        )
        event.listen(self._engine, "connect", _cap_the_log)
        try:
            self._prepare(create)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._engine.dispose()

    def reading(self) -> AbstractContextManager[Connection]:
        """One consistent view. Keep it short: the write-ahead log grows while it is open."""
        return self._connection("BEGIN")

    def writing(self) -> AbstractContextManager[Connection]:
        """Commits whole or not at all, and keeps other writers out meanwhile."""
        return self._connection("BEGIN IMMEDIATE")

    def size(self) -> int:
        """Bytes in use. Space that pruning has freed does not count."""
        with self.reading() as connection:
            pages, free, length = (
                connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
                for name in ("page_count", "freelist_count", "page_size")
            )
            return int((pages - free) * length)

    def release_free_pages(self, most: int) -> bool:
        """Shortens the file. Returns whether there was anything to release."""
        with self.writing() as connection:
            free = min(connection.exec_driver_sql("PRAGMA freelist_count").scalar_one(), most)
            # The driver runs one step of a statement that returns no rows, and a step frees one page.
            for _ in range(free):
                connection.exec_driver_sql("PRAGMA incremental_vacuum(1)")
        if not free:
            with self._connection("PRAGMA wal_checkpoint(PASSIVE)"):
                pass
        return bool(free)

    def copy_to(self, path: Path) -> None:
        with self.reading() as connection:
            source: Any = connection.connection.driver_connection
            try:
                with closing(sqlite3.connect(path)) as copy:
                    source.backup(copy)
                    # Whoever opens the copy need not wait for the original's recorder.
                    with copy:
                        copy.execute("UPDATE clusters SET lease_holder = NULL")
            except sqlite3.Error as error:
                raise StoreError(f"Cannot copy the store: {error}. Check the free space.") from None

    def mark_as_demo(self) -> None:
        with self.writing() as connection:
            properties.put(connection, "demo", "true")

    def is_demo(self) -> bool:
        with self.reading() as connection:
            return bool(properties.get(connection, "demo"))

    @contextmanager
    def _connection(self, first_statement: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(first_statement)
                yield connection
        except DBAPIError as error:
            code = error.orig.sqlite_errorname if isinstance(error.orig, sqlite3.Error) else ""
            remedy = next(
                (remedy for name, remedy in _REMEDIES.items() if code.startswith(name)),
                "Check the file and its folder's permissions, or choose another path with --store.",
            )
            raise StoreError(f"Cannot use the store {self.path}: {error.orig}. {remedy}") from error

    def _prepare(self, create: bool) -> None:
        missing = NoStoreError(
            f"There is no history at {self.path} yet. "
            "Record some with 'kubelapse serve' or 'kubelapse collect', or check --store."
        )
        try:
            if self.path.is_dir():
                raise StoreError(f"The store {self.path} is a folder. Name a file in it, such as history.db.")
            # SQLite would take a file of one byte for an empty database, and write over it.
            if self.path.exists() and self.path.stat().st_size == 1:
                raise StoreError(f"Cannot use the store {self.path}. {_REMEDIES['SQLITE_NOTADB']}")
            if create:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            elif not self.path.exists():
                raise missing
        except OSError as error:
            raise StoreError(
                f"Cannot use the folder {self.path.parent}: {error.strerror}. Choose another --store."
            ) from None
        with self.reading() as connection:
            revision = self._revision(connection)
        if revision is None:
            if not create:
                raise missing
            # In this order: auto_vacuum is ignored once the file is in WAL mode.
            with self._connection("PRAGMA auto_vacuum=INCREMENTAL") as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        if revision != schema.REVISION:
            self._migrate()

    def _revision(self, connection: Connection) -> str | None:
        """The store's format, or None for an empty file."""
        tables = set(inspect(connection).get_table_names())
        if not tables:
            return None
        ours = {"alembic_version", "properties", "clusters", "observed"} <= tables
        revision = ours and connection.scalar(text("SELECT version_num FROM alembic_version"))
        if not revision:
            raise StoreError(f"{self.path} is another program's database. {_REMEDIES['SQLITE_NOTADB']}")
        if revision > schema.REVISION:
            raise StoreError(
                f"{self.path} was written by a newer kubelapse (format {revision}; this one reads up to "
                f"{schema.REVISION}). Upgrade kubelapse, or choose another path with --store."
            )
        return str(revision)

    def _migrate(self) -> None:
        # Alembic is slow to import and seldom needed.
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", "kubelapse.store:migrations")
        with self.writing() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
