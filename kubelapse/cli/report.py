"""The report command."""

from typing import Annotated

from typer import Context, Option

from kubelapse.answers.questions import TIME_FORMS, ReportQuestion
from kubelapse.cli import options
from kubelapse.cli.flags import settings_of
from kubelapse.cli.reading import ask, question_of
from kubelapse.cli.terminal import note


def report(
    command: Context,
    to: Annotated[
        str, Option(metavar="FILE.html", help="Or a URL, or - for standard output.", show_default=False)
    ],
    since: Annotated[str, Option(metavar="TIME", help=TIME_FORMS)] = "7d",
    until: options.Until = None,
    timezone: options.Timezone = None,
    config: options.Config = None,
    store: options.StorePath = None,
    server: options.Server = None,
    clusters: options.Clusters = None,
    namespaces: options.Namespaces = None,
    namespace_selector: options.NamespaceSelector = "",
    selector: options.Selector = "",
) -> None:
    """Write one HTML page about a period, beside the period before."""
    from kubelapse.exports.on_request import destination, shown

    settings = settings_of(command)
    with destination(to, settings.store) as file:
        printout = ask("report", question_of(command, ReportQuestion, settings), settings)
        file.write(printout.document.encode())
    note(" ".join((f"Wrote {shown(to)}.", *printout.notes)))
