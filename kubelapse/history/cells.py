"""Lays any dataset out in its columns, for CSV and frames alike."""

from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from typing import Any

from kubelapse.history.incidents import IncidentTimeline
from kubelapse.history.summary import summaries
from kubelapse.history.timeline import Timeline, check_clusters
from kubelapse.model.fields import Dataset
from kubelapse.model.incident import INCIDENTS
from kubelapse.model.rows import Event, Filter, Row, Workload
from kubelapse.model.summary import SUMMARY
from kubelapse.store.reader import Reader

# Times are in ms. None is unknown.
Cells = tuple[Any, ...]

_REMEMBERED = 30_000
_EVENTS = {event: event.value for event in Event}

_IDENTITY: dict[str, Callable[[Row[Any]], str]] = {
    **{name: attrgetter(f"workload.{name}") for name in Workload._fields},
    "daemonset": attrgetter("workload.name"),
    "node": attrgetter("node"),
    "id": attrgetter("uid"),
    "uid": lambda row: row.uid.partition("/")[0],
    "nodeUid": lambda row: row.uid.partition("/")[2],
}


def read_cells(
    reader: Reader,
    dataset: Dataset[Any],
    only: Filter,
    since: int | None,
    until: int | None,
    step: int | None = None,
) -> Iterator[Cells]:
    """Raises at once for a bad question, and then streams."""
    check_clusters(reader, only.clusters)
    if dataset is SUMMARY:
        return summaries(reader, only, since, until, step)
    timeline = IncidentTimeline(reader, only) if dataset is INCIDENTS else Timeline(reader, dataset, only)
    return cells(dataset, timeline.rows(since, until, step))


def cells(dataset: Dataset[Any], rows: Iterable[Row[Any]]) -> Iterator[Cells]:
    parts = [_IDENTITY[name] for name in dataset.identity]
    unknown = (None,) * len(dataset.fields)
    identities: dict[int, Cells] = {}
    for row in rows:
        time, _, life, _, event, _, values, _ = row
        if (identity := identities.get(life)) is None:
            if len(identities) > _REMEMBERED:
                identities.clear()
            identity = identities[life] = tuple(part(row) for part in parts)
        yield (time, _EVENTS[event], *identity, *(values or unknown))
