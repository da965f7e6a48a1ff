"""Lays any dataset out in its columns, for CSV and frames alike."""

from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from typing import cast

from kubelapse.base.abandoning import stop_if_abandoned
from kubelapse.base.errors import UsageError, suggest
from kubelapse.base.times import format_time
from kubelapse.history.figures.targets import Targets
from kubelapse.history.querying import history_of
from kubelapse.history.resolver import check_filter
from kubelapse.history.rows.field_changes import field_changes
from kubelapse.history.tables.listings import LISTINGS
from kubelapse.history.tables.selection import Selection
from kubelapse.incidents.wording import words_for
from kubelapse.model.datasets.fields import Dataset
from kubelapse.model.datasets.incident import INCIDENTS, IncidentValues
from kubelapse.model.datasets.job import JOBS
from kubelapse.model.datasets.listings import TARGETS
from kubelapse.model.datasets.pod import PODS, pod_name
from kubelapse.model.rows import Event, Row
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

# Times are in ms. None is unknown.
Cells = tuple[object, ...]

_REMEMBERED = 30_000
_EVENTS = {event: event.value for event in Event}

_IDENTITY: dict[str, Callable[[Row], str]] = {
    **{name: attrgetter(f"workload.{name}") for name in Workload._fields},
    "daemonset": attrgetter("workload.name"),
    "workload": attrgetter("workload.name"),
    "node": attrgetter("node"),
    "id": attrgetter("uid"),
    "uid": lambda row: row.uid.partition("/")[0],
    "nodeUid": lambda row: row.uid.partition("/")[2],
}


def read_cells(reader: Reader, selection: Selection, targets: Targets | None = None) -> Iterator[Cells]:
    """The rows of an export. A bad question raises at once; the rows are then read as they are used."""
    check_filter(reader, selection.filter)
    selection.check()
    columns = [column.name for column in selection.table.columns]
    wanted = []
    for term in selection.where:
        left, equals, value = term.partition("=")
        name = left.removesuffix("!")
        if not equals or name not in columns:
            raise UsageError(
                f"{term!r} is not COLUMN=VALUE for {selection.dataset.name}. {suggest(name, columns)}"
            )
        wanted.append((columns.index(name), value, name == left))
    lines = _lines(reader, selection, targets or Targets())
    return (
        (
            line
            for line in lines
            if all((_text(line[index]) == value) == is_equal for index, value, is_equal in wanted)
        )
        if wanted
        else lines
    )


def _text(cell: object) -> str:
    return "" if cell is None else str(cell).lower() if isinstance(cell, bool) else str(cell)


def _lines(reader: Reader, selection: Selection, targets: Targets) -> Iterator[Cells]:
    dataset, filter, at, changed = selection.dataset, selection.filter, selection.at, selection.changed
    if at is not None and at > reader.now:
        raise UsageError(f"{format_time(at)} is in the future. Give a past time.")
    if dataset is TARGETS:
        return iter(targets.attainments(reader, filter, reader.now if at is None else at))
    if dataset in LISTINGS:
        return iter(LISTINGS[dataset](reader, selection))
    history = history_of(reader, dataset, filter)
    if at is not None:
        return cells(dataset, history.state_at(at))
    rows = history.rows(selection.since, selection.until, selection.step)
    return cells(dataset, (found.row for found in field_changes(history, rows, changed)) if changed else rows)


def cells(dataset: Dataset, rows: Iterable[Row]) -> Iterator[Cells]:
    getters = _IDENTITY | {"name": lambda row: pod_name(row.uid)} if dataset in (PODS, JOBS) else _IDENTITY
    parts = [getters[name] for name in dataset.identity]
    unknown = (None,) * len(dataset.public_fields)
    # With a single name, `attrgetter` would give no tuple.
    public = (
        attrgetter(*(field.name for field in dataset.public_fields), "labels")
        if len(unknown) < len(dataset.fields)
        else None
    )
    identities: dict[int, Cells] = {}
    for row in rows:
        # Samples come without a further look at the store, and a filter may let none through.
        stop_if_abandoned()
        time, _, object_id, _, event, _, values, _ = row
        if (identity := identities.get(object_id)) is None:
            if len(identities) > _REMEMBERED:
                identities.clear()
            identity = identities[object_id] = tuple(part(row) for part in parts)
        yield (
            time,
            _EVENTS[event],
            *identity,
            *(unknown if values is None else public(values)[:-1] if public else values),
            *(
                words_for(row.workload.cluster, cast("IncidentValues", values))
                if dataset is INCIDENTS
                else ()
            ),
        )
