"""Totals over a long range: stored rollups for its whole days, and rows only for what is left at its ends.

A rollup is only what `Tallier` once answered. Without one, the same answer takes longer.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from itertools import compress

from kubelapse.base.intervals import Interval
from kubelapse.base.times import DAY, HOUR
from kubelapse.history.collecting import history_start
from kubelapse.history.figures.tallier import INPUTS, Extra, Tallier
from kubelapse.history.figures.totals import Tally, Totals, Turns
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.families import REPLICATED_DATASETS
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.store.arrays import Life
from kubelapse.store.bulk import RawRow
from kubelapse.store.reader import Reader
from kubelapse.store.rollups import Rollup, numbers_of, put_rollup, read_rollup, rolled_up, texts_of

# Each starts at a multiple of its length, so a quarter takes about ten.
_LENGTHS = (DAY, 4 * DAY, 16 * DAY)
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
        yield from _Joined(reader, own, span, extras).tallies()


def _pruned_until(reader: Reader) -> int:
    return max(reader.horizon(dataset.name) for dataset in INPUTS)


def _lives(reader: Reader, filter: Filter, span: Interval) -> list[Life]:
    histories = (RowHistory(reader, dataset, filter) for dataset in REPLICATED_DATASETS)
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


class _Joined:
    """Joins one cluster's tallies of windows that follow each other."""

    def __init__(self, reader: Reader, filter: Filter, span: Interval, extras: Extra) -> None:
        self._reader, self._filter, self._span, self._extras = reader, filter, span, extras
        self._parts: dict[tuple[Workload, str], list[RawRow]] = defaultdict(list)
        self._texts: dict[int | None, str | None] = {}
        self._turns: dict[Workload, Turns] = {}
        self._reversals: Counter[tuple[Workload, str]] = Counter()
        # Their windows cannot be added up, so they are read whole.
        self._apart: set[Workload] = set()

    def tallies(self) -> Iterator[Tally]:
        reader, span, [cluster] = self._reader, self._span, self._filter.clusters
        usable = Interval(
            max(span.start, _pruned_until(reader) + 1), min(span.end, reader.clusters[cluster].sealed)
        )
        if not (chain := _chain(rolled_up(reader.store, cluster), usable)):
            yield from self._from_rows(self._filter, span)
            return
        lives = _lives(reader, self._filter, span)
        workloads, self._apart = {life.id: life.workload for life in lives}, _remade(lives)
        # To the window that starts with it, a new workload looks like an old one.
        edges = {edge for window in chain for edge in window}
        self._apart.update(life.workload for life in lives if life.added in edges)
        self._add_rows(Interval(span.start, chain[0].start))
        for window in chain:
            if rollup := read_rollup(reader.store, cluster, window):
                self._add_rollup(rollup, workloads)
            else:
                self._add_rows(window)
        self._add_rows(Interval(chain[-1].end, span.end))
        yield from self._sums({life.workload: life.deleted for life in lives})
        yield from self._of_those_apart()

    def _from_rows(self, filter: Filter, span: Interval) -> Iterator[Tally]:
        return Tallier(self._reader, filter, self._extras).tallies([span])

    def _add_rows(self, window: Interval) -> None:
        is_first, is_last = window.start == self._span.start, window.end == self._span.end
        for tally in self._from_rows(self._filter, window) if window.start < window.end else ():
            if (tally.reaches_back and not is_first) or (tally.reaches_on and not is_last):
                self._apart.add(tally.workload)
            for labels, totals in tally.by_labels.items():
                self._parts[tally.workload, labels].append(totals.numbers)
            if tally.turns:
                self._add_turns(tally.workload, tally.turns)

    def _add_rollup(self, rollup: Rollup, workloads: Mapping[int, Workload]) -> None:
        """It has all of the cluster's objects. Those that are not among `workloads` are passed over."""
        texts = self._texts
        if Extra.LABELS in self._extras:
            own = compress(rollup.labels, map(workloads.__contains__, rollup.objects))
            texts |= texts_of(self._reader.store, set(own) - texts.keys())
        for number, labels, totals in zip(rollup.objects, rollup.labels, rollup.totals, strict=True):
            if workload := workloads.get(number):
                self._parts[workload, texts.get(labels) or "{}"].append(totals)
        for number, (first_is_up, last_is_up, labels) in rollup.turns.items():
            if workload := workloads.get(number):
                self._add_turns(workload, Turns(first_is_up, last_is_up, texts.get(labels) or "{}"))
        self._apart.update(workloads[number] for number in rollup.apart if number in workloads)

    def _add_turns(self, workload: Workload, turns: Turns) -> None:
        if before := self._turns.get(workload):
            self._reversals[workload, turns.labels] += before.last_is_up != turns.first_is_up
        self._turns[workload] = before._replace(last_is_up=turns.last_is_up) if before else turns

    def _sums(self, deleted: Mapping[Workload, int | None]) -> Iterator[Tally]:
        by_workload: dict[Workload, dict[str, Totals]] = defaultdict(dict)
        for (workload, labels), parts in self._parts.items():
            by_workload[workload][labels] = Totals.of_numbers(parts)
        for (workload, labels), count in self._reversals.items():
            by_workload[workload][labels].reversals += count
        for workload, by_labels in by_workload.items():
            if workload not in self._apart:
                yield Tally(workload, self._span, by_labels, deleted[workload], self._turns.get(workload))

    def _of_those_apart(self) -> Iterator[Tally]:
        if not (apart := self._apart):
            return
        filter, namespaces = self._filter, {workload.namespace for workload in apart}
        if len(apart) <= _MOST_NAMES and "" not in namespaces:
            filter = replace(filter, namespaces=tuple(namespaces), names=tuple({one.name for one in apart}))
        yield from (tally for tally in self._from_rows(filter, self._span) if tally.workload in apart)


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
    for tally in sorted(tallies, key=lambda tally: ids[tally.workload]):
        for labels, totals in tally.by_labels.items():
            rollup.objects.append(ids[tally.workload])
            rollup.labels.append(numbers.get(labels))
            rollup.totals.append(totals.numbers)
        if turns := tally.turns:
            rollup.turns[ids[tally.workload]] = turns.first_is_up, turns.last_is_up, numbers.get(turns.labels)
    apart = _remade(lives) | {tally.workload for tally in tallies if tally.reaches_back or tally.reaches_on}
    rollup.apart = [life.id for life in lives if life.workload in apart]
    put_rollup(reader.store, cluster, span, rollup)
