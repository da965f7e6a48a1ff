"""The status command."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Exit, Option

from kubelapse.analysis.health import State
from kubelapse.cli import incidents, options
from kubelapse.cli.reading import open_history, past_moment
from kubelapse.cli.terminal import local_time, note, print_json, print_table, styled
from kubelapse.model.rows import Filter
from kubelapse.model.times import format_time
from kubelapse.model.words import counted

if TYPE_CHECKING:
    from kubelapse.history.incidents import Incident
    from kubelapse.history.status import Status

_CHECK_FAILED = 3


def status(
    command: Context,
    at: options.At = None,
    check: Annotated[bool, Option("--check", help="Exit 3 on an open incident or stale data.")] = False,
    output: options.Format = options.Output.TABLE,
    config: options.Config = None,
    store: options.StorePath = None,
    clusters: options.Clusters = None,
    namespaces: options.Namespaces = None,
    selector: options.Selector = "",
) -> None:
    """Show every workload's state, worst first, and the open incidents."""
    from kubelapse.history.incidents import IncidentTimeline
    from kubelapse.history.status import is_observed, problems, statuses, with_nodes

    with open_history(command) as (reader, only):
        moment = past_moment(reader, at)
        opened = IncidentTimeline(reader, only).open_at(moment)
        found = [with_nodes(reader, one, moment) for one in statuses(reader, moment, only, opened)]
        trouble = problems(reader, only) if at is None else []
        is_current = is_observed(reader, moment, only)
    if output is options.Output.JSON:
        print_json(
            {
                "time": format_time(moment),
                "workloads": [_as_json(one) for one in found],
                "incidents": [incidents.as_json(one) for one in opened],
                "problems": [one._asdict() | {"since": format_time(one.since)} for one in trouble],
            }
        )
    else:
        _print(found, opened, moment, with_cluster=len(reader.clusters) > 1)
        for problem in trouble:
            note(str(problem))
    if check:
        _check(found, opened, is_current, only)


def _check(found: list["Status"], opened: list["Incident"], is_current: bool, only: Filter) -> None:
    loud = sum(not one.values.muted for one in opened)
    unobserved = sum(one.health.state is State.UNOBSERVED for one in found)
    faults = [counted(loud, "open incident")] if loud else []
    if unobserved or not is_current:
        faults.append(f"{counted(unobserved, 'workload') if unobserved else 'a cluster'} not observed")
    elif not found and (only.namespaces or only.selector):
        faults.append("no workload matches")
    if faults:
        note(f"Check failed: {', '.join(faults)}.")
        raise Exit(_CHECK_FAILED)


def _as_json(status: "Status") -> dict[str, Any]:
    row = status.row
    return {
        **row.workload._asdict(),
        "uid": row.uid,
        **status.health._asdict(),
        "changed": format_time(row.time),
        "values": row.values and row.values._asdict(),
        "computed": status.computed and status.computed._asdict(),
    }


def _print(found: list["Status"], opened: list["Incident"], moment: int, with_cluster: bool) -> None:
    from kubelapse.history.wording import last_change

    first = 0 if with_cluster else 1
    if found:
        print_table(
            ("CLUSTER", "NAMESPACE", "NAME", "KIND", "STATE", "CHANGED", "DETAIL")[first:],
            (
                (
                    row.workload.cluster,
                    row.workload.namespace,
                    row.workload.name,
                    row.workload.kind,
                    styled(health.state.value),
                    last_change(row, moment),
                    health.detail,
                )[first:]
                for row, health, *_ in found
            ),
        )
    else:
        note(f"No workload that matches was on record at {local_time(moment)}.")
    if opened:
        print()
        incidents.print_incidents(opened, moment, with_cluster)
