"""Runs the rules on the records that have changed."""

from collections.abc import Iterable, Iterator
from functools import cache, partial

from msgspec.structs import replace

from kubelapse.collectors.nodes import NODE_OBJECTS
from kubelapse.derive.assessment import assessment_of
from kubelapse.derive.pods import awaits_pods
from kubelapse.derive.teams.in_force import is_ignored, settings_of
from kubelapse.incidents.rule import Check, Rule
from kubelapse.incidents.rules import RULES
from kubelapse.incidents.signal import RecordId, Signal, own_group
from kubelapse.model.datasets.catalog import DATASETS
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.datasets.team_settings import ANNOTATIONS, NO_SETTINGS
from kubelapse.model.families import family_of
from kubelapse.model.pipeline.changes import ChangeSet
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.pipeline.policy import IncidentPolicy
from kubelapse.model.records import Record, Resource


class RuleEvaluator:
    def __init__(self, state: ClusterView, policy: IncidentPolicy) -> None:
        self._state = state
        self._policy = policy
        self._checks: dict[str, list[tuple[Rule, Check]]] = {}
        # For each dataset that checks consult, the datasets that those checks read.
        self._consulting: dict[str, set[str]] = {}
        self._following: dict[str, set[str]] = {}
        for rule in RULES:
            for rule_check in rule.checks:
                self._checks.setdefault(rule_check.dataset, []).append((rule, rule_check))
                self._consulting.setdefault(rule_check.consults, set()).add(rule_check.dataset)
                for followed in rule_check.follows:
                    self._following.setdefault(followed, set()).add(rule_check.dataset)
        self.reads = frozenset((*self._checks, *self._following, ANNOTATIONS.name))
        self._due: set[tuple[Resource, str]] = set()
        # Those that are due, but cannot be judged until their pods are known.
        self._waiting: set[tuple[Resource, str]] = set()
        # The records whose signals, ignored or not, depend on annotations, and in which namespaces those are.
        self._signalling: dict[tuple[Resource, str], tuple[str, ...]] = {}
        self._reannotated: set[str] = set()

    def adopt(self, policy: IncidentPolicy) -> None:
        self._policy = policy
        self._check_all(self._checks)

    def _check_all(self, datasets: Iterable[str]) -> None:
        for dataset in datasets:
            for resource in self._state.resources(dataset):
                # One that is only known from the store lacks its facts, and is checked when it is listed.
                if dataset not in DATASETS or self._state.listed_namespaces(resource):
                    self._due.update((resource, uid) for uid in self._state.records(resource))

    def note(self, changes: ChangeSet) -> None:
        """Remembers which records to check. One that changes many times meanwhile is checked once."""
        for dataset, changed in changes.by_dataset.items():
            if dataset in self._checks:
                for change in changed:
                    self._due.add((change.resource, change.record.uid))
            for follower in self._following.get(dataset, ()):
                for resource in self._state.resources(follower):
                    known = self._state.records(resource)
                    self._due.update(
                        (resource, change.record.uid) for change in changed if change.record.uid in known
                    )
        self._reannotated.update(change.record.namespace for change in changes.of(ANNOTATIONS))
        for listed in changes.resynced:
            self._check_all(self._consulting.get(listed, ()))

    @property
    def is_behind(self) -> bool:
        return bool(self._due)

    def evaluate(self) -> Iterator[tuple[RecordId, list[Signal] | None]]:
        """For each record that has changed: its id, and its signals, or None if it is gone or idle.

        Those that the caller leaves untaken stay due.
        """
        due = self._due
        due |= self._waiting
        self._waiting.clear()
        if edited := self._reannotated:
            due.update(
                key for key, namespaces in self._signalling.items() if not edited.isdisjoint(namespaces)
            )
            edited.clear()
        must_wait = cache(partial(awaits_pods, self._state))
        while due:
            resource, uid = due.pop()
            record = self._state.records(resource).get(uid)
            if record and resource.dataset == SCALES.name and must_wait(resource, record.namespace):
                self._waiting.add((resource, uid))
                continue
            self._signalling.pop((resource, uid), None)
            signals, assessed = (
                self._signals(resource, record) if record else [],
                assessment_of(self._state, uid),
            )
            # A workload that is woken from zero starts afresh.
            is_over = not (record and (signals or not assessed or assessed.wanted))
            yield (resource.dataset, uid), None if is_over else signals
        # An emptied set keeps its table.
        due.clear()

    def _signals(self, resource: Resource, record: Record) -> list[Signal]:
        state, workload = self._state, self._state.workload(resource, record)
        found = [
            (rule, signal)
            for rule, (_, test, *_) in self._checks[resource.dataset]
            for signal in test(record, workload, state)
        ]
        if namespaces := {signal.workload.namespace for _, signal in found if signal.workload}:
            self._signalling[resource, record.uid] = tuple(namespaces)
        return [
            replace(
                self._with_team_settings(rule, signal),
                type=rule.type,
                group=own_group(signal.workload or workload, state) if signal.group is None else signal.group,
                basis=signal.basis or resource.dataset,
                since=self._began(signal, signal.since or state.unchanged_since(resource, record.uid)),
            )
            for rule, signal in found
            if not is_ignored(state, self._policy, rule.type, signal.workload, signal.node)
        ]

    def _with_team_settings(self, rule: Rule, signal: Signal) -> Signal:
        if not signal.workload or (settings := settings_of(self._state, signal.workload)) is NO_SETTINGS:
            return signal
        hold = settings.hold_length if rule.type == family_of(signal.workload).shortage else 0
        return replace(signal, hold=hold, runbook=settings.runbook or "")

    def _began(self, signal: Signal, seen: int) -> int:
        if not signal.unready_since:
            return seen
        node = self._state.named(NODE_OBJECTS, "", signal.node) if signal.node else None
        # The pod may have failed by itself long before the node that is now blamed.
        node_failed = (node.facts.unready_since or seen) if node and not node.values.ready else 0
        return min(seen, max(signal.unready_since, node_failed))
