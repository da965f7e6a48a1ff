"""Makes one incident's row out of its signals: the sentence, the severity and the lists of members."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from kubelapse.incidents.rule import Rule
from kubelapse.incidents.rules import RULES_BY_TYPE
from kubelapse.incidents.signal import Signal
from kubelapse.model.causes import PodLacking
from kubelapse.model.incident import IncidentValues, Severity
from kubelapse.model.sentences import advise, blocked_rollouts, describe
from kubelapse.model.words import counted, listed
from kubelapse.model.workload import Workload

# Of different causes in a sentence, and of different pieces of advice.
_MOST_SAID = 3


def incident_values(signals: Sequence[Signal], opened: int, since: int) -> IncidentValues:
    """The signals all have the same key."""
    rule, nodes = RULES_BY_TYPE[signals[0].type], {signal.node for signal in signals if signal.node}
    severity = Severity.CRITICAL if any(signal.is_critical for signal in signals) else rule.severity
    values = IncidentValues(
        opened,
        None,
        rule.type,
        severity.value,
        _sentence(rule, signals, nodes),
        "[]",
        "[]",
        "[]",
        since,
        basis=signals[0].basis,
    )
    return values.with_members(_labels_of(signals), nodes)


def widened(before: IncidentValues, signals: Sequence[Signal]) -> IncidentValues:
    """The incident with the signals' workloads and nodes added, and none of its own taken away."""
    if all(is_listed_in(before, signal) for signal in signals):
        return before
    seen = incident_values(signals, before.opened, before.since)
    return seen.with_members(
        before.labels_by_workload | _labels_of(signals), {*before.node_names, *seen.node_names}
    )


def is_listed_in(incident: IncidentValues, signal: Signal) -> bool:
    workloads, nodes = _members(incident)
    return (not signal.workload or signal.workload in workloads) and (
        signal.node in nodes if signal.node else not nodes
    )


@lru_cache(maxsize=64)
def _members(incident: IncidentValues) -> tuple[frozenset[Workload], frozenset[str]]:
    return frozenset(incident.affected), frozenset(incident.node_names)


def _labels_of(signals: Sequence[Signal]) -> dict[Workload, str]:
    return {signal.workload: signal.labels for signal in signals if signal.workload}


def _sentence(rule: Rule, signals: Sequence[Signal], node_names: set[str]) -> str:
    nodes = listed(node_names)
    if len(node_names) > 1:
        nodes = f"{counted(len(node_names), 'node')} ({nodes})"
    headline = rule.headline.format(
        workloads=listed(signal.workload.path for signal in signals if signal.workload),
        nodes=nodes or "some nodes",
        on_nodes=nodes and f" on {nodes}",
    )
    clauses = Counter(filter(None, (describe(signal.cause) for signal in signals)))
    commonest = sorted(clauses, key=lambda clause: (-clauses[clause], clause))
    said = "; ".join(commonest[:_MOST_SAID] + ["and more"] * (len(commonest) > _MOST_SAID))
    advice = sorted({advise(signal.cause, signal.workload) for signal in signals} - {""})[:_MOST_SAID]
    blocked = [
        signal.workload
        for signal in signals
        if signal.workload and isinstance(signal.cause, PodLacking) and signal.cause.blocks_rollout
    ]
    waiting = [blocked_rollouts(blocked, len(node_names))] if blocked else []
    return " ".join((f"{headline}: {said.rstrip('.')}." if said else f"{headline}.", *waiting, *advice))
