"""The why command."""

from typing import Annotated

from typer import Argument, Context

from kubelapse.answers.questions import WhyQuestion
from kubelapse.cli import options
from kubelapse.cli.reading import print_answer


def why(
    command: Context,
    name: Annotated[str, Argument(metavar="NAMESPACE/NAME", show_default=False)],
    kind: options.Kind = "",
    at: options.At = None,
    output: options.Format = options.Output.TABLE,
    config: options.Config = None,
    store: options.StorePath = None,
    server: options.Server = None,
    clusters: options.Clusters = None,
    namespaces: options.Namespaces = None,
) -> None:
    """Show the nodes or pods behind a workload's counters, and the reason for each."""
    print_answer(command, WhyQuestion)
