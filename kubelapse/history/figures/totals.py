"""Adds up each workload's time: how long it was observed, available, down or at a bound."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Flag, auto
from itertools import groupby
from operator import itemgetter, sub
from typing import Any, NamedTuple, Self

from kubelapse.base.intervals import Interval
from kubelapse.base.labels import Selector, selects
from kubelapse.history.figures.lives import down_between_lives, first_start
from kubelapse.history.figures.muted_time import Muted, MutedTime
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.history.rows.series import Series, without_repeats
from kubelapse.history.workloads.scaling import surroundings
from kubelapse.model.datasets.autoscaler import AUTOSCALERS, scale_target
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.fields import Dataset
from kubelapse.model.datasets.finding import FINDINGS
from kubelapse.model.datasets.placement import COVERAGE
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.families import family_of
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.store.arrays import Track
from kubelapse.store.bulk import RawRow
from kubelapse.store.reader import Reader

_REQUESTS = ("cpuRequest", "memoryRequest")
# The wanted and the working replicas, and then the details.
_FIELDS: dict[Dataset, tuple[str, ...]] = {
    DAEMONSETS: (
        "desiredNumberScheduled",
        "numberAvailable",
        "numberReady",
        *_REQUESTS,
        "numberMisscheduled",
    ),
    SCALES: ("specReplicas", "availableReplicas or statusReplicas", "readyReplicas", *_REQUESTS),
}
_AUTOSCALER_FIELDS = ("targetApiGroup", "targetKind", "targetName", "minReplicas", "maxReplicas")

Bounds = tuple[int, int]
# A finding's wanted, working and ready pods.
Counted = tuple[int, int | None, int | None]


class Context(NamedTuple):
    """What held for a workload beside its own row."""

    counted: Counted | None = None
    lost: int | None = None
    bounds: Bounds | None = None
    muted: Muted | None = None
    is_starting: bool | None = None


class Extra(Flag):
    """What to read besides the wanted and working replicas. The time taken grows with every column."""

    NONE = 0
    LABELS = auto()
    # Changes of the wanted replicas, and autoscalers' bounds.
    SCALING = auto()
    # Ready and misscheduled pods, and requests.
    DETAILS = auto()
    # A workload that was deleted and made again was down in between.
    LIVES = auto()
    # And so was one that is still deleted.
    ABSENCE = auto()
    # A new workload's first start costs nothing.
    STARTS = auto()
    # What a target or a report is judged by.
    VERDICT = LIVES | STARTS


@dataclass(slots=True)
class Totals:
    """Times are in ms. `unknown` is time in which it was not observed, and existed or may have."""

    observed: int = 0
    unknown: int = 0
    # With all that it wanted, and with none.
    available: int = 0
    down: int = 0
    # These five are multiplied by time. `needed` also has the nodes that a DaemonSet lost.
    wanted: int = 0
    needed: int = 0
    working: int = 0
    millicores: int = 0
    bytes: int = 0
    muted: int = 0
    # The parts of `observed`, `needed` and `working` that fell in planned work.
    planned: int = 0
    planned_needed: int = 0
    planned_working: int = 0
    with_requests: int = 0
    with_autoscaler: int = 0
    at_minimum: int = 0
    at_maximum: int = 0
    scale_changes: int = 0
    reversals: int = 0
    # The wanted, ready and misscheduled numbers that it had.
    seen: set[tuple[int, int | None, int | None]] = field(default_factory=set)
    has_existed: bool = False

    @classmethod
    def of(cls, parts: Iterable[Self]) -> Self:
        total = cls()
        for part in parts:
            for name in _SUMMED:
                setattr(total, name, getattr(total, name) + getattr(part, name))
            total.seen |= part.seen
            total.has_existed |= part.has_existed
        return total

    @property
    def capacity(self) -> float | None:
        """None if it wanted nothing while it was observed."""
        return share(self.working, self.needed) if self.needed else None

    def without_planned_work(self) -> "Totals":
        """Only what a target is judged by."""
        return Totals(
            observed=self.observed - self.planned,
            unknown=self.unknown,
            needed=self.needed - self.planned_needed,
            working=self.working - self.planned_working,
        )

    def add(self, state: RawRow, length: int, context: Context) -> None:
        _, wanted, working, *details = state
        counted, lost, bounds, muted, is_starting = context
        self.has_existed = True
        if counted and wanted is not None:
            wanted, working, _ = counted
        if wanted is None or working is None:
            self.unknown += length
            return
        working = wanted if is_starting else working
        needed = wanted + (lost or 0)
        self.observed += length
        self.available += length if working >= wanted and not lost else 0
        self.down += length if needed > 0 and not working else 0
        self.wanted += length * wanted
        self.needed += length * needed
        self.working += length * min(working, wanted)
        if muted and (muted is not Muted.SHORTAGE or working < needed):
            self.muted += length
            if muted is not Muted.INCIDENT:
                self.planned += length
                self.planned_needed += length * needed
                self.planned_working += length * min(working, wanted)
        if details:
            ready, millicores, size, *misscheduled = details
            self.seen.add((wanted, counted[2] if counted else ready, next(iter(misscheduled), None)))
            if millicores is not None:
                self.with_requests += length
                self.millicores += length * wanted * millicores
                self.bytes += length * wanted * size
        if bounds:
            self.with_autoscaler += length
            self.at_minimum += length if wanted == bounds[0] else 0
            self.at_maximum += length if wanted >= bounds[1] else 0


_SUMMED = [name for name, kind in Totals.__annotations__.items() if kind is int]


def share(part: int, whole: int) -> float:
    """A share from 0 to 1. It is rounded down, so that 1 means all of it."""
    return part * 10**6 // whole / 10**6


class Tally(NamedTuple):
    """One workload in one window. Its totals are kept by its labels, so that any selector can be applied."""

    workload: Workload
    window: Interval
    by_labels: Mapping[str, Totals]
    # When it was deleted, if it was gone at the end of the last window.
    deleted: int | None

    def totals(self, selector: Selector = ()) -> Totals:
        chosen = [
            totals for labels, totals in self.by_labels.items() if not selector or selects(selector, labels)
        ]
        return chosen[0] if len(chosen) == 1 else Totals.of(chosen)


class Tallier:
    """Ask it for windows in order of time: it remembers which way each workload was last scaled."""

    def __init__(self, reader: Reader, filter: Filter, extras: Extra) -> None:
        self._reader = reader
        self._extras = extras | Extra.LABELS if filter.selector else extras
        self._filter = replace(filter, selector=())
        # The wanted replicas, and whether the last change raised them.
        self._last: dict[Workload, tuple[int, bool | None]] = {}

    def tallies(self, windows: Sequence[Interval]) -> Iterator[Tally]:
        """For windows that follow each other, a workload at a time. The selector plays no part."""
        span = Interval(windows[0].start, windows[-1].end)
        losses, bounds = self._losses(span), self._bounds(span) if Extra.SCALING in self._extras else {}
        muted, findings = MutedTime(self._reader, self._filter, span), self._findings(span)
        for dataset, all_fields in _FIELDS.items():
            fields: tuple[str, ...] = ("labels",) if Extra.LABELS in self._extras else ()
            fields += all_fields if Extra.DETAILS in self._extras else all_fields[:2]
            history = RowHistory(self._reader, dataset, self._filter)
            deletions = history.deletions(Interval(0, span.start)) if Extra.LIVES in self._extras else ()
            had_lived = {row.workload for row in deletions}
            for track, unseen in history.tracks(fields, span):
                if track.workload.is_pod:
                    # Its time before it first failed is not on record.
                    continue
                if track.workload in had_lived and track.times[0] > span.start:
                    track, unseen = (
                        Track(track.workload, [span.start, *track.times], [None, *track.states]),
                        [],
                    )
                workload, first_seen = track.workload, track.times[0]
                own = [by_workload.get(workload, ()) for by_workload in (findings, losses, bounds)]
                starting: Series[bool] = ()
                if Extra.STARTS in self._extras and self._was_seen_made(track, unseen, span):
                    starting = list(
                        zip(first_start(track, findings.get(workload, ())), (True, None), strict=True)
                    )
                until = span.end if Extra.ABSENCE in self._extras else None
                if Extra.LIVES in self._extras and None in (track.states if until else track.states[:-1]):
                    track = down_between_lives(track, self._history_of(workload).unobserved, until)
                    # The track now has the later gaps.
                    unseen = [gap for gap in unseen if gap.start < first_seen]
                context = [(span.start, Context()), *_contexts(*own, muted.of(workload), starting)]
                for window in windows:
                    if by_labels := self._count(track, unseen, context, window):
                        yield Tally(
                            workload, window, by_labels, None if track.states[-1] else track.times[-1]
                        )

    def _history_of(self, workload: Workload) -> RowHistory:
        return RowHistory(self._reader, family_of(workload).dataset, Filter(workload=workload))

    def _was_seen_made(self, track: Track, unseen: Sequence[Interval], span: Interval) -> bool:
        first_seen = track.times[0]
        if first_seen <= span.start or any(gap.start < first_seen for gap in unseen):
            return False
        # The first list can be stamped a moment after a span that starts with it.
        return not self._history_of(track.workload).follows_gap(first_seen)

    def _count(
        self,
        track: Track,
        unseen: Sequence[Interval],
        context: Sequence[tuple[int, Context]],
        window: Interval,
    ) -> dict[str, Totals]:
        by_labels: dict[str, Totals] = defaultdict(Totals)
        first, last = (
            bisect_right(context, edge, key=itemgetter(0)) for edge in (window.start, window.end - 1)
        )
        pieces = context[first - 1 : last]
        edges = [window.start, *(time for time, _ in pieces[1:]), window.end]
        for start, end, (_, beside) in zip(edges, edges[1:], pieces, strict=False):
            for state, length in _lengths(track, start, end).items():
                if state and length:
                    by_labels[state[0]].add(state, length, beside)
        for start, end in unseen:
            if (length := min(end, window.end) - max(start, window.start)) > 0:
                labels = next(
                    (state[0] for state in track.states[bisect_left(track.times, end) :] if state), "{}"
                )
                by_labels[labels].unknown += length
        if Extra.SCALING in self._extras and family_of(track.workload).can_scale:
            self._count_changes(track, window, by_labels)
        return by_labels

    def _count_changes(self, track: Track, window: Interval, by_labels: dict[str, Totals]) -> None:
        first, last = (bisect_left(track.times, edge) for edge in window)
        states = filter(None, track.states[max(first - 1, 0) : last])
        before, was_up = self._last.get(track.workload, (None, None))
        for wanted, same in groupby(states, itemgetter(1)):
            if wanted is not None and wanted != before:
                if before is not None:
                    totals, is_up = by_labels[next(same)[0]], wanted > before
                    totals.scale_changes += 1
                    totals.reversals += was_up not in (None, is_up)
                    was_up = is_up
                before = wanted
        if before is not None:
            self._last[track.workload] = before, was_up

    def _findings(self, span: Interval) -> dict[Workload, Series[Counted]]:
        tracks = RowHistory(self._reader, FINDINGS, self._filter).tracks(("wanted", "working", "ready"), span)
        return {
            track.workload: [
                (time, (state[1], state[2], state[3]) if state else None) for time, state in _changes(track)
            ]
            for track, _ in tracks
        }

    def _losses(self, span: Interval) -> dict[Workload, Series[int]]:
        """How many nodes each DaemonSet had lost. Its counters can read 0 of 0 then."""
        tracks = RowHistory(self._reader, COVERAGE, self._filter).tracks(("lost",), span, seldom_change=True)
        return {
            track.workload: [(time, state[1] if state else 0) for time, state in _changes(track)]
            for track, _ in tracks
        }

    def _bounds(self, span: Interval) -> dict[Workload, Series[Bounds]]:
        """By the workload that it scales, an autoscaler's minimum and maximum."""
        reader, found = self._reader, defaultdict[Workload, list[tuple[Interval, Bounds]]](list)
        known = [source.resource for source in reader.sources.values()]
        for track, _ in RowHistory(reader, AUTOSCALERS, surroundings(self._filter)).tracks(
            _AUTOSCALER_FIELDS, span, seldom_change=True
        ):
            points = _changes(track)
            for (start, state), (end, _) in zip(points, [*points[1:], (span.end, None)], strict=True):
                if state and state[-1] is not None and start < end:
                    _, group, kind, name, *bounds = state
                    target = scale_target(
                        track.workload._replace(apiGroup=group, kind=kind, name=name), known
                    )
                    found[target].append((Interval(start, end), (bounds[0], bounds[1])))
        return {target: list(_tightest(own)) for target, own in found.items()}


def _tightest(stretches: Sequence[tuple[Interval, Bounds]]) -> Iterator[tuple[int, Bounds | None]]:
    """A workload can have several autoscalers at once, as while one replaces another."""
    holding: Counter[Bounds] = Counter()
    edges = (edge for (start, end), bounds in stretches for edge in ((start, bounds, 1), (end, bounds, -1)))
    for time, same in groupby(sorted(edges), itemgetter(0)):
        for _, bounds, step in same:
            holding[bounds] += step
        holding = +holding
        yield (
            time,
            (max(least for least, _ in holding), min(most for _, most in holding)) if holding else None,
        )


def totals_of(reader: Reader, workload: Workload, span: Interval) -> Totals:
    """The workload's time in the range, added up."""
    span = Interval(span.start, min(span.end, reader.now))
    tallier = Tallier(reader, Filter(workload=workload), Extra.LIVES)
    return Totals.of(tally.totals() for tally in (tallier.tallies([span]) if span.start < span.end else ()))


def _contexts(*members: Series[Any]) -> Iterator[tuple[int, Context]]:
    """From one series for each field of a context."""
    points, held = [dict(series) for series in members], Context()
    for time in sorted(set().union(*points)):
        held = Context(*(own.get(time, before) for own, before in zip(points, held, strict=True)))
        yield time, held


def _changes(track: Track) -> list[tuple[int, RawRow | None]]:
    return without_repeats(zip(track.times, track.states, strict=True))


def _lengths(track: Track, start: int, end: int) -> dict[RawRow | None, int]:
    """How long each state held. This is the one loop that sees every row, so it does as little as it can."""
    first, last = max(bisect_right(track.times, start) - 1, 0), bisect_left(track.times, end)
    lengths = defaultdict(list)
    if times := track.times[first:last]:
        times[0] = max(times[0], start)
        for state, length in zip(track.states[first:last], map(sub, [*times[1:], end], times), strict=True):
            lengths[state].append(length)
    return {state: sum(own) for state, own in lengths.items()}
