"""One DaemonSet's state on one node, and the cause of it."""

from collections.abc import Sequence
from typing import NamedTuple

from kubelapse.base.times import MINUTE, SECOND
from kubelapse.collectors.daemonsets import DaemonSetFacts
from kubelapse.collectors.nodes import NodeRecord
from kubelapse.collectors.pods import Pod
from kubelapse.derive.eligibility import find_barrier
from kubelapse.derive.nodes import node_cause
from kubelapse.model.causes.causes import (
    BEFORE_ADMISSION,
    NOT_CREATED,
    STUCK_TERMINATING,
    TERMINATING,
    Barrier,
    ContainerExited,
    ContainerNotReady,
    ContainerWaiting,
    FailingOnUnreadyNode,
    NodeNotReady,
    PlacementCause,
    ProbeFailing,
    Refused,
    Rejected,
    Surging,
    is_failure,
)
from kubelapse.model.causes.cluster_messages import REFUSAL_REASONS
from kubelapse.model.causes.refusals import refusal
from kubelapse.model.causes.restarts import Restarts
from kubelapse.model.causes.sentences import barrier_detail, detail, last_exit
from kubelapse.model.datasets.placement import SHOULD_RUN, LostTo, PlacementState, PlacementValues
from kubelapse.model.datasets.pod import PodValues
from kubelapse.model.records import Record

# A kubelet needs a moment after the grace period, and our clock is not the cluster's.
STUCK_AFTER = 30 * SECOND


class PlacementInputs(NamedTuple):
    """All that a DaemonSet's placements depend on, besides the node and its pods."""

    facts: DaemonSetFacts
    labels: str
    # A loss that has gone on for this long is taken as intended. None if no node is left: that never is.
    accept_after: int | None
    # The current template's hash, or None if revisions cannot be read.
    revision: str | None = None
    # Why pods are not being created, if they are not.
    refused: Refused | None = None
    # Whether the scheduling rules have changed since the previous placement was worked out.
    has_new_rules: bool = False


class Placement(NamedTuple):
    values: PlacementValues
    # None for a pod that simply works.
    cause: PlacementCause | None
    # When the passing of time alone will change it.
    due: int | None = None
    # Whether the controller counts the node as unavailable, and so against a rollout's maxUnavailable.
    is_unavailable: bool = False
    # Whether the pod shows a failure, or is refused. That of a rollout's replacement counts too.
    is_failure: bool = False
    restarts: Restarts | None = None


def place(
    inputs: PlacementInputs,
    node: NodeRecord,
    pods: Sequence[Record[Pod]],
    before: PlacementValues | None,
    now: int,
    rejected: Rejected | None,
) -> Placement:
    """`rejected` is what the kubelet said of the last pod here. That stands until it admits one."""
    if len(pods) > 1:
        # As in the controller, the bound and then the oldest pod stands for the node.
        pods = sorted(pods, key=lambda pod: (not pod.values.status.is_bound, pod.values.created, pod.name))
    is_unavailable = any(pod.values.status.ending.deadline or not pod.values.status.is_ready for pod in pods)
    if barrier := find_barrier(inputs.facts.rules, node.name, node.facts):
        values = _ruled_out(inputs, node, pods, before, barrier, now)
        accepted_at = values.lostAt + inputs.accept_after if values.lostAt and inputs.accept_after else None
        return Placement(values, barrier, accepted_at, is_unavailable)
    worked_before = True if before and before.has_worked else None
    if not pods:
        missing = _why_missing(inputs, node, before)
        missing = rejected if rejected and missing == NOT_CREATED else missing
        values = PlacementValues(
            PlacementState.MISSING.value,
            None,
            missing.reason,
            detail(missing),
            None,
            False,
            None,
            None,
            inputs.labels,
        )
        return Placement(
            values._replace(workedBefore=worked_before), missing, None, True, is_failure(missing)
        )
    pod = pods[0].values
    state = (
        PlacementState.READY
        if pod.status.is_ready
        else PlacementState.UNREADY
        if pod.status.is_bound
        else PlacementState.PENDING
    )
    available_at = available_from(pod, inputs.facts.min_ready)
    stuck_at = pod.status.ending.deadline and pod.status.ending.deadline + STUCK_AFTER
    cause = _why_present(node, pods, is_stuck=bool(stuck_at and stuck_at <= now))
    cause = rejected if rejected and cause in (*BEFORE_ADMISSION, TERMINATING) else cause
    restarts, ending, exited = restart_fields(pod)
    values = PlacementValues(
        state=state.value,
        updated=_is_updated(inputs, pod),
        reason=cause.reason if cause else None,
        detail=detail(cause) if cause else None,
        pod=pods[0].name,
        available=available_at is not None and available_at <= now,
        lostTo=None,
        lostAt=None,
        labels=inputs.labels,
        workedBefore=None if pod.status.is_ready else worked_before,
        images=pod.origin.images,
        restarts=restarts,
        lastExit=ending,
        lastExitAt=exited,
    )
    due = min((time for time in (available_at, stuck_at) if time and time > now), default=None)
    blamed, why = (pods[-1].values, cause.replacement) if isinstance(cause, Surging) else (pod, cause)
    return Placement(
        values, cause, due, is_unavailable, bool(why and blamed.status.shows_failure(why)), blamed.restarts
    )


def restart_fields(pod: Pod) -> tuple[int, str | None, int | None]:
    """Its `restarts`, `lastExit` and `lastExitAt`."""
    if not (restarts := pod.restarts):
        return 0, None, None
    return restarts.count, last_exit(restarts), restarts.exited


def unready_since(
    pod: Pod, stored: PodValues | PlacementValues | None, is_first_sight: bool, now: int
) -> int | None:
    """By the pod's own condition, where our rows cannot say it because it began before they did."""
    since = 0 if pod.status.is_ready else max(pod.since or 0, pod.created)
    is_news = is_first_sight and since < now - MINUTE
    return since if since and (is_news or (stored and stored.unreadySince == since)) else None


def never_placed(barrier: Barrier | None, labels: str) -> PlacementValues:
    """On a node that is ruled out and has never had the pod."""
    reason, words = (barrier.reason, barrier_detail(barrier, None, None)) if barrier else (None, None)
    return PlacementValues(
        PlacementState.EXCLUDED.value, None, reason, words, None, False, None, None, labels
    )


def available_from(pod: Pod, min_ready: int) -> int | None:
    if not pod.status.is_ready:
        return None
    if not min_ready:
        return 0
    return None if pod.since is None else pod.since + min_ready + 1


def _is_updated(inputs: PlacementInputs, pod: Pod) -> bool | None:
    if pod.origin.template_generation and pod.origin.template_generation == inputs.facts.template_generation:
        return True
    # After a rollback, a pod of an old generation can have the current template.
    return None if inputs.revision is None else pod.origin.revision == inputs.revision


def _why_missing(inputs: PlacementInputs, node: NodeRecord, before: PlacementValues | None) -> PlacementCause:
    if inputs.refused:
        return inputs.refused
    if before and before.reason in REFUSAL_REASONS and before.state == PlacementState.MISSING:
        # The event has expired, but nothing has been created here since. The row has the server's message.
        return refusal(before.detail or "")
    return node_cause(node) or NOT_CREATED


def _why_present(node: NodeRecord, pods: Sequence[Record[Pod]], is_stuck: bool) -> PlacementCause | None:
    pod = pods[0].values
    if cause := node_cause(node):
        # A network agent that fails is why its node is not ready, and not the other way round.
        if isinstance(cause, NodeNotReady) and cause.message is not None and (failure := own_failure(pod)):
            return FailingOnUnreadyNode(failure.reason, failure, cause)
        return cause
    if pod.status.ending.deadline:
        return STUCK_TERMINATING if is_stuck else pod.status.ending.disruption or TERMINATING
    if pod.status.is_ready and len(pods) > 1 and (replacement := pods[-1].values.status.cause):
        return Surging("Surging", replacement)
    return pod.status.cause


def own_failure(pod: Pod) -> PlacementCause | None:
    """The pod's cause, if it is about its own containers. One that cannot be created waits for the node."""
    cause = pod.status.cause
    is_own = isinstance(cause, ContainerExited | ContainerNotReady | ContainerWaiting | ProbeFailing)
    return (
        cause if cause and is_own and cause.reason not in ("ContainerCreating", "PodInitializing") else None
    )


def _ruled_out(
    inputs: PlacementInputs,
    node: NodeRecord,
    pods: Sequence[Record[Pod]],
    before: PlacementValues | None,
    barrier: Barrier,
    now: int,
) -> PlacementValues:
    lost_to, lost_at = _lost_to(inputs, bool(pods), before, barrier), (before and before.lostAt) or now
    if inputs.accept_after and now >= lost_at + inputs.accept_after:
        lost_to = None
    restarts, ending, exited = restart_fields(pods[0].values) if pods else (None, None, None)
    return PlacementValues(
        state=(PlacementState.MISSCHEDULED if pods else PlacementState.EXCLUDED).value,
        updated=_is_updated(inputs, pods[0].values) if pods else None,
        reason=barrier.reason,
        detail=barrier_detail(barrier, node_cause(node) if pods or lost_to else None, lost_to),
        pod=pods[0].name if pods else None,
        available=False,
        lostTo=lost_to,
        lostAt=lost_at if lost_to else None,
        labels=inputs.labels,
        images=pods[0].values.origin.images if pods else None,
        misscheduledReady=pods[0].values.status.is_ready if pods else None,
        restarts=restarts,
        lastExit=ending,
        lastExitAt=exited,
    )


def _lost_to(
    inputs: PlacementInputs, has_pod: bool, before: PlacementValues | None, barrier: Barrier
) -> str | None:
    if before is None:
        return None
    if before.state in SHOULD_RUN:
        if not before.has_worked:
            # There was no coverage to lose.
            return None
        if inputs.has_new_rules:
            return LostTo.TEMPLATE.value
        if not barrier.taint:
            return LostTo.LABEL.value
    if has_pod:
        return before.lostTo if before.lostTo in (LostTo.TEMPLATE, LostTo.LABEL) else None
    if before.lostTo or not before.pod or not barrier.taint:
        return before.lostTo
    # A NoSchedule taint removes no pod, and a rollout deletes only outdated ones.
    by_rollout = before.updated is False and barrier.taint.effect == "NoSchedule"
    return (LostTo.ROLLOUT if by_rollout else LostTo.DELETION).value
