"""The counts that DaemonSets and scalable workloads have in common."""

from typing import NamedTuple

from kubelapse.model.datasets.daemonset import DaemonSetValues
from kubelapse.model.datasets.finding import FindingValues
from kubelapse.model.datasets.job import BatchValues
from kubelapse.model.datasets.scale import ScaleValues

# Of the families that keep a number of pods running.
ReplicatedValues = DaemonSetValues | ScaleValues
WorkloadValues = ReplicatedValues | BatchValues


class Counts(NamedTuple):
    wanted: int
    working: int
    ready: int | None
    misscheduled: int | None


def counts(values: WorkloadValues | None, finding: FindingValues | None = None) -> Counts | None:
    """None if it was not observed, or has no count that can be read. A finding has what its pods say."""
    if values is None or isinstance(values, BatchValues):
        return None
    misscheduled = values.numberMisscheduled if isinstance(values, DaemonSetValues) else None
    if finding:
        working = finding.working
        return None if working is None else Counts(finding.wanted, working, finding.ready, misscheduled)
    if isinstance(values, DaemonSetValues):
        return Counts(values.desiredNumberScheduled, values.numberAvailable, values.numberReady, misscheduled)
    if values.specReplicas is None or values.statusReplicas is None:
        return None
    # A custom resource says only how many exist, so those have to do.
    working = values.statusReplicas if values.availableReplicas is None else values.availableReplicas
    return Counts(values.specReplicas, working, values.readyReplicas, None)


def wanted_replicas(values: WorkloadValues) -> int | None:
    if isinstance(values, BatchValues):
        return None
    return values.desiredNumberScheduled if isinstance(values, DaemonSetValues) else values.specReplicas


def updated_replicas(values: ReplicatedValues) -> int:
    return (
        values.updatedNumberScheduled if isinstance(values, DaemonSetValues) else values.updatedReplicas or 0
    )
