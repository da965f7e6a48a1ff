"""Every workload's state at one moment."""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from kubelapse.base.words import joined
from kubelapse.history.collecting import problems_in
from kubelapse.history.incidents.incident import Incident
from kubelapse.history.incidents.incident_history import open_incidents
from kubelapse.history.resolver import find_workload, named
from kubelapse.history.rows.observed import Answer, Observed, is_observed
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.history.workloads.health import RANK, State, Status, health_of
from kubelapse.history.workloads.restarts import restarts_in_words
from kubelapse.history.workloads.rollouts import time_waited
from kubelapse.history.workloads.scaling import autoscalers_left_off
from kubelapse.history.workloads.team_settings import settings_at
from kubelapse.history.workloads.why import POD_READERS, explain
from kubelapse.model.conditions import CollectorCondition
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.fields import Dataset, StoredV
from kubelapse.model.datasets.finding import FINDINGS
from kubelapse.model.datasets.incident import SEVERITY_RANK, Mute, Severity
from kubelapse.model.datasets.placement import COVERAGE
from kubelapse.model.families import WORKLOAD_DATASETS, family_of
from kubelapse.model.replicas import WorkloadValues
from kubelapse.model.rows import Filter, Row
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader


class StatusReport(NamedTuple):
    time: int
    workloads: list[Status]
    incidents: list[Incident]
    problems: list[CollectorCondition]
    # Whether every cluster was being observed.
    is_observed: bool
    observed: Observed
    # For a workload that was asked for by name: each cluster without it, and whether that is known.
    elsewhere: dict[str, bool] | None = None


def status_report(reader: Reader, filter: Filter, moment: int, with_problems: bool) -> StatusReport:
    """The answer of `kubelapse status`. Problems are known only for the present."""
    incidents = open_incidents(reader, filter, moment)
    workloads = with_causes(reader, statuses(reader, filter, moment, incidents), moment)
    problems = problems_in(reader, filter) if with_problems else []
    return StatusReport(
        moment, workloads, incidents, problems, is_observed(reader, filter, moment), incidents.observed
    )


def status_of_name(
    reader: Reader, text: str, kind: str, filter: Filter, moment: int, with_problems: bool
) -> StatusReport:
    """The workload of this name in each cluster. Raises if none has it."""
    having = {workload.cluster for workload in named(reader, text, kind, filter, moment)}
    filters = [replace(filter, clusters=(cluster,)) for cluster in sorted(having)] or [filter]
    workloads = [find_workload(reader, text, kind, here, moment) for here in filters]
    reports = [
        status_report(reader, replace(filter.of_team, workload=workload), moment, False)
        for workload in workloads
    ]
    elsewhere = {
        cluster: Observed(reader, WORKLOAD_DATASETS, replace(filter, clusters=(cluster,)), moment).is_complete
        for cluster in filter.clusters or sorted(reader.clusters)
        if cluster not in having
    }
    filter = replace(filter, namespaces=tuple({workload.namespace for workload in workloads} - {""}))
    return StatusReport(
        moment,
        [
            status._replace(images=explain(reader, status.row.workload, moment).images)
            for report in reports
            for status in report.workloads
        ],
        [incident for report in reports for incident in report.incidents],
        problems_in(reader, filter) if with_problems else [],
        is_observed(reader, filter, moment),
        Observed(reader, [*WORKLOAD_DATASETS, COVERAGE], filter, moment),
        elsewhere,
    )


def statuses(
    reader: Reader,
    filter: Filter,
    moment: int,
    incidents: Sequence[Incident] = (),
    datasets: Sequence[Dataset[WorkloadValues]] = WORKLOAD_DATASETS,
) -> Answer[Status]:
    """Each workload's health, worst first. Those in a critical incident come before all others."""
    found = [status for dataset in datasets for status in judged(reader, moment, filter, dataset)]
    inputs: Sequence[Dataset] = [*datasets, COVERAGE] if DAEMONSETS in datasets else datasets
    return Answer(ranked(reader, moment, found, incidents), Observed(reader, inputs, filter, moment))


def judged(reader: Reader, moment: int, filter: Filter, dataset: Dataset[WorkloadValues]) -> Iterable[Status]:
    rows = RowHistory(reader, dataset, filter).state_at(moment)
    computed = _beside(
        rows, RowHistory(reader, COVERAGE, filter).state_at(moment) if dataset is DAEMONSETS else ()
    )
    findings = _beside(rows, RowHistory(reader, FINDINGS, filter).state_at(moment))
    return map(
        Status, rows, map(health_of, map(attrgetter("values"), rows), computed, findings), computed, findings
    )


def ranked(reader: Reader, moment: int, found: list[Status], incidents: Sequence[Incident]) -> list[Status]:
    """Worst first, and with those marked that are muted."""
    if active := [mute for mute in reader.actions.mutes if mute.is_active(moment)]:
        found = _with_mutes(found, active, incidents, _severities(incidents))
    rank = ranking(incidents)
    return sorted(found, key=lambda status: rank(status.row.workload, status.health.state))


def ranking(incidents: Sequence[Incident]) -> Callable[[Workload, State], tuple[bool, int, bool]]:
    """A key that sorts the worst first."""
    severities, critical = _severities(incidents), Severity.CRITICAL

    def rank(workload: Workload, state: State) -> tuple[bool, int, bool]:
        severity = severities.get(workload)
        return severity != critical, RANK[state], severity is None

    return rank


def _with_mutes(
    found: list[Status], active: Sequence[Mute], incidents: Sequence[Incident], unmuted: Container[Workload]
) -> list[Status]:
    """A workload is muted if all its open incidents are, or if a mute covers any that it might get."""
    in_muted = {workload for _, _, values in incidents if values.muted for workload in values.affected}
    patterns = [mute.pattern for mute in active if not (mute.incident or mute.node_selector)]

    def is_muted(workload: Workload) -> bool:
        return workload in in_muted or any(
            pattern.matches(workload.cluster, "", workload, None) for pattern in patterns
        )

    return [
        status._replace(is_muted=True)
        if status.row.workload not in unmuted and is_muted(status.row.workload)
        else status
        for status in found
    ]


def _beside(rows: Sequence[Row[WorkloadValues]], others: Iterable[Row[StoredV]]) -> list[StoredV | None]:
    """For each workload that is observed, the values of the other row with its uid."""
    if not (by_uid := {(row.workload.cluster, row.uid): row.values for row in others}):
        return [None] * len(rows)
    return [by_uid.get((row.workload.cluster, row.uid)) if row.values else None for row in rows]


def _severities(incidents: Sequence[Incident]) -> dict[Workload, str]:
    """For each workload, the severity of the worst incident that lists it and is not muted."""
    return {
        workload: values.severity
        for _, _, values in sorted(incidents, key=lambda incident: -SEVERITY_RANK[incident.values.severity])
        if not values.muted
        for workload in values.affected
    }


def with_causes(reader: Reader, found: Sequence[Status], moment: int) -> list[Status]:
    """The statuses, with what is not fine in their details, and what their annotations ignore."""
    idle = [status.row.workload for status in found if status.health.state is State.IDLE]
    left_off = autoscalers_left_off(reader, moment, idle)
    annotated = settings_at(reader, [status.row.workload for status in found], moment)

    def explained(status: Status) -> Status:
        faults = left_off.get(status.row.workload) or POD_READERS[family_of(status.row.workload)].faults(
            reader, status, moment
        )
        restarts = restarts_in_words(filter(None, [status.finding]), moment, faults)
        waited = (
            time_waited(reader, status.row.workload, moment) if status.health.state is State.WAITING else ""
        )
        if settings := annotated.get(status.row.workload):
            status = status._replace(settings=settings)
        if not (words := joined("; ", waited, faults, restarts, settings.remarks if settings else None)):
            return status
        return status._replace(health=status.health._replace(detail=f"{status.health.detail} — {words}"))

    return list(map(explained, found))
