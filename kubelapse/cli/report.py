"""The report command."""

from datetime import UTC
from typing import Annotated

from typer import Context, Option

from kubelapse.cli import options
from kubelapse.cli.reading import open_history, past_range
from kubelapse.cli.terminal import note
from kubelapse.model.times import parse_zone


def report(
    command: Context,
    to: Annotated[
        str, Option(metavar="FILE.html", help="Or a URL, or - for standard output.", show_default=False)
    ],
    since: Annotated[str, Option(metavar="TIME", help=options.TIME_FORMS)] = "7d",
    until: options.Until = None,
    timezone: options.Timezone = None,
    config: options.Config = None,
    store: options.StorePath = None,
    clusters: options.Clusters = None,
    namespaces: options.Namespaces = None,
    namespace_selector: options.NamespaceSelector = "",
    selector: options.Selector = "",
) -> None:
    """Write one HTML page about a period, beside the period before."""
    from kubelapse.exports.on_request import destination, shown
    from kubelapse.reports.page import ReportPage

    zone = parse_zone(timezone) if timezone else None
    with open_history(command) as (querier, only), destination(to, querier.store.location) as file:
        review = querier.review(only, past_range(querier, since, until, zone))
        page = ReportPage(review, zone or UTC)
        file.write(page.html().encode())
        said = " ".join(filter(None, (page.verdict[1], review.history_note)))
    note(f"Wrote {shown(to)}. {said}")
