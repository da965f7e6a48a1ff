"""The nodes command."""

from typing import Annotated

from typer import Context, Option

from kubelapse.answers.questions import NodesQuestion
from kubelapse.cli import options
from kubelapse.cli.reading import print_answer


def nodes(
    command: Context,
    selector: Annotated[
        str, Option("--selector", "-l", metavar="LABELS", help="Only the nodes that match.")
    ] = "",
    at: options.At = None,
    follow: options.Follow = False,
    check: Annotated[
        bool, Option("--check", help="Exit 3 unless every node is ready, uncordoned and has its agents.")
    ] = False,
    output: options.Format = options.Output.TABLE,
    config: options.Config = None,
    store: options.StorePath = None,
    server: options.Server = None,
    clusters: options.Clusters = None,
    namespaces: options.Namespaces = None,
    namespace_selector: options.NamespaceSelector = "",
) -> None:
    """Show each node: ready, cordoned, its kubelet's version, and the DaemonSets that it lacks."""
    print_answer(command, NodesQuestion, follow)
