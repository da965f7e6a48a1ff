"""Finds the DaemonSets that the settings require and that do not exist."""

from collections.abc import Iterable, Mapping, Sequence

from kubelapse.collectors.daemonsets import DAEMONSET_RESOURCE
from kubelapse.derive.nodes import NODE_RESOURCE, node_cause
from kubelapse.model.pipeline.changes import CLOCK, ChangeSet, Put, Remove, Write, datasets_of
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.pipeline.policy import RequiredDaemonSet
from kubelapse.model.records import Record, Resource
from kubelapse.model.rows import Event, Row

# One record for each requirement that is not met: by node name, since when that node has been without.
ABSENT_DAEMONSETS: Resource[Mapping[str, int]] = Resource(
    "absent daemonsets", "apps", "DaemonSet", "daemonsets"
)


class AbsenceFinder:
    reads = datasets_of(DAEMONSET_RESOURCE, NODE_RESOURCE) | {CLOCK}

    def __init__(
        self,
        state: ClusterView,
        required: Sequence[RequiredDaemonSet],
        known_since: int,
        recent: Iterable[Row],
    ) -> None:
        """`recent` has the DaemonSets' stored rows from `known_since` on, which show when one was deleted."""
        self._state = state
        self._required = required
        self._last_existed = {(rule.namespace, rule.name): known_since for rule in required}
        self._is_due = True
        for row in recent:
            if row.event is Event.DELETED:
                self._note_deletion(row.workload.namespace, row.workload.name, row.time)

    def derive(self, changes: ChangeSet) -> list[Write]:
        self._is_due |= bool(changes.of(NODE_RESOURCE))
        for change in changes.of(DAEMONSET_RESOURCE):
            self._is_due |= not (change.before and change.after)
            if not change.after:
                self._note_deletion(change.record.namespace, change.record.name, self._state.now)
        if not (self._is_due and CLOCK in changes.by_dataset and self._state.observed(NODE_RESOURCE)):
            return []
        self._is_due = False
        writes: list[Write] = []
        for number, rule in enumerate(self._required):
            if not (observed := self._state.observed(DAEMONSET_RESOURCE, rule.namespace)):
                self._is_due = True
            elif any(map(rule.is_about, self._state.records(DAEMONSET_RESOURCE).values())):
                writes.append(Remove(ABSENT_DAEMONSETS, str(number)))
            else:
                nodes = self._nodes_without(
                    rule, max(observed.start, self._last_existed[rule.namespace, rule.name])
                )
                writes.append(Put(ABSENT_DAEMONSETS, Record(str(number), rule.namespace, rule.name, nodes)))
        return writes

    def _note_deletion(self, namespace: str, name: str, time: int) -> None:
        if (namespace, name) in self._last_existed:
            self._last_existed[namespace, name] = time

    def _nodes_without(self, rule: RequiredDaemonSet, since: int) -> dict[str, int]:
        return {
            node.name: max(since, self._state.unchanged_since(NODE_RESOURCE, node.uid))
            for node in self._state.records(NODE_RESOURCE).values()
            if not node_cause(node) and rule.selects(node.facts.labels)
        }
