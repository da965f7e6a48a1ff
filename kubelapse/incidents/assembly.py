"""Makes one incident's row out of its signals: the cause, the severity, and each workload's part."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from kubelapse.base.json_text import to_json
from kubelapse.base.sharing import intern
from kubelapse.base.words import joined
from kubelapse.incidents.changes import release_in_brief, what_changed
from kubelapse.incidents.origins import origin
from kubelapse.incidents.parts import cause_of
from kubelapse.incidents.rules import RULES, RULES_BY_TYPE
from kubelapse.incidents.signal import Signal
from kubelapse.model.causes.advice import advise
from kubelapse.model.causes.briefs import own_brief
from kubelapse.model.causes.causes import NodeNotReady, PodLacking, Worded, count_of, holds_of, path_of
from kubelapse.model.causes.commands import arguments_for, kubectl
from kubelapse.model.causes.sentences import (
    blocked_rollouts,
    describe,
    describe_restarts,
    detail,
    roots,
    shared_places,
)
from kubelapse.model.datasets.incident import IncidentValues, Severity, worst_severity
from kubelapse.model.datasets.incident_parts import Part
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.workload import Workload

_MOST_CAUSES = 10


def incident_values(
    signals: Sequence[Signal], state: ClusterView, before: IncidentValues | None
) -> IncidentValues:
    """The signals all have the same key. `before` is the incident so far, if it is open."""
    present = {signal.type for signal in signals}
    types = [rule.type for rule in RULES if rule.type in present]
    since = before.since if before else min(signal.since or state.now for signal in signals)
    parts = list(_parts(signals, state, before, since))
    type, cause = before.type if before else types[0], cause_of(parts)
    values = IncidentValues(
        before.opened if before else state.now,
        None,
        type,
        worst_severity(parts),
        joined(" ", cause, *_remarks(signals, cause)),
        "[]",
        "[]",
        "[]",
        since,
        basis=next(signal.basis for signal in signals if signal.type == types[0]),
        causes=None if before and before.causes is None else _causes(signals),
        types=None if types == [type] else to_json(types),
    )
    return values.with_members(_labels_of(signals), parts)


def widened(before: IncidentValues, signals: Sequence[Signal], state: ClusterView) -> IncidentValues:
    """The incident with the signals' workloads and nodes added, and none of its own taken away."""
    seen = incident_values(signals, state, before)
    parts = (*before.all_parts, *seen.all_parts)
    return seen.with_members(before.labels_by_workload | _labels_of(signals), parts)


def _labels_of(signals: Sequence[Signal]) -> dict[Workload, str]:
    return {signal.workload: signal.labels for signal in signals if signal.workload}


def _parts(
    signals: Sequence[Signal], state: ClusterView, before: IncidentValues | None, began: int
) -> Iterator[Part]:
    earlier = before.all_parts if before else ()
    # A rollout is forgotten long before some incidents end.
    changes = {part.workload: part.change for part in earlier if part.change}
    known = {part.workload for part in earlier}
    times = {_namespace(part): (part.since, part.joined) for part in earlier}
    alike = defaultdict(list)
    for signal in sorted(signals, key=lambda signal: signal.since or state.now):
        alike[signal.workload, signal.type, signal.is_critical, signal.cause].append(signal)
    for same in alike.values():
        since = same[0].since or state.now
        signal = min(same, key=lambda signal: (signal.node, signal.pod))
        cause, workload, rule = signal.cause, signal.workload, RULES_BY_TYPE[signal.type]
        own = times.setdefault(
            _namespace(signal), (since if since > began else 0, state.now if before else 0)
        )
        # One workload's count of replicas would read as that of all who share the cause.
        reason = "; ".join(map(describe, roots(cause))) if signal.shared or signal.release else ""
        named = {path.partition("/")[0] for hold in holds_of(cause) if (path := path_of(hold))}
        yield Part(
            workload,
            signal.type,
            (Severity.CRITICAL if signal.is_critical else rule.severity).value,
            origin(signal),
            reason or describe(cause),
            advise(cause, workload),
            tuple(other.node for other in same if other.node),
            count_of(cause),
            intern(kubectl(state.context, arguments_for(cause, workload, signal.pod, signal.node))),
            changes.get(workload)
            or what_changed(signal, state, (own[0] or began) if workload in known else since),
            *own,
            None if workload else tuple(sorted(named)),
            signal.runbook,
        )


def _namespace(member: Signal | Part) -> str | None:
    return member.workload.namespace if member.workload else None


def _causes(signals: Sequence[Signal]) -> str:
    found: Counter[tuple[str, str | None, str]] = Counter()
    for cause, times in Counter(signal.cause for signal in signals).items():
        pairs = [(root.reason, detail(root), own_brief(root)) for root in roots(cause)] or [
            (own.name if isinstance(own, Worded) else type(own).__name__, describe(own), "")
            for own in (cause, *holds_of(cause)[:1])
        ]
        replicas = [fault.replicas for fault in getattr(cause, "faults", ())] or [1] * len(pairs)
        for pair, count in zip(pairs, replicas, strict=True):
            if pair[1] != "":
                found[pair] += times * max(count, 1)
    commonest = sorted(found, key=lambda pair: (-found[pair], str(pair)))[:_MOST_CAUSES]
    if signals[0].release and len({signal.workload for signal in signals}) > 1:
        commonest.insert(0, ("Release", None, release_in_brief(signals[0].release)))
    return to_json(
        [
            {"reason": reason, "detail": words} | ({"brief": brief} if brief else {})
            for reason, words, brief in commonest
        ]
    )


def _remarks(signals: Sequence[Signal], already_said: str) -> Iterator[str]:
    """What is known of the cause as a whole."""
    if restarts := [signal.restarts for signal in signals if signal.restarts]:
        most = max(restarts, key=lambda restarts: (restarts.count, repr(restarts)))
        yield describe_restarts(most, already_said)
    causes, nodes = {signal.cause for signal in signals}, {signal.node for signal in signals if signal.node}
    if len(nodes) > 1 and (
        down := [root for cause in causes for root in roots(cause) if isinstance(root, NodeNotReady)]
    ):
        yield shared_places(down)
    if blocked := [
        signal.workload
        for signal in signals
        if signal.workload and isinstance(signal.cause, PodLacking) and signal.cause.blocks_rollout
    ]:
        yield blocked_rollouts(blocked, len(nodes))
