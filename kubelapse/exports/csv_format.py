"""Rows as RFC 4180 CSV."""

import csv
import re
from collections.abc import Iterable
from datetime import UTC, tzinfo
from typing import Any, TextIO

from kubelapse.history.cells import cells
from kubelapse.model.fields import Dataset
from kubelapse.model.rows import Row
from kubelapse.model.times import format_time

# Spreadsheets skip leading blanks, and some take the full-width signs too.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")


def as_text(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def write_csv(file: TextIO, dataset: Dataset[Any], rows: Iterable[Row[Any]], zone: tzinfo = UTC) -> int:
    """Returns the number of rows. `file` must not translate line ends."""
    writer = csv.writer(file)
    writer.writerow(column.name for column in dataset.columns)
    texts = [index for index, column in enumerate(dataset.columns) if index > 1 and not column.is_number]
    count = 0
    for line in cells(dataset, rows):
        line[0] = format_time(line[0], zone)
        for index in texts:
            if line[index]:
                line[index] = as_text(line[index])
        writer.writerow(line)
        count += 1
    return count
