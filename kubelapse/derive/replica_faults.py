"""Why a scalable workload's replicas do not work, from all of its pods."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from kubelapse.collectors.builtin_scales import STATEFULSETS
from kubelapse.collectors.events import FailedCreate
from kubelapse.collectors.pods import Pod
from kubelapse.derive.owners import Scalable
from kubelapse.kube.templates import without_secrets
from kubelapse.model.causes import (
    FailingOnUnreadyNode,
    NodeNotReady,
    PlacementCause,
    PodFault,
    Refused,
    WaitingForOrdinal,
)
from kubelapse.model.cluster_messages import REFUSAL_REASONS, obstacle, replica_refusal
from kubelapse.model.pod import PodState, PodValues
from kubelapse.model.records import Record, Resource
from kubelapse.model.times import MINUTE


class Member(Struct, frozen=True, gc=False):
    """A pod as its workload sees it."""

    record: Record[Pod]
    values: PodValues
    cause: PlacementCause | None

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def pod(self) -> Pod:
        return self.record.values


class ReplicaFaults(NamedTuple):
    # The commonest first.
    faults: tuple[PodFault, ...]
    # A StatefulSet's pod of an earlier template that is not ready, and so holds up its rollout.
    outdated_pod: str | None = None


# Under the uid of each workload that has any.
REPLICA_FAULTS: Resource[ReplicaFaults] = Resource("replica faults", "", "", "")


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
        refused = without_secrets(event.cause, facts.template)
        return refused if all(member.pod.created <= event.time for member in members) else None
    if before and before.reason in REFUSAL_REASONS:
        # The event expired while kubelapse was not running.
        return Refused(str(before.reason), before.detail or "")
    return None


def faults_of(workload: Scalable, members: Sequence[Member], missing: PlacementCause | None) -> ReplicaFaults:
    counts = Counter(_faults([member for member in members if member.cause]))
    if isinstance(missing, Refused):
        absent = (workload.record.values.specReplicas or 0) - sum(member.values.exists for member in members)
        counts[PodFault(missing)] = max(absent, 1)
    faults = (PodFault(fault.cause, count, fault.obstacle, fault.node) for fault, count in counts.items())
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
    )


def _commonest_first(fault: PodFault) -> tuple[int, str, str]:
    return -fault.replicas, fault.node, repr(fault.cause)


def _faults(members: Sequence[Member]) -> Iterator[PodFault]:
    evicted = [
        member for member in members if isinstance(member.cause, NodeNotReady) and not member.values.exists
    ]
    for member in sorted(members, key=lambda member: member.name):
        values, cause = member.values, member.cause
        if not (cause and values.exists) or (values.ready and not isinstance(cause, NodeNotReady)):
            continue
        if isinstance(cause, NodeNotReady):
            yield PodFault(cause, node=member.pod.node)
        elif isinstance(cause, FailingOnUnreadyNode):
            yield PodFault(cause.failure)
        elif gone := next((one for one in evicted if _is_stranded(member, one)), None):
            evicted.remove(gone)
            yield PodFault(gone.cause or cause, node=gone.pod.node)
        else:
            yield PodFault(cause, obstacle=obstacle(cause) if values.state == PodState.PENDING else None)


def _is_stranded(member: Member, evicted: Member) -> bool:
    """Whether it replaces a pod of a failed node, and finds no other node or cannot get that pod's volume."""
    is_replacement = (
        member.pod.origin.owner == evicted.pod.origin.owner
        and member.pod.created <= (evicted.pod.ending.deadline or 0) + MINUTE
    )
    return is_replacement and (
        member.values.state == PodState.PENDING or member.values.reason == "FailedAttachVolume"
    )
