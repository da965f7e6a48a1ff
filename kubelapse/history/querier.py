"""The one class that readers ask."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TypeVar

from kubelapse.base.errors import KubelapseError, UsageError, suggest
from kubelapse.base.intervals import Interval, uncovered
from kubelapse.base.labels import Selector
from kubelapse.base.patterns import is_named
from kubelapse.base.times import Clock, wall_clock
from kubelapse.base.words import listed
from kubelapse.config.targets import Target
from kubelapse.history import collecting, comparison, search
from kubelapse.history.figures import audit, review
from kubelapse.history.figures.targets import Targets
from kubelapse.history.figures.totals import Extra, Tallier, Totals
from kubelapse.history.incidents.incident_history import Incident, IncidentTimeline
from kubelapse.history.incidents.muting import Mutes
from kubelapse.history.rows.field_changes import FieldChange, field_changes
from kubelapse.history.rows.observed import ALL_INPUTS, Answer, Observed
from kubelapse.history.rows.placements import timeline_of
from kubelapse.history.rows.row_history import Timeline
from kubelapse.history.rows.series import LINE_BUCKETS, Series, Shown, member_series
from kubelapse.history.story import narration, postmortem
from kubelapse.history.tables import cells
from kubelapse.history.tables.selection import Selection
from kubelapse.history.workloads import census, node_states, pods, rollouts, scaling, status, why
from kubelapse.history.workloads.readiness import Readiness, readiness
from kubelapse.kube.watching.namespace_patterns import LIST_NAMESPACES
from kubelapse.model.conditions import CollectorCondition
from kubelapse.model.datasets.autoscaler import AUTOSCALERS, AutoscalerValues
from kubelapse.model.datasets.catalog import WORKLOAD_DATASETS
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.fields import Dataset, StoredV, Values
from kubelapse.model.datasets.incident import INCIDENTS, IncidentValues, Mute, Part
from kubelapse.model.datasets.listings import Attainment, TimelineEntry
from kubelapse.model.datasets.namespace import NAMESPACES
from kubelapse.model.datasets.node import NODES, NodeValues
from kubelapse.model.datasets.placement import COVERAGE, PLACEMENTS
from kubelapse.model.datasets.pod import PODS
from kubelapse.model.datasets.rollout import ROLLOUTS
from kubelapse.model.replicas import Counts, WorkloadValues
from kubelapse.model.rows import EVERYTHING, Filter, Row
from kubelapse.model.workload import Workload
from kubelapse.store import schedules
from kubelapse.store.database import Store
from kubelapse.store.read_cache import CachingReader, ReadCache
from kubelapse.store.reader import Reader
from kubelapse.store.schedules import ExportFile, ScheduleProgress
from kubelapse.store.snapshot import Snapshot

T = TypeVar("T")


class Querier:
    """Answers questions about the store as it was when the querier was made. Make a new one to see more.

    Times are ms since the epoch. An `Interval` includes its start and excludes its end. `only` picks the
    objects. A process that keeps asking gets its queriers from `queriers_of`.

    Every answer about a cluster says what was not observed. A list is an `Answer`, a report has `observed`,
    and a series has a value of its own for such time.
    """

    def __init__(
        self,
        store: Store,
        clock: Clock = wall_clock,
        cache: ReadCache | None = None,
        targets: Targets | None = None,
        snapshot: Snapshot | None = None,
    ) -> None:
        self.targets = targets or Targets()
        self._reader = CachingReader(store, cache, clock) if cache else Reader(store, clock, snapshot)
        self._mutes = Mutes(self._reader)
        self.store = store
        self.now = self._reader.now
        # Gives another querier the same answers, as the later pages of a list need.
        self.snapshot = Snapshot(self.now, tuple(self._reader.clusters.values()))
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

    def check(self, only: Filter) -> None:
        """Raises for a filter that could match nothing, where an empty answer would mislead."""
        self.check_clusters(only.clusters)
        if (
            only.namespace_selector
            and self.clusters
            and not self._reader.sources_of(NAMESPACES, only.clusters)
        ):
            raise KubelapseError(
                "No namespace's labels are on record, so a namespace selector matches nothing. "
                f"Grant {LIST_NAMESPACES}."
            )

    def without_namespace_labels(self, clusters: Iterable[str]) -> list[str]:
        return [name for name in clusters if not self._reader.sources_of(NAMESPACES, (name,))]

    def resolved(self, only: Filter) -> Filter:
        """A filter whose `allows` also goes by its namespace selector."""
        return self._reader.resolved(only)

    def named(
        self, datasets: Sequence[Dataset], path: str, kind: str, clusters: Sequence[str]
    ) -> list[Workload]:
        """Every object that was ever on record as NAMESPACE/NAME. `kind` is KIND, KIND.GROUP or empty."""
        namespace, _, name = ("", "", path) if NODES in datasets else path.rpartition("/")
        kind, _, group = kind.lower().partition(".")
        found = [
            source.workload(namespace, name)
            for dataset in datasets
            for source in self._reader.sources_of(dataset, clusters)
            if kind in ("", source.resource.kind.lower()) and group in ("", source.resource.group)
            if self._reader.uids(source, namespace, name)
        ]
        # A kind without a group means the built-in one, where that has such an object.
        built_in = {one.cluster for one in found if kind and one.full_kind == one.kind}
        return sorted(one for one in found if one.full_kind == one.kind or one.cluster not in built_in)

    def narrowed(self, only: Filter, dataset: Dataset, path: str, kind: str) -> Filter:
        """The filter, for the one workload that `path` and `kind` name. Raises unless there is just one."""
        if not path:
            if kind:
                raise UsageError("'kind' says which workload is meant. Give 'workload' too.")
            return only
        datasets = [dataset] if dataset in WORKLOAD_DATASETS else WORKLOAD_DATASETS
        match self.named(datasets, path, kind, only.clusters):
            case []:
                raise UsageError(
                    f"There is no {kind or 'workload'} {path!r} on record. Write NAMESPACE/NAME."
                )
            case [workload]:
                return replace(only, workload=workload)
            case several:
                choices = listed(f"the {one.full_kind} in {one.cluster}" for one in several)
                raise UsageError(f"{path!r} could be {choices}. Give 'kind' and 'cluster'.")

    def search(self, only: Filter, during: Interval) -> Answer[search.Match]:
        """Whatever the words of `only.search` find, gone or not."""
        return Answer(search.search(self._reader, only, during), self.observed(ALL_INPUTS, only, during))

    # Any dataset

    def observed(self, datasets: Iterable[Dataset], only: Filter, when: int | Interval) -> Observed:
        span = when if isinstance(when, Interval) else Interval(when, when + 1)
        return Observed(self._reader, datasets, only, span)

    def state_at(self, dataset: Dataset[StoredV], only: Filter, moment: int) -> Answer[Row[StoredV]]:
        """Each object's row that was in force at the moment."""
        found = timeline_of(self._reader, dataset, only).state_at(moment)
        return Answer(found, self.observed([dataset], only, moment))

    def rows(self, dataset: Dataset[StoredV], only: Filter, during: Interval) -> Answer[Row[StoredV]]:
        """The state at the start, then every change."""
        found = timeline_of(self._reader, dataset, only).rows(*during)
        return Answer(found, self.observed([dataset], only, during))

    def rows_of_note(
        self, dataset: Dataset[StoredV], workload: Workload, during: Interval, fields: Iterable[str]
    ) -> Answer[Row[StoredV]]:
        """Those that change the fields."""
        only = Filter(workload=workload)
        found = Timeline(self._reader, dataset, only).rows_of_note(during, tuple(fields))
        return Answer(found, self.observed([dataset], only, during))

    def lines(
        self, dataset: Dataset, workload: Workload, during: Interval, fields: Sequence[str]
    ) -> Answer[Series[int]]:
        """Each field over time, with only as many points as a chart can show."""
        only = Filter(workload=workload)
        timeline = Timeline(self._reader, dataset, only)
        whole = timeline.series(fields, lambda *values: values, during, None, LINE_BUCKETS).get("", [])
        found = (member_series(whole, index) for index in range(len(fields)))
        return Answer(found, self.observed([dataset], only, during))

    def field_changes(
        self, dataset: Dataset[StoredV], rows: Answer[Row[StoredV]], name: str
    ) -> Answer[FieldChange[StoredV]]:
        """Those of the rows in which the field took a new value."""
        return Answer(field_changes(Timeline(self._reader, dataset), rows, name), rows.observed)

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

    def misscheduled_while_stale(self, daemonset: Workload, during: Interval) -> Series[int]:
        """The computed count, at the times at which the controller had not recounted."""
        timeline = Timeline(self._reader, COVERAGE, Filter(workload=daemonset)).where_nonzero("stale")
        fields = ("numberMisscheduled", "stale")
        return timeline.series(fields, lambda count, is_stale: count if is_stale else None, during).get(
            "", []
        )

    def gaps(self, dataset: Dataset, only: Filter, during: Interval) -> list[Interval]:
        """The times at which none of it was being observed."""
        return Timeline(self._reader, dataset, only).unobserved(*during)

    def workload_gaps(self, only: Filter, during: Interval) -> list[Interval]:
        """The times at which no kind of workload was being observed."""
        observed = (uncovered(self.gaps(dataset, only, during), *during) for dataset in WORKLOAD_DATASETS)
        return uncovered(chain.from_iterable(observed), *during)

    def cells(self, selection: Selection) -> Iterator[cells.Cells]:
        """The rows of an export. A bad question raises at once; the rows are then read as they are used."""
        self.check(selection.only)
        return cells.read_cells(self._reader, selection, self.targets)

    # Workloads

    def status_report(self, only: Filter, moment: int, with_problems: bool) -> status.StatusReport:
        """The answer of `kubelapse status`. Problems are known only for the present."""
        incidents = self.open_incidents(only, moment)
        workloads = self.with_causes(self.statuses(only, moment, incidents), moment)
        problems = self.problems(only) if with_problems else []
        is_observed = self.is_observed(only, moment)
        return status.StatusReport(moment, workloads, incidents, problems, is_observed, incidents.observed)

    def status_of_name(
        self, text: str, kind: str, only: Filter, moment: int, with_problems: bool
    ) -> status.StatusReport:
        """The workload of this name in each cluster. Raises if none has it."""
        found, incidents, elsewhere = list[status.Status](), list[Incident](), dict[str, bool]()
        for cluster in only.clusters or sorted(self.clusters):
            here = replace(only, clusters=(cluster,))
            try:
                own = Filter(workload=self.find_workload(text, kind, here, moment))
            except UsageError:
                raise
            except KubelapseError:
                elsewhere[cluster] = self.observed(WORKLOAD_DATASETS, here, moment).is_complete
                continue
            report = self.status_report(own, moment, with_problems=False)
            found += (status.with_images(self._reader, one, moment) for one in report.workloads)
            incidents += report.incidents
        if not found:
            self.find_workload(text, kind, only, moment)
        only = replace(only, namespaces=tuple({one.row.workload.namespace for one in found} - {""}))
        problems, observed = (
            self.problems(only) if with_problems else [],
            self.observed([*WORKLOAD_DATASETS, COVERAGE], only, moment),
        )
        return status.StatusReport(
            moment, found, incidents, problems, self.is_observed(only, moment), observed, elsewhere
        )

    def statuses(
        self,
        only: Filter,
        moment: int,
        incidents: Sequence[Incident] = (),
        datasets: Sequence[Dataset[WorkloadValues]] = WORKLOAD_DATASETS,
    ) -> Answer[status.Status]:
        """Each workload's health, worst first. Those in a critical incident come before all others."""
        inputs: list[Dataset] = [*datasets, *[COVERAGE] * (DAEMONSETS in datasets)]
        found = status.statuses(self._reader, moment, only, incidents, datasets)
        return Answer(found, self.observed(inputs, only, moment))

    def census(
        self, only: Filter, moment: int, incidents: Sequence[Incident], asked_for: Sequence[Workload]
    ) -> tuple[int, Answer[status.Status]]:
        """How many `statuses` there are, and those of note. It stays quick with any number of workloads."""
        count, of_note = census.census(self._reader, moment, only, incidents, asked_for)
        return count, Answer(of_note, self.observed([*WORKLOAD_DATASETS, COVERAGE], only, moment))

    def with_causes(self, found: Sequence[status.Status], moment: int) -> list[status.Status]:
        """The statuses, with what is not fine named in their details."""
        return status.with_causes(self._reader, found, moment)

    def counts_over_time(self, workload: Workload, during: Interval) -> Series[Counts]:
        return status.counts_over_time(self._reader, workload, during)

    def health_over_time(self, workload: Workload, during: Interval) -> Series[Shown]:
        return status.states_over_time(self._reader, workload, during)

    def rollouts(self, workload: Workload, during: Interval) -> Answer[rollouts.Rollout]:
        """Oldest first."""
        found = rollouts.rollouts(self._reader, workload, during)
        return Answer(found, self.observed([ROLLOUTS], Filter(workload=workload), during))

    def totals(self, workload: Workload, during: Interval) -> Totals:
        """Its time in the range, added up."""
        span = Interval(during.start, min(during.end, self.now))
        tallies = (
            Tallier(self._reader, Filter(workload=workload), Extra.NONE).tallies([span])
            if span.start < span.end
            else ()
        )
        return Totals.of(tally.totals() for tally in tallies)

    def find_workload(self, text: str, kind: str, only: Filter, moment: int) -> Workload:
        """By NAMESPACE/NAME, or by a name that only one has. Raises if there is not exactly one."""
        return why.find_workload(self._reader, text, kind, only, moment)

    def find_ever(self, text: str, kind: str, only: Filter) -> Workload:
        """Like `find_workload`, among all that are on record at any time."""
        return why.find_workload(self._reader, text, kind, only, None)

    def explain_replicas(self, workload: Workload, moment: int) -> pods.ReplicaExplanation:
        """The answer of `kubelapse why` for a scalable workload."""
        return pods.explain(self._reader, workload, moment)

    def pods_through_time(self, workload: Workload, during: Interval) -> Answer[pods.ReasonHistory]:
        """By state and reason."""
        found = pods.through_time(self._reader, workload, during)
        return Answer(found, self.observed([PODS], Filter(workload=workload), during))

    def explain(self, daemonset: Workload, moment: int) -> why.Explanation:
        """The answer of `kubelapse why` for a DaemonSet."""
        return why.explain(self._reader, daemonset, moment)

    def readiness(self, workload: Workload) -> Readiness:
        """What `kubelapse wait` goes by."""
        return readiness(self._reader, workload)

    def autoscalers_at(self, only: Filter, moment: int) -> Answer[tuple[Workload, AutoscalerValues]]:
        """Each with the workload that it scales."""
        found = scaling.autoscalers_at(self._reader, moment, only)
        return Answer(found, self.observed([AUTOSCALERS], only, moment))

    def autoscaler_rows(
        self, target: Workload, during: Interval, more: tuple[str, ...] = (), buckets: int = 0
    ) -> Answer[Row[AutoscalerValues]]:
        """Those that change its target, bounds or state, or the fields in `more`."""
        found = scaling.autoscaler_rows(self._reader, target, during, more, buckets)
        return Answer(found, self.observed([AUTOSCALERS], Filter(workload=target), during))

    def differences(self, only: Filter, before: int, after: int) -> comparison.Comparison:
        return comparison.compare(self._reader, before, after, only)

    def attainments(self, only: Filter, moment: int) -> Answer[Attainment]:
        """Each workload against each target, over the target's window up to the moment. Worst first."""
        longest = max((target.window for target in self.targets.configured), default=1)
        observed = self.observed(WORKLOAD_DATASETS, only, Interval(moment - longest, moment))
        return Answer(self.targets.attainments(self._reader, only, moment), observed)

    def audit(self, daemonset: Workload, during: Interval, nodes: Selector, grace: int) -> audit.Audit:
        """The answer of `kubelapse audit`."""
        return audit.audit(self._reader, daemonset, self._past(during), nodes, grace)

    # What happened

    def timeline(self, only: Filter, during: Interval, most_rows: int = 0) -> Answer[TimelineEntry]:
        """Oldest first. If a workload or node changed more than `most_rows` times, the range starts later."""
        during = self._past(during)
        for dataset in (PLACEMENTS, *WORKLOAD_DATASETS * (only.node is None)) if most_rows else ():
            latest = Timeline[Values](self._reader, dataset, only).latest_changes(*during, most_rows)
            if len(latest) == most_rows:
                during = Interval(max(latest[-1].time - 1, during.start), during.end)
        return Answer(
            narration.narrate(self._reader, only, during), self.observed(narration.INPUTS, only, during)
        )

    def latest_changes(self, only: Filter, during: Interval, limit: int) -> Answer[TimelineEntry]:
        """The timeline's last lines about workloads and nodes, newest first."""
        found = narration.latest(self._reader, only, during, limit)
        return Answer(found, self.observed(narration.latest_datasets(only), only, during))

    def postmortem(
        self, incident_id: str, only: Filter, since: int | None = None, until: int | None = None
    ) -> postmortem.Postmortem:
        """Raises if there is no such incident. `since` and `until` are those of its timeline."""
        incident = postmortem.find_incident(self._reader, incident_id, only)
        return postmortem.postmortem(self._reader, incident, since, until)

    def review(
        self,
        only: Filter,
        during: Interval,
        before: Interval | None = None,
        targets: Sequence[Target] | None = None,
    ) -> review.Review:
        """What a report says. By default, the period before is as long, and the targets are the querier's."""
        during = self._past(during)
        before = before or Interval(2 * during.start - during.end, during.start)
        return review.review(
            self._reader, only, during, before, self.targets.configured if targets is None else targets
        )

    def history_note(self, only: Filter, during: Interval) -> str:
        """Empty unless the range starts before the history does."""
        return collecting.history_note(self._reader, only, during)

    def _past(self, during: Interval) -> Interval:
        if during.start < 0:
            raise UsageError("The range starts before 1970. Give a later 'since'.")
        if during.start >= min(during.end, self.now):
            raise UsageError("Since must be before until, and in the past.")
        return Interval(during.start, min(during.end, self.now))

    # Nodes

    def node_healths(self, nodes: Filter, daemonsets: Filter, moment: int) -> Answer[node_states.NodeHealth]:
        """The nodes with the faults of these DaemonSets on them. Those with a problem come first."""
        found = node_states.node_healths(self._reader, moment, nodes, daemonsets)
        return Answer(found, self.observed([NODES, COVERAGE], daemonsets, moment))

    def placements(self, only: Filter, moment: int) -> Answer[tuple[Workload, why.NodeState | None]]:
        """Each DaemonSet's state on the node that `only` names."""
        return Answer(why.placements(self._reader, only, moment), self.observed([PLACEMENTS], only, moment))

    def node_lanes(self, daemonset: Workload, during: Interval, most: int) -> dict[str, Series[Shown]]:
        """The DaemonSet's state on the nodes where it was wrong for longest, and at worst on all others."""
        # It imports numpy, which would slow every command.
        from kubelapse.history.workloads.least_settled import least_settled

        return least_settled(node_states.stored_lanes(self._reader, daemonset, during), during, most)

    def placement_lane(self, daemonset: Workload, node: str, during: Interval) -> Series[Shown]:
        return node_states.placement_lane(self._reader, daemonset, node, during)

    # Incidents

    def open_incidents(self, only: Filter, moment: int) -> Answer[Incident]:
        """The incidents that were open at the moment, worst first."""
        found = IncidentTimeline(self._reader, only).open_at(moment)
        return Answer(found, self.observed([INCIDENTS], only, moment))

    def incidents_during(self, only: Filter, during: Interval) -> Answer[Incident]:
        """Each that was open at some time. Open ones come first, and closed ones are summed up."""
        found = IncidentTimeline(self._reader, only).during(*during)
        return Answer(found, self.observed([INCIDENTS], only, during))

    def incident_rows(self, only: Filter, during: Interval) -> Answer[Row[IncidentValues]]:
        """Every change. A row has no values if its incident no longer matched the filter then."""
        found = IncidentTimeline(self._reader, only).rows_while_matching(*during)
        return Answer(found, self.observed([INCIDENTS], only, during))

    def mutes(self) -> list[Mute]:
        return self._reader.mutes

    def nodes_of(self, mute: Mute) -> Answer[Row[NodeValues]]:
        """The nodes that it matches at present."""
        clusters = tuple(name for name in self.clusters if is_named(name, mute.pattern.clusters))
        nodes = self.state_at(NODES, Filter(clusters, selector=mute.node_selector), self.now)
        return nodes.where(lambda row: is_named(row.workload.name, mute.pattern.nodes))

    def mutes_of(self, incident: Incident, moment: int) -> list[Mute]:
        """Those that cover some part of it."""
        return self._mutes.covering(*incident, moment)

    def unmuted_parts(self, incident: Incident, moment: int) -> Sequence[Part]:
        return self._mutes.unmuted(*incident, moment)

    def whole_incident(self, incident: Incident) -> Incident:
        """With all that it has ever listed."""
        return IncidentTimeline(self._reader, Filter((incident.cluster,))).whole(incident.id) or incident

    # kubelapse itself

    def is_observed(self, only: Filter, moment: int) -> bool:
        """Whether there is a cluster, and some kind of workload was being observed in each."""
        return status.is_observed(self._reader, moment, only)

    def cluster_statuses(self, only: Filter) -> list[collecting.ClusterStatus]:
        return collecting.cluster_statuses(self._reader, only.clusters)

    def resource_statuses(
        self, only: Filter, moment: int, during: Interval
    ) -> list[collecting.ResourceStatus]:
        """Whether each resource was being observed. Those that were not come first."""
        return collecting.resource_statuses(self._reader, moment, during, only.clusters)

    def conditions(self, only: Filter = EVERYTHING) -> list[CollectorCondition]:
        """What is wrong at present, in the chosen clusters or outside any."""
        return status.conditions(self._reader, only)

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


def queriers_of(store: Store, targets: Targets) -> Callable[[], Querier]:
    """For a process that keeps asking: makes queriers that share what they have read."""
    return partial(Querier, store, cache=ReadCache(), targets=targets)
