"""FailedCreate events: the only trace of why a DaemonSet's pod was never created."""

from datetime import datetime
from typing import NamedTuple

from msgspec import Raw, Struct

from kubelapse.kube.api import decode
from kubelapse.kube.api_types import Metadata, Owner, moment
from kubelapse.kube.collector import Collector
from kubelapse.model.causes import Refused
from kubelapse.model.cluster_messages import refusal
from kubelapse.model.records import Record, Resource


class FailedCreate(NamedTuple):
    # The DaemonSet's uid.
    owner: str
    time: int
    cause: Refused


FAILED_CREATE_EVENTS: Resource[FailedCreate] = Resource("failed creates", "", "Event", "events")


class _Event(Struct):
    metadata: Metadata
    involvedObject: Owner
    message: str = ""
    lastTimestamp: datetime | None = None


def decode_event(raw: Raw) -> Record[FailedCreate]:
    event = decode(raw, _Event)
    time = moment(event.lastTimestamp or event.metadata.creationTimestamp) or 0
    return event.metadata.record(FailedCreate(event.involvedObject.uid, time, refusal(event.message)))


COLLECTOR = Collector(
    FAILED_CREATE_EVENTS,
    "v1",
    decode_event,
    query={"fieldSelector": "reason=FailedCreate,involvedObject.kind=DaemonSet"},
)
