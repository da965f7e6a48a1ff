"""A node is not ready, is under pressure or keeps flapping."""

from collections.abc import Iterator

from kubelapse.base.times import MINUTE
from kubelapse.derive.node_troubles import NODE_TROUBLES, NodeTrouble
from kubelapse.incidents.rule import Rule, check
from kubelapse.incidents.signal import Signal
from kubelapse.model.causes.causes import PodLacking, Stated, Worded
from kubelapse.model.datasets.incident import Severity
from kubelapse.model.datasets.node import NODES
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record
from kubelapse.model.workload import Workload

_FLAPPING, _FEWEST_DROPS = "Flapping", 3
# Each one's words in a title, its cause and its advice.
_WORDS = {
    "DiskPressure": (
        "disk pressure",
        "the kubelet is short of disk space or inodes (DiskPressure), and evicts pods",
        "Find what fills the disk, or give the node a larger one.",
    ),
    "MemoryPressure": (
        "memory pressure",
        "the kubelet is short of memory (MemoryPressure), and evicts pods",
        "Find the pods that use more memory than they request.",
    ),
    "PIDPressure": (
        "too many processes",
        "the kubelet is short of process ids (PIDPressure), and evicts pods",
        "Find the pod that starts too many processes.",
    ),
    _FLAPPING: (
        "flapping",
        "the node keeps going from ready to not ready and back",
        "Check the kubelet's log, the node's load and its network.",
    ),
}


def _worded(reason: str, node: str) -> Worded:
    brief, words, advice = _WORDS[reason]
    return Worded(
        words, advice, reason, (Stated(reason, words, brief),), arguments=("describe", "node", node)
    )


def _unhealthy(record: Record[NodeTrouble], _: Workload, __: ClusterView) -> Iterator[Signal]:
    down, since, pressure, drops, first_drop = record.values
    node, basis = record.name, NODES.name
    if down:
        group = f"not ready {down.message or ''}"
        yield Signal(PodLacking(down), None, node=node, group=group, basis=basis, since=since)
    for reason in pressure.split(", ") if pressure else ():
        yield Signal(_worded(reason, node), None, node=node, group=reason, slot=reason, basis=basis)
    if drops:
        yield Signal(
            _worded(_FLAPPING, node),
            None,
            node=node,
            group=_FLAPPING,
            slot=_FLAPPING,
            occurrence=max(drops, _FEWEST_DROPS - 1),
            basis=basis,
            since=first_drop,
        )


RULE = Rule(
    type="node_unhealthy",
    hold=15 * MINUTE,
    severity=Severity.WARNING,
    predicate="{is} unhealthy",
    brief="unhealthy node",
    is_about_place=True,
    leaves_nodes_to_workloads=True,
    raised_when="A node is not ready, under pressure or flapping, and no workload's incident names it",
    one_for_each="Cause",
    checks=(check(NODE_TROUBLES, _unhealthy),),
    allows_breaks=True,
)
