"""The latest changes, in plain words."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kubelapse.history import wording
from kubelapse.history.timeline import Timeline
from kubelapse.model.datasets import WORKLOAD_DATASETS
from kubelapse.model.fields import Dataset, Values
from kubelapse.model.intervals import Interval
from kubelapse.model.node import NODES
from kubelapse.model.placement import COVERAGE, PLACEMENTS, CoverageValues
from kubelapse.model.rows import Event, Filter, Row
from kubelapse.model.times import FOREVER, MINUTE, SECOND
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

# Changes of one object that follow this closely are told as one.
_BURST = MINUTE
_FLEETING = 10 * SECOND
_ROWS_READ = 200


class DescribedChange(NamedTuple):
    time: int
    about: Workload
    words: str


def latest_changes(reader: Reader, span: Interval, only: Filter, limit: int) -> list[DescribedChange]:
    """The last changes of workloads and nodes, in words, newest first."""
    datasets = (*WORKLOAD_DATASETS, COVERAGE, *[NODES] * only.allows_nodes)
    bursts = [
        (burst, dataset)
        for dataset in datasets
        for burst in _bursts(Timeline(reader, dataset, only).latest_changes(*span, _ROWS_READ))
    ]
    found: list[DescribedChange] = []
    for (last, first), dataset in sorted(bursts, key=lambda pair: -pair[0][0].time):
        if len(found) < limit and (words := _describe(reader, dataset, first, last)):
            found.append(DescribedChange(last.time, last.workload, words))
    return found


def _bursts(newest_first: Sequence[Row]) -> list[list[Row]]:
    """Groups each object's rows that follow closely. Returns each group's last and first row."""
    bursts: list[list[Row]] = []
    current: dict[int, list[Row]] = {}
    for row in newest_first:
        burst = current.get(row.object_id)
        if burst and burst[1].time - row.time < _BURST:
            burst[1] = row
        else:
            current[row.object_id] = [row, row]
            bursts.append(current[row.object_id])
    return bursts


def _describe(reader: Reader, dataset: Dataset, first: Row, last: Row) -> str:
    if dataset is COVERAGE and not any(
        isinstance(row.values, CoverageValues) and row.values.lost for row in (first, last)
    ):
        return ""
    if Event.DELETED is last.event or Event.ADDED is first.event:
        return "" if dataset is COVERAGE else _coming_or_going(dataset, last.event is Event.DELETED)
    before = (reader.previous(dataset, first) or first).values
    if words := wording.difference(before, last.values):
        return words
    words = wording.difference(before, first.values)
    return words and f"{words}, and back again"


def _coming_or_going(dataset: Dataset, is_going: bool) -> str:
    if dataset is NODES:
        return "left the cluster" if is_going else "first seen in the cluster"
    return "deleted" if is_going else "first seen"


def node_story(own: Sequence[Row], placements: Sequence[Row]) -> list[DescribedChange]:
    """What happened to one node and to the placements on it, in words, newest first."""
    return sorted(
        (*_story(NODES, own), *_story(PLACEMENTS, _lasting(placements))), key=lambda change: -change.time
    )


def _lasting(rows: Sequence[Row]) -> list[Row]:
    """The rows, without the states that any new pod passes through within moments."""
    kept = []
    following: dict[int, int] = {}
    for row in reversed(rows):
        if row.event is not Event.CHANGED or following.get(row.object_id, FOREVER) - row.time >= _FLEETING:
            kept.append(row)
        following[row.object_id] = row.time
    return kept[::-1]


def _story(dataset: Dataset, rows: Sequence[Row]) -> Iterator[DescribedChange]:
    last: dict[int, Values] = {}
    for row in rows:
        if dataset is NODES and row.event in (Event.ADDED, Event.DELETED):
            yield DescribedChange(
                row.time, row.workload, _coming_or_going(dataset, row.event is Event.DELETED)
            )
        elif (
            row.values
            and row.object_id in last
            and (words := wording.difference(last[row.object_id], row.values))
        ):
            yield DescribedChange(
                row.time,
                row.workload,
                f"{words} (while not observed)" if row.event is Event.RESUMED else words,
            )
        if row.values:
            last[row.object_id] = row.values
