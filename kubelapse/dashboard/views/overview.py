"""Is anything wrong, since when, and why."""

import heapq
from collections import Counter
from collections.abc import Iterator, Mapping
from operator import attrgetter

from markupsafe import Markup

from kubelapse.base.words import counted, percent
from kubelapse.dashboard import cards, markup, palette, plots, sections, targets, timeline, workloads
from kubelapse.dashboard.view import View
from kubelapse.history.incidents.impact import impact, impact_over_time, time_in_incidents
from kubelapse.history.incidents.incident import Incident, IncidentRow
from kubelapse.history.incidents.incident_history import incident_rows
from kubelapse.history.rows.observed import Answer, Observed, workload_gaps
from kubelapse.history.rows.series import worst
from kubelapse.history.story.narration import latest_lines
from kubelapse.history.story.wording import last_change
from kubelapse.history.tables.selection import Selection
from kubelapse.history.workloads.census import MOST_SHOWN, census
from kubelapse.history.workloads.health import UNTROUBLED, State, Status
from kubelapse.history.workloads.health_series import health_over_time
from kubelapse.history.workloads.status import with_causes
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.fields import Dataset
from kubelapse.model.datasets.incident import INCIDENTS
from kubelapse.model.datasets.listings import STATUSES, TIMELINE
from kubelapse.model.datasets.placement import PLACEMENTS
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload, distinct_names

_DOWNLOADS: dict[str, Dataset] = {"All DaemonSets CSV": DAEMONSETS, "All scales CSV": SCALES}
_MOST_INCIDENTS = 5
_MOST_CHANGES = 10
_SPARK_POINTS = 72


def parts(view: View) -> Iterator[Markup]:
    logged = incident_rows(view.reader, view.filter, view.span)
    time_in = time_in_incidents(logged, view.moment)
    candidates = [workload for workload, _ in time_in.most_common()]
    total, found, others = census(view.reader, view.filter, view.moment, view.open_incidents, candidates)
    unmuted = view.open_incidents.where(lambda incident: not incident.values.muted)
    if not (found or unmuted):
        yield markup.joined(
            (
                sections.caveat(view, found.observed),
                sections.nothing(found.observed, *workloads.no_match(view, "workload")),
            )
        )
        if not found.observed.is_nothing:
            yield _changes(view)
        return
    unhealthy = found.where(lambda status: status.health.state not in UNTROUBLED)
    yield _verdict(view, total, unhealthy, others, unmuted)
    yield _figures(view, total, found, unmuted, logged)
    if unmuted:
        yield _incidents(view, unmuted)
    if troubled := unhealthy.where(lambda status: status.health.state is not State.UNOBSERVED):
        yield _unhealthy(view, troubled, len(troubled) + others.total())
    if found:
        yield _lanes(view, _least_healthy(found, unhealthy, time_in))
    if view.targets.has_any(view.reader, view.moment):
        yield targets.section(view, _MOST_INCIDENTS)
    yield _changes(view)


def _verdict(
    view: View, total: int, unhealthy: list[Status], others: Counter[State], unmuted: Answer[Incident]
) -> Markup:
    unobserved = [status for status in unhealthy if status.health.state is State.UNOBSERVED]
    if total and len(unobserved) == total:
        since = view.clock(max(status.row.time for status in unobserved))
        word, text = "failing", f"Nothing is being observed, since {since}"
    elif unmuted:
        counts = Counter(incident.values.severity for incident in unmuted)
        worst_one = unmuted[0].values
        word = worst_one.severity
        text = f"{counted(len(unmuted), 'open incident')}: {_tally(counts)}"
        text += f", {'the worst ' if len(unmuted) > 1 else ''}since {view.clock(worst_one.since)}"
    elif unhealthy:
        states = Counter(status.health.state for status in unhealthy) + others
        word = unhealthy[0].health.state.value
        lead = "Every open incident is muted" if view.open_incidents else "No open incident"
        text = f"{lead}, but {counted(states.total(), 'workload')} to look at: "
        text += _tally({state.value: states[state] for state in State if states[state]})
    elif not unmuted.observed.is_complete:
        word, text = "unknown", f"No trouble in {counted(total, 'workload')}, but not all is observed"
    elif view.open_incidents:
        word, text = "muted", f"No trouble but {counted(len(view.open_incidents), 'muted incident')}"
    else:
        word, text = "ok", f"All clear: {counted(total, 'workload')}, none in trouble"
    return markup.render(
        "verdict.html", state=word, text=text, caveat=sections.caveat(view, unmuted.observed)
    )


def _tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {word}" for word, count in counts.items())


def _figures(
    view: View, total: int, found: list[Status], unmuted: Answer[Incident], logged: Answer[IncidentRow]
) -> Markup:
    present = impact([(incident.cluster, incident.values) for incident in unmuted])
    blind = workload_gaps(view.reader, Filter(view.filter.clusters, view.filter.namespaces), view.span)
    history = impact_over_time(logged, view.span, blind)

    def counting(title: str, part: str, rest: str, observed: Observed) -> tuple[str, str, str, Markup]:
        count = attrgetter(part)
        highest = worst(history, view.span, _SPARK_POINTS, lambda impact: -count(impact))
        spark = markup.sparkline([impact and count(impact) for impact in highest], palette.SHORT)
        if observed.is_complete:
            return title, f"{count(present):,}", rest, spark
        if count(present):
            return title, f"{count(present):,}", "or more", spark
        return (title, "?", "not observed", spark) if observed.is_nothing else (title, "0", "known", spark)

    nodes = sum(
        {status.row.workload.cluster: status.computed.nodes for status in found if status.computed}.values()
    )
    muted = len(view.open_incidents) - len(unmuted)
    placements = Observed(view.reader, [PLACEMENTS], view.filter, view.moment)
    figures = (
        counting("Open incidents", "incidents", f"and {muted:,} muted" if muted else "", unmuted.observed),
        counting(
            "Workloads affected",
            "workloads",
            f"of {total:,}" if total >= present.workloads else "",
            unmuted.observed,
        ),
        counting("Nodes affected", "nodes", f"of {nodes:,}" if nodes else "", placements),
        _observed(view, logged.observed),
    )
    return markup.render("figures.html", figures=figures)


def _observed(view: View, observed: Observed) -> tuple[str, str, str, Markup]:
    edges = (point for gap in observed.gaps for point in ((gap.start, None), (gap.end, 1)))
    # The range can end after now, which does not end a gap.
    so_far = [point for point in edges if point[0] < observed.span.end]
    seen = worst([(view.span.start, 1), *so_far], view.span, _SPARK_POINTS, int)
    missing = 0 if observed.is_nothing else len(observed.missing)
    rest = "of range" + (f", without {counted(missing, 'resource')}" if missing else "")
    return "Observed", percent(observed.share), rest, markup.sparkline(seen, palette.NEUTRAL, 3)


def _incidents(view: View, unmuted: list[Incident]) -> Markup:
    more = (
        markup.link(view.url.to("incidents"), f"See all {len(unmuted):,}")
        if len(unmuted) > _MOST_INCIDENTS
        else None
    )
    download = view.download_link(view.at_moment(INCIDENTS, view.filter, muted="false"), "CSV")
    return markup.section(
        "Open incidents", cards.incidents(view, unmuted[:_MOST_INCIDENTS]), aside=more, links=[download]
    )


def _unhealthy(view: View, unhealthy: list[Status], count: int) -> Markup:
    shown = with_causes(view.reader, unhealthy[:MOST_SHOWN], view.moment)
    rows = (
        (
            workloads.state_badges(status),
            view.object_link(status.row.workload),
            status.health.detail,
            last_change(status.row, view.moment),
        )
        for status in shown
    )
    left_out = tuple(f"state!={state}" for state in (*UNTROUBLED, State.UNOBSERVED))
    return markup.section(
        "Needs a look",
        markup.table(("State", "Name", "Detail", "#Changed"), rows),
        aside=f"The worst {len(shown)} of {count:,}" if len(shown) < count else None,
        links=[view.download_link(Selection(STATUSES, view.filter, at=view.moment, where=left_out), "CSV")],
    )


def _least_healthy(
    found: list[Status], unhealthy: list[Status], time_in: Mapping[Workload, int]
) -> list[Workload]:
    """Those in trouble now, then those with the most time in incidents, then the latest to change."""

    def rank(status: Status) -> tuple[int, int]:
        return time_in.get(status.row.workload, 0), status.row.time

    ranked = unhealthy[:MOST_SHOWN]
    if len(ranked) < MOST_SHOWN:
        ranked += heapq.nlargest(MOST_SHOWN, found, key=rank)
    return list(dict.fromkeys(status.row.workload for status in ranked))[:MOST_SHOWN]


def _lanes(view: View, shown: list[Workload]) -> Markup:
    names = distinct_names(shown, view.has_many_clusters)
    lanes = {name: health_over_time(view.reader, workload, view.span) for workload, name in names.items()}
    chart = plots.new_chart(view)
    chart.states("", lanes, list(State))
    links = [
        view.download_link(view.over_range(dataset, view.filter), text)
        for text, dataset in _DOWNLOADS.items()
    ]
    return markup.section(
        "Least healthy workloads", plots.drawn(view, chart), aside=plots.hint(chart), links=links
    )


def _changes(view: View) -> Markup:
    changes = latest_lines(view.reader, view.filter, view.so_far, _MOST_CHANGES)
    return sections.listing(
        view,
        "Latest changes",
        changes,
        timeline.table(view, changes),
        if_none="Nothing changed in this range",
        advice="Choose a longer one.",
        download=Selection(
            TIMELINE, view.filter, *view.so_far, where=("type!=pods", "type!=incident", "type!=gap")
        ),
    )
