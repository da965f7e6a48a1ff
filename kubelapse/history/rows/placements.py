"""Every placement, with those that are not stored worked out from a DaemonSet's rules and the nodes' labels.

A plain `RowHistory` of placements has only the stored ones. That is enough to find pods and faults.
"""

import heapq
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, groupby
from operator import attrgetter, itemgetter
from typing import NamedTuple

from kubelapse.base.intervals import Interval, uncovered
from kubelapse.base.json_text import from_json, labels_from_json
from kubelapse.base.times import FOREVER
from kubelapse.base.words import has_words
from kubelapse.derive.eligibility import selection_in_words, unselected
from kubelapse.derive.placement import never_placed
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.history.rows.series import LANE_BUCKETS, Series, T
from kubelapse.model.datasets.node import NODES
from kubelapse.model.datasets.placement import PLACEMENTS, PlacementValues
from kubelapse.model.rows import Event, Filter, Row
from kubelapse.model.scheduling import SchedulingRules
from kubelapse.store.decoding import Source
from kubelapse.store.queries import ObjectFilter
from kubelapse.store.reader import HeldReason, Reader

Placement = Row[PlacementValues]

_time = attrgetter("time")
_never_placed = lru_cache(maxsize=4096)(never_placed)


@lru_cache(maxsize=4096)
def _rules(text: str) -> SchedulingRules:
    return from_json(text, SchedulingRules)


class _Node(NamedTuple):
    """A node's rows that change its labels, and those labels. A deletion has none."""

    rows: Sequence[Row]
    labels: Sequence[Mapping[str, str] | None]


class _Selection:
    """One DaemonSet's rules through time. `stored` has the id and the start of each stored placement."""

    def __init__(
        self, rows: Sequence[Placement], gaps: Sequence[Interval], stored: Mapping[str, tuple[int, int]]
    ) -> None:
        self.first = rows[0]
        self._times = [row.time for row in rows]
        self._turns = [row for at, row in enumerate(rows) if not at or row.values != rows[at - 1].values]
        self._resumed = [row.time for row in rows if row.event is Event.RESUMED]
        self._gaps = gaps
        self._stored = stored

    def turns(self, node: _Node) -> list[Placement]:
        """The rows that the pair would have had until it was stored, but for those that only end a gap."""
        first, about = self.first, node.rows[0]
        uid = first.uid + about.uid
        # Stored ids are positive.
        number, end = self._stored.get(uid) or (-(first.object_id << 40 | about.object_id), FOREVER)
        # The recorder removes a placement at once, even in a gap.
        seen = [
            row.time if labels is None else self._seen_at(row.time) for row, labels in zip(*node, strict=True)
        ]
        if about.event is not Event.ADDED:
            # Its earlier rows have been pruned, so it had been seen before any gap that this one is in.
            seen[0] = about.time
        gone = seen[-1] if node.labels[-1] is None else FOREVER
        found: list[Placement] = []
        for time in sorted({*seen, *map(_time, self._turns)}):
            if time >= end:
                break
            if time < first.time or time < seen[0]:
                continue
            own = self._turns[bisect_right(self._turns, time, key=_time) - 1]
            if own.values is None or time >= gone:
                if found:
                    found.append(found[-1]._replace(time=time, event=Event.DELETED, values=None))
                break
            labels = node.labels[sum(seen_at <= time for seen_at in seen) - 1] or {}
            if own.values.rules and (
                barrier := unselected(_rules(own.values.rules), about.workload.name, labels)
            ):
                values = _never_placed(barrier, own.labels)
                if not found or found[-1].values != values:
                    # Pruning can leave a later row of the node, or of the rules, as its first.
                    is_new = (time, Event.ADDED) in ((first.time, first.event), (seen[0], about.event))
                    event = Event.ADDED if is_new and not found else self.event_at(time)
                    found.append(
                        Row(time, first.workload, number, uid, event, own.labels, values, about.workload.name)
                    )
        return found

    def could_say(self, words: Sequence[str]) -> bool:
        """Whether a reason that its rules give could have the words. That saves trying every node."""
        rules = (_rules(row.values.rules) for row in self._turns if row.values and row.values.rules)
        return has_words(" ".join(map(selection_in_words, rules)), words)

    def event_at(self, time: int) -> Event:
        """Of a row that is not its pair's first."""
        at = bisect_left(self._resumed, time)
        return Event.RESUMED if self._resumed[at : at + 1] == [time] else Event.CHANGED

    def rows(self, turns: Sequence[Placement], span: Interval) -> Iterator[Placement]:
        stored_from = self._stored.get(turns[0].uid, (0, FOREVER))[1]
        for row, end in zip(turns, (*map(_time, turns[1:]), stored_from), strict=True):
            if span.start <= row.time < span.end:
                yield row
            resumed = self._resumed[
                bisect_left(self._resumed, max(row.time + 1, span.start)) : bisect_left(
                    self._resumed, min(end, span.end)
                )
            ]
            yield from (row._replace(time=time, event=Event.RESUMED) for time in resumed if row.values)

    def latest(self, turns: Sequence[Placement], before: int) -> Placement | None:
        at = bisect_left(turns, before, key=_time)
        if not at or not (row := turns[at - 1]).values or self._stored.get(row.uid, (0, FOREVER))[1] < before:
            return None
        resumed = self._resumed[: bisect_left(self._resumed, before)][-1:]
        return row._replace(time=resumed[0], event=Event.RESUMED) if resumed > [row.time] else row

    def _seen_at(self, time: int) -> int:
        """A node's change in a gap of the placements shows when that gap ends."""
        at = bisect_right(self._gaps, time, key=itemgetter(0))
        if not at or self._gaps[at - 1].end <= time:
            return time
        return next(iter(self._times[bisect_left(self._times, time) :][:1]), FOREVER)


class _Unselected:
    """One cluster's placements that are not stored, of whatever has existed from `since` on."""

    def __init__(
        self, reader: Reader, source: Source[PlacementValues], object_filter: ObjectFilter, since: int
    ) -> None:
        self.since = since
        self._selections: dict[str, _Selection] = {}
        self._nodes: dict[str, _Node] = {}
        if not (histories := reader.histories(source, since, object_filter._replace(node=""))):
            return
        observed, stored = (
            reader.observed(source, -FOREVER, FOREVER),
            reader.beginnings(source, object_filter),
        )
        for rows in histories:
            own = observed.of(rows[0].workload.namespace)
            self._selections[rows[0].uid] = _Selection(rows, uncovered(own, 0, FOREVER), stored)
        names = ObjectFilter(names=() if object_filter.node is None else (object_filter.node,))
        for nodes in reader.sources_of(NODES, (source.cluster,)):
            for turns in reader.histories(nodes, since, names, ("labels",)):
                self._nodes[turns[0].uid] = _Node(
                    turns, [row.values and labels_from_json(row.labels) for row in turns]
                )

    def pairs(self, namespaces: Sequence[str] = ()) -> Iterator[tuple[_Selection, list[Placement]]]:
        for selection in self._selections.values():
            if not namespaces or selection.first.workload.namespace in namespaces:
                yield from (
                    (selection, turns) for turns in map(selection.turns, self._nodes.values()) if turns
                )

    def having(self, words: Sequence[str], span: Interval) -> Iterator[tuple[Placement, int]]:
        """A row and a count of nodes for each reason in the span that may have the words."""
        for selection in self._selections.values():
            if not selection.could_say(words):
                continue
            nodes = defaultdict(list)
            for turns in map(selection.turns, self._nodes.values()):
                first = max(bisect_right(turns, span.start, key=_time) - 1, 0)
                held = {row.values: row for row in turns[first:] if row.values and row.time < span.end}
                for values, row in held.items():
                    nodes[values.reason, values.detail].append(row)
            yield from ((max(rows, key=_time), len(rows)) for rows in nodes.values())

    def continued(self, row: Placement) -> Placement:
        """A placement's first stored row is not its first, if the node was unselected before."""
        if row.event is Event.ADDED and self._selections:
            daemonset, _, uid = row.uid.partition("/")
            selection, node = self._selections.get(f"{daemonset}/"), self._nodes.get(uid)
            if selection and node and selection.turns(node):
                return row._replace(event=selection.event_at(row.time))
        return row


class PlacementHistory(RowHistory[PlacementValues]):
    def __init__(self, reader: Reader, filter: Filter) -> None:
        super().__init__(reader, PLACEMENTS, filter)
        # The ids that are made up here do not say which of two with one name came first.
        self._order = lambda row: (row.workload, row.node, row.event is not Event.DELETED)
        self._by_cluster: dict[str, _Unselected] = {}

    def series(
        self,
        fields: Iterable[str],
        pick: Callable[..., T],
        span: Interval,
        unobserved: T | None = None,
        buckets: int = LANE_BUCKETS,
    ) -> dict[str, Series[T]]:
        fields, found = tuple(fields), dict[str, list[tuple[int, T | None]]]()
        if not any(next(self._unselected(source, span.start).pairs(), None) for source in self.sources):
            return super().series(fields, pick, span, unobserved, buckets)
        for row in self.rows(*span):
            value = None if row.event is Event.DELETED else unobserved
            found.setdefault(row.node, []).append(
                (row.time, pick(*(getattr(row.values, name) for name in fields)) if row.values else value)
            )
        return dict(found)

    def unchanged_since(self, fields: tuple[str, ...], moment: int) -> dict[int, int]:
        found, state_of = super().unchanged_since(fields, moment), attrgetter(*fields)
        for source in self.sources:
            for _, turns in self._unselected(source, moment).pairs():
                if (rows := [row for row in turns if row.time <= moment]) and rows[-1].values:
                    _, same = next(groupby(reversed(rows), lambda row: state_of(row.values)))
                    found.setdefault(rows[0].object_id, min(map(_time, same)))
        return found

    def reasons(self, span: Interval, words: Sequence[str]) -> list[HeldReason]:
        found = {held[:3]: held for held in super().reasons(span, words)}
        for source in self.sources:
            for row, nodes in self._unselected(source, span.start).having(words, span):
                assert row.values and row.values.reason
                key = row.workload, row.values.reason, row.values.detail
                found[key] = HeldReason(*key, nodes + (found[key].nodes if key in found else 0), row.time)
        return [held for held in found.values() if self._filter.allows_namespace(held.daemonset)]

    def values_before(self, row: Placement) -> PlacementValues | None:
        [source] = self._reader.sources_of(PLACEMENTS, (row.workload.cluster,))
        object_filter = ObjectFilter((row.workload.namespace,), (row.workload.name,), row.node)
        earlier = _Unselected(self._reader, source, object_filter, row.time)
        found = (
            selection.latest(turns, row.time)
            for selection, turns in earlier.pairs()
            if turns[0].uid == row.uid
        )
        return next((row.values for row in found if row), None) or super().values_before(row)

    def _unselected(self, source: Source[PlacementValues], since: int) -> _Unselected:
        if source.cluster not in self._by_cluster or since < self._by_cluster[source.cluster].since:
            self._by_cluster[source.cluster] = _Unselected(self._reader, source, self._object_filter, since)
        return self._by_cluster[source.cluster]

    def _latest(
        self, source: Source[PlacementValues], before: int, object_filter: ObjectFilter
    ) -> Iterator[Placement]:
        before = min(before, self._reader.clusters[source.cluster].sealed)
        others = self._unselected(source, before)
        worked_out = (
            selection.latest(turns, before) for selection, turns in others.pairs(object_filter.namespaces)
        )
        for row in chain(
            map(others.continued, super()._latest(source, before, object_filter)), filter(None, worked_out)
        ):
            # What came before it has been pruned, and with that whether it was the first.
            yield row._replace(event=Event.BASELINE) if row.time < self._horizon else row

    def _stored(self, since: int, until: int) -> Iterator[Placement]:
        others = {source.cluster: self._unselected(source, since) for source in self.sources}
        worked_out = sorted(
            (
                row
                for cluster in others.values()
                for selection, turns in cluster.pairs()
                for row in selection.rows(turns, Interval(since, until))
            ),
            key=_time,
        )
        stored = (others[row.workload.cluster].continued(row) for row in super()._stored(since, until))
        return heapq.merge(stored, worked_out, key=_time)
