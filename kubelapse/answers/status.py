"""The answer of `kubelapse status`."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated as A
from typing import NamedTuple

from kubelapse.answers.incidents import incident_blocks
from kubelapse.answers.printout import Table
from kubelapse.answers.questions import StatusQuestion
from kubelapse.answers.reply import Reply
from kubelapse.answers.request import Request
from kubelapse.base.errors import UsageError
from kubelapse.base.json_text import names_from_json
from kubelapse.base.words import counted, listed
from kubelapse.history.collecting import listed_problem
from kubelapse.history.incidents.incident import Incident
from kubelapse.history.rows.observed import Unobserved
from kubelapse.history.story.wording import last_change, running_images
from kubelapse.history.workloads.health import Health, State, Status
from kubelapse.history.workloads.status import StatusReport, status_of_name, status_report
from kubelapse.model.datasets.fields import INLINE, About, Members, Time
from kubelapse.model.datasets.finding import FindingValues
from kubelapse.model.datasets.job import BatchValues
from kubelapse.model.datasets.listings import Problem
from kubelapse.model.datasets.placement import CoverageValues
from kubelapse.model.datasets.team_settings import TeamSettings
from kubelapse.model.replicas import WorkloadValues
from kubelapse.model.workload import Workload


class RunningImages(NamedTuple):
    images: list[str]
    pods: int


class WorkloadState(NamedTuple):
    workload: A[Workload, INLINE]
    uid: str
    health: A[Health, INLINE]
    changed: Time
    values: WorkloadValues | None
    computed: CoverageValues | None
    muted: bool
    finding: FindingValues | None
    runningImages: A[
        list[RunningImages] | None, About("", "Null unless it was asked for by name, and is known.")
    ]
    annotations: A[TeamSettings | None, Members(without=("labels",))]


class StatusAnswer(NamedTuple):
    time: Time
    workloads: list[WorkloadState]
    absentIn: A[list[str], About("", "With `name`: the clusters that are known to lack it.")]
    incidents: list[Incident]
    problems: list[Problem]
    unobserved: list[Unobserved]


def answer(request: Request, question: StatusQuestion) -> Reply[StatusAnswer]:
    reader, moment, is_now = request.reader, request.past_moment(question.at), question.at is None
    if question.name is not None:
        report = status_of_name(reader, question.name, question.kind, request.filter, moment, is_now)
    elif question.kind:
        raise UsageError("--kind says which workload is meant. Give NAMESPACE/NAME too.")
    else:
        report = status_report(reader, request.filter, moment, with_problems=is_now)

    def tables() -> Iterator[str | Table]:
        if report.workloads:
            yield _table(request, report, is_named=question.name is not None)
        if report.incidents:
            yield from ("", *incident_blocks(request, report.incidents, moment))

    found = StatusAnswer(
        moment,
        list(map(_state, report.workloads)),
        [cluster for cluster, is_known in (report.elsewhere or {}).items() if is_known],
        report.incidents,
        list(map(listed_problem, report.problems)),
        report.observed.unobserved,
    )
    return Reply(
        found,
        [*map(str, report.problems), str(report.observed)],
        tables,
        if_none=""
        if report.workloads
        else f"No workload that matches was on record at {request.written(moment)}.",
        failure=_failure(request, report),
        essence=(
            [(state.changed, state.health, state.muted, state.runningImages) for state in found.workloads],
            report.incidents,
        ),
    )


def _state(status: Status) -> WorkloadState:
    row, health, computed, finding, is_muted, images, settings = status
    running = None
    if images is not None:
        running = [RunningImages(names_from_json(names), pods) for names, pods in sorted(images.items())]
    return WorkloadState(
        row.workload, row.uid, health, row.time, row.values, computed, is_muted, finding, running, settings
    )


def _failure(request: Request, report: StatusReport) -> str:
    unmuted = sum(not incident.values.muted for incident in report.incidents)
    unobserved = sum(status.health.state is State.UNOBSERVED for status in report.workloads)
    faults = [counted(unmuted, "open incident")] if unmuted else []
    if unobserved or not report.is_observed:
        faults.append(f"{counted(unobserved, 'workload') if unobserved else 'a cluster'} not observed")
    elif blind := report.observed.without_namespace_labels:
        faults.append(f"the namespaces' labels in {listed(blind)} not observed")
    elif not report.workloads and request.filter.picks_workloads:
        faults.append("no workload matches")
    return ", ".join(faults)


def _table(request: Request, report: StatusReport, is_named: bool) -> Table:
    def without_group(workload: Workload) -> tuple[str, ...]:
        return workload.cluster, workload.namespace, workload.kind, workload.name

    uses = Counter(without_group(status.row.workload) for status in report.workloads)
    rows = [
        [
            workload.cluster,
            workload.namespace,
            workload.name,
            workload.full_kind if uses[without_group(workload)] > 1 else workload.kind,
            health.state.value,
            last_change(row, report.time),
            _images(row.values, images) if is_named else "",
            health.detail + (" (muted)" if is_muted else ""),
        ]
        for row, health, _, _, is_muted, images, _ in report.workloads
        for workload in [row.workload]
    ]
    for cluster, is_known in (report.elsewhere or {}).items():
        state, detail = (
            ("absent", "it is not there") if is_known else ("unobserved", "it may or may not be there")
        )
        rows.append([cluster, "", "", "", state, "", "", detail])
    table = Table(
        ["CLUSTER", "NAMESPACE", "NAME", "KIND", "STATE", "CHANGED", "IMAGES", "DETAIL"], rows, "STATE"
    )
    return table if is_named else table.without("IMAGES").without("CLUSTER", not request.has_many_clusters)


def _images(values: WorkloadValues | None, running: Counter[str] | None) -> str:
    if isinstance(values, BatchValues):
        return running_images(values.images, None)
    if values is None or running is None:
        return "unknown"
    if not running:
        return "no pods"
    is_uniform = running.keys() == {values.images}
    return running_images(values.images, running) + (
        f" on {counted(running.total(), 'pod')}" if is_uniform else ""
    )
