"""What is behind a scalable workload's shortage: its pods if they are known, else its counters."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from kubelapse.derive.changes.rollouts import CurrentRollout
from kubelapse.derive.controllers import NEGLECTED
from kubelapse.derive.replica_faults import REPLICA_FAULTS
from kubelapse.incidents.shared_causes import CONTROLLERS_DOWN, shared_key
from kubelapse.incidents.signal import Signal
from kubelapse.model.causes.causes import (
    OutdatedPodBlocks,
    PodFault,
    Refused,
    ReplicaRolloutStalled,
    TooFewReplicas,
)
from kubelapse.model.causes.cluster_messages import replica_refusal
from kubelapse.model.datasets.scale import ScaleValues
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record
from kubelapse.model.replicas import updated_replicas
from kubelapse.model.workload import Workload


def by_cause(
    record: Record[ScaleValues],
    state: ClusterView,
    signal: Signal,
    cause: TooFewReplicas | ReplicaRolloutStalled,
) -> Iterator[Signal]:
    """The signal once for each cause that is shared, each node that has failed, and all other causes.

    It stays an outage only for the causes that are failures.
    """
    found = state.records(REPLICA_FAULTS).get(record.uid)
    faults = found.values.faults if found else ()
    if not faults:
        key, is_refused = CONTROLLERS_DOWN if record.uid in state.records(NEGLECTED) else "", False
        if isinstance(cause.behind, Refused):
            key, is_refused = shared_key(cause.behind, None, record.namespace), True
        slot, is_outage = "refused" if is_refused else key, signal.is_outage and is_refused
        yield replace(signal, shared=key, slot=slot, is_outage=is_outage, shares_hold=True)
        return
    groups: dict[tuple[str, str], list[PodFault]] = defaultdict(list)
    for fault in faults:
        groups[shared_key(fault.cause, fault.obstacle, record.namespace), fault.node].append(fault)
    blocks = (
        OutdatedPodBlocks(found.values.outdated_pod, is_inferred=False)
        if found and found.values.outdated_pod
        else None
    )
    for (key, node), own in groups.items():
        behind = blocks if isinstance(cause.behind, OutdatedPodBlocks) and not node else None
        told = replace(cause, faults=tuple(own), behind=behind)
        slot = "refused" if isinstance(own[0].cause, Refused) else "" if node else key
        is_failure = any(fault.is_failure for fault in own)
        yield replace(
            signal,
            cause=told,
            node=node,
            pod=own[0].pod,
            shared=key,
            slot=slot,
            is_outage=signal.is_outage and is_failure,
            restarts=found.values.restarts if found and is_failure and not key else None,
            unready_since=min(filter(None, (fault.since for fault in own)), default=None),
            shares_hold=True,
        )


def what_holds_up(
    values: ScaleValues, workload: Workload, rollout: CurrentRollout | None
) -> Refused | OutdatedPodBlocks | None:
    if refused := replica_refusal(values):
        return refused
    if not rollout or (workload.apiGroup, workload.kind) != ("apps", "StatefulSet"):
        return None
    updated, wanted = updated_replicas(values), values.specReplicas or 0
    if (
        rollout.attempt(values) < 0
        or (values.readyReplicas or 0) >= (values.statusReplicas or 0)
        or updated >= wanted
    ):
        return None
    if rollout.is_rollback:
        # The undone rollout went down from the highest ordinal, so the pods that count as updated
        # are those below the broken one.
        return OutdatedPodBlocks(f"{workload.name}-{updated}")
    # With no pod of the new template yet, the one that is not ready must have an earlier one.
    return None if updated else OutdatedPodBlocks(None)
