"""What has gone wrong with a workload since `kubelapse wait` began, or since its soak did."""

from typing import cast

from kubelapse.base.intervals import Interval
from kubelapse.base.words import counted, joined
from kubelapse.derive.changes.progress import is_seen
from kubelapse.history.querying import history_of
from kubelapse.history.rows.observed import Observed
from kubelapse.history.workloads.explanation import Explanation, Member
from kubelapse.history.workloads.images import ExpectedImages
from kubelapse.history.workloads.readiness import live_pods
from kubelapse.history.workloads.why import explain
from kubelapse.model.causes.restarts import REPEATED
from kubelapse.model.datasets.fields import Dataset
from kubelapse.model.datasets.placement import PlacementValues
from kubelapse.model.datasets.pod import PodState, PodValues
from kubelapse.model.families import family_of
from kubelapse.model.replicas import ReplicatedValues, counts
from kubelapse.model.rows import Filter
from kubelapse.store.reader import Reader


def interruption(reader: Reader, found: Explanation, since: int) -> str:
    """Why the workload has not worked throughout. The history has what fell between two looks."""
    family, filter = family_of(found.workload), Filter(workload=found.workload)
    span, has_pods = Interval(since, reader.now + 1), found.observed.is_complete
    datasets = [family.dataset, family.evidence] if has_pods else [family.dataset]
    if not Observed(reader, datasets, filter, span).is_complete:
        return "it was not observed for a while"
    pods = cast("Dataset[PodValues | PlacementValues]", family.pods)
    if has_pods and (rows := list(history_of(reader, pods, filter).changes(span))):
        before = _restarts_at(reader, found, since) or {}
        for pod in live_pods(found):
            if pod.pod not in before:
                return f"{pod.pod} is a new pod"
            if (pod.values.restarts or 0) > before[pod.pod]:
                return joined(": ", f"{pod.pod} restarted", pod.values.lastExit)
        for values in (row.values for row in rows if row.values):
            if values.state in (PodState.UNREADY, PodState.PENDING):
                return joined(": ", f"a pod was {values.state} for a while", values.reason, values.detail)
    for row in history_of(reader, family.dataset, filter).changes(span):
        if not (replicas := counts(row.values)) or replicas.working < replicas.wanted:
            return "it was short of pods for a while"
    return ""


def crash_loop(reader: Reader, found: Explanation, began: int, expected: ExpectedImages) -> str:
    """The cause, if one of the release's own pods keeps crashing."""
    suspects = [pod for pod in live_pods(found) if (pod.values.restarts or 0) >= REPEATED]
    # Until the controller has seen the spec, old pods can read as updated.
    if not (suspects and isinstance(found.reported, ReplicatedValues) and is_seen(found.reported)):
        return ""
    before = _restarts_at(reader, found, began)
    for pod in suspects:
        values, restarts = pod.values, pod.values.restarts or 0
        is_backing_off = values.reason == "CrashLoopBackOff"
        # A container that lives for a while, or that a probe kills, is seldom seen backing off.
        is_looping = is_backing_off or _restarts_since(pod, before) >= REPEATED
        if is_looping and _is_of_release(pod, before, expected):
            looping = f"{pod.pod} is in a crash loop, with {counted(restarts, 'restart')}"
            return joined(": ", looping, values.detail if is_backing_off else values.lastExit)
    return ""


def _is_of_release(pod: Member, before: dict[str, int] | None, expected: ExpectedImages) -> bool:
    if pod.values.updated is False or expected.are_lacked_by(pod):
        return False
    if expected.images:
        # The present template may be the one that is about to be replaced.
        return expected.are_run_by(pod) or (before is not None and pod.pod not in before)
    # A custom resource does not say which pods are new, so a loop counts if it began during the wait.
    return pod.values.updated or _restarts_since(pod, before) == pod.values.restarts


def _restarts_since(pod: Member, before: dict[str, int] | None) -> int:
    if before is None:
        return 0
    restarts, earlier = pod.values.restarts or 0, before.get(pod.pod, 0)
    # With fewer than before, it is another pod of the same name.
    return restarts - earlier if restarts >= earlier else restarts


def _restarts_at(reader: Reader, found: Explanation, moment: int) -> dict[str, int] | None:
    """By pod, just before the moment. None if the pods were not observed then."""
    then = explain(reader, found.workload, moment - 1)
    # A kind's pods are observed only once it has an object, and a workload that is not there has none.
    is_absent = (
        not then.reported
        and Observed(
            reader, [family_of(found.workload).dataset], Filter(workload=found.workload), moment - 1
        ).is_complete
    )
    if not (is_absent or then.observed.is_complete):
        return None
    return {pod.pod: pod.values.restarts or 0 for pod in live_pods(then)}
