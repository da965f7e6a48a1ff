"""The audit command."""

import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from kubelapse.cli import options
from kubelapse.cli.reading import open_history, past_range
from kubelapse.cli.terminal import local_time, note, print_json, print_table, printable
from kubelapse.model.labels import parse_selector
from kubelapse.model.listings import AUDIT
from kubelapse.model.times import format_minutes, parse_allowance

if TYPE_CHECKING:
    from kubelapse.history.audit import Audit


class Output(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


def audit(
    command: Context,
    name: Annotated[str, Argument(metavar="NAMESPACE/DAEMONSET", show_default=False)],
    nodes: Annotated[str, Option(metavar="LABELS", help="Only the nodes that match. Default: all.")] = "",
    grace: options.Grace = "0s",
    since: Annotated[str, Option(metavar="TIME", help=options.TIME_FORMS)] = "30d",
    until: options.Until = None,
    output: Annotated[Output, Option("--output", "-o", help="The CSV has the gaps.")] = Output.TABLE,
    config: options.Config = None,
    store: options.StorePath = None,
    clusters: options.Clusters = None,
    namespaces: options.Namespaces = None,
) -> None:
    """Show whether a DaemonSet's pod was ready on every node, throughout a range."""
    from kubelapse.exports.csv_format import write_csv

    selector, allowance = parse_selector(nodes), parse_allowance(grace)
    with open_history(command) as (querier, only):
        daemonset = querier.find_ever(name.strip(), "DaemonSet", only)
        found = querier.audit(daemonset, past_range(querier, since, until), selector, allowance)
        if output is Output.JSON:
            print_json(found.to_json())
        elif output is Output.CSV:
            write_csv(sys.stdout, AUDIT, found.gaps)
        else:
            _print(found, f" in {daemonset.cluster}" * (len(querier.clusters) > 1))
        for text in filter(None, (*found.notes, str(found.observed))):
            note(text)


def _print(found: "Audit", where: str) -> None:
    start, end = map(local_time, found.span)
    print(printable(f"{found.daemonset.path}{where}, from {start} to {end}"))
    print(f"{found.verdict}\n")
    print_table(
        ("", "TOTAL", "COVERED", "UNCOVERED", "NOT OBSERVED"),
        [("node-minutes", *found.minutes_in_words)],
    )
    print(f"\nWait on new nodes: {found.waits.in_words('node') or 'none was seen to join'}.")
    if found.gaps:
        print()
        print_table(
            ("NODE", "FROM", "TO", "FOR", "WHY"),
            (
                (
                    node,
                    local_time(start),
                    local_time(end),
                    format_minutes(minutes),
                    ": ".join(filter(None, (reason, detail))),
                )
                for node, start, end, reason, detail, minutes in found.gaps
            ),
        )
