"""What is particular to PostgreSQL."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from sqlalchemy import Connection, create_engine

from kubelapse.base.errors import UsageError
from kubelapse.base.locations import Url, import_extra
from kubelapse.store.errors import ReplacedStoreError, StoreError

_WRITERS, _RECORDERS = 0x6B6C01, 0x6B6C02
# The locks end with their transaction, and the server ends that of a host that has vanished.
_LIMITS = "SET LOCAL lock_timeout = '8s'; SET LOCAL idle_in_transaction_session_timeout = '10s'; "
# For each object's latest row, the planner would read every cluster's rows, which takes three times as long.
# Other queries need its freedom: without it they are quadratic while its statistics are old.
_ALONG_INDEXES = "; ".join(
    f"SET LOCAL {name} = off" for name in ("enable_hashjoin", "enable_mergejoin", "enable_seqscan", "jit")
)
_NOTICE_A_DEAD_SERVER = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 20_000,
}
# By SQLSTATE.
_READ_ONLY = "25006"
_REMEDIES = {
    _READ_ONLY: "Name a server and a user that may write, not a read-only replica.",
    "42501": "Connect as its owner, or GRANT this user SELECT, INSERT, UPDATE and DELETE on its tables.",
}


def _parse(url: Url) -> dict[str, Any]:
    """libpq's options. It reads the URL itself, so one with several hosts works as it does for psql."""
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    with suppress(ProgrammingError, UnicodeError):
        found = conninfo_to_dict(f"postgresql://{url.reveal().partition('://')[2]}")
        hosts, ports = str(found.get("host", "")), str(found.get("port", ""))
        # After a stray @, part of the password would be looked up as the host.
        if (
            not re.search("[@&=]", hosts)
            and re.fullmatch(r"[\d,]*", ports)
            and "@" not in str(found.get("dbname"))
        ):
            return ({"target_session_attrs": "read-write"} if "," in hosts else {}) | found
    raise UsageError(
        "The store's URL cannot be read. "
        "Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with %40 for any other @."
    )


class Postgres:
    # Only the server knows, and says so when it refuses a write.
    is_read_only = False
    begin_reading = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
    begin_looking_up = f"{begin_reading}; {_ALONG_INDEXES}"
    begin_writing = f"{_LIMITS}SELECT pg_advisory_xact_lock({_WRITERS})"
    # Recorders work side by side, each under the lock of its own cluster's row.
    begin_recording = f"{_LIMITS}SELECT pg_advisory_xact_lock_shared({_RECORDERS})"
    begin_pausing = f"{begin_writing}, pg_advisory_xact_lock({_RECORDERS})"

    def __init__(self, url: Url) -> None:
        import_extra("psycopg", "postgres", "A PostgreSQL store")
        self._url = url
        self._first_table_id: int | None = None
        options = _NOTICE_A_DEAD_SERVER | _parse(url)
        # A prepared statement gets one plan for all values, and does not survive a connection pooler.
        self.engine = create_engine(
            "postgresql+psycopg://",
            connect_args=options | {"prepare_threshold": None, "client_encoding": "utf8"},
            pool_pre_ping=True,
            pool_size=3,
            max_overflow=-1,
        )

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def transaction(self, first_statement: str) -> Iterator[Connection]:
        with self.engine.begin() as connection:
            connection.exec_driver_sql(first_statement)
            yield connection

    def check_identity(self, connection: Connection) -> None:
        """Raises if the tables are not those of the first call, as after a restore from a dump."""
        table_id = connection.exec_driver_sql("SELECT CAST(to_regclass('clusters') AS oid)").scalar()
        self._first_table_id = self._first_table_id or table_id
        if table_id != self._first_table_id:
            raise ReplacedStoreError(self._url, f"its tables were {'replaced' if table_id else 'dropped'}")

    def check_pages(self, connection: Connection) -> None:
        """Does nothing, since the server looks after its own files."""

    def check_is_primary(self) -> None:
        with self.engine.connect() as connection:
            is_standby = connection.exec_driver_sql("SHOW transaction_read_only").scalar() == "on"
        if is_standby:
            self.engine.dispose()
            raise StoreError(f"{self._url} is read-only. {_REMEDIES[_READ_ONLY]}")

    def explain(self, error: BaseException, location: object) -> StoreError:
        if getattr(error, "sqlstate", "") == _READ_ONLY:
            # A demoted server still answers the pool's ping. New connections find the one that took over.
            self.engine.dispose()
        said = self._url.scrubbed(str(error).partition("\n")[0]).rstrip(".")
        remedy = _REMEDIES.get(
            getattr(error, "sqlstate", ""),
            "Check the server, and the URL's database, user and password (@ is %40).",
        )
        return StoreError(f"Cannot use the store {location}: {said}. {remedy}")

    def prepare_new(self) -> None:
        """Raises unless the user may create tables. An empty database needs nothing else."""
        with self.engine.connect() as connection:
            if not connection.exec_driver_sql(
                "SELECT has_schema_privilege(current_schema(), 'CREATE')"
            ).scalar():
                raise StoreError(
                    f"The user of {self._url} may not create tables. "
                    "Make it the database's owner, or GRANT CREATE ON SCHEMA public to it."
                )
        self.check_is_primary()

    def size(self, connection: Connection) -> int:
        return int(connection.exec_driver_sql("SELECT pg_database_size(current_database())").scalar_one())
