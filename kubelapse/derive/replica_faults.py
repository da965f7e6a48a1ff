"""Why a scalable workload's replicas do not work, from all of its pods."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from kubelapse.base.times import MINUTE
from kubelapse.collectors.builtin_scales import STATEFULSETS
from kubelapse.collectors.events import FailedCreate
from kubelapse.derive.members import Member
from kubelapse.derive.owners import Scalable
from kubelapse.model.causes.causes import (
    BEFORE_ADMISSION,
    FailingOnUnreadyNode,
    NodeNotReady,
    PlacementCause,
    PodFault,
    Refused,
    Rejected,
    WaitingForOrdinal,
)
from kubelapse.model.causes.cluster_messages import REFUSAL_REASONS, replica_refusal
from kubelapse.model.causes.refusals import refusal
from kubelapse.model.causes.restarts import Restarts
from kubelapse.model.causes.verdicts import obstacle
from kubelapse.model.datasets.pod import PodState, PodValues
from kubelapse.model.records import Resource


class ReplicaFaults(NamedTuple):
    # The commonest first.
    faults: tuple[PodFault, ...] = ()
    # A StatefulSet's pod of an earlier template that is not ready, and so holds up its rollout.
    outdated_pod: str | None = None
    # Of the failing pod with the most, rounded.
    restarts: Restarts | None = None


# Under the uid of each workload that has any.
REPLICA_FAULTS: Resource[ReplicaFaults] = Resource("replica faults", "", "", "")
# Rejected pods can stay for weeks, long after their replacements have started.
_REJECTIONS_COUNT = 15 * MINUTE


def why_rejected(
    workload: Scalable, members: Sequence[Member], before: ReplicaFaults, now: int
) -> Rejected | None:
    """Why kubelets turn its pods away. Each is replaced at once, so this also speaks for the next one."""
    admitted = [member.pod.created for member in members if _is_admitted(member)]
    if len(admitted) >= (workload.record.values.specReplicas or 0):
        return None
    since = max([now - _REJECTIONS_COUNT, *admitted])
    rejected = [
        member for member in members if isinstance(member.cause, Rejected) and member.pod.created >= since
    ]
    newest = max(rejected, key=lambda member: (member.pod.created, member.name), default=None)
    causes = (newest and newest.cause, *(fault.cause for fault in before.faults))
    return next((cause for cause in causes if isinstance(cause, Rejected)), None)


def _is_admitted(member: Member) -> bool:
    """Or has a cause of its own for not being so."""
    return member.values.exists and not (
        member.cause in BEFORE_ADMISSION or isinstance(member.pod.status.cause, Rejected)
    )


def why_missing(
    workload: Scalable, members: Sequence[Member], event: FailedCreate | None, before: PodValues | None
) -> PlacementCause | None:
    """Why replicas are not being created. None if none is missing, or the cluster has not said."""
    values, facts = workload.record.values, workload.facts
    if workload.resource != STATEFULSETS:
        return replica_refusal(values)
    by_name = {member.name: member for member in members}
    blocker = None
    for ordinal in range(
        facts.first_ordinal, facts.first_ordinal + min(values.specReplicas or 0, len(members) + 1)
    ):
        if not (member := by_name.get(f"{workload.record.name}-{ordinal}")):
            break
        if facts.is_ordered and (not member.values.available or member.values.state == PodState.TERMINATING):
            blocker = blocker or member.name
    else:
        return None
    if blocker:
        return WaitingForOrdinal("WaitingForOrdinal", blocker)
    if event:
        # A pod made since the last refusal shows that it no longer applies.
        return event.cause if all(member.pod.created <= event.time for member in members) else None
    if before and before.reason in REFUSAL_REASONS:
        # The event expired while kubelapse was not running.
        return refusal(before.detail or "")
    return None


def faults_of(workload: Scalable, members: Sequence[Member], missing: PlacementCause | None) -> ReplicaFaults:
    if isinstance(missing, Rejected):
        members = [member for member in members if _is_admitted(member)]
    troubled = [member for member in members if member.cause]
    found = list(_faults(troubled))
    counts, alike = Counter(fault for fault, _ in found), defaultdict(list)
    for fault, member in found:
        alike[fault].append(member)
    if isinstance(missing, Refused | Rejected):
        absent = (workload.record.values.specReplicas or 0) - sum(member.values.exists for member in members)
        counts[PodFault(missing, is_failure=True)] = max(absent, 1)
    faults = (_of_members(fault, count, alike[fault]) for fault, count in counts.items())
    restarts = (member.pod.restarts for member in troubled if member.pod.restarts and _fails(member))
    most = max(restarts, key=lambda restarts: restarts.count, default=None)
    outdated = (
        member.name
        for member in members
        if workload.resource == STATEFULSETS and member.values.updated is False
        if member.values.state in (PodState.UNREADY, PodState.PENDING)
        and not isinstance(member.cause, NodeNotReady)
    )
    return ReplicaFaults(
        tuple(sorted(faults, key=_commonest_first) if len(counts) > 1 else faults),
        min(outdated, default=None),
        most.rounded() if most else None,
    )


def _of_members(fault: PodFault, replicas: int, members: Sequence[Member]) -> PodFault:
    since = min(filter(None, (member.values.unreadySince for member in members)), default=None)
    return replace(
        fault, replicas=replicas, pod=members[0].name if members and not fault.node else "", since=since
    )


def _fails(member: Member) -> bool:
    return bool(member.values.exists and member.cause and member.pod.status.shows_failure(member.cause))


def _commonest_first(fault: PodFault) -> tuple[int, str, str]:
    return -fault.replicas, fault.node, repr(fault.cause)


def _faults(members: Sequence[Member]) -> Iterator[tuple[PodFault, Member]]:
    evicted = [
        member for member in members if isinstance(member.cause, NodeNotReady) and not member.values.exists
    ]
    evicted.sort(key=lambda member: (member.pod.status.ending.deadline or 0, member.name))
    for member in sorted(
        (member for member in members if member.values.exists), key=lambda member: member.name
    ):
        values, cause = member.values, member.cause
        if not cause or (values.ready and not isinstance(cause, NodeNotReady)):
            continue
        if isinstance(cause, NodeNotReady):
            yield PodFault(cause, node=member.pod.node), member
        elif isinstance(cause, FailingOnUnreadyNode):
            yield PodFault(cause.failure, is_failure=_fails(member)), member
        elif gone := next((earlier for earlier in evicted if _is_stranded(member, earlier)), None):
            evicted.remove(gone)
            yield PodFault(gone.cause or cause, node=gone.pod.node), member
        else:
            blocked_by = obstacle(cause) if values.state == PodState.PENDING else None
            yield PodFault(cause, obstacle=blocked_by, is_failure=_fails(member)), member


def _is_stranded(member: Member, evicted: Member) -> bool:
    """Whether it replaces a pod of a failed node, and finds no other node or cannot get that pod's volume."""
    is_replacement = (
        member.pod.origin.owner == evicted.pod.origin.owner
        and member.pod.created <= (evicted.pod.status.ending.deadline or 0) + MINUTE
    )
    return is_replacement and (
        member.values.state == PodState.PENDING or member.values.reason == "FailedAttachVolume"
    )
