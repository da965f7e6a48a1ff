"""Nodes. Nothing that a heartbeat changes is read."""

from datetime import datetime
from typing import NamedTuple

from msgspec import Raw, Struct, field

from kubelapse.base.json_text import to_json
from kubelapse.base.sharing import intern
from kubelapse.kube.api import decode
from kubelapse.kube.collector import Collector
from kubelapse.kube.objects.api_types import Condition, Metadata, moment
from kubelapse.model.causes.cluster_messages import kubelet_message
from kubelapse.model.datasets.node import NodeValues
from kubelapse.model.records import Record, Resource
from kubelapse.model.scheduling import Taint

_PRESSURES = ("DiskPressure", "MemoryPressure", "PIDPressure")


class NodeFacts(NamedTuple):
    labels: dict[str, str]
    taints: tuple[Taint, ...]
    # Why the kubelet itself reports Ready=False. None if the node is ready, or its kubelet is silent.
    kubelet_message: str | None = None
    # Only while it is being deleted.
    finalizers: tuple[str, ...] = ()
    # As JSON.
    allocatable: bytes = b"{}"
    # By the cluster's clock.
    unready_since: int | None = None
    created: int = 0


NodeRecord = Record[NodeValues, NodeFacts]
# Held in memory. `derive/nodes.py` adds each node's certificate requests, and that is what is stored.
NODE_OBJECTS: Resource[NodeValues, NodeFacts] = Resource("node objects", "", "Node", "nodes")


class _Taint(Struct):
    key: str
    effect: str
    value: str = ""


class _Spec(Struct):
    taints: list[_Taint] | None = None
    unschedulable: bool = False


class _NodeInfo(Struct):
    kubeletVersion: str = ""


class _Condition(Condition):
    lastTransitionTime: datetime | None = None


class _Status(Struct):
    conditions: list[_Condition] | None = None
    allocatable: Raw = field(default_factory=lambda: Raw(b"{}"))
    nodeInfo: _NodeInfo = field(default_factory=_NodeInfo)


class _Node(Struct):
    metadata: Metadata
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)


def decode_node(raw: Raw) -> NodeRecord:
    node = decode(raw, _Node)
    metadata, conditions = node.metadata, node.status.conditions or ()
    ready = next((found for found in conditions if found.type == "Ready"), _Condition())
    taints = tuple(sorted(Taint(taint.key, taint.value, taint.effect) for taint in node.spec.taints or ()))
    pressures = (found.type for found in conditions if found.type in _PRESSURES and found.status == "True")
    values = NodeValues(
        ready=ready.status == "True",
        terminating=metadata.deletionTimestamp is not None,
        taints=to_json([str(taint) for taint in taints]),
        readyReason=None if ready.status == "True" else ready.reason,
        terminatingSince=moment(metadata.deletionTimestamp),
        certificateRequests=None,
        labels=metadata.labels_text,
        cordoned=node.spec.unschedulable,
        kubeletVersion=intern(node.status.nodeInfo.kubeletVersion) or None,
        pressure=", ".join(sorted(pressures)) or None,
    )
    labels = {intern(key): intern(value) for key, value in (metadata.labels or {}).items()}
    message = kubelet_message(ready.message or "") if ready.status == "False" else None
    finalizers = tuple(metadata.finalizers or ()) if values.terminating else ()
    since = None if values.ready else moment(ready.lastTransitionTime)
    created = moment(metadata.creationTimestamp) or 0
    facts = NodeFacts(labels, taints, message, finalizers, bytes(node.status.allocatable), since, created)
    return metadata.record_with_facts(values, facts)


COLLECTOR = Collector(NODE_OBJECTS, "v1", decode_node, namespaced=False)
