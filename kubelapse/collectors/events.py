"""The Warning events that alone say why a pod was not created, has no volume, or does not start."""

import re
from datetime import datetime
from typing import NamedTuple

from msgspec import Raw, Struct

from kubelapse.kube.api import decode
from kubelapse.kube.collector import Collector
from kubelapse.kube.objects.api_types import Metadata, moment
from kubelapse.model.causes import root_causes as roots
from kubelapse.model.causes.causes import ContainerWaiting, ProbeFailing, Refused, Stated
from kubelapse.model.causes.cluster_messages import mount_failure, probe_failure
from kubelapse.model.causes.refusals import refusal
from kubelapse.model.causes.root_causes import RootCause
from kubelapse.model.causes.start_failures import provisioning_failure, pull_failure, sandbox_failure
from kubelapse.model.records import Record, Resource

START_FAILURES = ("FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox")
_NO_CLASS = re.compile(r'storageclass.storage.k8s.io "([a-z0-9.-]{1,253})" not found')
_CLASS = re.compile(r'with StorageClass "([a-z0-9.-]{1,253})"')
_REFUSED_CLAIM = re.compile(r"ephemeral volume \S{1,63}: create PVC ([a-z0-9.-]{1,253}): ")


class FailedCreate(NamedTuple):
    # The workload's or Job's uid. Deployments and ReplicaSets have a condition for this.
    owner: str
    time: int
    cause: Refused


class PodWarning(NamedTuple):
    # The pod's uid.
    pod: str
    time: int
    cause: ProbeFailing | ContainerWaiting | Stated


class ClaimWarning(NamedTuple):
    claim: str
    # Empty if the claim was refused, and so has none.
    uid: str
    time: int
    root: RootCause
    names: tuple[str, ...]


Warned = FailedCreate | PodWarning | ClaimWarning

WARNINGS: Resource[Warned] = Resource("warnings", "", "Event", "events")


class _About(Struct):
    kind: str = ""
    name: str = ""
    uid: str = ""
    # Such as spec.containers{main}.
    fieldPath: str = ""


class _Event(Struct):
    metadata: Metadata
    involvedObject: _About
    reason: str = ""
    message: str = ""
    lastTimestamp: datetime | None = None


def decode_event(raw: Raw) -> Record[Warned] | None:
    event = decode(raw, _Event)
    about, time = event.involvedObject, moment(event.lastTimestamp or event.metadata.creationTimestamp) or 0
    if event.reason == "FailedCreate" and about.kind in ("DaemonSet", "StatefulSet", "Job", "CronJob"):
        return event.metadata.record(FailedCreate(about.uid, time, refusal(event.message)))
    if about.kind == "Pod" and (cause := _of_pod(event)):
        return event.metadata.record(PodWarning(about.uid, time, cause))
    if event.reason == "ProvisioningFailed" and (found := _of_provisioning(event.message)):
        return event.metadata.record(ClaimWarning(about.name, about.uid, time, *found))
    if event.reason == "FailedBinding" and (refused := _REFUSED_CLAIM.match(event.message)):
        names = (refusal(event.message[refused.end() :]).message,)
        return event.metadata.record(ClaimWarning(refused[1], "", time, roots.CLAIM_REFUSED, names))
    return None


def _of_provisioning(message: str) -> tuple[RootCause, tuple[str, ...]] | None:
    """The volume controller also sends this event for a class that is not meant to provision."""
    if absent := _NO_CLASS.match(message):
        return roots.NO_CLASS, (absent[1],)
    named = _CLASS.search(message[:1000])
    return (roots.PROVISIONER_FAILS, (named[1], provisioning_failure(message))) if named else None


def _of_pod(event: _Event) -> ProbeFailing | ContainerWaiting | Stated | None:
    container = event.involvedObject.fieldPath.partition("{")[2].removesuffix("}")
    if event.reason == "Unhealthy":
        return probe_failure(event.message, container)
    if event.reason == "Failed" and "Failed to pull image" in event.message[:100]:
        return ContainerWaiting("ErrImagePull", container, "", "", root=pull_failure(event.message))
    if event.reason in START_FAILURES:
        safe_part = sandbox_failure if event.reason == "FailedCreatePodSandBox" else mount_failure
        return Stated(event.reason, safe_part(event.message))
    return None


COLLECTOR = Collector(WARNINGS, "v1", decode_event, query={"fieldSelector": "type=Warning"})
