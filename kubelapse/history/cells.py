"""Lays any dataset out in its columns, for CSV and frames alike."""

from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter

from kubelapse.history.changes import all_changes
from kubelapse.history.collecting import observed_intervals
from kubelapse.history.comparison import differences
from kubelapse.history.field_changes import field_changes
from kubelapse.history.incidents import IncidentTimeline
from kubelapse.history.selection import Selection
from kubelapse.history.summary import summaries
from kubelapse.history.timeline import Timeline
from kubelapse.model.errors import UsageError, suggest
from kubelapse.model.fields import Dataset
from kubelapse.model.incident import INCIDENTS
from kubelapse.model.intervals import Interval
from kubelapse.model.listings import CHANGES, DIFFERENCES, OBSERVED
from kubelapse.model.pod import PODS, pod_name
from kubelapse.model.rows import Event, Row
from kubelapse.model.summary import SUMMARY
from kubelapse.model.times import FOREVER, format_time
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


def read_cells(reader: Reader, selection: Selection) -> Iterator[Cells]:
    selection.check()
    columns = [column.name for column in selection.dataset.columns]
    wanted = []
    for term in selection.where:
        name, equals, value = term.partition("=")
        if not equals or name not in columns:
            raise UsageError(
                f"{term!r} is not COLUMN=VALUE for {selection.dataset.name}. {suggest(name, columns)}"
            )
        wanted.append((columns.index(name), value))
    lines = _lines(reader, selection)
    return (
        (line for line in lines if all(_text(line[index]) == value for index, value in wanted))
        if wanted
        else lines
    )


def _text(cell: object) -> str:
    return "" if cell is None else str(cell).lower() if isinstance(cell, bool) else str(cell)


def _lines(reader: Reader, selection: Selection) -> Iterator[Cells]:
    dataset, only, since, until, step, at, changed, _ = selection
    end = min(FOREVER if until is None else until, reader.now)
    if dataset is SUMMARY:
        return summaries(reader, only, since, until, step)
    if dataset is CHANGES:
        return all_changes(reader, only, since, until)
    if not dataset.identity and (since or 0) >= end:
        raise UsageError("Since must be before until, and in the past.")
    if dataset is DIFFERENCES:
        return iter(differences(reader, since or 0, end, only))
    if dataset is OBSERVED:
        return iter(observed_intervals(reader, only, Interval(since or 0, end)))
    timeline = IncidentTimeline(reader, only) if dataset is INCIDENTS else Timeline(reader, dataset, only)
    if at is not None:
        if at > reader.now:
            raise UsageError(f"{format_time(at)} is in the future. Give a past time.")
        return cells(dataset, timeline.state_at(at))
    rows = timeline.rows(since, until, step)
    return cells(
        dataset, (found.row for found in field_changes(timeline, rows, changed)) if changed else rows
    )


def cells(dataset: Dataset, rows: Iterable[Row]) -> Iterator[Cells]:
    getters = _IDENTITY | {"name": lambda row: pod_name(row.uid)} if dataset is PODS else _IDENTITY
    parts = [getters[name] for name in dataset.identity]
    unknown = (None,) * len(dataset.public_fields)
    public = (
        attrgetter(*(field.name for field in dataset.public_fields))
        if len(unknown) < len(dataset.fields)
        else None
    )
    identities: dict[int, Cells] = {}
    for row in rows:
        time, _, object_id, _, event, _, values, _ = row
        if (identity := identities.get(object_id)) is None:
            if len(identities) > _REMEMBERED:
                identities.clear()
            identity = identities[object_id] = tuple(part(row) for part in parts)
        yield (
            time,
            _EVENTS[event],
            *identity,
            *(unknown if values is None else public(values) if public else values),
        )
