"""What is wrong with a DaemonSet and its nodes. Each troubled node is put down to one cause."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from kubelapse.analysis import placement
from kubelapse.analysis.messages import refuser
from kubelapse.analysis.signal import Signal
from kubelapse.analysis.tally import disagreements
from kubelapse.model.daemonset import DAEMONSETS, DaemonSetValues
from kubelapse.model.facts import Why
from kubelapse.model.incident import Subject, Type
from kubelapse.model.node import NODES
from kubelapse.model.observations import Record
from kubelapse.model.placement import PLACEMENTS, CoverageValues, LostTo, Placed, PlacementValues
from kubelapse.model.times import to_datetime
from kubelapse.model.words import counted

_DRAIN = "drain"
_DRAIN_ADVICE = "Look for a finalizer, or a pod that cannot be evicted."


class Finding(NamedTuple):
    """A placement that is not simply fine."""

    values: PlacementValues
    excluded_by: Why | None
    node: Record
    is_required: bool
    since: int


class Standing(NamedTuple):
    subject: Subject
    reported: DaemonSetValues
    is_rolling_out: bool


def from_placements(one: Standing, computed: CoverageValues, findings: Mapping[str, Finding]) -> list[Signal]:
    dead = sum(
        1
        for found in findings.values()
        if (found.values.state, found.values.reason) == (Placed.READY, placement.NODE_NOT_READY)
    )
    none_works = computed.numberReady == dead
    signals = [
        signal._replace(node=node, since=found.since)
        for node, found in findings.items()
        if (signal := _of_node(one, computed, found, none_works))
    ]
    types = {signal.type for signal in signals}
    if one.is_rolling_out and not types & {Type.STUCK_ROLLOUT, Type.NODES_LACKING, Type.STUCK_DRAIN}:
        signals.append(_no_progress(one, PLACEMENTS.name))
    elif computed.stale and not signals:
        differences = ", ".join(
            f"{DAEMONSETS.fields[name].label.lower()} {getattr(one.reported, name)} "
            f"should be {getattr(computed, name)}"
            for name in disagreements(one.reported, computed)[:3]
        )
        advice = "Annotate the DaemonSet to force a recount; if that fails, check kube-controller-manager."
        signals.append(
            Signal(Type.STALE_STATUS, PLACEMENTS.name, "", one.subject, computed.labels, differences, advice)
        )
    return signals


def _of_node(one: Standing, computed: CoverageValues, found: Finding, none_works: bool) -> Signal | None:
    values, trouble = found.values, placement.node_trouble(found.node)
    signal = partial(Signal, subject=one.subject, labels=values.labels)
    placed = partial(signal, basis=PLACEMENTS.name)
    if trouble and trouble.reason == placement.NODE_BEING_REMOVED:
        if values.state == Placed.EXCLUDED and not values.lostTo:
            return None
        lost = (
            f"It has already lost the pod of {one.subject.path}." if values.state == Placed.EXCLUDED else ""
        )
        return signal(
            Type.STUCK_DRAIN, NODES.name, _DRAIN, what=_removal(found.node), advice=lost or _DRAIN_ADVICE
        )
    if trouble:
        if values.state == Placed.EXCLUDED:
            return None
        advice = "Check the kubelet, or replace the node."
        return placed(
            Type.NODES_LACKING, cause="nodes", what=str(trouble.detail), advice=advice, is_critical=none_works
        )
    if found.excluded_by:
        return _of_excluded(placed, one, computed, found, str(found.excluded_by.detail))
    if values.state == Placed.READY and values.reason != placement.SURGING:
        return None
    what = ": ".join(filter(None, (values.reason, values.detail)))
    lacking = partial(placed, Type.NODES_LACKING, what=what, is_critical=none_works)
    if values.reason in placement.REFUSED:
        cause = f"refused {refuser(Why(values.reason, values.detail))}"
        return lacking(cause=cause, advice="Make the pod comply, or exempt it.")
    if values.state == Placed.PENDING:
        return lacking(cause="pending", advice="Make room, or give the pod a higher priority.")
    if one.is_rolling_out and not none_works and (values.updated or values.reason == placement.SURGING):
        return placed(
            Type.STUCK_ROLLOUT, cause=str(one.subject), what=what, advice="Mend the template, or roll back."
        )
    if values.state == Placed.READY:
        return None
    return lacking(cause=str(one.subject), advice="See the pod's events and logs.")


def _of_excluded(
    placed: partial[Signal], one: Standing, computed: CoverageValues, found: Finding, barrier: str
) -> Signal | None:
    values, left = found.values, computed.currentNumberScheduled
    dropped = partial(placed, Type.COVERAGE_DROPPED, cause=str(one.subject), is_critical=not left)
    if values.lostTo == LostTo.TEMPLATE:
        return dropped(
            what=f"a template change rules them out by {barrier}",
            advice=f"Coverage dropped from {counted(left + computed.lost, 'node')} to {left or 'none'}. "
            "Roll back unless that was meant.",
        )
    if values.state == Placed.EXCLUDED and found.is_required:
        return dropped(
            what=f"the settings require it there, but {barrier} rules it out",
            advice="Mend the template or the node.",
        )
    if values.state == Placed.MISSCHEDULED:
        advice = (
            "The next rollout will remove these pods for good. Tolerate the taint, or finish with the nodes."
        )
        return placed(
            Type.MISSCHEDULED, cause=barrier, what=barrier, advice=advice if "taint" in barrier else ""
        )
    if values.lostTo == LostTo.ROLLOUT:
        advice = (
            f"{one.subject.path} has lost its pod there, probably to a rollout, and no new one may start."
        )
        return placed(Type.MISSCHEDULED, cause=barrier, what=barrier, advice=advice)
    return None


def from_counters(one: Standing) -> Iterator[Signal]:
    """All that can be said without permission for nodes or pods."""
    values = one.reported
    signal = partial(
        Signal, basis=DAEMONSETS.name, cause=str(one.subject), subject=one.subject, labels=values.labels
    )
    advice = "Let kubelapse list nodes and pods to learn which."
    if one.is_rolling_out and values.numberAvailable:
        yield _no_progress(one, DAEMONSETS.name)
    elif values.numberAvailable < values.desiredNumberScheduled:
        what = f"{values.numberAvailable} of {values.desiredNumberScheduled} available"
        yield signal(Type.NODES_LACKING, what=what, advice=advice, is_critical=not values.numberAvailable)
    if values.numberMisscheduled:
        yield signal(Type.MISSCHEDULED, what=f"{values.numberMisscheduled} misscheduled", advice=advice)


def _no_progress(one: Standing, basis: str) -> Signal:
    values = one.reported
    what = f"{values.updatedNumberScheduled} of {values.desiredNumberScheduled} updated, and no progress"
    advice = (
        "An unavailable pod on a misscheduled node uses up maxUnavailable."
        if values.numberMisscheduled
        else ""
    )
    old = values.currentNumberScheduled - values.updatedNumberScheduled
    return Signal(
        Type.STUCK_ROLLOUT, basis, str(one.subject), one.subject, values.labels, what, advice, progress=-old
    )


def of_node(node: Record) -> Iterator[Signal]:
    if placement.is_being_removed(node):
        yield Signal(
            Type.STUCK_DRAIN, NODES.name, _DRAIN, None, "{}", _removal(node), _DRAIN_ADVICE, node.name
        )


def _removal(node: Record) -> str:
    since = node.values.terminatingSince
    return f"terminating since {to_datetime(since):%Y-%m-%d %H:%M} UTC" if since else "tainted for removal"


def of_absent(subject: Subject, node: str) -> Signal:
    what = "the settings require it there, but there is no such DaemonSet"
    advice = "Install it, or mend 'require'."
    return Signal(
        Type.COVERAGE_DROPPED, DAEMONSETS.name, str(subject), subject, "{}", what, advice, node, True
    )
