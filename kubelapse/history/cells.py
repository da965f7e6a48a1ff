"""Lays a row out in its dataset's columns, for CSV and frames alike."""

from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import Any

from kubelapse.model.fields import Dataset
from kubelapse.model.rows import Row, Workload


def cells(dataset: Dataset[Any], rows: Iterable[Row[Any]]) -> Iterator[list[Any]]:
    """The first cell is the time in ms. None is unknown."""
    identity = attrgetter(
        *(f"workload.{name}" if name in Workload._fields else name for name in dataset.identity)
    )
    unknown = (None,) * len(dataset.fields)
    return ([row.time, row.event.value, *identity(row), *(row.values or unknown)] for row in rows)
