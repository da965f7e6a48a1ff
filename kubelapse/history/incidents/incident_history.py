"""Incidents: the recorded ones, those that gaps amount to, and which of them are muted."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise
from operator import attrgetter
from typing import NamedTuple

from kubelapse.base.intervals import Interval, total_length, uncovered
from kubelapse.base.json_text import from_json, names_from_json, to_json
from kubelapse.base.times import FOREVER, SECOND, format_duration, format_time
from kubelapse.base.words import listed
from kubelapse.history.incidents.muting import Mutes
from kubelapse.history.rows.row_history import Timeline
from kubelapse.incidents.endings import with_ending
from kubelapse.incidents.rules import collection_down
from kubelapse.incidents.rules.collection_down import gap_incidents
from kubelapse.model.datasets.catalog import WORKLOAD_DATASETS
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.fields import Kind, Values
from kubelapse.model.datasets.incident import INCIDENTS, SEVERITY_RANK, IncidentValues, incident_id
from kubelapse.model.datasets.node import NODES
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.rows import EVERYTHING, Event, Filter, Row
from kubelapse.model.workload import UNKNOWN_KIND, Workload
from kubelapse.store.gap_rules import read_gap_settings
from kubelapse.store.reader import Reader

IncidentRow = Row[IncidentValues]


class Incident(NamedTuple):
    id: str
    cluster: str
    values: IncidentValues

    @property
    def title(self) -> str:
        values = self.values
        about = listed([workload.path for workload in values.affected] or values.node_names, 2)
        return values.type.replace("_", " ") + (f" of {about}" if about else "") + f" in {self.cluster}"

    @property
    def searchable_text(self) -> str:
        values = self.values
        return (
            f"{self.id} {values.type} {values.cause} {values.causes or ''} {values.workloads} {values.nodes}"
        )

    def to_json(self) -> dict[str, object]:
        values = self.values
        fields = INCIDENTS.as_dict(values)
        del fields["labels"]
        times = {name: getattr(values, name) for name in fields if INCIDENTS.fields[name].kind is Kind.TIME}
        return (
            {"id": self.id, "cluster": self.cluster}
            | fields
            | {name: time and format_time(time) for name, time in times.items()}
            | {
                name: names_from_json(getattr(values, name))
                for name in ("namespaces", "workloads", "nodes", "apiGroups")
            }
            | {"causes": values.causes and from_json(values.causes, list[dict[str, str | None]])}
        )


class IncidentTimeline(Timeline[IncidentValues]):
    """An incident passes a filter if one of its workloads does. One about no workload always passes."""

    def __init__(self, reader: Reader, only: Filter = EVERYTHING) -> None:
        self._clusters = (only.workload.cluster,) if only.workload else only.clusters
        super().__init__(reader, INCIDENTS, Filter(self._clusters))
        self._wanted = reader.resolved(only)
        self._mutes = Mutes(reader)

    def state_at(self, moment: int) -> list[IncidentRow]:
        return [
            row._replace(values=row.values and self._with_mute(row, row.values, moment))
            for row in super().state_at(moment)
        ]

    def open_at(self, moment: int) -> list[Incident]:
        """The incidents that were open at the moment, worst first."""
        return self._ranked(self.state_at(moment), moment)

    def during(self, since: int, until: int) -> list[Incident]:
        """Each that was open at some time in the range. Open ones first; closed ones summed up."""
        last = {row.object_id: row for row in self.rows(since, until)}
        return self._ranked(list(last.values()), min(until - 1, self._reader.now))

    def whole(self, incident_id: str) -> Incident | None:
        """The incident, summed up even if it is still open."""
        now = self._reader.now
        rows = [row for row in self.rows(None, now + 1) if row.uid == incident_id and row.values]
        if not rows or not (last := rows[-1].values):
            return None
        earlier = [(row.time, row.values) for row in rows if row.values]
        summed = last if last.closed else _summed_up(last, now, earlier)
        return self._ranked([rows[-1]._replace(values=summed)], now)[0]

    def rows_while_matching(self, since: int, until: int) -> list[IncidentRow]:
        """The rows, with no values in those where the incident has stopped matching the filter."""
        rows = list(self.rows(since, until))
        if self._wanted == EVERYTHING:
            return rows
        return [row if self._passes(row) else row._replace(values=None) for row in rows]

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
            key=lambda incident: (
                -(incident.values.closed or FOREVER),
                incident.values.muted,
                SEVERITY_RANK[incident.values.severity],
                -incident.values.opened,
            ),
        )

    def _selected(self, rows: Iterator[IncidentRow]) -> Iterator[IncidentRow]:
        if self._wanted != EVERYTHING:
            rows = (row for row in rows if self._passes(row))
        return self._with_mutes(rows)

    def _selected_changes(self, rows: Iterator[IncidentRow]) -> Iterator[IncidentRow]:
        return self._with_mutes(self._followed(rows))

    def _followed(self, rows: Iterator[IncidentRow]) -> Iterator[IncidentRow]:
        """Each incident's rows from when it first matches the filter to its closing, which is summed up."""
        seen: dict[int, list[tuple[int, IncidentValues]]] = {}
        # For those that opened before the range: the time before which their rows have not been read.
        unread: dict[int, int] = {}
        matched: set[int] = set()

        def past(number: int) -> list[tuple[int, IncidentValues]]:
            if before := unread.pop(number, None):
                seen[number][:0] = (
                    (row.time, row.values)
                    for row in self._reader.earlier(INCIDENTS, number, before)
                    if row.values
                )
            return seen[number]

        for row in rows:
            if not (values := row.values):
                continue
            number, is_first = row.object_id, row.object_id not in seen
            if is_first:
                seen[number] = []
                if row.event is not Event.ADDED:
                    unread[number] = row.time
            if number not in matched and (
                self._passes(row)
                or (is_first and any(self._passes(row._replace(values=old)) for _, old in past(number)))
            ):
                matched.add(number)
            if number in matched:
                yield (
                    row._replace(values=_summed_up(values, row.time, past(number))) if values.closed else row
                )
            seen[number].append((row.time, values))
            if values.closed:
                del seen[number]

    def _with_mutes(self, rows: Iterator[IncidentRow]) -> Iterator[IncidentRow]:
        if not self._reader.mutes:
            return rows
        return (
            row._replace(values=row.values and self._with_mute(row, row.values, row.time)) for row in rows
        )

    def _passes(self, row: IncidentRow) -> bool:
        wanted, values = self._wanted, row.values
        if values is None:
            return False
        # Looking in the JSON saves decoding lists that can have thousands of members.
        if wanted.workload and to_json(wanted.workload) not in values.workloadRefs:
            return False
        if wanted.node and to_json(wanted.node) not in values.nodes:
            return False
        is_searched = wanted.search and values.type != collection_down.RULE.type
        if is_searched and not wanted.finds(Incident(row.uid, row.workload.cluster, values).searchable_text):
            return False
        if not wanted.picks_workloads:
            return True
        return not values.affected or any(
            wanted.allows_namespace(workload) and all(term.matches(labels) for term in wanted.selector)
            for workload, labels in zip(values.affected, values.affected_labels, strict=True)
        )

    def _with_mute(self, row: IncidentRow, values: IncidentValues, moment: int) -> IncidentValues:
        is_muted = self._mutes.is_muted(row.uid, row.workload.cluster, values, moment)
        return values if values.muted == is_muted else values._replace(muted=is_muted)

    def _stored(self, since: int, until: int) -> Iterator[IncidentRow]:
        derived = (row for row in self._gap_rows if since <= row.time < until)
        return heapq.merge(super()._stored(since, until), derived, key=attrgetter("time"))

    def _in_force(self, before: int, explain_gaps: bool = False) -> Iterator[IncidentRow]:
        yield from super()._in_force(before)
        last = {row.object_id: row for row in self._gap_rows if row.time < before}
        yield from (row for row in last.values() if row.values and not row.values.closed)

    @cached_property
    def _gap_rows(self) -> list[IncidentRow]:
        reader, rows = self._reader, []
        object_ids: dict[str, int] = {}
        for cluster in self._clusters or sorted(reader.clusters):
            sources = (
                source for dataset in WORKLOAD_DATASETS for source in reader.sources_of(dataset, (cluster,))
            )
            by_namespace = (
                found for source in sources for found in reader.observed(source, -FOREVER, FOREVER).values()
            )
            intervals = list(chain.from_iterable(by_namespace))
            if not intervals:
                continue
            gaps = uncovered(intervals, min(intervals).start, FOREVER)
            about = Workload(cluster, "", "", "Incident", collection_down.RULE.type)
            for time, values in gap_incidents(cluster, gaps, read_gap_settings(reader.store, cluster)):
                uid = incident_id(cluster, about.name, values.opened)
                event = Event.CHANGED if uid in object_ids else Event.ADDED
                # Stored objects are numbered upwards from one.
                object_id = object_ids.setdefault(uid, -len(object_ids) - 1)
                if time <= reader.now:
                    rows.append(Row(time, about, object_id, uid, event, "[]", values))
        return sorted(rows, key=attrgetter("time"))


def time_seen(reader: Reader, cluster: str, values: IncidentValues, span: Interval) -> list[Interval]:
    """The parts of the span in which the incident's cause was seen. In a gap it may or may not have held."""
    start, end = max(values.since, span.start), min(values.clearSince or reader.now, span.end)
    if start >= end or values.type == collection_down.RULE.type:
        return [Interval(start, end)] * (start < end)
    if workload := next(iter(values.affected), None):
        dataset = DAEMONSETS if workload.is_daemonset else SCALES
        only = Filter((cluster,)) if workload.kind == UNKNOWN_KIND else Filter(workload=workload)
        gaps = Timeline[Values](reader, dataset, only).unobserved(start, end)
    else:
        gaps = Timeline(reader, NODES, Filter((cluster,))).unobserved(start, end)
    return uncovered(gaps, start, end)


def length_in_words(reader: Reader, cluster: str, values: IncidentValues) -> str:
    whole = (values.clearSince or reader.now) - values.since
    seen = total_length(time_seen(reader, cluster, values, Interval(0, FOREVER)))
    if whole - seen < SECOND:
        return format_duration(whole)
    return f"up to {format_duration(whole)}, of which {format_duration(seen)} was observed"


def _summed_up(
    closing: IncidentValues, closed: int, earlier: Sequence[tuple[int, IncidentValues]]
) -> IncidentValues:
    """The closing row with everything that the incident ever listed, and its severity and cause at its worst.

    Of equally bad states it takes the one that lasted longest. The last one is often only the recovery.
    """
    lengths: Counter[IncidentValues] = Counter()
    for (start, state), (end, _) in pairwise((*earlier, (closed, closing), (closed, closing))):
        lengths[state._replace(clearSince=None, closed=None, ending=None)] += (
            0 if state.clearSince else end - start
        )
    if len(lengths) == 1:
        return closing._replace(cause=with_ending(closing.cause, closing.ending))
    worst = min(
        lengths,
        key=lambda state: (
            SEVERITY_RANK[state.severity],
            -len(state.affected) - len(state.node_names),
            -lengths[state],
        ),
    )
    states = {(state.workloadRefs, state.nodes, state.parts): state for state in lengths}.values()
    labels = {workload: text for state in states for workload, text in state.labels_by_workload.items()}
    parts = {part for state in states for part in state.all_parts}
    cause = with_ending(worst.cause, closing.ending)
    summed = closing._replace(severity=worst.severity, cause=cause, causes=worst.causes)
    return summed.with_members(labels, list(parts))
