"""The `pods` dataset, and each scalable workload's faults. A change judges only the pods it can affect."""

from collections.abc import Iterable, Iterator, Set
from functools import cache
from itertools import chain
from typing import cast

from kubelapse.collectors.builtin_scales import BUILT_IN_KINDS, DEPLOYMENTS, REPLICASETS
from kubelapse.collectors.events import WARNINGS, FailedCreate
from kubelapse.collectors.nodes import NODE_OBJECTS
from kubelapse.collectors.pods import POD_OBJECTS, Pod
from kubelapse.collectors.replicasets import LINKS
from kubelapse.collectors.storage import STORAGE
from kubelapse.derive.assessment import POD_COUNTS, findings_of
from kubelapse.derive.changes.rollouts import current_rollout
from kubelapse.derive.deriver import DerivedIntervals, observed_together, scope_among
from kubelapse.derive.members import Members, Role
from kubelapse.derive.nodes import not_ready
from kubelapse.derive.notes import Notes
from kubelapse.derive.owners import Owners, Ownership, Scalable
from kubelapse.derive.pending.explainer import PENDING, awaited_for_pending
from kubelapse.derive.placement import unready_since
from kubelapse.derive.pod_warnings import POD_WARNINGS, explained
from kubelapse.derive.replica import judge
from kubelapse.derive.replica_counts import count
from kubelapse.derive.replica_faults import (
    REPLICA_FAULTS,
    ReplicaFaults,
    faults_of,
    why_missing,
    why_rejected,
)
from kubelapse.derive.timers import Timers
from kubelapse.model.causes.causes import NodeNotReady, Refused
from kubelapse.model.causes.sentences import detail
from kubelapse.model.datasets.pod import PODS, PodState, PodValues
from kubelapse.model.datasets.scale import SCALES, ScaleValues
from kubelapse.model.pipeline.changes import (
    CLOCK,
    Change,
    ChangeSet,
    Put,
    Remove,
    Replace,
    Write,
    datasets_of,
)
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record, Resource, Scope
from kubelapse.model.replicas import counts

_NO_FAULTS = ReplicaFaults()
# Under a node's name: when one of these pods last left it, or began to. `drains.py` removes them again.
DEPARTURES: Resource[int] = Resource("departures", "", "", "")


@cache
def pods_of(workloads: Resource[ScaleValues]) -> Resource[PodValues]:
    """Pods are kept under their workload's kind. A `missing` record has the workload's uid."""
    return Resource(PODS.name, *workloads[1:])


def _lists_behind_pods(workloads: Resource) -> tuple[Resource, ...]:
    """A Deployment's pods name only their ReplicaSet."""
    return (POD_OBJECTS, REPLICASETS) if workloads == DEPLOYMENTS else (POD_OBJECTS,)


def cannot_see_pods(state: ClusterView, workloads: Resource, namespace: str) -> bool:
    """Whether a list that the pods of this kind need is refused or failing."""
    needed = _lists_behind_pods(workloads)
    return any(
        state.has_answered(resource, namespace) and not state.has_synced(resource, namespace)
        for resource in needed
    )


def awaits_pods(state: ClusterView, workloads: Resource, namespace: str) -> bool:
    """Whether judging without pods would be wrong, because what they last showed is not in the counters."""
    if state.observed(pods_of(workloads), namespace):
        return False
    findings = state.records(findings_of(workloads))
    if not cannot_see_pods(state, workloads, namespace):
        # They will soon be known again.
        return bool(findings or state.records(pods_of(workloads)))
    # A custom resource's counters can never say that its pods work again.
    return workloads not in BUILT_IN_KINDS and any(
        finding.namespace == namespace and (finding.values.working or 0) < finding.values.wanted
        for finding in findings.values()
    )


class PodTracker:
    """Judges pods after each observation. Counts and faults are written once for each commit."""

    _reads_beside_pods = datasets_of(
        SCALES, LINKS, NODE_OBJECTS, WARNINGS, POD_WARNINGS, PENDING, *STORAGE
    ) | {CLOCK}
    reads = _reads_beside_pods | datasets_of(POD_OBJECTS)

    def __init__(self, state: ClusterView, owners: Owners, notes: Notes) -> None:
        self._state = state
        self._notes = notes
        self._owners = owners
        self._objects = state.records(POD_OBJECTS)
        self._intervals: dict[Resource[PodValues], DerivedIntervals] = {}
        self._unready_nodes: dict[str, NodeNotReady] = {}
        self._changed_nodes: set[str] = set()
        self._members = Members(self._objects)
        self._failed_creates: dict[str, FailedCreate] = {}
        self._timers = Timers[tuple[str]]()
        self._to_sum_up: set[str] = set()

    def derive(self, changes: ChangeSet) -> list[Write]:
        if self._is_only_daemonset_pods(changes):
            return []
        self._owners.note(changes)
        writes, beginning = self._follow_intervals(changes)
        removals = list(self._file_pods(changes.of(POD_OBJECTS)))
        due = dict.fromkeys(
            chain(self._affected_pods(changes), (uid for (uid,) in self._timers.pop_due(self._state.now)))
        )
        if beginning:
            due.update((uid, None) for uid in self._pods_in({scope.namespace for scope in beginning}))
            for scope in beginning:
                records = self._state.records(scope.resource._replace(dataset=SCALES.name))
                self._to_sum_up.update(
                    uid for uid, record in records.items() if scope.covers(record.namespace)
                )
        return [
            *writes,
            *self._observable(chain(removals, self._judged(due, changes, bool(beginning))), beginning),
        ]

    def _judged(self, due: Iterable[str], changes: ChangeSet, is_beginning: bool) -> Iterator[Put | Remove]:
        for uid in due:
            yield from self._judge(uid)
        for change in changes.of(SCALES):
            if not change.after:
                self._notes.with_pods.discard(change.record.uid)
                yield from (
                    Remove(resource, change.record.uid) for resource in (pods_of(change.resource), POD_COUNTS)
                )
        if is_beginning or CLOCK in changes.by_dataset:
            workloads, self._to_sum_up = self._to_sum_up, set()
            for uid in workloads:
                yield from self._sum_up(uid)

    def _is_only_daemonset_pods(self, changes: ChangeSet) -> bool:
        """On a large cluster most events are these, and they are the placement tracker's work."""
        if changes.resynced or changes.touches(self._reads_beside_pods):
            return False
        for change in changes.of(POD_OBJECTS):
            before, after = change.before, change.after
            if (before and not before.values.origin.is_daemonset) or (
                after and not after.values.origin.is_daemonset
            ):
                return False
        return True

    def _follow_intervals(self, changes: ChangeSet) -> tuple[list[Write], dict[Scope, int]]:
        """The writes that end or extend intervals, and the scopes in which one has to begin."""
        writes: list[Write] = []
        beginning: dict[Scope, int] = {}
        has_new_kind = any(pods_of(change.resource) not in self._intervals for change in changes.of(SCALES))
        if not (changes.resynced or has_new_kind):
            return writes, {}
        for resource in map(pods_of, (*BUILT_IN_KINDS, *self._state.resources(SCALES))):
            if resource not in self._intervals:
                self._intervals[resource] = DerivedIntervals(self._state, resource)
        for resource, intervals in self._intervals.items():
            followed, namespaces = intervals.follow(self._inputs(resource._replace(dataset=SCALES.name)))
            writes += followed
            beginning |= {Scope(resource, name): until for name, until in namespaces.items()}
        return writes, beginning

    def _inputs(self, workloads: Resource) -> dict[str, int]:
        """The namespaces in which this kind and all pods are observed, and until when."""
        needed = (workloads, *_lists_behind_pods(workloads))
        namespaces = {name for resource in needed for name in self._state.listed_namespaces(resource)}
        awaited = (REPLICASETS, WARNINGS, NODE_OBJECTS, *awaited_for_pending(self._state))
        return observed_together(self._state, namespaces, needed, awaited)

    def _file_pods(self, changes: Iterable[Change[Pod]]) -> Iterator[Remove]:
        """Keeps each pod under its controller, and removes those that are gone."""
        for change in changes:
            before, after = change.before, change.after
            role = self._members.pop(before) if before and not before.values.origin.is_daemonset else None
            if role:
                self._to_sum_up.update(role.workloads)
            if after and not after.values.origin.is_daemonset:
                self._members.put(after, role)
            elif role:
                yield Remove(role.resource, change.record.uid)

    def _affected_pods(self, changes: ChangeSet) -> Iterator[str]:
        for change in changes.of(POD_OBJECTS):
            if change.after and not change.after.values.origin.is_daemonset:
                yield change.after.uid
        for link in changes.of(LINKS):
            yield from self._members.uids_under(link.record.uid)
        yield from (change.record.uid for change in (*changes.of(POD_WARNINGS), *changes.of(PENDING)))
        for event in changes.of(WARNINGS):
            if event.after and isinstance(failed := event.after.values, FailedCreate):
                known = self._failed_creates.get(failed.owner, failed)
                self._failed_creates[failed.owner] = failed if failed.time >= known.time else known
                self._to_sum_up.add(failed.owner)
        yield from self._on_changed_nodes(changes)
        yield from self._of_changed_workloads(changes.of(SCALES))

    def _on_changed_nodes(self, changes: ChangeSet) -> Iterator[str]:
        for change in changes.of(NODE_OBJECTS):
            name = change.record.name
            before, after = (
                self._unready_nodes.pop(name, None),
                not_ready(change.after) if change.after else None,
            )
            if after:
                self._unready_nodes[name] = after
            if before != after:
                self._changed_nodes.add(name)
        # A look through all pods is slow, so it is done once for each commit.
        if self._changed_nodes and CLOCK in changes.by_dataset:
            names, self._changed_nodes = self._changed_nodes, set()
            yield from (uid for uid, pod in self._objects.items() if pod.values.node in names)

    def _of_changed_workloads(self, changes: Iterable[Change[ScaleValues]]) -> Iterator[str]:
        namespaces = set()
        for change in changes:
            resource, before, after, record = change.resource, change.before, change.after, change.record
            self._to_sum_up.add(record.uid)
            if (
                before
                and after
                and _shapes_pods(Scalable(resource, before)) == _shapes_pods(Scalable(resource, after))
            ):
                continue
            yield from self._members.uids_near(record.uid)
            if resource.kind == POD_OBJECTS.kind:
                # A pod that is its own workload claims no other.
                yield record.uid
            elif not (before and after) or resource not in BUILT_IN_KINDS:
                # It may claim pods that had no workload, or another one.
                namespaces.add(record.namespace)
        yield from self._pods_in(namespaces)

    def _pods_in(self, namespaces: Set[str]) -> Iterator[str]:
        for namespace, uids in self._members.by_namespace() if namespaces else ():
            if not namespaces.isdisjoint(self._state.covering(namespace)):
                yield from uids

    def _judge(self, uid: str) -> Iterator[Put | Remove]:
        if not (pod := self._objects.get(uid)) or pod.values.origin.is_daemonset:
            return
        ownership, before = self._owners.of(pod), self._members.role_of(uid)
        after = self._members.put(pod, self._role(pod, ownership) if ownership else None)
        if before != after:
            self._to_sum_up.update(before.workloads if before else (), after.workloads if after else ())
        if before and (not after or before.resource != after.resource):
            yield Remove(before.resource, uid)
        if ownership and after:
            namespace, node = ownership.workload.record.namespace, pod.values.node
            yield Put(
                after.resource, Record(pod.uid, namespace, after.workload_name, after.values, pod.name, node)
            )

    def _role(self, pod: Record[Pod], ownership: Ownership) -> Role:
        resource, workload = pods_of(ownership.workload.resource), ownership.workload.record
        known = self._state.records(resource).get(pod.uid)
        stored, now = known.values if known else None, self._state.now
        better = explained(pod, self._state, stored)
        values, cause, due = judge(better, ownership, self._unready_nodes.get(pod.values.node), now)
        if cause and values.exists:
            is_first_sight = not (
                resource in self._intervals and self._intervals[resource].interval(pod.namespace)
            )
            values = values._replace(unreadySince=unready_since(pod.values, stored, is_first_sight, now))
        if due:
            self._timers.add(due, (pod.uid,))
        workloads = (workload.uid, *ownership.others)
        return Role(
            resource, workload.name, workloads, values, cause, None if better is pod else better.values
        )

    def _sum_up(self, uid: str) -> Iterator[Put | Remove]:
        workload = self._owners.get(uid)
        if not workload:
            self._failed_creates.pop(uid, None)
            self._members.forget(uid)
            yield Remove(REPLICA_FAULTS, uid)
            return
        resource, record = pods_of(workload.resource), workload.record
        namespace, name, values = record.namespace, record.name, record.values
        if not self._is_observed(resource, namespace):
            # The last known faults stand for as long as this shortage does, and so does its incident.
            replicas = counts(values)
            if replicas and replicas.working >= replicas.wanted and not current_rollout(self._state, uid):
                yield Remove(REPLICA_FAULTS, uid)
            return
        members = self._members.of(uid)
        # A pod that is its own workload has that uid itself.
        known = None if resource.kind == POD_OBJECTS.kind else self._state.records(resource).get(uid)
        before = known.values if known else None
        earlier, now = self._state.records(REPLICA_FAULTS).get(uid), self._state.now
        missing = why_missing(workload, members, self._failed_creates.get(uid), before)
        if not isinstance(missing, Refused):
            missing = (
                why_rejected(workload, members, earlier.values if earlier else _NO_FAULTS, now) or missing
            )
        if missing:
            absent = PodValues(
                None, PodState.MISSING.value, None, missing.reason, detail(missing), None, values.labels
            )
            yield Put(resource, Record(uid, namespace, name, absent, ""))
        elif known:
            yield Remove(resource, uid)
        is_troubled = missing or any(member.cause for member in members)
        found = faults_of(workload, members, missing) if is_troubled else _NO_FAULTS
        if found.faults:
            yield Put(REPLICA_FAULTS, Record(uid, namespace, name, found))
        elif earlier:
            yield Remove(REPLICA_FAULTS, uid)
        counted = count(workload, members, found, self._notes, now)
        yield Put(POD_COUNTS, Record(uid, "", "", counted)) if counted else Remove(POD_COUNTS, uid)

    def _is_observed(self, resource: Resource[PodValues], namespace: str) -> bool:
        """Or about to be."""
        return resource in self._intervals and self._intervals[resource].includes(namespace)

    def _observable(self, writes: Iterable[Put | Remove], beginning: dict[Scope, int]) -> Iterator[Write]:
        """Leaves out the pods that are not observed, and gathers those with which an interval begins."""
        state, left = self._state, set[str]()
        gathered: dict[Scope, list[Record]] = {scope: [] for scope in beginning}
        for write in writes:
            if write.resource.dataset != PODS.name:
                yield write
                continue
            new = cast("Record[PodValues]", write.record) if isinstance(write, Put) else None
            known = state.records(write.resource).get(
                write.record.uid if isinstance(write, Put) else write.uid
            )
            if not (record := new or known):
                continue
            if scope := scope_among(state, gathered, write.resource, record.namespace):
                gathered[scope] += [new] if new else []
            elif write.resource in self._intervals and self._intervals[write.resource].interval(
                record.namespace
            ):
                yield write
            else:
                continue
            if not new or (new.values.state == PodState.TERMINATING and new != known):
                left.add(record.node)
        for scope, records in gathered.items():
            left.update(
                record.node
                for uid, record in state.records(scope.resource).items()
                if not self._members.role_of(uid) and scope.covers(record.namespace)
            )
            yield Replace(scope, records, beginning[scope])
        yield from (Put(DEPARTURES, Record(node, "", node, state.now)) for node in left if node)


def _shapes_pods(workload: Scalable) -> tuple[object, ...]:
    """All of a workload that its pods' rows depend on."""
    values, facts = workload.record.values, workload.facts
    return (
        values.template,
        values.labels,
        values.selector,
        values.owner,
        facts.min_ready,
        facts.update_revision,
    )
