"""What can be told about a scalable workload's shortage from its counters and conditions alone."""

from kubelapse.derive.rollouts import CurrentRollout
from kubelapse.model.causes import OutdatedPodBlocks, Refused
from kubelapse.model.cluster_messages import replica_refusal
from kubelapse.model.replicas import updated_replicas
from kubelapse.model.scale import ScaleValues
from kubelapse.model.workload import Workload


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
