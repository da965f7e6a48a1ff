"""Whether a DaemonSet's pod should run on a node, by the controller's own rules."""

from collections.abc import Mapping
from functools import lru_cache

from kubelapse.model.facts import NodeFacts, Rules, Taint, Term, Toleration, Why
from kubelapse.model.labels import Requirement, format_selector

UNTOLERATED_TAINT = "UntoleratedTaint"


def _automatic(effect: str, *names: str) -> tuple[Toleration, ...]:
    return tuple(Toleration(f"node.kubernetes.io/{name}", "Exists", "", effect) for name in names)


_ALWAYS = (
    *_automatic("NoExecute", "not-ready", "unreachable"),
    *_automatic("NoSchedule", "disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"),
)
_ON_HOST_NETWORK = _automatic("NoSchedule", "network-unavailable")


def exclusion(rules: Rules, name: str, node: NodeFacts) -> Why | None:
    """The first thing that rules the node out."""
    if rules.node_name not in ("", name):
        return Why("NodeName", f"nodeName {rules.node_name}")
    if unmet := [term for term in rules.node_selector if not term.matches(node.labels)]:
        return Why("NodeSelector", f"nodeSelector {format_selector(unmet)}")
    if rules.affinity is not None:
        failures = [_failure(term, name, node.labels) for term in rules.affinity]
        if all(failures):
            return Why(
                "NodeAffinity", f"nodeAffinity {' or '.join(dict.fromkeys(failures)) or 'with no terms'}"
            )
    if node.taints and (taint := _untolerated(rules.tolerations, rules.host_network, node.taints)):
        return Why(UNTOLERATED_TAINT, f"taint {taint}")
    return None


def describe(rules: Rules) -> str:
    terms = (format_selector((*term.labels, *term.fields)) for term in rules.affinity or ())
    tolerated = (
        (
            f"{one.key or '*'}"
            + ("" if one.operator == "Exists" else f"{_SIGNS.get(one.operator, '=')}{one.value}")
        )
        + (f":{one.effect}" if one.effect else "")
        for one in rules.tolerations
    )
    parts = {
        "nodeName": rules.node_name,
        "nodeSelector": format_selector(rules.node_selector),
        "nodeAffinity": "" if rules.affinity is None else " or ".join(terms) or "with no terms",
        "tolerates": ", ".join(tolerated),
        "hostNetwork": "true" if rules.host_network else "",
    }
    return "; ".join(f"{name} {text}" for name, text in parts.items() if text) or "every untainted node"


_SIGNS = {"Gt": ">", "Lt": "<"}


def _failure(term: Term, name: str, labels: Mapping[str, str]) -> str:
    """Empty if the term matches."""
    if not (term.labels or term.fields):
        return "an empty term"
    unmet = (
        *(one for one in term.labels if not one.matches(labels)),
        *(one for one in term.fields if not one.matches({"metadata.name": name})),
    )
    return format_selector(unmet)


@lru_cache(maxsize=4096)
def _untolerated(own: tuple[Toleration, ...], host_network: bool, taints: tuple[Taint, ...]) -> Taint | None:
    tolerations = (*own, *_ALWAYS, *(_ON_HOST_NETWORK if host_network else ()))
    barring = (
        taint
        for taint in taints
        if taint.effect in ("NoExecute", "NoSchedule")
        and not any(_tolerates(one, taint) for one in tolerations)
    )
    # NoExecute sorts first, and it is the one that removes a pod.
    return min(barring, key=lambda taint: taint.effect, default=None)


def _tolerates(toleration: Toleration, taint: Taint) -> bool:
    if toleration.effect not in ("", taint.effect) or toleration.key not in ("", taint.key):
        return False
    if toleration.operator in _SIGNS:
        bound = Requirement(taint.key, toleration.operator, (toleration.value,))
        return bound.matches({taint.key: taint.value})
    return toleration.operator == "Exists" or toleration.value == taint.value
