"""Rows as a pandas frame."""

from collections.abc import Iterable
from datetime import UTC, tzinfo
from typing import Any

import pandas as pd

from kubelapse.history.cells import cells
from kubelapse.model.fields import Dataset
from kubelapse.model.rows import Row


def to_frame(dataset: Dataset[Any], rows: Iterable[Row[Any]], zone: tzinfo = UTC) -> pd.DataFrame:
    types = {column.name: "Int64" if column.is_number else "string" for column in dataset.columns}
    frame = pd.DataFrame(list(cells(dataset, rows)), columns=list(types), dtype=object)
    frame = frame.astype(types | {"time": "int64"})
    frame["time"] = pd.to_datetime(frame["time"], unit="ms", utc=True).dt.tz_convert(zone)
    return frame
