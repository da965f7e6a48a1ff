"""How each workload stands against the targets in the settings."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from kubelapse.base.intervals import Interval
from kubelapse.base.labels import Selector, selects
from kubelapse.base.times import format_duration
from kubelapse.base.words import percent
from kubelapse.config.targets import Target
from kubelapse.history.figures.totals import Extra, Tallier, Tally, Totals, share
from kubelapse.history.rows.observed import Answer, Observed
from kubelapse.model.access import Access
from kubelapse.model.datasets.listings import Attainment
from kubelapse.model.families import WORKLOAD_DATASETS
from kubelapse.model.rows import Filter
from kubelapse.store.reader import Reader

# An answer serves again until it is this many times as old as it took to work out.
_REUSE = 20
# Worst first.
STANDINGS = {False: "missed", None: "not proven", True: "met"}
COLUMNS = ("State", "Wanted", "Attained", "Low to high", "Budget left", "Without planned work")

# Each with the labels that its workload had in the window.
_Found = list[tuple[Attainment, tuple[str, ...]]]


class Targets:
    """One for each process. It remembers answers, since a month of many workloads takes seconds to add up."""

    def __init__(self, configured: Sequence[Target] | Callable[[], Sequence[Target]] = ()) -> None:
        """A function gives them where the settings can be edited."""
        self._configured = configured
        # By the access, the target and whether it is for the present: until when it serves, and its moment.
        self._kept: dict[tuple[Access, Target, bool], tuple[float, int, _Found]] = {}

    @property
    def configured(self) -> Sequence[Target]:
        return self._configured() if callable(self._configured) else self._configured

    def attainments(self, reader: Reader, filter: Filter, moment: int) -> Answer[Attainment]:
        """Over each target's window up to the moment, worst first."""
        filter = reader.resolved(filter)
        ranked = worst_first(
            found
            for target in self.configured
            for found, labels in (
                _over_window(reader, target, filter, moment)
                if filter.workload
                else self._of_all(reader, target, moment)
            )
            if filter.allows(found.about)
            and (not filter.selector or any(selects(filter.selector, label) for label in labels))
        )
        longest = max((target.window for target in self.configured), default=1)
        return Answer(ranked, Observed(reader, WORKLOAD_DATASETS, filter, Interval(moment - longest, moment)))

    def _of_all(self, reader: Reader, target: Target, moment: int) -> _Found:
        started, is_present = time.monotonic(), moment == reader.now
        expires, known_at, found = self._kept.get((reader.access, target, is_present), (0, None, []))
        if started >= expires or not (is_present or known_at == moment):
            found = _over_window(reader, target, target.filter, moment)
            self._kept[reader.access, target, is_present] = (
                started + _REUSE * (time.monotonic() - started),
                moment,
                found,
            )
        return found


def _over_window(reader: Reader, target: Target, filter: Filter, end: int) -> _Found:
    chosen = reader.resolved(target.filter)
    tallies = Tallier(reader, replace(filter, search=""), Extra.LABELS).tallies(
        [Interval(end - target.window, end)]
    )
    return [(found, tuple(tally.by_labels)) for tally in tallies for found in judged(target, chosen, [tally])]


def worst_first(found: Iterable[Attainment]) -> list[Attainment]:
    return sorted(
        found,
        key=lambda attainment: (
            list(STANDINGS).index(attainment.met),
            attainment.high - attainment.target,
            attainment.name,
            attainment.about,
        ),
    )


def judged(
    target: Target, filter: Filter, tallies: Iterable[Tally], selector: Selector = ()
) -> Iterator[Attainment]:
    """The attainment of each workload that the target is about. `filter` is the target's filter, resolved."""
    for tally in tallies:
        workload = tally.workload
        if filter.allows(workload) and (totals := tally.totals((*target.selector, *selector))).has_existed:
            low, high, met = _standing(totals, target)
            unplanned = totals.without_planned_work()
            left = (
                round((bound - target.share) / (1 - target.share), 4) if target.share < 1 else None
                for bound in (low, high)
            )
            yield Attainment(
                target.name,
                workload.path,
                target.share,
                low,
                high,
                met,
                totals.capacity,
                next(left),
                next(left),
                workload.cluster,
                workload.apiGroup,
                workload.kind,
                tally.window.start,
                tally.window.end,
                unplanned.capacity,
                *_standing(unplanned, target),
            )


def _standing(totals: Totals, target: Target) -> tuple[float, float, bool | None]:
    low, high = _bounds(totals)
    return low, high, True if low >= target.share else False if high < target.share else None


def _bounds(totals: Totals) -> tuple[float, float]:
    """While it was not observed, it is taken to have wanted as many replicas as it did on average."""
    if not totals.needed:
        return (0.0 if totals.unknown else 1.0), 1.0
    working, unknown = totals.working * totals.observed, totals.needed * totals.unknown
    whole = totals.needed * totals.observed + unknown
    return share(working, whole), share(working + unknown, whole)


def has_planned_work(found: Attainment) -> bool:
    return (found.low, found.high) != (found.lowWithoutPlanned, found.highWithoutPlanned)


def attainment_in_words(found: Attainment) -> tuple[str, ...]:
    """One for each of `COLUMNS`."""
    attained = (
        percent(found.attained, 3)
        if found.attained is not None
        else "unknown"
        if found.low < found.high
        else "none wanted"
    )
    bounds = dict.fromkeys(percent(bound, 3) for bound in (found.low, found.high))
    left = dict.fromkeys(
        "none allowed" if budget is None else "overspent" if budget < 0 else percent(budget, 0)
        for budget in (found.budgetLeftLow, found.budgetLeftHigh)
    )
    wanted = f"{percent(found.target, 4)} over {format_duration(found.end - found.start)}"
    unplanned = dict.fromkeys(
        percent(bound, 3) for bound in (found.lowWithoutPlanned, found.highWithoutPlanned)
    )
    without = (
        f"{' to '.join(unplanned)}, {STANDINGS[found.metWithoutPlanned]}"
        if has_planned_work(found)
        else "the same"
    )
    return STANDINGS[found.met], wanted, attained, " to ".join(bounds), " to ".join(left), without
