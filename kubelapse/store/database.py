"""Opens the store, checks that it is ours, brings it up to date, and hands out transactions."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from sqlalchemy import Connection, delete, false, insert, inspect, select, update
from sqlalchemy.exc import DBAPIError

from kubelapse.base.abandoning import stop_if_abandoned
from kubelapse.base.clock import elapsed
from kubelapse.base.locations import Url
from kubelapse.store import migrating, properties, schema
from kubelapse.store.errors import NOT_OURS, LostStoreError, NoStoreError, ReplacedStoreError, StoreError
from kubelapse.store.postgres import Postgres
from kubelapse.store.sqlite import Sqlite, make_backup

log = logging.getLogger(__name__)

_FORMAT = "SELECT version_num FROM alembic_version"
_TO_UPGRADE = "A collector of this release upgrades it when it starts."


class Store:
    def __init__(self, location: Path | Url, *, create: bool = False, migrate: bool | None = None) -> None:
        """Without `migrate`, which goes with `create` by default, an older format is read from a copy."""
        self.location = location
        self._backend = Postgres(location) if isinstance(location, Url) else Sqlite(location, create)
        # A SQLite file that the user may only read.
        self.is_read_only = self._backend.is_read_only
        self._scratch: TemporaryDirectory[str] | None = None
        # The store itself and its format, while a copy is read.
        self._original: tuple[Postgres | Sqlite, str] | None = None
        try:
            self._prepare(create, create if migrate is None else migrate)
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
        if self._original:
            self._original[0].close()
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

    @property
    def older_format(self) -> str | None:
        """The format of a store that is being read from a copy."""
        return self._original[1] if self._original else None

    @property
    def can_be_upgraded(self) -> bool:
        return bool(self._original and not self._original[0].is_read_only)

    def refuse_if_read_only(self) -> None:
        if self.can_be_upgraded:
            raise StoreError(f"The store {self.location} is in an older format. {_TO_UPGRADE}")
        if self.is_read_only:
            raise StoreError(
                f"The store {self.location} is read-only. "
                "Allow writing to the file and its folder, or name a copy with --store."
            )

    def check_identity(self) -> None:
        """Raises a `LostStoreError` if the store was replaced, cut short or upgraded since it was opened."""
        backend, revision = self._original or (self._backend, schema.REVISION)
        with self._explaining(), backend.transaction(backend.begin_reading) as connection:
            backend.check_identity(connection)
            self._check_format(connection, revision)

    def check_accepts_writes(self) -> None:
        """Raises for a server that has become a standby."""
        if isinstance(self._backend, Postgres):
            with self._explaining():
                self._backend.check_is_primary()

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
        return isinstance(self.location, Path)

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
        make_backup(path)

    def mark_as_demo(self) -> None:
        with self.writing() as connection:
            properties.put(connection, "demo", "true")

    def is_demo(self) -> bool:
        with self.reading() as connection:
            return bool(properties.get(connection, "demo"))

    @contextmanager
    def _changing(self, first_statement: str) -> Iterator[Connection]:
        self.refuse_if_read_only()
        with self._transaction(first_statement) as connection:
            # What this release writes or prunes could damage a later format.
            self._check_format(connection, schema.REVISION)
            yield connection

    def _check_format(self, connection: Connection, expected: str) -> None:
        if (found := connection.exec_driver_sql(_FORMAT).scalar()) != expected:
            raise ReplacedStoreError(self.location, f"another kubelapse has upgraded it to format {found}")

    @contextmanager
    def _transaction(self, first_statement: str) -> Iterator[Connection]:
        stop_if_abandoned()
        with self._explaining(), self._backend.transaction(first_statement) as connection:
            yield connection

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, self._backend.engine.dialect.loaded_dbapi.Error) as error:
            raise self._backend.explain(getattr(error, "orig", error), self.location) from None

    def _prepare(self, create: bool, migrate: bool) -> None:
        with self.reading() as connection:
            revision = self._revision(connection)
        if revision is None:
            if not create or self.is_read_only:
                raise NoStoreError(self.location)
            with self._explaining():
                self._backend.prepare_new()
            revision = self._create()
        if revision != schema.REVISION and (self.is_read_only or not migrate):
            self._switch_to_copy(revision)
        elif revision != schema.REVISION:
            self._migrate(revision)
        if migrate and not self.is_read_only and isinstance(self._backend, Sqlite):
            with self._explaining():
                self._backend.put_into_service()

    def _create(self) -> str:
        """Returns the format, which may be another process's. This is quicker than migrating."""
        with self._transaction(self._backend.begin_pausing) as connection:
            if revision := self._revision(connection):
                return revision
            schema.metadata.create_all(connection, checkfirst=False)
            schema.version.create(connection)
            connection.execute(insert(schema.version).values(version_num=schema.REVISION))
        return schema.REVISION

    def _switch_to_copy(self, revision: str) -> None:
        """Reads from a temporary copy from now on. The store itself may still have an older collector."""
        log.warning("The store is in an older format, so a temporary copy of it is read. %s", _TO_UPGRADE)
        began, original = elapsed(), self._backend
        try:
            self._scratch = TemporaryDirectory(prefix="kubelapse-")
            path = Path(self._scratch.name) / "history.db"
            with self.reading() as connection:
                if isinstance(original, Sqlite):
                    original.check_pages(connection)
                    original.copy(connection, path)
                self._original, self._backend = (original, revision), Sqlite(path, create=True)
                with self._transaction(self._backend.begin_pausing) as copy:
                    if isinstance(original, Postgres):
                        migrating.copy_in_format(connection, copy, revision)
                    migrating.upgrade(copy)
                    # Its collector was alive when the copy was taken.
                    expires = schema.clusters.c.lease_expires
                    copy.execute(update(schema.clusters).values(lease_expires=expires + (elapsed() - began)))
        except LostStoreError:
            raise
        except (OSError, StoreError) as error:
            raise StoreError(
                f"{self.location} is in an older format, so it is read from a temporary copy. "
                f"That could not be made. Set TMPDIR to a folder with room for it. ({error})"
            ) from None
        self.is_read_only = True

    def _revision(self, connection: Connection) -> str | None:
        """The store's format, or None if it is empty."""
        tables = set(inspect(connection).get_table_names())
        if not tables:
            return None
        ours = {"alembic_version", "properties", "clusters", "observed"} <= tables
        revision = ours and connection.exec_driver_sql(_FORMAT).scalar()
        if not revision:
            raise StoreError(f"{self.location} is another program's database. {NOT_OURS}")
        if revision > schema.REVISION:
            raise StoreError(
                f"{self.location} was written by a newer kubelapse (format {revision}; this one reads up to "
                f"{schema.REVISION}). Upgrade kubelapse, or choose another with --store."
            )
        return str(revision)

    def _migrate(self, revision: str) -> None:
        log.warning(
            "Upgrading the store %s from format %s to %s. Earlier releases cannot use it after that.",
            *(self.location, revision, schema.REVISION),
        )
        try:
            with self._transaction(self._backend.begin_pausing) as connection:
                if self._revision(connection) != schema.REVISION:
                    migrating.upgrade(connection)
                    # A collector of the earlier release is shut out, and need not be waited for.
                    connection.execute(update(schema.clusters).values(lease_expires=0))
        except LostStoreError:
            raise
        except StoreError as error:
            raise StoreError(f"The upgrade failed, and the store is as it was. {error}") from None
