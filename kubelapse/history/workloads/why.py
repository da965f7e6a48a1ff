"""The nodes behind one DaemonSet's counters, at one moment."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from hashlib import blake2b
from operator import attrgetter
from typing import NamedTuple

from kubelapse.base.errors import KubelapseError, UsageError, suggest
from kubelapse.base.intervals import Interval
from kubelapse.base.json_text import names_from_json
from kubelapse.base.times import SECOND, format_time
from kubelapse.base.words import counted, listed
from kubelapse.collectors.events import WARNINGS
from kubelapse.collectors.nodes import NODE_OBJECTS
from kubelapse.collectors.pods import POD_OBJECTS
from kubelapse.collectors.revisions import REVISIONS
from kubelapse.history.rows.observed import Observed
from kubelapse.history.rows.placements import PlacementTimeline
from kubelapse.history.rows.row_history import Timeline
from kubelapse.history.workloads.restarts import restarts_in_words
from kubelapse.model.causes.cluster_messages import REFUSAL_REASONS
from kubelapse.model.conditions import ConditionState
from kubelapse.model.datasets.catalog import WORKLOAD_DATASETS
from kubelapse.model.datasets.daemonset import DAEMONSETS, DaemonSetValues
from kubelapse.model.datasets.fields import Dataset
from kubelapse.model.datasets.placement import (
    COUNTERS,
    COVERAGE,
    FINE,
    PLACEMENTS,
    SHOWN_ORDER,
    WORST_FIRST,
    CoverageValues,
    PlacementState,
    PlacementValues,
)
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.records import Resource, Scope
from kubelapse.model.rows import Filter, Row
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

_NEEDED = (NODE_OBJECTS, POD_OBJECTS)
_HELPFUL: dict[Resource, str] = {
    REVISIONS: "which pods are updated",
    WARNINGS: "why a pod was not created",
}
# Why a node has no pod says more than that the others have one.
_GROUP_ORDER = (*SHOWN_ORDER[:-2], PlacementState.EXCLUDED, PlacementState.READY)
_SAME_STATE = ("state", "reason", "detail", "pod")
IN_JSON = ("state", "updated", "reason", "detail", "pod", "available", "lostTo", "restarts", "lastExit")


class NodeState(NamedTuple):
    """A DaemonSet on one node. `since` is when it was first seen with this pod, state and reason."""

    node: str
    since: int
    values: PlacementValues
    # Whether `since` ends a gap, so that the state may be older.
    may_be_older: bool = False


class Group(NamedTuple):
    state: str
    reason: str | None
    detail: str | None
    has_restarted: bool
    nodes: list[NodeState]

    @property
    def key(self) -> str:
        """Names the group in a link."""
        named = self[:4] if self.has_restarted else self[:3]
        return blake2b(repr(named).encode(), digest_size=5).hexdigest()

    def restarts(self, moment: int) -> str:
        return restarts_in_words((placed.values for placed in self.nodes), moment, self.detail)

    def since(self, show: Callable[[int], str]) -> str:
        """When its members came to this state, with each time written by `show`."""
        first, last = (pick(self.nodes, key=attrgetter("since")) for pick in (min, max))
        start = show(first.since) + " or earlier" * first.may_be_older
        return start if first.since // SECOND == last.since // SECOND else start + " to " + show(last.since)


class Explanation(NamedTuple):
    """One DaemonSet's counters and nodes at one moment. `notes` say what could not be seen, and why."""

    reported: DaemonSetValues | None
    computed: CoverageValues | None
    nodes: list[NodeState]
    notes: list[str]
    daemonset: Workload
    time: int
    observed: Observed

    @property
    def images(self) -> Counter[str]:
        """How many pods run each list of images, which is JSON."""
        return Counter(placed.values.images for placed in self.nodes if placed.values.images)

    def detail(self, of: Group | PlacementValues) -> str | None:
        """Its detail, and for a pod that is refused, when that last happened."""
        if self.computed and self.computed.lastRefusal and of.reason in REFUSAL_REASONS:
            return f"{of.detail} (last refused at {format_time(self.computed.lastRefusal)})"
        return of.detail

    def to_json(self) -> dict[str, object]:
        reported, computed = (
            values and {name: getattr(values, name) for name in COUNTERS}
            for values in (self.reported, self.computed)
        )
        return {
            "reported": reported,
            "computed": computed,
            "nodes": [
                {
                    "node": node,
                    **{name: getattr(values, name) for name in IN_JSON},
                    "detail": self.detail(values),
                    "images": values.images and names_from_json(values.images),
                    "lastExitAt": values.lastExitAt and format_time(values.lastExitAt),
                    "since": format_time(since),
                    "sinceIsExact": not may_be_older,
                }
                for node, since, values, may_be_older in self.nodes
            ],
            "stale": self.computed and self.computed.stale,
            "notes": self.notes,
            "time": format_time(self.time),
            "cluster": self.daemonset.cluster,
            "unobserved": self.observed.to_json(),
        }


def find_workload(reader: Reader, text: str, kind: str, only: Filter, moment: int | None) -> Workload:
    """Where several kinds have the name and `kind` is empty, a DaemonSet wins. No moment means any."""
    wanted = kind.lower()

    def is_meant(one: Workload) -> bool:
        return text in (one.path, one.name) and one.is_of_kind(kind)

    timelines = [
        Timeline(reader, dataset, replace(only, names=(text.rpartition("/")[2],)))
        for dataset in WORKLOAD_DATASETS
    ]
    existing = (
        timeline.workloads(0) if moment is None else [row.workload for row in timeline.state_at(moment)]
        for timeline in timelines
    )
    found = [one for own in existing for one in own if is_meant(one)]
    exact = (
        [one for one in found if one.full_kind.lower() == wanted]
        if wanted
        else [one for one in found if one.is_daemonset]
    )
    if len(found := exact or found) > 1:
        choices = listed(f"the {one.full_kind} {one.path} in {one.cluster}" for one in found)
        raise UsageError(f"{text!r} could be {choices}. Write NAMESPACE/NAME, and give --kind or --cluster.")
    if found:
        return found[0]
    known = [one for timeline in timelines for one in timeline.workloads(0)]
    if moment is not None and any(map(is_meant, known)):
        if deletions := [
            row
            for one in timelines
            for row in one.deletions(Interval(0, moment + 1))
            if is_meant(row.workload)
        ]:
            raise KubelapseError(_deleted(reader, max(deletions, key=attrgetter("time"))))
        unknown = Observed(reader, WORKLOAD_DATASETS, only, Interval(moment, moment + 1))
        raise KubelapseError(
            f"{text} was not on record at {format_time(moment)}. Choose another time with --at."
            + f" {unknown}" * (not unknown.is_complete)
        )
    if kinds := [one.full_kind for one in known if text in (one.path, one.name)]:
        raise KubelapseError(
            f"There is no {kind} {text!r} on record, only a {' and a '.join(sorted(set(kinds)))}."
        )
    raise KubelapseError(
        f"There is no workload {text!r} on record. {suggest(text, {one.path for one in known})}"
    )


def _deleted(reader: Reader, row: Row) -> str:
    """A deletion that fell into a gap is dated at the gap's end."""
    dataset: Dataset = DAEMONSETS if row.workload.is_daemonset else SCALES
    is_late = Timeline(reader, dataset, Filter(workload=row.workload)).follows_gap(row.time)
    when = f"before {format_time(row.time)}, while not observed" if is_late else f"at {format_time(row.time)}"
    return f"{row.workload} was deleted {when}. Give an earlier time with --at to see it as it was."


def explain(reader: Reader, daemonset: Workload, moment: int) -> Explanation:
    only = Filter(workload=daemonset)
    reported = next((row.values for row in Timeline(reader, DAEMONSETS, only).state_at(moment)), None)
    computed = next((row.values for row in Timeline(reader, COVERAGE, only).state_at(moment)), None)
    nodes = (
        _worst_first(placed for _, placed in placements(reader, only, moment) if placed) if computed else []
    )
    notes = list(_notes(reader, daemonset, reported, computed))
    observed = Observed(reader, [DAEMONSETS, COVERAGE], only, Interval(moment, moment + 1))
    return Explanation(reported, computed, nodes, notes, daemonset, moment, observed)


def placements(reader: Reader, only: Filter, moment: int) -> Iterator[tuple[Workload, NodeState | None]]:
    """Those of one DaemonSet or one node. The state is None where it was not observed."""
    timeline = PlacementTimeline(reader, only)
    since, follows_gap = timeline.unchanged_since(_SAME_STATE, moment), cache(timeline.follows_gap)
    for row in timeline.state_at(moment):
        began = since.get(row.object_id, row.time)
        yield row.workload, row.values and NodeState(row.node, began, row.values, follows_gap(began))


def faults_in_words(reader: Reader, daemonset: Workload, moment: int, among_ready: bool) -> str:
    """The nodes that should not be as they are, in a few words. Reading the ready ones too takes longer."""
    skipped = ("state", [PlacementState.EXCLUDED] if among_ready else FINE)
    rows = Timeline(reader, PLACEMENTS, Filter(workload=daemonset), unless=skipped).state_at(moment)
    nodes = (NodeState(row.node, row.time, row.values) for row in rows if row.values and row.values.reason)
    return "; ".join(
        f"{listed((placed.node for placed in group.nodes), 2)} {group.state}: "
        + str(
            group.detail
            if group.state in (PlacementState.MISSCHEDULED, PlacementState.READY)
            else group.reason
        )
        for group in grouped(_worst_first(nodes))[:2]
    )


def grouped(nodes: Iterable[NodeState]) -> list[Group]:
    """The nodes grouped by state and reason: the worst groups first, then the largest."""
    groups = defaultdict(list)
    for placed in nodes:
        values = placed.values
        groups[values.shown_state, values.reason, values.detail, bool(values.restarts)].append(placed)
    return sorted(
        (Group(*key, members) for key, members in groups.items()),
        key=lambda group: (_GROUP_ORDER.index(group.state), not group.has_restarted, -len(group.nodes)),
    )


def reach(computed: CoverageValues) -> str:
    return f"{computed.desiredNumberScheduled:,} of {counted(computed.nodes, 'node')}"


def _worst_first(nodes: Iterable[NodeState]) -> list[NodeState]:
    return sorted(nodes, key=lambda placed: (WORST_FIRST.index(placed.values.state), placed.node))


def refused_resources(reader: Reader, workload: Workload) -> set[tuple[str, str]]:
    """The group and plural of each that may not be listed in the workload's namespace at present."""
    return {
        scope.resource.group_and_plural
        for condition in reader.conditions
        if (condition.cluster, condition.state) == (workload.cluster, ConditionState.NOT_PERMITTED)
        if isinstance(scope := condition.subject, Scope) and scope.covers(workload.namespace)
        if workload.namespace not in condition.permitted_in
    }


def _notes(
    reader: Reader, daemonset: Workload, reported: DaemonSetValues | None, computed: CoverageValues | None
) -> Iterable[str]:
    refused = refused_resources(reader, daemonset)
    if not reported:
        yield "The DaemonSet was not being observed."
    elif not computed and (
        missing := [str(resource) for resource in _NEEDED if resource.group_and_plural in refused]
    ):
        yield f"Not permitted to list {listed(missing)}, so no node can be named. Grant 'list' and 'watch'."
    elif not computed:
        yield "Nodes or pods were not being observed, so only the reported counters are known."
    else:
        for resource, benefit in _HELPFUL.items():
            if resource.group_and_plural in refused:
                yield f"Not permitted to list {resource}, so it is not always known {benefit}."
