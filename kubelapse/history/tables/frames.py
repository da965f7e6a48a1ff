"""Cells as a pandas frame."""

from collections.abc import Iterable
from datetime import UTC, tzinfo

import pandas as pd

from kubelapse.history.tables.cells import Cells
from kubelapse.model.datasets.fields import Dataset, Kind

_TYPES = {
    Kind.TEXT: "string",
    Kind.NUMBER: "Int64",
    Kind.FRACTION: "Float64",
    Kind.FLAG: "boolean",
    Kind.TIME: "Int64",
}


def to_frame(dataset: Dataset, lines: Iterable[Cells], zone: tzinfo = UTC) -> pd.DataFrame:
    types = {column.name: _TYPES[column.kind] for column in dataset.columns}
    frame = pd.DataFrame(list(lines), columns=list(types), dtype=object).astype(types)
    for column in dataset.columns:
        if column.kind is Kind.TIME:
            frame[column.name] = pd.to_datetime(frame[column.name], unit="ms", utc=True).dt.tz_convert(zone)
    return frame
