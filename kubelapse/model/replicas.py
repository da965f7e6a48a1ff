"""The counts that DaemonSets and scalable workloads have in common."""

from typing import NamedTuple

from kubelapse.model.daemonset import DaemonSetValues
from kubelapse.model.scale import ScaleValues

WorkloadValues = DaemonSetValues | ScaleValues


class Counts(NamedTuple):
    wanted: int
    working: int
    ready: int | None
    misscheduled: int | None


def working_replicas(existing: int, available: int | None) -> int:
    """The available replicas. A custom resource says only how many exist, so those have to do."""
    return existing if available is None else available


def counts(values: WorkloadValues | None) -> Counts | None:
    """None if the workload was not observed, or its scale could not be read."""
    if isinstance(values, DaemonSetValues):
        return Counts(
            values.desiredNumberScheduled,
            values.numberAvailable,
            values.numberReady,
            values.numberMisscheduled,
        )
    if values is None or values.specReplicas is None or values.statusReplicas is None:
        return None
    working = working_replicas(values.statusReplicas, values.availableReplicas)
    return Counts(values.specReplicas, working, values.readyReplicas, None)


def updated_replicas(values: WorkloadValues) -> int:
    return (
        values.updatedNumberScheduled if isinstance(values, DaemonSetValues) else values.updatedReplicas or 0
    )
