"""The families of workloads: which datasets, incident and page each has."""

from typing import NamedTuple

from kubelapse.model.datasets.autoscaler import AUTOSCALERS
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.fields import Dataset
from kubelapse.model.datasets.job import BATCH, JOBS
from kubelapse.model.datasets.node import NODES
from kubelapse.model.datasets.placement import COUNTERS, COVERAGE, PLACEMENTS
from kubelapse.model.datasets.pod import PODS
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.replicas import ReplicatedValues, WorkloadValues
from kubelapse.model.workload import Workload


class Family(NamedTuple):
    # Its reported values, and those of them that can also be counted from its pods.
    dataset: Dataset[WorkloadValues]
    counters: tuple[str, ...]
    # The rows of its pods or runs, and the dataset that is observed whenever those are.
    pods: Dataset
    evidence: Dataset
    # The other datasets that an answer about one of its workloads can rest on.
    surroundings: tuple[Dataset, ...]
    # The type of incident that it gets when it is short, and the dataset that such an incident is read from.
    shortage: str
    basis: Dataset
    # The dashboard's page for it.
    page: str
    # Its API group and kinds. The family that lists none has all other kinds.
    kinds: tuple[tuple[str, str], ...] = ()
    can_scale: bool = False


DAEMONSET_FAMILY = Family(
    dataset=DAEMONSETS,
    counters=COUNTERS,
    pods=PLACEMENTS,
    evidence=COVERAGE,
    surroundings=(NODES,),
    shortage="nodes_lacking",
    basis=PLACEMENTS,
    page="daemonsets",
    kinds=(("apps", "DaemonSet"),),
)
SCALABLE_FAMILY = Family(
    dataset=SCALES,
    counters=("statusReplicas", "readyReplicas", "availableReplicas", "updatedReplicas"),
    pods=PODS,
    evidence=PODS,
    surroundings=(AUTOSCALERS,),
    shortage="replicas_short",
    basis=SCALES,
    page="scale",
    can_scale=True,
)
JOB_FAMILY = Family(
    dataset=BATCH,
    counters=(),
    pods=JOBS,
    evidence=BATCH,
    surroundings=(),
    shortage="job_failed",
    basis=BATCH,
    page="jobs",
    kinds=(("batch", "CronJob"), ("batch", "Job")),
)
# Where workloads of several families have one name and no kind is given, the first is meant.
FAMILIES = (DAEMONSET_FAMILY, SCALABLE_FAMILY, JOB_FAMILY)
WORKLOAD_DATASETS = tuple(family.dataset for family in FAMILIES)
# Only these have counts, templates that roll out, and an availability.
REPLICATED_DATASETS: tuple[Dataset[ReplicatedValues], ...] = (DAEMONSETS, SCALES)

_BY_KIND = {kind: family for family in FAMILIES for kind in family.kinds}


def family_of(workload: Workload) -> Family:
    return _BY_KIND.get((workload.apiGroup, workload.kind), SCALABLE_FAMILY)
