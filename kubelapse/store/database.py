"""Opens the store, checks that it is ours, brings it up to date, and hands out transactions."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from sqlalchemy import Connection, delete, false, insert, inspect, select, text, update
from sqlalchemy.exc import DBAPIError

from kubelapse.model.locations import Url
from kubelapse.store import properties, schema
from kubelapse.store.errors import NOT_OURS, LostStoreError, NoStoreError, StoreError
from kubelapse.store.postgres import Postgres
from kubelapse.store.sqlite import Sqlite

# Alembic keeps its context in globals.
_MIGRATING = threading.Lock()


class Store:
    def __init__(self, location: Path | Url, *, create: bool = False) -> None:
        self.location = location
        self._backend = Postgres(location) if isinstance(location, Url) else Sqlite(location, create)
        # A SQLite file that the user may only read.
        self.is_read_only = self._backend.is_read_only
        self._scratch: TemporaryDirectory[str] | None = None
        try:
            self._prepare(create)
            self.check_identity()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._backend.close()
        if self._scratch:
            self._scratch.cleanup()

    def reading(self) -> AbstractContextManager[Connection]:
        """One consistent view. Keep it short: SQLite's write-ahead log grows while it is open."""
        return self._transaction(self._backend.begin_reading)

    def looking_up(self) -> AbstractContextManager[Connection]:
        """Like `reading`, for a query that looks up one row for each of many objects."""
        return self._transaction(self._backend.begin_looking_up)

    def writing(self) -> AbstractContextManager[Connection]:
        """A transaction that keeps other writers out. In PostgreSQL, recorders can still commit."""
        return self._changing(self._backend.begin_writing)

    def recording(self) -> AbstractContextManager[Connection]:
        """A transaction for one cluster's own rows. The caller must lock that cluster's row."""
        return self._changing(self._backend.begin_recording)

    def pausing_recorders(self) -> AbstractContextManager[Connection]:
        return self._changing(self._backend.begin_pausing)

    def refuse_if_read_only(self) -> None:
        if self.is_read_only:
            raise StoreError(
                f"The store {self.location} is read-only. "
                "Allow writing to the file and its folder, or name a copy with --store."
            )

    def check_identity(self) -> None:
        """Raises a `LostStoreError` if the store was deleted, replaced or cut short since it was opened."""
        with self.reading() as connection:
            self._backend.check_identity(connection)

    def check_pages(self) -> None:
        """Raises if any part of a SQLite file is malformed. It reads the whole file."""
        with self.reading() as connection:
            self._backend.check_pages(connection)

    def check_writable(self) -> None:
        """Raises unless every table may be written to. It changes nothing."""
        with self.recording() as connection:
            for table in schema.metadata.sorted_tables:
                *_, column = table.c
                connection.execute(insert(table).from_select(table.c.keys(), select(table).where(false())))
                connection.execute(update(table).where(false()).values({column: column}))
                connection.execute(delete(table).where(false()))

    @property
    def can_shrink(self) -> bool:
        """Whether deleting rows makes the store smaller. PostgreSQL reuses the space, but gives none back."""
        return isinstance(self._backend, Sqlite)

    def size(self) -> int:
        with self.reading() as connection:
            return self._backend.size(connection)

    def release_free_pages(self, most: int) -> bool:
        """Shortens the file. Returns whether there was anything to release."""
        if not isinstance(self._backend, Sqlite):
            return False
        with self.writing() as connection:
            released = self._backend.release_free_pages(connection, most)
        with self._explaining():
            self._backend.checkpoint()
        return released

    def copy_to(self, path: Path, progress: Callable[[float], None] = lambda _: None) -> None:
        """A SQLite store, page by page. `copying.py` is slower, and copies any."""
        assert isinstance(self._backend, Sqlite)
        with self.reading() as connection:
            self._backend.check_pages(connection)
            self._backend.copy(connection, path, progress)

    def mark_as_demo(self) -> None:
        with self.writing() as connection:
            properties.put(connection, "demo", "true")

    def is_demo(self) -> bool:
        with self.reading() as connection:
            return bool(properties.get(connection, "demo"))

    def _changing(self, first_statement: str) -> AbstractContextManager[Connection]:
        self.refuse_if_read_only()
        return self._transaction(first_statement)

    @contextmanager
    def _transaction(self, first_statement: str) -> Iterator[Connection]:
        with self._explaining(), self._backend.transaction(first_statement) as connection:
            yield connection

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, self._backend.engine.dialect.loaded_dbapi.Error) as error:
            raise self._backend.explain(getattr(error, "orig", error), self.location) from None

    def _prepare(self, create: bool) -> None:
        with self.reading() as connection:
            revision = self._revision(connection)
        if revision is None:
            if not create or self.is_read_only:
                raise NoStoreError(self.location)
            with self._explaining():
                self._backend.prepare_new()
            revision = self._create()
        if revision != schema.REVISION:
            if self.is_read_only:
                self._switch_to_copy()
            self._migrate()

    def _create(self) -> str:
        """Returns the format, which may be another process's. This is quicker than migrating."""
        with self._transaction(self._backend.begin_pausing) as connection:
            if revision := self._revision(connection):
                return revision
            schema.metadata.create_all(connection, checkfirst=False)
            schema.version.create(connection)
            connection.execute(insert(schema.version).values(version_num=schema.REVISION))
        return schema.REVISION

    def _switch_to_copy(self) -> None:
        """Reads from a temporary copy from now on, which can be migrated where the original cannot."""
        try:
            self._scratch = TemporaryDirectory(prefix="kubelapse-")
            copy = Path(self._scratch.name) / "history.db"
            self.copy_to(copy)
        except LostStoreError:
            raise
        except (OSError, StoreError) as error:
            raise StoreError(
                f"{self.location} is read-only and in an older format, so it is read from a temporary copy. "
                f"That could not be made. Set TMPDIR to a folder with room for it. ({error})"
            ) from None
        self._backend.close()
        self._backend = Sqlite(copy, create=False)

    def _revision(self, connection: Connection) -> str | None:
        """The store's format, or None if it is empty."""
        tables = set(inspect(connection).get_table_names())
        if not tables:
            return None
        ours = {"alembic_version", "properties", "clusters", "observed"} <= tables
        revision = ours and connection.scalar(text("SELECT version_num FROM alembic_version"))
        if not revision:
            raise StoreError(f"{self.location} is another program's database. {NOT_OURS}")
        if revision > schema.REVISION:
            raise StoreError(
                f"{self.location} was written by a newer kubelapse (format {revision}; this one reads up to "
                f"{schema.REVISION}). Upgrade kubelapse, or choose another with --store."
            )
        return str(revision)

    def _migrate(self) -> None:
        # Alembic is slow to import and seldom needed.
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", "kubelapse.store:migrations")
        with _MIGRATING, self._transaction(self._backend.begin_pausing) as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
