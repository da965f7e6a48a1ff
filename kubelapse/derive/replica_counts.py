"""Counts a scalable workload's pods."""

from collections.abc import Sequence

from kubelapse.collectors.builtin_scales import BUILT_IN_KINDS
from kubelapse.derive.assessment import Assessment, RestartedPod
from kubelapse.derive.notes import Notes
from kubelapse.derive.owners import Scalable
from kubelapse.derive.replica_faults import Member, ReplicaFaults
from kubelapse.model.causes import is_silent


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
        if not live:
            return None
        unseen = max((values.statusReplicas or 0) - len(live), 0)
        if values.selector or not unseen:
            notes.with_pods.add(uid)
            unseen = 0
    working, waiting = list[int](), list[int]()
    for member in live:
        works = member.values.available and not is_silent(member.cause)
        (working if works else waiting).append(member.pod.created)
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
        turnover=min(min(waiting), max(working)) if waiting and working and not failing else 0,
        line_up=hash((values.specReplicas, len(live), sum(working) + sum(waiting))),
        stands_for=next((member.home.uids[0] for member in live if member.home.uids[0] != uid), ""),
    )
