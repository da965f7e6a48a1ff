"""One node: its DaemonSets at the chosen moment, and its own history."""

from collections.abc import Sequence
from dataclasses import replace

from markupsafe import Markup

from kubelapse.dashboard import cards, html, plots, workloads
from kubelapse.dashboard.listing import page_of
from kubelapse.dashboard.view import View
from kubelapse.history.changes import Described, node_story
from kubelapse.history.incidents import IncidentTimeline
from kubelapse.history.node_states import condition, placements_on
from kubelapse.history.series import series_of
from kubelapse.history.timeline import Timeline
from kubelapse.model.fields import from_json
from kubelapse.model.node import NODES, NodeValues
from kubelapse.model.placement import PLACEMENTS, UNOBSERVED, WORST_FIRST, PlacementValues
from kubelapse.model.rows import Filter, Row

_MOST_DAEMONSETS = 30
_MOST_CHANGES = 1000


def draw(view: View) -> None:
    name, reader = view.place.get("node"), view.reader
    sources = Timeline(reader, NODES, Filter(view.place.all("in"))).sources
    cluster = next((source.cluster for source in sources if reader.knows(source, "", name)), None)
    if cluster is None:
        html.show(workloads.unknown(view, name, "node"))
        return
    only = Filter((cluster,), node=name)
    own = Timeline(reader, NODES, only)
    current = next(iter(own.state_at(view.moment)), None)
    placed = sorted(
        placements_on(reader, cluster, name, view.moment, only),
        key=lambda row: WORST_FIRST.index(_state(row)),
    )
    incidents = IncidentTimeline(reader, only).open_at(view.moment)
    html.show(
        html.tag(
            "h1",
            name,
            html.badge(*condition(current.values)) if current else html.badge("idle", "not in the cluster"),
        ),
        _facts(view, current.values) if current and current.values else None,
        cards.briefly(view, incidents),
        _daemonsets(view, placed) if placed else None,
    )
    own_rows, placements = list(own.rows(*view.span)), Timeline(reader, PLACEMENTS, only)
    latest = placements.latest_changes(*view.span, _MOST_CHANGES)
    lanes = {"The node": series_of(own_rows, lambda one: "ready" if one.ready else "unready", UNOBSERVED)}
    for daemonset in list(dict.fromkeys(row.workload for row in (*placed, *latest)))[:_MOST_DAEMONSETS]:
        timeline = Timeline(reader, PLACEMENTS, replace(only, workload=daemonset))
        lanes[daemonset.path] = timeline.series(["state"], str, view.span, UNOBSERVED).get(name, [])
    chart = plots.new_chart(view)
    chart.marks("", ["Incidents"], plots.events(view, only))
    chart.states("", lanes, WORST_FIRST)
    downloads: plots.Downloads = {"Node CSV": (NODES, only), "Placements CSV": (PLACEMENTS, only)}
    plots.show(view, chart, "History", own.unobserved(*view.span), downloads)

    since = max(latest[-1].time - 1, view.span.start) if len(latest) == _MOST_CHANGES else view.span.start
    story = node_story(own_rows, list(placements.rows(since, view.span.end)))
    aside = (
        f"Of its pods, only since {view.clock(since)}. Zoom in for more." if since > view.span.start else None
    )
    html.show(html.section("What happened", _story(view, story), aside=aside))


def _story(view: View, story: Sequence[Described]) -> Markup:
    if not story:
        return html.empty("Nothing changed in this range", "Choose a longer one.")
    shown, pages = page_of(view.place, story, 15)
    rows = (
        (view.time_link(time), view.workload_link(about) if about.namespace else "The node", words)
        for time, about, words in shown
    )
    return html.joined((html.table(("Time", "About", "Change"), rows), pages))


def _state(row: Row[PlacementValues]) -> str:
    return row.values.state if row.values else UNOBSERVED


def _facts(view: View, values: NodeValues) -> Markup:
    def codes(texts: Sequence[str]) -> Markup:
        return html.joined((html.tag("code", text) for text in texts), " ")

    requests = from_json(values.certificateRequests or "[]")
    return html.facts(
        {
            "Taints": codes(from_json(values.taints)) or "none",
            "Why not ready": values.readyReason,
            "Terminating since": values.terminatingSince and view.clock(values.terminatingSince),
            "Certificate requests": ", ".join(f"{one['state']}: {one['signer']}" for one in requests),
            "Labels": codes([f"{key}={value}" for key, value in from_json(values.labels).items()]),
        }
    )


def _daemonsets(view: View, placed: Sequence[Row[PlacementValues]]) -> Markup:
    rows = (
        (
            html.badge(_state(row)),
            view.workload_link(row.workload),
            row.values and ": ".join(filter(None, (row.values.reason, row.values.detail))),
            row.values and row.values.pod,
            view.time_link(row.time),
        )
        for row in placed[:_MOST_DAEMONSETS]
    )
    aside = f"The worst {_MOST_DAEMONSETS} of {len(placed):,}" if len(placed) > _MOST_DAEMONSETS else None
    return html.section(
        "DaemonSets on this node", html.table(("State", "Name", "Why", "Pod", "Since"), rows), aside=aside
    )
