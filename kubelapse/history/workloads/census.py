"""Counts all workloads, and reads the status of only the few that an overview can show."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from kubelapse.base.chunks import chunks
from kubelapse.history.incidents.incident import Incident
from kubelapse.history.rows.observed import Answer, Observed
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.history.workloads.health import JUDGED_BY, UNTROUBLED, State, Status, health_of, worsens
from kubelapse.history.workloads.status import judged, ranked, ranking, statuses
from kubelapse.model.datasets.fields import Dataset
from kubelapse.model.datasets.finding import FINDINGS
from kubelapse.model.datasets.placement import COVERAGE, CoverageValues
from kubelapse.model.families import WORKLOAD_DATASETS
from kubelapse.model.replicas import WorkloadValues
from kubelapse.model.rows import MOST_NAMES, Filter
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

MOST_SHOWN = 8
_MOST_ASKED_FOR = 100
_JUDGED: tuple[Dataset[WorkloadValues | CoverageValues], ...] = (*WORKLOAD_DATASETS, COVERAGE)
# They change no state, and a Deployment's message names its ReplicaSet, so each would be a group of its own.
_MESSAGES = ("progressingMessage", "replicaFailureMessage", "detail", "lateDetail")


class Census(NamedTuple):
    workloads: int
    # Worst first. At least the worst and the unobserved. If few are in trouble, also the last to change, and
    # the first that exist of those asked for.
    of_note: Answer[Status]
    # The states of the others that are in trouble.
    other_troubles: Counter[State]


class _Trouble(NamedTuple):
    """The first two order those of equal rank as a list of all workloads does."""

    dataset: int
    workload: Workload
    state: State


class _Count(NamedTuple):
    workloads: int
    # Of the workloads whose rows must be read.
    names: set[str]
    # Of the others. Their counters alone decide their state.
    troubles: list[_Trouble]


def census(
    reader: Reader, filter: Filter, moment: int, incidents: Sequence[Incident], asked_for: Sequence[Workload]
) -> Census:
    if filter != Filter(filter.clusters, filter.namespaces):
        every = statuses(reader, filter, moment, incidents)
        return Census(len(every), every, Counter())
    clusters = sorted(set(filter.clusters or reader.clusters))
    counts = {name: _counted(reader, moment, replace(filter, clusters=(name,))) for name in clusters}
    troubles, rank = [trouble for count in counts.values() for trouble in count.troubles], ranking(incidents)
    worst = heapq.nsmallest(MOST_SHOWN, troubles, key=lambda one: (rank(one.workload, one.state), one))
    wanted = [trouble.workload for trouble in worst]
    if len(wanted) < MOST_SHOWN:
        wanted += islice(_existing(reader, moment, filter, asked_for), _MOST_ASKED_FOR)
    filters = []
    for cluster, count in counts.items():
        names = count.names | {workload.name for workload in wanted if workload.cluster == cluster}
        if count.workloads:
            filters.append(
                Filter((cluster,), filter.namespaces, names=() if len(names) > MOST_NAMES else tuple(names))
            )
    found = [
        status
        for dataset in WORKLOAD_DATASETS
        for here in filters
        for status in judged(reader, moment, here, dataset)
    ]
    read = {status.row.workload for status in found}
    return Census(
        sum(count.workloads for count in counts.values()),
        Answer(ranked(reader, moment, found, incidents), Observed(reader, _JUDGED, filter, moment)),
        Counter(state for _, workload, state in troubles if workload not in read),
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


def _counted(reader: Reader, moment: int, filter: Filter) -> _Count:
    count, to_read, troubles = 0, list[int](), list[_Trouble]()
    for place, dataset in enumerate(_JUDGED):
        for state, times in _by_state(RowHistory(reader, dataset, filter), moment).items():
            count += len(times) if dataset is not COVERAGE else 0
            if state in UNTROUBLED:
                to_read += heapq.nlargest(MOST_SHOWN, sorted(times), times.__getitem__)
            elif state is State.UNOBSERVED or dataset is COVERAGE:
                to_read += times
            else:
                troubles += (_Trouble(place, one, state) for one in reader.workloads_by_id(list(times)))
    findings = (row.workload for row in RowHistory(reader, FINDINGS, filter).last_known(moment + 1))
    names = {workload.name for workload in (*findings, *reader.workloads_by_id(to_read))}
    return _Count(count, names, [trouble for trouble in troubles if trouble.workload.name not in names])


def _by_state(
    history: RowHistory[WorkloadValues | CoverageValues], moment: int
) -> dict[State, dict[int, int]]:
    """The ids of the objects, with their rows' times."""
    dataset, found = history.dataset, defaultdict[State, dict[int, int]](dict)
    fields = tuple(name for name in dataset.fields if name in JUDGED_BY and name not in _MESSAGES)
    for groups, is_observed in history.groups_at(moment, fields):
        for values, times in groups.items():
            found[_state(dataset.partly(fields, values)) if is_observed else State.UNOBSERVED] |= times
    return found


def _state(values: WorkloadValues | CoverageValues) -> State:
    if isinstance(values, CoverageValues):
        return State.UNKNOWN if worsens(values) else State.OK
    return health_of(values).state
