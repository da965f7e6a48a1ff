"""Totals over a long range: stored rollups for its whole days, and rows only for what is left at its ends.

A rollup is only what `Tallier` once answered. Without one, the same answer takes longer.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace
from itertools import compress

from kubelapse.base.intervals import Interval
from kubelapse.base.times import DAY, HOUR
from kubelapse.history.collecting import history_start
from kubelapse.history.figures.packed_totals import packed, unpacked
from kubelapse.history.figures.tallier import INPUTS, Extra, Tallier
from kubelapse.history.figures.totals import Tally, Totals, Turns
from kubelapse.history.rows.tracks import TrackHistory
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.families import REPLICATED_DATASETS
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.store.arrays import Life
from kubelapse.store.reader import Reader
from kubelapse.store.rollups import Rollup, numbers_of, put_rollup, read_rollup, rolled_up, texts_of

# Each starts at a multiple of its length, so a quarter of a year takes about seven.
_LENGTHS = tuple(days * DAY for days in (1, 2, 4, 8, 16, 32))
# A gap that is noticed late reaches back, by a few minutes at most.
_FINAL_AFTER = HOUR
_MOST_NAMES = 1000
_STORED = Extra.SCALING | Extra.LABELS


def tallies_over(reader: Reader, filter: Filter, span: Interval, extras: Extra) -> Iterator[Tally]:
    """What `Tallier` gives for a verdict. Of the other extras, it can have scaling and labels."""
    assert extras in _STORED
    extras |= Extra.VERDICT | (Extra.LABELS if filter.selector else Extra.NONE)
    if filter.workload:
        yield from Tallier(reader, filter, extras).tallies([span])
        return
    for cluster in sorted(reader.clusters.keys() & (filter.clusters or reader.clusters)):
        own = replace(filter, clusters=(cluster,), selector=())
        yield from _of_cluster(reader, own, span, extras)


def _pruned_until(reader: Reader) -> int:
    return max(reader.horizon(dataset.name) for dataset in INPUTS)


def _lives(reader: Reader, filter: Filter, span: Interval) -> list[Life]:
    histories = (TrackHistory(reader, dataset, filter) for dataset in REPLICATED_DATASETS)
    return [life for history in histories for life in history.lives(span)]


def _remade(lives: Sequence[Life]) -> set[Workload]:
    return {workload for workload, count in Counter(life.workload for life in lives).items() if count > 1}


def _chain(stored: Set[Interval], span: Interval) -> list[Interval]:
    """The fewest that follow each other, from the earliest in the span on."""
    # Of those that start together, the longest is put in last.
    longest = {own.start: own for own in sorted(stored) if span.start <= own.start and own.end <= span.end}
    found, reached = [], min(longest, default=None)
    while reached in longest:
        found.append(longest[reached])
        reached = found[-1].end
    return found


def _of_cluster(reader: Reader, filter: Filter, span: Interval, extras: Extra) -> Iterator[Tally]:
    def from_rows(filter: Filter, window: Interval) -> Iterable[Tally]:
        return Tallier(reader, filter, extras).tallies([window]) if window.start < window.end else ()

    [cluster] = filter.clusters
    usable = Interval(
        max(span.start, _pruned_until(reader) + 1), min(span.end, reader.clusters[cluster].sealed)
    )
    if not (chain := _chain(rolled_up(reader.store, cluster), usable)):
        yield from from_rows(filter, span)
        return
    sums = _Sums(reader, span, _lives(reader, filter, span), Extra.LABELS in extras)
    sums.add_tallies(from_rows(filter, Interval(span.start, chain[0].start)))
    sums.set_apart_those_made_at({edge for window in chain for edge in window})
    for window in chain:
        if rollup := read_rollup(reader.store, cluster, window):
            sums.add_rollup(rollup)
        else:
            sums.add_tallies(from_rows(filter, window))
    sums.add_tallies(from_rows(filter, Interval(chain[-1].end, span.end)))
    yield from sums.tallies(usable.end)
    if apart := sums.apart:
        namespaces = {workload.namespace for workload in apart}
        if len(apart) <= _MOST_NAMES and "" not in namespaces:
            filter = replace(filter, namespaces=tuple(namespaces), names=tuple({one.name for one in apart}))
        yield from (tally for tally in from_rows(filter, span) if tally.workload in apart)


class _Sums:
    """Adds up one cluster's windows, which must come in order of time."""

    def __init__(self, reader: Reader, span: Interval, lives: Sequence[Life], has_labels: bool) -> None:
        self._store, self._span, self._has_labels = reader.store, span, has_labels
        self._lives = {life.id: life for life in lives}
        self._ids = {life.workload: life.id for life in lives}
        self._texts: dict[int | None, str | None] = {}
        # These are by object id, and the first and last also by labels.
        self._packed: dict[tuple[int, str], int] = defaultdict(int)
        self._turns: dict[int, Turns] = {}
        self._reversals: Counter[tuple[int, str]] = Counter()
        # Their windows do not add up to the whole, so they must be read whole.
        self.apart = _remade(lives)

    def set_apart_those_made_at(self, edges: Set[int]) -> None:
        """To the window that starts with it, a new workload looks like an old one."""
        self.apart.update(life.workload for life in self._lives.values() if life.added in edges)

    def add_tallies(self, tallies: Iterable[Tally]) -> None:
        for tally in tallies:
            workload, (start, end), number = tally.workload, tally.window, self._ids[tally.workload]
            if (tally.reaches_back and start > self._span.start) or (
                tally.reaches_on and end < self._span.end
            ):
                self.apart.add(workload)
            for labels, totals in tally.by_labels.items():
                if (own := packed(totals)) is not None:
                    self._packed[number, labels] += own
                else:
                    self.apart.add(workload)
            if tally.turns:
                self._add_turns(number, tally.turns)

    def add_rollup(self, rollup: Rollup) -> None:
        """It has all of the cluster's objects. Those that are not among the lives are passed over."""
        lives, texts, sums = self._lives, self._texts, self._packed
        if self._has_labels:
            own = compress(rollup.labels, map(lives.__contains__, rollup.objects))
            texts |= texts_of(self._store, set(own) - texts.keys())
        for number, labels, totals in zip(rollup.objects, rollup.labels, rollup.totals, strict=True):
            if number in lives:
                sums[number, texts.get(labels) or "{}"] += int.from_bytes(totals)
        for number, (first_is_up, last_is_up, labels) in rollup.turns.items():
            if number in lives:
                self._add_turns(number, Turns(first_is_up, last_is_up, texts.get(labels) or "{}"))
        self.apart.update(lives[number].workload for number in rollup.apart if number in lives)

    def _add_turns(self, number: int, turns: Turns) -> None:
        if before := self._turns.get(number):
            self._reversals[number, turns.labels] += before.last_is_up != turns.first_is_up
            turns = Turns(before.first_is_up, turns.last_is_up, before.labels)
        self._turns[number] = turns

    def tallies(self, sealed: int) -> Iterator[Tally]:
        """Of those that are not apart. `sealed` is the end of the span, or of what is known of it."""
        found: dict[int, dict[str, Totals]] = defaultdict(dict)
        for (number, labels), total in self._packed.items():
            totals = found[number][labels] = unpacked(total)
            totals.reversals += self._reversals.get((number, labels), 0)
        for number, life in self._lives.items():
            if number in found and life.workload not in self.apart:
                deleted = life.deleted if life.deleted and life.deleted < sealed else None
                yield Tally(life.workload, self._span, found[number], deleted, self._turns.get(number))


def due_rollups(reader: Reader) -> Iterator[tuple[str, Interval]]:
    """The clusters and times that are final and have none. Each comes after those that it is made from."""
    for name, cluster in reader.clusters.items():
        # The first list is in none, since each of its workloads would be apart.
        start = max(history_start(reader, Filter((name,))) + _FINAL_AFTER, _pruned_until(reader) + 1)
        stored, end = rolled_up(reader.store, name), cluster.sealed - _FINAL_AFTER
        for length in _LENGTHS:
            spans = (
                Interval(at, at + length) for at in range(start + -start % length, end - length + 1, length)
            )
            yield from ((name, span) for span in spans if span not in stored)


def roll_up(reader: Reader, cluster: str, span: Interval) -> None:
    assert reader.access == FULL_ACCESS
    filter, rollup = Filter((cluster,)), Rollup()
    tallies, lives = list(tallies_over(reader, filter, span, _STORED)), _lives(reader, filter, span)
    numbers = numbers_of(reader.store, cluster, {labels for tally in tallies for labels in tally.by_labels})
    ids = {life.workload: life.id for life in lives}
    apart = _remade(lives) | {tally.workload for tally in tallies if tally.reaches_back or tally.reaches_on}
    for tally in sorted(tallies, key=lambda tally: ids[tally.workload]):
        for labels, totals in tally.by_labels.items():
            if (own := packed(totals)) is not None:
                rollup.objects.append(ids[tally.workload])
                rollup.labels.append(numbers.get(labels))
                rollup.totals.append(own.to_bytes((own.bit_length() + 7) // 8))
            else:
                apart.add(tally.workload)
        if turns := tally.turns:
            rollup.turns[ids[tally.workload]] = turns.first_is_up, turns.last_is_up, numbers.get(turns.labels)
    rollup.apart = [life.id for life in lives if life.workload in apart]
    put_rollup(reader.store, cluster, span, rollup)
