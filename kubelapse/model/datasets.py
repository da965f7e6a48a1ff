"""Every dataset, by name, and the resources that feed those with only one."""

from typing import Any

from kubelapse.model.autoscaler import AUTOSCALERS
from kubelapse.model.daemonset import DAEMONSETS
from kubelapse.model.errors import UsageError, suggest
from kubelapse.model.fields import Dataset
from kubelapse.model.incident import INCIDENTS
from kubelapse.model.node import NODES
from kubelapse.model.observations import Resource
from kubelapse.model.placement import COVERAGE, PLACEMENTS
from kubelapse.model.rollout import ROLLOUTS
from kubelapse.model.scale import SCALES
from kubelapse.model.summary import SUMMARY

_ALL: tuple[Dataset[Any], ...] = (
    DAEMONSETS,
    SCALES,
    AUTOSCALERS,
    PLACEMENTS,
    COVERAGE,
    NODES,
    ROLLOUTS,
    INCIDENTS,
    SUMMARY,
)
DATASETS = {dataset.name: dataset for dataset in _ALL}
WORKLOAD_DATASETS: tuple[Dataset[Any], ...] = (DAEMONSETS, SCALES)

DAEMONSET_RESOURCE = Resource(DAEMONSETS.name, "apps", "DaemonSet", "daemonsets")
PLACEMENT_RESOURCE = DAEMONSET_RESOURCE._replace(dataset=PLACEMENTS.name)
COVERAGE_RESOURCE = DAEMONSET_RESOURCE._replace(dataset=COVERAGE.name)
NODE_RESOURCE = Resource(NODES.name, "", "Node", "nodes")
AUTOSCALER_RESOURCE = Resource(
    AUTOSCALERS.name, "autoscaling", "HorizontalPodAutoscaler", "horizontalpodautoscalers"
)
INCIDENT_RESOURCE = Resource(INCIDENTS.name, "", "Incident", "incidents")


def dataset_named(name: str) -> Dataset[Any]:
    try:
        return DATASETS[name.strip().lower()]
    except KeyError:
        raise UsageError(f"There is no dataset {name!r}. {suggest(name, DATASETS)}") from None
