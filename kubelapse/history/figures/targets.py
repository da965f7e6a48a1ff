"""How each workload stands against the targets in the settings, or against its own."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from kubelapse.base.intervals import Interval
from kubelapse.base.labels import Selector, selects
from kubelapse.base.times import format_duration
from kubelapse.base.words import joined, percent
from kubelapse.config.targets import Target
from kubelapse.history.figures.own_targets import OWN_TARGET, OwnTargets
from kubelapse.history.figures.rollups import tallies_over
from kubelapse.history.figures.tallier import Extra
from kubelapse.history.figures.totals import Tally, Totals, share
from kubelapse.history.rows.observed import Answer, Observed
from kubelapse.model.access import Access
from kubelapse.model.datasets.listings import Attainment
from kubelapse.model.families import REPLICATED_DATASETS
from kubelapse.model.rows import Filter
from kubelapse.store.reader import Reader

# An answer serves again until it is this many times as old as it took to work out.
_REUSE = 20
# Worst first.
STANDINGS = ("missed", "not proven", "met", "deleted")

# Each with the labels that its workload had in the window.
_Found = list[tuple[Attainment, tuple[str, ...]]]


class Targets:
    """One for each process. It remembers answers, since a month of many workloads takes seconds to add up."""

    def __init__(self, configured: Sequence[Target] | Callable[[], Sequence[Target]] = ()) -> None:
        """A function gives them where the settings can be edited."""
        self._configured = configured
        # By the access, the target and whether it is for the present: until when it serves, its moment,
        # and the teams' own targets that it went by.
        self._kept: dict[tuple[Access, Target, bool], tuple[float, int, object, _Found]] = {}

    @property
    def configured(self) -> Sequence[Target]:
        return self._configured() if callable(self._configured) else self._configured

    def has_any(self, reader: Reader, moment: int) -> bool:
        return bool(self.configured or self._own(reader, moment))

    def _own(self, reader: Reader, moment: int) -> OwnTargets:
        longest = max(target.window for target in (*self.configured, OWN_TARGET))
        return OwnTargets(reader, Interval(moment - longest, moment + 1))

    def attainments(self, reader: Reader, filter: Filter, moment: int) -> Answer[Attainment]:
        """Over each target's window up to the moment, worst first."""
        filter, own = reader.resolved(filter), self._own(reader, moment)
        targets = own.beside(self.configured)
        ranked = worst_first(
            found
            for target in targets
            for found, labels in (
                _over_window(reader, target, own, filter, moment)
                if filter.workload
                else self._of_all(reader, target, own, moment)
            )
            if filter.allows(found.about)
            and (not filter.selector or any(selects(filter.selector, label) for label in labels))
        )
        longest = max((target.window for target in targets), default=1)
        return Answer(
            ranked, Observed(reader, REPLICATED_DATASETS, filter, Interval(moment - longest, moment))
        )

    def _of_all(self, reader: Reader, target: Target, own: OwnTargets, moment: int) -> _Found:
        started, is_present = time.monotonic(), moment == reader.now
        expires, known_at, went_by, found = self._kept.get(
            (reader.access, target, is_present), (0, 0, {}, [])
        )
        if started >= expires or not (is_present or known_at == moment) or went_by != own.latest:
            filter = own.filter if target is OWN_TARGET else target.filter
            found = _over_window(reader, target, own, filter, moment)
            self._kept = {key: kept for key, kept in list(self._kept.items()) if kept[0] > started}
            self._kept[reader.access, target, is_present] = (
                started + _REUSE * (time.monotonic() - started),
                moment,
                own.latest,
                found,
            )
        return found


def _over_window(reader: Reader, target: Target, own: OwnTargets, filter: Filter, end: int) -> _Found:
    chosen = reader.resolved(target.filter)
    span = Interval(end - target.window, end)
    tallies = list(tallies_over(reader, replace(filter, search=""), span, Extra.LABELS))
    labels = {tally.workload: tuple(tally.by_labels) for tally in tallies}
    return [(found, labels[found.about]) for found in judged(target, own, chosen, tallies)]


def worst_first(found: Iterable[Attainment]) -> list[Attainment]:
    return sorted(
        found,
        key=lambda attainment: (
            STANDINGS.index(standing_of(attainment.met, attainment.deleted)),
            attainment.high - attainment.target,
            attainment.name,
            attainment.about,
        ),
    )


def judged(
    general: Target, own: OwnTargets, filter: Filter, tallies: Iterable[Tally], selector: Selector = ()
) -> Iterator[Attainment]:
    """The attainment of each workload that the target is about. `filter` is the target's filter, resolved."""
    whole_selector = (*general.selector, *selector)
    for tally in tallies:
        workload, target = tally.workload, own.applied(general, tally)
        if not target:
            continue
        if filter.allows(workload) and (totals := tally.totals(whole_selector)).has_existed:
            length = tally.window.end - tally.window.start
            low, high, met = standing = _standing(totals, length, target, tally.deleted)
            capacity = totals.capacity
            without_planned = capacity, *standing
            if totals.planned:
                rest = totals.without_planned_work()
                without_planned = (
                    rest.capacity,
                    *_standing(rest, length - totals.planned, target, tally.deleted),
                )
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
                capacity,
                next(left),
                next(left),
                workload.cluster,
                workload.apiGroup,
                workload.kind,
                tally.window.start,
                tally.window.end,
                *without_planned,
                tally.deleted,
            )


def _standing(
    totals: Totals, length: int, target: Target, deleted: int | None
) -> tuple[float, float, bool | None]:
    low, high = _bounds(totals, max(length, totals.observed + totals.unknown, 1))
    return low, high, False if high < target.share else True if low >= target.share and not deleted else None


def _bounds(totals: Totals, length: int) -> tuple[float, float]:
    """Its losses as a share of the whole window, in all of which it is taken to have wanted its average."""
    if not totals.needed:
        return share(length - totals.unknown, length), 1.0
    whole, lost = totals.needed * length, (totals.needed - totals.working) * totals.observed
    return share(whole - lost - totals.needed * totals.unknown, whole), share(whole - lost, whole)


def standing_of(met: bool | None, deleted: int | None) -> str:
    return "missed" if met is False else "deleted" if deleted else "met" if met else "not proven"


class AttainmentWords(NamedTuple):
    standing: str
    figure: str
    wanted: str
    budget: str
    # What else bears on the verdict. Mostly empty.
    note: str


def attainment_in_words(found: Attainment) -> AttainmentWords:
    standing = standing_of(found.met, found.deleted)
    without = found.attainedWithoutPlanned, found.lowWithoutPlanned, found.highWithoutPlanned
    note = joined(
        "; ",
        f"{percent(found.low, 3)} to {percent(found.high, 3)} with the time that was not observed"
        if standing == "not proven"
        else "",
        f"without planned work: {_figure(*without)}, {standing_of(found.metWithoutPlanned, found.deleted)}"
        if (found.low, found.high) != without[1:]
        else "",
        f"{percent(found.attained, 3)} in its short life so far"
        if found.attained is not None and found.attained < min(found.low, found.target)
        else "",
        "since deleted" if found.deleted and standing != "deleted" else "",
    )
    wanted = f"{percent(found.target, 4)} over {format_duration(found.end - found.start)}"
    return AttainmentWords(
        standing, _figure(found.attained, found.low, found.high), wanted, _budget(found), note
    )


def _figure(attained: float | None, low: float, high: float) -> str:
    if attained is None:
        return "unknown" if low < high else "none wanted"
    # A young workload is judged by the whole window, and its figure must not contradict that.
    return percent(max(attained, low), 3)


def _budget(found: Attainment) -> str:
    if found.budgetLeftLow is None or found.budgetLeftHigh is None:
        return "none allowed"
    if found.budgetLeftHigh < 0:
        return "overspent"
    least, most = percent(found.budgetLeftLow, 0), percent(found.budgetLeftHigh, 0)
    return most if least == most else f"at least {least}" if found.budgetLeftLow >= 0 else f"at most {most}"
