"""Incidents: the recorded ones, those that gaps amount to, and which of them are muted."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise, takewhile
from operator import attrgetter

from kubelapse.base.intervals import Interval, uncovered
from kubelapse.base.json_text import to_json
from kubelapse.base.times import FOREVER
from kubelapse.history.incidents.incident import Incident, IncidentRow
from kubelapse.history.incidents.muting import Mutes
from kubelapse.history.rows.observed import Answer, Observed
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.incidents.endings import with_ending
from kubelapse.incidents.parts import part_of
from kubelapse.incidents.rules import collection_down
from kubelapse.incidents.rules.collection_down import gap_incidents
from kubelapse.model.datasets.incident import INCIDENTS, SEVERITY_RANK, IncidentValues, incident_id
from kubelapse.model.families import WORKLOAD_DATASETS
from kubelapse.model.rows import EVERYTHING, Event, Filter, Row
from kubelapse.model.workload import Workload
from kubelapse.store.gap_rules import read_gap_settings
from kubelapse.store.reader import Reader

_substance = attrgetter(*set(IncidentValues._fields) - {"clearSince", "closed", "ending"})


class IncidentHistory(RowHistory[IncidentValues]):
    """A filter's namespaces and labels narrow each incident to its part. Its other terms pick whole ones."""

    def __init__(self, reader: Reader, filter: Filter = EVERYTHING) -> None:
        self._clusters = (filter.workload.cluster,) if filter.workload else filter.clusters
        super().__init__(reader, INCIDENTS, Filter(self._clusters))
        self._wanted = reader.resolved(filter)
        # Looking for these in the JSON saves decoding lists that can have thousands of members.
        self._workload, self._node = (to_json(one) if one else "" for one in (filter.workload, filter.node))
        self._mutes = Mutes(reader, filter)

    def state_at(self, moment: int) -> list[IncidentRow]:
        return [
            row._replace(values=row.values and self._as_it_stood(row, row.values, moment))
            for row in super().state_at(moment)
        ]

    def open_at(self, moment: int) -> list[Incident]:
        return self._ranked(self.state_at(moment), moment)

    def during(self, since: int, until: int, at_worst: bool = False) -> list[Incident]:
        """Those that have cleared are summed up, and with `at_worst` those that go on as well.

        A team that was hit twice by one incident has it twice.
        """
        end, found = min(until - 1, self._reader.now), []
        still_open = defaultdict[int, list[IncidentRow]](list)
        for row in self.rows(since, until):
            if row.values and row.values.closed:
                found.append(row)
                still_open.pop(row.object_id, None)
            else:
                still_open[row.object_id].append(row)
        for rows in still_open.values():
            if (last := rows[-1].values) and (at_worst or last.clearSince):
                last = _summed_up(last, end, [(row.time, row.values) for row in rows if row.values])
            found.append(rows[-1]._replace(values=last))
        return self._ranked(found, end)

    def whole(self, incident_id: str) -> Incident | None:
        """The incident, summed up even if it is still open."""
        now = self._reader.now
        rows = [row for row in self.rows(None, now + 1) if row.uid == incident_id and row.values]
        if not rows or not (last := rows[-1].values):
            return None
        joined = max((at for at, row in enumerate(rows) if row.event is Event.ADDED), default=0)
        earlier = [(row.time, row.values) for row in rows[joined:] if row.values]
        summed = last if last.closed else _summed_up(last, now, earlier)
        return self._ranked([rows[-1]._replace(values=summed)], now)[0]

    def rows_while_matching(self, since: int, until: int) -> list[IncidentRow]:
        """The rows, with no values in those where the incident has stopped matching the filter."""
        return [row if self._passes(row) else row._replace(values=None) for row in self.rows(since, until)]

    def _ranked(self, rows: list[IncidentRow], moment: int) -> list[Incident]:
        found = [
            Incident(
                row.uid, row.workload.cluster, self._as_it_stood(row, row.values, row.values.closed or moment)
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
        own = (row._replace(values=row.values and part_of(row.values, self._wanted)) for row in rows)
        return self._as_they_stood(filter(self._passes, own))

    def _selected_changes(self, rows: Iterator[IncidentRow]) -> Iterator[IncidentRow]:
        return self._as_they_stood(self._followed(rows))

    def _followed(self, rows: Iterator[IncidentRow]) -> Iterator[IncidentRow]:
        """Each incident's rows from when it first matches the filter to its closing, which is summed up."""
        # By object id: its states so far. For one that opened before the range, they are read when needed.
        seen: dict[int, list[tuple[int, IncidentValues]]] = {}
        unread: dict[int, int] = {}
        matched: set[int] = set()

        def past(number: int) -> list[tuple[int, IncidentValues]]:
            if before := unread.pop(number, None):
                earlier = self._reader.earlier(INCIDENTS, number, before)
                own = [(row.time, part_of(row.values, self._wanted)) for row in earlier if row.values]
                # Only those since the team last joined it.
                seen[number][:0] = reversed(list(takewhile(lambda state: state[1].has_parts, reversed(own))))
            return seen[number]

        for row in rows:
            if not row.values:
                continue
            number, is_first, values = (
                row.object_id,
                row.object_id not in seen,
                part_of(row.values, self._wanted),
            )
            if is_first:
                seen[number] = []
                if row.event is not Event.ADDED and (values.has_parts or row.event is not Event.BASELINE):
                    unread[number] = row.time
            if values is not row.values or not self._reader.access.has_all_namespaces:
                if not (
                    own := _as_part(row, values, past(number) if row.event is not Event.BASELINE else [])
                ):
                    continue
                row, values = own, own.values or values
            if row.event is Event.ADDED:
                seen[number].clear()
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
                del seen[number][:-1]

    def _as_they_stood(self, rows: Iterator[IncidentRow]) -> Iterator[IncidentRow]:
        for row in rows:
            values = row.values and self._as_it_stood(row, row.values, row.time)
            yield row if values is row.values else row._replace(values=values)

    def _passes(self, row: IncidentRow) -> bool:
        wanted, values = self._wanted, row.values
        if not (values and values.has_parts):
            return False
        if self._workload not in values.workloadRefs or self._node not in values.nodes:
            return False
        is_searched = wanted.search and values.type != collection_down.RULE.type
        return not is_searched or wanted.finds(
            Incident(row.uid, row.workload.cluster, values).searchable_text
        )

    def _as_it_stood(self, row: IncidentRow, values: IncidentValues, moment: int) -> IncidentValues:
        """With what people had done about it. One that has closed also has the notes that came after."""
        values = self._reader.actions.acknowledged(
            row.workload.cluster, row.uid, values, FOREVER if values.closed else moment
        )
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
            for time, values in gap_incidents(gaps, read_gap_settings(reader.store, cluster)):
                uid = incident_id(cluster, about.name, values.opened)
                event = Event.CHANGED if uid in object_ids else Event.ADDED
                # Stored objects are numbered upwards from one.
                object_id = object_ids.setdefault(uid, -len(object_ids) - 1)
                if time <= reader.now:
                    rows.append(Row(time, about, object_id, uid, event, "[]", values))
        return sorted(rows, key=attrgetter("time"))


def open_incidents(reader: Reader, filter: Filter, moment: int) -> Answer[Incident]:
    """The incidents that were open at the moment, worst first."""
    return Answer(
        IncidentHistory(reader, filter).open_at(moment), Observed(reader, [INCIDENTS], filter, moment)
    )


def incidents_during(reader: Reader, filter: Filter, span: Interval) -> Answer[Incident]:
    """Each that was open at some time. Open ones come first, and closed ones are summed up."""
    return Answer(IncidentHistory(reader, filter).during(*span), Observed(reader, [INCIDENTS], filter, span))


def incident_rows(reader: Reader, filter: Filter, span: Interval) -> Answer[IncidentRow]:
    """Every change. A row has no values if its incident no longer matched the filter then."""
    found = IncidentHistory(reader, filter).rows_while_matching(*span)
    return Answer(found, Observed(reader, [INCIDENTS], filter, span))


def _as_part(
    row: IncidentRow, part: IncidentValues, earlier: Sequence[tuple[int, IncidentValues]]
) -> IncidentRow | None:
    """The row for whoever has only this part: it opens and closes with the part. None if nothing changes."""
    last = earlier[-1][1] if earlier else None
    if part.has_parts:
        is_opening = row.event is Event.CHANGED and (not last or last.closed)
        return (
            None
            if part == last
            else row._replace(values=part, event=Event.ADDED if is_opening else row.event)
        )
    if not last or last.closed:
        return None
    return row._replace(values=last._replace(clearSince=last.clearSince or row.time, closed=row.time))


def _summed_up(
    closing: IncidentValues, closed: int, earlier: Sequence[tuple[int, IncidentValues]]
) -> IncidentValues:
    """The closing row with everything that the incident ever listed, and its severity and cause at its worst.

    Of equally bad states it takes the one that lasted longest. The last one is often only the recovery.
    """
    if all(_substance(state) == _substance(closing) for _, state in earlier):
        cause = with_ending(closing.cause, closing.ending)
        return closing if cause == closing.cause else closing._replace(cause=cause)
    lengths: Counter[IncidentValues] = Counter()
    for (start, state), (end, _) in pairwise((*earlier, (closed, closing), (closed, closing))):
        lengths[state._replace(clearSince=None, closed=None, ending=None)] += (
            0 if state.clearSince else end - start
        )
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
    since, opened = min((state.since, state.opened) for state in lengths)
    summed = closing._replace(
        since=since, opened=opened, severity=worst.severity, cause=cause, causes=worst.causes
    )
    return summed.with_members(labels, list(parts))
