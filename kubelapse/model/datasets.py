"""Every dataset that is stored or can be exported, by name."""

from kubelapse.model.autoscaler import AUTOSCALERS
from kubelapse.model.daemonset import DAEMONSETS
from kubelapse.model.errors import UsageError, suggest
from kubelapse.model.fields import Dataset
from kubelapse.model.incident import INCIDENTS
from kubelapse.model.listings import CHANGES, DIFFERENCES, OBSERVED
from kubelapse.model.node import NODES
from kubelapse.model.placement import COVERAGE, PLACEMENTS
from kubelapse.model.pod import PODS
from kubelapse.model.replicas import WorkloadValues
from kubelapse.model.rollout import ROLLOUTS
from kubelapse.model.scale import SCALES
from kubelapse.model.summary import SUMMARY

_ALL: tuple[Dataset, ...] = (
    DAEMONSETS,
    SCALES,
    AUTOSCALERS,
    PLACEMENTS,
    PODS,
    COVERAGE,
    NODES,
    ROLLOUTS,
    INCIDENTS,
    SUMMARY,
    CHANGES,
    DIFFERENCES,
    OBSERVED,
)
DATASETS = {dataset.name: dataset for dataset in _ALL}
WORKLOAD_DATASETS: tuple[Dataset[WorkloadValues], ...] = (DAEMONSETS, SCALES)


def dataset_named(name: str) -> Dataset:
    try:
        return DATASETS[name.strip().lower()]
    except KeyError:
        raise UsageError(f"There is no dataset {name!r}. {suggest(name, DATASETS)}") from None
