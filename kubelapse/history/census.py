"""Counts all workloads, and reads the status of only the few that an overview can show."""

import heapq
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from kubelapse.history.health import JUDGED_BY, UNTROUBLED, health_of, worsens
from kubelapse.history.incidents import Incident
from kubelapse.history.status import Status, judged, ranked, statuses
from kubelapse.history.timeline import Timeline
from kubelapse.model.datasets import WORKLOAD_DATASETS
from kubelapse.model.fields import Dataset
from kubelapse.model.placement import COVERAGE, CoverageValues
from kubelapse.model.replicas import WorkloadValues
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

LAST_CHANGED = 8
# With more than this, reading all of a cluster is about as quick.
_MOST_NAMES = 2000
_JUDGED: tuple[Dataset[WorkloadValues | CoverageValues], ...] = (*WORKLOAD_DATASETS, COVERAGE)
# They change no state, and a Deployment's message names its ReplicaSet, so each would be a group of its own.
_MESSAGES = ("progressingMessage", "replicaFailureMessage")


class Census(NamedTuple):
    workloads: int
    # Worst first. At least those that are in trouble, were asked for, or are among the last to change.
    of_note: list[Status]


def census(
    reader: Reader, moment: int, only: Filter, incidents: Sequence[Incident], asked_for: Collection[Workload]
) -> Census:
    if only != Filter(only.clusters, only.namespaces):
        found = statuses(reader, moment, only, incidents)
        return Census(len(found), found)
    total, filters = 0, []
    for cluster in sorted(set(only.clusters or reader.clusters)):
        here = replace(only, clusters=(cluster,))
        count, object_ids = _of_note(reader, moment, here)
        total += count
        names = {one.name for one in asked_for if one.cluster == cluster}
        if len(object_ids) + len(names) > _MOST_NAMES:
            filters.append(here)
        elif object_ids:
            filters.append(replace(here, names=tuple(names | reader.names(object_ids))))
    found = [
        status
        for dataset in WORKLOAD_DATASETS
        for here in filters
        for status in judged(reader, moment, here, dataset)
    ]
    return Census(total, ranked(reader, moment, found, incidents))


def _of_note(reader: Reader, moment: int, only: Filter) -> tuple[int, list[int]]:
    """How many workloads there are, and the ids of the objects of note."""
    count, object_ids = 0, list[int]()
    for dataset in _JUDGED:
        fields = tuple(name for name in dataset.fields if name in JUDGED_BY and name not in _MESSAGES)
        for groups, is_observed in Timeline(reader, dataset, only).groups_at(moment, fields):
            for state, times in groups.items():
                count += len(times) * (dataset is not COVERAGE)
                if not is_observed or _is_troubled(dataset.partly(fields, state)):
                    object_ids += times
            changes = chain.from_iterable(
                zip(times.values(), times, strict=True) for times in groups.values()
            )
            object_ids += (object_id for _, object_id in heapq.nlargest(LAST_CHANGED, changes))
    return count, object_ids


def _is_troubled(values: WorkloadValues | CoverageValues) -> bool:
    return (
        worsens(values) if isinstance(values, CoverageValues) else health_of(values).state not in UNTROUBLED
    )
