"""FailedCreate events: the only trace of why a DaemonSet's pod was never created."""

from datetime import datetime
from typing import ClassVar

from msgspec import Raw, Struct

from kubelapse.analysis.messages import refusal
from kubelapse.collectors.api import Query, decode
from kubelapse.collectors.collector import Collector
from kubelapse.collectors.shapes import Metadata, Owner, moment
from kubelapse.model.facts import Refusal
from kubelapse.model.observations import UNSTORED, Record


class _Event(Struct):
    metadata: Metadata
    involvedObject: Owner
    message: str = ""
    lastTimestamp: datetime | None = None


class Refusals(Collector):
    dataset = UNSTORED
    query: ClassVar[Query] = {"fieldSelector": "reason=FailedCreate,involvedObject.kind=DaemonSet"}

    def read(self, raw: Raw) -> Record:
        event = decode(raw, _Event)
        time = moment(event.lastTimestamp or event.metadata.creationTimestamp) or 0
        return event.metadata.record(Refusal(event.involvedObject.uid, time, refusal(event.message)))
