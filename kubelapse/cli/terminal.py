"""The process's side of a terminal: output in which cluster text stays text, the log, and Ctrl-C."""

import json
import logging
import signal
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from kubelapse.model.times import to_datetime

_PIPED_WIDTH = 10_000
_STYLES = {
    word: style
    for style, words in {
        "bold red": "down critical missing",
        "yellow": "degraded warning pending unready uncovered",
        "magenta": "error stale misscheduled",
        "green": "ok ready",
    }.items()
    for word in words.split()
}


def styled(word: str) -> tuple[str, str]:
    return word, _STYLES.get(word, "")


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def local_time(moment: int) -> str:
    return to_datetime(moment).astimezone().isoformat(" ", "seconds")


def print_table(header: Sequence[str], rows: Iterable[Sequence[str | tuple[str, str]]]) -> None:
    """A cell is text, or text and a style."""
    table = Table(box=None, pad_edge=False, header_style="bold")
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        cells = ((cell, "") if isinstance(cell, str) else cell for cell in row)
        table.add_row(*(Text(printable(text), style) for text, style in cells))
    console = Console(width=None if sys.stdout.isatty() else _PIPED_WIDTH)
    with console.capture() as captured:
        console.print(table)
    for line in captured.get().splitlines():
        print(line.rstrip())


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def exit_cleanly_on_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logger = logging.getLogger("kubelapse")
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
    logger.propagate = False
