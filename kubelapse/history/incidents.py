"""Incidents: the recorded ones, those that gaps amount to, and which of them are muted."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from kubelapse.analysis.gaps import gap_incidents
from kubelapse.analysis.incidents import incident_id
from kubelapse.history.timeline import Timeline, uncovered
from kubelapse.model.datasets import WORKLOAD_DATASETS
from kubelapse.model.fields import from_json, to_json
from kubelapse.model.incident import INCIDENTS, SEVERITY_RANK, IncidentValues, Mute, Type
from kubelapse.model.rows import EVERYTHING, Event, Filter, Row, Workload
from kubelapse.model.times import FOREVER
from kubelapse.store.gap_rules import read_gap_rules
from kubelapse.store.mutes import read_mutes
from kubelapse.store.reader import Reader

IncidentRow = Row[IncidentValues]


class Incident(NamedTuple):
    id: str
    cluster: str
    values: IncidentValues


class IncidentTimeline(Timeline[IncidentValues]):
    """An incident passes a filter if one of its workloads does. One about no workload always passes."""

    def __init__(self, reader: Reader, only: Filter = EVERYTHING) -> None:
        self._clusters = (only.workload.cluster,) if only.workload else only.clusters
        super().__init__(reader, INCIDENTS, Filter(self._clusters))
        self._wanted = only
        self._mutes = read_mutes(reader.store)

    def open_at(self, moment: int) -> list[Incident]:
        """Worst first."""
        return self._ranked(self.state_at(moment), moment)

    def during(self, since: int, until: int) -> list[Incident]:
        """Each that was open at some time in the range. Open ones first; closed ones at their worst."""
        lives = defaultdict(list)
        for row in self.rows(since, until):
            lives[row.life].append(row)
        return self._ranked([_to_show(its) for its in lives.values()], min(until - 1, self._reader.now))

    def _ranked(self, rows: list[IncidentRow], moment: int) -> list[Incident]:
        found = [
            Incident(
                row.uid, row.workload.cluster, self._with_mute(row, row.values, row.values.closed or moment)
            )
            for row in rows
            if row.values
        ]
        return sorted(
            found,
            key=lambda one: (
                -(one.values.closed or FOREVER),
                one.values.muted,
                SEVERITY_RANK[one.values.severity],
                -one.values.opened,
            ),
        )

    def _selected(self, rows: Iterator[IncidentRow]) -> Iterator[IncidentRow]:
        if self._wanted != EVERYTHING:
            rows = (row for row in rows if row.values and self._passes(row.values))
        if self._mutes:
            rows = (
                row._replace(values=row.values and self._with_mute(row, row.values, row.time)) for row in rows
            )
        return rows

    def _passes(self, values: IncidentValues) -> bool:
        wanted = self._wanted
        # Looking in the text saves decoding lists that can have thousands of members.
        if wanted.workload and to_json(str(wanted.workload.subject)) not in values.workloads:
            return False
        if wanted.node and to_json(wanted.node) not in values.nodes:
            return False
        is_searched = wanted.search and values.type != Type.COLLECTION_DOWN
        if is_searched and not wanted.finds(f"{values.cause} {values.workloads} {values.nodes}"):
            return False
        if not (wanted.namespaces or wanted.selector):
            return True
        return not values.subjects or any(
            (not wanted.namespaces or subject.namespace in wanted.namespaces)
            and all(term.matches(labels) for term in wanted.selector)
            for subject, labels in zip(values.subjects, from_json(values.labels), strict=True)
        )

    def _with_mute(self, row: IncidentRow, values: IncidentValues, moment: int) -> IncidentValues:
        active = (mute for mute in self._mutes if mute.since <= moment < mute.until)
        is_muted = any(_covers(mute, row, values) for mute in active)
        return values if values.muted == is_muted else values._replace(muted=is_muted)

    def _stored(self, since: int, until: int) -> Iterator[IncidentRow]:
        derived = (row for row in self._gap_rows if since <= row.time < until)
        return heapq.merge(super()._stored(since, until), derived, key=attrgetter("time"))

    def _in_force(self, before: int, explain_gaps: bool = False) -> Iterator[IncidentRow]:
        yield from super()._in_force(before)
        last = {row.life: row for row in self._gap_rows if row.time < before}
        yield from (row for row in last.values() if row.values and not row.values.closed)

    @cached_property
    def _gap_rows(self) -> list[IncidentRow]:
        reader, rows = self._reader, []
        lives: dict[str, int] = {}
        datasets = {dataset.name for dataset in WORKLOAD_DATASETS}
        for cluster in self._clusters or sorted(reader.clusters):
            sources = (
                s for s in reader.sources.values() if s.cluster == cluster and s.resource.dataset in datasets
            )
            intervals = [one for source in sources for one in reader.observed(source, -FOREVER, FOREVER)]
            if not intervals:
                continue
            gaps = uncovered(intervals, min(one.since for one in intervals), FOREVER)
            about = Workload(cluster, "", "", "Incident", Type.COLLECTION_DOWN.value)
            for time, values in gap_incidents(cluster, gaps, read_gap_rules(reader.store, cluster)):
                uid = incident_id(cluster, about.name, values.opened)
                event = Event.CHANGED if uid in lives else Event.ADDED
                # Stored lives are numbered upwards from one.
                life = lives.setdefault(uid, -len(lives) - 1)
                if time <= reader.now:
                    rows.append(Row(time, about, life, uid, event, "[]", values))
        return sorted(rows, key=attrgetter("time"))


def _to_show(rows: list[IncidentRow]) -> IncidentRow:
    states = [row.values for row in rows if row.values]
    if not states[-1].closed:
        return rows[-1]
    worst = min(states, key=lambda one: (SEVERITY_RANK[one.severity], -len(one.nodes) - len(one.workloads)))
    return rows[-1]._replace(
        values=worst._replace(closed=states[-1].closed, clearSince=states[-1].clearSince)
    )


def _covers(mute: Mute, row: IncidentRow, values: IncidentValues) -> bool:
    """A pattern must match all of an incident: planned work on one node must not hide another's failure."""
    if mute.incident:
        return mute.incident == row.uid
    subjects, nodes = values.subjects or [None], values.node_names or [None]  # type: ignore[list-item]
    pairs = (*((subject, nodes[0]) for subject in subjects), *((subjects[0], node) for node in nodes))
    return all(mute.pattern.matches(row.workload.cluster, values.type, *pair) for pair in pairs)
