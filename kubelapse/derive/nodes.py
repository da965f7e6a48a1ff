"""The `nodes` dataset: each node, with its kubelet's waiting certificate requests."""

from collections import defaultdict
from functools import lru_cache

from msgspec.structs import replace

from kubelapse.base.json_text import labels_from_json, to_json
from kubelapse.collectors.certificate_requests import CERTIFICATE_REQUESTS
from kubelapse.collectors.nodes import NODE_OBJECTS, NodeFacts, NodeRecord
from kubelapse.derive.deriver import DerivedIntervals
from kubelapse.model.causes.causes import NodeBeingRemoved, NodeNotReady
from kubelapse.model.datasets.node import NODES, NodeValues, WaitingCertificate
from kubelapse.model.pipeline.changes import ChangeSet, Put, Remove, Replace, Write, datasets_of
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import ALL_NAMESPACES, Resource, Scope

_REMOVAL_TAINTS = (
    # The cluster autoscaler and Karpenter put these on a node before they drain it.
    *("ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption"),
    # These announce that a spot node is being taken back.
    *("aws-node-termination-handler/spot-itn", "cloud.google.com/impending-node-termination"),
)
_PLACE_LABELS = {
    "zone": ("topology.kubernetes.io/zone",),
    "pool": (
        "karpenter.sh/nodepool",
        "cloud.google.com/gke-nodepool",
        "eks.amazonaws.com/nodegroup",
        "kubernetes.azure.com/agentpool",
        "kops.k8s.io/instancegroup",
        "node-pool",
        "nodepool",
        "pool",
    ),
}

NODE_RESOURCE: Resource[NodeValues, NodeFacts] = NODE_OBJECTS._replace(dataset=NODES.name)


class NodeDeriver:
    reads = datasets_of(NODE_OBJECTS, CERTIFICATE_REQUESTS)

    def __init__(self, state: ClusterView) -> None:
        self._state = state
        self._intervals = DerivedIntervals(state, NODE_RESOURCE)
        # The `certificateRequests` field, by node name. None while requests cannot be read.
        self._requests: dict[str, str] | None = None

    def derive(self, changes: ChangeSet) -> list[Write]:
        nodes, before = self._state.records(NODE_OBJECTS), self._requests
        if changes.touches(datasets_of(CERTIFICATE_REQUESTS)):
            self._requests = self._waiting_requests()
        writes: list[Write] = []
        if changes.resynced:
            writes, beginning = self._intervals.follow(self._inputs())
            if beginning:
                complete = list(map(self._with_requests, nodes.values()))
                return [Replace(Scope(NODE_RESOURCE), complete, beginning[ALL_NAMESPACES])]
        if self._intervals.interval(ALL_NAMESPACES):
            changed = changes.of(NODE_OBJECTS)
            writes += (Remove(NODE_RESOURCE, change.record.uid) for change in changed if not change.after)
            present = (change.after for change in changed if change.after)
            due = present if before == self._requests else nodes.values()
            writes += (Put(NODE_RESOURCE, self._with_requests(node)) for node in due)
        return writes

    def _inputs(self) -> dict[str, int]:
        # Waiting for the requests keeps a start from writing each node twice.
        observed = self._state.has_answered(CERTIFICATE_REQUESTS) and self._state.observed(NODE_OBJECTS)
        return {ALL_NAMESPACES: observed.end} if observed else {}

    def _with_requests(self, node: NodeRecord) -> NodeRecord:
        text = None if self._requests is None else self._requests.get(node.name, "[]")
        return replace(node, values=node.values._replace(certificateRequests=text))

    def _waiting_requests(self) -> dict[str, str] | None:
        if not self._state.has_synced(CERTIFICATE_REQUESTS):
            return None
        by_node = defaultdict(set)
        for request in self._state.records(CERTIFICATE_REQUESTS).values():
            by_node[request.values.node].add((request.values.signer, request.values.state))
        return {
            node: to_json(
                [WaitingCertificate(signer=signer, state=state) for signer, state in sorted(waiting)]
            )
            for node, waiting in by_node.items()
        }


def node_cause(node: NodeRecord) -> NodeBeingRemoved | NodeNotReady | None:
    """What is wrong with the node itself, if anything is."""
    if node.values.terminating or any(taint.key in _REMOVAL_TAINTS for taint in node.facts.taints):
        return NodeBeingRemoved("NodeBeingRemoved", node.values.terminatingSince)
    return not_ready(node)


def not_ready(node: NodeRecord) -> NodeNotReady | None:
    if node.values.ready:
        return None
    places = _places(node.values.labels)
    return NodeNotReady("NodeNotReady", node.values.readyReason, node.facts.kubelet_message, places)


@lru_cache(maxsize=1024)
def _places(text: str) -> tuple[tuple[str, str], ...]:
    """A node's zone and pool, from its labels. It is asked for each of a failed node's pods."""
    labels = labels_from_json(text)
    found = ((kind, next(filter(None, map(labels.get, keys)), None)) for kind, keys in _PLACE_LABELS.items())
    return tuple((kind, name) for kind, name in found if name)
