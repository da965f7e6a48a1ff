"""Copies a store row by row, so that the copy can be in another kind of database or hold only a part."""

from collections.abc import Callable, Iterable, Iterator

from sqlalchemy import Connection, Table, func, select, text, update

from kubelapse.base.chunks import chunks
from kubelapse.base.errors import KubelapseError
from kubelapse.store import reason_index, schema
from kubelapse.store.bulk import RawRow, insert_rows, pages_of
from kubelapse.store.database import Store

# Is told the share that has been copied, from 0 to 1.
Progress = Callable[[float], None]
# Gives the rows of a table that the copy should have, from all that the original has.
Choice = Callable[[Table, Iterator[RawRow]], Iterable[RawRow]]

_ROWS_AT_ONCE = 5000
# Objects and texts come last, since the change rows say which of them are needed.
_LAST = [schema.pod_histories, *schema.changes.values(), schema.objects, schema.texts]
TABLES = [*(table for table in schema.metadata.sorted_tables if table not in _LAST), *_LAST]


def copy_rows(
    source: Store, target: Store, progress: Progress, choose: Callable[[Connection], Choice] | None = None
) -> None:
    """All in one transaction on each side, so the copy is of one moment and a failure leaves no part."""
    with source.reading() as old, target.pausing_recorders() as new:
        if any(new.execute(select(table).limit(1)).first() for table in TABLES):
            raise KubelapseError(f"{target.location} already holds a history. Choose an empty database.")
        if new.dialect.name == "postgresql":
            new.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        total = sum(old.scalar(select(func.count()).select_from(table)) or 0 for table in TABLES)
        choice, done = choose(old) if choose else None, 0

        def all_rows(table: Table) -> Iterator[RawRow]:
            nonlocal done
            for page in pages_of(old, table):
                done += len(page)
                progress(done / total)
                yield from page

        for table in TABLES:
            rows = choice(table, all_rows(table)) if choice else all_rows(table)
            for page in chunks(rows, _ROWS_AT_ONCE):
                insert_rows(new, table, page)
            if "id" in table.c and new.dialect.name == "postgresql":
                new.execute(text(f"SELECT setval('{table.name}_id_seq', max(id)) FROM {table.name}"))
        if choice:
            reason_index.rebuild(new)
        # Whoever opens the copy need not wait for the original's recorder.
        new.execute(update(schema.clusters).values(lease_holder=None))
        if new.dialect.name == "postgresql":
            # Until it has statistics, it plans as if the tables were empty.
            new.exec_driver_sql("ANALYZE")
