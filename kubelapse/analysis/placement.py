"""One DaemonSet's state on one node, and the reason for it."""

from collections.abc import Sequence
from typing import NamedTuple

from kubelapse.analysis.eligibility import UNTOLERATED_TAINT, exclusion
from kubelapse.model.facts import DaemonSetFacts, Pod, Why
from kubelapse.model.observations import Record
from kubelapse.model.placement import SHOULD_RUN, LostTo, Placed, PlacementValues
from kubelapse.model.times import SECOND

REFUSED = ("AdmissionDenied", "QuotaExceeded", "FailedCreate")
SURGING = "Surging"
NODE_NOT_READY = "NodeNotReady"
NODE_BEING_REMOVED = "NodeBeingRemoved"

# What the cluster autoscaler and Karpenter put on a node before they drain it.
_REMOVAL_TAINTS = ("ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption")
# A kubelet needs a moment after the grace period, and our clock is not the cluster's.
_STUCK_AFTER = 30 * SECOND
_LOSSES: dict[str | None, str] = {
    LostTo.TEMPLATE: "ruled out by a template change",
    LostTo.ROLLOUT: "lost its pod, probably to a rollout (inferred from the pod's old revision)",
    LostTo.DELETION: "its pod was deleted, and no new one may start",
}


class Template(NamedTuple):
    """A DaemonSet at present. `revision` is the current hash, or None if revisions cannot be read."""

    facts: DaemonSetFacts
    labels: str
    # A loss that has gone on for this long is taken as intended.
    accept_after: int
    revision: str | None = None
    refusal: Why | None = None
    # Whether its rules have changed since the previous placement was worked out.
    has_new_rules: bool = False


class Placement(NamedTuple):
    """`due` is when the passing of time alone will change it."""

    values: PlacementValues
    excluded_by: Why | None = None
    due: int | None = None


def is_being_removed(node: Record) -> bool:
    return bool(node.values.terminating) or any(taint.key in _REMOVAL_TAINTS for taint in node.facts.taints)


def node_trouble(node: Record) -> Why | None:
    if is_being_removed(node):
        return Why(NODE_BEING_REMOVED, "the node is being removed")
    if not node.values.ready:
        reason = node.values.readyReason
        return Why(NODE_NOT_READY, "the node is not ready" + (f" ({reason})" if reason else ""))
    return None


def place(
    template: Template, node: Record, pods: Sequence[Record], before: PlacementValues | None, now: int
) -> Placement:
    if len(pods) > 1:
        pods = sorted(pods, key=lambda pod: (not pod.values.is_bound, pod.values.created, pod.name))
    if excluded_by := exclusion(template.facts.rules, node.name, node.facts):
        values = _ruled_out(template, node, pods, before, excluded_by, now)
        return Placement(values, excluded_by, values.lostAt and values.lostAt + template.accept_after)
    if not pods:
        why = _why_missing(template, node, before)
        return Placement(
            PlacementValues(Placed.MISSING.value, None, *why, None, False, None, None, template.labels)
        )
    pod: Pod = pods[0].values
    state = Placed.READY if pod.is_ready else Placed.UNREADY if pod.is_bound else Placed.PENDING
    available_at = _available_at(pod, template.facts.min_ready)
    stuck_at = pod.deadline and pod.deadline + _STUCK_AFTER
    is_available = available_at is not None and available_at <= now
    reason, detail = _why_present(node, pods, bool(stuck_at and stuck_at <= now)) or (None, None)
    values = PlacementValues(
        state.value,
        _is_updated(template, pod),
        reason,
        detail,
        pods[0].name,
        is_available,
        None,
        None,
        template.labels,
    )
    return Placement(values, None, min((t for t in (available_at, stuck_at) if t and t > now), default=None))


def _available_at(pod: Pod, min_ready: int) -> int | None:
    if not pod.is_ready:
        return None
    if not min_ready:
        return 0
    return None if pod.ready_since is None else pod.ready_since + min_ready + 1


def _is_updated(template: Template, pod: Pod) -> bool | None:
    if pod.template_generation and pod.template_generation == template.facts.template_generation:
        return True
    # After a rollback, a pod of an old generation can have the current template.
    return None if template.revision is None else pod.revision == template.revision


def _why_missing(template: Template, node: Record, before: PlacementValues | None) -> Why:
    if template.refusal:
        return template.refusal
    if before and before.reason in REFUSED and before.state == Placed.MISSING:
        # The event has expired, but nothing has been created here since.
        return Why(before.reason, before.detail)
    return node_trouble(node) or Why("NotCreated", "the controller has not created a pod")


def _why_present(node: Record, pods: Sequence[Record], is_stuck: bool) -> Why | None:
    pod: Pod = pods[0].values
    if trouble := node_trouble(node):
        return trouble
    if is_stuck:
        return Why("StuckTerminating", "the pod has outlasted its grace period")
    if pod.deadline:
        return Why("Terminating", "the pod is being deleted")
    if pod.is_ready and len(pods) > 1 and (trouble := pods[-1].values.trouble):
        return Why(SURGING, f"its replacement is not ready: {': '.join(filter(None, trouble))}")
    return pod.trouble


def _ruled_out(
    template: Template,
    node: Record,
    pods: Sequence[Record],
    before: PlacementValues | None,
    why: Why,
    now: int,
) -> PlacementValues:
    lost_to, lost_at = _lost_to(template, bool(pods), before, why), (before and before.lostAt) or now
    if now >= lost_at + template.accept_after:
        lost_to = None
    trouble = node_trouble(node) if pods or lost_to else None
    return PlacementValues(
        state=(Placed.MISSCHEDULED if pods else Placed.EXCLUDED).value,
        updated=_is_updated(template, pods[0].values) if pods else None,
        reason=why.reason,
        detail="; ".join(filter(None, (why.detail, trouble and trouble.detail, _LOSSES.get(lost_to)))),
        pod=pods[0].name if pods else None,
        available=False,
        lostTo=lost_to,
        lostAt=lost_at if lost_to else None,
        labels=template.labels,
    )


def _lost_to(template: Template, has_pod: bool, before: PlacementValues | None, why: Why) -> str | None:
    if before is None:
        return None
    if before.state in SHOULD_RUN and template.has_new_rules:
        return LostTo.TEMPLATE.value
    if has_pod:
        return before.lostTo if before.lostTo == LostTo.TEMPLATE else None
    if before.lostTo or not before.pod or why.reason != UNTOLERATED_TAINT:
        return before.lostTo
    # A NoSchedule taint removes no pod, and a rollout deletes only outdated ones.
    by_rollout = before.updated is False and str(why.detail).endswith(":NoSchedule")
    return (LostTo.ROLLOUT if by_rollout else LostTo.DELETION).value
