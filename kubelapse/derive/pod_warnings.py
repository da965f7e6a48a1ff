"""Keeps what Warning events said about a pod for as long as it matters. The events expire in an hour."""

from collections.abc import Iterable, Sequence
from typing import TypeGuard

from msgspec.structs import replace

from kubelapse.base.times import MINUTE
from kubelapse.collectors.events import START_FAILURES, WARNINGS, PodWarning
from kubelapse.collectors.pods import POD_OBJECTS, Pod
from kubelapse.derive.pending.explainer import PENDING
from kubelapse.model.causes.causes import (
    NOT_STARTED,
    ContainerExited,
    ContainerNotReady,
    ContainerWaiting,
    PlacementCause,
    ProbeFailing,
    Stated,
)
from kubelapse.model.causes.restarts import Restarts
from kubelapse.model.causes.sentences import detail
from kubelapse.model.causes.start_failures import PULL_FAILURES
from kubelapse.model.datasets.placement import PlacementValues
from kubelapse.model.datasets.pod import PodValues
from kubelapse.model.pipeline.changes import ChangeSet, Put, Remove, Write, datasets_of
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record, Resource

# Under the pod's uid: the latest warning of each kind, oldest first.
POD_WARNINGS: Resource[tuple[PodWarning, ...]] = Resource("pod warnings", "", "", "")

# A probe fails a few times, and a container has its grace period, before the pod stops being ready.
_LEAD = 5 * MINUTE
_STARTING = ("ContainerCreating", "PodInitializing", NOT_STARTED.reason)
# The kubelet repeats this between the events that name the real cause.
_TIMED_OUT = "Unable to attach or mount volumes"


class WarningKeeper:
    reads = datasets_of(WARNINGS, POD_OBJECTS)

    def __init__(self, state: ClusterView) -> None:
        self._state = state
        self._kept = state.records(POD_WARNINGS)
        self._pods = state.records(POD_OBJECTS)

    def derive(self, changes: ChangeSet) -> list[Write]:
        kept: dict[str, tuple[PodWarning, ...]] = {}
        unneeded = (
            [
                change.record.uid
                for change in changes.of(POD_OBJECTS)
                if not (change.after or change.after_gap)
            ]
            if self._kept
            else []
        )
        for change in changes.of(WARNINGS):
            if not isinstance(warning := change.record.values, PodWarning):
                continue
            if change.after:
                known = self._kept.get(warning.pod)
                kept[warning.pod] = _latest((*kept.get(warning.pod, known.values if known else ()), warning))
            elif warning.pod not in self._pods and self._state.observed(POD_OBJECTS, change.record.namespace):
                unneeded.append(warning.pod)
        return [
            *(Put(POD_WARNINGS, Record(uid, "", "", warnings)) for uid, warnings in kept.items()),
            *(Remove(POD_WARNINGS, uid) for uid in unneeded if uid in self._kept),
        ]


def _latest(warnings: Iterable[PodWarning]) -> tuple[PodWarning, ...]:
    def kind(cause: PlacementCause) -> tuple[object, ...]:
        return getattr(cause, "container", None), getattr(cause, "probe", None), _is_vague(cause)

    by_kind = {kind(warning.cause): warning for warning in sorted(warnings, key=lambda warning: warning.time)}
    return tuple(sorted(by_kind.values(), key=lambda warning: warning.time))


def _is_vague(cause: PlacementCause) -> bool:
    return isinstance(cause, Stated) and (cause.message or "").startswith(_TIMED_OUT)


def explained(
    pod: Record[Pod], state: ClusterView, stored: PodValues | PlacementValues | None
) -> Record[Pod]:
    """The pod, with better causes if other objects give them. `stored` is what was last recorded of it."""
    values, warnings = pod.values, state.records(POD_WARNINGS).get(pod.uid)
    newest_first = warnings.values[::-1] if warnings else ()
    if values.status.needs and (pending := state.records(PENDING).get(pod.uid)) and pending.values:
        return replace(pod, values=_with_cause(values, pending.values))
    if cause := values.status.cause:
        since = (values.since or 0) - _LEAD
        better = _from_warnings(cause, [warning.cause for warning in newest_first if warning.time >= since])
        if not better and stored and stored.reason:
            # The event may have expired while kubelapse was not running.
            better = _remembered(cause, Stated(stored.reason, stored.detail))
        values = _with_cause(values, better) if better else values
    if (restarts := values.restarts) and (last := restarts.last):
        near = [
            warning.cause for warning in newest_first if abs(warning.time - (restarts.exited or 0)) <= _LEAD
        ]
        killed = _from_warnings(last, near) or _remembered(last, Stated("", stored and stored.lastExit))
        if isinstance(killed, ContainerExited):
            values = replace(values, restarts=replace(restarts, last=killed))
    elif restarts and stored and _has_same_last_exit(restarts, stored):
        recalled = replace(restarts, recalled=stored.lastExit, exited=stored.lastExitAt)
        values = replace(values, restarts=recalled)
    return pod if values is pod.values else replace(pod, values=values)


def _with_cause(pod: Pod, cause: PlacementCause) -> Pod:
    return replace(pod, status=replace(pod.status, cause=cause))


def _has_same_last_exit(restarts: Restarts, stored: PodValues | PlacementValues) -> bool:
    """The count rises when a container starts, not when it exits."""
    was_between_runs = stored.reason == "CrashLoopBackOff"
    return stored.restarts == restarts.count or (was_between_runs and stored.restarts == restarts.count - 1)


def _from_warnings(cause: PlacementCause, newest_first: Sequence[PlacementCause]) -> PlacementCause | None:
    if cause.reason in _STARTING:
        return min(
            (cause for cause in newest_first if isinstance(cause, Stated)), key=_is_vague, default=None
        )
    container = getattr(cause, "container", None)
    if _is_backing_off(cause):
        pulls = (pull for pull in newest_first if isinstance(pull, ContainerWaiting))
        root = next((pull.root for pull in pulls if pull.container == container), None)
        return replace(cause, root=root) if root else None
    probes = [
        failing
        for failing in newest_first
        if isinstance(failing, ProbeFailing) and failing.container == container
    ]
    if isinstance(cause, ContainerNotReady):
        return next(iter(probes), None)
    if isinstance(cause, ContainerExited) and cause.exit_reason != "OOMKilled":
        # A failing readiness probe kills nothing.
        return next(
            (replace(cause, probe=failing.probe) for failing in probes if failing.probe != "readiness"), None
        )
    return None


def _is_backing_off(cause: PlacementCause) -> TypeGuard[ContainerWaiting]:
    """Older kubelets do not say then why the last pull failed."""
    return isinstance(cause, ContainerWaiting) and cause.reason == "ImagePullBackOff" and not cause.root


def _remembered(cause: PlacementCause, stored: Stated) -> PlacementCause | None:
    if _is_backing_off(cause):
        pulls = (replace(cause, root=root) for root in PULL_FAILURES)
        return next((pull for pull in pulls if detail(pull) == stored.message), None)
    if isinstance(cause, ContainerExited):
        killed = (replace(cause, probe=probe) for probe in ("liveness", "startup"))
        return next((exited for exited in killed if detail(exited) == stored.message), None)
    if isinstance(cause, ContainerNotReady):
        return stored if stored.reason == "ProbeFailed" else None
    return stored if cause.reason in _STARTING and stored.reason in START_FAILURES else None
