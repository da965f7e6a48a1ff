"""Finds the workloads that should be there and are not: required ones, and those of a mass deletion."""

from collections.abc import Iterator
from typing import NamedTuple

from kubelapse.base.intervals import Interval
from kubelapse.base.times import FOREVER, HOUR, MINUTE
from kubelapse.collectors.builtin_scales import DEPLOYMENTS, REPLICASETS, STATEFULSETS
from kubelapse.collectors.daemonsets import DAEMONSET_RESOURCE
from kubelapse.derive.notes import Deletion, Notes
from kubelapse.derive.stray_pods import STRAY_PODS
from kubelapse.derive.teams.in_force import is_ignored
from kubelapse.model.causes.causes import Cause, MassDeletion, RequiredButGone, RequiredButIdle
from kubelapse.model.families import WORKLOAD_DATASETS
from kubelapse.model.pipeline.changes import CLOCK, Change, ChangeSet, Put, Remove, Write, datasets_of
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.pipeline.policy import IncidentPolicy, RequiredWorkload
from kubelapse.model.records import Record, Resource
from kubelapse.model.replicas import WorkloadValues, wanted_replicas
from kubelapse.model.workload import UNKNOWN_KIND, Workload

TYPE = "workloads_gone"
_AT_ONCE = 10 * MINUTE
# What went in a longer gap need not have gone at once.
_LONGEST_GAP = HOUR
# In a cluster of two or three workloads, any tidying up takes most of them.
_FEWEST = 3
_USUAL_KINDS: tuple[Resource, ...] = (DEPLOYMENTS, STATEFULSETS, DAEMONSET_RESOURCE)


class Gone(NamedTuple):
    workload: Workload
    labels: str
    cause: Cause
    since: int | None = None


GONE: Resource[Gone] = Resource("gone workloads", "", "", "")


def workloads_observed(state: ClusterView) -> Interval | None:
    """In any namespace, since one that has been deleted may no longer be watched."""
    found = (state.observed(kind, name) for kind in _USUAL_KINDS for name in state.listed_namespaces(kind))
    return next(filter(None, found), None)


class GoneFinder:
    reads = datasets_of(*WORKLOAD_DATASETS) | {CLOCK}

    def __init__(self, state: ClusterView, notes: Notes, policy: IncidentPolicy, last_observed: int) -> None:
        """`last_observed` is when an earlier run last observed any workload."""
        self._last_observed, self._last_gap = last_observed, 0
        self._state = state
        self._notes = notes
        self._policy = policy
        self._has_new_deletions = False
        self._next_look = 0

    def derive(self, changes: ChangeSet) -> list[Write]:
        state, notes = self._state, self._notes
        changed = [change for dataset in WORKLOAD_DATASETS for change in changes.of(dataset)]
        if changes.resynced or CLOCK in changes.by_dataset:
            self._note_observing()
        self._note(changed)
        if (changed or changes.resynced) and self._policy.required_workloads:
            self._next_look = 0
        if CLOCK not in changes.by_dataset or state.now < self._next_look:
            return []
        if self._has_new_deletions:
            self._weigh_deletions()
        notes.deletions = [
            deletion for deletion in notes.deletions if state.now < self._forgotten_at(deletion)
        ]
        self._has_new_deletions = False
        self._next_look = min(map(self._forgotten_at, notes.deletions), default=FOREVER)
        gone = {
            repr(deletion.workload): Gone(
                deletion.workload, deletion.labels, MassDeletion(*deletion.share), deletion.time
            )
            for deletion in notes.deletions
            if deletion.share
        }
        for rule in self._policy.required_workloads:
            if (unmet := self._unmet(rule)) and repr(unmet.workload) not in gone:
                gone[f"{rule.kind} {rule.path}"] = unmet
        return [
            *(Remove(GONE, uid) for uid in state.records(GONE).keys() - gone),
            *(Put(GONE, Record(uid, "", "", values)) for uid, values in gone.items()),
        ]

    def _note_observing(self) -> None:
        if observed := workloads_observed(self._state):
            if observed.start > self._last_observed:
                self._last_gap = observed.start - self._last_observed
            self._last_observed = self._state.now

    def _forgotten_at(self, deletion: Deletion) -> int:
        return deletion.time + (self._policy.accept_after if deletion.share else _AT_ONCE)

    def _note(self, changes: list[Change[WorkloadValues]]) -> None:
        state, notes, back = self._state, self._notes, set()
        for change in changes:
            is_recent = not change.after_gap or self._last_gap <= _LONGEST_GAP
            if not change.after and is_recent and self._counts(change.resource, change.record):
                workload = state.workload(change.resource, change.record)
                notes.deletions.append(Deletion(workload, change.record.values.labels, state.now))
                self._has_new_deletions, self._next_look = True, 0
            elif not change.before and notes.deletions:
                back.add(state.workload(change.resource, change.record))
        if back:
            notes.deletions = [deletion for deletion in notes.deletions if deletion.workload not in back]
            self._next_look = 0

    def _counts(self, resource: Resource, record: Record[WorkloadValues]) -> bool:
        """Whether it is a workload in its own right that has worked, and is meant to."""
        state = self._state
        return not (
            record.uid in self._notes.unproven
            or not wanted_replicas(record.values)
            or (resource == REPLICASETS and record.values.owner)
            or resource == STRAY_PODS
            or is_ignored(state, self._policy, TYPE, state.workload(resource, record), None)
        )

    def _resources(self) -> Iterator[Resource[WorkloadValues]]:
        return (resource for dataset in WORKLOAD_DATASETS for resource in self._state.resources(dataset))

    def _weigh_deletions(self) -> None:
        state = self._state
        recent = [deletion for deletion in self._notes.deletions if state.now - deletion.time < _AT_ONCE]
        if len(recent) < _FEWEST:
            return
        left = sum(
            self._counts(kind, record)
            for kind in self._resources()
            for record in state.records(kind).values()
        )
        for deletion in recent if len(recent) > left else ():
            deletion.share = len(recent), len(recent) + left

    def _unmet(self, rule: RequiredWorkload) -> Gone | None:
        state, last_seen = self._state, self._notes.required
        found = {
            workload: record.values
            for resource in self._resources()
            if (record := state.named(resource, rule.namespace, rule.name))
            if (workload := state.workload(resource, record)).is_of_kind(rule.kind)
        }
        if found:
            workload = last_seen[rule.path] = min(found)
            is_idle = all(wanted_replicas(values) == 0 for values in found.values())
            return Gone(workload, found[workload].labels, RequiredButIdle()) if is_idle else None
        if (known := last_seen.get(rule.path)) and known.is_of_kind(rule.kind):
            return Gone(known, "{}", RequiredButGone(was_seen=True))
        if not all(state.has_synced(kind, rule.namespace) for kind in _USUAL_KINDS):
            return None
        unknown = Workload(state.cluster, rule.namespace, "", UNKNOWN_KIND, rule.name)
        return Gone(unknown, "{}", RequiredButGone(was_seen=False))
