"""The audit command."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Context, Option

from kubelapse.answers.questions import TIME_FORMS, AuditQuestion
from kubelapse.cli import options
from kubelapse.cli.reading import print_answer


class Output(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


def audit(
    command: Context,
    name: Annotated[str, Argument(metavar="NAMESPACE/DAEMONSET", show_default=False)],
    nodes: Annotated[str, Option(metavar="LABELS", help="Only the nodes that match. Default: all.")] = "",
    grace: options.Grace = "0s",
    since: Annotated[str, Option(metavar="TIME", help=TIME_FORMS)] = "30d",
    until: options.Until = None,
    output: Annotated[Output, Option("--output", "-o", help="The CSV has the gaps.")] = Output.TABLE,
    config: options.Config = None,
    store: options.StorePath = None,
    server: options.Server = None,
    clusters: options.Clusters = None,
    namespaces: options.Namespaces = None,
) -> None:
    """Show whether a DaemonSet's pod was ready on every node, throughout a range."""
    print_answer(command, AuditQuestion)
