"""Every workload's state at one moment, and what kubelapse itself could not do."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Literal, NamedTuple

from kubelapse.base.intervals import Interval
from kubelapse.base.json_text import names_from_json
from kubelapse.base.times import format_time
from kubelapse.history.incidents.incident_history import Incident
from kubelapse.history.rows.observed import Observed
from kubelapse.history.rows.row_history import Timeline
from kubelapse.history.rows.series import Series, Shown, paired
from kubelapse.history.workloads import pods, why
from kubelapse.history.workloads.health import JUDGED_BY, RANK, Health, State, health_of
from kubelapse.history.workloads.restarts import restarts_in_words
from kubelapse.history.workloads.scaling import autoscalers_left_off
from kubelapse.history.workloads.why import faults_in_words
from kubelapse.model.conditions import CollectorCondition, ConditionState, Job, JobKind
from kubelapse.model.datasets.catalog import WORKLOAD_DATASETS
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.fields import Dataset, StoredV
from kubelapse.model.datasets.finding import FINDINGS, FindingValues
from kubelapse.model.datasets.incident import SEVERITY_RANK, Mute, Severity
from kubelapse.model.datasets.placement import COVERAGE, CoverageValues
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.replicas import Counts, WorkloadValues, counts
from kubelapse.model.rows import Filter, Row
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader
from kubelapse.store.schedules import read_schedules


class Status(NamedTuple):
    row: Row[WorkloadValues]
    health: Health
    computed: CoverageValues | None = None
    finding: FindingValues | None = None
    is_muted: bool = False
    # How many pods run each list of images, which is JSON. None unless it was asked for by name, and known.
    images: Counter[str] | None = None

    @property
    def counts(self) -> Counts | None:
        return counts(self.row.values, self.finding)

    def to_json(self) -> dict[str, object]:
        row, finding = self.row, self.finding and FINDINGS.as_dict(self.finding)
        if finding and self.finding:
            finding["lastExitAt"] = self.finding.lastExitAt and format_time(self.finding.lastExitAt)
        return {
            **row.workload._asdict(),
            "uid": row.uid,
            **self.health._asdict(),
            "changed": format_time(row.time),
            "values": row.values and dataset_of(row.workload).as_dict(row.values),
            "computed": self.computed and COVERAGE.as_dict(self.computed),
            "muted": self.is_muted,
            "finding": finding,
        }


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

    def to_json(self) -> dict[str, object]:
        workloads, named = [status.to_json() for status in self.workloads], {}
        if self.elsewhere is not None:
            named["absentIn"] = [cluster for cluster, is_known in self.elsewhere.items() if is_known]
            for form, status in zip(workloads, self.workloads, strict=True):
                running = (status.images or {}).items()
                listed = [
                    {"images": names_from_json(images), "pods": pods} for images, pods in sorted(running)
                ]
                form["runningImages"] = None if status.images is None else listed
        return {
            "time": format_time(self.time),
            "workloads": workloads,
            **named,
            "incidents": [incident.to_json() for incident in self.incidents],
            "problems": [
                {
                    "cluster": problem.cluster,
                    "subject": str(problem.subject),
                    "state": problem.state,
                    "message": problem.message,
                    "since": format_time(problem.since),
                }
                for problem in self.problems
            ],
            "unobserved": self.observed.to_json(),
        }


def statuses(
    reader: Reader,
    moment: int,
    only: Filter,
    incidents: Sequence[Incident] = (),
    datasets: Sequence[Dataset[WorkloadValues]] = WORKLOAD_DATASETS,
) -> list[Status]:
    """Each workload's health at the moment, worst first."""
    found = [status for dataset in datasets for status in judged(reader, moment, only, dataset)]
    return ranked(reader, moment, found, incidents)


def judged(reader: Reader, moment: int, only: Filter, dataset: Dataset[WorkloadValues]) -> Iterable[Status]:
    rows = Timeline(reader, dataset, only).state_at(moment)
    computed = _beside(
        rows, Timeline(reader, COVERAGE, only).state_at(moment) if dataset is DAEMONSETS else ()
    )
    findings = _beside(rows, Timeline(reader, FINDINGS, only).state_at(moment))
    return map(
        Status, rows, map(health_of, map(attrgetter("values"), rows), computed, findings), computed, findings
    )


def ranked(reader: Reader, moment: int, found: list[Status], incidents: Sequence[Incident]) -> list[Status]:
    """Worst first, and with those marked that are muted."""
    severities = _severities(incidents)
    if active := [mute for mute in reader.mutes if mute.is_active(moment)]:
        found = _with_mutes(found, active, incidents, severities)
    return _worst_first(found, severities)


def _with_mutes(
    found: list[Status], active: Sequence[Mute], incidents: Sequence[Incident], unmuted: Container[Workload]
) -> list[Status]:
    """A workload is muted if all its open incidents are, or if a mute covers any that it might get."""
    in_muted = {workload for _, _, values in incidents if values.muted for workload in values.affected}
    patterns = [mute.pattern for mute in active if not (mute.incident or mute.node_selector)]

    def is_muted(workload: Workload) -> bool:
        return workload in in_muted or any(
            one.matches(workload.cluster, "", workload, None) for one in patterns
        )

    return [
        status._replace(is_muted=True)
        if status.row.workload not in unmuted and is_muted(status.row.workload)
        else status
        for status in found
    ]


def _worst_first(found: list[Status], severities: dict[Workload, str]) -> list[Status]:
    def rank(status: Status) -> tuple[bool, int, bool]:
        severity = severities.get(status.row.workload)
        return severity != critical, RANK[status.health.state], severity is None

    critical = Severity.CRITICAL
    return sorted(found, key=rank)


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


def dataset_of(workload: Workload) -> Dataset[WorkloadValues]:
    return DAEMONSETS if workload.is_daemonset else SCALES


def _over_time(
    reader: Reader, dataset: Dataset[StoredV], workload: Workload, span: Interval
) -> Series[StoredV | Literal[False]]:
    """The fields that health goes by. False where it was not observed, and None where it did not exist."""
    timeline = Timeline(reader, dataset, Filter(workload=workload))
    fields = [name for name in dataset.fields if name in JUDGED_BY]
    found: dict[str, Series[StoredV | Literal[False]]]
    found = timeline.series(fields, lambda *read: dataset.partly(fields, read), span, unobserved=False)
    return found.get("", [])


def states_over_time(reader: Reader, workload: Workload, span: Interval) -> Series[Shown]:
    dataset = dataset_of(workload)
    computed = _over_time(reader, COVERAGE, workload, span) if dataset is DAEMONSETS else []
    amendments = [
        (time, both) for time, *both in paired(computed, _over_time(reader, FINDINGS, workload, span))
    ]
    return [
        (time, None if reported is None else _shown(reported or None, *(one or None for one in both or ())))
        for time, reported, both in paired(_over_time(reader, dataset, workload, span), amendments)
    ]


def counts_over_time(reader: Reader, workload: Workload, span: Interval) -> Series[Counts]:
    reported = _over_time(reader, dataset_of(workload), workload, span)
    findings = _over_time(reader, FINDINGS, workload, span)
    return [
        (time, counts(values or None, finding or None))
        for time, values, finding in paired(reported, findings)
    ]


@lru_cache(maxsize=4096)
def _shown(
    reported: WorkloadValues | None,
    computed: CoverageValues | None = None,
    finding: FindingValues | None = None,
) -> Shown:
    return Shown(*health_of(reported, computed, finding))


def with_causes(reader: Reader, found: Sequence[Status], moment: int) -> list[Status]:
    """The statuses, with what is not fine in their details: nodes, pods, restarts or an autoscaler."""
    idle = [status.row.workload for status in found if status.health.state is State.IDLE]
    left_off = autoscalers_left_off(reader, moment, idle)

    def explained(status: Status) -> Status:
        faults = left_off.get(status.row.workload) or _faults(reader, status, moment)
        restarts = restarts_in_words(filter(None, [status.finding]), moment, faults)
        if not (words := "; ".join(filter(None, (faults, restarts)))):
            return status
        return status._replace(health=status.health._replace(detail=f"{status.health.detail} — {words}"))

    return list(map(explained, found))


def _faults(reader: Reader, status: Status, moment: int) -> str:
    workload, computed, finding = status.row.workload, status.computed, status.finding
    if not workload.is_daemonset:
        is_unsettled = status.health.state in (State.DOWN, State.DEGRADED, State.UPDATING)
        return pods.faults_in_words(pods.explain(reader, workload, moment)) if is_unsettled else ""
    if not computed:
        return ""
    # Such a fault is on a node whose pod reads as ready.
    is_hidden = bool(finding and (finding.failing or (finding.working or 0) < computed.numberAvailable))
    is_short = computed.numberMisscheduled or computed.numberReady < computed.desiredNumberScheduled
    return faults_in_words(reader, workload, moment, among_ready=is_hidden) if is_short or is_hidden else ""


def with_images(reader: Reader, status: Status, moment: int) -> Status:
    workload = status.row.workload
    found = (
        why.explain(reader, workload, moment)
        if workload.is_daemonset
        else pods.explain(reader, workload, moment)
    )
    # A placement that an earlier release wrote has a pod, but no images.
    is_old = isinstance(found, why.Explanation) and any(
        one.values.pod and not one.values.images for one in found.nodes
    )
    return status._replace(images=found.images) if found.computed and not is_old else status


def is_observed(reader: Reader, moment: int, only: Filter) -> bool:
    """Whether there is a cluster, and something of each was being observed."""
    return bool(reader.clusters) and all(
        any(
            not Timeline(reader, dataset, Filter((cluster,), only.namespaces)).unobserved(moment, moment + 1)
            for dataset in WORKLOAD_DATASETS
        )
        for cluster in only.clusters or reader.clusters
    )


def conditions(reader: Reader, only: Filter) -> list[CollectorCondition]:
    removed = [Job(JobKind.EXPORT, one.name) for one in read_schedules(reader.store) if one.is_removed]
    return [
        condition
        for condition in reader.conditions
        if condition.subject not in removed
        if not only.clusters or condition.cluster in ("", *only.clusters)
    ]


def with_refusals_joined(conditions: Iterable[CollectorCondition]) -> list[CollectorCondition]:
    found, refused = [], defaultdict(list)
    for condition in conditions:
        if condition.state is ConditionState.NOT_PERMITTED:
            refused[condition.cluster].append(condition)
        else:
            found.append(condition)
    for cluster, refusals in refused.items():
        message, since = (
            "; ".join(refusal.message for refusal in refusals),
            min(refusal.since for refusal in refusals),
        )
        found.append(
            CollectorCondition(
                Job(JobKind.ACCESS), ConditionState.NOT_PERMITTED, message, cluster=cluster, since=since
            )
        )
    return found
