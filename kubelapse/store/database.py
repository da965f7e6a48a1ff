"""Opens the store, checks that it is ours, brings it up to date, and hands out transactions."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Self

from sqlalchemy import Connection, inspect, text
from sqlalchemy.exc import DBAPIError

from kubelapse.model.errors import UsageError
from kubelapse.model.locations import Url
from kubelapse.store import properties, schema
from kubelapse.store.errors import NOT_OURS, NoStoreError, StoreError
from kubelapse.store.postgres import Postgres
from kubelapse.store.sqlite import Sqlite

# Alembic keeps its context in globals.
_MIGRATING = threading.Lock()


class Store:
    def __init__(self, location: Path | Url, *, create: bool = False) -> None:
        self.location = location
        self._backend = Postgres(location) if isinstance(location, Url) else Sqlite(location, create)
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
        self._backend.engine.dispose()

    def reading(self) -> AbstractContextManager[Connection]:
        """One consistent view. Keep it short: SQLite's write-ahead log grows while it is open."""
        return self._transaction(self._backend.begin_reading)

    def writing(self) -> AbstractContextManager[Connection]:
        """A transaction that keeps other writers out. In PostgreSQL, recorders can still commit."""
        return self._transaction(self._backend.begin_writing)

    def recording(self) -> AbstractContextManager[Connection]:
        """A transaction for one cluster's own rows. The caller must lock that cluster's row."""
        return self._transaction(self._backend.begin_recording)

    def pausing_recorders(self) -> AbstractContextManager[Connection]:
        return self._transaction(self._backend.begin_pausing)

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

    def copy_to(self, path: Path) -> None:
        if not isinstance(self._backend, Sqlite):
            raise UsageError(
                "Back up a PostgreSQL store with pg_dump, which is consistent while collecting too."
            )
        with self.reading() as connection:
            self._backend.copy(connection, path)

    def mark_as_demo(self) -> None:
        with self.writing() as connection:
            properties.put(connection, "demo", "true")

    def is_demo(self) -> bool:
        with self.reading() as connection:
            return bool(properties.get(connection, "demo"))

    @contextmanager
    def _transaction(self, first_statement: str) -> Iterator[Connection]:
        with self._explaining(), self._backend.engine.begin() as connection:
            connection.exec_driver_sql(first_statement)
            yield connection

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, self._backend.engine.dialect.loaded_dbapi.Error) as error:
            said = self._backend.explain(getattr(error, "orig", error))
            raise StoreError(f"Cannot use the store {self.location}: {said}") from None

    def _prepare(self, create: bool) -> None:
        with self.reading() as connection:
            revision = self._revision(connection)
        if revision is None:
            if not create:
                raise NoStoreError(self.location)
            with self._explaining():
                self._backend.prepare_new()
        if revision != schema.REVISION:
            self._migrate()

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
        with _MIGRATING, self.pausing_recorders() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
