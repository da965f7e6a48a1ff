"""One pod of a scalable workload: its state, the cause of it, and how its controller counts it."""

from typing import NamedTuple

from kubelapse.base.json_text import to_json
from kubelapse.collectors.builtin_scales import DEPLOYMENTS, STATEFULSETS
from kubelapse.collectors.pods import Pod
from kubelapse.derive.owners import Ownership
from kubelapse.derive.placement import STUCK_AFTER, available_from, own_failure, restart_fields
from kubelapse.model.causes.causes import (
    STUCK_TERMINATING,
    TERMINATING,
    FailingOnUnreadyNode,
    NodeNotReady,
    PlacementCause,
)
from kubelapse.model.causes.sentences import detail
from kubelapse.model.datasets.pod import PodState, PodValues
from kubelapse.model.records import Record


class Replica(NamedTuple):
    values: PodValues
    # None for a pod that simply works.
    cause: PlacementCause | None
    # When the passing of time alone will change it.
    due: int | None


def judge(record: Record[Pod], ownership: Ownership, down: NodeNotReady | None, now: int) -> Replica:
    """`down` is given if the pod's node is not ready."""
    pod, workload, link, others = record.values, ownership.workload, ownership.link, ownership.others
    is_stateful = workload.resource == STATEFULSETS
    # A StatefulSet cannot replace a pod until it is gone, and counts it until then.
    exists = is_stateful or not (pod.status.ending.deadline or pod.status.ending.is_finished)
    is_ready = exists and pod.status.is_ready and not pod.status.ending.is_finished
    available_at = available_from(pod, link.min_ready if link else workload.facts.min_ready)
    stuck_at = pod.status.ending.deadline and pod.status.ending.deadline + STUCK_AFTER
    cause = _cause(pod, down, is_stuck=bool(stuck_at and stuck_at <= now))
    updated = None
    if is_stateful:
        updated = pod.origin.revision == workload.facts.update_revision
    elif workload.resource == DEPLOYMENTS and link:
        updated = link.template == workload.facts.shared_digest
    restarts, last_exit, exited = restart_fields(pod)
    values = PodValues(
        # The record has it. Without it, the pods of a workload can share their values.
        node=None,
        state=_state(pod).value,
        updated=updated,
        reason=cause.reason if cause else None,
        detail=detail(cause) if cause else None,
        images=pod.origin.images,
        labels=workload.record.values.labels,
        exists=exists,
        ready=is_ready,
        available=is_ready and available_at is not None and available_at <= now,
        alsoOf=to_json(others) if others else "[]",
        restarts=restarts,
        lastExit=last_exit,
        lastExitAt=exited,
    )
    return Replica(
        values, cause, min((time for time in (available_at, stuck_at) if time and time > now), default=None)
    )


def _state(pod: Pod) -> PodState:
    if pod.status.ending.deadline:
        return PodState.TERMINATING
    if pod.status.ending.is_finished:
        return PodState.FINISHED
    return (
        PodState.READY
        if pod.status.is_ready
        else PodState.UNREADY
        if pod.status.is_bound
        else PodState.PENDING
    )


def _cause(pod: Pod, down: NodeNotReady | None, is_stuck: bool) -> PlacementCause | None:
    # A kubelet that is alive can be believed when it says that the pod works.
    if down and not pod.status.ending.is_finished and (down.message is None or not pod.status.is_ready):
        failure = own_failure(pod) if down.message is not None else None
        return FailingOnUnreadyNode(failure.reason, failure, down) if failure else down
    if pod.status.ending.deadline:
        return STUCK_TERMINATING if is_stuck else pod.status.ending.disruption or TERMINATING
    return pod.status.cause
