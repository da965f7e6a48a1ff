"""The report command."""

from typing import Annotated

from typer import Context, Option

from kubelapse.answers.questions import ReportQuestion
from kubelapse.cli.flags import settings_of
from kubelapse.cli.reading import ask, question_of, with_options_of
from kubelapse.cli.terminal import note


@with_options_of(ReportQuestion)
def report(
    command: Context,
    to: Annotated[
        str, Option(metavar="FILE.html", help="Or a URL, or - for standard output.", show_default=False)
    ],
    **_: object,
) -> None:
    from kubelapse.exports.on_request import destination, shown

    settings = settings_of(command)
    with destination(to, settings.store) as file:
        printout = ask(question_of(command, ReportQuestion, settings.namespaces), settings)
        file.write(printout.document.encode())
    note(" ".join((f"Wrote {shown(to)}.", *printout.notes)))
