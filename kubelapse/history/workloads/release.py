"""How a release stands: which workloads belong to it, and whether each has rolled out and works."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import Annotated as A
from typing import NamedTuple

from kubelapse.base.errors import UsageError
from kubelapse.base.labels import format_selector
from kubelapse.base.times import MINUTE
from kubelapse.base.words import joined, listed
from kubelapse.history.resolver import named
from kubelapse.history.rows.observed import Observed
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.history.workloads.explanation import Explanation, Readiness
from kubelapse.history.workloads.images import ExpectedImages, images_of
from kubelapse.history.workloads.readiness import are_pods_refused, live_pods, readiness
from kubelapse.history.workloads.setbacks import crash_loop, interruption
from kubelapse.history.workloads.why import explain
from kubelapse.model.datasets.fields import About, Time
from kubelapse.model.datasets.job import BatchValues
from kubelapse.model.families import JOB_FAMILY, WORKLOAD_DATASETS, family_of
from kubelapse.model.replicas import WorkloadValues
from kubelapse.model.rows import Filter, Row
from kubelapse.model.workload import Workload, distinct_names
from kubelapse.store.reader import Reader

# A Job that ended longer ago than this is an earlier release's.
_RECENT_JOB = 5 * MINUTE


class Gate(NamedTuple):
    """What is waited for."""

    # It has at most one cluster. Without names or a selector, it picks all the workloads of its namespaces.
    filter: Filter
    names: Sequence[str]
    kind: str
    expected: ExpectedImages
    needs_pods: bool
    # If a crash loop is a failure: when the wait began.
    fail_fast_since: int | None
    steady_since: int | None


class Verdict(NamedTuple):
    subject: A[str, About("Subject", "A workload, or a name, selector or image that none answers to yet.")]
    ready: bool
    detail: str
    failed: A[bool, About("Failed", "Whether more waiting cannot help.")] = False
    restarts: A[int | None, About("Restarts", "Of all its pods. Null if they are not observed.")] = None


class Standing(NamedTuple):
    """The release is ready if every verdict is. There is always at least one."""

    recordedUntil: Time
    verdicts: list[Verdict]
    notes: list[str]


def standing(reader: Reader, gate: Gate) -> Standing:
    clusters = gate.filter.clusters or list(reader.clusters)
    if len(clusters) > 1:
        raise UsageError(f"Choose one of the clusters {listed(clusters)} with --cluster.")
    workloads, absent, notes = _members(reader, gate)
    found = [explain(reader, workload, reader.now) for workload in sorted(workloads)]
    subjects, verdicts = distinct_names(workloads, with_cluster=False), []
    for explanation in found:
        judged = _judge(reader, explanation, gate)
        restarts = sum(pod.values.restarts or 0 for pod in live_pods(explanation))
        subject, known = subjects[explanation.workload], restarts if explanation.computed else None
        verdicts.append(Verdict(subject, judged.is_ready, judged.words, judged.has_failed, known))
        notes += judged.notes
    return Standing(
        reader.clusters[clusters[0]].sealed if clusters else reader.now,
        [*verdicts, *absent, *_absent_images(found, gate.expected)],
        list(dict.fromkeys(filter(None, notes))),
    )


def _judge(reader: Reader, found: Explanation, gate: Gate) -> Readiness:
    judged, expected = readiness(reader, found), gate.expected
    if gate.needs_pods and are_pods_refused(reader, found):
        return Readiness(False, "--soak cannot see whether its pods restart", True, tuple(found.notes))
    if gate.fail_fast_since and (cause := crash_loop(reader, found, gate.fail_fast_since, expected)):
        return judged._replace(is_ready=False, words=cause, has_failed=True)
    if expected.images and not expected.are_in(images_of(found)):
        # The release may not have reached it yet, and may mend it.
        judged = judged._replace(has_failed=False)
    if lacking := expected.why_not_running(found):
        return judged._replace(is_ready=False, words=f"{lacking}; {judged.words}")
    is_steady = family_of(found.workload) is not JOB_FAMILY
    if (
        is_steady
        and judged.is_ready
        and gate.steady_since
        and (cause := interruption(reader, found, gate.steady_since))
    ):
        return judged._replace(is_ready=False, words=cause)
    return judged


def _members(reader: Reader, gate: Gate) -> tuple[set[Workload], list[Verdict], list[str]]:
    """The workloads, a verdict on whatever names none, and notes on the kinds that could not be seen."""
    workloads: set[Workload] = set()
    absent, notes = [], []
    for name in dict.fromkeys(gate.names):
        namespace = name.rpartition("/")[0]
        filter = Filter(gate.filter.clusters, (namespace,) if namespace else gate.filter.namespaces)
        match named(reader, name, gate.kind, filter, reader.now):
            case [workload]:
                workloads.add(workload)
            case []:
                absent.append(_absent_name(reader, name, gate.kind, filter))
            case several:
                choices = listed(f"the {workload.full_kind} {workload.path}" for workload in several)
                raise UsageError(f"{name!r} names several: {choices}. Give --kind.")
    if gate.filter.selector or not gate.names:
        selected = [
            row.workload for row in _present(reader, gate.filter) if _belongs(row, gate.kind, reader.now)
        ]
        workloads.update(selected)
        observed = Observed(reader, WORKLOAD_DATASETS, gate.filter, reader.now)
        subject = joined(" ", "The selector", format_selector(gate.filter.selector))
        if not selected:
            absent.append(_not_found(subject, "no workload matches it yet", observed))
        elif any(not resource.is_refused for resource in observed.missing):
            absent.append(Verdict(subject, False, f"more workloads may match it. {observed}"))
        elif observed.missing:
            notes.append(f"{observed} The selector may match more workloads.")
    return workloads, absent, notes


def _present(reader: Reader, filter: Filter) -> list[Row[WorkloadValues]]:
    histories = (RowHistory(reader, dataset, filter) for dataset in WORKLOAD_DATASETS)
    return [row for history in histories for row in history.state_at(reader.now)]


def _belongs(row: Row[WorkloadValues], kind: str, now: int) -> bool:
    """Not what earlier releases have left behind, and by default no CronJob, which may not run for weeks."""
    workload, values = row.workload, row.values
    if workload.kind == "ReplicaSet" and values and values.owner:
        return False
    if isinstance(values, BatchValues) and not values.schedule and (values.since or now) < now - _RECENT_JOB:
        return False
    return workload.is_of_kind(kind) and bool(kind or workload[2:4] != ("batch", "CronJob"))


def _absent_name(reader: Reader, name: str, kind: str, filter: Filter) -> Verdict:
    short, others = name.rpartition("/")[2], [row.workload for row in _present(reader, filter)]
    words = f"there is no {kind or 'workload'} of that name yet"
    if kinds := [other.full_kind for other in others if other.name == short]:
        words += f", only a {listed(kinds)}"
    elif close := get_close_matches(short, [other.name for other in others], n=1):
        words += f", but there is {close[0]!r}"
    return _not_found(name, words, Observed(reader, WORKLOAD_DATASETS, filter, reader.now))


def _not_found(subject: str, words: str, observed: Observed) -> Verdict:
    if observed.is_nothing:
        is_hopeless = bool(observed.resources) and all(resource.is_refused for resource in observed.resources)
        return Verdict(
            subject, False, joined(". ", "no workload is being observed", str(observed)), is_hopeless
        )
    return Verdict(subject, False, joined(". ", words, str(observed)))


def _absent_images(found: Sequence[Explanation], expected: ExpectedImages) -> Iterator[Verdict]:
    images = {image for explanation in found for image in images_of(explanation)}
    for image in expected.absent_from(images) if found else ():
        # A workload with an earlier image of the repository says so itself, unless that one is expected too.
        akin = {other for other in images if other.repository == image.repository}
        if not akin or expected.are_in(akin):
            present = f", only {listed(map(str, images))}" if images else ""
            yield Verdict(f"The image {image}", False, f"no workload has it yet{present}")
