"""Makes one incident's row out of its signals: the sentence, the severity and the lists of members."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from kubelapse.base.json_text import to_json
from kubelapse.base.times import MINUTE
from kubelapse.base.words import counted, joined, listed
from kubelapse.derive.rollouts import RECENT_ROLLOUTS
from kubelapse.incidents.origins import origin
from kubelapse.incidents.rule import Rule
from kubelapse.incidents.rules import RULES, RULES_BY_TYPE
from kubelapse.incidents.signal import Signal
from kubelapse.model.causes.advice import advise
from kubelapse.model.causes.causes import NodeNotReady, PodLacking, Recalled
from kubelapse.model.causes.sentences import (
    blocked_rollouts,
    describe,
    describe_restarts,
    detail,
    near_rollout,
    roots,
    shared_places,
)
from kubelapse.model.datasets.incident import IncidentValues, Part, Severity, worst_severity
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.workload import Workload

# Of different causes in a sentence, and of different pieces of advice.
MOST_SAID = 3
_MOST_NAMED = 10
_MOST_CAUSES = 10
_JUST_AFTER = 10 * MINUTE


def incident_values(
    signals: Sequence[Signal], state: ClusterView, before: IncidentValues | None
) -> IncidentValues:
    """The signals all have the same key. `before` is the incident so far, if it is open."""
    by_type = {
        rule.type: own
        for rule in RULES
        if (own := [signal for signal in signals if signal.type == rule.type])
    }
    first, nodes = next(iter(by_type.values()))[0], {signal.node for signal in signals if signal.node}
    parts = list(map(_part, signals))
    since = before.since if before else min(signal.since or state.now for signal in signals)
    type = before.type if before else first.type
    values = IncidentValues(
        before.opened if before else state.now,
        None,
        type,
        worst_severity(parts),
        joined(" ", *_sentences(by_type, signals, nodes, _near_rollout(signals, state, since))),
        "[]",
        "[]",
        "[]",
        since,
        basis=first.basis,
        causes=None if before and before.causes is None else _causes(signals),
        types=None if list(by_type) == [type] else to_json(list(by_type)),
    )
    return values.with_members(_labels_of(signals), parts)


def widened(before: IncidentValues, signals: Sequence[Signal], state: ClusterView) -> IncidentValues:
    """The incident with the signals' workloads and nodes added, and none of its own taken away."""
    if all(is_listed_in(before, signal) for signal in signals):
        return before
    seen = incident_values(signals, state, before)
    parts = (*before.all_parts, *seen.all_parts)
    return seen.with_members(before.labels_by_workload | _labels_of(signals), parts)


def _part(signal: Signal) -> Part:
    severity = Severity.CRITICAL if signal.is_critical else RULES_BY_TYPE[signal.type].severity
    reason = "; ".join(map(describe, roots(signal.cause))) if signal.shared else ""
    return Part(
        signal.workload,
        signal.type,
        severity.value,
        origin(signal),
        reason or describe(signal.cause),
        advise(signal.cause, signal.workload),
        (signal.node,) if signal.node else (),
    )


def is_listed_in(incident: IncidentValues, signal: Signal) -> bool:
    workloads, nodes = _members(incident)
    return (not signal.workload or signal.workload in workloads) and (
        signal.node in nodes if signal.node else not nodes or bool(signal.shared)
    )


@lru_cache(maxsize=64)
def _members(incident: IncidentValues) -> tuple[frozenset[Workload], frozenset[str]]:
    return frozenset(incident.affected), frozenset(incident.node_names)


def _labels_of(signals: Sequence[Signal]) -> dict[Workload, str]:
    return {signal.workload: signal.labels for signal in signals if signal.workload}


def _causes(signals: Sequence[Signal]) -> str:
    found: Counter[tuple[str, str | None]] = Counter()
    for cause, times in Counter(signal.cause for signal in signals).items():
        pairs = [(root.reason, detail(root)) for root in roots(cause)] or [
            (cause.name if isinstance(cause, Recalled) else type(cause).__name__, describe(cause))
        ]
        found.update({pair: times for pair in pairs if pair[1] != ""})
    commonest = sorted(found, key=lambda pair: (-found[pair], str(pair)))[:_MOST_CAUSES]
    return to_json([{"reason": reason, "detail": words} for reason, words in commonest])


def _near_rollout(signals: Sequence[Signal], state: ClusterView, began: int) -> str:
    recent = state.records(RECENT_ROLLOUTS)
    for workload in sorted(
        {
            signal.workload
            for signal in signals
            if signal.workload and RULES_BY_TYPE[signal.type].mentions_rollouts
        }
    ):
        for rollout in reversed(list(found.values.values()) if (found := recent.get(str(workload))) else []):
            end = rollout.ended if rollout.is_over else began
            if rollout.started and end and rollout.started <= began <= end + _JUST_AFTER:
                return near_rollout(workload, rollout, began)
    return ""


def _sentences(
    by_type: Mapping[str, Sequence[Signal]], signals: Sequence[Signal], nodes: set[str], rollout: str
) -> Iterator[str]:
    yield (opening := opening_sentence(by_type, nodes, _clauses(signals)))
    if restarts := [signal.restarts for signal in signals if signal.restarts]:
        yield describe_restarts(max(restarts, key=lambda restarts: (restarts.count, repr(restarts))), opening)
    causes = {signal.cause for signal in signals}
    if len(nodes) > 1 and (
        down := [root for cause in causes for root in roots(cause) if isinstance(root, NodeNotReady)]
    ):
        yield shared_places(down)
    blocked = [
        signal.workload
        for signal in signals
        if signal.workload and isinstance(signal.cause, PodLacking) and signal.cause.blocks_rollout
    ]
    yield blocked_rollouts(blocked, len(nodes)) if blocked else ""
    yield rollout
    yield from sorted({advise(signal.cause, signal.workload) for signal in signals} - {""})[:MOST_SAID]


def opening_sentence(
    by_type: Mapping[str, Sequence[Signal | Part]], nodes: set[str], reasons: Iterable[str]
) -> str:
    first, *others = (
        _headline(RULES_BY_TYPE[type], own, nodes, names_nodes=not index)
        for index, (type, own) in enumerate(by_type.items())
    )
    headline = ", and ".join((first, *(other[0].lower() + other[1:] for other in others)))
    clauses = Counter(filter(None, reasons))
    commonest = sorted(clauses, key=lambda clause: (-clauses[clause], clause))
    said = "; ".join(commonest[:MOST_SAID] + (["and more"] if len(commonest) > MOST_SAID else []))
    return f"{headline}: {said.rstrip('.')}." if said else f"{headline}."


def _headline(rule: Rule, signals: Sequence[Signal | Part], node_names: set[str], names_nodes: bool) -> str:
    nodes = listed(node_names)
    if len(node_names) > 1:
        nodes = f"{counted(len(node_names), 'node')} ({nodes})"
    workloads = [signal.workload for signal in signals if signal.workload]
    return rule.headline.format(
        workloads=listed((workload.path for workload in workloads), _MOST_NAMED),
        namespaces=listed(workload.namespace or "the cluster" for workload in workloads),
        nodes=nodes or "some nodes",
        on_nodes=f" on {nodes}" if nodes and names_nodes else "",
    )


def _clauses(signals: Sequence[Signal]) -> Iterator[str]:
    for signal in signals:
        if signal.shared and len(signals) > 1:
            # One workload's counts would read as those of all.
            yield from map(describe, roots(signal.cause))
        else:
            yield describe(signal.cause)
