"""The incidents command."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from typer import Context

from kubelapse.cli import options
from kubelapse.cli.reading import open_history, past_moment
from kubelapse.cli.terminal import local_time, note, print_json, print_table, styled
from kubelapse.model.fields import Kind, from_json
from kubelapse.model.incident import INCIDENTS
from kubelapse.model.times import format_duration, format_time, parse_time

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
    selector: options.Selector = "",
) -> None:
    """Show the open incidents, or all those of a range."""
    from kubelapse.history.incidents import IncidentTimeline

    with open_history(command) as (reader, only):
        timeline = IncidentTimeline(reader, only)
        end = reader.now + 1 if until is None else parse_time(until, reader.now)
        if since is None and until is None:
            found = timeline.open_at(reader.now)
        else:
            found = timeline.during(past_moment(reader, since) if since else 0, end)
    if output is options.Output.JSON:
        print_json([as_json(one) for one in found])
    elif found:
        print_incidents(found, min(end, reader.now), with_cluster=len(reader.clusters) > 1)
    else:
        note("There was no incident in that range." if since or until else "No incident is open.")


def as_json(incident: "Incident") -> dict[str, Any]:
    cells = incident.values._asdict()
    del cells["labels"]
    times = (name for name in cells if INCIDENTS.fields[name].kind is Kind.TIME)
    return (
        {"id": incident.id, "cluster": incident.cluster}
        | cells
        | {name: cells[name] and format_time(cells[name]) for name in times}
        | {name: from_json(cells[name]) for name in ("namespaces", "workloads", "nodes")}
    )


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
