"""Lays any dataset out in its columns, for CSV and frames alike."""

from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter

from kubelapse.history.incidents import IncidentTimeline
from kubelapse.history.summary import summaries
from kubelapse.history.timeline import Timeline
from kubelapse.model.fields import Dataset
from kubelapse.model.incident import INCIDENTS
from kubelapse.model.rows import Event, Filter, Row
from kubelapse.model.summary import SUMMARY
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

# Times are in ms. None is unknown.
Cells = tuple[object, ...]

_REMEMBERED = 30_000
_EVENTS = {event: event.value for event in Event}

_IDENTITY: dict[str, Callable[[Row], str]] = {
    **{name: attrgetter(f"workload.{name}") for name in Workload._fields},
    "daemonset": attrgetter("workload.name"),
    "node": attrgetter("node"),
    "id": attrgetter("uid"),
    "uid": lambda row: row.uid.partition("/")[0],
    "nodeUid": lambda row: row.uid.partition("/")[2],
}


def read_cells(
    reader: Reader,
    dataset: Dataset,
    only: Filter,
    since: int | None,
    until: int | None,
    step: int | None = None,
) -> Iterator[Cells]:
    if dataset is SUMMARY:
        return summaries(reader, only, since, until, step)
    timeline = IncidentTimeline(reader, only) if dataset is INCIDENTS else Timeline(reader, dataset, only)
    return cells(dataset, timeline.rows(since, until, step))


def cells(dataset: Dataset, rows: Iterable[Row]) -> Iterator[Cells]:
    parts = [_IDENTITY[name] for name in dataset.identity]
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
