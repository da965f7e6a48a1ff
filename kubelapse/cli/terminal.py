"""Tables, notes and the log, printed so that cluster text cannot control the terminal; and signals."""

import json
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from kubelapse.model.times import to_datetime
from kubelapse.model.tones import TONES, Tone

_PIPED_WIDTH = 10_000
_LONGEST_CELL, _LONGEST_NOTE = 600, 4000
_UNWIND_SECONDS = 5
_STYLES = {
    Tone.BROKEN: "bold red",
    Tone.SHORT: "yellow",
    Tone.UNCOVERED: "bright_blue",
    Tone.MISPLACED: "magenta",
    Tone.WORKING: "green",
}


def styled(state: str) -> tuple[str, str]:
    return state, _STYLES.get(TONES[state], "")


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _without_middle(text: str, most: int) -> str:
    """Leaves out the middle of a long text, since advice comes at the end."""
    if len(text) <= most:
        return text
    head, tail = text[: most // 2], text[-(most // 3) :]
    return f"{head} [{len(text) - len(head) - len(tail):,} characters left out] {tail}"


def local_time(moment: int) -> str:
    return to_datetime(moment).astimezone().isoformat(" ", "seconds")


def print_table(header: Sequence[str], rows: Iterable[Sequence[str | tuple[str, str]]]) -> None:
    """Prints aligned columns. A cell is text, or a pair of text and a Rich style."""
    table = Table(box=None, pad_edge=False, header_style="bold")
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        cells = ((cell, "") if isinstance(cell, str) else cell for cell in row)
        table.add_row(
            *(Text(printable(_without_middle(text, _LONGEST_CELL)), style) for text, style in cells)
        )
    console = Console(width=None if sys.stdout.isatty() else _PIPED_WIDTH)
    with console.capture() as captured:
        console.print(table)
    for line in captured.get().splitlines():
        print(line.rstrip())


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def note(text: str) -> None:
    print(printable(_without_middle(text, _LONGEST_NOTE)), file=sys.stderr)


def unwind_on_signals() -> None:
    """Makes SIGTERM and SIGHUP end a command as Ctrl-C does, so that it clears up after itself."""

    def unwind(number: int, _: object) -> None:
        # Clearing up can block, as on a pipe that nobody reads.
        deadline = threading.Timer(_UNWIND_SECONDS, os._exit, [128 + number])
        deadline.daemon = True
        deadline.start()
        sys.exit(128 + number)

    for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        # Under nohup, SIGHUP must stay ignored.
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, unwind)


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
