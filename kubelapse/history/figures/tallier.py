"""Adds up each workload's time from its rows."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import Flag, auto
from itertools import groupby
from operator import itemgetter
from typing import Any

from msgspec import Struct

from kubelapse.base.intervals import Interval
from kubelapse.history.figures.lives import down_between_lives, first_start, may_still_start
from kubelapse.history.figures.muted_time import MutedTime
from kubelapse.history.figures.totals import Bounds, Context, Counted, Tally, Totals, Turns
from kubelapse.history.rows.row_history import FIRST_LIST, RowHistory
from kubelapse.history.rows.series import Series, without_repeats
from kubelapse.history.rows.tracks import TrackHistory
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

_PLAIN = Context()
INPUTS: tuple[Dataset, ...] = (*_FIELDS, FINDINGS, COVERAGE, AUTOSCALERS)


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


class _Life(Struct, gc=False):
    """A workload's track as it is to be counted."""

    track: Track
    # The gaps that ended with its first sight.
    unseen: Sequence[Interval]
    starting: Series[bool] = ()
    reaches_back: bool = False
    reaches_on: bool = False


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
            counts_changes = Extra.SCALING in self._extras and dataset is SCALES
            history = TrackHistory(self._reader, dataset, self._filter)
            deletions = history.deletions(Interval(0, span.start)) if Extra.LIVES in self._extras else ()
            had_lived = {row.workload for row in deletions}
            for track, unseen in history.tracks(fields, span):
                if (workload := track.workload).is_pod:
                    # Its time before it first failed is not on record.
                    continue
                found, life = findings.get(workload, ()), _Life(track, unseen)
                if track.times[0] > span.start or None in track.states:
                    life = self._life(track, unseen, span, workload in had_lived, found)
                beside = (
                    found,
                    losses.get(workload, ()),
                    bounds.get(workload, ()),
                    muted.of(workload),
                    life.starting,
                )
                context = [(span.start, _PLAIN), *_contexts(*beside)] if any(beside) else []
                deleted = None if life.track.states[-1] else life.track.times[-1]
                for window in windows:
                    by_labels = _count(life, context, window)
                    turns = self._count_changes(life.track, window, by_labels) if counts_changes else None
                    if by_labels:
                        yield Tally(
                            workload, window, by_labels, deleted, turns, life.reaches_back, life.reaches_on
                        )

    def _life(
        self, track: Track, unseen: list[Interval], span: Interval, had_lived: bool, findings: Series[Counted]
    ) -> _Life:
        """Of a workload that was made or deleted in the span."""
        workload, made = track.workload, track.times[0]
        reaches_back = made > span.start and (
            had_lived or made <= span.start + FIRST_LIST or any(gap.start <= span.start for gap in unseen)
        )
        if had_lived and made > span.start:
            track, unseen = Track(workload, [span.start, *track.times], [None, *track.states]), []
        first_seen, starting = track.times[0], list[tuple[int, bool | None]]()
        if Extra.STARTS in self._extras and self._was_seen_made(track, unseen, span):
            starting = list(zip(first_start(track, findings), (True, None), strict=True))
        until = span.end if Extra.ABSENCE in self._extras else None
        if Extra.LIVES in self._extras and None in (track.states if until else track.states[:-1]):
            track = down_between_lives(track, self._history_of(workload).unobserved, until)
            # The track now has the later gaps.
            unseen = [gap for gap in unseen if gap.start < first_seen]
        return _Life(
            track, unseen, starting, reaches_back, bool(starting) and may_still_start(made, span.end)
        )

    def _history_of(self, workload: Workload) -> RowHistory:
        return RowHistory(self._reader, family_of(workload).dataset, Filter(workload=workload))

    def _was_seen_made(self, track: Track, unseen: Sequence[Interval], span: Interval) -> bool:
        first_seen = track.times[0]
        if first_seen <= span.start or any(gap.start < first_seen for gap in unseen):
            return False
        # The first list can be stamped a moment after a span that starts with it.
        return not self._history_of(track.workload).follows_gap(first_seen)

    def _count_changes(self, track: Track, window: Interval, by_labels: dict[str, Totals]) -> Turns | None:
        first, last = bisect_left(track.times, window.start), bisect_left(track.times, window.end)
        states = filter(None, track.states[max(first - 1, 0) : last])
        (before, was_up), turns = self._last.get(track.workload, (None, None)), None
        for wanted, same in groupby(states, itemgetter(1)):
            if wanted is not None and wanted != before:
                if before is not None:
                    labels, is_up = next(same)[0], wanted > before
                    by_labels[labels].scale_changes += 1
                    by_labels[labels].reversals += was_up not in (None, is_up)
                    turns = (
                        Turns(turns.first_is_up, is_up, turns.labels)
                        if turns
                        else Turns(is_up, is_up, labels)
                    )
                    was_up = is_up
                before = wanted
        if before is not None:
            self._last[track.workload] = before, was_up
        return turns

    def _findings(self, span: Interval) -> dict[Workload, Series[Counted]]:
        tracks = TrackHistory(self._reader, FINDINGS, self._filter).tracks(
            ("wanted", "working", "ready"), span
        )
        return {
            track.workload: [
                (time, (state[1], state[2], state[3]) if state else None) for time, state in _changes(track)
            ]
            for track, _ in tracks
        }

    def _losses(self, span: Interval) -> dict[Workload, Series[int]]:
        """How many nodes each DaemonSet had lost. Its counters can read 0 of 0 then."""
        tracks = TrackHistory(self._reader, COVERAGE, self._filter).tracks(
            ("lost",), span, seldom_change=True
        )
        return {
            track.workload: [(time, state[1] if state else 0) for time, state in _changes(track)]
            for track, _ in tracks
            if any(state and state[1] for state in track.states)
        }

    def _bounds(self, span: Interval) -> dict[Workload, Series[Bounds]]:
        """By the workload that it scales, an autoscaler's minimum and maximum."""
        reader, found = self._reader, defaultdict[Workload, list[tuple[Interval, Bounds]]](list)
        known = [source.resource for source in reader.sources.values()]
        for track, _ in TrackHistory(reader, AUTOSCALERS, surroundings(self._filter)).tracks(
            _AUTOSCALER_FIELDS, span, seldom_change=True
        ):
            points = _changes(track)
            for (start, state), (end, _) in zip(points, [*points[1:], (span.end, None)], strict=True):
                if state and state[-1] is not None and start < end:
                    _, group, kind, name, *bounds = state
                    target = scale_target(Workload(*track.workload[:2], group, kind, name), known)
                    found[target].append((Interval(start, end), (bounds[0], bounds[1])))
        return {target: list(_tightest(own)) for target, own in found.items()}


def _count(life: _Life, context: Sequence[tuple[int, Context]], window: Interval) -> dict[str, Totals]:
    by_labels: dict[str, Totals] = defaultdict(Totals)
    track = life.track
    for start, end, beside in _pieces(context, window) if context else ((*window, _PLAIN),):
        for state, length in _lengths(track, start, end).items():
            if state and length:
                by_labels[state[0]].add(state, length, beside)
    for start, end in life.unseen:
        if (length := min(end, window.end) - max(start, window.start)) > 0:
            labels = next(
                (state[0] for state in track.states[bisect_left(track.times, end) :] if state), "{}"
            )
            by_labels[labels].unknown += length
    return by_labels


def _pieces(context: Sequence[tuple[int, Context]], window: Interval) -> Iterator[tuple[int, int, Context]]:
    """The parts of the window in which one context held."""
    first, last = (bisect_right(context, edge, key=itemgetter(0)) for edge in (window.start, window.end - 1))
    start, held = window.start, context[first - 1][1]
    for time, following in context[first:last]:
        if following != held:
            yield start, time, held
            start, held = time, following
    yield start, window.end, held


def _tightest(stretches: Sequence[tuple[Interval, Bounds]]) -> Iterator[tuple[int, Bounds | None]]:
    """A workload can have several autoscalers at once, as while one replaces another."""
    if len(stretches) == 1:
        [((start, end), bounds)] = stretches
        yield from ((start, bounds), (end, None))
        return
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
    points = ((time, place, value) for place, series in enumerate(members) for time, value in series)
    held: list[Any] = list(_PLAIN)
    for time, same in groupby(sorted(points, key=itemgetter(0)), itemgetter(0)):
        for _, place, value in same:
            held[place] = value
        yield time, Context(*held)


def _changes(track: Track) -> list[tuple[int, RawRow | None]]:
    return without_repeats(zip(track.times, track.states, strict=True))


def _lengths(track: Track, start: int, end: int) -> dict[RawRow | None, int]:
    """How long each state held. This is the one loop that sees every row, so it does as little as it can."""
    first, last = max(bisect_right(track.times, start) - 1, 0), bisect_left(track.times, end)
    lengths: dict[RawRow | None, int] = defaultdict(int)
    if times := track.times[first:last]:
        since = max(times[0], start)
        for state, until in zip(track.states[first:last], (*times[1:], end), strict=True):
            lengths[state] += until - since
            since = until
    return lengths
