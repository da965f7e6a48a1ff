"""The answer of `kubelapse why`."""

from collections.abc import Callable, Iterator
from typing import Annotated as A
from typing import NamedTuple, cast

from kubelapse.answers.printout import Table
from kubelapse.answers.questions import WhyQuestion
from kubelapse.answers.reply import Reply
from kubelapse.answers.request import Request
from kubelapse.base.times import format_duration
from kubelapse.base.words import joined, listed
from kubelapse.history.resolver import find_workload
from kubelapse.history.rows.observed import Unobserved
from kubelapse.history.story.wording import running_images
from kubelapse.history.workloads.daemonsets import reach
from kubelapse.history.workloads.explanation import Explanation, PodCounts
from kubelapse.history.workloads.health import health_of
from kubelapse.history.workloads.jobs import schedule_in_words
from kubelapse.history.workloads.team_settings import settings_of
from kubelapse.history.workloads.why import explain
from kubelapse.model.datasets.daemonset import DaemonSetValues
from kubelapse.model.datasets.fields import INLINE, Members, Time
from kubelapse.model.datasets.job import BatchValues, RunValues
from kubelapse.model.datasets.placement import COUNTERS, CoverageValues, PlacementValues
from kubelapse.model.datasets.pod import PodValues
from kubelapse.model.datasets.scale import ScaleValues
from kubelapse.model.families import DAEMONSET_FAMILY, JOB_FAMILY, SCALABLE_FAMILY, Family, family_of
from kubelapse.model.replicas import wanted_replicas
from kubelapse.model.workload import Workload

_REPLICAS = Members(just=("specReplicas", *SCALABLE_FAMILY.counters))


class NodeBehind(NamedTuple):
    node: str
    values: A[PlacementValues, Members(inline=True, without=("labels",))]
    since: Time
    sinceIsExact: bool


class PodBehind(NamedTuple):
    pod: str
    values: A[PodValues, INLINE]


class Why(NamedTuple):
    notes: list[str]
    time: Time
    workload: A[Workload, INLINE]
    unobserved: list[Unobserved]


class WhyDaemonSet(NamedTuple):
    reported: A[DaemonSetValues | None, Members(just=COUNTERS)]
    computed: A[CoverageValues | None, Members(just=COUNTERS)]
    nodes: list[NodeBehind]
    stale: bool | None
    why: A[Why, INLINE]


class WhyReplicas(NamedTuple):
    reported: A[ScaleValues | None, _REPLICAS]
    computed: PodCounts | None
    pods: list[PodBehind]
    why: A[Why, INLINE]


class RunBehind(NamedTuple):
    name: str
    values: A[RunValues, INLINE]


class WhyJob(NamedTuple):
    reported: BatchValues | None
    runs: list[RunBehind]
    why: A[Why, INLINE]


Typed = WhyDaemonSet | WhyReplicas | WhyJob


def answer(request: Request, question: WhyQuestion) -> Reply[Typed]:
    reader, moment = request.reader, request.past_moment(question.at)
    found = explain(
        reader, find_workload(reader, question.name, question.kind, request.filter, moment), moment
    )
    if remarks := settings_of(reader, found.workload, moment).remarks:
        found = found._replace(notes=[*found.notes, f"Annotations: {remarks}."])
    typed = _TYPED[family_of(found.workload)](
        found, Why(found.notes, moment, found.workload, found.observed.unobserved)
    )
    return Reply(
        typed, found.notes, lambda: (_runs if isinstance(typed, WhyJob) else _tables)(request, found)
    )


def _of_daemonset(found: Explanation, why: Why) -> WhyDaemonSet:
    nodes = [
        NodeBehind(node, values._replace(detail=found.detail(values)), since, not may_be_older)
        for node, _, values, since, may_be_older in found.members
        if isinstance(values, PlacementValues)
    ]
    coverage = found.coverage
    return WhyDaemonSet(
        cast("DaemonSetValues | None", found.reported), coverage, nodes, coverage and coverage.stale, why
    )


def _of_replicas(found: Explanation, why: Why) -> WhyReplicas:
    pods = [
        PodBehind(pod, values._replace(node=node, images=values.images or "[]"))
        for node, pod, values, *_ in found.members
        if isinstance(values, PodValues)
    ]
    return WhyReplicas(
        cast("ScaleValues | None", found.reported), cast("PodCounts | None", found.computed), pods, why
    )


def _of_job(found: Explanation, why: Why) -> WhyJob:
    runs = [RunBehind(run.name, run.values) for run in found.runs]
    return WhyJob(cast("BatchValues | None", found.reported), runs, why)


_TYPED: dict[Family, Callable[[Explanation, Why], Typed]] = {
    DAEMONSET_FAMILY: _of_daemonset,
    SCALABLE_FAMILY: _of_replicas,
    JOB_FAMILY: _of_job,
}


def _runs(request: Request, found: Explanation) -> Iterator[str | Table]:
    workload, values = found.workload, cast("BatchValues | None", found.reported)
    subject = f"{workload.kind} {request.path_of(workload)} at {request.written(found.time)}"
    yield f"{subject}: {health_of(values).detail}"
    if values and values.schedule:
        yield f"Schedule: {schedule_in_words(values)}"
    if values and values.lastSuccess:
        yield f"Last success: {request.written(values.lastSuccess)}"
    rows = [
        [
            run.values.state,
            run.name,
            request.written(run.values.started),
            "" if run.values.length is None else format_duration(run.values.length),
            run.why,
        ]
        for run in found.runs
    ]
    if rows:
        yield from ("", Table(["STATE", "RUN", "STARTED", "TOOK", "WHY"], rows, "STATE"))


def _tables(request: Request, found: Explanation) -> Iterator[str | Table]:
    workload, reported = found.workload, found.reported
    wanted = reported and wanted_replicas(reported)
    yield joined(
        ": ",
        f"{workload.full_kind} {request.path_of(workload)} at {request.written(found.time)}",
        f"should run on {reach(found.coverage)}"
        if found.coverage
        else None
        if wanted is None
        else f"wants {wanted:,}",
    )
    if reported:
        yield from ("", _counters(found))
    if groups := found.groups:
        rows = [
            [
                group.state,
                str(len(group.members)),
                "" if group.is_of_nodes else listed(group.pods, 1),
                listed(group.nodes, 6 if group.reason or group.has_restarted else 2),
                group.since(request.written),
                joined("; ", joined(": ", group.reason, found.detail(group)), group.restarts(found.time)),
            ]
            for group in groups
        ]
        table = Table(["STATE", "COUNT", "PODS", "NODES", "SINCE", "WHY"], rows, "STATE")
        is_dated = any(member.since for member in found.members)
        yield from ("", table.without("PODS", groups[0].is_of_nodes).without("SINCE", not is_dated))
    if reported and found.images and found.images.keys() != {reported.images}:
        yield from ("", f"Images: {running_images(reported.images, found.images)}")


def _counters(found: Explanation) -> Table:
    family, is_stale = family_of(found.workload), found.coverage and found.coverage.stale
    computed = found.computed if found.differing else None
    lines = {"reported (stale)" if is_stale else "reported": found.reported, "computed": computed}
    table = Table(
        ["", *(family.dataset.fields[name].label.upper() for name in family.counters)],
        [
            [
                title,
                *(
                    "?" if (count := getattr(values, name)) is None else str(count)
                    for name in family.counters
                ),
            ]
            for title, values in lines.items()
            if values
        ],
    )
    # Counts that the pods bear out need no label.
    return table.without("", bool(found.computed) and not computed)
