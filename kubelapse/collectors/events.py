"""The Warning events that are the only trace of why a pod was not created, or does not start or get ready."""

from datetime import datetime
from typing import NamedTuple

from msgspec import Raw, Struct

from kubelapse.kube.api import decode
from kubelapse.kube.collector import Collector
from kubelapse.kube.objects.api_types import Metadata, moment
from kubelapse.model.causes.causes import ProbeFailing, Refused, Stated
from kubelapse.model.causes.cluster_messages import mount_failure, probe_failure
from kubelapse.model.causes.refusals import refusal
from kubelapse.model.causes.start_failures import sandbox_failure
from kubelapse.model.records import Record, Resource

START_FAILURES = ("FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox")


class FailedCreate(NamedTuple):
    # The DaemonSet's or StatefulSet's uid. Other workloads have a condition for this.
    owner: str
    time: int
    cause: Refused


class PodWarning(NamedTuple):
    # The pod's uid.
    pod: str
    time: int
    cause: ProbeFailing | Stated


WARNINGS: Resource[FailedCreate | PodWarning] = Resource("warnings", "", "Event", "events")


class _About(Struct):
    kind: str = ""
    uid: str = ""
    # Such as spec.containers{main}.
    fieldPath: str = ""


class _Event(Struct):
    metadata: Metadata
    involvedObject: _About
    reason: str = ""
    message: str = ""
    lastTimestamp: datetime | None = None


def decode_event(raw: Raw) -> Record[FailedCreate | PodWarning] | None:
    event = decode(raw, _Event)
    about, time = event.involvedObject, moment(event.lastTimestamp or event.metadata.creationTimestamp) or 0
    if event.reason == "FailedCreate" and about.kind in ("DaemonSet", "StatefulSet"):
        return event.metadata.record(FailedCreate(about.uid, time, refusal(event.message)))
    if about.kind == "Pod" and (cause := _of_pod(event)):
        return event.metadata.record(PodWarning(about.uid, time, cause))
    return None


def _of_pod(event: _Event) -> ProbeFailing | Stated | None:
    if event.reason == "Unhealthy":
        return probe_failure(
            event.message, event.involvedObject.fieldPath.partition("{")[2].removesuffix("}")
        )
    if event.reason in START_FAILURES:
        safe_part = sandbox_failure if event.reason == "FailedCreatePodSandBox" else mount_failure
        return Stated(event.reason, safe_part(event.message))
    return None


COLLECTOR = Collector(WARNINGS, "v1", decode_event, query={"fieldSelector": "type=Warning"})
