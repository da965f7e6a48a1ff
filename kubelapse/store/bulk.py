"""Moves many rows at the driver's own speed. SQLAlchemy's work on each row would double the time."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Select, Table


def insert_rows(connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
    """Each row has every column, in the table's order."""
    names = ", ".join(f'"{column.name}"' for column in table.c)
    marks = ", ".join(["?" if connection.dialect.paramstyle == "qmark" else "%s"] * len(table.c))
    connection.exec_driver_sql(f"INSERT INTO {table.name} ({names}) VALUES ({marks})", rows)


def fetch_rows(
    connection: Connection, query: Select[*tuple[Any, ...]], **parameters: object
) -> list[tuple[Any, ...]]:
    with connection.execute(query, parameters) as result:
        return list(result.cursor.fetchall())
