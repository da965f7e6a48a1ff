"""What the commands that read the history have in common. They ask the store, or a running kubelapse."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from inspect import Parameter, Signature, signature
from typing import TYPE_CHECKING, Annotated, NoReturn, get_args

import msgspec
from typer import Argument, Context, Exit, Option

from kubelapse.answers.printout import Printout
from kubelapse.answers.questions import Q, Question, parse_question
from kubelapse.base.errors import KubelapseError, UsageError
from kubelapse.base.times import local_time, wall_clock
from kubelapse.cli import options
from kubelapse.cli.flags import settings_of
from kubelapse.cli.terminal import clear_screen, note, show
from kubelapse.model.access import FULL_ACCESS

if TYPE_CHECKING:
    from kubelapse.answers.request import Request
    from kubelapse.config.settings import Settings
    from kubelapse.store.reader import Reader

Command = Callable[..., None]

CHECK_FAILED = 3
_WATCH_SECONDS = 2


def with_options_of(kind: type[Question]) -> Callable[[Command], Command]:
    """Gives a command the question's fields as its first options. They reach it in `command.params`."""

    def decorate(function: Command) -> Command:
        own = [
            found for found in signature(function).parameters.values() if found.kind is not found.VAR_KEYWORD
        ]
        fields = sorted(
            msgspec.structs.fields(kind), key=lambda field: field.name in Question.__struct_fields__
        )
        shared = {"config": options.Config, "store": options.StorePath, "server": options.Server}
        parameters = [
            *map(_parameter, fields),
            *(found.replace(kind=Parameter.KEYWORD_ONLY) for found in own),
            *(
                Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=hint)
                for name, hint in shared.items()
            ),
        ]
        function.__dict__["__signature__"] = Signature(parameters)
        function.__annotations__ = {found.name: found.annotation for found in parameters}
        function.__name__, function.__doc__ = kind.command, function.__doc__ or kind.__doc__
        return function

    return decorate


def _parameter(field: msgspec.structs.FieldInfo) -> Parameter:
    hint, about = get_args(field.type)
    described = {"help": about.description, "metavar": about.extra["metavar"] or None}
    flags = filter(None, (f"--{field.encode_name.replace('_', '-')}", about.extra["short"]))
    default = "table" if field.name == "output" else Parameter.empty if field.required else field.default
    if default is msgspec.NODEFAULT:
        hint, default = hint | None, None
    info = Argument(**described) if about.extra["is_argument"] else Option(*flags, **described)
    return Parameter(field.name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[hint, info])


def question_of(command: Context, kind: type[Q], namespaces: Sequence[str]) -> Q:
    given = command.params | {"namespaces": namespaces}
    return parse_question(
        kind, ((field.encode_name, given[field.name]) for field in msgspec.structs.fields(kind))
    )


def refuse_server(settings: "Settings") -> None:
    """Otherwise a backup, for example, would be of a local store that nobody writes."""
    if settings.server:
        raise UsageError("This needs the store itself, and cannot go through a server. Give --store.")


@contextmanager
def open_history(settings: "Settings", to_write: bool = False) -> Iterator["Reader"]:
    """Whoever can open the store can see all of it."""
    from kubelapse.store.database import Store
    from kubelapse.store.reader import Reader

    refuse_server(settings)
    with Store(settings.store, migrate=to_write) as opened:
        yield Reader(opened, FULL_ACCESS)


@contextmanager
def local_request(question: Question, settings: "Settings") -> Iterator["Request"]:
    from kubelapse.answers.request import Request
    from kubelapse.history.figures.targets import Targets

    with open_history(settings) as reader:
        yield Request(reader, question, None, Targets(settings.targets))


def ask(question: Question, settings: "Settings") -> Printout:
    if settings.server:
        from kubelapse.answers.remote import Remote

        return Remote(settings.server, settings).printout(question)
    from kubelapse.answers.reply import printout_of

    with local_request(question, settings) as request:
        return printout_of(request, question)


def printing_command(kind: type[Question]) -> Command:
    """The command that prints the question's answer. One that can be checked can also be followed."""

    def print_once(command: Context, **_: object) -> None:
        _print_answer(command, kind, follow=False)

    def print_or_follow(command: Context, follow: options.Follow = False, **_: object) -> None:
        _print_answer(command, kind, follow)

    return with_options_of(kind)(print_or_follow if "check" in kind.__struct_fields__ else print_once)


def _print_answer(command: Context, kind: type[Question], follow: bool) -> None:
    if follow and (command.params["at"] or command.params["check"]):
        raise UsageError("--watch follows the present until you stop it. Give it without --at and --check.")
    settings = settings_of(command)
    question = question_of(command, kind, settings.namespaces)
    printout = ask(question, settings)
    if follow:
        _follow(printout, lambda: ask(question, settings))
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
