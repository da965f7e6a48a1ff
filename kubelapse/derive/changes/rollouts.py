"""The `rollouts` dataset, from consecutive states of a DaemonSet, Deployment or StatefulSet."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, cast

from msgspec.structs import replace

from kubelapse.base.times import SECOND
from kubelapse.collectors.daemonsets import DAEMONSET_RESOURCE
from kubelapse.collectors.gitops import SYNCS
from kubelapse.collectors.past_templates import PAST_TEMPLATES
from kubelapse.derive.changes.progress import advance
from kubelapse.derive.changes.reconstruction import Reconstruction, Rollouts
from kubelapse.derive.changes.sources import ChangeCauses, marks_on, with_cause, with_release, with_revision
from kubelapse.derive.changes.templates import Templates
from kubelapse.derive.faults import FAULTS, nodes_blocking_rollout
from kubelapse.derive.notes import Notes
from kubelapse.kube.objects.release_marks import Marks
from kubelapse.model.datasets.daemonset import DaemonSetValues
from kubelapse.model.datasets.rollout import ROLLOUTS, Outcome, RolloutValues
from kubelapse.model.families import REPLICATED_DATASETS
from kubelapse.model.pipeline.changes import CLOCK, Change, ChangeSet, Put, Remove, Write, datasets_of
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record, Resource
from kubelapse.model.replicas import ReplicatedValues
from kubelapse.model.rows import Row

_KINDS = ("DaemonSet", "Deployment", "StatefulSet")
_MOST_RECENT = 3
# Argo CD's and Flux's objects are watched apart from the workloads, so their news can come this much later.
_SYNC_LAG = 10 * SECOND


class CurrentRollout(NamedTuple):
    # The workload's generation when the rollout began.
    generation: int
    is_rollback: bool
    started: int | None

    def attempt(self, values: ReplicatedValues) -> int:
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
    reads = datasets_of(*REPLICATED_DATASETS, FAULTS) | {SYNCS, PAST_TEMPLATES, CLOCK}

    def __init__(
        self, state: ClusterView, templates: Templates, notes: Notes, stored: Iterable[Row[RolloutValues]]
    ) -> None:
        """`stored` are recent rows of earlier runs."""
        self._state = state
        self._templates = templates
        self._causes, self._reconstruction = ChangeCauses(notes), Reconstruction(state)
        # By the workload's uid, its kind, and until when its rollout follows the synced revision.
        self._syncing: dict[str, tuple[Resource, int]] = {}
        # Those that came and went in a gap. Each is one row, which waits for its revision until that time.
        self._held: list[tuple[Put, Marks, int]] = []
        self._recent: dict[str, dict[str, RolloutValues]] = defaultdict(dict)
        alive = {
            uid
            for dataset in REPLICATED_DATASETS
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
        for dataset in REPLICATED_DATASETS:
            for change in changes.of(dataset):
                if change.resource.group == "apps" and change.resource.kind in _KINDS:
                    writes += self._follow(change)
        for faults in changes.of(FAULTS):
            uid = faults.record.uid
            if uid in self._current and (daemonset := self._state.records(DAEMONSET_RESOURCE).get(uid)):
                writes += self._follow(Change(DAEMONSET_RESOURCE, daemonset, daemonset, after_gap=False))
        if changes.resynced:
            writes += (
                write for found in self._reconstruction.take() for write in self._reconstructed(*found)
            )
            writes += self._reconstruction.unneeded()
        if CLOCK in changes.by_dataset:
            writes += (*self._follow_syncs(), *self.release_held(self._state.now))
        return writes

    def release_held(self, now: int) -> list[Write]:
        due, self._held = (
            [held for held in self._held if held[2] <= now],
            [held for held in self._held if held[2] > now],
        )
        return [
            Put(
                put.resource,
                replace(
                    put.record,
                    values=with_revision(cast("RolloutValues", put.record.values), marks, self._state),
                ),
            )
            for put, marks, _ in due
        ]

    def _follow(self, change: Change[ReplicatedValues]) -> list[Write]:
        resource, before, after, uid = change.resource, change.before, change.after, change.record.uid
        current, now, marks = self._current.pop(uid, None), self._state.now, marks_on(after)
        continued, begun = advance(
            resource.kind,
            current.values if current else None,
            before.values if before else None,
            after.values if after else None,
            None if change.after_gap else now,
        )
        self._causes.note(uid, marks, now if before and (before.facts or begun or current) else 0)
        if after and not before and change.after_gap:
            self._reconstruction.waiting[uid] = resource
        elif begun or not after:
            self._reconstruction.waiting.pop(uid, None)
        rollouts = [replace(current, values=continued)] if current and continued else []
        if after and begun:
            if before and begun.templateBefore:
                begun = self._templates.with_changes(begun, before, after)
                begun = with_release(begun, marks_on(before), marks, self._state)
            if begun.release and marks and marks.kind:
                self._syncing[uid] = resource, now + _SYNC_LAG
            rollouts.append(Record(f"{uid}/{after.values.generation}", after.namespace, after.name, begun))
        if not after:
            # Another workload of this name must not inherit its rollouts.
            name = str(self._state.workload(resource, change.record))
            forgotten = [Remove(RECENT_ROLLOUTS, name)] if self._recent.pop(name, None) else []
            return [
                *(Put(_rollouts_of(resource), rollout) for rollout in rollouts),
                *forgotten,
                Remove(CURRENT_ROLLOUTS, uid),
            ]
        if not rollouts:
            return []
        last = with_cause(rollouts[-1].values, self._causes.take(uid, marks, now))
        if last.outcome == Outcome.PROGRESSING and self._is_blocked(after, None if begun else current):
            last = last._replace(outcome=Outcome.STALLED.value)
        rollouts[-1] = replace(rollouts[-1], values=last)
        writes = [write for rollout in rollouts for write in self._put(resource, after, rollout)]
        if begun and last.is_over and last.release and marks and marks.kind:
            held = Put(_rollouts_of(resource), rollouts[-1])
            self._held.append((held, marks, now + _SYNC_LAG))
            writes.remove(held)
        return writes

    def _put(self, resource: Resource, workload: Record, rollout: Record[RolloutValues]) -> list[Write]:
        """Of a workload's rollouts, the latest must be put last."""
        uid, values = workload.uid, rollout.values
        name = str(self._state.workload(resource, workload))
        writes = [Put(_rollouts_of(resource), rollout), self._remember(name, rollout.uid, values)]
        if not values.is_over:
            self._current[uid] = rollout
        if values.is_over or values.outcome == Outcome.WAITING:
            return [*writes, Remove(CURRENT_ROLLOUTS, uid)]
        moving = CurrentRollout(int(rollout.uid.partition("/")[2]), bool(values.isRollback), values.started)
        return [*writes, Put(CURRENT_ROLLOUTS, Record(uid, rollout.namespace, rollout.name, moving))]

    def _follow_syncs(self) -> Iterator[Write]:
        for uid, (resource, until) in list(self._syncing.items()):
            current, workload = self._current.get(uid), self._state.records(resource).get(uid)
            if not (current and workload and self._state.now <= until):
                del self._syncing[uid]
            elif (values := with_revision(current.values, marks_on(workload), self._state)) != current.values:
                yield from self._put(resource, workload, replace(current, values=values))

    def _reconstructed(self, resource: Resource, workload: Record, rollouts: Rollouts) -> Iterator[Write]:
        """Their uids end in the negated revision, where others have a generation."""
        records = [
            Record(f"{workload.uid}/{-number}", workload.namespace, workload.name, values)
            for number, values in rollouts.items()
        ]
        if current := self._current.get(workload.uid):
            # It was found under way, and is the latest of these.
            latest = (
                records.pop().values._replace(outcome=current.values.outcome) if records else current.values
            )
            records.append(replace(current, values=latest))
        for record in records:
            yield from self._put(resource, workload, record)

    def _remember(self, workload: str, uid: str, rollout: RolloutValues) -> Write:
        others = [pair for pair in self._recent[workload].items() if pair[0] != uid]
        recent = self._recent[workload] = dict([*others, (uid, rollout)][-_MOST_RECENT:])
        return Put(RECENT_ROLLOUTS, Record(workload, "", "", recent))

    def _is_blocked(self, workload: Record[ReplicatedValues], before: Record[RolloutValues] | None) -> bool:
        """Whether a DaemonSet's rollout waits for nodes. Until its nodes are known, it stays as it was."""
        if not isinstance(workload.values, DaemonSetValues):
            return False
        if faults := self._state.records(FAULTS).get(workload.uid):
            return bool(nodes_blocking_rollout(workload.values, faults.values))
        return before is not None and before.values.outcome == Outcome.STALLED


def _rollouts_of(workloads: Resource) -> Resource:
    return workloads._replace(dataset=ROLLOUTS.name)
