"""Is anything wrong, since when, and why."""

import heapq
from collections import Counter
from collections.abc import Mapping
from operator import attrgetter

from markupsafe import Markup

from kubelapse.dashboard import cards, html, palette, plots, workloads
from kubelapse.dashboard.view import View
from kubelapse.history.health import State
from kubelapse.history.impact import IncidentImpact, impact, impact_over_time, time_in_incidents
from kubelapse.history.incidents import Incident
from kubelapse.history.series import Series, worst
from kubelapse.history.status import Status
from kubelapse.history.wording import last_change
from kubelapse.model.datasets import WORKLOAD_DATASETS
from kubelapse.model.intervals import Interval
from kubelapse.model.rows import Filter
from kubelapse.model.words import counted
from kubelapse.model.workload import Workload

_FINE = (State.OK, State.IDLE, State.UPDATING)
_MOST_INCIDENTS = 5
_MOST_WORKLOADS = 8
_MOST_CHANGES = 10
_SPARK_POINTS = 72


def draw(view: View) -> None:
    found = view.querier.statuses(view.only, view.moment, view.open_incidents)
    if not found:
        html.show(workloads.no_match(view, "workload"))
        return
    unhealthy = [status for status in found if status.health.state not in _FINE]
    unmuted = [incident for incident in view.open_incidents if not incident.values.muted]
    gaps = view.querier.workload_gaps(Filter(view.only.clusters, view.only.namespaces), view.span)
    logged = view.querier.incident_rows(view.only, view.span)
    html.show(
        _verdict(view, found, unhealthy, unmuted),
        _figures(view, found, unmuted, impact_over_time(logged, view.span, gaps), gaps),
        _incidents(view, unmuted),
        _unhealthy(view, [status for status in unhealthy if status.health.state is not State.UNOBSERVED]),
    )
    _timeline(view, _least_healthy(found, unhealthy, time_in_incidents(logged, view.moment)))
    html.show(_changes(view))


def _verdict(view: View, found: list[Status], unhealthy: list[Status], unmuted: list[Incident]) -> Markup:
    unobserved = [status for status in unhealthy if status.health.state is State.UNOBSERVED]
    if len(unobserved) == len(found):
        since = view.clock(max(status.row.time for status in unobserved))
        word, text = "failing", f"Nothing is being observed, since {since}"
    elif unmuted:
        counts = Counter(incident.values.severity for incident in unmuted)
        worst_one = unmuted[0].values
        word = worst_one.severity
        text = f"{counted(len(unmuted), 'open incident')}: {_tally(counts)}"
        text += f", {'the worst ' * (len(unmuted) > 1)}since {view.clock(worst_one.since)}"
    elif unhealthy:
        states = Counter(status.health.state.value for status in unhealthy)
        word, text = (
            unhealthy[0].health.state.value,
            f"No open incident, but {counted(len(unhealthy), 'workload')} to look at: {_tally(states)}",
        )
    else:
        word, text = "ok", f"All clear: {counted(len(found), 'workload')}, none in trouble"
    return html.render("verdict.html", state=word, text=text)


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {word}" for word, count in counts.items())


def _figures(
    view: View,
    found: list[Status],
    unmuted: list[Incident],
    history: Series[IncidentImpact],
    gaps: list[Interval],
) -> Markup:
    present = impact([(incident.cluster, incident.values) for incident in unmuted])

    def counting(title: str, part: str, rest: str) -> tuple[str, str, str, Markup]:
        count = attrgetter(part)
        highest = worst(history, view.span, _SPARK_POINTS, lambda total: -count(total))
        spark = html.sparkline([total and count(total) for total in highest], palette.SHORT)
        return title, f"{count(present):,}", rest, spark

    nodes = sum(
        {status.row.workload.cluster: status.computed.nodes for status in found if status.computed}.values()
    )
    length = min(view.span.end, view.querier.now) - view.span.start
    missed = sum(max(min(gap.end, view.querier.now) - gap.start, 0) for gap in gaps)
    seen = worst(
        [(time, None if total is None else 1) for time, total in history], view.span, _SPARK_POINTS, int
    )
    muted = len(view.open_incidents) - len(unmuted)
    figures = (
        counting("Open incidents", "incidents", f"and {muted:,} muted" if muted else ""),
        counting("Workloads affected", "workloads", f"of {len(found):,}"),
        counting("Nodes affected", "nodes", f"of {nodes:,}" if nodes else ""),
        (
            "Observed",
            workloads.percent(1 - missed / max(length, 1)),
            "of range",
            html.sparkline(seen, palette.NEUTRAL, 3),
        ),
    )
    return html.render("figures.html", figures=figures)


def _incidents(view: View, unmuted: list[Incident]) -> Markup | None:
    if not unmuted:
        return None
    more = (
        html.link(view.url.to("incidents"), f"See all {len(unmuted):,}")
        if len(unmuted) > _MOST_INCIDENTS
        else None
    )
    return html.section("Open incidents", cards.incidents(view, unmuted[:_MOST_INCIDENTS]), aside=more)


def _unhealthy(view: View, unhealthy: list[Status]) -> Markup | None:
    shown = [view.querier.with_nodes(status, view.moment) for status in unhealthy[:_MOST_WORKLOADS]]
    rows = (
        (
            html.badge(health.state),
            view.workload_link(row.workload),
            health.detail,
            last_change(row, view.moment),
        )
        for row, health, *_ in shown
    )
    aside = f"The worst {len(shown)} of {len(unhealthy):,}" if len(shown) < len(unhealthy) else None
    return (
        html.section("Needs a look", html.table(("State", "Name", "Detail", "#Changed"), rows), aside=aside)
        if shown
        else None
    )


def _least_healthy(
    found: list[Status], unhealthy: list[Status], time_in: Mapping[Workload, int]
) -> list[Workload]:
    """Those in trouble now, then those with the most time in incidents, then the latest to change."""

    def rank(status: Status) -> tuple[int, int]:
        return time_in.get(status.row.workload, 0), status.row.time

    ranked = unhealthy[:_MOST_WORKLOADS]
    if len(ranked) < _MOST_WORKLOADS:
        ranked += heapq.nlargest(_MOST_WORKLOADS, found, key=rank)
    return list(dict.fromkeys(status.row.workload for status in ranked))[:_MOST_WORKLOADS]


def _timeline(view: View, shown: list[Workload]) -> None:
    lanes: dict[str, Series[str]] = {}
    for workload in shown:
        label = f"{workload.cluster}: {workload.path}" if view.has_many_clusters else workload.path
        label += f" ({workload.kind})" * (label in lanes)
        lanes[label] = view.querier.health_over_time(workload, view.span)
    chart = plots.new_chart(view)
    chart.states("", lanes, [state.value for state in State])
    downloads: plots.Downloads = {
        f"{name} CSV": (dataset, view.only)
        for name, dataset in zip(("DaemonSets", "Scale"), WORKLOAD_DATASETS, strict=True)
    }
    plots.show(view, chart, "Least healthy workloads", (), downloads)


def _changes(view: View) -> Markup:
    changes = view.querier.latest_changes(
        view.only, Interval(view.span.start, view.moment + 1), _MOST_CHANGES
    )
    if not changes:
        return html.section(
            "Latest changes", html.empty("Nothing changed in this range", "Choose a longer one.")
        )
    rows = (
        (
            view.time_link(time),
            view.object_link(about),
            words,
        )
        for time, about, words in changes
    )
    return html.section("Latest changes", html.table(("Time", "Name", "Change"), rows))
