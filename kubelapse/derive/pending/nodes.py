"""Finds what stands in a pod's way, by narrowing the nodes to those that it could use."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from kubelapse.base.words import joined, listed
from kubelapse.collectors.nodes import NodeRecord
from kubelapse.collectors.pod_needs import Needs
from kubelapse.derive.eligibility import selection_in_words, unselected, untolerated
from kubelapse.kube.objects.requests import amounts, in_units
from kubelapse.model.causes import root_causes as roots
from kubelapse.model.causes.causes import Blocked, Obstacle, PlacementCause, Stated
from kubelapse.model.causes.root_causes import RootCause
from kubelapse.model.causes.verdicts import Verdict, verdicts_in_words
from kubelapse.model.scheduling import SchedulingRules, Taint

# Kubernetes sets these itself, for as long as something is the matter with a node.
_PASSING = "node.kubernetes.io/"
_CORDON = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")
_MOST_NAMED = 3


class NodeSearch:
    """For one pod. `volumes` has, by claim, where each of its bound volumes can be reached."""

    def __init__(self, needs: Needs, volumes: Mapping[str, SchedulingRules]) -> None:
        self._needs, self._volumes = needs, volumes
        self._said = {verdict.obstacle for verdict in needs.verdicts}

    def cause(self, nodes: Collection[NodeRecord], cordoned: Iterable[NodeRecord]) -> PlacementCause | None:
        """None where the nodes do not bear the scheduler out, as just after one has changed."""
        if not any(self._suits(node) and not self._taints(node) for node in nodes):
            return self._why_none_is_open(nodes)
        if not (verdicts := [verdict for verdict in self._needs.verdicts if verdict.is_of_suitable_nodes]):
            return None
        if len(verdicts) > 1:
            verdicts = [
                verdict for verdict in verdicts if not self._is_of_small_nodes(verdict, nodes)
            ] or verdicts
        closed = [node.name for node in cordoned if self._suits(node) and self._taints(node) == [_CORDON]]
        remark = f"cordoned: {listed(closed, _MOST_NAMED)}" if closed else ""
        return Stated("Unschedulable", joined("; ", verdicts_in_words(verdicts), remark))

    def _why_none_is_open(self, nodes: Collection[NodeRecord]) -> Blocked | None:
        is_all_closed = not any(verdict.is_of_suitable_nodes for verdict in self._needs.verdicts)
        if not (nodes := [node for node in nodes if _selects(self._needs.rules, node)]):
            selection = selection_in_words(self._needs.rules)
            return _blocked(roots.NO_NODE_MATCHES, selection) if is_all_closed else None
        for claim, rules in self._volumes.items():
            if not (nodes := [node for node in nodes if _selects(rules, node)]):
                return _blocked(roots.VOLUME_ELSEWHERE, claim, selection_in_words(rules))
        large = [node for node in nodes if not self._lacks(node)]
        meant = [
            node for node in nodes if all(taint.key.startswith(_PASSING) for taint in self._taints(node))
        ]
        if closed := [node for node in meant if not self._lacks(node)]:
            return self._closed(closed)
        if not meant:
            return self._closed(large or nodes)
        # Devices are on nodes of their own, which are often tainted.
        if large and all(any("/" in name for name in self._lacks(node)) for node in meant):
            return self._closed(large)
        return self._too_large(meant)

    def _closed(self, nodes: Sequence[NodeRecord]) -> Blocked | None:
        by_taint = defaultdict(list)
        for node in nodes:
            # A taint that is meant to stay says more than a cordon.
            by_taint[min(self._taints(node), key=_passing_last)].append(node.name)
        taint = min(by_taint, key=lambda taint: ("node-role" in taint.key, -len(by_taint[taint]), taint))
        names, first = listed(by_taint[taint], _MOST_NAMED), min(by_taint[taint])
        if self._said.isdisjoint((Obstacle.CORDON, Obstacle.TAINT)):
            return None
        if taint == _CORDON:
            return _blocked(roots.CORDONED, names, node=first)
        root = roots.NODE_AILS if taint.key.startswith(_PASSING) else roots.TAINTED
        is_unreachable = taint.key == f"{_PASSING}unreachable"
        return _blocked(roots.NODE_UNREACHABLE if is_unreachable else root, str(taint), names, node=first)

    def _too_large(self, nodes: Sequence[NodeRecord]) -> Blocked | None:
        for name, amount in self._needs.requests:
            most = max(amounts(node.facts.allocatable).get(name, 0) for node in nodes)
            if most < amount:
                return _blocked(roots.TOO_LARGE, name, in_units(name, amount), in_units(name, most))
        return None

    def _is_of_small_nodes(self, verdict: Verdict, nodes: Iterable[NodeRecord]) -> bool:
        """Whether it is only about nodes that could not hold the pod even if they were empty."""
        resource = verdict.words.removeprefix("Insufficient ")
        reached = (node for node in nodes if _selects(self._needs.rules, node) and not self._taints(node))
        return verdict.obstacle is Obstacle.ROOM and verdict.nodes <= sum(
            resource in self._lacks(node) for node in reached
        )

    def _suits(self, node: NodeRecord) -> bool:
        """But for its taints."""
        rules = (self._needs.rules, *self._volumes.values())
        return all(_selects(own, node) for own in rules) and not self._lacks(node)

    def _lacks(self, node: NodeRecord) -> list[str]:
        """The resources of which it has less in all than the pod requests."""
        has = amounts(node.facts.allocatable)
        return [name for name, amount in self._needs.requests if has and has.get(name, 0) < amount]

    def _taints(self, node: NodeRecord) -> list[Taint]:
        """Those that keep the pod off it, a cordon included."""
        taints = {*node.facts.taints, *([_CORDON] if node.values.cordoned else [])}
        return untolerated(self._needs.rules.tolerations, sorted(taints))


def _selects(rules: SchedulingRules, node: NodeRecord) -> bool:
    return not unselected(rules, node.name, node.facts.labels)


def _passing_last(taint: Taint) -> tuple[bool, bool]:
    return taint.key.startswith(_PASSING), taint == _CORDON


def _blocked(root: RootCause, *names: str, node: str = "") -> Blocked:
    return Blocked("Unschedulable", root, names, ("node", node) if node else ())
