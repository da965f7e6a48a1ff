"""What is wrong with each node by itself, whatever runs on it."""

from typing import NamedTuple

from kubelapse.base.times import MINUTE
from kubelapse.collectors.nodes import NodeRecord
from kubelapse.derive.nodes import NODE_RESOURCE, node_cause
from kubelapse.derive.notes import Notes
from kubelapse.derive.timers import Timers
from kubelapse.model.causes.causes import NodeBeingRemoved, NodeNotReady, is_silent
from kubelapse.model.pipeline.changes import CLOCK, ChangeSet, Put, Remove, Write, datasets_of
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record, Resource

# A new node is not ready until its network agent runs. It may take this long.
_JOINING = 20 * MINUTE
# One that has stayed ready for this long is no longer flapping.
_SETTLED = 15 * MINUTE


class NodeTrouble(NamedTuple):
    not_ready: NodeNotReady | None
    since: int | None
    pressure: str | None
    # How often it has stopped being ready without settling in between, and when it first did.
    drops: int
    first_drop: int


# Under the uid of each node that has any.
NODE_TROUBLES: Resource[NodeTrouble] = Resource("node troubles", "", "", "")


class NodeExaminer:
    reads = datasets_of(NODE_RESOURCE) | {CLOCK}

    def __init__(self, state: ClusterView, notes: Notes) -> None:
        self._state, self._drops = state, notes.node_drops
        self._timers = Timers[tuple[str]]()

    def derive(self, changes: ChangeSet) -> list[Write]:
        now, nodes = self._state.now, self._state.records(NODE_RESOURCE)
        due = {uid for (uid,) in self._timers.pop_due(now)}
        for change in changes.of(NODE_RESOURCE):
            due.add(uid := change.record.uid)
            if (
                change.before
                and change.after
                and change.before.values.ready
                and not change.after.values.ready
            ):
                count, first, last = self._drops.get(uid, (0, now, now))
                self._drops[uid] = (count + 1, first, now) if now < last + _SETTLED else (1, now, now)
        writes: list[Write] = []
        for uid in due:
            if uid in self._drops and (
                uid not in nodes or self._has_come(self._drops[uid][2] + _SETTLED, uid)
            ):
                del self._drops[uid]
            trouble = self._trouble(nodes[uid]) if uid in nodes else None
            writes.append(
                Put(NODE_TROUBLES, Record(uid, "", nodes[uid].name, trouble))
                if trouble
                else Remove(NODE_TROUBLES, uid)
            )
        return writes

    def _has_come(self, time: int, uid: str) -> bool:
        """If not, the node is examined again then."""
        if time > self._state.now:
            self._timers.add(time, (uid,))
        return time <= self._state.now

    def _trouble(self, node: NodeRecord) -> NodeTrouble | None:
        cause, since, joined = node_cause(node), node.facts.unready_since, node.facts.created + _JOINING
        # Someone who cordons a node may restart it or fill its disk, but does not mean to lose it.
        if isinstance(cause, NodeBeingRemoved) or (node.values.cordoned and not is_silent(cause)):
            return None
        drops, first_drop, _ = self._drops.get(node.uid, (0, 0, 0))
        if cause and not (drops or is_silent(cause)) and (since or self._state.now) < joined:
            cause, since = cause if self._has_come(joined, node.uid) else None, joined
        # A silent kubelet's last word on pressure is out of date.
        pressure = None if is_silent(cause) else node.values.pressure
        return NodeTrouble(cause, since, pressure, drops, first_drop) if cause or pressure or drops else None
