"""The `kubelapse` command."""

import sys
from typing import Annotated, Any, TypeVar

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from kubelapse import __version__
from kubelapse.answers.questions import QUESTIONS
from kubelapse.base.errors import KubelapseError
from kubelapse.cli import backup, demo, doctor, export, mcp, mute, notify_test, record, report, wait
from kubelapse.cli.reading import Command, printing_command
from kubelapse.cli.streams import guard_streams
from kubelapse.cli.terminal import note, start_logging, unwind_on_signals
from kubelapse.cli.tuning import tune
from kubelapse.exports.atomic_file import remove_unfinished

P = TypeVar("P")


def _without_types_of_switches(parameters: list[P]) -> list[P]:
    for parameter in parameters:
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.metavar = ""
    return parameters


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types_of_switches(super().get_params(ctx))


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types_of_switches(super().get_params(ctx))


app = typer.Typer(
    cls=_Group,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS: tuple[Command, ...] = (
    record.serve,
    record.collect,
    demo.demo,
    *(printing_command(kind) for kind in QUESTIONS if "output" in kind.__struct_fields__),
    wait.wait,
    report.report,
    mute.mute,
    mute.ack,
    export.export,
    mcp.mcp,
    backup.backup,
    notify_test.notify_test,
    doctor.doctor,
)
for command in _COMMANDS:
    app.command(cls=_Command)(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"kubelapse {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Record, chart and export how Kubernetes DaemonSets and scalable workloads change."""
    start_logging()


def as_kubectl_plugin() -> None:
    main("kubectl lapse")


def main(name: str = "kubelapse") -> None:
    tune()
    guard_streams()
    unwind_on_signals()
    try:
        try:
            app(prog_name=name)
        finally:
            remove_unfinished()
            sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has all that it wants.
        sys.exit(1)
    except KubelapseError as error:
        note(f"kubelapse: {error}")
        sys.exit(error.exit_status)
