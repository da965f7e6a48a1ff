"""Nodes. Nothing that a heartbeat changes is read."""

from sys import intern

from msgspec import Raw, Struct, field

from kubelapse.collectors.api import decode
from kubelapse.collectors.collector import Collector
from kubelapse.collectors.shapes import Condition, Metadata, condition, moment
from kubelapse.model.facts import NodeFacts, Taint
from kubelapse.model.fields import to_json
from kubelapse.model.node import NODES, NodeValues
from kubelapse.model.observations import Record


class _Taint(Struct):
    key: str
    effect: str
    value: str = ""


class _Spec(Struct):
    taints: list[_Taint] | None = None


class _Status(Struct):
    conditions: list[Condition] | None = None


class _Node(Struct):
    metadata: Metadata
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)


class Nodes(Collector):
    dataset = NODES.name

    def read(self, raw: Raw) -> Record:
        node = decode(raw, _Node)
        metadata, ready = node.metadata, condition(node.status.conditions, "Ready")
        taints = tuple(sorted(Taint(one.key, one.value, one.effect) for one in node.spec.taints or ()))
        values = NodeValues(
            ready=ready.status == "True",
            terminating=metadata.deletionTimestamp is not None,
            taints=to_json([str(taint) for taint in taints]),
            readyReason=None if ready.status == "True" else ready.reason,
            terminatingSince=moment(metadata.deletionTimestamp),
            # The recorder fills this in.
            certificateRequests=None,
            labels=metadata.labels_text,
        )
        labels = {intern(key): intern(value) for key, value in (metadata.labels or {}).items()}
        return metadata.record(values, NodeFacts(labels, taints))
