"""The one class that readers ask."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

from kubelapse.history import cells, changes, comparison, node_states, observing, scaling, status, why
from kubelapse.history.incidents import Incident, IncidentTimeline
from kubelapse.history.series import Series
from kubelapse.history.summary import summarize
from kubelapse.history.timeline import Timeline
from kubelapse.model.autoscaler import AutoscalerValues
from kubelapse.model.conditions import CollectorCondition
from kubelapse.model.datasets import WORKLOAD_DATASETS
from kubelapse.model.errors import UsageError, suggest
from kubelapse.model.fields import Dataset, StoredV
from kubelapse.model.incident import IncidentValues, Mute
from kubelapse.model.intervals import Interval, uncovered
from kubelapse.model.placement import COVERAGE
from kubelapse.model.replicas import WorkloadValues
from kubelapse.model.rows import EVERYTHING, Filter, Row
from kubelapse.model.summary import Summary
from kubelapse.model.times import Clock, wall_clock
from kubelapse.model.workload import Workload
from kubelapse.store import mutes, schedules
from kubelapse.store.conditions import read_conditions
from kubelapse.store.database import Store
from kubelapse.store.read_cache import CachingReader, ReadCache
from kubelapse.store.reader import Reader
from kubelapse.store.schedules import ExportFile, ScheduleProgress

T = TypeVar("T")


class Querier:
    """Answers questions about the store as it was when the querier was made. Make a new one to see more.

    Times are ms since the epoch. An `Interval` includes its start and excludes its end. `only` picks the
    objects. A process that keeps asking should give all its queriers one `cache`.
    """

    def __init__(self, store: Store, clock: Clock = wall_clock, cache: ReadCache | None = None) -> None:
        self._reader = CachingReader(store, cache, clock) if cache else Reader(store, clock)
        self.store = store
        self.now = self._reader.now
        self.clusters = self._reader.clusters

    # What the store has

    @property
    def is_empty(self) -> bool:
        return not self._reader.sources

    def namespaces(self) -> list[str]:
        return self._reader.namespaces()

    def check_clusters(self, names: Iterable[str]) -> None:
        """Raises a usage error for a cluster that the store does not have."""
        for name in names:
            if name not in self.clusters:
                raise UsageError(f"The store has no cluster {name!r}. {suggest(name, self.clusters)}")

    def find(self, dataset: Dataset, wanted: Workload) -> Workload | None:
        """The object, if it was ever on record. An empty cluster or API group in `wanted` matches any."""
        sources = self._reader.sources_of(dataset, (wanted.cluster,) if wanted.cluster else ())
        # A kind without a group means the built-in one, if that has such an object.
        for source in sorted(sources, key=lambda source: source.resource.group not in ("apps", "")):
            found = source.workload(wanted.namespace, wanted.name)
            is_kind = found.kind == wanted.kind and wanted.apiGroup in ("", found.apiGroup)
            if is_kind and self._reader.knows(source, wanted.namespace, wanted.name):
                return found
        return None

    # Any dataset

    def state_at(self, dataset: Dataset[StoredV], only: Filter, moment: int) -> list[Row[StoredV]]:
        """Each object's row that was in force at the moment."""
        return Timeline(self._reader, dataset, only).state_at(moment)

    def rows(self, dataset: Dataset[StoredV], only: Filter, during: Interval) -> list[Row[StoredV]]:
        """The state at the start, then every change."""
        return list(Timeline(self._reader, dataset, only).rows(*during))

    def latest_rows(
        self, dataset: Dataset[StoredV], only: Filter, during: Interval, limit: int
    ) -> list[Row[StoredV]]:
        """The last changes, newest first."""
        return Timeline(self._reader, dataset, only).latest_changes(*during, limit)

    def series(
        self,
        dataset: Dataset,
        only: Filter,
        during: Interval,
        fields: Iterable[str],
        pick: Callable[..., T],
        unobserved: T | None = None,
    ) -> Series[T]:
        """`pick(*fields)` over time, for the one workload, or the one placement, that `only` names."""
        return (
            Timeline(self._reader, dataset, only)
            .series(fields, pick, during, unobserved)
            .get(only.node or "", [])
        )

    def gaps(self, dataset: Dataset, only: Filter, during: Interval) -> list[Interval]:
        """The times at which none of it was being observed."""
        return Timeline(self._reader, dataset, only).unobserved(*during)

    def workload_gaps(self, only: Filter, during: Interval) -> list[Interval]:
        """The times at which no kind of workload was being observed."""
        observed = (uncovered(self.gaps(dataset, only, during), *during) for dataset in WORKLOAD_DATASETS)
        return uncovered(chain.from_iterable(observed), *during)

    def cells(
        self, dataset: Dataset, only: Filter, since: int | None, until: int | None, step: int | None = None
    ) -> Iterator[cells.Cells]:
        """The rows of an export. A bad question raises at once; the rows are then read as they are used."""
        self.check_clusters(only.clusters)
        return cells.read_cells(self._reader, dataset, only, since, until, step)

    # Workloads

    def status_report(self, only: Filter, moment: int, with_problems: bool) -> status.StatusReport:
        """The answer of `kubelapse status`. Problems are known only for the present."""
        incidents = self.open_incidents(only, moment)
        workloads = [self.with_nodes(found, moment) for found in self.statuses(only, moment, incidents)]
        problems = self.problems(only) if with_problems else []
        return status.StatusReport(moment, workloads, incidents, problems, self.is_observed(only, moment))

    def statuses(
        self,
        only: Filter,
        moment: int,
        incidents: Sequence[Incident] = (),
        datasets: Sequence[Dataset[WorkloadValues]] = WORKLOAD_DATASETS,
    ) -> list[status.Status]:
        """Each workload's health, worst first. Those in a critical incident come before all others."""
        return status.statuses(self._reader, moment, only, incidents, datasets)

    def with_nodes(self, found: status.Status, moment: int) -> status.Status:
        """The status, with the nodes on which a DaemonSet is not fine named in its detail."""
        return status.with_nodes(self._reader, found, moment)

    def health_over_time(self, workload: Workload, during: Interval) -> Series[str]:
        return status.states_over_time(self._reader, workload, during)

    def summarize(
        self, workload: Workload, rows: Iterable[Row[WorkloadValues]], during: Interval
    ) -> Summary | None:
        """The summary of a workload whose rows are already at hand. It does not count incidents."""
        only = Filter(workload=workload)
        losses = self.series(COVERAGE, only, during, ["lost"], bool) if workload.is_daemonset else []
        return summarize(workload, rows, losses, during.start, min(during.end, self.now))

    def find_daemonset(self, text: str, only: Filter, moment: int) -> Workload:
        """By NAMESPACE/NAME, or by a name that only one has. Raises if there is not exactly one."""
        return why.find_daemonset(self._reader, text, only, moment)

    def explain(self, daemonset: Workload, moment: int) -> why.Explanation:
        """The answer of `kubelapse why`."""
        return why.explain(self._reader, daemonset, moment)

    def autoscalers_at(self, only: Filter, moment: int) -> dict[Workload, AutoscalerValues]:
        """By the workload that each one scales."""
        return scaling.autoscalers_at(self._reader, moment, only)

    def autoscaler_rows(self, target: Workload, during: Interval) -> Iterable[Row[AutoscalerValues]]:
        return scaling.autoscaler_rows(self._reader, target, during)

    def latest_changes(self, only: Filter, during: Interval, limit: int) -> list[changes.DescribedChange]:
        """Of workloads and nodes, in words, newest first."""
        return changes.latest_changes(self._reader, during, only, limit)

    def differences(self, only: Filter, before: int, after: int) -> list[changes.DescribedChange]:
        return comparison.differences(self._reader, before, after, only)

    # Nodes

    def node_healths(self, only: Filter, moment: int) -> list[node_states.NodeHealth]:
        """Those with a problem first. `only` picks the clusters, and the DaemonSets that count."""
        return node_states.node_healths(self._reader, moment, only)

    def node_lanes(self, daemonset: Workload, during: Interval, most: int) -> dict[str, Series[str]]:
        """The DaemonSet's state on the nodes where it was wrong for longest, and at worst on all others."""
        return node_states.least_settled(self._reader, daemonset, during, most)

    # Incidents

    def open_incidents(self, only: Filter, moment: int) -> list[Incident]:
        """The incidents that were open at the moment, worst first."""
        return IncidentTimeline(self._reader, only).open_at(moment)

    def incidents_during(self, only: Filter, during: Interval) -> list[Incident]:
        """Each that was open at some time. Open ones come first, and closed ones are summed up."""
        return IncidentTimeline(self._reader, only).during(*during)

    def incident_rows(self, only: Filter, during: Interval) -> list[Row[IncidentValues]]:
        """Every change. A row has no values if its incident no longer matched the filter then."""
        return IncidentTimeline(self._reader, only).rows_while_matching(*during)

    def mutes(self) -> list[Mute]:
        return mutes.read_mutes(self.store)

    # kubelapse itself

    def is_observed(self, only: Filter, moment: int) -> bool:
        """Whether there is a cluster, and some kind of workload was being observed in each."""
        return status.is_observed(self._reader, moment, only)

    def resource_statuses(
        self, only: Filter, moment: int, during: Interval
    ) -> list[observing.ResourceStatus]:
        """Whether each resource was being observed. Those that were not come first."""
        return observing.resource_statuses(self._reader, moment, during, only.clusters)

    def conditions(self, only: Filter = EVERYTHING) -> list[CollectorCondition]:
        """What is wrong at present, in the chosen clusters or outside any."""
        found = read_conditions(self.store, self.now)
        return [
            condition for condition in found if not only.clusters or condition.cluster in ("", *only.clusters)
        ]

    def problems(self, only: Filter = EVERYTHING) -> list[CollectorCondition]:
        """The conditions, with each cluster's missing permissions joined into one."""
        return status.with_refusals_joined(self.conditions(only))

    def schedules(self) -> list[ScheduleProgress]:
        return schedules.read_schedules(self.store)

    def export_files(self, schedule: str, limit: int) -> list[ExportFile]:
        """The schedule's latest files, newest first."""
        return schedules.latest_files(self.store, schedule, limit)

    def export_path(self, schedule: str, since: int) -> str | None:
        """Where the schedule wrote the window that starts at `since`."""
        return schedules.file_path(self.store, schedule, since)
