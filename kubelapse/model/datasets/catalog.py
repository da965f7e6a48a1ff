"""Every dataset that is stored or can be exported, by name."""

from kubelapse.base.errors import UsageError, suggest
from kubelapse.model.datasets.autoscaler import AUTOSCALERS
from kubelapse.model.datasets.config_change import CONFIG_CHANGES
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.fields import Dataset
from kubelapse.model.datasets.finding import FINDINGS
from kubelapse.model.datasets.incident import INCIDENTS
from kubelapse.model.datasets.job import BATCH, JOBS
from kubelapse.model.datasets.listings import (
    AUDIT,
    DIFFERENCES,
    MATCHES,
    MUTES,
    NODE_STATUSES,
    OBSERVED,
    PROBLEMS,
    RESOURCES,
    STATUSES,
    TARGETS,
    TIMELINE,
)
from kubelapse.model.datasets.namespace import NAMESPACES
from kubelapse.model.datasets.node import NODES
from kubelapse.model.datasets.placement import COVERAGE, PLACEMENTS
from kubelapse.model.datasets.pod import PODS
from kubelapse.model.datasets.rollout import ROLLOUTS
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.datasets.summary import SUMMARY
from kubelapse.model.datasets.team_settings import ANNOTATIONS
from kubelapse.model.datasets.workload_listings import PAST_REASONS, REASONS, ROLLOUT_STATUSES

_ALL: tuple[Dataset, ...] = (
    DAEMONSETS,
    SCALES,
    AUTOSCALERS,
    BATCH,
    JOBS,
    PLACEMENTS,
    PODS,
    COVERAGE,
    FINDINGS,
    NODES,
    NAMESPACES,
    ROLLOUTS,
    CONFIG_CHANGES,
    ANNOTATIONS,
    INCIDENTS,
    SUMMARY,
    TIMELINE,
    DIFFERENCES,
    OBSERVED,
    STATUSES,
    MUTES,
    PROBLEMS,
    MATCHES,
    AUDIT,
    TARGETS,
    NODE_STATUSES,
    ROLLOUT_STATUSES,
    REASONS,
    PAST_REASONS,
    RESOURCES,
)
DATASETS = {dataset.name: dataset for dataset in _ALL}

_WORKLOADS = "namespace namespace_selector selector search"
_STORED = f"since until step at changed {_WORKLOADS}"
# By dataset, the options of `kubelapse export` that choose its rows. All take `cluster` and `where`.
OPTIONS: dict[Dataset, list[str]] = {
    dataset: options.split()
    for options, datasets in (
        (f"{_STORED} workload", _ALL),
        (f"{_STORED} workload node", (PLACEMENTS, PODS, INCIDENTS)),
        ("since until step at changed selector search node", (NODES,)),
        (_STORED, (AUTOSCALERS,)),
        ("since until step at changed namespace selector search", (NAMESPACES,)),
        (f"since until step {_WORKLOADS} workload incident label", (SUMMARY,)),
        (f"since until {_WORKLOADS} workload node incident", (TIMELINE,)),
        (f"since until {_WORKLOADS} workload", (DIFFERENCES,)),
        (f"since until {_WORKLOADS}", (MATCHES,)),
        ("since until namespace", (OBSERVED,)),
        (f"at {_WORKLOADS} workload", (STATUSES, TARGETS, NODE_STATUSES)),
        ("since until namespace workload selector grace", (AUDIT,)),
        ("since until namespace workload", (ROLLOUT_STATUSES, PAST_REASONS)),
        ("at namespace workload", (REASONS,)),
        ("at", (MUTES, RESOURCES)),
        ("", (PROBLEMS,)),
    )
    for dataset in datasets
}
# The option that a dataset cannot do without.
NEEDED: dict[Dataset, str] = {MATCHES: "search"} | dict.fromkeys(
    (AUDIT, ROLLOUT_STATUSES, REASONS, PAST_REASONS), "workload"
)
# Those that a range alone chooses. `History` can give them.
OVER_TIME = {
    name: dataset
    for name, dataset in DATASETS.items()
    if "since" in OPTIONS[dataset] and dataset not in NEEDED
}
SCHEDULED = (*OVER_TIME, AUDIT.name, TARGETS.name)


def dataset_named(name: str) -> Dataset:
    try:
        return DATASETS[name.strip().lower()]
    except KeyError:
        raise UsageError(f"There is no dataset {name!r}. {suggest(name, DATASETS)}") from None
