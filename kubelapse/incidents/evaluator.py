"""Runs the rules on the records that have changed."""

from collections.abc import Hashable, Iterator

from kubelapse.incidents.rule import Check, Rule
from kubelapse.incidents.rules import RULES
from kubelapse.incidents.signal import Signal
from kubelapse.model.changes import ChangeSet
from kubelapse.model.cluster_view import ClusterView
from kubelapse.model.policy import IncidentPolicy
from kubelapse.model.records import Record, Resource


class RuleEvaluator:
    def __init__(self, state: ClusterView, policy: IncidentPolicy) -> None:
        self._state = state
        self._ignored = policy.ignore
        self._checks: dict[str, list[tuple[Rule, Check]]] = {}
        for rule in RULES:
            for rule_check in rule.checks:
                self._checks.setdefault(rule_check.dataset, []).append((rule, rule_check))
        self.reads = frozenset(self._checks)
        self._due: set[tuple[Resource, str]] = set()

    def note(self, changes: ChangeSet) -> None:
        """Remembers which records to check. One that changes many times meanwhile is checked once."""
        for dataset, changed in changes.by_dataset.items():
            if dataset in self._checks:
                for change in changed:
                    self._due.add((change.resource, change.record.uid))

    def evaluate(self) -> Iterator[tuple[Hashable, list[Signal]]]:
        """For each record that has changed: a name for it, and all the signals that it now gives."""
        due, self._due = self._due, set()
        for resource, uid in due:
            record = self._state.records(resource).get(uid)
            yield (resource.dataset, uid), self._signals(resource, record) if record else []

    def _signals(self, resource: Resource, record: Record) -> list[Signal]:
        state, workload = self._state, self._state.workload(resource, record)
        return [
            signal._replace(
                type=rule.type,
                basis=signal.basis or resource.dataset,
                since=signal.since or state.unchanged_since(resource, record.uid),
            )
            for rule, (_, test) in self._checks[resource.dataset]
            for signal in test(record, workload, state)
            if not self._is_ignored(rule, signal)
        ]

    def _is_ignored(self, rule: Rule, signal: Signal) -> bool:
        cluster = self._state.cluster
        return any(
            pattern.matches(cluster, rule.type, signal.workload, signal.node) for pattern in self._ignored
        )
