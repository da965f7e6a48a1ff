"""What the commands that read the history have in common. They ask the store, or a running kubelapse."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn, TypeVar

import msgspec
from typer import Context, Exit

from kubelapse.answers.printout import Printout
from kubelapse.answers.questions import Question
from kubelapse.base.errors import KubelapseError, UsageError
from kubelapse.base.times import local_time, wall_clock
from kubelapse.cli.flags import settings_of
from kubelapse.cli.terminal import clear_screen, note, show

if TYPE_CHECKING:
    from kubelapse.config.settings import Settings
    from kubelapse.history.querier import Querier

Q = TypeVar("Q", bound=Question)

CHECK_FAILED = 3
_WATCH_SECONDS = 2


def question_of(command: Context, kind: type[Q], settings: "Settings") -> Q:
    """From the command's parameters of the same names."""
    given = command.params | {"namespaces": settings.namespaces}
    values = {
        one.encode_name: given[one.name]
        for one in msgspec.structs.fields(kind)
        if given.get(one.name) is not None
    }
    return msgspec.convert(msgspec.to_builtins(values), kind)


def refuse_server(settings: "Settings") -> None:
    """Otherwise a mute, for example, would go to a local store that nobody reads."""
    if settings.server:
        raise UsageError("This needs the store itself, and cannot go through a server. Give --store.")


@contextmanager
def open_history(settings: "Settings", to_write: bool = False) -> Iterator["Querier"]:
    from kubelapse.history.figures.targets import Targets
    from kubelapse.history.querier import Querier
    from kubelapse.store.database import Store

    refuse_server(settings)
    with Store(settings.store, migrate=to_write) as opened:
        yield Querier(opened, targets=Targets(settings.targets))


def ask(name: str, question: Question, settings: "Settings") -> Printout:
    if settings.server:
        from kubelapse.cli.remote import Remote

        return Remote(settings.server, settings).printout(name, question)
    from kubelapse.answers.catalog import answer

    with open_history(settings) as querier:
        return answer(name, querier, question, None)


def print_answer(command: Context, kind: type[Question], follow: bool = False) -> None:
    settings, name = settings_of(command), str(command.command.name)
    if follow and (command.params["at"] or command.params["check"]):
        raise UsageError("--watch follows the present until you stop it. Give it without --at and --check.")
    question = question_of(command, kind, settings)
    printout = ask(name, question, settings)
    if follow:
        _follow(printout, lambda: ask(name, question, settings))
    show(printout)
    if printout.failure:
        note(f"Check failed: {printout.failure}.")
        raise Exit(CHECK_FAILED)


def _follow(printout: Printout, ask_again: Callable[[], Printout]) -> NoReturn:
    """A terminal is redrawn each time. Anything else gets each new answer once."""
    shown = None
    while True:
        if clear_screen() or printout.digest != shown:
            if printout.json is None:
                print(f"At {local_time(wall_clock())}:", flush=True)
            show(printout)
            sys.stdout.flush()
            shown = printout.digest
        time.sleep(_WATCH_SECONDS)
        try:
            printout = ask_again()
        except KubelapseError as error:
            # The last answer must not stay on the screen as if it still held.
            printout = Printout(notes=[f"{error} Will keep trying."], digest=str(error))
