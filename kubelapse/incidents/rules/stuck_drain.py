"""A node is deleted, tainted for removal or drained, and does not get rid of its pods."""

from collections.abc import Iterator

from msgspec.structs import replace

from kubelapse.base.times import MINUTE
from kubelapse.collectors.nodes import NodeRecord
from kubelapse.derive.diagnoses import DIAGNOSES, Diagnosis
from kubelapse.derive.drains import DRAINS, Drain
from kubelapse.derive.nodes import NODE_RESOURCE, node_cause
from kubelapse.incidents.daemonset_signals import node_signal
from kubelapse.incidents.rule import Rule, check
from kubelapse.incidents.signal import Signal
from kubelapse.model.causes.causes import DrainUnfinished, NodeBeingRemoved
from kubelapse.model.datasets.incident import Severity
from kubelapse.model.datasets.node import NODES
from kubelapse.model.datasets.placement import PlacementState
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record
from kubelapse.model.workload import Workload

_ALL_DRAINS = "drain"


def _node(record: NodeRecord, _: Workload, state: ClusterView) -> Iterator[Signal]:
    removal, found = node_cause(record), state.records(DRAINS).get(record.uid)
    if isinstance(removal, NodeBeingRemoved):
        cause = DrainUnfinished(removal, False, *(found.values if found else Drain()))
        yield Signal(cause, None, node=record.name, group=_ALL_DRAINS)
    elif found:
        # The node may have been cordoned long before the drain.
        cause = DrainUnfinished(None, False, *found.values)
        yield Signal(cause, None, node=record.name, group=_ALL_DRAINS, since=state.now)


def _daemonset(record: Record[Diagnosis], workload: Workload, _: ClusterView) -> Iterator[Signal]:
    """Adds the DaemonSets on such a node to its incident."""
    for node, fault in record.values.faults.items():
        if isinstance(fault.cause, NodeBeingRemoved):
            cause = DrainUnfinished(
                fault.cause, has_lost_pod=fault.placement.state == PlacementState.EXCLUDED
            )
            yield replace(node_signal(workload, node, fault, cause, _ALL_DRAINS), basis=NODES.name)


RULE = Rule(
    type="stuck_drain",
    hold=30 * MINUTE,
    severity=Severity.WARNING,
    predicate="{cannot} drain",
    brief="drain not finished",
    is_about_place=True,
    raised_when="A node is deleted or tainted for removal, and is still there. Or it is cordoned and "
    "drained but for pods that cannot be evicted",
    one_for_each="Cluster",
    checks=(check(NODE_RESOURCE, _node, follows=[DRAINS]), check(DIAGNOSES, _daemonset)),
)
