"""The statements that read change rows. Their plans are tested: a wrong one is a hundred times slower."""

from collections.abc import Iterator, Mapping, Sequence, Set
from functools import cache
from typing import NamedTuple, TypeVar

from sqlalchemy import ColumnElement, ScalarSelect, Text, and_, bindparam, case, cast, func, or_, select, true

from kubelapse.base.intervals import Interval
from kubelapse.base.json_text import to_json
from kubelapse.base.labels import Selector
from kubelapse.model.datasets.catalog import DATASETS
from kubelapse.model.datasets.namespace import NAMESPACES
from kubelapse.model.datasets.node import NODES
from kubelapse.model.rows import MOST_NAMES, Event
from kubelapse.store.bulk import JsonArray, JsonObject, Statement, one_of, one_of_ids
from kubelapse.store.decoding import Source
from kubelapse.store.schema import STORED_EVENTS, changes, objects, texts
from kubelapse.store.texts import digest

T = TypeVar("T")

# With more values in a term of a selector, reading every row is quicker than looking for each.
_MOST_VALUES = 10


class ObjectFilter(NamedTuple):
    """Which objects to read.

    `unless` names a text field and some of its values. Rows that have one of them are skipped,
    except for the changes that bring it back or relabel the object.
    """

    namespaces: Sequence[str] = ()
    names: Sequence[str] = ()
    node: str | None = None
    unless: tuple[str, Sequence[str]] | None = None
    # If given, only the changes at these times are read.
    times: frozenset[int] | None = None
    # Latest rows are skipped if the object had the same values just before this time.
    unless_as_before: int | None = None
    # Latest rows may be skipped if their labels cannot match the selector, or their path lacks the word.
    selector: Selector = ()
    word: str = ""

    @property
    def is_narrow(self) -> bool:
        return bool(self.names) or self.node is not None

    def conditions(self, *sources: Source, by_index: bool = True) -> Iterator[ColumnElement[bool]]:
        """Every statement chooses its objects through this, so none can get past the reader's access."""
        # Adding zero keeps SQLite off the index.
        resource_id = objects.c.resource_id if by_index else objects.c.resource_id + 0
        yield _is_in(resource_id, [source.id for source in sources])
        for source in sources:
            if source.namespaces is not None:
                column = objects.c.name if source.dataset in (NAMESPACES, NODES) else objects.c.namespace
                own_times = (or_(column != name, objects.c.added >= since) for name, since in source.remade)
                yield or_(
                    objects.c.resource_id + 0 != source.id, and_(column.in_(source.namespaces), *own_times)
                )
        if self.namespaces:
            yield _is_in(objects.c.namespace, self.namespaces)
        if self.names:
            yield _is_in(objects.c.name, self.names)
        if self.node is not None:
            yield objects.c.node == self.node


def _is_in(column: ColumnElement[T], values: Sequence[T]) -> ColumnElement[bool]:
    # SQLAlchemy writes an IN out again for every execution.
    return column == values[0] if len(values) == 1 else column.in_(values)


ALL = ObjectFilter()


@cache
def _joined(dataset: str) -> Statement:
    table = changes[dataset]
    return select(table).join_from(objects, table, table.c.object_id == objects.c.id)


@cache
def _time_in_force(dataset: str) -> ScalarSelect[int]:
    """The time of an object's last row before `before`."""
    older = changes[dataset].alias()
    found = select(func.max(older.c.time)).where(
        older.c.object_id == objects.c.id, older.c.time < bindparam("before")
    )
    return found.correlate(objects).scalar_subquery()


_NOT_GONE = or_(objects.c.deleted.is_(None), objects.c.deleted >= bindparam("before"))


@cache
def _latest(dataset: str) -> Statement:
    return _joined(dataset).where(
        objects.c.added < bindparam("before"),
        _NOT_GONE,
        changes[dataset].c.time == _time_in_force(dataset),
    )


def latest(source: Source, object_filter: ObjectFilter) -> Statement:
    """Each live object's last row before a time. Its parameter is `before`."""
    dataset = source.dataset.name
    query = _latest(dataset).where(*object_filter.conditions(source))
    if object_filter.unless:
        field, usual = object_filter.unless
        query = query.where(changes[dataset].c[field].not_in(_numbers_of(usual, source)))
    if object_filter.word:
        path = objects.c.namespace + "/" + objects.c.name
        query = query.where(path.icontains(object_filter.word, autoescape=True))
    listing = (values for _, operator, values in object_filter.selector if operator in ("Equals", "In"))
    if 0 < len(values := min(listing, key=len, default=())) <= _MOST_VALUES:
        has_one = or_(*(texts.c.text.contains(to_json(value), autoescape=True) for value in values))
        query = query.where(select(has_one).where(texts.c.id == changes[dataset].c.labels).scalar_subquery())
    if (other := object_filter.unless_as_before) is not None:
        query = query.where(
            or_(objects.c.deleted < other, func.coalesce(_differs(dataset, (), other), true()))
        )
    return query


def _numbers_of(wanted: Sequence[str], *sources: Source) -> Statement:
    digests = {digest(source.cluster, text) for source in sources for text in wanted}
    return select(texts.c.id).where(texts.c.digest.in_(digests))


def groups(source: Source, fields: tuple[str, ...], object_filter: ObjectFilter) -> Statement:
    """Like `latest`, grouped by the fields: the rows' times by object id as JSON, then the fields."""
    table = changes[source.dataset.name]
    query = _latest(source.dataset.name).with_only_columns(
        JsonObject(table.c.object_id, table.c.time), *table.c[fields]
    )
    return query.where(*object_filter.conditions(source)).group_by(*table.c[fields])


def _in_span(dataset: str) -> tuple[ColumnElement[bool], ...]:
    time = changes[dataset].c.time
    return time >= func.coalesce(_time_in_force(dataset), bindparam("before")), time < bindparam("until")


@cache
def arrays(dataset: str, fields: tuple[str, ...], seldom_change: bool) -> Statement:
    """One row of lists with commas: the objects' ids, then JSON arrays of their times and of each field.

    It has the rows from the one in force at `before` up to `until`, of the objects whose `ids` are given
    with commas between them. A field written "a or b" is b where a is empty.
    For millions of rows this takes under half the time of fetching each, and other threads run meanwhile.
    """
    table = changes[dataset]
    columns = (table.c[tuple(field.split(" or "))] for field in ("time", *fields))
    parts = [
        JsonArray(func.coalesce(*column) if len(column) > 1 else column[0], table.c.time)
        for column in columns
    ]
    each = (
        _joined(dataset)
        .with_only_columns(objects.c.id, *parts)
        .where(one_of_ids(objects.c.id), *_in_span(dataset))
    )
    if seldom_change:
        # Looking up the row before costs less than fetching many fields.
        is_needed = table.c.event != STORED_EVENTS.index(Event.CHANGED), table.c.time < bindparam("before")
        each = each.where(or_(*is_needed, _differs_from_previous(dataset, fields)))
    found = each.group_by(objects.c.id).order_by(objects.c.id).subquery()
    return select(*(func.aggregate_strings(cast(column, Text), ",") for column in found.c))


def alive(source: Source, span: Interval, object_filter: ObjectFilter, *columns: str) -> Statement:
    """These columns of each object that was alive in the span."""
    return select(*objects.c[columns]).where(
        objects.c.added < span.end,
        or_(objects.c.deleted.is_(None), objects.c.deleted >= span.start),
        *object_filter.conditions(source),
    )


def lives(source: Source, span: Interval, object_filter: ObjectFilter) -> Statement:
    """By name and age."""
    found = alive(source, span, object_filter, "id", "namespace", "name", "added", "deleted")
    return found.order_by(*objects.c["namespace", "name", "added"])


def last_before(dataset: str, object_ids: Sequence[int]) -> Statement:
    """These objects' last rows before a time. Its parameter is `before`."""
    return _joined(dataset).where(
        one_of(objects.c.id, object_ids), changes[dataset].c.time == _time_in_force(dataset)
    )


def of_sources(sources: Sequence[Source], object_filter: ObjectFilter) -> Statement:
    dataset = sources[0].dataset.name
    # A few objects' changes are found through their names. For many, that index would have SQLite sort the
    # whole range again for every page.
    is_few = object_filter.is_narrow and len(object_filter.names) <= MOST_NAMES
    query = _joined(dataset).where(*object_filter.conditions(*sources, by_index=is_few))
    if object_filter.unless:
        field, usual = object_filter.unless
        is_usual = changes[dataset].c[field].in_(_numbers_of(usual, *sources))
        query = query.where(or_(~is_usual, _differs_from_previous(dataset, (field, "labels"))))
    # A list gives thousands of rows one time, so those must not be found by their time either.
    return (
        query
        if object_filter.times is None
        else query.where(one_of(changes[dataset].c.time + 0, object_filter.times))
    )


def _differs(dataset: str, fields: tuple[str, ...], before: ColumnElement[int] | int) -> ColumnElement[bool]:
    """Whether a row is not as its object's last one before a time. It is NULL if there is none."""
    table = changes[dataset]
    older = table.alias()
    differs = or_(
        *(older.c[name].is_distinct_from(table.c[name]) for name in fields or DATASETS[dataset].fields)
    )
    found = select(differs).where(older.c.object_id == table.c.object_id, older.c.time < before)
    return found.order_by(older.c.time.desc()).limit(1).correlate(table).scalar_subquery()


@cache
def _differs_from_previous(dataset: str, fields: tuple[str, ...] = ()) -> ColumnElement[bool]:
    return _differs(dataset, fields, changes[dataset].c.time)


def histories(source: Source, object_filter: ObjectFilter, fields: tuple[str, ...]) -> Statement:
    """The rows of each object that is not gone at `before`, up to `until`.

    With `fields`, it leaves out the rows that have the same ones as the row before, unless they delete.
    """
    table = changes[dataset := source.dataset.name]
    query = _joined(dataset).where(
        _NOT_GONE, table.c.time < bindparam("until"), *object_filter.conditions(source)
    )
    if fields:
        is_edge = table.c.event.in_([STORED_EVENTS.index(event) for event in (Event.ADDED, Event.DELETED)])
        query = query.where(or_(is_edge, func.coalesce(_differs_from_previous(dataset, fields), true())))
    return query


def unchanged_since(source: Source, object_filter: ObjectFilter, fields: tuple[str, ...]) -> Statement:
    """Each live object's id, and since when these fields have held. Its parameter is `before`."""
    table = changes[source.dataset.name]
    other, first = table.alias(), table.alias()
    last_other = select(other.c.time).where(
        other.c.object_id == table.c.object_id,
        other.c.time < table.c.time,
        or_(*(other.c[name].is_distinct_from(table.c[name]) for name in fields)),
    )
    after = last_other.order_by(other.c.time.desc()).limit(1).correlate(table).scalar_subquery()
    since = select(func.min(first.c.time)).where(
        first.c.object_id == table.c.object_id, first.c.time > func.coalesce(after, 0)
    )
    return latest(source, object_filter).with_only_columns(
        table.c.object_id, since.correlate(table).scalar_subquery()
    )


def reasons(source: Source, object_filter: ObjectFilter) -> Statement:
    """The reasons and details of the rows in force from `before` up to `until`, which are its parameters."""
    table = changes[dataset := source.dataset.name]
    return (
        _joined(dataset)
        .with_only_columns(table.c.reason, table.c.detail)
        .where(table.c.reason.is_not(None), _NOT_GONE, *_in_span(dataset), *object_filter.conditions(source))
    )


def held_reasons(source: Source, object_filter: ObjectFilter, wanted: Set[int]) -> Statement:
    """For each name and each of `reasons`: on how many nodes it held, and when it last began.

    `wanted` has the ids of the details, or where there is none of the reasons.
    """
    table = changes[source.dataset.name]
    keys = (objects.c.namespace, objects.c.name, table.c.reason, table.c.detail)
    return (
        reasons(source, object_filter)
        .with_only_columns(*keys, func.count(objects.c.node.distinct()), func.max(table.c.time))
        .where(one_of(func.coalesce(table.c.detail, table.c.reason), wanted))
        .group_by(*keys)
    )


def newest(
    ends: Mapping[Source, int], since: int, object_ids: Sequence[int] | None, without: Set[int]
) -> Statement:
    """The rows from `since` on, newest first. `ends` has the end of the range for each source."""
    table = changes[dataset := next(iter(ends)).dataset.name]
    query = _joined(dataset).where(
        *ALL.conditions(*ends, by_index=False),
        table.c.time >= since,
        table.c.time < max(ends.values()),
        table.c.time < case({source.id: end for source, end in ends.items()}, value=objects.c.resource_id),
        or_(table.c.event != STORED_EVENTS.index(Event.RESUMED), _differs_from_previous(dataset)),
    )
    if without:
        query = query.where(~one_of(table.c.object_id, without))
    if object_ids is None:
        return query.order_by(table.c.time.desc(), table.c.object_id.desc())
    if len(object_ids) == 1:
        return query.where(table.c.object_id == object_ids[0]).order_by(table.c.time.desc())
    # Adding zero keeps it from searching everyone's rows by time, which for quiet objects means all of them.
    return query.where(one_of(objects.c.id, object_ids)).order_by(
        (table.c.time + 0).desc(), objects.c.id.desc()
    )


def last_changed(dataset: str, object_ids: Sequence[int], span: Interval) -> Statement:
    """For each of the objects that has changed in the span, when it last did. The latest come first."""
    table = changes[dataset]
    times = select(table.c.time).where(
        table.c.object_id == objects.c.id,
        table.c.time.between(span.start, span.end - 1),
        table.c.event != STORED_EVENTS.index(Event.RESUMED),
    )
    last = times.order_by(table.c.time.desc()).limit(1).scalar_subquery().label("last")
    return select(last).where(one_of(objects.c.id, object_ids)).order_by(last.desc().nulls_last())


def names_with(source: Source, object_filter: ObjectFilter, field: str, text: str) -> Statement:
    table = changes[source.dataset.name]
    number = select(texts.c.id).filter_by(digest=digest(source.cluster, text)).scalar_subquery()
    has_had = select(table).where(table.c.object_id == objects.c.id, table.c[field] == number).exists()
    return select(objects.c.name).where(*object_filter.conditions(source), has_had)


def deletions(source: Source, span: Interval, object_filter: ObjectFilter) -> Statement:
    return _joined(dataset := source.dataset.name).where(
        *object_filter.conditions(source),
        objects.c.deleted.between(span.start, span.end - 1),
        changes[dataset].c.time == objects.c.deleted,
    )


@cache
def earlier(dataset: str) -> Statement:
    """An object's rows before a time, newest first. Its parameters are `object_id` and `before`."""
    table = changes[dataset]
    found = select(table).where(
        table.c.object_id == bindparam("object_id"), table.c.time < bindparam("before")
    )
    return found.order_by(table.c.time.desc())
