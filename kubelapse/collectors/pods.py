"""DaemonSet pods. There is one for each DaemonSet and node, so what is kept of one is small."""

from datetime import datetime
from sys import intern

from msgspec import Raw, Struct, field

from kubelapse.kube.api import decode
from kubelapse.kube.api_types import REVISION_LABEL, Metadata, moment
from kubelapse.kube.collector import Collector
from kubelapse.kube.scheduling import Affinity
from kubelapse.model.causes import (
    NOT_SCHEDULED,
    NOT_STARTED,
    ContainerExited,
    ContainerNotReady,
    ContainerWaiting,
    PlacementCause,
    Stated,
)
from kubelapse.model.cluster_messages import scheduler_message
from kubelapse.model.records import Record, Resource

# Their messages count down a back-off, and would make a change of every retry.
_BACKING_OFF = ("CrashLoopBackOff", "ImagePullBackOff")
_LONGEST_MESSAGE = 300


class Pod(Struct, frozen=True, gc=False):
    """A struct is smaller than a named tuple, which counts with 100,000 of them. Times are the cluster's."""

    # The DaemonSet's uid.
    owner: str
    # The node that it runs on or, until it is bound, is aimed at.
    node: str
    is_bound: bool
    created: int
    is_ready: bool
    ready_since: int | None
    revision: str
    template_generation: str
    # When a deleted pod's grace period runs out.
    deadline: int | None
    # Why it is not ready.
    cause: PlacementCause | None


PODS: Resource[Pod] = Resource("pod objects", "", "Pod", "pods")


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


class _Status(Struct):
    phase: str = ""
    reason: str = ""
    message: str = ""
    conditions: list[_Condition] | None = None
    initContainerStatuses: list[_Container] | None = None
    containerStatuses: list[_Container] | None = None

    def condition(self, wanted: str) -> _Condition:
        return next(
            (condition for condition in self.conditions or () if condition.type == wanted), _Condition()
        )


class _Spec(Struct):
    nodeName: str = ""
    affinity: Affinity | None = None

    @property
    def target(self) -> str | None:
        """The node that the controller made the pod for, which it names in the pod's affinity."""
        terms = (self.affinity and self.affinity.terms) or ()
        named = (
            requirement for term in terms for requirement in term.fields if requirement.key == "metadata.name"
        )
        return next(
            (
                requirement.values[0]
                for requirement in named
                if requirement.operator == "In" and requirement.values
            ),
            None,
        )


class _Pod(Struct):
    metadata: Metadata
    spec: _Spec
    status: _Status = field(default_factory=_Status)


def decode_pod(raw: Raw) -> Record[Pod] | None:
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
            cause=None if is_ready else _unready(status) if pod.spec.nodeName else _unbound(status),
        )
    )


def _unbound(status: _Status) -> PlacementCause:
    scheduled = status.condition("PodScheduled")
    if not scheduled.reason:
        return NOT_SCHEDULED
    return Stated(scheduled.reason, scheduler_message(scheduled.message))


def _unready(status: _Status) -> PlacementCause:
    if status.phase == "Failed" and status.reason:
        return Stated(status.reason, status.message[:_LONGEST_MESSAGE] or None)
    unfinished = (
        container
        for container in status.initContainerStatuses or ()
        if not (container.state.terminated and container.state.terminated.exitCode == 0)
    )
    unready = [
        container for container in (*unfinished, *(status.containerStatuses or ())) if not container.ready
    ]
    if cause := next(filter(None, map(_container_cause, unready)), None):
        return cause
    if unready:
        return ContainerNotReady("NotReady", unready[0].name)
    if status.containerStatuses:
        ready = status.condition("Ready")
        return Stated(ready.reason or "NotReady", ready.message[:_LONGEST_MESSAGE] or None)
    return NOT_STARTED


def _container_cause(container: _Container) -> PlacementCause | None:
    waiting, ended, name = container.state.waiting, container.state.terminated, container.name
    if ended:
        return ContainerExited(ended.reason or "Error", name, ended.exitCode, ended.reason)
    if not waiting or waiting.reason in ("", "PodInitializing"):
        return None
    if waiting.reason == "CrashLoopBackOff" and (last := container.lastState.terminated):
        return ContainerExited(waiting.reason, name, last.exitCode, last.reason)
    message = waiting.message[:_LONGEST_MESSAGE] if waiting.reason not in _BACKING_OFF else ""
    return ContainerWaiting(waiting.reason, name, container.image, message)


# Only DaemonSet and StatefulSet pods have this label.
COLLECTOR = Collector(PODS, "v1", decode_pod, query={"labelSelector": REVISION_LABEL})
