"""Whether one DaemonSet's pod was ready on every node, throughout a range."""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from kubelapse.base.intervals import Interval
from kubelapse.base.labels import Selector, format_selector, selects
from kubelapse.base.times import MINUTE, format_duration, format_time
from kubelapse.base.words import counted, percent
from kubelapse.history.collecting import history_note, history_start, past_part
from kubelapse.history.figures.waits import Waits
from kubelapse.history.rows.observed import Observed
from kubelapse.history.rows.placements import PlacementHistory
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.listings import CoverageGap
from kubelapse.model.datasets.node import NODES
from kubelapse.model.datasets.placement import COVERAGE, PLACEMENTS, PlacementState, PlacementValues
from kubelapse.model.rows import Event, Filter, Row
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader


class Standing(NamedTuple):
    """How a node's time counts and, if it is uncovered, why."""

    counts_as: str
    reason: str | None = None
    detail: str | None = None


_COVERED, _UNOBSERVED, _LEFT_OUT = Standing("covered"), Standing("unobserved"), Standing("left out")
# Of a misscheduled pod whose row does not say whether it was ready.
_NOT_RECORDED = Standing("unobserved", detail="not recorded")
_NO_DAEMONSET = Standing("uncovered", "NoDaemonSet", "the DaemonSet did not exist")


class Audit(NamedTuple):
    daemonset: Workload
    span: Interval
    nodes: int
    # Node-ms that were covered, uncovered, unobserved and forgiven.
    times: Counter[str]
    gaps: list[CoverageGap]
    waits: Waits
    notes: list[str]
    observed: Observed

    @property
    def node_minutes(self) -> dict[str, float]:
        parts = {name: round(self.times[name] / MINUTE, 5) for name in ("covered", "uncovered", "unobserved")}
        return {"total": round(sum(parts.values()), 5)} | parts

    @property
    def minutes_in_words(self) -> list[str]:
        """The total and its parts. Each part is rounded first, so that they add up, and none to zero."""
        parts = [
            max(round(minutes, 2), 0.01) if minutes else 0 for minutes in list(self.node_minutes.values())[1:]
        ]
        return [f"{minutes:,.2f}" for minutes in (sum(parts), *parts)]

    @property
    def was_everywhere(self) -> bool | None:
        """None if no node was seen without it, but not all was observed."""
        if self.gaps:
            return False
        return (
            self.times["covered"] > 0 and not self.times["unobserved"] and self.observed.is_complete
        ) or None

    @property
    def verdict(self) -> str:
        covered, uncovered, nodes = (
            self.times["covered"],
            self.times["uncovered"],
            counted(self.nodes, "node"),
        )
        if self.gaps:
            lacking = len({gap.node for gap in self.gaps})
            return (
                f"No: {counted(len(self.gaps), 'gap')} on {lacking:,} of {nodes}. "
                f"It covered {percent(covered / (covered + uncovered))} of the observed node-time."
            )
        if self.was_everywhere:
            return f"Yes: it was ready on every node ({self.nodes:,}) throughout."
        if covered:
            return f"Not proven: it was ready on every node ({self.nodes:,}) whenever that was observed."
        return "Unknown: it was observed on no node in this range."


@dataclass(slots=True)
class _Node:
    name: str = ""
    is_chosen: bool = False
    is_observed: bool = False
    # The placement's object id, and what it says.
    placement: tuple[int, Standing] | None = None
    standing: Standing = _LEFT_OUT
    since: int = 0
    forgiven_until: int = 0
    # When it was seen to join, until it has the pod.
    joined: int | None = None
    # The gap that it is in, and how long each reason has held in it.
    gap_start: int | None = None
    reasons: Counter[Standing] = field(default_factory=Counter)


class _Auditor:
    """Follows each node through rows that come in order of time."""

    def __init__(self, reader: Reader, daemonset: Workload, selector: Selector, grace: int) -> None:
        self._daemonset, self._selector, self._grace = daemonset, selector, grace
        self._histories: list[RowHistory] = [
            RowHistory(reader, DAEMONSETS, Filter(workload=daemonset)),
            RowHistory(reader, NODES, Filter((daemonset.cluster,))),
            PlacementHistory(reader, Filter(workload=daemonset)),
        ]
        self._follows_gap = cache(self._histories[1].follows_gap)
        self._nodes: dict[str, _Node] = {}
        self._daemonset_ids: set[int] = set()
        self._is_absent = False
        self.names: set[str] = set()
        self.times: Counter[str] = Counter()
        self.gaps: list[CoverageGap] = []
        self.waits = Waits([])
        self.has_unrecorded = False

    def run(self, span: Interval) -> None:
        for row in self._histories[1].changes(Interval(span.start - self._grace, span.start)):
            if row.event is Event.ADDED and not self._follows_gap(row.time):
                self._nodes[row.uid] = _Node(forgiven_until=row.time + self._grace)
        blind = self._histories[0].unobserved(*span)
        edges = sorted({span.start, *(edge for gap in blind for edge in gap if edge < span.end)})
        ticks = (Row(time, self._daemonset, 0, "", Event.SAMPLE, "", None) for time in edges)
        starts, is_blind = {gap.start for gap in blind}, False
        rows = heapq.merge(
            ticks, *(history.rows(*span) for history in self._histories), key=attrgetter("time")
        )
        for time, simultaneous in groupby(rows, attrgetter("time")):
            touched = set()
            for row in simultaneous:
                if row.event is Event.SAMPLE:
                    is_blind = time in starts
                else:
                    touched.add(self._enter(row))
            if (is_absent := not (is_blind or self._daemonset_ids)) != self._is_absent:
                self._is_absent, touched = is_absent, set(self._nodes)
            for uid in touched - {""}:
                self._move(self._nodes[uid], self._standing(self._nodes[uid]), time)
        for node in self._nodes.values():
            self._move(node, _LEFT_OUT, span.end)

    def _enter(self, row: Row) -> str:
        """Returns the uid of the node that the row is about, if any."""
        exists = row.event is not Event.DELETED
        if not (row.node or row.workload.is_node):
            (self._daemonset_ids.add if exists else self._daemonset_ids.discard)(row.object_id)
            return ""
        uid = row.uid.partition("/")[2] if row.node else row.uid
        node = self._nodes.get(uid) or self._nodes.setdefault(uid, _Node())
        if not row.node:
            node.name, node.is_observed = row.workload.name, row.values is not None
            node.is_chosen = exists and (not self._selector or selects(self._selector, row.labels))
            if row.event is Event.ADDED and not self._follows_gap(row.time):
                node.forgiven_until, node.joined = row.time + self._grace, row.time
        elif exists:
            node.placement = row.object_id, _of_placement(row.values)
        elif node.placement and node.placement[0] == row.object_id:
            node.placement = None
        return uid

    def _standing(self, node: _Node) -> Standing:
        if not node.is_chosen:
            return _LEFT_OUT
        if not node.is_observed:
            return _UNOBSERVED
        return _NO_DAEMONSET if self._is_absent else node.placement[1] if node.placement else _UNOBSERVED

    def _move(self, node: _Node, standing: Standing, time: int) -> None:
        before, start = node.standing, node.since
        if standing == before:
            return
        if before.reason:
            start = max(start, min(node.forgiven_until, time))
            self.times["forgiven"] += start - node.since
            if start < time:
                node.gap_start = start if node.gap_start is None else node.gap_start
                node.reasons[before] += time - start
        self.times[before.counts_as] += time - start
        if not standing.reason:
            self._end_gap(node, time)
            self._end_wait(node, standing, time)
        if standing is not _LEFT_OUT:
            self.names.add(node.name)
        self.has_unrecorded |= standing is _NOT_RECORDED
        node.standing, node.since = standing, time

    def _end_gap(self, node: _Node, time: int) -> None:
        if node.gap_start is not None:
            [((_, reason, detail), _)] = node.reasons.most_common(1)
            minutes = round((time - node.gap_start) / MINUTE, 5)
            self.gaps.append(CoverageGap(node.name, node.gap_start, time, str(reason), detail, minutes))
            node.gap_start, node.reasons = None, Counter()

    def _end_wait(self, node: _Node, standing: Standing, time: int) -> None:
        if node.joined is None:
            return
        lengths, unfinished, unobserved = self.waits
        if standing is _LEFT_OUT:
            unfinished += 1
        # A node that has its pod at first sight waited between two polls.
        elif standing is _COVERED and node.standing.reason:
            lengths.append(time - node.joined)
        else:
            unobserved += 1
        self.waits = Waits(lengths, unfinished, unobserved)
        node.joined = None


def _of_placement(values: object) -> Standing:
    if not isinstance(values, PlacementValues):
        return _UNOBSERVED
    if values.state == PlacementState.READY or values.misscheduledReady:
        return _COVERED
    if values.state != PlacementState.MISSCHEDULED:
        return Standing("uncovered", values.reason or values.state, values.detail)
    is_known = values.misscheduledReady is not None
    return Standing("uncovered", "NotReady", f"misscheduled: {values.detail}") if is_known else _NOT_RECORDED


def audit_coverage(reader: Reader, daemonset: Workload, span: Interval, nodes: Selector, grace: int) -> Audit:
    span = past_part(reader, span)
    auditor, filter = _Auditor(reader, daemonset, nodes, grace), Filter(workload=daemonset)
    auditor.run(span)
    observed = Observed(reader, [DAEMONSETS, COVERAGE, NODES], filter, span)
    notes = list(_notes(auditor, history_note(reader, filter, span), nodes, grace))
    if (horizon := reader.horizon(PLACEMENTS.name)) > max(span.start, history_start(reader, filter)):
        notes.append(f"Placements before {format_time(horizon)} have been dropped, so that time is unknown.")
    gaps = sorted(auditor.gaps, key=attrgetter("start", "node"))
    return Audit(daemonset, span, len(auditor.names), auditor.times, gaps, auditor.waits, notes, observed)


def _notes(auditor: _Auditor, too_long: str, nodes: Selector, grace: int) -> Iterator[str]:
    if too_long:
        yield f"{too_long} The nodes before that are unknown, and are in no figure."
    if auditor.has_unrecorded:
        yield "Whether some misscheduled pods were ready is not on record, so that time is unknown."
    if nodes and not auditor.names:
        yield f"No node had the labels {format_selector(nodes)}."
    if forgiven := auditor.times["forgiven"]:
        yield (
            f"{forgiven / MINUTE:,.1f} node-minutes without the pod fell in the "
            f"first {format_duration(grace)} of new nodes, and are in no figure."
        )
