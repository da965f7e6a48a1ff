"""Is anything wrong, since when, and why."""

import heapq
from collections import Counter
from collections.abc import Mapping
from operator import attrgetter

from markupsafe import Markup

from kubelapse.analysis.health import State
from kubelapse.dashboard import cards, html, palette, plots, workloads
from kubelapse.dashboard.view import View
from kubelapse.history.changes import latest_changes
from kubelapse.history.incidents import Incident, IncidentTimeline
from kubelapse.history.series import Series, worst
from kubelapse.history.status import Status, states_over_time, statuses, with_nodes
from kubelapse.history.timeline import Timeline
from kubelapse.history.toll import Toll, time_in_incidents, toll, toll_over_time
from kubelapse.history.wording import last_change
from kubelapse.model.datasets import WORKLOAD_DATASETS
from kubelapse.model.incident import Subject
from kubelapse.model.rows import Filter, Span, Workload
from kubelapse.model.words import counted

_FINE = (State.OK, State.IDLE, State.UPDATING)
_MOST_INCIDENTS = 5
_MOST_WORKLOADS = 8
_MOST_CHANGES = 10
_SPARK_POINTS = 72


def draw(view: View) -> None:
    found = statuses(view.reader, view.moment, view.only, view.open_incidents)
    if not found:
        html.show(workloads.no_match(view, "workload"))
        return
    troubled = [status for status in found if status.health.state not in _FINE]
    loud = [one for one in view.open_incidents if not one.values.muted]
    gaps = Timeline(
        view.reader, WORKLOAD_DATASETS[0], Filter(view.only.clusters, view.only.namespaces)
    ).unobserved(*view.span)
    logged = list(IncidentTimeline(view.reader, view.only).rows(*view.span))
    html.show(
        _verdict(view, found, troubled, loud),
        _figures(view, found, loud, toll_over_time(logged, view.span, gaps), gaps),
        _incidents(view, loud),
        _troubled(view, [one for one in troubled if one.health.state is not State.UNOBSERVED]),
    )
    _timeline(view, _least_healthy(found, troubled, time_in_incidents(logged, view.moment)))
    html.show(_changes(view))


def _verdict(view: View, found: list[Status], troubled: list[Status], loud: list[Incident]) -> Markup:
    unobserved = [one for one in troubled if one.health.state is State.UNOBSERVED]
    if len(unobserved) == len(found):
        since = view.clock(max(one.row.time for one in unobserved))
        word, text = "failing", f"Nothing is being observed, since {since}"
    elif loud:
        counts = Counter(one.values.severity for one in loud)
        worst_one = loud[0].values
        word = worst_one.severity
        text = f"{counted(len(loud), 'open incident')}: {_tally(counts)}"
        text += f", {'the worst ' * (len(loud) > 1)}since {view.clock(worst_one.since)}"
    elif troubled:
        states = Counter(one.health.state.value for one in troubled)
        word, text = (
            troubled[0].health.state.value,
            f"No open incident, but {counted(len(troubled), 'workload')} to look at: {_tally(states)}",
        )
    else:
        word, text = "ok", f"All clear: {counted(len(found), 'workload')}, none in trouble"
    look = palette.LOOKS[word]
    return html.tag(
        "div", html.tag("i", look.glyph), html.tag("h1", text), class_="verdict", style=f"--c:{look.color}"
    )


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {word}" for word, count in counts.items())


def _figures(
    view: View,
    found: list[Status],
    loud: list[Incident],
    history: Series[Toll],
    gaps: list[Span],
) -> Markup:
    def figure(title: str, value: str, rest: str, spark: Markup) -> Markup:
        return html.tag(
            "div",
            html.tag("div", html.dim(title)),
            html.tag("strong", value),
            html.dim(rest),
            spark,
            class_="figure",
        )

    present = toll([(one.cluster, one.values) for one in loud])

    def counting(title: str, part: str, rest: str) -> Markup:
        count = attrgetter(part)
        highest = worst(history, view.span, _SPARK_POINTS, lambda its: -count(its))
        spark = html.sparkline([its and count(its) for its in highest], palette.SHORT)
        return figure(title, f"{count(present):,}", rest, spark)

    nodes = sum({one.row.workload.cluster: one.computed.nodes for one in found if one.computed}.values())
    length = min(view.span.end, view.reader.now) - view.span.start
    missed = sum(max(min(gap.end, view.reader.now) - gap.start, 0) for gap in gaps)
    seen = worst([(time, None if its is None else 1) for time, its in history], view.span, _SPARK_POINTS, int)
    muted = len(view.open_incidents) - len(loud)
    return html.tag(
        "div",
        counting("Open incidents", "incidents", f"and {muted:,} muted" if muted else ""),
        counting("Workloads affected", "workloads", f"of {len(found):,}"),
        counting("Nodes affected", "nodes", f"of {nodes:,}" if nodes else ""),
        figure(
            "Observed",
            workloads.percent(1 - missed / max(length, 1)),
            "of range",
            html.sparkline(seen, palette.NEUTRAL, 3),
        ),
        class_="figures",
    )


def _incidents(view: View, loud: list[Incident]) -> Markup | None:
    if not loud:
        return None
    more = (
        html.link(view.place.to("incidents"), f"See all {len(loud):,}")
        if len(loud) > _MOST_INCIDENTS
        else None
    )
    return html.section("Open incidents", cards.incidents(view, loud[:_MOST_INCIDENTS]), aside=more)


def _troubled(view: View, troubled: list[Status]) -> Markup | None:
    shown = [with_nodes(view.reader, one, view.moment) for one in troubled[:_MOST_WORKLOADS]]
    rows = (
        (
            html.badge(health.state),
            view.workload_link(row.workload),
            health.detail,
            last_change(row, view.moment),
        )
        for row, health, *_ in shown
    )
    aside = f"The worst {len(shown)} of {len(troubled):,}" if len(shown) < len(troubled) else None
    return (
        html.section("Needs a look", html.table(("State", "Name", "Detail", "#Changed"), rows), aside=aside)
        if shown
        else None
    )


def _least_healthy(
    found: list[Status], troubled: list[Status], time_in: Mapping[tuple[str, Subject], int]
) -> list[Workload]:
    """Those in trouble now, then those with the most time in incidents, then the latest to change."""

    def rank(status: Status) -> tuple[int, int]:
        return time_in.get((status.row.workload.cluster, status.row.workload.subject), 0), status.row.time

    ranked = troubled[:_MOST_WORKLOADS]
    if len(ranked) < _MOST_WORKLOADS:
        ranked += heapq.nlargest(_MOST_WORKLOADS, found, key=rank)
    return list(dict.fromkeys(one.row.workload for one in ranked))[:_MOST_WORKLOADS]


def _timeline(view: View, shown: list[Workload]) -> None:
    lanes: dict[str, Series[str]] = {}
    for workload in shown:
        label = f"{workload.cluster}: {workload.path}" if view.has_many_clusters else workload.path
        label += f" ({workload.kind})" * (label in lanes)
        lanes[label] = states_over_time(view.reader, workload, view.span)
    chart = plots.new_chart(view)
    chart.states("", lanes, [state.value for state in State])
    downloads = {
        f"{name} CSV": (one, view.only)
        for name, one in zip(("DaemonSets", "Scale"), WORKLOAD_DATASETS, strict=True)
    }
    plots.show(view, chart, "Least healthy workloads", (), downloads)


def _changes(view: View) -> Markup:
    changes = latest_changes(view.reader, Span(view.span.start, view.moment + 1), view.only, _MOST_CHANGES)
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
