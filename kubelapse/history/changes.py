"""The latest changes, in plain words."""

from typing import Any, NamedTuple

from kubelapse.history.timeline import Timeline
from kubelapse.model.datasets import WORKLOAD_DATASETS
from kubelapse.model.fields import Dataset
from kubelapse.model.rows import Event, Filter, Row, Span
from kubelapse.store.reader import Reader

# These move with every other change, or only restate one.
_NOT_WORTH_SAYING = {
    "generation",
    "observedGeneration",
    "numberUnavailable",
    "progressingMessage",
    "template",
}
# A row that is not worth saying is skipped, so more are read than are shown.
_SPARE = 3


class Described(NamedTuple):
    row: Row[Any]
    words: str


def latest_changes(reader: Reader, span: Span, only: Filter, limit: int) -> list[Described]:
    """Newest first."""
    rows = [
        (row, dataset)
        for dataset in WORKLOAD_DATASETS
        for row in Timeline(reader, dataset, only).latest_changes(*span, limit * _SPARE)
    ]
    found: list[Described] = []
    for row, dataset in sorted(rows, key=lambda pair: -pair[0].time):
        if len(found) < limit and (words := _describe(reader, dataset, row)):
            found.append(Described(row, words))
    return found


def _describe(reader: Reader, dataset: Dataset[Any], row: Row[Any]) -> str:
    if row.event is not Event.CHANGED:
        return "first seen" if row.event is Event.ADDED else "deleted"
    return describe_difference(dataset, reader.previous(dataset, row).values, row.values)


def describe_difference(dataset: Dataset[Any], before: Any, after: Any) -> str:
    return ", ".join(
        f"{field.label.lower()} {_shown(old)} → {_shown(new)}"
        for field, old, new in zip(dataset.fields.values(), before, after, strict=True)
        if old != new and field.name not in _NOT_WORTH_SAYING
    )


def _shown(value: object) -> object:
    return "none" if value is None else value
