"""The incidents command."""

from typer import Context

from kubelapse.answers.questions import IncidentsQuestion
from kubelapse.cli import options
from kubelapse.cli.reading import print_answer


def incidents(
    command: Context,
    since: options.Since = None,
    until: options.Until = None,
    output: options.Format = options.Output.TABLE,
    config: options.Config = None,
    store: options.StorePath = None,
    server: options.Server = None,
    clusters: options.Clusters = None,
    namespaces: options.Namespaces = None,
    namespace_selector: options.NamespaceSelector = "",
    selector: options.Selector = "",
) -> None:
    """Show the open incidents, or all those of a range."""
    print_answer(command, IncidentsQuestion)
