"""The report of how each workload fared over a range."""

from collections.abc import Sequence
from copy import copy
from typing import Annotated as A
from typing import NamedTuple

from kubelapse.model.datasets.fields import About, Dataset, Field
from kubelapse.model.workload import Workload


class Summary(NamedTuple):
    start: A[int, About("Start", "Of the range, or of the step.", is_time=True)]
    end: A[int, About("End", "Excluded, and never in the future.", is_time=True)]
    cluster: A[str, About("Cluster", "The cluster's name in the store.")]
    namespace: A[str, About("Namespace", "Empty for a cluster-scoped object.")]
    kind: A[str, About("Kind", "The workload's kind.")]
    name: A[str, About("Name", "Workloads that had this name one after another count as one.")]
    observedShare: A[float, About("Observed", "The share of the range in which it existed and was observed.")]
    availableShare: A[
        float | None,
        About("Fully available", "The share of that time with all it asked for available and no node lost."),
    ]
    minutesDegraded: A[float | None, About("Minutes degraded", "The rest of the observed time.")]
    lowestReady: A[
        int | None,
        About(
            "Lowest ready", "However briefly. Empty for a custom resource whose pods showed nothing amiss."
        ),
    ]
    peakMisscheduled: A[int | None, About("Peak misscheduled", "DaemonSets only.")]
    minReplicas: A[int | None, About("Fewest wanted", "The lowest wanted replicas, or desired nodes.")]
    maxReplicas: A[int | None, About("Most wanted", "The highest.")]
    incidents: A[int, About("Incidents", "How many listed it at some time in the range.")]
    apiGroup: A[str, About("API group", "Empty for the core group.")]
    capacityShare: A[
        float | None,
        About(
            "Capacity", "Available replica-time over wanted replica-time. Spare replicas make up for none."
        ),
    ]
    minutesDown: A[float | None, About("Minutes down", "The time with some wanted and none available.")]
    meanReplicas: A[float | None, About("Mean replicas", "The wanted replicas or nodes, weighted by time.")]
    minutesAtMin: A[
        float | None,
        About("At minimum", "The time that it wanted its autoscaler's minimum. Empty if none was observed."),
    ]
    minutesAtMax: A[float | None, About("At maximum", "Likewise for the maximum.")]
    scaleChanges: A[int | None, About("Scale changes", "Of the wanted replicas. Empty for a DaemonSet.")]
    reversals: A[int | None, About("Reversals", "Those that went the other way than the one before.")]
    cpuCoreHours: A[
        float | None, About("CPU", "What the wanted replicas requested. Empty if not known throughout.")
    ]
    memoryGiBHours: A[float | None, About("Memory", "Likewise.")]
    minutesAutoscaled: A[
        float | None,
        About(
            "Autoscaled", "The time in which it was observed with an autoscaler. Only that can be at a bound."
        ),
    ]
    minutesMuted: A[
        float | None,
        About("Muted", "The observed time in which a mute covered all of it, or all that it was short of."),
    ]

    @property
    def about(self) -> Workload:
        return Workload(self.cluster, self.namespace, self.apiGroup, self.kind, self.name)


SUMMARY = Dataset("summary", "A row for each workload, for the range or for each `--step`.", Summary)


def with_label_columns(dataset: Dataset, keys: Sequence[str]) -> Dataset:
    """For writing its rows with a cell for each of these labels."""
    wider = copy(dataset)
    wider.columns = (*dataset.columns, *(Field(f"label:{key}", key, "A chosen label.") for key in keys))
    return wider
