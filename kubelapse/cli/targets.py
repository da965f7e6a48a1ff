"""The targets command."""

from typer import Context

from kubelapse.answers.questions import TargetsQuestion
from kubelapse.cli import options
from kubelapse.cli.reading import print_answer


def targets(
    command: Context,
    at: options.At = None,
    output: options.Format = options.Output.TABLE,
    config: options.Config = None,
    store: options.StorePath = None,
    server: options.Server = None,
    clusters: options.Clusters = None,
    namespaces: options.Namespaces = None,
    namespace_selector: options.NamespaceSelector = "",
    selector: options.Selector = "",
) -> None:
    """Show how each workload stands against the targets in the settings."""
    print_answer(command, TargetsQuestion)
