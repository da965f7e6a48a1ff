"""DaemonSet pods. There is one for each DaemonSet and node, so what is kept of one is small."""

from datetime import datetime
from sys import intern
from typing import ClassVar

from msgspec import Raw, Struct, field

from kubelapse.analysis.messages import scheduler_message
from kubelapse.collectors.api import Query, decode
from kubelapse.collectors.collector import Collector
from kubelapse.collectors.scheduling_rules import Affinity
from kubelapse.collectors.shapes import REVISION_LABEL, Metadata, moment
from kubelapse.model.facts import Pod, Why
from kubelapse.model.observations import UNSTORED, Record

# Their messages count down a back-off, and would make a change of every retry.
_RESTLESS = ("CrashLoopBackOff", "ImagePullBackOff")
_LONGEST_MESSAGE = 300


class _State(Struct):
    reason: str = ""
    message: str = ""


class _Exit(Struct):
    """Its message is the container's own output, which may hold anything."""

    reason: str = ""
    exitCode: int = 0

    def __str__(self) -> str:
        return f"exited with code {self.exitCode}" + (f" ({self.reason})" if self.reason else "")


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


class _Status(Struct):
    phase: str = ""
    reason: str = ""
    message: str = ""
    conditions: list[_Condition] | None = None
    initContainerStatuses: list[_Container] | None = None
    containerStatuses: list[_Container] | None = None

    def condition(self, wanted: str) -> _Condition:
        return next((one for one in self.conditions or () if one.type == wanted), _Condition())


class _Spec(Struct):
    nodeName: str = ""
    affinity: Affinity | None = None

    @property
    def target(self) -> str | None:
        """The controller aims a pod at its node through the affinity."""
        terms = (self.affinity and self.affinity.terms) or ()
        named = (one for term in terms for one in term.fields if one.key == "metadata.name")
        return next((one.values[0] for one in named if one.operator == "In" and one.values), None)


class _Pod(Struct):
    metadata: Metadata
    spec: _Spec
    status: _Status = field(default_factory=_Status)


class Pods(Collector):
    dataset = UNSTORED
    # Only DaemonSet and StatefulSet pods have this label.
    query: ClassVar[Query] = {"labelSelector": REVISION_LABEL}

    def read(self, raw: Raw) -> Record | None:
        pod = decode(raw, _Pod)
        metadata, status = pod.metadata, pod.status
        owner, node = metadata.controller, pod.spec.nodeName or pod.spec.target
        if not (owner and owner.kind == "DaemonSet" and node):
            return None
        if metadata.deletionTimestamp and status.phase in ("Failed", "Succeeded"):
            # The controller no longer counts it.
            return None
        ready, labels = status.condition("Ready"), metadata.labels or {}
        is_ready = ready.status == "True"
        return metadata.record(
            Pod(
                owner=intern(owner.uid),
                node=intern(node),
                is_bound=bool(pod.spec.nodeName),
                created=moment(metadata.creationTimestamp) or 0,
                is_ready=is_ready,
                ready_since=moment(ready.lastTransitionTime) if is_ready else None,
                revision=intern(labels.get(REVISION_LABEL, "")),
                template_generation=intern(labels.get("pod-template-generation", "")),
                deadline=moment(metadata.deletionTimestamp),
                trouble=None if is_ready else _unready(status) if pod.spec.nodeName else _unbound(status),
            )
        )


def _unbound(status: _Status) -> Why:
    scheduled = status.condition("PodScheduled")
    if not scheduled.reason:
        return Why("NotScheduled", "the scheduler has not answered yet")
    return Why(scheduled.reason, scheduler_message(scheduled.message))


def _unready(status: _Status) -> Why:
    if status.phase == "Failed" and status.reason:
        return Why(status.reason, status.message[:_LONGEST_MESSAGE] or None)
    unfinished = (
        one
        for one in status.initContainerStatuses or ()
        if not (one.state.terminated and one.state.terminated.exitCode == 0)
    )
    unready = [one for one in (*unfinished, *(status.containerStatuses or ())) if not one.ready]
    failing = (why for one in unready if (why := _container_trouble(one)))
    if why := next(failing, None):
        return why
    if unready:
        return Why("NotReady", f"container {unready[0].name} is not ready")
    if status.containerStatuses:
        ready = status.condition("Ready")
        return Why(ready.reason or "NotReady", ready.message[:_LONGEST_MESSAGE] or None)
    return Why("NotStarted", "the kubelet has not started it")


def _container_trouble(container: _Container) -> Why | None:
    waiting, ended, name = container.state.waiting, container.state.terminated, f"container {container.name}"
    if ended:
        return Why(ended.reason or "Error", f"{name} {ended}")
    if not waiting or waiting.reason in ("", "PodInitializing"):
        return None
    if waiting.reason == "CrashLoopBackOff" and container.lastState.terminated:
        return Why(waiting.reason, f"{name} {container.lastState.terminated}")
    said = waiting.message[:_LONGEST_MESSAGE] if waiting.reason not in _RESTLESS else ""
    return Why(waiting.reason, f"{name}, image {container.image}" + (f": {said}" if said else ""))
