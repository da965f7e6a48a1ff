"""The timeline command."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Context, Option

from kubelapse.answers.questions import TIME_FORMS, TimelineQuestion
from kubelapse.cli import options
from kubelapse.cli.reading import print_answer


class Output(StrEnum):
    TABLE = "table"
    JSON = "json"
    MARKDOWN = "markdown"


def timeline(
    command: Context,
    name: Annotated[str | None, Argument(metavar="[NAMESPACE/NAME]", help="Default: everything.")] = None,
    kind: options.Kind = "",
    node: Annotated[str | None, Option(metavar="NAME", help="One node and the pods on it.")] = None,
    incident: Annotated[str | None, Option(metavar="ID", help="From shortly before it began.")] = None,
    since: Annotated[str | None, Option(metavar="TIME", help=f"Default: 24h. {TIME_FORMS}")] = None,
    until: options.Until = None,
    output: Annotated[
        Output, Option("--output", "-o", help="For an incident, markdown is the draft of a postmortem.")
    ] = Output.TABLE,
    config: options.Config = None,
    store: options.StorePath = None,
    server: options.Server = None,
    clusters: options.Clusters = None,
    namespaces: options.Namespaces = None,
    namespace_selector: options.NamespaceSelector = "",
    selector: options.Selector = "",
) -> None:
    """Tell what happened to a workload, a node or an incident, in order."""
    print_answer(command, TimelineQuestion)
