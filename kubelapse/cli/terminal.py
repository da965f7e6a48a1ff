"""Tables, notes and the log, printed so that cluster text cannot control the terminal; and signals."""

import json
import logging
import os
import signal
import sys
import textwrap
import threading
from collections.abc import Iterator
from functools import lru_cache
from itertools import zip_longest

from kubelapse.answers.printout import Printout, Table
from kubelapse.base.words import printable
from kubelapse.model.tones import TONES, Tone

_GUTTER = "  "
_LONGEST_CELL, _LONGEST_NOTE = 600, 4000
_UNWIND_SECONDS = 5
_STYLES: dict[Tone | None, str] = {
    Tone.BROKEN: "bold red",
    Tone.SHORT: "yellow",
    Tone.UNCOVERED: "bright_blue",
    Tone.MISPLACED: "magenta",
    Tone.WORKING: "green",
}


def _without_middle(text: str, most: int) -> str:
    """Leaves out the middle of a long text, since advice comes at the end."""
    if len(text) <= most:
        return text
    head, tail = text[: most // 2], text[-(most // 3) :]
    return f"{head} [{len(text) - len(head) - len(tail):,} characters left out] {tail}"


def show(printout: Printout) -> None:
    if printout.json is not None:
        print_json(printout.json)
    sys.stdout.write(printout.document)
    for block in printout.blocks:
        print(printable(block) if isinstance(block, str) else _laid_out(block))
    for text in printout.notes:
        note(text)


def clear_screen() -> bool:
    """Returns whether there is one."""
    if is_terminal := sys.stdout.isatty():
        from rich.console import Console

        Console().clear()
    return is_terminal


def _laid_out(table: Table) -> str:
    """Aligned columns, folded to a terminal's width. Rich's own tables take a second for 2,000 rows."""
    from rich.cells import cell_len
    from rich.console import Console
    from rich.style import Style

    console = Console()
    rows = [
        table.header,
        *([printable(_without_middle(text, _LONGEST_CELL)) for text in row] for row in table.rows),
    ]
    widths = [max(map(cell_len, set(column))) for column in zip(*rows, strict=True)]
    coloured = table.header.index(table.coloured) if table.coloured else None
    if sys.stdout.isatty() and (excess := sum(widths) + len(_GUTTER) * (len(widths) - 1) - console.width) > 0:
        for _ in range(excess):
            widest = max(range(len(widths)), key=widths.__getitem__)
            widths[widest] = max(widths[widest] - 1, 1)
        rows = [line for row in rows for line in _folded(row, widths)]
    columns = []
    for at, (column, width) in enumerate(zip(zip(*rows, strict=True), widths, strict=True)):
        padded = {text: text + " " * (width - cell_len(text)) for text in set(column)}
        if at == coloured and console.is_terminal and not console.no_color:
            padded = {
                text: Style.parse(_STYLES.get(TONES.get(text), "none")).render(cell)
                for text, cell in padded.items()
            }
        columns.append(map(padded.__getitem__, column))
    return "\n".join(_GUTTER.join(line).rstrip() for line in zip(*columns, strict=True))


def _folded(row: list[str], widths: list[int]) -> Iterator[list[str]]:
    cells = (_wrapped(text, width) for text, width in zip(row, widths, strict=True))
    return map(list, zip_longest(*cells, fillvalue=""))


@lru_cache(maxsize=4096)
def _wrapped(text: str, width: int) -> list[str]:
    return [text] if len(text) <= width else textwrap.wrap(text, width)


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
