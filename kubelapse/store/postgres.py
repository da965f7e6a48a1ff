"""What is particular to PostgreSQL."""

from sqlalchemy import Connection, create_engine, make_url
from sqlalchemy.exc import ArgumentError

from kubelapse.model.errors import UsageError
from kubelapse.model.locations import Url, import_extra

_WRITERS, _RECORDERS = 0x6B6C01, 0x6B6C02
# The locks end with their transaction, and the server ends that of a host that has vanished.
_LIMITS = "SET LOCAL lock_timeout = '8s'; SET LOCAL idle_in_transaction_session_timeout = '10s'; "
_NOTICE_A_DEAD_SERVER = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 20_000,
}


class Postgres:
    begin_reading = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
    begin_writing = f"{_LIMITS}SELECT pg_advisory_xact_lock({_WRITERS})"
    # Recorders work side by side, each under the lock of its own cluster's row.
    begin_recording = f"{_LIMITS}SELECT pg_advisory_xact_lock_shared({_RECORDERS})"
    begin_pausing = f"{begin_writing}, pg_advisory_xact_lock({_RECORDERS})"

    def __init__(self, url: Url) -> None:
        import_extra("psycopg", "postgres", "A PostgreSQL store")
        self._url = url
        try:
            parsed = make_url(url.reveal()).set(drivername="postgresql+psycopg")
        except (ArgumentError, ValueError):
            raise UsageError(
                "The store's URL cannot be read. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE."
            ) from None
        options = {name: value for name, value in _NOTICE_A_DEAD_SERVER.items() if name not in parsed.query}
        # A prepared statement gets one plan for all values, and does not survive a connection pooler.
        self.engine = create_engine(
            parsed,
            connect_args=options | {"prepare_threshold": None},
            pool_pre_ping=True,
            pool_size=3,
            max_overflow=-1,
        )

    def explain(self, error: BaseException) -> str:
        said = self._url.scrubbed(str(error).partition("\n")[0])
        return f"{said.rstrip('.')}. Check the server, and the URL's database, user and password (@ is %40)."

    def prepare_new(self) -> None:
        pass

    def size(self, connection: Connection) -> int:
        return int(connection.exec_driver_sql("SELECT pg_database_size(current_database())").scalar_one())
