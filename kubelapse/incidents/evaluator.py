"""Runs the rules on the records that have changed."""

from collections.abc import Iterable, Iterator
from functools import cache, partial

from msgspec.structs import replace

from kubelapse.collectors.nodes import NODE_OBJECTS
from kubelapse.derive.assessment import assessment_of
from kubelapse.derive.pods import awaits_pods
from kubelapse.incidents.rule import Check, Rule
from kubelapse.incidents.rules import RULES
from kubelapse.incidents.signal import RecordId, Signal, own_group
from kubelapse.model.datasets.catalog import DATASETS
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.pipeline.changes import ChangeSet
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.pipeline.policy import IncidentPolicy
from kubelapse.model.records import Record, Resource


class RuleEvaluator:
    def __init__(self, state: ClusterView, policy: IncidentPolicy) -> None:
        self._state = state
        self._ignored = policy.ignore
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
        self.reads = frozenset((*self._checks, *self._following))
        self._due: set[tuple[Resource, str]] = set()

    def adopt(self, policy: IncidentPolicy) -> None:
        self._ignored = policy.ignore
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
        for listed in changes.resynced:
            self._check_all(self._consulting.get(listed, ()))

    def evaluate(self) -> Iterator[tuple[RecordId, list[Signal] | None]]:
        """For each record that has changed: its id, and its signals, or None if it is gone or idle."""
        due, self._due = self._due, set()
        must_wait = cache(partial(awaits_pods, self._state))
        for resource, uid in due:
            record = self._state.records(resource).get(uid)
            if record and resource.dataset == SCALES.name and must_wait(resource, record.namespace):
                self._due.add((resource, uid))
                continue
            signals, assessed = (
                self._signals(resource, record) if record else [],
                assessment_of(self._state, uid),
            )
            # A workload that is woken from zero starts afresh.
            is_over = not (record and (signals or not assessed or assessed.wanted))
            yield (resource.dataset, uid), None if is_over else signals

    def _signals(self, resource: Resource, record: Record) -> list[Signal]:
        state, workload = self._state, self._state.workload(resource, record)
        return [
            replace(
                signal,
                type=rule.type,
                group=own_group(signal.workload or workload, state) if signal.group is None else signal.group,
                basis=signal.basis or resource.dataset,
                since=self._began(signal, signal.since or state.unchanged_since(resource, record.uid)),
            )
            for rule, (_, test, *_) in self._checks[resource.dataset]
            for signal in test(record, workload, state)
            if not (self._ignored and self._is_ignored(rule, signal))
        ]

    def _began(self, signal: Signal, seen: int) -> int:
        if not signal.unready_since:
            return seen
        node = self._state.named(NODE_OBJECTS, "", signal.node) if signal.node else None
        # The pod may have failed by itself long before the node that is now blamed.
        node_failed = (node.facts.unready_since or seen) if node and not node.values.ready else 0
        return min(seen, max(signal.unready_since, node_failed))

    def _is_ignored(self, rule: Rule, signal: Signal) -> bool:
        cluster = self._state.cluster
        return any(
            pattern.matches(cluster, rule.type, signal.workload, signal.node) for pattern in self._ignored
        )
