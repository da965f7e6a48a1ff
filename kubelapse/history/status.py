"""Every workload's state at one moment, and what kubelapse itself could not do."""

from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from kubelapse.analysis.health import RANK, Health, judge
from kubelapse.history.incidents import Incident
from kubelapse.history.series import Series, paired
from kubelapse.history.timeline import Timeline
from kubelapse.history.why import troubles
from kubelapse.model.daemonset import DAEMONSETS
from kubelapse.model.datasets import WORKLOAD_DATASETS
from kubelapse.model.fields import Dataset
from kubelapse.model.incident import SEVERITY_RANK, Severity, Subject
from kubelapse.model.observations import NOT_PERMITTED
from kubelapse.model.placement import COVERAGE, CoverageValues
from kubelapse.model.rows import ACCESS, Filter, Problem, Row, Span, Workload
from kubelapse.model.scale import SCALES
from kubelapse.store.problems import read_problems
from kubelapse.store.reader import Reader


class Status(NamedTuple):
    row: Row[Any]
    health: Health
    computed: CoverageValues | None = None


def statuses(
    reader: Reader,
    moment: int,
    only: Filter,
    incidents: Sequence[Incident] = (),
    datasets: Sequence[Dataset[Any]] = WORKLOAD_DATASETS,
) -> list[Status]:
    """Worst first."""
    found: list[Status] = []
    for dataset in datasets:
        rows = Timeline(reader, dataset, only).state_at(moment)
        computed = _computed(reader, moment, only, rows) if dataset is DAEMONSETS else [None] * len(rows)
        found += map(Status, rows, map(judge, map(attrgetter("values"), rows), computed), computed)
    return _worst_first(found, _severities(incidents))


def _worst_first(found: list[Status], severities: dict[tuple[str, Subject], str]) -> list[Status]:
    # The rank is worked out for every workload, and few are in an incident.
    names, critical = {subject.name for _, subject in severities}, Severity.CRITICAL

    def rank(status: Status) -> tuple[bool, int, bool]:
        about = status.row.workload
        severity = severities.get((about.cluster, about.subject)) if about.name in names else None
        return severity != critical, RANK[status.health.state], severity is None

    return sorted(found, key=rank)


def _computed(
    reader: Reader, moment: int, only: Filter, rows: Sequence[Row[Any]]
) -> list[CoverageValues | None]:
    coverage = Timeline(reader, COVERAGE, only).state_at(moment)
    by_uid = {(row.workload.cluster, row.uid): row.values for row in coverage}
    return [by_uid.get((row.workload.cluster, row.uid)) for row in rows]


def _severities(incidents: Sequence[Incident]) -> dict[tuple[str, Subject], str]:
    """For each workload, that of the worst incident that lists it and is not muted."""
    return {
        (cluster, subject): values.severity
        for _, cluster, values in sorted(incidents, key=lambda one: -SEVERITY_RANK[one.values.severity])
        if not values.muted
        for subject in values.subjects
    }


def dataset_of(workload: Workload) -> Dataset[Any]:
    return DAEMONSETS if (workload.apiGroup, workload.kind) == ("apps", "DaemonSet") else SCALES


def states_over_time(reader: Reader, workload: Workload, span: Span) -> Series[str]:
    def values_of(dataset: Dataset[Any]) -> Series[Any]:
        timeline = Timeline(reader, dataset, Filter(workload=workload))
        return timeline.series(dataset.fields, dataset.values_type, span, unobserved=False).get("", [])

    dataset = dataset_of(workload)
    both = paired(values_of(dataset), values_of(COVERAGE) if dataset is DAEMONSETS else [])
    return [
        (time, None if reported is None else judge(reported or None, computed or None).state)
        for time, reported, computed in both
    ]


def with_nodes(reader: Reader, status: Status, moment: int) -> Status:
    """Names the nodes behind a DaemonSet's trouble in its detail."""
    computed, (state, detail) = status.computed, status.health
    if computed and (computed.numberMisscheduled or computed.numberReady < computed.desiredNumberScheduled):
        return status._replace(
            health=Health(state, f"{detail} — {troubles(reader, status.row.workload, moment)}")
        )
    return status


def is_observed(reader: Reader, moment: int, only: Filter) -> bool:
    """Whether there is a cluster, and something of each was being observed."""
    return bool(reader.clusters) and all(
        any(
            not Timeline(reader, dataset, Filter((cluster,), only.namespaces)).unobserved(moment, moment + 1)
            for dataset in WORKLOAD_DATASETS
        )
        for cluster in only.clusters or reader.clusters
    )


def problems(reader: Reader, only: Filter) -> list[Problem]:
    """A cluster's missing permissions come as one problem."""
    found, refused = [], defaultdict(list)
    for problem in read_problems(reader.store, reader.now):
        if only.clusters and problem.cluster and problem.cluster not in only.clusters:
            continue
        if problem.state == NOT_PERMITTED:
            refused[problem.cluster].append(problem)
        else:
            found.append(problem)
    for cluster, its in refused.items():
        message = "; ".join(problem.message for problem in its)
        found.append(Problem(cluster, ACCESS, NOT_PERMITTED, message, min(problem.since for problem in its)))
    return found
