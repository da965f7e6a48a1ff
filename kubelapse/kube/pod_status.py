"""Reads why a pod is not ready out of what the kubelet and the scheduler write."""

from collections.abc import Callable
from datetime import datetime

from msgspec import Struct, field

from kubelapse.model.causes import (
    NOT_SCHEDULED,
    NOT_STARTED,
    ContainerExited,
    ContainerNotReady,
    ContainerWaiting,
    Obstacle,
    PlacementCause,
    Stated,
)
from kubelapse.model.cluster_messages import obstacle, scheduler_message
from kubelapse.model.words import listed

# Other messages count down a back-off, or can quote a command or its output.
_SAFE_MESSAGES = ("ErrImagePull", "InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError")
_DISRUPTIONS = {"PreemptionByScheduler": "Preempted", "EvictionByEvictionAPI": "Evicted"}
_LONGEST_MESSAGE = 300


class _State(Struct):
    reason: str = ""
    message: str = ""


class _Exit(Struct):
    """Its message is left out: that is the container's own output, which may hold a secret."""

    reason: str = ""
    exitCode: int = 0


class _States(Struct):
    waiting: _State | None = None
    terminated: _Exit | None = None


class _Container(Struct):
    name: str
    image: str = ""
    ready: bool = False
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

    def condition(self, wanted: str) -> _Condition:
        for condition in self.conditions or ():
            if condition.type == wanted:
                return condition
        return _Condition()


def why_unbound(
    status: PodStatus, is_for_one_node: bool, gates: list[str], claims: list[str]
) -> PlacementCause:
    scheduled = status.condition("PodScheduled")
    if not scheduled.reason:
        return NOT_SCHEDULED
    cause = Stated(scheduled.reason, scheduler_message(scheduled.message, is_for_one_node))
    named = {Obstacle.GATE: gates, Obstacle.VOLUME: claims}.get(obstacle(cause))
    return Stated(cause.reason, f"{cause.message} ({listed(named)})") if named else cause


def why_disrupted(status: PodStatus) -> Stated | None:
    found = status.condition("DisruptionTarget")
    if found.status != "True":
        return None
    return Stated(_DISRUPTIONS.get(found.reason, found.reason), found.message[:_LONGEST_MESSAGE] or None)


def why_unready(status: PodStatus, memory_limit_of: Callable[[str], str | None]) -> PlacementCause:
    if status.phase == "Failed" and status.reason:
        return Stated(status.reason, status.message[:_LONGEST_MESSAGE].strip() or None)
    unready = [
        (container, is_init)
        for containers, is_init in ((status.initContainerStatuses, True), (status.containerStatuses, False))
        for container in containers or ()
        if not container.ready
        if not (is_init and container.state.terminated and container.state.terminated.exitCode == 0)
    ]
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
        reason = "CrashLoopBackOff" if last else ended.reason or "Error"
        limit = memory_limit_of(name) if ended.reason == "OOMKilled" else None
        return ContainerExited(reason, name, ended.exitCode, ended.reason, is_init, limit)
    if not waiting or waiting.reason in ("", "PodInitializing"):
        return None
    message = waiting.message[:_LONGEST_MESSAGE] if waiting.reason in _SAFE_MESSAGES else ""
    return ContainerWaiting(waiting.reason, name, container.image, message, is_init)
