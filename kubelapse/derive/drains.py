"""What keeps each node that is being removed from going."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kubelapse.collectors.disruption_budgets import SPENT_BUDGETS
from kubelapse.collectors.nodes import NodeRecord
from kubelapse.collectors.pods import POD_OBJECTS, Pod
from kubelapse.derive.nodes import NODE_RESOURCE, node_cause
from kubelapse.derive.owners import Owners
from kubelapse.model.causes import BudgetHolds, FinalizerHolds, NodeBeingRemoved
from kubelapse.model.changes import CLOCK, ChangeSet, Put, Remove, Write, datasets_of
from kubelapse.model.cluster_view import ClusterView
from kubelapse.model.fields import labels_from_json
from kubelapse.model.records import Record, Resource


class Drain(NamedTuple):
    # A node's finalizer waits for its pods, so it comes last.
    holds: tuple[BudgetHolds | FinalizerHolds, ...] = ()
    knows_budgets: bool = True


# Under the uid of each node that is being removed.
DRAINS: Resource[Drain] = Resource("drains", "", "", "")


class DrainWatcher:
    """Looks through the pods at most once for each commit, and only while a node is being removed."""

    reads = datasets_of(NODE_RESOURCE, POD_OBJECTS, SPENT_BUDGETS) | {CLOCK}

    def __init__(self, state: ClusterView, owners: Owners) -> None:
        self._state = state
        self._owners = owners
        self._leaving: dict[str, NodeRecord] = {}
        self._is_due = False

    def derive(self, changes: ChangeSet) -> list[Write]:
        writes: list[Write] = []
        for change in changes.of(NODE_RESOURCE):
            if change.after and isinstance(node_cause(change.after), NodeBeingRemoved):
                self._leaving[change.after.name], self._is_due = change.after, True
            elif self._leaving.pop(change.record.name, None):
                writes.append(Remove(DRAINS, change.record.uid))
        if not self._leaving:
            return writes
        self._is_due |= bool(changes.resynced or changes.of(SPENT_BUDGETS)) or any(
            change.record.values.node in self._leaving for change in changes.of(POD_OBJECTS)
        )
        if self._is_due and CLOCK in changes.by_dataset:
            self._is_due = False
            pods = defaultdict(list)
            for pod in self._state.records(POD_OBJECTS).values():
                if pod.values.node in self._leaving:
                    pods[pod.values.node].append(pod)
            writes += (
                Put(DRAINS, Record(node.uid, "", name, self._drain(node, pods[name])))
                for name, node in self._leaving.items()
            )
        return writes

    def _drain(self, node: NodeRecord, pods: Sequence[Record[Pod]]) -> Drain:
        holds = [
            hold
            for pod in sorted(pods, key=lambda pod: (pod.namespace, pod.name))
            for hold in self._holds(pod)
        ]
        holds.sort(key=lambda hold: isinstance(hold, FinalizerHolds))
        knows = not any(
            self._state.is_forbidden(SPENT_BUDGETS, pod.namespace)
            for pod in pods
            if not pod.values.origin.is_daemonset
        )
        return Drain((*holds, *map(FinalizerHolds, node.facts.finalizers)), knows)

    def _holds(self, pod: Record[Pod]) -> Iterator[BudgetHolds | FinalizerHolds]:
        path = f"{pod.namespace}/{pod.name}"
        yield from (FinalizerHolds(finalizer, path) for finalizer in pod.values.ending.finalizers)
        # The eviction API lets these go whatever a budget says, and a drain leaves a DaemonSet's pods alone.
        if pod.values.ending.deadline or pod.values.ending.is_finished or pod.values.origin.is_daemonset:
            return
        labels, ownership = labels_from_json(pod.values.origin.labels), self._owners.of(pod)
        owner = ownership.workload if ownership else None
        workload = str(self._state.workload(owner.resource, owner.record)) if owner else None
        for budget in self._state.records(SPENT_BUDGETS).values():
            if budget.namespace == pod.namespace and all(term.matches(labels) for term in budget.values):
                yield BudgetHolds(f"{budget.namespace}/{budget.name}", pod.name, workload)
