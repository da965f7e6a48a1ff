"""What the collectors were doing, cluster by cluster and resource by resource."""

from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from kubelapse.base.errors import UsageError
from kubelapse.base.intervals import Interval, uncovered
from kubelapse.base.json_text import to_json
from kubelapse.base.times import FOREVER, format_duration, to_datetime
from kubelapse.history.rows.observed import ALL_INPUTS, PLACEMENT_INPUTS, Observed, has_in_common
from kubelapse.history.rows.series import NOT_OBSERVED, Series, Shown
from kubelapse.model.conditions import CONNECTION, CollectorCondition, ConditionState, Job, JobKind
from kubelapse.model.datasets.listings import ObservedInterval, Problem
from kubelapse.model.datasets.placement import COVERAGE
from kubelapse.model.records import Scope
from kubelapse.model.rows import EVERYTHING, Filter
from kubelapse.store.decoding import Source
from kubelapse.store.reader import Reader
from kubelapse.store.schedules import read_schedules

_OBSERVED = Shown("ok", "observed")


class Recording(StrEnum):
    YES = "recording"
    UNREACHABLE = "cannot be reached"
    BLIND = "a collector is running, but observes nothing"
    NO_COLLECTOR = "no collector is running"


class ClusterStatus(NamedTuple):
    name: str
    recording: Recording
    # When anything of it was last observed.
    last_observed: int | None


class ResourceStatus(NamedTuple):
    cluster: str
    name: str
    is_observed: bool
    # Where it is observed. Empty for everywhere.
    namespaces: list[str]
    # When it began to be observed or, if it is not, when it last was.
    since: int | None
    history: Series[Shown]


def conditions_in(reader: Reader, filter: Filter = EVERYTHING) -> list[CollectorCondition]:
    """What is wrong at present, in the chosen clusters or outside any."""
    removed = [
        Job(JobKind.EXPORT, schedule.name) for schedule in read_schedules(reader.store) if schedule.is_removed
    ]
    return [
        condition
        for condition in reader.conditions
        if condition.subject not in removed
        if not filter.clusters or condition.cluster in ("", *filter.clusters)
        if not (filter.namespaces and isinstance(scope := condition.subject, Scope))
        or any(has_in_common(reader, scope.namespace, pattern) for pattern in filter.namespaces)
    ]


def problems_in(reader: Reader, filter: Filter = EVERYTHING) -> list[CollectorCondition]:
    """The conditions, with each cluster's missing permissions joined into one."""
    found, refused = [], defaultdict(list)
    for condition in conditions_in(reader, filter):
        if condition.state is ConditionState.NOT_PERMITTED:
            refused[condition.cluster].append(condition)
        else:
            found.append(condition)
    for cluster, refusals in refused.items():
        message, since = (
            "; ".join(refusal.message for refusal in refusals),
            min(refusal.since for refusal in refusals),
        )
        found.append(
            CollectorCondition(
                Job(JobKind.ACCESS), ConditionState.NOT_PERMITTED, message, cluster=cluster, since=since
            )
        )
    return found


def listed_problem(condition: CollectorCondition) -> Problem:
    subject, state, message, needs, _, cluster, since = condition
    return Problem(cluster, str(subject), state.value, since, message, to_json(list(map(str, needs))))


def cluster_statuses(reader: Reader, filter: Filter) -> list[ClusterStatus]:
    """At present."""
    unreachable = {condition.cluster for condition in reader.conditions if condition.subject == CONNECTION}
    found = []
    for name in filter.clusters or sorted({*reader.clusters, *unreachable}):
        cluster = reader.clusters.get(name)
        ends = (
            intervals[-1].end
            for source in _watched(reader, [name])
            for intervals in reader.observed(source, -FOREVER, FOREVER).values()
        )
        last = max(ends, default=None)
        if cluster and not cluster.is_recording:
            recording = Recording.NO_COLLECTOR
        elif name in unreachable:
            recording = Recording.UNREACHABLE
        else:
            recording = Recording.YES if last and last > reader.now else Recording.BLIND
        found.append(ClusterStatus(name, recording, last and cluster and min(last, cluster.sealed)))
    return found


def resource_statuses(reader: Reader, filter: Filter, moment: int, span: Interval) -> list[ResourceStatus]:
    """Whether each resource was being observed. Those that were not come first."""
    found = []
    for source in _watched(reader, filter.clusters):
        last = {
            namespace: past[-1] for namespace, past in reader.observed(source, -FOREVER, moment + 1).items()
        }
        current = {namespace: interval.start for namespace, interval in last.items() if interval.end > moment}
        history: list[tuple[int, Shown | None]] = [(span.start, _OBSERVED)]
        for gap in uncovered(chain.from_iterable(reader.observed(source, *span).values()), *span):
            history += [(gap.start, NOT_OBSERVED), (gap.end, _OBSERVED)]
        found.append(
            ResourceStatus(
                source.cluster,
                _name(source),
                bool(current),
                sorted(current.keys() - {""}),
                min(current.values()) if current else max((end for _, end in last.values()), default=None),
                [point for point in history if point[0] < span.end],
            )
        )
    known = {(status.cluster, status.name) for status in found}
    found += (
        ResourceStatus(cluster, name, False, [], None, [(span.start, NOT_OBSERVED)])
        for cluster, name, *_ in Observed(reader, ALL_INPUTS, Filter(filter.clusters), span).missing
        if (cluster, name) not in known
    )
    return sorted(found, key=attrgetter("is_observed", "cluster", "name"))


def observed_intervals(reader: Reader, filter: Filter, span: Interval) -> list[ObservedInterval]:
    return sorted(
        ObservedInterval(source.cluster, _name(source), namespace, max(start, span.start), min(end, span.end))
        for source in _watched(reader, filter.clusters)
        for namespace, intervals in reader.observed(source, *span).items()
        if any(has_in_common(reader, namespace, pattern) for pattern in filter.namespaces or ["*"])
        for start, end in intervals
        if end > span.start
    )


def history_start(reader: Reader, filter: Filter) -> int:
    """When the earliest of the clusters began to be recorded, or up to when it is pruned. Now if never."""
    clusters = (filter.workload.cluster,) if filter.workload else filter.clusters
    starts = (
        max(intervals[0].start, reader.horizon(source.dataset.name))
        for source in _watched(reader, clusters)
        for intervals in reader.observed(source, -FOREVER, FOREVER).values()
    )
    return min(starts, default=reader.now)


def history_note(reader: Reader, filter: Filter, span: Interval) -> str:
    """Empty unless the range starts before the history does."""
    if (start := history_start(reader, filter)) <= span.start:
        return ""
    began = f"{to_datetime(start):%Y-%m-%d %H:%M} UTC"
    if start >= span.end:
        return f"The range ends before the history begins, at {began}."
    return (
        f"The range is longer than the history, which begins at {began} and holds only the last "
        f"{format_duration(span.end - start)} of these {format_duration(span.end - span.start)}."
    )


def _watched(reader: Reader, clusters: Sequence[str]) -> list[Source]:
    """The sources that have observed intervals of their own."""
    return [source for dataset in ALL_INPUTS for source in reader.sources_of(dataset, clusters)]


def _name(source: Source) -> str:
    return PLACEMENT_INPUTS if source.dataset is COVERAGE else str(source.resource)


def past_part(reader: Reader, span: Interval) -> Interval:
    """The range without what is still to come. Raises if that leaves nothing."""
    if span.start < 0:
        raise UsageError("The range starts before 1970. Give a later 'since'.")
    if span.start >= min(span.end, reader.now):
        raise UsageError("Since must be before until, and in the past.")
    return Interval(span.start, min(span.end, reader.now))
