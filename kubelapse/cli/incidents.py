"""The incidents command."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from typer import Context

from kubelapse.cli import options
from kubelapse.cli.reading import open_history, past_moment
from kubelapse.cli.terminal import local_time, note, print_json, print_table, styled
from kubelapse.model.incident import INCIDENTS
from kubelapse.model.intervals import Interval
from kubelapse.model.times import format_duration, parse_time

if TYPE_CHECKING:
    from kubelapse.history.incidents import Incident


def incidents(
    command: Context,
    since: options.Since = None,
    until: options.Until = None,
    output: options.Format = options.Output.TABLE,
    config: options.Config = None,
    store: options.StorePath = None,
    clusters: options.Clusters = None,
    namespaces: options.Namespaces = None,
    namespace_selector: options.NamespaceSelector = "",
    selector: options.Selector = "",
) -> None:
    """Show the open incidents, or all those of a range."""
    with open_history(command) as (querier, only):
        end = querier.now + 1 if until is None else parse_time(until, querier.now)
        if since is None and until is None:
            found = querier.open_incidents(only, querier.now)
        else:
            found = querier.incidents_during(only, Interval(past_moment(querier, since) if since else 0, end))
        observed = found.observed
        if until and not since and observed.gaps[0].end < observed.span.end:
            # The time before recording began is no gap.
            observed = querier.observed([INCIDENTS], only, Interval(observed.gaps[0].end, end))
        if output is options.Output.JSON:
            print_json([incident.to_json() for incident in found])
        elif found:
            print_incidents(found, min(end, querier.now), with_cluster=len(querier.clusters) > 1)
        elif observed.is_complete:
            note("There was no incident in that range." if since or until else "No incident is open.")
        else:
            note("No incident is known.")
        if not observed.is_complete:
            note(str(observed))


def print_incidents(found: Sequence["Incident"], moment: int, with_cluster: bool) -> None:
    first = 0 if with_cluster else 1
    print_table(
        ("CLUSTER", "ID", "SEVERITY", "STATE", "SINCE", "FOR", "CAUSE")[first:],
        (
            (
                cluster,
                number,
                styled(values.severity),
                values.stage,
                local_time(values.since),
                format_duration((values.clearSince or moment) - values.since),
                values.cause,
            )[first:]
            for number, cluster, values in found
        ),
    )
