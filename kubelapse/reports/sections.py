"""The report's tables. Each shows its few worst rows, beside their figures for the period before."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import tzinfo
from heapq import nlargest
from itertools import islice
from typing import NamedTuple

from kubelapse.base.intervals import total_length
from kubelapse.base.times import DAY, MINUTE, SECOND, format_duration, format_minutes, to_datetime
from kubelapse.base.words import counted, listed, percent, shortened
from kubelapse.history.figures.failed_jobs import FailedJob
from kubelapse.history.figures.review import Period, Review
from kubelapse.history.figures.targets import STANDINGS, attainment_in_words, standing_of
from kubelapse.history.figures.totals import Totals
from kubelapse.history.incidents.incident import Incident
from kubelapse.incidents.wording import cause_in_brief, worst_hit_first
from kubelapse.model.causes.change_sentences import describe_rollout
from kubelapse.model.datasets.incident import SEVERITY_RANK, Severity
from kubelapse.model.datasets.listings import Attainment
from kubelapse.model.datasets.rollout import Outcome
from kubelapse.model.families import DAEMONSET_FAMILY, SCALABLE_FAMILY, Family, family_of
from kubelapse.model.tones import Tone
from kubelapse.model.workload import Workload, distinct_names

UNKNOWN = "unknown"

_MOST_ROWS = 5
# An autoscaler flaps if it reverses this often in a day, and at least this often in all.
_FLAPS = 4
# The shares of its observed time from which it sits at a bound.
_AT_MAXIMUM, _AT_MINIMUM = 0.05, 0.95
_TONES = {False: Tone.BROKEN, None: Tone.NEUTRAL, True: Tone.WORKING}
_OUTCOMES: dict[str, str] = {
    Outcome.ROLLED_BACK: "rolled back",
    Outcome.COMPLETE: "stuck, then finished",
    Outcome.SUPERSEDED: "stuck, then replaced",
    Outcome.DELETED: "stuck, then deleted",
}


class Line(NamedTuple):
    name: str
    note: str
    now: str
    before: str
    # The lengths of its two bars, in any unit that the section's lines share.
    bars: tuple[float, float] = (0, 0)
    tone: Tone = Tone.SHORT


class Section(NamedTuple):
    title: str
    lead: str
    # What the bars and the figures measure.
    bar_title: str
    figure_title: str
    lines: Sequence[Line]
    more: int


def least_noted(period: Period) -> int:
    """A shortage below this length is only the time that pods take to start."""
    return min(MINUTE, max(total_length([period.span]) // 1000 // SECOND, 1) * SECOND)


def _loss(totals: Totals | None) -> float:
    return 0 if not totals or (capacity := totals.capacity) is None else 1 - capacity


def _length(time: int) -> str:
    return format_minutes(time / MINUTE)


class Sections:
    def __init__(self, review: Review, zone: tzinfo) -> None:
        self._review, self._zone = review, zone
        self._now, self._before = review.period, review.before
        self._earlier = review.before.workloads if review.can_compare else {}
        about = [
            *self._now.workloads,
            *(rollout.workload for rollout in self._now.failed_rollouts),
            *(self._now.failed_jobs or ()),
            *(workload for incident in self._now.incidents for workload in incident.values.affected),
            *self._now.ignored,
        ]
        self._plain_names = distinct_names(about, len(review.clusters) > 1)
        self._names = self._plain_names | {
            workload: f"{self._plain_names[workload]} (ignored)" for workload in self._now.ignored
        }

    def __iter__(self) -> Iterator[Section]:
        if self._now.totals.observed:
            yield from (self._causes(), self._targets())
            yield self._shortages(
                SCALABLE_FAMILY, "Least available workloads", "fell short", ("Capacity lost", "Capacity")
            )
            yield self._shortages(
                DAEMONSET_FAMILY, "Agents' coverage", "lacked a pod", ("Node-time lacking", "Covered")
            )
            yield from (self._rollouts(), self._autoscalers())
        if self._now.failed_jobs is not None:
            yield self._jobs(self._now.failed_jobs)
        if self._now.ignored:
            yield self._ignored()

    def _section(
        self, title: str, lead: str, titles: tuple[str, str], lines: Iterable[Line], count: int
    ) -> Section:
        return Section(title, lead, *titles, list(islice(lines, _MOST_ROWS)), max(count - _MOST_ROWS, 0))

    def _compared(self, count: Callable[[Period], int]) -> str:
        return f"Before: {format(count(self._before), ',') if self._review.can_compare else UNKNOWN}."

    def _none(self, words: str) -> str:
        return f"{words}." if self._now.observed.is_complete else f"{words}, as far as was observed."

    def _causes(self) -> Section:
        now, before = (defaultdict[str, list[Incident]](list) for _ in range(2))
        for period, groups in ((self._now, now), (self._before, before)):
            for incident in period.incidents:
                groups[cause_in_brief(incident.values)].append(incident)

        def figure(group: Sequence[Incident], period: Period) -> tuple[int, str]:
            length = total_length(span for incident in group for span in period.times_seen[incident])
            if period is self._before and not self._review.can_compare:
                return 0, UNKNOWN
            return length, f"{len(group):,}, for {format_duration(length)}" if group else "none"

        lines = []
        for cause in sorted({*now, *(before if self._review.can_compare else ())}):
            length, text = figure(now[cause], self._now)
            earlier_length, earlier_text = figure(before[cause], self._before)
            worst_first = sorted(now[cause], key=lambda incident: SEVERITY_RANK[incident.values.severity])
            names = (
                self._names[workload] for _, _, values in worst_first for workload in worst_hit_first(values)
            )
            hit = listed(dict.fromkeys(names), 2, keep_order=True)
            is_critical = any(values.severity == Severity.CRITICAL for _, _, values in now[cause])
            tone = Tone.BROKEN if is_critical else Tone.SHORT
            lines.append(Line(cause, hit, text, earlier_text, (length, earlier_length), tone))
        lines.sort(
            key=lambda line: (line.tone is not Tone.BROKEN, not now[line.name], -line.bars[0], -line.bars[1])
        )
        count, still = (
            len(self._now.incidents),
            sum(not incident.values.clearSince for incident in self._now.incidents),
        )
        ending = f"{still:,} still open at the end" if still else "over by the end"
        lead = f"{counted(count, 'incident')}, {ending}." if count else self._none("None")
        lead += " " + self._compared(lambda period: len(period.incidents))
        # Causes that only the period before had fill any room that is left.
        causes = sum(map(bool, now.values()))
        return self._section("Incidents by cause", lead, ("Time open", "Incidents"), lines, causes)

    def _targets(self) -> Section:
        found = self._review.attainments
        imperfect = [attainment for attainment in found if not attainment.met or attainment.high < 1]
        shown = (attainment.about for attainment in imperfect[:_MOST_ROWS] if self._review.can_compare)
        earlier = {
            (attainment.name, attainment.about): attainment for attainment in self._before.judge(shown)
        }

        def spent(attainment: Attainment | None) -> float:
            return min((1 - attainment.high) / max(1 - attainment.target, 1e-6), 3) if attainment else 0

        def figure(attainment: Attainment | None, with_note: bool) -> str:
            if attainment is None:
                return UNKNOWN
            words = attainment_in_words(attainment)
            return f"{words.standing}: {words.figure}" + (
                f" ({words.note})" if with_note and words.note else ""
            )

        lines = [
            Line(
                self._names[attainment.about],
                f"{attainment.name}: {percent(attainment.target, 4)}",
                figure(attainment, with_note=True),
                figure(before, with_note=False),
                (spent(attainment), spent(before)),
                _TONES[attainment.met],
            )
            for attainment in imperfect[:_MOST_ROWS]
            for before in [earlier.get((attainment.name, attainment.about))]
        ]
        counts = Counter(standing_of(attainment.met, attainment.deleted) for attainment in found)
        lead = ", ".join(f"{counts[words]:,} {words}" for words in STANDINGS if counts[words])
        lead = f"Over this period, {lead}." if found else "None is set for these workloads."
        return self._section("Targets", lead, ("Allowed loss used", "Capacity"), lines, len(imperfect))

    def _by_loss(self, workloads: Mapping[Workload, Totals]) -> list[Line]:
        def figure(totals: Totals | None) -> str:
            return UNKNOWN if not totals or totals.capacity is None else percent(totals.capacity, 3)

        return [
            Line(
                self._names[workload],
                f"short for {_length(totals.observed - totals.available)}"
                + (f", down for {_length(totals.down)}" if totals.down else ""),
                figure(totals),
                figure(before),
                (_loss(totals), _loss(before)),
                Tone.BROKEN if totals.down else Tone.SHORT,
            )
            for workload, totals in nlargest(_MOST_ROWS, workloads.items(), key=lambda own: _loss(own[1]))
            for before in [self._earlier.get(workload)]
        ]

    def _shortages(self, family: Family, title: str, words: str, titles: tuple[str, str]) -> Section:
        least = least_noted(self._now)
        count = sum(family_of(workload) is family for workload in self._now.workloads)

        def short(period: Period) -> dict[Workload, Totals]:
            return {
                workload: totals
                for workload, totals in period.workloads.items()
                if totals.observed - totals.available >= least and family_of(workload) is family
            }

        found, words = short(self._now), f"{words} for {format_duration(least)} or more"
        lead = f"{len(found):,} of {count:,} {words}." if found else self._none(f"None {words}")
        lead += " " + self._compared(lambda period: len(short(period)))
        if gone := [
            self._names[workload]
            for workload in self._now.deleted
            if family_of(workload) is family and workload in self._names
        ]:
            lead += f" Deleted, and in no figure from then on: {listed(gone, 3)}."
        return self._section(title, lead, titles, self._by_loss(found), len(found))

    def _rollouts(self) -> Section:
        failed, earlier = (
            self._now.failed_rollouts,
            [rollout.workload for rollout in self._before.failed_rollouts],
        )
        lines = [
            Line(
                self._names[workload],
                f"{to_datetime(time, self._zone):%b %d %H:%M}: {shortened(describe_rollout(values), 200)}",
                _OUTCOMES.get(values.outcome, "still stuck"),
                f"{earlier.count(workload):,} failed" if self._review.can_compare else UNKNOWN,
            )
            for workload, time, values in reversed(failed)
        ]
        lead = f"{len(failed):,} got stuck or were rolled back." if failed else self._none("None failed")
        lead = f"{self._now.rollouts_begun:,} began. {lead} "
        lead += self._compared(lambda period: len(period.failed_rollouts))
        return self._section("Rollouts that failed", lead, ("", "Outcome"), lines, len(failed))

    def _jobs(self, found: Mapping[Workload, FailedJob]) -> Section:
        earlier = self._before.failed_jobs if self._review.can_compare else None

        def figure(job: FailedJob | None) -> str:
            if job and not job.finished:
                return "none ended"
            return f"{job.failed:,} of {counted(job.finished, 'run')} failed" if job else "no trouble"

        lines = (
            Line(
                self._names[workload],
                shortened(job.why, 200),
                figure(job),
                UNKNOWN if earlier is None else figure(earlier.get(workload)),
            )
            for workload, job in found.items()
        )
        lead = f"{len(found):,} did." if found else self._none("None did")
        lead += f" Before: {UNKNOWN if earlier is None else format(len(earlier), ',')}."
        return self._section("Jobs that failed or were late", lead, ("", "Runs"), lines, len(found))

    def _ignored(self) -> Section:
        found, earlier = self._now.ignored, self._before.ignored
        before = "nothing" if self._review.can_compare else UNKNOWN
        lines = (
            Line(self._plain_names[workload], "", words, earlier.get(workload, before))
            for workload, words in found.items()
        )
        lead = f"{len(found):,} had kubelapse/ignore at the end. They still count in every figure."
        return self._section("Ignored workloads", lead, ("", "Never raises"), lines, len(found))

    def _autoscalers(self) -> Section:
        ranked = sorted(
            (*habit, workload)
            for workload, totals in self._now.workloads.items()
            if (habit := _habit(totals))
        )
        lines = []
        for _, _, words, workload in ranked:
            before = self._earlier.get(workload)
            habit = _habit(before) if before else None
            known = before and before.with_autoscaler
            lines.append(
                Line(self._names[workload], "", words, habit[2] if habit else "neither" if known else UNKNOWN)
            )
        count = sum(totals.with_autoscaler > 0 for totals in self._now.workloads.values())
        lead = (
            self._none(f"{len(lines):,} of {count:,} did")
            if count
            else self._none("No workload had an autoscaler")
        )
        lead += " " + (
            (self._compared(lambda period: sum(bool(_habit(own)) for own in period.workloads.values())))
            if count
            else ""
        )
        return self._section(
            "Autoscalers that flap or sit at a bound", lead, ("", "What it did"), lines, len(lines)
        )


def _habit(totals: Totals) -> tuple[int, float, str] | None:
    """How to rank what is notable about a workload's autoscaler, and that in words."""
    if not (time := totals.with_autoscaler):
        return None
    at_maximum, at_minimum, reversals = totals.at_maximum, totals.at_minimum, totals.reversals
    found = [
        (rank, -size, words)
        for rank, (size, least, words) in enumerate(
            (
                (at_maximum / time, _AT_MAXIMUM, f"at its maximum for {_length(at_maximum)}"),
                (reversals, _FLAPS * max(time / DAY, 1), f"reversed {reversals:,} times"),
                (at_minimum / time, _AT_MINIMUM, f"at its minimum for {_length(at_minimum)}"),
            )
        )
        if size >= least
    ]
    return (*found[0][:2], "; ".join(words for _, _, words in found)) if found else None
