"""Counts all workloads, and reads the status of only the few that an overview can show."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from kubelapse.base.chunks import chunks
from kubelapse.history.incidents.incident import Incident
from kubelapse.history.rows.observed import Answer, Observed
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.history.workloads.health import JUDGED_BY, UNTROUBLED, State, Status, health_of, worsens
from kubelapse.history.workloads.status import judged, ranked, statuses
from kubelapse.model.datasets.fields import Dataset
from kubelapse.model.datasets.finding import FINDINGS
from kubelapse.model.datasets.placement import COVERAGE, CoverageValues
from kubelapse.model.families import WORKLOAD_DATASETS
from kubelapse.model.replicas import WorkloadValues
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

LAST_CHANGED = 8
# With more than this, reading all of a cluster is about as quick.
_MOST_NAMES = 2000
_MOST_ASKED_FOR = 100
_JUDGED: tuple[Dataset[WorkloadValues | CoverageValues], ...] = (*WORKLOAD_DATASETS, COVERAGE)
# They change no state, and a Deployment's message names its ReplicaSet, so each would be a group of its own.
_MESSAGES = ("progressingMessage", "replicaFailureMessage", "detail", "lateDetail")


class Census(NamedTuple):
    workloads: int
    # Worst first. At least those in trouble, the last to change, and the first that exist of those asked for.
    of_note: Answer[Status]


def census(
    reader: Reader, filter: Filter, moment: int, incidents: Sequence[Incident], asked_for: Sequence[Workload]
) -> Census:
    if filter != Filter(filter.clusters, filter.namespaces):
        every = statuses(reader, filter, moment, incidents)
        return Census(len(every), every)
    asked_for = list(islice(_existing(reader, moment, filter, asked_for), _MOST_ASKED_FOR))
    total, filters = 0, []
    for cluster in sorted(set(filter.clusters or reader.clusters)):
        here = replace(filter, clusters=(cluster,))
        count, object_ids = _of_note(reader, moment, here)
        total += count
        names = {workload.name for workload in asked_for if workload.cluster == cluster}
        names |= {row.workload.name for row in RowHistory(reader, FINDINGS, here).last_known(moment + 1)}
        if len(object_ids) + len(names) > _MOST_NAMES:
            filters.append(here)
        elif count:
            filters.append(replace(here, names=tuple(names | reader.names(object_ids))))
    found = [
        status
        for dataset in WORKLOAD_DATASETS
        for here in filters
        for status in judged(reader, moment, here, dataset)
    ]
    return Census(
        total, Answer(ranked(reader, moment, found, incidents), Observed(reader, _JUDGED, filter, moment))
    )


def _existing(
    reader: Reader, moment: int, filter: Filter, workloads: Sequence[Workload]
) -> Iterator[Workload]:
    for chunk in chunks(workloads, 2 * _MOST_ASKED_FOR):
        named = Filter(
            tuple({workload.cluster for workload in chunk}),
            filter.namespaces,
            names=tuple(workload.name for workload in chunk),
        )
        histories = (RowHistory(reader, dataset, named) for dataset in WORKLOAD_DATASETS)
        found = {row.workload for history in histories for row in history.last_known(moment + 1)}
        yield from (workload for workload in chunk if workload in found)


def _of_note(reader: Reader, moment: int, filter: Filter) -> tuple[int, list[int]]:
    """How many workloads there are, and the ids of the objects of note."""
    count, object_ids = 0, list[int]()
    for dataset in _JUDGED:
        fields = tuple(name for name in dataset.fields if name in JUDGED_BY and name not in _MESSAGES)
        for groups, is_observed in RowHistory(reader, dataset, filter).groups_at(moment, fields):
            by_state: dict[State, dict[int, int]] = defaultdict(dict)
            for values, times in groups.items():
                by_state[_state(dataset.partly(fields, values)) if is_observed else State.UNOBSERVED] |= times
            for state, times in by_state.items():
                count += len(times) if dataset is not COVERAGE else 0
                is_untroubled = state in UNTROUBLED
                object_ids += (
                    heapq.nlargest(LAST_CHANGED, sorted(times), times.__getitem__) if is_untroubled else times
                )
    return count, object_ids


def _state(values: WorkloadValues | CoverageValues) -> State:
    if isinstance(values, CoverageValues):
        return State.UNKNOWN if worsens(values) else State.OK
    return health_of(values).state
