"""Brings a store, or a copy of it, from an older format to the present one."""

import threading

from sqlalchemy import Connection, MetaData, insert

from kubelapse.store import reason_index
from kubelapse.store.bulk import pages_of

# Alembic keeps its context in globals.
_MIGRATING = threading.Lock()


def upgrade(connection: Connection) -> None:
    """All in the connection's transaction, so one that fails changes nothing."""
    _migrate(connection, "head")
    reason_index.rebuild(connection)


def _migrate(connection: Connection, revision: str) -> None:
    # Alembic is slow to import and seldom needed.
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", "kubelapse.store:migrations")
    config.attributes["connection"] = connection
    with _MIGRATING:
        command.upgrade(config, revision)


def copy_in_format(source: Connection, target: Connection, revision: str) -> None:
    """Fills an empty database with the source's rows, in the format that the source has."""
    _migrate(target, revision)
    tables = MetaData()
    tables.reflect(target, only=lambda name, _: name != "alembic_version")
    for table in tables.sorted_tables:
        for page in pages_of(source, table):
            target.execute(insert(table), [dict(zip(table.c.keys(), row, strict=True)) for row in page])
