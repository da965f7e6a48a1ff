"""Reads why a pod is not ready, and its restarts, out of what the kubelet writes."""

from collections.abc import Callable
from datetime import datetime

from msgspec import Struct, ValidationError, convert, field
from msgspec.structs import replace

from kubelapse.base.sharing import Sharing
from kubelapse.base.times import MINUTE
from kubelapse.kube.objects.api_types import Container, moment
from kubelapse.model.causes.causes import (
    NEVER_RAN,
    NOT_STARTED,
    ContainerExited,
    ContainerNotReady,
    ContainerWaiting,
    PlacementCause,
    Rejected,
    Stated,
)
from kubelapse.model.causes.cluster_messages import rejection
from kubelapse.model.causes.restarts import LOST_WITH_NODE, Restarts, recent_for
from kubelapse.model.causes.root_causes import TOO_LITTLE_MEMORY
from kubelapse.model.causes.start_failures import configuration_failure, pull_failure, runtime_failure

_OF_THE_RUNTIME = ("RunContainerError", "CreateContainerError", *NEVER_RAN)
_DISRUPTIONS = {"PreemptionByScheduler": "Preempted", "EvictionByEvictionAPI": "Evicted"}
# A pod's own reasons for a graceful shutdown, in newer and older kubelets.
_SHUTDOWN = ("Terminated", "Shutdown", "NodeShutdown")
_AFTER_ADMISSION = ("Evicted", "Preempting", "DeadlineExceeded", "NodeLost")
# After running for this long, a container's back-off starts over.
_LOOP_ENDS = 10 * MINUTE
_LONGEST_MESSAGE = 300
_shared_exits = Sharing[ContainerExited]()


class _State(Struct):
    reason: str = ""
    message: str = ""


class _Exit(Struct):
    reason: str = ""
    # The runtime's if it never ran. Otherwise it is the container's own output, and is not looked at.
    message: str = ""
    exitCode: int = 0
    startedAt: datetime | None = None
    finishedAt: str | None = None

    @property
    def finished(self) -> int:
        """Zero if that is not known. One unreadable time must not cost the whole list of pods."""
        try:
            return moment(convert(self.finishedAt, datetime | None)) or 0
        except ValidationError:
            return 0

    @property
    def lived(self) -> int:
        """Zero if it never started, which the kubelet writes as a start in 1970."""
        started, finished = moment(self.startedAt), self.finished
        return finished - started if started and finished else 0


class _Running(Struct):
    startedAt: datetime | None = None


class _States(Struct):
    running: _Running | None = None
    waiting: _State | None = None
    terminated: _Exit | None = None


class _Container(Container):
    ready: bool = False
    restartCount: int = 0
    state: _States = field(default_factory=_States)
    lastState: _States = field(default_factory=_States)


class _Condition(Struct):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    lastTransitionTime: datetime | None = None


class PodStatus(Struct):
    phase: str = ""
    reason: str = ""
    message: str = ""
    conditions: list[_Condition] | None = None
    initContainerStatuses: list[_Container] | None = None
    containerStatuses: list[_Container] | None = None

    @property
    def is_finished(self) -> bool:
        return self.phase in ("Failed", "Succeeded")

    @property
    def containers(self) -> list[tuple[_Container, bool]]:
        """Each with whether it is an init container."""
        init = [(container, True) for container in self.initContainerStatuses or ()]
        return init + [(container, False) for container in self.containerStatuses or ()]

    def condition(self, wanted: str) -> _Condition:
        for condition in self.conditions or ():
            if condition.type == wanted:
                return condition
        return _Condition()


def why_disrupted(status: PodStatus) -> Stated | None:
    found = status.condition("DisruptionTarget")
    if status.reason in _SHUTDOWN or (found.status == "True" and "node shutdown" in found.message):
        return Stated("NodeShutdown", "its node was shutting down")
    if found.status != "True":
        return None
    return Stated(_DISRUPTIONS.get(found.reason, found.reason), found.message[:_LONGEST_MESSAGE] or None)


def restarts_of(
    status: PodStatus, created: int, memory_limit_of: Callable[[str], str | None]
) -> Restarts | None:
    """None if it has had none."""
    if not (restarted := [pair for pair in status.containers if pair[0].restartCount]):
        return None
    count, exits = sum(container.restartCount for container, _ in restarted), []
    for container, is_init in restarted:
        will_restart = not (status.is_finished or _is_done(container, is_init))
        if ended := (will_restart and container.state.terminated) or container.lastState.terminated:
            exits.append((ended.finished, container.name, is_init, ended))
    if not exits:
        # The kubelet forgets an exit when it cleans up the dead container.
        starts = (
            moment(container.state.running.startedAt) for container, _ in restarted if container.state.running
        )
        started = max(filter(None, starts), default=0)
        return Restarts(count, recent_until=started and started + recent_for(count, started - created, 0))
    finished, name, is_init, ended = max(exits, key=lambda exit: exit[:2])
    last = _exit(ended.reason or "Error", name, is_init, ended, memory_limit_of)
    if not finished or ended.reason in LOST_WITH_NODE:
        return Restarts(count, last, finished or None)
    return Restarts(count, last, finished, finished + recent_for(count, finished - created, ended.lived))


def has_relapsed(status: PodStatus) -> bool:
    """Whether a container that is not ready has crashed or been ready before, and so is not just starting."""
    unready_since = status.condition("Ready").lastTransitionTime
    for container, _ in _unready(status):
        last, started = (
            container.lastState.terminated,
            container.state.running and container.state.running.startedAt,
        )
        if (last and last.reason not in LOST_WITH_NODE) or (
            started and unready_since and started < unready_since
        ):
            return True
    return False


def _is_done(container: _Container, is_init: bool) -> bool:
    return is_init and _has_exited_well(container)


def _has_exited_well(container: _Container) -> bool:
    return bool(container.state.terminated and container.state.terminated.exitCode == 0)


def _unready(status: PodStatus) -> list[tuple[_Container, bool]]:
    return [pair for pair in status.containers if not (pair[0].ready or _is_done(*pair))]


def _why_finished(status: PodStatus) -> PlacementCause | None:
    """What the pod as a whole says, which comes before how its containers ended."""
    if not status.reason or status.reason in _SHUTDOWN:
        return why_disrupted(status)
    has_run = any(
        container.state.terminated or container.lastState.terminated for container, _ in status.containers
    )
    if status.message.startswith("Pod was rejected") or not (has_run or status.reason in _AFTER_ADMISSION):
        return Rejected(status.reason, rejection(status.message))
    return Stated(status.reason, status.message[:_LONGEST_MESSAGE].strip() or None)


def why_unready(status: PodStatus, memory_limit_of: Callable[[str], str | None]) -> PlacementCause:
    if status.is_finished and (whole := _why_finished(status)):
        return whole
    # A Job's container that has done its work says less than one that has not.
    unready = sorted(_unready(status), key=lambda pair: _has_exited_well(pair[0]))
    if any(container.state.terminated for container, _ in unready) and (disrupted := why_disrupted(status)):
        return disrupted
    for container, is_init in unready:
        if cause := _container_cause(container, is_init, memory_limit_of):
            return cause
    if unready:
        container, is_init = unready[0]
        if container.state.waiting:
            # With init containers, this is what the kubelet says in place of ContainerCreating.
            return ContainerWaiting(
                container.state.waiting.reason or "PodInitializing",
                container.name,
                container.image,
                "",
                is_init,
            )
        return ContainerNotReady("NotReady", container.name, is_init)
    if status.containerStatuses:
        ready = status.condition("Ready")
        return Stated(ready.reason or "NotReady", ready.message[:_LONGEST_MESSAGE] or None)
    return NOT_STARTED


def _container_cause(
    container: _Container, is_init: bool, memory_limit_of: Callable[[str], str | None]
) -> PlacementCause | None:
    waiting, last, name = container.state.waiting, container.lastState.terminated, container.name
    is_backing_off = waiting and waiting.reason == "CrashLoopBackOff"
    if ended := container.state.terminated or (last if is_backing_off else None):
        # Each turn of a crash loop shows as terminated for a moment, which is no change of cause.
        is_looping = is_backing_off or (last and ended.lived < _LOOP_ENDS)
        reason = "CrashLoopBackOff" if is_looping else ended.reason or "Error"
        return _exit(reason, name, is_init, ended, memory_limit_of)
    if not waiting or waiting.reason in ("", "PodInitializing"):
        return None
    found = ContainerWaiting(waiting.reason, name, container.image, "", is_init)
    if waiting.reason == "CreateContainerConfigError":
        return replace(found, message=configuration_failure(waiting.message))
    if waiting.reason in _OF_THE_RUNTIME:
        return replace(found, root=runtime_failure(waiting.message))
    return replace(found, root=pull_failure(waiting.message)) if found.cannot_pull else found


def _exit(
    reason: str, name: str, is_init: bool, ended: _Exit, memory_limit_of: Callable[[str], str | None]
) -> ContainerExited:
    root = runtime_failure(ended.message) if ended.reason in NEVER_RAN else None
    limit = memory_limit_of(name) if ended.reason == "OOMKilled" or root is TOO_LITTLE_MEMORY else None
    return _shared_exits(
        ContainerExited(reason, name, ended.exitCode, ended.reason, is_init, limit, root=root)
    )
