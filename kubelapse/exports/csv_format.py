"""Cells as RFC 4180 CSV."""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, tzinfo
from functools import lru_cache
from typing import TextIO, TypeVar

from kubelapse.base.chunks import chunks
from kubelapse.base.times import MINUTE, format_time
from kubelapse.history.tables.cells import Cells
from kubelapse.model.datasets.fields import Dataset, Kind

T = TypeVar("T")

_CHUNK_ROWS = 1000
_REMEMBERED = 20_000
# Spreadsheets skip leading blanks, and some take the full-width signs too.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NEEDS_QUOTES = re.compile(r'[",;\r\n]')


def _text(cell: str) -> str:
    cell = f"'{cell}" if _FORMULA.match(cell) else cell
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell


class _Forms(dict[T | None, str]):
    """One column's values as they are written. Most repeat, and the csv module would scan each again."""

    def __init__(self, form: Callable[[T], str]) -> None:
        self._form = form

    def __missing__(self, value: T | None) -> str:
        if len(self) > _REMEMBERED:
            self.clear()
        text = self[value] = "" if value is None else self._form(value)
        return text


def _time_form(zone: tzinfo) -> Callable[[int | None], str]:
    @lru_cache(maxsize=64)
    def around_the_seconds(minute: int) -> str:
        text = format_time(minute * MINUTE, zone)
        return f"{text[:17]}%06.3f{text[23:]}"

    return lambda moment: (
        "" if moment is None else around_the_seconds(moment // MINUTE) % (moment % MINUTE / 1000)
    )


def _form(kind: Kind, zone: tzinfo, point: str) -> Callable[..., str]:
    forms: dict[Kind, Callable[..., str]] = {
        Kind.TEXT: _text,
        Kind.NUMBER: str,
        Kind.FLAG: lambda flag: "true" if flag else "false",
        Kind.FRACTION: lambda number: f"{number:f}".rstrip("0").rstrip(".").replace(".", point),
    }
    return _time_form(zone) if kind is Kind.TIME else _Forms(forms[kind]).__getitem__


def csv_chunks(
    dataset: Dataset, lines: Iterable[Cells], zone: tzinfo = UTC, excel: bool = False
) -> Iterator[tuple[str, int]]:
    """The text in pieces, each with its number of rows. `excel` is Excel's form in much of Europe."""
    mark, comma, point = ("\ufeff", ";", ",") if excel else ("", ",", ".")
    forms = [_form(column.kind, zone, point) for column in dataset.columns]
    yield mark + comma.join(column.name for column in dataset.columns) + "\r\n", 0
    for chunk in chunks(lines, _CHUNK_ROWS):
        columns = map(map, forms, zip(*chunk, strict=True))
        yield "\r\n".join(map(comma.join, zip(*columns, strict=True))) + "\r\n", len(chunk)


def write_csv(
    file: TextIO, dataset: Dataset, lines: Iterable[Cells], zone: tzinfo = UTC, excel: bool = False
) -> int:
    """Returns the number of rows. `file` must not translate line ends."""
    count = 0
    for text, rows in csv_chunks(dataset, lines, zone, excel):
        file.write(text)
        count += rows
    return count
