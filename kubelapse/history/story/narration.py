"""Tells what happened to a workload, a node, an incident or everything: it chooses the rows to read."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from operator import attrgetter
from typing import cast

from kubelapse.base.intervals import Interval
from kubelapse.base.times import DAY
from kubelapse.history.collecting import history_start, past_part
from kubelapse.history.incidents.incident import Incident
from kubelapse.history.incidents.incident_history import IncidentHistory
from kubelapse.history.rows.observed import ALL_INPUTS, Answer, Observed
from kubelapse.history.rows.pods import PodHistory
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.history.story import happenings
from kubelapse.history.story.folding import QUIET, Happening, Topic, folded
from kubelapse.history.story.pod_failures import pod_failures
from kubelapse.history.workloads.rollout_outcomes import RolloutRow, in_hindsight
from kubelapse.history.workloads.rollouts import earlier_rollouts
from kubelapse.model.datasets.config_change import CONFIG_CHANGES
from kubelapse.model.datasets.fields import Dataset
from kubelapse.model.datasets.job import JOBS
from kubelapse.model.datasets.listings import TimelineEntry
from kubelapse.model.datasets.node import NODES
from kubelapse.model.datasets.placement import COVERAGE, PLACEMENTS, PlacementState
from kubelapse.model.datasets.pod import PODS
from kubelapse.model.datasets.rollout import ROLLOUTS
from kubelapse.model.families import WORKLOAD_DATASETS, family_of
from kubelapse.model.replicas import wanted_replicas
from kubelapse.model.rows import MOST_NAMES, Filter, Row
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

INPUTS: tuple[Dataset, ...] = (*ALL_INPUTS, PODS)
_OF_WORKLOADS: tuple[Dataset, ...] = (*WORKLOAD_DATASETS, ROLLOUTS, CONFIG_CHANGES)
# Among unrelated workloads, scalings, rollouts and counts at the same time have nothing in common.
_ALWAYS_ACROSS = (Topic.NODE, Topic.CONFIG, Topic.CHANGE, Topic.RUN, Topic.PODS)
_ALL_ACROSS = tuple(Topic)
_NEVER_CUT = (Topic.ROLLOUT, Topic.CONFIG, Topic.INCIDENT, Topic.GAP)
_ROWS_AT_ONCE, _MOST_PAGES = 200, 5
# An object with this many rows of one page is read no further, so that it crowds out no other.
_BUSY = 20
_FEWEST_READ, _READ_FOR_A_POD, _MOST_READ = 400, 15, 4000


def timeline_of(reader: Reader, filter: Filter, span: Interval, most_rows: int = 0) -> Answer[TimelineEntry]:
    """Oldest first. It reads only the last `most_rows` changes of a workload or node."""
    span = past_part(reader, span)
    busiest: Sequence[Dataset] = (
        (PLACEMENTS, JOBS, *WORKLOAD_DATASETS) if filter.node is None else (PLACEMENTS,)
    )
    cut = span.start
    for dataset in busiest if most_rows else ():
        latest = RowHistory(reader, dataset, filter).latest_changes(
            cut, span.end, most_rows, skip=most_rows - 1
        )
        cut = latest[0].time if latest else cut
    entries = narrate(reader, filter, span, cut)
    if cut > span.start:
        cluster = filter.workload.cluster if filter.workload else next(iter(filter.clusters), "")
        text = "of the time before this, only rollouts, incidents and gaps are listed; the rest is in the CSV"
        notice = TimelineEntry(cut, None, Topic.GAP.value, cluster, "", "", "", "", cluster, text)
        entries = iter(
            sorted((notice, *(_from_cut(entry, cut) for entry in entries)), key=attrgetter("time"))
        )
    return Answer(entries, Observed(reader, INPUTS, filter, span))


def rows_for_a_page(reader: Reader, filter: Filter, moment: int) -> int:
    """How many of a workload's changes to read. A rollout makes several for each of its pods."""
    workload = filter.workload
    rows = RowHistory(reader, family_of(workload).dataset, filter).last_known(moment) if workload else ()
    pods = sum(wanted_replicas(row.values) or 0 for row in rows if row.values)
    return min(_FEWEST_READ + _READ_FOR_A_POD * pods, _MOST_READ)


def _from_cut(entry: TimelineEntry, cut: int) -> TimelineEntry:
    """A line that may have begun before the cut has no known start, and so no length."""
    if entry.end and entry.time < cut + QUIET and entry.type not in _NEVER_CUT:
        text = f"{entry.text} (up to this time; its start is in the CSV)"
        return entry._replace(time=entry.end, end=None, text=text)
    return entry


def narrate(reader: Reader, filter: Filter, span: Interval, cut: int = 0) -> Iterator[TimelineEntry]:
    """Oldest first. With no workload or node it reads a day or two at a time, and no line folds more.

    Of one workload or node, it reads only rollouts, incidents and gaps before `cut`.
    """
    recent = Interval(max(span.start, cut), span.end)
    if filter.node is not None:
        yield from folded((*_of_node(reader, filter, recent), *_around(reader, filter, span)), _ALL_ACROSS)
    elif filter.workload:
        found = _of_workloads(reader, filter, span, cut)
        yield from folded(
            (*found, *_of_nodes_behind(reader, found, recent), *_around(reader, filter, span)), _ALL_ACROSS
        )
    else:
        start = min(max(span.start, history_start(reader, filter)), span.end)
        days = max((span.end - start) // DAY, 1)
        edges = [span.start, *range(start + DAY, start + days * DAY, DAY), span.end]
        for day in map(Interval._make, pairwise(edges)):
            nodes = _changes(reader, ([NODES] if filter.allows_nodes else []) + [COVERAGE], filter, day)
            found = [
                happening._replace(is_ongoing=happening.is_ongoing and day.end == span.end)
                for happening in _of_workloads(reader, filter, day)
            ]
            yield from folded((*found, *nodes, *_around(reader, filter, day)), _ALWAYS_ACROSS)


def narrate_incident(
    reader: Reader, incident: Incident, workloads: Sequence[Workload], span: Interval, team: Filter
) -> list[TimelineEntry]:
    """Of its nodes, and these of its workloads. Incidents are told as far as they are the `team`'s."""
    affected, nodes = set(workloads), set(incident.values.node_names)
    filter = filter_for(incident.cluster, workloads)
    found = (
        [happening for happening in _of_workloads(reader, filter, span) if happening.about in affected]
        if affected
        else []
    )
    related = (
        row
        for row in IncidentHistory(reader, replace(team.of_team, clusters=filter.clusters)).rows(*span)
        if row.uid == incident.id
        or (
            row.values
            and (affected.intersection(row.values.affected) or nodes.intersection(row.values.node_names))
        )
    )
    found += list(_of_nodes_behind(reader, found, span, (incident.cluster, nodes)))
    return folded(
        (
            *(happening for happening in found if happening.shared != happenings.FIRST_SEEN),
            *happenings.of_incidents(reader, related, span, incident.id),
            *happenings.of_gaps(Observed(reader, INPUTS, filter, span), span),
        ),
        _ALL_ACROSS,
    )


def filter_for(cluster: str, workloads: Sequence[Workload]) -> Filter:
    """Allows the workloads, and few others."""
    if len(workloads) == 1:
        return Filter((cluster,), workload=workloads[0])
    namespaces = {workload.namespace for workload in workloads}
    names = {workload.name for workload in workloads}
    return Filter((cluster,), () if "" in namespaces else tuple(namespaces), names=tuple(names))


def _changes(
    reader: Reader, datasets: Iterable[Dataset], filter: Filter, span: Interval, cut: int = 0
) -> list[Happening]:
    steps = []
    for dataset in datasets:
        history = RowHistory(reader, dataset, filter)
        start = span.start if dataset.is_over else max(span.start, cut)
        steps.append((history, _steps(reader, history, history.changes(Interval(start, span.end)), start)))
    return happenings.of_steps(reader, steps)


def _steps(reader: Reader, history: RowHistory, rows: Iterable[Row], since: int) -> Iterator[happenings.Step]:
    if history.dataset is ROLLOUTS:
        rows = in_hindsight(reader, cast("Iterable[RolloutRow]", rows), since)
    return history.steps(rows, since)


def _failures(reader: Reader, filter: Filter, span: Interval) -> Iterator[Happening]:
    placements = RowHistory(reader, PLACEMENTS, filter, unless=("state", [PlacementState.READY]))
    yield from pod_failures(placements.rows(*span), span.end)
    if not filter.workload or family_of(filter.workload).pods is PODS:
        found = pod_failures(PodHistory(reader, filter).rows(*span), span.end)
        yield from (happening._replace(about=filter.workload or happening.about) for happening in found)


def _of_workloads(reader: Reader, filter: Filter, span: Interval, cut: int = 0) -> list[Happening]:
    recent = Interval(max(span.start, cut), span.end)
    earlier = happenings.of_earlier_rollouts(earlier_rollouts(reader, filter, span), span)
    # Among many workloads, each run of each CronJob would drown all else.
    datasets = (*_OF_WORKLOADS, JOBS) if filter.workload else _OF_WORKLOADS
    return [*earlier, *_changes(reader, datasets, filter, span, cut), *_failures(reader, filter, recent)]


def _of_node(reader: Reader, filter: Filter, span: Interval) -> Iterator[Happening]:
    yield from _changes(reader, [NODES], Filter(filter.clusters, node=filter.node), span)
    yield from _failures(reader, filter, span)


def _around(reader: Reader, filter: Filter, span: Interval) -> Iterator[Happening]:
    yield from happenings.of_incidents(reader, IncidentHistory(reader, filter).rows(*span), span)
    yield from happenings.of_gaps(Observed(reader, INPUTS, filter, span), span)


def _of_nodes_behind(
    reader: Reader, found: Iterable[Happening], span: Interval, listed: tuple[str, Iterable[str]] = ("", ())
) -> Iterator[Happening]:
    """What happened to the `listed` nodes of a cluster, and to others about when a pod failed on them."""
    cluster, names = listed
    times = defaultdict(list, {name: [span] for name in names})
    for happening in found:
        if happening.node:
            cluster = happening.about.cluster
            times[happening.node].append(
                Interval(happening.time - QUIET, (happening.end or happening.time) + QUIET)
            )
    filter = Filter((cluster,), names=tuple(times) if len(times) <= MOST_NAMES else ())
    for happening in _changes(reader, [NODES], filter, span) if times else ():
        if any(start <= happening.time < end for start, end in times.get(happening.about.name, ())):
            yield happening


def latest_lines(reader: Reader, filter: Filter, span: Interval, limit: int) -> Answer[TimelineEntry]:
    """The lines that went on last, newest first. They leave out pods, incidents and gaps."""
    datasets = (*_OF_WORKLOADS, COVERAGE, *([NODES] if filter.allows_nodes else []))
    histories = [RowHistory(reader, dataset, filter) for dataset in datasets]
    pages = [_recent_rows(history, span, limit) for history in histories]
    # Before this, some dataset has rows that were not read.
    reached = max(start for _, start, _ in pages)
    steps, cuts = [], dict[Workload, int]()
    for history, (rows, _, busy) in zip(histories, pages, strict=True):
        by_start = defaultdict(list)
        for row in rows:
            if row.time >= reached:
                by_start[max(busy.get(row.object_id, reached), reached)].append(row)
                if row.object_id in busy:
                    cuts[row.workload] = max(cuts.get(row.workload, 0), busy[row.object_id])
        steps += [(history, _steps(reader, history, own, start)) for start, own in by_start.items()]
    entries = folded(happenings.of_steps(reader, steps), _ALWAYS_ACROSS)
    shown = []
    for entry in sorted(entries, key=lambda entry: entry.end or entry.time)[-limit:]:
        cut = max(cuts.get(entry.about, reached), reached)
        is_partial = cut > span.start and entry.time < cut + QUIET and (entry.end or not entry.name)
        shown.append(entry._replace(text=entry.text + (" (there may be more before)" if is_partial else "")))
    return Answer(sorted(shown, key=attrgetter("time"))[::-1], Observed(reader, datasets, filter, span))


def _recent_rows(history: RowHistory, span: Interval, objects: int) -> tuple[list[Row], int, dict[int, int]]:
    """Rows of enough objects, oldest first, and since when they are whole: in general, and by busy object."""
    rows: dict[tuple[int, int], Row] = {}
    busy: dict[int, int] = {}
    reached = span.end - 1
    for _ in range(_MOST_PAGES):
        page = history.latest_changes(span.start, reached + 1, _ROWS_AT_ONCE, busy.keys())
        rows |= {(row.time, row.object_id): row for row in page}
        if len(page) < _ROWS_AT_ONCE:
            reached = span.start
            break
        reached = page[-1].time
        busy |= {
            object_id: reached
            for object_id, count in Counter(row.object_id for row in page).items()
            if count >= _BUSY
        }
        if len({object_id for _, object_id in rows}) >= objects:
            break
    return [rows[key] for key in sorted(rows)], reached, busy
