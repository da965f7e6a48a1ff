"""The status command."""

from typing import Annotated

from typer import Argument, Context, Option

from kubelapse.answers.questions import StatusQuestion
from kubelapse.cli import options
from kubelapse.cli.reading import print_answer


def status(
    command: Context,
    name: Annotated[
        str | None,
        Argument(metavar="[NAMESPACE/NAME]", help="One row for each cluster, with the images that run."),
    ] = None,
    kind: options.Kind = "",
    at: options.At = None,
    follow: options.Follow = False,
    check: Annotated[bool, Option("--check", help="Exit 3 on an open incident or stale data.")] = False,
    output: options.Format = options.Output.TABLE,
    config: options.Config = None,
    store: options.StorePath = None,
    server: options.Server = None,
    clusters: options.Clusters = None,
    namespaces: options.Namespaces = None,
    namespace_selector: options.NamespaceSelector = "",
    selector: options.Selector = "",
) -> None:
    """Show every workload's state, worst first, and the open incidents."""
    print_answer(command, StatusQuestion, follow)
