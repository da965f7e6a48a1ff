"""The latest changes, in plain words."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from kubelapse.history import wording
from kubelapse.history.timeline import Timeline
from kubelapse.model.datasets import WORKLOAD_DATASETS
from kubelapse.model.fields import Dataset
from kubelapse.model.node import NODES
from kubelapse.model.placement import COVERAGE, PLACEMENTS
from kubelapse.model.rows import Event, Filter, Row, Span, Workload
from kubelapse.model.times import FOREVER, MINUTE, SECOND
from kubelapse.store.reader import Reader

# Changes of one object that follow this closely are told as one.
_BURST = MINUTE
_FLEETING = 10 * SECOND
_ROWS_READ = 200


class Described(NamedTuple):
    time: int
    about: Workload
    words: str


def latest_changes(reader: Reader, span: Span, only: Filter, limit: int) -> list[Described]:
    """Newest first."""
    datasets = (*WORKLOAD_DATASETS, COVERAGE, *[NODES] * only.allows_nodes)
    bursts = [
        (burst, one)
        for one in datasets
        for burst in _bursts(Timeline(reader, one, only).latest_changes(*span, _ROWS_READ))
    ]
    found: list[Described] = []
    for (last, first), dataset in sorted(bursts, key=lambda pair: -pair[0][0].time):
        if len(found) < limit and (words := _describe(reader, dataset, first, last)):
            found.append(Described(last.time, last.workload, words))
    return found


def _bursts(newest_first: Sequence[Row[Any]]) -> list[list[Row[Any]]]:
    """The last and the first row of each."""
    bursts: list[list[Row[Any]]] = []
    current: dict[int, list[Row[Any]]] = {}
    for row in newest_first:
        burst = current.get(row.life)
        if burst and burst[1].time - row.time < _BURST:
            burst[1] = row
        else:
            current[row.life] = [row, row]
            bursts.append(current[row.life])
    return bursts


def _describe(reader: Reader, dataset: Dataset[Any], first: Row[Any], last: Row[Any]) -> str:
    if dataset is COVERAGE and not any(row.values and row.values.lost for row in (first, last)):
        return ""
    if Event.DELETED is last.event or Event.ADDED is first.event:
        return "" if dataset is COVERAGE else _coming_or_going(dataset, last.event is Event.DELETED)
    before = (reader.previous(dataset, first) or first).values
    if words := wording.difference(dataset, before, last.values):
        return words
    words = wording.difference(dataset, before, first.values)
    return words and f"{words}, and back again"


def _coming_or_going(dataset: Dataset[Any], is_going: bool) -> str:
    if dataset is NODES:
        return "left the cluster" if is_going else "first seen in the cluster"
    return "deleted" if is_going else "first seen"


def node_story(own: Sequence[Row[Any]], placements: Sequence[Row[Any]]) -> list[Described]:
    """Newest first."""
    return sorted((*_story(NODES, own), *_story(PLACEMENTS, _lasting(placements))), key=lambda one: -one.time)


def _lasting(rows: Sequence[Row[Any]]) -> list[Row[Any]]:
    """Without the states that any new pod passes through within moments."""
    kept = []
    following: dict[int, int] = {}
    for row in reversed(rows):
        if row.event is not Event.CHANGED or following.get(row.life, FOREVER) - row.time >= _FLEETING:
            kept.append(row)
        following[row.life] = row.time
    return kept[::-1]


def _story(dataset: Dataset[Any], rows: Sequence[Row[Any]]) -> Iterator[Described]:
    last: dict[int, Any] = {}
    for row in rows:
        if dataset is NODES and row.event in (Event.ADDED, Event.DELETED):
            yield Described(row.time, row.workload, _coming_or_going(dataset, row.event is Event.DELETED))
        elif (
            row.values
            and row.life in last
            and (words := wording.difference(dataset, last[row.life], row.values))
        ):
            yield Described(
                row.time,
                row.workload,
                f"{words} (while not observed)" if row.event is Event.RESUMED else words,
            )
        if row.values:
            last[row.life] = row.values
