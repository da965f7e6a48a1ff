"""Moves many rows at the driver's own speed. SQLAlchemy's work on each row would double the time."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, Table, Text, bindparam, func, select, tuple_
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

# What the database returns has no types. These two names are where that enters.
RawRow = tuple[Any, ...]
Statement = Select[*tuple[Any, ...]]


def execute_for_each(connection: Connection, statement: str, rows: Sequence[tuple[object, ...]]) -> None:
    """Each row has the values for the statement's question marks."""
    if rows:
        connection.exec_driver_sql(_for_driver(connection, statement), rows)


def fetch_returned(connection: Connection, statement: str, values: tuple[object, ...]) -> list[RawRow]:
    with connection.exec_driver_sql(_for_driver(connection, statement), values) as result:
        return list(result.cursor.fetchall())


def _for_driver(connection: Connection, statement: str) -> str:
    return statement if connection.dialect.paramstyle == "qmark" else statement.replace("?", "%s")


def insert_rows(
    connection: Connection, table: Table, rows: Sequence[tuple[object, ...]], without: str = ""
) -> None:
    """Inserts rows that each have every column but `without`, in the table's order."""
    names = [f'"{column.name}"' for column in table.c if column.name != without]
    marks = ", ".join("?" * len(names))
    execute_for_each(connection, f"INSERT INTO {table.name} ({', '.join(names)}) VALUES ({marks})", rows)


def insert_numbered(
    connection: Connection, table: Table, rows: Sequence[tuple[object, ...]], key: str
) -> list[RawRow]:
    """Inserts rows that lack their `id`, and returns the `key` column and id of each, in order.

    Rows that other recorders have added meanwhile can be among those.
    """
    if not rows:
        return []
    highest = connection.scalar(select(func.max(table.c.id))) or 0
    insert_rows(connection, table, rows, without="id")
    return fetch_rows(
        connection, select(*table.c[key, "id"]).where(table.c.id > highest).order_by(table.c.id)
    )


class _OneOf(FunctionElement[bool]):
    inherit_cache = True


@compiles(_OneOf)
def _spell_one_of(element: _OneOf, compiler: SQLCompiler, **options: Any) -> str:
    column, numbers = (compiler.process(clause, **options) for clause in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"({column} IN (SELECT value FROM json_each('[' || {numbers} || ']')))"
    return f"({column} = ANY(CAST(string_to_array({numbers}, ',') AS BIGINT[])))"


def one_of(column: ColumnElement[int], numbers: Iterable[object]) -> ColumnElement[bool]:
    """Like `in_`, for any count of integers: they travel as one parameter."""
    return _OneOf(column, id_list(numbers))


def id_list(numbers: Iterable[object]) -> str:
    return ",".join(map(str, numbers))


def one_of_ids(column: ColumnElement[int]) -> ColumnElement[bool]:
    """Like `one_of`, for a statement that is kept. Its parameter `ids` is an `id_list`."""
    return _OneOf(column, bindparam("ids", type_=Text))


class JsonArray(FunctionElement[str]):
    """Aggregates a column of numbers into a JSON array. Its second argument gives their order."""

    type = Text()
    inherit_cache = True


@compiles(JsonArray)
def _spell_json_array(element: JsonArray, compiler: SQLCompiler, **options: Any) -> str:
    column, order = (compiler.process(clause, **options) for clause in element.clauses)
    if compiler.dialect.name == "sqlite":
        # Before 3.44 it takes no ORDER BY. It keeps the order of the primary key, along which it reads.
        return f"json_group_array({column})"
    return f"CAST(json_agg({column} ORDER BY {order}) AS TEXT)"


class JsonObject(FunctionElement[str]):
    """Aggregates two columns of numbers into the keys and values of a JSON object."""

    type = Text()
    inherit_cache = True


@compiles(JsonObject)
def _spell_json_object(element: JsonObject, compiler: SQLCompiler, **options: Any) -> str:
    key, value = (compiler.process(clause, **options) for clause in element.clauses)
    function = "json_group_object" if compiler.dialect.name == "sqlite" else "json_object_agg"
    return f"CAST({function}(CAST({key} AS TEXT), {value}) AS TEXT)"


def fetch_rows(connection: Connection, query: Statement, **parameters: object) -> list[RawRow]:
    with connection.execute(query, parameters) as result:
        return list(result.cursor.fetchall())


def pages_of(connection: Connection, table: Table, size: int = 5000) -> Iterator[list[RawRow]]:
    """All of the table's rows, in the order of its key."""
    key = list(table.primary_key)
    places = [list(table.c).index(column) for column in key]
    query = first = select(table).order_by(*key).limit(size)
    while page := fetch_rows(connection, query):
        yield page
        query = first.where(tuple_(*key) > tuple(page[-1][place] for place in places))
