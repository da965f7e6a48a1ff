"""Whether a DaemonSet's pod should run on a node, by the controller's own rules."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from kubelapse.base.labels import Requirement, format_selector
from kubelapse.base.words import joined
from kubelapse.collectors.nodes import NodeFacts
from kubelapse.model.causes.causes import Barrier
from kubelapse.model.scheduling import AffinityTerm, SchedulingRules, Taint, Toleration


def _automatic(effect: str, *names: str) -> tuple[Toleration, ...]:
    return tuple(Toleration(f"node.kubernetes.io/{name}", "Exists", "", effect) for name in names)


_ALWAYS = (
    *_automatic("NoExecute", "not-ready", "unreachable"),
    *_automatic("NoSchedule", "disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"),
)
_ON_HOST_NETWORK = _automatic("NoSchedule", "network-unavailable")


def find_barrier(rules: SchedulingRules, name: str, node: NodeFacts) -> Barrier | None:
    """The first thing that rules the node out, or None if the pod should run there."""
    if barrier := unselected(rules, name, node.labels):
        return barrier
    if node.taints and (taint := _untolerated(rules.tolerations, rules.host_network, node.taints)):
        return Barrier("UntoleratedTaint", "taint", str(taint), taint)
    return None


def unselected(rules: SchedulingRules, name: str, labels: Mapping[str, str]) -> Barrier | None:
    """Like `find_barrier`, by the node's name and labels alone."""
    if rules.node_name not in ("", name):
        return Barrier("NodeName", "nodeName", rules.node_name)
    if unmet := [term for term in rules.node_selector if not term.matches(labels)]:
        return Barrier("NodeSelector", "nodeSelector", format_selector(unmet))
    if rules.affinity is not None:
        failures = [_failure(term, name, labels) for term in rules.affinity]
        if all(failures):
            return Barrier(
                "NodeAffinity", "nodeAffinity", " or ".join(dict.fromkeys(failures)) or "with no terms"
            )
    return None


def selection_in_words(rules: SchedulingRules) -> str:
    """Has every word that `unselected` could give for these rules, on any node."""
    terms = (
        format_selector((*term.labels, *term.fields)) or "an empty term" for term in rules.affinity or ()
    )
    return joined(
        " ",
        rules.node_name and f"nodeName {rules.node_name}",
        f"nodeSelector {format_selector(rules.node_selector)}" if rules.node_selector else "",
        "" if rules.affinity is None else f"nodeAffinity {' or '.join(terms) or 'with no terms'}",
    )


def _failure(term: AffinityTerm, name: str, labels: Mapping[str, str]) -> str:
    """The requirements of the term that the node does not meet, as text. Empty if it meets them all."""
    if not (term.labels or term.fields):
        return "an empty term"
    unmet = (
        *(requirement for requirement in term.labels if not requirement.matches(labels)),
        *(requirement for requirement in term.fields if not requirement.matches({"metadata.name": name})),
    )
    return format_selector(unmet)


@lru_cache(maxsize=4096)
def _untolerated(own: tuple[Toleration, ...], host_network: bool, taints: tuple[Taint, ...]) -> Taint | None:
    tolerations = (*own, *_ALWAYS, *(_ON_HOST_NETWORK if host_network else ()))
    # NoExecute sorts first, and it is the one that removes a pod.
    return min(untolerated(tolerations, taints), key=lambda taint: taint.effect, default=None)


def untolerated(tolerations: Sequence[Toleration], taints: Iterable[Taint]) -> list[Taint]:
    return [
        taint
        for taint in taints
        if taint.effect in ("NoExecute", "NoSchedule")
        and not any(_tolerates(toleration, taint) for toleration in tolerations)
    ]


def _tolerates(toleration: Toleration, taint: Taint) -> bool:
    if toleration.effect not in ("", taint.effect) or toleration.key not in ("", taint.key):
        return False
    if toleration.operator in ("Gt", "Lt"):
        bound = Requirement(taint.key, toleration.operator, (toleration.value,))
        return bound.matches({taint.key: taint.value})
    return toleration.operator == "Exists" or toleration.value == taint.value
