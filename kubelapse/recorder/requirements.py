"""Finds the DaemonSets that the settings require and that do not exist."""

from collections.abc import Iterator

from kubelapse.analysis import daemonset_rules
from kubelapse.analysis.placement import node_trouble
from kubelapse.analysis.signal import Signal
from kubelapse.config.incident_rules import IncidentRules, Require
from kubelapse.model.datasets import DAEMONSET_RESOURCE, NODE_RESOURCE
from kubelapse.model.incident import Subject
from kubelapse.recorder.ledger import Ledger
from kubelapse.recorder.sight import Sight


class Requirements:
    def __init__(self, rules: IncidentRules, ledger: Ledger, sight: Sight) -> None:
        self._rules = rules.require
        self._ledger = ledger
        self._sight = sight
        # Deletions are recalled for the length of the hold, so an absence is known for no longer.
        self._existed = {rule.daemonset: ledger.now - rules.hold.coverage_dropped for rule in self._rules}
        self.is_due = True

    def note_deletion(self, daemonset: Subject, time: int) -> None:
        if daemonset in self._existed:
            self._existed[daemonset] = time

    def review(self) -> Iterator[tuple[Require, list[Signal]]]:
        """Each rule that can be judged at present, with a signal for each node that it fails on."""
        if not (self.is_due and self._sight.interval(NODE_RESOURCE)):
            return
        self.is_due = False
        for rule in self._rules:
            if observed := self._sight.interval(DAEMONSET_RESOURCE, rule.daemonset.namespace):
                yield rule, self._signals(rule, max(observed.since, self._existed[rule.daemonset]))
            else:
                self.is_due = True

    def _signals(self, rule: Require, since: int) -> list[Signal]:
        ledger = self._ledger
        daemonsets = ledger.records[DAEMONSET_RESOURCE].values()
        if any(rule.names(one.namespace, one.name) for one in daemonsets):
            return []
        return [
            daemonset_rules.of_absent(rule.daemonset, node.name)._replace(
                since=max(since, ledger.unchanged_since(NODE_RESOURCE, node.uid))
            )
            for node in ledger.records[NODE_RESOURCE].values()
            if not node_trouble(node) and rule.selects(node.facts.labels)
        ]
