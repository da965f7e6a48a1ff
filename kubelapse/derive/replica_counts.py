"""Counts a scalable workload's pods."""

from collections.abc import Sequence

from kubelapse.collectors.builtin_scales import BUILT_IN_KINDS
from kubelapse.derive.assessment import Assessment, RestartedPod, line_up
from kubelapse.derive.members import Member
from kubelapse.derive.notes import Notes
from kubelapse.derive.owners import Scalable
from kubelapse.derive.replica_faults import ReplicaFaults
from kubelapse.model.causes.causes import is_silent


def count(
    workload: Scalable, members: Sequence[Member], faults: ReplicaFaults, notes: Notes, now: int
) -> Assessment | None:
    """None if its pods say nothing: its scale cannot be read, or its replicas may be something else."""
    values, uid = workload.record.values, workload.record.uid
    if values.specReplicas is None:
        return None
    live = [member for member in members if member.values.exists]
    is_built_in, unseen = workload.resource in BUILT_IN_KINDS, 0
    if not is_built_in and uid not in notes.with_pods:
        if live and (values.selector or len(live) >= max(values.specReplicas, values.statusReplicas or 0)):
            notes.with_pods.add(uid)
        elif not faults.faults:
            return None
        else:
            unseen = max(
                (values.specReplicas if values.statusReplicas is None else values.statusReplicas) - len(live),
                0,
            )
    working, waiting = list[Member](), list[Member]()
    for member in live:
        (working if member.values.available and not is_silent(member.cause) else waiting).append(member)
    ready = sum(member.values.ready for member in live)
    # The pods of a silent node may be counted either way.
    surely_ready = sum(member.values.ready and not is_silent(member.cause) for member in live)
    is_counted = values.statusReplicas == len(live) and surely_ready <= (values.readyReplicas or 0) <= ready
    failing = sum(fault.replicas for fault in faults.faults if fault.is_failure)
    return Assessment(
        wanted=values.specReplicas,
        working=len(working) + unseen,
        ready=ready,
        failing=failing,
        restarted=tuple(
            RestartedPod(member.name, member.pod.node, restarts)
            for member in live
            if (restarts := member.pod.restarts) and restarts.recent_until > now
        ),
        is_miscounted=is_built_in and not is_counted,
        turnover=_turnover(working, waiting) if waiting and working and not failing else 0,
        line_up=0 if failing else line_up(values.specReplicas, (member.name for member in waiting)),
        stands_for=_stands_for(uid, waiting) or _stands_for(uid, working),
    )


def _stands_for(uid: str, members: Sequence[Member]) -> str:
    return min((member.workload for member in members if member.workload != uid), default="")


def _turnover(working: Sequence[Member], waiting: Sequence[Member]) -> int:
    """It rises only when the pod that has waited longest is through, and a newer one works."""
    return min(min(member.pod.created for member in waiting), max(member.pod.created for member in working))
