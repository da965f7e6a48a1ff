"""How much was observed of the resources that an answer rests on."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple, TypeVar

from kubelapse.base.intervals import Interval, total_length, uncovered, united
from kubelapse.base.patterns import is_pattern
from kubelapse.base.times import FOREVER
from kubelapse.base.words import joined, listed, percent
from kubelapse.collectors.autoscalers import AUTOSCALER_RESOURCE
from kubelapse.collectors.daemonsets import DAEMONSET_RESOURCE
from kubelapse.collectors.jobs import CRON_JOB_OBJECTS, JOB_OBJECTS
from kubelapse.collectors.nodes import NODE_OBJECTS
from kubelapse.collectors.pods import POD_OBJECTS
from kubelapse.derive.stray_pods import STRAY_PODS
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.model.conditions import CollectorCondition, ConditionState
from kubelapse.model.datasets.autoscaler import AUTOSCALERS
from kubelapse.model.datasets.config_change import CONFIG_CHANGES
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.fields import Dataset, Time
from kubelapse.model.datasets.finding import FINDINGS
from kubelapse.model.datasets.incident import INCIDENTS
from kubelapse.model.datasets.job import BATCH, JOBS
from kubelapse.model.datasets.namespace import NAMESPACES
from kubelapse.model.datasets.node import NODES
from kubelapse.model.datasets.placement import COVERAGE, PLACEMENTS
from kubelapse.model.datasets.pod import PODS
from kubelapse.model.datasets.rollout import ROLLOUTS
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.datasets.team_settings import ANNOTATIONS
from kubelapse.model.families import REPLICATED_DATASETS, WORKLOAD_DATASETS, family_of
from kubelapse.model.records import ALL_NAMESPACES, Resource, Scope, covers
from kubelapse.model.rows import Filter
from kubelapse.store.decoding import Source
from kubelapse.store.reader import Reader

T = TypeVar("T")

PLACEMENT_INPUTS = "DaemonSet pods"
NAMESPACE_LABELS = "namespace labels"
ALL_INPUTS: tuple[Dataset, ...] = (*WORKLOAD_DATASETS, COVERAGE, NODES, AUTOSCALERS)

# Datasets with no observed intervals of their own, or with the same ones as another.
_INPUTS: dict[Dataset, Sequence[Dataset]] = {
    INCIDENTS: ALL_INPUTS,
    ROLLOUTS: REPLICATED_DATASETS,
    CONFIG_CHANGES: REPLICATED_DATASETS,
    ANNOTATIONS: WORKLOAD_DATASETS,
    JOBS: [BATCH],
    PLACEMENTS: [COVERAGE],
    FINDINGS: [COVERAGE, PODS],
}
# For each dataset: what to call it while the store has nothing of it, and the resources that it needs.
_NEEDS: dict[Dataset, tuple[str, Sequence[Resource]]] = {
    DAEMONSETS: (str(DAEMONSET_RESOURCE), [DAEMONSET_RESOURCE]),
    SCALES: ("scalable workloads", []),
    BATCH: ("Jobs and CronJobs", [JOB_OBJECTS, CRON_JOB_OBJECTS]),
    COVERAGE: (PLACEMENT_INPUTS, [DAEMONSET_RESOURCE, POD_OBJECTS, NODE_OBJECTS]),
    PODS: ("pods", [POD_OBJECTS]),
    NODES: (str(NODE_OBJECTS), [NODE_OBJECTS]),
    AUTOSCALERS: (str(AUTOSCALER_RESOURCE), [AUTOSCALER_RESOURCE]),
}


class ObservedResource(NamedTuple):
    cluster: str
    name: str
    # Of the time that was asked about.
    share: float
    gaps: list[Interval]
    is_refused: bool


class Unobserved(NamedTuple):
    """A resource that was not observed throughout the time from `start` to `end`."""

    cluster: str
    resource: str
    observedShare: float
    permitted: bool
    start: Time
    end: Time


class Observed:
    """For one moment or one range. The store is read when a property is first used, so it must be open."""

    def __init__(
        self, reader: Reader, datasets: Iterable[Dataset], filter: Filter, when: int | Interval
    ) -> None:
        span = when if isinstance(when, Interval) else Interval(when, when + 1)
        self._reader = reader
        self._datasets = list(
            dict.fromkeys(chain.from_iterable(_INPUTS.get(dataset, [dataset]) for dataset in datasets))
        )
        self._filter = filter
        self._namespaces = (filter.workload.namespace,) if filter.workload else filter.namespaces
        self.span = Interval(min(span.start, reader.now), min(span.end, reader.now + 1))

    @cached_property
    def resources(self) -> list[ObservedResource]:
        reader, workload = self._reader, self._filter.workload
        # A cluster that was never reached is known only by its condition.
        known = sorted({*reader.clusters, *(condition.cluster for condition in reader.conditions)} - {""})
        found: list[ObservedResource] = []
        for cluster in (workload.cluster,) if workload else self._filter.clusters or known:
            for dataset in filter(self._matters, self._datasets):
                found += self._of_dataset(cluster, dataset)
            if self._filter.namespace_selector:
                found += self._unknown_namespaces(cluster)
        return found

    @property
    def is_complete(self) -> bool:
        return all(not resource.gaps for resource in self.resources)

    @property
    def is_nothing(self) -> bool:
        return all(not resource.share for resource in self.resources)

    @property
    def missing(self) -> list[ObservedResource]:
        """Those that were observed at no time."""
        return [resource for resource in self.resources if not resource.share]

    @property
    def without_namespace_labels(self) -> list[str]:
        """The clusters in which a namespace selector can have missed workloads."""
        return [resource.cluster for resource in self.resources if resource.name == NAMESPACE_LABELS]

    @cached_property
    def gaps(self) -> list[Interval]:
        """The times at which a resource that is not missing altogether was not observed."""
        if self.is_nothing:
            return [self.span]
        return united(
            chain.from_iterable(resource.gaps for resource in self.resources if resource.share), self.span
        )

    @property
    def share(self) -> float:
        return 1 - total_length(self.gaps) / total_length([self.span])

    @property
    def missing_in_words(self) -> str:
        seen = {resource.cluster for resource in self.resources if resource.share}
        # Where nothing was observed, a missing permission is worth naming only if it explains all of that.
        blind = {
            resource.cluster
            for resource in self.missing
            if resource.cluster not in seen and not resource.is_refused
        }
        clusters = {resource.cluster for resource in self.resources}
        if blind == clusters:
            return "Not observed, so this is unknown."
        groups = defaultdict(list)
        for resource in self.missing:
            groups[resource.cluster, resource.is_refused and resource.cluster not in blind].append(
                resource.name
            )
        has_many = len(clusters.union(self._reader.clusters)) > 1
        parts = [
            ("everything" if cluster in blind else listed(names, 3, keep_order=True))
            + (f" in {cluster}" if has_many else "")
            + (" (not permitted)" if is_refused else "")
            for (cluster, is_refused), names in groups.items()
        ]
        return f"Not observed: {'; '.join(parts)}." if parts else ""

    @property
    def share_in_words(self) -> str:
        return "" if self.is_nothing or not self.gaps else f"{percent(self.share)} of the range was observed."

    def __str__(self) -> str:
        """Empty if all was observed."""
        return joined(" ", self.missing_in_words, self.share_in_words)

    @property
    def unobserved(self) -> list[Unobserved]:
        return [
            Unobserved(resource.cluster, resource.name, resource.share, not resource.is_refused, *self.span)
            for resource in self.resources
            if resource.gaps
        ]

    @property
    def has_lost_time(self) -> bool:
        """Whether some time, or all of a kind of workload, was not observed although it was permitted."""
        beside = {name for dataset, (name, _) in _NEEDS.items() if dataset not in WORKLOAD_DATASETS}
        return bool(self.gaps) or any(
            not (found.is_refused or found.name in beside) for found in self.missing
        )

    def _matters(self, dataset: Dataset) -> bool:
        if workload := self._filter.workload:
            family = family_of(workload)
            return dataset in (family.dataset, family.evidence, *family.surroundings)
        return self._filter.node is None or dataset in (COVERAGE, NODES, PODS)

    def _of_dataset(self, cluster: str, dataset: Dataset) -> Iterator[ObservedResource]:
        name, needed = _NEEDS[dataset]
        sources = self._reader.sources_of(dataset, (cluster,))
        refusals = list(self._refusals(cluster))
        if dataset is PODS:
            # Every kind's pods come from one list, so without a workload any kind stands for all.
            workload = self._filter.workload
            sources = [
                resource
                for resource in sources
                if not workload or resource.workload(workload.namespace, workload.name) == workload
            ]
            sources.sort(key=lambda source: source.resource.kind != "StatefulSet")
        if dataset not in (SCALES, BATCH):
            own = [
                pair for pair in refusals if any(_is_same(pair[0].resource, resource) for resource in needed)
            ]
            yield from self._of_resource(cluster, name, next(iter(sources), None), own)
            return
        # Pods of no workload are on record only while one fails.
        resources = {
            source.resource for source in sources if source.resource != STRAY_PODS or self._filter.workload
        }
        resources |= {
            scope.resource._replace(dataset=dataset.name)
            for scope, _ in refusals
            if scope.resource.dataset == dataset.name or scope.resource in needed
        }
        if workload := self._filter.workload:
            resources = {
                resource
                for resource in resources
                if (resource.group, resource.kind) == (workload.apiGroup, workload.kind)
            }
        if not resources and not (dataset is BATCH and self._has_others):
            yield from self._of_resource(cluster, name, None, [])
        for resource in sorted(resources):
            source = next((source for source in sources if source.resource == resource), None)
            # A CronJob is known by its Jobs.
            own = [
                pair
                for pair in refusals
                if _is_same(pair[0].resource, resource) or (needed and pair[0].resource == JOB_OBJECTS)
            ]
            yield from self._of_resource(cluster, str(resource), source, own)

    @property
    def _has_others(self) -> bool:
        """Whether the answer is about more than Jobs. Time before they were recorded is then no gap in it."""
        return not self._filter.workload and self._datasets != [BATCH]

    def _unknown_namespaces(self, cluster: str) -> Iterator[ObservedResource]:
        """The last known labels also hold for earlier times, so only the time after them is a gap."""
        reader, span = self._reader, self.span
        ends = (
            found[-1].end
            for source in reader.sources_of(NAMESPACES, (cluster,))
            for found in reader.observed(source, span.start, FOREVER).values()
        )
        if (start := max([span.start, *ends])) < span.end:
            share = (start - span.start) / (span.end - span.start)
            yield ObservedResource(cluster, NAMESPACE_LABELS, share, [Interval(start, span.end)], False)

    def _refusals(self, cluster: str) -> Iterator[tuple[Scope, CollectorCondition]]:
        """The scopes that cannot be listed at present."""
        for condition in self._reader.conditions:
            is_blind = condition.state in (ConditionState.NOT_PERMITTED, ConditionState.FAILING)
            if is_blind and condition.cluster == cluster and isinstance(condition.subject, Scope):
                yield condition.subject, condition

    def _of_resource(
        self,
        cluster: str,
        name: str,
        source: Source | None,
        refusals: Sequence[tuple[Scope, CollectorCondition]],
    ) -> Iterator[ObservedResource]:
        span = self.span
        intervals = self._reader.observed(source, *span) if source else {}
        is_refused = any(condition.state is ConditionState.NOT_PERMITTED for _, condition in refusals)

        def with_gaps(name: str, gaps: list[Interval]) -> ObservedResource:
            share = 1 - total_length(gaps) / total_length([span])
            return ObservedResource(cluster, name, share, gaps, is_refused and bool(gaps))

        wanted = ("*",) if not self._namespaces or name == str(NODE_OBJECTS) else self._namespaces
        gaps = united(chain.from_iterable(self._gaps(source, intervals, pattern) for pattern in wanted), span)
        if gaps and source and not refusals and self._has_others and not _is_built_in(source.resource):
            # Before a custom kind is installed, and after it is removed, there is nothing to observe.
            if not (served := self._time_served(source)):
                return
            gaps = uncovered([*uncovered(gaps, *span), *uncovered(served, *span)], *span)
        yield with_gaps(name, gaps)
        if gaps == [span] or self._namespaces:
            return
        # It is observed in some namespaces, but these are not among them.
        for namespace, permitted in {
            (scope.namespace, condition.permitted_in) for scope, condition in refusals
        }:
            whole = {scoped: found for scoped, found in intervals.items() if covers(scoped, namespace)}
            if gaps := self._gaps(source, whole, "*"):
                where = (
                    namespace and f"in {namespace}",
                    f"outside {listed(permitted, 3)}" if permitted else "",
                )
                yield with_gaps(joined(" ", name, *where), gaps)

    def _gaps(
        self, source: Source | None, intervals: Mapping[str, list[Interval]], pattern: str
    ) -> list[Interval]:
        horizon = self._reader.horizon(source.dataset.name) if source else 0
        covering = (
            Interval(max(start, horizon), end)
            for namespace, found in intervals.items()
            if has_in_common(self._reader, namespace, pattern)
            for start, end in found
            if horizon < min(end, self.span.end)
        )
        return uncovered(covering, *self.span)

    def _time_served(self, source: Source) -> list[Interval]:
        """The part of the span from the kind's first observation, for as long as it had objects."""
        intervals = list(chain.from_iterable(self._reader.observed(source, -FOREVER, FOREVER).values()))
        if not intervals:
            return []
        last = max(end for _, end in intervals)
        end = FOREVER if self._reader.workloads(source, FOREVER) else last
        start, end = max(min(intervals).start, self.span.start), min(end, self.span.end)
        return [Interval(start, end)] if start < end else []


def has_in_common(reader: Reader, scoped: str, pattern: str) -> bool:
    """Whether a scope's namespace stands for any that the name or pattern does."""
    return (
        covers(scoped, pattern)
        or (covers(pattern, scoped) and pattern != ALL_NAMESPACES)
        or (is_pattern(scoped) and any(covers(scoped, name) for name in reader.expand((pattern,))))
    )


def _is_same(first: Resource, second: Resource) -> bool:
    return first.group_and_plural == second.group_and_plural


def _is_built_in(resource: Resource) -> bool:
    return resource.group in ("", "apps", AUTOSCALER_RESOURCE.group)


class Answer(list[T]):
    """What was found. If `observed` is not complete, there may be more, and an empty answer is not "none"."""

    def __init__(self, found: Iterable[T], observed: Observed) -> None:
        super().__init__(found)
        self.observed = observed

    def where(self, is_wanted: Callable[[T], bool]) -> "Answer[T]":
        return Answer(filter(is_wanted, self), self.observed)


def is_observed(reader: Reader, filter: Filter, moment: int) -> bool:
    """Whether there is a cluster, and some kind of workload was being observed in each."""
    instant = Interval(moment, moment + 1)
    return bool(reader.clusters) and not any(
        workload_gaps(reader, Filter((cluster,), filter.namespaces), instant)
        for cluster in filter.clusters or reader.clusters
    )


def workload_gaps(reader: Reader, filter: Filter, span: Interval) -> list[Interval]:
    """The times at which no kind of workload was being observed."""
    gaps = (RowHistory(reader, dataset, filter).unobserved(*span) for dataset in WORKLOAD_DATASETS)
    return uncovered((seen for own in gaps for seen in uncovered(own, *span)), *span)
