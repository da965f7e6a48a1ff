"""The statements that read change rows. Their plans are tested: a wrong one is a hundred times slower."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, bindparam, func, or_, select

from kubelapse.model.rows import Event, Span
from kubelapse.store.bulk import one_of
from kubelapse.store.schema import STORED_EVENTS, changes, objects, texts
from kubelapse.store.texts import digest

# Up to this many objects, sorting all their rows is quicker than searching everyone's by time.
_FEW = 100


class Among(NamedTuple):
    """Which objects to read. `unless` is a text field and values of it to skip, for the latest rows only."""

    namespaces: Sequence[str] = ()
    names: Sequence[str] = ()
    node: str | None = None
    unless: tuple[str, Sequence[str]] | None = None

    @property
    def is_narrow(self) -> bool:
        return bool(self.names) or self.node is not None

    def conditions(self) -> Iterator[ColumnElement[bool]]:
        if self.namespaces:
            yield _among(objects.c.namespace, self.namespaces)
        if self.names:
            yield _among(objects.c.name, self.names)
        if self.node is not None:
            yield objects.c.node == self.node


def _among(column: ColumnElement[str], names: Sequence[str]) -> ColumnElement[bool]:
    # SQLAlchemy writes an IN out again for every execution.
    return column == names[0] if len(names) == 1 else column.in_(names)


ALL = Among()


@cache
def _joined(dataset: str) -> Select[Any]:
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
    return _joined(dataset).where(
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
        _joined(dataset)
        .with_only_columns(table.c.object_id, table.c.time, table.c.event, *table.c[fields])
        .where(
            objects.c.resource_id == bindparam("source"),
            _NOT_GONE,
            table.c.time >= func.coalesce(_time_in_force(dataset), bindparam("before")),
            table.c.time < bindparam("until"),
        )
        .order_by(objects.c.id, table.c.time)
    )


def of_sources(dataset: str, sources: Sequence[int], among: Among) -> Select[Any]:
    # One object's changes are found through its name. For many, adding zero keeps SQLite off
    # that index, which would have it sort the whole range again for every page.
    resource_id = objects.c.resource_id if among.is_narrow else objects.c.resource_id + 0
    return _joined(dataset).where(resource_id.in_(sources), *among.conditions())


def newest(dataset: str, source: int, span: Span, lives: Sequence[int] | None) -> Select[Any]:
    table = changes[dataset]
    if lives is None:
        query = of_sources(dataset, [source], ALL)
    else:
        query = select(table).where(
            one_of(table.c.object_id if len(lives) <= _FEW else table.c.object_id + 0, lives)
        )
    return query.where(
        table.c.time >= span.start,
        table.c.time < span.end,
        table.c.event != STORED_EVENTS.index(Event.RESUMED),
    ).order_by(table.c.time.desc(), table.c.object_id.desc())


def deletions(dataset: str, source: int, span: Span) -> Select[Any]:
    return _joined(dataset).where(
        objects.c.resource_id == source,
        objects.c.deleted.between(span.start, span.end - 1),
        changes[dataset].c.time == objects.c.deleted,
    )


@cache
def previous(dataset: str) -> Select[Any]:
    """Takes `life` and `before`."""
    table = changes[dataset]
    earlier = select(table).where(table.c.object_id == bindparam("life"), table.c.time < bindparam("before"))
    return earlier.order_by(table.c.time.desc()).limit(1)
