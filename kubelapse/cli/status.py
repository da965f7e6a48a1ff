"""The status command."""

from typing import TYPE_CHECKING, Any

from kubelapse.analysis.health import State
from kubelapse.cli import options
from kubelapse.cli.terminal import local_time, note, print_json, print_table
from kubelapse.model.errors import UsageError
from kubelapse.model.labels import parse_selector
from kubelapse.model.rows import Filter
from kubelapse.model.times import format_duration, format_time, parse_time, wall_clock

if TYPE_CHECKING:
    from kubelapse.history.status import Status

_STYLES = {State.DOWN: "bold red", State.DEGRADED: "yellow", State.ERROR: "magenta", State.OK: "green"}


def status(
    at: options.At = None,
    output: options.Format = options.Output.TABLE,
    config: options.Config = None,
    store: options.StorePath = None,
    cluster: options.Clusters = None,
    namespace: options.Namespaces = None,
    selector: options.Selector = "",
) -> None:
    """Show every workload's state, worst first."""
    from kubelapse.config.load import load_settings
    from kubelapse.history.status import problems, statuses
    from kubelapse.history.timeline import check_clusters
    from kubelapse.store.database import Store
    from kubelapse.store.reader import Reader

    settings = load_settings(config, store=store, namespaces=namespace)
    only = Filter(tuple(cluster or ()), settings.namespaces, parse_selector(selector))
    asked = None if at is None else parse_time(at, wall_clock())
    with Store(settings.store) as opened:
        reader = Reader(opened)
        check_clusters(reader, only.clusters)
        if asked is not None and asked > reader.now:
            raise UsageError(f"{local_time(asked)} is in the future. Give --at a past time.")
        moment = reader.now if asked is None else asked
        found = statuses(reader, moment, only)
        trouble = problems(reader, only) if asked is None else []
    if output is options.Output.JSON:
        print_json(
            {
                "time": format_time(moment),
                "workloads": [_as_json(one) for one in found],
                "problems": [one._asdict() | {"since": format_time(one.since)} for one in trouble],
            }
        )
        return
    if found:
        _print_statuses(found, moment, with_cluster=len(reader.clusters) > 1)
    else:
        note(f"No workload that matches was on record at {local_time(moment)}.")
    for problem in trouble:
        note(str(problem))


def _as_json(status: "Status") -> dict[str, Any]:
    row = status.row
    return {
        **row.workload._asdict(),
        "uid": row.uid,
        **status.health._asdict(),
        "changed": format_time(row.time),
        "values": row.values and row.values._asdict(),
    }


def _print_statuses(found: list["Status"], moment: int, with_cluster: bool) -> None:
    first = 0 if with_cluster else 1
    print_table(
        ("CLUSTER", "NAMESPACE", "NAME", "KIND", "STATE", "DETAIL", "CHANGED")[first:],
        (
            (
                row.workload.cluster,
                row.workload.namespace,
                row.workload.name,
                row.workload.kind,
                (health.state.value, _STYLES.get(health.state, "")),
                health.detail,
                f"{format_duration(moment - row.time)} ago",
            )[first:]
            for row, health in found
        ),
    )
