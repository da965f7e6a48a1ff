"""The status command."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

from typer import Context, Exit, Option

from kubelapse.cli import incidents, options
from kubelapse.cli.reading import open_history, past_moment
from kubelapse.cli.terminal import local_time, note, print_json, print_table, styled
from kubelapse.history.health import State
from kubelapse.model.rows import Filter
from kubelapse.model.words import counted

if TYPE_CHECKING:
    from kubelapse.history.incidents import Incident
    from kubelapse.history.status import Status, StatusReport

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
    namespace_selector: options.NamespaceSelector = "",
    selector: options.Selector = "",
) -> None:
    """Show every workload's state, worst first, and the open incidents."""
    with open_history(command) as (querier, only):
        report = querier.status_report(only, past_moment(querier, at), with_problems=at is None)
        if output is options.Output.JSON:
            print_json(report.to_json())
        else:
            _print(report.workloads, report.incidents, report.time, with_cluster=len(querier.clusters) > 1)
            for problem in report.problems:
                note(str(problem))
            if not report.observed.is_complete:
                note(str(report.observed))
    if check:
        _check(report, only)


def _check(report: "StatusReport", only: Filter) -> None:
    unmuted = sum(not incident.values.muted for incident in report.incidents)
    unobserved = sum(status.health.state is State.UNOBSERVED for status in report.workloads)
    faults = [counted(unmuted, "open incident")] if unmuted else []
    if unobserved or not report.is_observed:
        faults.append(f"{counted(unobserved, 'workload') if unobserved else 'a cluster'} not observed")
    elif not report.workloads and only.picks_workloads:
        faults.append("no workload matches")
    if faults:
        note(f"Check failed: {', '.join(faults)}.")
        raise Exit(_CHECK_FAILED)


def _print(found: list["Status"], opened: list["Incident"], moment: int, with_cluster: bool) -> None:
    from kubelapse.history.wording import last_change

    first = 0 if with_cluster else 1
    uses = Counter(status.row.workload._replace(apiGroup="") for status in found)
    if found:
        print_table(
            ("CLUSTER", "NAMESPACE", "NAME", "KIND", "STATE", "CHANGED", "DETAIL")[first:],
            (
                (
                    row.workload.cluster,
                    row.workload.namespace,
                    row.workload.name,
                    row.workload.full_kind
                    if uses[row.workload._replace(apiGroup="")] > 1
                    else row.workload.kind,
                    styled(health.state.value),
                    last_change(row, moment),
                    health.detail + " (muted)" * is_muted,
                )[first:]
                for row, health, _, is_muted in found
            ),
        )
    else:
        note(f"No workload that matches was on record at {local_time(moment)}.")
    if opened:
        print()
        incidents.print_incidents(opened, moment, with_cluster)
