"""Puts the signals of one incident into a sentence."""

from collections import Counter
from collections.abc import Sequence

from kubelapse.analysis.signal import Signal
from kubelapse.model.incident import Severity, Type
from kubelapse.model.words import counted, listed

_HEADLINES = {
    Type.COVERAGE_DROPPED: "{workloads} is off {nodes}",
    Type.NODES_LACKING: "No working pod of {workloads} on {nodes}",
    Type.REPLICAS_SHORT: "Too few replicas of {workloads}",
    Type.STUCK_ROLLOUT: "The rollout of {workloads} is stuck{on_nodes}",
    Type.AUTOSCALER_HELD: "{workloads} cannot grow",
    Type.AUTOSCALER_UNABLE: "Autoscaling of {workloads} does not work",
    Type.STUCK_DRAIN: "The removal of {nodes} does not finish",
    Type.WRITERS_FIGHTING: "Writers fight over the replicas of {workloads}",
    Type.MISSCHEDULED: "{workloads} may no longer start on {nodes}",
    Type.STALE_STATUS: "The reported status of {workloads} is stale",
}
_MOST_SAID = 3


def cause(signals: Sequence[Signal]) -> str:
    names = {signal.node for signal in signals if signal.node}
    nodes = f"{counted(len(names), 'node')} ({listed(names)})" if len(names) > 1 else listed(names)
    headline = _HEADLINES[signals[0].type].format(
        workloads=listed(signal.subject.path for signal in signals if signal.subject),
        nodes=nodes or "some nodes",
        on_nodes=nodes and f" on {nodes}",
    )
    whats = Counter(signal.what for signal in signals if signal.what)
    commonest = sorted(whats, key=lambda what: (-whats[what], what))
    said = "; ".join(commonest[:_MOST_SAID] + ["and more"] * (len(commonest) > _MOST_SAID))
    advice = sorted({signal.advice for signal in signals if signal.advice})[:_MOST_SAID]
    return " ".join((f"{headline}: {said.rstrip('.')}." if said else f"{headline}.", *advice))


def severity(signals: Sequence[Signal]) -> Severity:
    if any(signal.is_critical for signal in signals):
        return Severity.CRITICAL
    return Severity.INFO if signals[0].type in (Type.MISSCHEDULED, Type.STALE_STATUS) else Severity.WARNING
