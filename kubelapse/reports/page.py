"""The report as one HTML page. The same review always gives the same bytes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import tzinfo
from itertools import pairwise
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from kubelapse.base.intervals import Interval, total_length, united
from kubelapse.base.times import DAY, format_duration, to_datetime
from kubelapse.base.words import counted, joined, listed, percent, printable
from kubelapse.history.figures.review import Period, Review
from kubelapse.model.datasets.incident import Severity
from kubelapse.model.tones import Tone
from kubelapse.reports.sections import UNKNOWN, Sections, least_noted

_TEMPLATES = Environment(
    loader=PackageLoader("kubelapse.reports"),
    autoescape=True,
    # Escaping leaves control characters and direction marks as they are.
    finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_COLUMNS = 14


class Column(NamedTuple):
    """One stretch of time in the chart: for how long an incident was open, and a critical one."""

    troubled: int
    critical: int
    is_observed: bool


class ReportPage:
    def __init__(self, review: Review, zone: tzinfo, name: str = "") -> None:
        self._review = review
        self._zone = zone
        self._title = f"Workload report: {name}" if name else "Workload report"

    @property
    def subject(self) -> str:
        return f"{self._title}, {self._dates(self._review.period.span)}. {self.verdict[1]}"

    @property
    def verdict(self) -> tuple[Tone, str]:
        period = self._review.period
        if not period.totals.observed:
            if period.observed.is_complete and not period.workloads:
                return Tone.NEUTRAL, "There was no workload to report on. Check the filters."
            return Tone.NEUTRAL, "Unknown: no workload was observed in this period."
        critical = sum(values.severity == Severity.CRITICAL for _, _, values in period.incidents)
        missed = len({attainment.about for attainment in self._review.attainments if attainment.met is False})
        troubles = (
            f"{counted(missed, 'workload')} missed a target" if missed else "",
            counted(critical, "critical incident") if critical else "",
        )
        if any(troubles):
            return Tone.BROKEN, f"Needs attention: {joined(' and ', *troubles)}."
        caveat = "" if period.observed.is_complete else ", as far as was observed"
        if period.incidents:
            return Tone.SHORT, f"{counted(len(period.incidents), 'incident')}, none critical{caveat}."
        return Tone.NEUTRAL if caveat else Tone.WORKING, f"No incident{caveat}."

    def html(self) -> str:
        review = self._review
        periods = review.before, review.period
        least = least_noted(review.period)
        charts = [list(_columns(period)) for period in periods]
        return _TEMPLATES.get_template("report.html").render(
            title=self._title,
            dates=[self._dates(period.span) for period in periods],
            zone=self._zone,
            scope=joined("; ", listed(review.clusters), str(replace(review.filter, clusters=()))),
            verdict=self.verdict,
            caveats=list(self._caveats()),
            figures=[
                (title, now, before)
                for (title, before), (_, now) in zip(
                    _figures(review.before, least, review.can_compare),
                    _figures(review.period, least, bool(review.period.totals.observed)),
                    strict=True,
                )
            ],
            charts=charts,
            highest=max(column.troubled for chart in charts for column in chart),
            column_length=format_duration(total_length([review.period.span]) // len(charts[1])),
            duration=format_duration,
            sections=list(Sections(review, self._zone)),
        )

    def _dates(self, span: Interval) -> str:
        start, end = (to_datetime(moment, self._zone) for moment in span)
        return f"{start:%b %d %H:%M} to {end:%b %d %H:%M, %Y}"

    def _caveats(self) -> Iterator[str]:
        review = self._review
        if said := joined(" ", review.history_note, str(review.period.observed)):
            yield f"{said} The figures count only observed time."
        if not review.can_compare:
            yield "Less than half of the period before was observed, so there is nothing to compare with."
        elif not (before := review.before.observed).is_complete:
            share = percent(review.before.observed_share)
            yield f"Of the period before, {share} was observed. {before.missing_in_words}".strip()


def _figures(period: Period, least: int, is_known: bool) -> Sequence[tuple[str, str]]:
    totals, down = (
        period.totals,
        sum(own.down >= least for own in period.workloads.values()),
    )
    seen = sum(own.observed > 0 for own in period.workloads.values())
    figures = {
        "Capacity delivered": "none wanted" if totals.capacity is None else percent(totals.capacity, 3),
        "Incidents": f"{len(period.incidents):,}",
        f"Down for {format_duration(least)} or more": f"{down:,} of {seen:,}",
    }
    return [
        *((title, text if is_known else UNKNOWN) for title, text in figures.items()),
        (
            "Time observed",
            percent(period.observed_share)
            + (", in part" if period.observed.missing and totals.observed else ""),
        ),
    ]


def _columns(period: Period) -> Iterator[Column]:
    start, length = period.span.start, total_length([period.span])
    days = round(length / DAY)
    count = days if 7 <= days <= 31 else min(_COLUMNS, length)
    lasted = [
        (span, incident.values.severity)
        for incident in period.incidents
        for span in period.times_seen[incident]
    ]
    troubled = united((span for span, _ in lasted), period.span)
    critical = united((span for span, severity in lasted if severity == Severity.CRITICAL), period.span)
    for left, right in pairwise(start + length * edge // count for edge in range(count + 1)):
        troubled_time, critical_time, blind = (
            sum(max(min(interval.end, right) - max(interval.start, left), 0) for interval in spans)
            for spans in (troubled, critical, period.observed.gaps)
        )
        yield Column(troubled_time, critical_time, not blind)
