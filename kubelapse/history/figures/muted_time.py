"""When each workload was muted, for the figures over a range."""

from collections import defaultdict
from dataclasses import replace
from enum import IntEnum
from itertools import groupby
from operator import itemgetter

from kubelapse.base.intervals import Interval, united
from kubelapse.base.patterns import is_named
from kubelapse.base.times import FOREVER
from kubelapse.history.incidents.incident_history import IncidentHistory
from kubelapse.history.incidents.muting import Mutes
from kubelapse.history.incidents.planned_work import PlannedWork
from kubelapse.history.rows.series import Series
from kubelapse.model.datasets.incident import Mute, Pattern
from kubelapse.model.families import family_of
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader


class Muted(IntEnum):
    """Where several hold at once, the last one counts."""

    # Someone muted its incident. That makes the failure known, and not planned.
    INCIDENT = 1
    # If it was short then, planned work was the cause.
    SHORTAGE = 2
    WORKLOAD = 3


class MutedTime:
    def __init__(self, reader: Reader, filter: Filter, span: Interval) -> None:
        self._reader = reader
        self._by_pattern: list[tuple[Mute, Interval]] = []
        self._own: dict[Workload, list[tuple[Interval, Muted]]] = defaultdict(list)
        of_nodes: dict[Pattern, list[Mute]] = defaultdict(list)
        for mute in reader.actions.mutes:
            within = Interval(max(mute.since, span.start), min(mute.until, span.end, reader.now))
            if mute.picks_nodes and not mute.incident:
                # Even one that ended before the span, since the work that it began can go on.
                of_nodes[mute.pattern._replace(nodes=())].append(mute)
            elif within.start >= within.end:
                continue
            elif mute.incident:
                self._note_incident(mute, within)
            else:
                self._by_pattern.append((mute, within))
        for mutes in of_nodes.values():
            # Those that overlap are one piece of work, as when a script mutes one node after another.
            times = (Interval(mute.since, mute.until) for mute in mutes if mute.since < mute.until)
            for start, end in united(times, Interval(0, FOREVER)):
                within = Interval(max(start, span.start), min(end, span.end, reader.now))
                if within.start < within.end:
                    self._note_nodes([mute for mute in mutes if start <= mute.since < end], filter, within)

    def of(self, workload: Workload) -> Series[Muted]:
        if not (self._by_pattern or workload in self._own):
            return ()
        found = [
            *self._own.get(workload, ()),
            *(
                (within, Muted.SHORTAGE if mute.pattern.types else Muted.WORKLOAD)
                for mute, within in self._by_pattern
                if _covers_shortage(mute, workload)
            ),
        ]
        edges = sorted(edge for (start, end), how in found for edge in ((start, how, 1), (end, how, -1)))
        holding, series = dict.fromkeys(Muted, 0), []
        for time, same in groupby(edges, itemgetter(0)):
            for _, how, step in same:
                holding[how] += step
            series.append((time, max((how for how in Muted if holding[how]), default=None)))
        return series

    def _note_incident(self, mute: Mute, within: Interval) -> None:
        rows = [row for row in IncidentHistory(self._reader).rows(*within) if row.uid == mute.incident]
        mutes = Mutes(self._reader)
        for row, end in zip(rows, [*(row.time for row in rows[1:]), within.end], strict=False):
            if not row.values or row.values.closed:
                continue
            left = {
                part.workload
                for part in row.values.all_parts
                if mutes.left_by(mute, row.workload.cluster, row.values, part)
            }
            for workload in set(row.values.affected) - left:
                self._own[workload].append((Interval(row.time, end), Muted.INCIDENT))

    def _note_nodes(self, mutes: list[Mute], filter: Filter, within: Interval) -> None:
        mute = mutes[0]
        for cluster in (
            (filter.workload.cluster,) if filter.workload else filter.clusters or self._reader.clusters
        ):
            if is_named(cluster, mute.pattern.clusters):
                work = PlannedWork(self._reader, mutes, cluster)
                for workload, times in work.shortages(replace(filter, clusters=(cluster,)), within).items():
                    if _covers_shortage(mute, workload):
                        self._own[workload] += ((time, Muted.SHORTAGE) for time in times)


def _covers_shortage(mute: Mute, workload: Workload) -> bool:
    return mute.pattern._replace(nodes=()).matches(
        workload.cluster, family_of(workload).shortage, workload, None
    )
