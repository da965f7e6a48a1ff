"""The `rollouts` dataset, from consecutive states of a DaemonSet, Deployment or StatefulSet."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from kubelapse.collectors.daemonsets import DAEMONSET_RESOURCE
from kubelapse.derive.faults import FAULTS, nodes_blocking_rollout
from kubelapse.derive.templates import Templates
from kubelapse.model.datasets.daemonset import DaemonSetValues
from kubelapse.model.datasets.rollout import ROLLOUTS, Outcome, RolloutValues
from kubelapse.model.datasets.scale import ScaleValues
from kubelapse.model.families import WORKLOAD_DATASETS
from kubelapse.model.pipeline.changes import Change, ChangeSet, Put, Remove, Write, datasets_of
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record, Resource
from kubelapse.model.replicas import WorkloadValues, updated_replicas
from kubelapse.model.rows import Row

_KINDS = ("DaemonSet", "Deployment", "StatefulSet")
_MOST_RECENT = 3


class CurrentRollout(NamedTuple):
    # The workload's generation when the rollout began.
    generation: int
    is_rollback: bool

    def attempt(self, values: WorkloadValues) -> int:
        """Changes when the counters start over: with the template, and once the controller has seen it."""
        return self.generation if (values.observedGeneration or 0) >= self.generation else -self.generation


# Under each workload's uid: its rollout, while that should be moving. A paused or OnDelete one should not.
CURRENT_ROLLOUTS: Resource[CurrentRollout] = Resource("current rollouts", "", "", "")


# Under each workload's name, as `str` gives it: its last few rollouts by uid, for incidents to mention.
RECENT_ROLLOUTS: Resource[Mapping[str, RolloutValues]] = Resource("recent rollouts", "", "", "")


def current_rollout(state: ClusterView, uid: str) -> CurrentRollout | None:
    record = state.records(CURRENT_ROLLOUTS).get(uid)
    return record.values if record else None


class RolloutTracker:
    reads = datasets_of(*WORKLOAD_DATASETS, FAULTS)

    def __init__(
        self, state: ClusterView, templates: Templates, stored: Iterable[Row[RolloutValues]]
    ) -> None:
        """`stored` are recent rows of earlier runs."""
        self._state = state
        self._templates = templates
        self._recent: dict[str, dict[str, RolloutValues]] = defaultdict(dict)
        alive = {
            uid
            for dataset in WORKLOAD_DATASETS
            for resource in state.resources(dataset)
            for uid in state.records(resource)
        }
        self._unwritten = [
            self._remember(str(row.workload), row.uid, row.values)
            for row in stored
            if row.values and row.uid.partition("/")[0] in alive
        ]
        # By the workload's uid.
        self._current = {
            uid.partition("/")[0]: record
            for resource in state.resources(ROLLOUTS)
            for uid, record in state.records(resource).items()
        }

    def derive(self, changes: ChangeSet) -> list[Write]:
        writes, self._unwritten = self._unwritten, []
        for dataset in WORKLOAD_DATASETS:
            for change in changes.of(dataset):
                if change.resource.group == "apps" and change.resource.kind in _KINDS:
                    writes += self._follow(change)
        for faults in changes.of(FAULTS):
            uid = faults.record.uid
            if uid in self._current and (daemonset := self._state.records(DAEMONSET_RESOURCE).get(uid)):
                writes += self._follow(Change(DAEMONSET_RESOURCE, daemonset, daemonset, after_gap=False))
        return writes

    def _follow(self, change: Change[WorkloadValues]) -> list[Write]:
        resource, before, after, uid = change.resource, change.before, change.after, change.record.uid
        current = self._current.pop(uid, None)
        continued, begun = _advance(
            resource.kind,
            current.values if current else None,
            before.values if before else None,
            after.values if after else None,
            None if change.after_gap else self._state.now,
        )
        rollouts = [replace(current, values=continued)] if current and continued else []
        if after and begun:
            if before and begun.templateBefore:
                begun = self._templates.with_changes(begun, before, after)
            rollouts.append(Record(f"{uid}/{after.values.generation}", after.namespace, after.name, begun))
        if after and not rollouts:
            return []
        name = str(self._state.workload(resource, change.record))
        # Another workload of this name must not inherit its rollouts.
        had_rollouts = after is None and self._recent.pop(name, None) is not None
        forgotten: list[Write] = [Remove(RECENT_ROLLOUTS, name)] if had_rollouts else []
        if not rollouts:
            return forgotten
        last = rollouts[-1]
        if (
            after
            and last.values.outcome == Outcome.PROGRESSING
            and self._is_blocked(after, None if begun else current)
        ):
            last = rollouts[-1] = replace(last, values=last.values._replace(outcome=Outcome.STALLED.value))
        writes: list[Write] = [Put(resource._replace(dataset=ROLLOUTS.name), rollout) for rollout in rollouts]
        writes += (
            (self._remember(name, rollout.uid, rollout.values) for rollout in rollouts)
            if after
            else forgotten
        )
        if not last.values.is_over:
            self._current[uid] = last
        if last.values.is_over or last.values.outcome == Outcome.WAITING:
            return [*writes, Remove(CURRENT_ROLLOUTS, uid)]
        moving = CurrentRollout(int(last.uid.partition("/")[2]), bool(last.values.isRollback))
        return [*writes, Put(CURRENT_ROLLOUTS, Record(uid, last.namespace, last.name, moving))]

    def _remember(self, workload: str, uid: str, rollout: RolloutValues) -> Write:
        recent = self._recent[workload] = dict(
            list((self._recent[workload] | {uid: rollout}).items())[-_MOST_RECENT:]
        )
        return Put(RECENT_ROLLOUTS, Record(workload, "", "", recent))

    def _is_blocked(self, workload: Record[WorkloadValues], before: Record[RolloutValues] | None) -> bool:
        """Whether a DaemonSet's rollout waits for nodes. Until its nodes are known, it stays as it was."""
        if not isinstance(workload.values, DaemonSetValues):
            return False
        if faults := self._state.records(FAULTS).get(workload.uid):
            return bool(nodes_blocking_rollout(workload.values, faults.values))
        return before is not None and before.values.outcome == Outcome.STALLED


def _advance(
    kind: str,
    current: RolloutValues | None,
    before: WorkloadValues | None,
    after: WorkloadValues | None,
    now: int | None,
) -> tuple[RolloutValues | None, RolloutValues | None]:
    """What becomes of the current rollout, and a new one if it begins. `now` is None just after a gap."""
    if after is None:
        return current and current._replace(outcome=Outcome.DELETED.value, ended=now), None
    # A server upgrade can change how a template is written, but not the generation.
    if before and before.template != after.template and before.generation != after.generation:
        ending = (
            Outcome.ROLLED_BACK
            if current and current.templateBefore == after.template
            else Outcome.SUPERSEDED
        )
        new = RolloutValues(
            now,
            None,
            before.images,
            after.images,
            "",
            before.template,
            after.labels,
            ending is Outcome.ROLLED_BACK,
        )
        return current and current._replace(outcome=ending.value, ended=now), _judged(
            kind, new, before, after, now
        )
    if current:
        return _judged(kind, current, before, after, now), None
    if before is None and _has_old_pods(after):
        return None, _judged(
            kind, RolloutValues(None, None, None, after.images, "", None, after.labels), None, after, now
        )
    return None, None


def _judged(
    kind: str, rollout: RolloutValues, before: WorkloadValues | None, values: WorkloadValues, now: int | None
) -> RolloutValues:
    if is_done(kind, values):
        return rollout._replace(outcome=Outcome.COMPLETE.value, ended=now)
    outcome = Outcome.PROGRESSING
    if values.updateStrategy == "OnDelete" or (isinstance(values, ScaleValues) and values.paused):
        outcome = Outcome.WAITING
    elif _timeout(values) and (
        # A new rollout inherits the condition from the one before it, until it has made progress.
        rollout.outcome == Outcome.STALLED or (is_seen(values) and _timeout(values) != _timeout(before))
    ):
        outcome = Outcome.STALLED
    return rollout._replace(outcome=outcome.value)


def _timeout(values: WorkloadValues | None) -> tuple[str | None, ...]:
    """What tells one missed progress deadline from another. Empty if it has missed none."""
    if isinstance(values, ScaleValues) and values.progressing == "False":
        return values.progressingReason, values.progressingMessage
    return ()


def is_seen(values: WorkloadValues) -> bool:
    return (values.observedGeneration or 0) >= (values.generation or 0)


def _has_old_pods(values: WorkloadValues) -> bool:
    if (values.generation or 0) < 2:
        return False
    if isinstance(values, DaemonSetValues):
        return updated_replicas(values) < values.currentNumberScheduled
    return updated_replicas(values) < (values.statusReplicas or 0) - (values.partition or 0)


def is_done(kind: str, values: WorkloadValues) -> bool:
    """Whether the rollout has finished, by the same test as `kubectl rollout status`."""
    if not is_seen(values):
        return False
    if isinstance(values, DaemonSetValues):
        return min(updated_replicas(values), values.numberAvailable) >= values.desiredNumberScheduled
    wanted = values.specReplicas or 0
    if kind == "StatefulSet":
        return (values.readyReplicas or 0) >= wanted and updated_replicas(values) >= wanted - (
            values.partition or 0
        )
    return (
        max(wanted, values.statusReplicas or 0) <= updated_replicas(values) <= (values.availableReplicas or 0)
    )
