"""The targets command."""

from typer import Context

from kubelapse.cli import options
from kubelapse.cli.reading import open_history, past_moment
from kubelapse.cli.terminal import note, print_json, print_table
from kubelapse.model.words import listed
from kubelapse.model.workload import distinct_names


def targets(
    command: Context,
    at: options.At = None,
    output: options.Format = options.Output.TABLE,
    config: options.Config = None,
    store: options.StorePath = None,
    clusters: options.Clusters = None,
    namespaces: options.Namespaces = None,
    namespace_selector: options.NamespaceSelector = "",
    selector: options.Selector = "",
) -> None:
    """Show how each workload stands against the targets in the settings."""
    from kubelapse.history.targets import COLUMNS, attainment_in_words

    with open_history(command) as (querier, only):
        if not (configured := querier.targets.configured):
            note("There are no targets. Add 'targets:' to a settings file, and name it with --config.")
        found = querier.attainments(only, past_moment(querier, at))
        if output is options.Output.JSON:
            print_json([one.to_json() for one in found])
        elif found:
            names = distinct_names((one.about for one in found), len(querier.clusters) > 1)
            print_table(
                ("TARGET", "WORKLOAD", *map(str.upper, COLUMNS)),
                ((one.name, names[one.about], *attainment_in_words(one)) for one in found),
            )
        if unmatched := {target.name for target in configured} - {one.name for one in found}:
            note(f"No workload on record matches {listed(unmatched)}.")
        if configured and not found.observed.is_complete:
            note(f"{querier.history_note(only, found.observed.span)} {found.observed}".strip())
