"""What keeps each node that is being removed, or drained, from going."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kubelapse.base.json_text import labels_from_json
from kubelapse.base.times import MINUTE
from kubelapse.collectors.disruption_budgets import BUDGETS
from kubelapse.collectors.nodes import NodeFacts, NodeRecord
from kubelapse.collectors.pods import POD_OBJECTS, Pod
from kubelapse.derive.nodes import NODE_RESOURCE, node_cause
from kubelapse.derive.notes import Notes
from kubelapse.derive.owners import Owners
from kubelapse.derive.pods import DEPARTURES
from kubelapse.model.causes.causes import (
    AnnotationHolds,
    BudgetHolds,
    BudgetsOverlap,
    FinalizerHolds,
    Hold,
    NodeBeingRemoved,
)
from kubelapse.model.datasets.node import NodeValues
from kubelapse.model.pipeline.changes import CLOCK, Change, ChangeSet, Put, Remove, Write, datasets_of
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record, Resource


class Drain(NamedTuple):
    # A node's finalizer waits for its pods, so it comes last.
    holds: tuple[Hold, ...] = ()
    knows_budgets: bool = True


# Under the uid of each node that is being removed, or that a drain has left with pods which it cannot evict.
DRAINS: Resource[Drain] = Resource("drains", "", "", "")


class DrainWatcher:
    """Looks through the pods at most once for each commit, and only while a node is leaving or cordoned."""

    reads = datasets_of(NODE_RESOURCE, POD_OBJECTS, DEPARTURES, BUDGETS) | {CLOCK}

    def __init__(self, state: ClusterView, owners: Owners, notes: Notes) -> None:
        self._state = state
        self._owners = owners
        self._undisturbed = notes.undisturbed
        # By the node's name.
        self._leaving: dict[str, NodeRecord] = {}
        self._is_due = False

    def derive(self, changes: ChangeSet) -> list[Write]:
        self._undisturbed.difference_update(
            change.record.name for change in changes.of(DEPARTURES) if change.after
        )
        writes: list[Write] = [write for node in changes.of(NODE_RESOURCE) for write in self._note_node(node)]
        for name in self._state.records(DEPARTURES) if CLOCK in changes.by_dataset else ():
            if not self._has_just_lost_a_pod(name):
                writes.append(Remove(DEPARTURES, name))
        if not self._leaving:
            return writes
        self._is_due |= bool(changes.resynced or changes.of(BUDGETS)) or any(
            change.record.values.node in self._leaving for change in changes.of(POD_OBJECTS)
        )
        if self._is_due and CLOCK in changes.by_dataset:
            self._is_due = False
            pods = defaultdict(list)
            for record in self._state.records(POD_OBJECTS).values():
                if record.values.node in self._leaving:
                    pods[record.values.node].append(record)
            for name, node in self._leaving.items():
                drain = self._drain(node, pods[name])
                writes.append(
                    Put(DRAINS, Record(node.uid, "", name, drain)) if drain else Remove(DRAINS, node.uid)
                )
        return writes

    def _note_node(self, change: Change[NodeValues, NodeFacts]) -> Iterator[Remove]:
        before, after, name = change.before, change.after, change.record.name
        if not (after and after.values.cordoned):
            self._undisturbed.discard(name)
        elif before and not (before.values.cordoned or change.after_gap or self._has_just_lost_a_pod(name)):
            self._undisturbed.add(name)
        if after and (after.values.cordoned or _is_being_removed(after)):
            self._leaving[name], self._is_due = after, True
        elif self._leaving.pop(name, None):
            yield Remove(DRAINS, change.record.uid)

    def _has_just_lost_a_pod(self, node: str) -> bool:
        """One poll can show the cordon and the evictions, in either order."""
        last = self._state.records(DEPARTURES).get(node)
        return last is not None and self._state.now - last.values < MINUTE

    def _drain(self, node: NodeRecord, pods: Sequence[Record[Pod]]) -> Drain | None:
        by_pod = [
            (pod, list(self._holds(pod))) for pod in sorted(pods, key=lambda pod: (pod.namespace, pod.name))
        ]
        holds = sorted(
            (hold for _, own in by_pod for hold in own), key=lambda hold: isinstance(hold, FinalizerHolds)
        )
        if not _is_being_removed(node):
            # `kubectl drain` leaves no mark but the cordon, and takes no notice of Karpenter's annotation.
            holds = [hold for hold in holds if not isinstance(hold, AnnotationHolds)]
            is_done_but_for_those = all(own or not _is_evictable(pod.values) for pod, own in by_pod)
            is_stuck = holds and is_done_but_for_those and node.name not in self._undisturbed
            return Drain(tuple(holds)) if is_stuck else None
        knows = not any(
            self._state.is_forbidden(BUDGETS, pod.namespace) for pod in pods if _is_evictable(pod.values)
        )
        return Drain((*holds, *map(FinalizerHolds, node.facts.finalizers)), knows)

    def _holds(self, pod: Record[Pod]) -> Iterator[Hold]:
        path = f"{pod.namespace}/{pod.name}"
        yield from (FinalizerHolds(finalizer, path) for finalizer in pod.values.status.ending.finalizers)
        if not _is_evictable(pod.values):
            return
        if pod.values.origin.may_not_be_disrupted:
            yield AnnotationHolds(path)
        labels, ownership = labels_from_json(pod.values.origin.labels), self._owners.of(pod)
        owner = ownership.workload if ownership else None
        workload = str(self._state.workload(owner.resource, owner.record)) if owner else None
        budgets = {
            f"{budget.namespace}/{budget.name}": budget.values.is_spent
            for budget in self._state.records(BUDGETS).values()
            if budget.namespace == pod.namespace
            if all(term.matches(labels) for term in budget.values.selector)
        }
        if len(budgets) > 1:
            yield BudgetsOverlap(tuple(sorted(budgets)), pod.name, workload)
        else:
            yield from (
                BudgetHolds(name, pod.name, workload) for name, is_spent in budgets.items() if is_spent
            )


def _is_being_removed(node: NodeRecord) -> bool:
    return isinstance(node_cause(node), NodeBeingRemoved)


def _is_evictable(pod: Pod) -> bool:
    """The eviction API lets the others go whatever a budget says, and a drain leaves a DaemonSet's alone."""
    return not (
        pod.status.ending.deadline
        or pod.status.ending.is_finished
        or pod.origin.is_daemonset
        or pod.origin.is_static
    )
