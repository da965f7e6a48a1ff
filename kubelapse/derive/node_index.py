"""Finds the nodes that a DaemonSet selects without trying every node."""

from collections import defaultdict
from collections.abc import Iterable

from kubelapse.base.labels import Selector
from kubelapse.collectors.nodes import NodeRecord
from kubelapse.derive.eligibility import unselected
from kubelapse.model.scheduling import SchedulingRules


class NodeIndex:
    def __init__(self) -> None:
        self.by_name: dict[str, NodeRecord] = {}
        # By a label's key and value, the nodes' names. A key is indexed when it is first asked for.
        self._by_label: dict[str, dict[str, list[str]]] = {}

    def put(self, node: NodeRecord) -> bool:
        """Returns whether it is new or has other labels."""
        known, self.by_name[node.name] = self.by_name.get(node.name), node
        if is_new := known is None or known.facts.labels != node.facts.labels:
            self._by_label.clear()
        return is_new

    def remove(self, name: str) -> None:
        self.by_name.pop(name, None)
        self._by_label.clear()

    def selected(self, rules: SchedulingRules) -> list[str]:
        """By their names and labels, whatever their taints."""
        names = self._candidates(rules)
        return [name for name in names if not unselected(rules, name, self.by_name[name].facts.labels)]

    def _candidates(self, rules: SchedulingRules) -> Iterable[str]:
        if rules.node_name:
            return self.by_name.keys() & {rules.node_name}
        if rules.node_selector or not rules.affinity:
            return self._with(rules.node_selector)
        return {name for term in rules.affinity for name in self._with(term.labels)}

    def _with(self, selector: Selector) -> Iterable[str]:
        """At least the nodes that match."""
        narrowed = [
            [name for value in values or index for name in index.get(value, ())]
            for key, operator, values in selector
            if operator in ("Equals", "In", "Exists")
            for index in [self._index_of(key)]
        ]
        shortest = min(narrowed, key=len, default=None)
        return self.by_name if shortest is None else shortest

    def _index_of(self, key: str) -> dict[str, list[str]]:
        if key not in self._by_label:
            index = self._by_label[key] = defaultdict(list)
            for name, node in self.by_name.items():
                if key in node.facts.labels:
                    index[node.facts.labels[key]].append(name)
        return self._by_label[key]
