"""The statements that read change rows. Their plans are tested: a wrong one is a hundred times slower."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, bindparam, func, or_, select

from kubelapse.store.schema import changes, objects, texts
from kubelapse.store.texts import digest


class Among(NamedTuple):
    """Which objects to read. `unless` is a text field and values of it to skip, for the latest rows only."""

    namespaces: Sequence[str] = ()
    name: str | None = None
    node: str | None = None
    unless: tuple[str, Sequence[str]] | None = None

    @property
    def is_narrow(self) -> bool:
        return self.name is not None or self.node is not None

    def conditions(self) -> Iterator[ColumnElement[bool]]:
        if self.namespaces:
            yield objects.c.namespace.in_(self.namespaces)
        if self.name is not None:
            yield objects.c.name == self.name
        if self.node is not None:
            yield objects.c.node == self.node


ALL = Among()


@cache
def joined(dataset: str) -> Select[Any]:
    table = changes[dataset]
    return select(table).join_from(objects, table, table.c.object_id == objects.c.id)


@cache
def _time_in_force(dataset: str) -> Any:
    """Of an object's last row before `before`."""
    earlier = changes[dataset].alias()
    found = select(func.max(earlier.c.time)).where(
        earlier.c.object_id == objects.c.id, earlier.c.time < bindparam("before")
    )
    return found.scalar_subquery()


_NOT_GONE = or_(objects.c.deleted.is_(None), objects.c.deleted >= bindparam("before"))


@cache
def _latest(dataset: str) -> Select[Any]:
    return joined(dataset).where(
        objects.c.resource_id == bindparam("source"),
        objects.c.added < bindparam("before"),
        _NOT_GONE,
        changes[dataset].c.time == _time_in_force(dataset),
    )


def latest(dataset: str, cluster: str, among: Among) -> Select[Any]:
    """Takes `source` and `before`."""
    query = _latest(dataset).where(*among.conditions())
    if among.unless:
        field, usual = among.unless
        numbers = select(texts.c.id).where(texts.c.digest.in_(digest(cluster, text) for text in usual))
        query = query.where(changes[dataset].c[field].not_in(numbers))
    return query


@cache
def points(dataset: str, fields: tuple[str, ...]) -> Select[Any]:
    """Some fields, from the row in force at `before` up to `until`. Also takes `source`."""
    table = changes[dataset]
    return (
        joined(dataset)
        .with_only_columns(table.c.object_id, table.c.time, table.c.event, *table.c[fields])
        .where(
            objects.c.resource_id == bindparam("source"),
            _NOT_GONE,
            table.c.time >= func.coalesce(_time_in_force(dataset), bindparam("before")),
            table.c.time < bindparam("until"),
        )
        .order_by(objects.c.id, table.c.time)
    )
