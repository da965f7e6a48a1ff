"""The mcp command."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from typer import Context

from kubelapse.cli import options
from kubelapse.cli.flags import settings_of
from kubelapse.cli.reading import open_history
from kubelapse.cli.terminal import note

if TYPE_CHECKING:
    from kubelapse.assistants.asking import Source
    from kubelapse.config.settings import Settings


def mcp(
    command: Context,
    config: options.Config = None,
    store: options.StorePath = None,
    server: options.Server = None,
) -> None:
    """Answer an assistant's questions over MCP, on standard input and output. It only reads."""
    from kubelapse.assistants import require_sdk

    settings = settings_of(command)
    require_sdk()
    from kubelapse.assistants.protocol import new_server, serve_standard_streams

    # Unwinding would wait for the thread that reads standard input.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    if sys.stdin.isatty():
        note("Waiting for MCP on standard input. Have your assistant start this command. Ctrl-C ends it.")
    serve_standard_streams(new_server(lambda: _source(settings), settings.namespaces))


@contextmanager
def _source(settings: "Settings") -> Iterator["Source"]:
    """Opened for each call, so that the assistant hears of a missing store, and sees one that comes later."""
    from kubelapse.answers.remote import Remote
    from kubelapse.assistants.asking import Local
    from kubelapse.history.figures.targets import Targets

    if settings.server:
        yield Remote(settings.server, settings)
        return
    with open_history(settings) as reader:
        yield Local(reader, None, Targets(settings.targets))
