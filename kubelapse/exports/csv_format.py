"""Cells as RFC 4180 CSV."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, tzinfo
from functools import partial
from itertools import islice
from typing import Any, TextIO

from kubelapse.history.cells import Cells
from kubelapse.model.fields import Dataset, Kind
from kubelapse.model.times import format_time

_CHUNK_ROWS = 2000
# Spreadsheets skip leading blanks, and some take the full-width signs too.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")


def as_text(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def write_csv(
    file: TextIO, dataset: Dataset[Any], lines: Iterable[Cells], zone: tzinfo = UTC, header: bool = True
) -> int:
    """Returns the number of rows. `file` must not translate line ends."""
    forms: dict[Kind, Callable[[Any], str]] = {
        Kind.TEXT: as_text,
        Kind.TIME: partial(format_time, zone=zone),
        Kind.FLAG: lambda flag: "true" if flag else "false",
        Kind.FRACTION: lambda number: f"{number:f}".rstrip("0").rstrip("."),
    }
    formed = [(index, forms[one.kind]) for index, one in enumerate(dataset.columns) if one.kind in forms]
    writer = csv.writer(file)
    if header:
        writer.writerow(column.name for column in dataset.columns)
    count = 0
    for line in lines:
        for index, form in formed:
            if line[index] is not None:
                line[index] = form(line[index])
        writer.writerow(line)
        count += 1
    return count


def csv_chunks(dataset: Dataset[Any], lines: Iterable[Cells], zone: tzinfo = UTC) -> Iterator[str]:
    lines, is_first = iter(lines), True
    while (batch := list(islice(lines, _CHUNK_ROWS))) or is_first:
        file = io.StringIO(newline="")
        write_csv(file, dataset, batch, zone, header=is_first)
        is_first = False
        yield file.getvalue()
