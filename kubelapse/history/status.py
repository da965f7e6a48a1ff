"""Every workload's state at one moment, and what kubelapse itself could not do."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from kubelapse.analysis.health import RANK, Health, judge
from kubelapse.history.incidents import Incident
from kubelapse.history.series import Series, paired
from kubelapse.history.timeline import Timeline
from kubelapse.history.why import troubles
from kubelapse.model.daemonset import DAEMONSETS
from kubelapse.model.datasets import WORKLOAD_DATASETS
from kubelapse.model.fields import Dataset
from kubelapse.model.incident import SEVERITY_RANK, Severity
from kubelapse.model.observations import NOT_PERMITTED
from kubelapse.model.placement import COVERAGE, CoverageValues
from kubelapse.model.rows import ACCESS, Filter, Problem, Row, Span, Workload
from kubelapse.model.scale import SCALES
from kubelapse.store.problems import read_problems
from kubelapse.store.reader import Reader


class Status(NamedTuple):
    """`severity` is that of the worst open incident that lists it and is not muted."""

    row: Row[Any]
    health: Health
    computed: CoverageValues | None = None
    severity: str | None = None


def statuses(
    reader: Reader,
    moment: int,
    only: Filter,
    incidents: Sequence[Incident] = (),
    datasets: Sequence[Dataset[Any]] = WORKLOAD_DATASETS,
) -> list[Status]:
    """Worst first."""
    coverage = Timeline(reader, COVERAGE, only).state_at(moment) if DAEMONSETS in datasets else []
    computed = {(row.workload.cluster, row.uid): row.values for row in coverage}
    severities = {
        (cluster, subject): values.severity
        for _, cluster, values in sorted(incidents, key=lambda one: -SEVERITY_RANK[one.values.severity])
        if not values.muted
        for subject in values.subjects
    }
    found = []
    for row in (row for dataset in datasets for row in Timeline(reader, dataset, only).state_at(moment)):
        workload = row.workload
        its = computed.get((workload.cluster, row.uid))
        severity = severities.get((workload.cluster, workload.subject)) if severities else None
        found.append(Status(row, judge(row.values, its), its, severity))
    return sorted(
        found,
        key=lambda one: (
            one.severity != Severity.CRITICAL,
            RANK[one.health.state],
            one.severity is None,
        ),
    )


def dataset_of(workload: Workload) -> Dataset[Any]:
    return DAEMONSETS if (workload.apiGroup, workload.kind) == ("apps", "DaemonSet") else SCALES


def states_over_time(reader: Reader, workload: Workload, span: Span) -> Series[str]:
    def values_of(dataset: Dataset[Any]) -> Series[Any]:
        timeline = Timeline(reader, dataset, Filter(workload=workload))
        return timeline.series(dataset.fields, dataset.values_type, span, unobserved=False).get("", [])

    dataset = dataset_of(workload)
    both = paired(values_of(dataset), values_of(COVERAGE) if dataset is DAEMONSETS else [])
    return [
        (time, None if reported is None else judge(reported or None, computed or None).state.value)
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
