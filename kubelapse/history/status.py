"""Every workload's state at one moment, and what kubelapse itself could not do."""

from collections import defaultdict
from typing import Any, NamedTuple

from kubelapse.analysis.health import RANK, Health, judge
from kubelapse.history.timeline import Timeline
from kubelapse.model.daemonset import DAEMONSETS
from kubelapse.model.fields import Dataset
from kubelapse.model.observations import NOT_PERMITTED
from kubelapse.model.rows import ACCESS, Filter, Problem, Row
from kubelapse.model.scale import SCALES
from kubelapse.store.problems import read_problems
from kubelapse.store.reader import Reader

WORKLOAD_DATASETS: tuple[Dataset[Any], ...] = (DAEMONSETS, SCALES)


class Status(NamedTuple):
    row: Row[Any]
    health: Health


def statuses(
    reader: Reader, moment: int, only: Filter, datasets: tuple[Dataset[Any], ...] = WORKLOAD_DATASETS
) -> list[Status]:
    """Worst first."""
    rows = (row for dataset in datasets for row in Timeline(reader, dataset, only).state_at(moment))
    found = (Status(row, judge(row.values)) for row in rows)
    return sorted(found, key=lambda status: (RANK[status.health.state], status.row.workload))


def problems(reader: Reader, only: Filter) -> list[Problem]:
    """A cluster's missing permissions come as one problem."""
    found, refused = [], defaultdict(list)
    for problem in read_problems(reader.store, reader.now):
        if only.clusters and problem.cluster and problem.cluster not in only.clusters:
            continue
        if problem.state == NOT_PERMITTED:
            refused[problem.cluster].append(problem)
        else:
            found.append(problem)
    for cluster, its in refused.items():
        message = "; ".join(problem.message for problem in its)
        found.append(Problem(cluster, ACCESS, NOT_PERMITTED, message, min(problem.since for problem in its)))
    return found
