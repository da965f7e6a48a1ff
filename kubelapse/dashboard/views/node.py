"""One node: its DaemonSets at the chosen moment, and its own history."""

from collections.abc import Sequence
from dataclasses import replace

from markupsafe import Markup

from kubelapse.dashboard import cards, html, plots, workloads
from kubelapse.dashboard.listing import page_of
from kubelapse.dashboard.view import View
from kubelapse.history.changes import DescribedChange, node_story
from kubelapse.history.node_states import node_condition
from kubelapse.history.series import series_of
from kubelapse.model.fields import labels_from_json, names_from_json
from kubelapse.model.intervals import Interval
from kubelapse.model.node import NODES, NodeValues
from kubelapse.model.placement import PLACEMENTS, UNOBSERVED, WORST_FIRST, PlacementValues
from kubelapse.model.rows import Filter, Row
from kubelapse.model.workload import Workload

_MOST_DAEMONSETS = 30
_MOST_CHANGES = 1000


def draw(view: View) -> None:
    name, querier = view.url.get("node"), view.querier
    if not (node := querier.find(NODES, Workload(view.url.get("in"), "", "", "Node", name))):
        html.show(workloads.unknown(view, name, "node"))
        return
    only = Filter((node.cluster,), node=name)
    current = next(iter(querier.state_at(NODES, only, view.moment)), None)
    placed = sorted(
        querier.state_at(PLACEMENTS, only, view.moment), key=lambda row: WORST_FIRST.index(_state(row))
    )
    state = (
        html.badge(*node_condition(current.values)) if current else html.badge("idle", "not in the cluster")
    )
    html.show(
        html.heading(name, state),
        _facts(view, current.values) if current and current.values else None,
        cards.briefly(view, querier.open_incidents(only, view.moment)),
        _daemonsets(view, placed) if placed else None,
    )

    own_rows = querier.rows(NODES, only, view.span)
    latest = querier.latest_rows(PLACEMENTS, only, view.span, _MOST_CHANGES)
    lanes = {
        "The node": series_of(own_rows, lambda values: "ready" if values.ready else "unready", UNOBSERVED)
    }
    for daemonset in list(dict.fromkeys(row.workload for row in (*placed, *latest)))[:_MOST_DAEMONSETS]:
        placement = replace(only, workload=daemonset)
        lanes[daemonset.path] = querier.series(PLACEMENTS, placement, view.span, ["state"], str, UNOBSERVED)
    chart = plots.new_chart(view)
    chart.marks("", ["Incidents"], plots.events(view, only))
    chart.states("", lanes, WORST_FIRST)
    downloads: plots.Downloads = {"Node CSV": (NODES, only), "Placements CSV": (PLACEMENTS, only)}
    plots.show(view, chart, "History", querier.gaps(NODES, only, view.span), downloads)

    since = max(latest[-1].time - 1, view.span.start) if len(latest) == _MOST_CHANGES else view.span.start
    story = node_story(own_rows, querier.rows(PLACEMENTS, only, Interval(since, view.span.end)))
    aside = (
        f"Of its pods, only since {view.clock(since)}. Zoom in for more." if since > view.span.start else None
    )
    html.show(html.section("What happened", _story(view, story), aside=aside))


def _story(view: View, story: Sequence[DescribedChange]) -> Markup:
    if not story:
        return html.empty("Nothing changed in this range", "Choose a longer one.")
    shown, pages = page_of(view.url, story, 15)
    rows = (
        (view.time_link(time), view.workload_link(about) if about.namespace else "The node", words)
        for time, about, words in shown
    )
    return html.joined((html.table(("Time", "About", "Change"), rows), pages))


def _state(row: Row[PlacementValues]) -> str:
    return row.values.state if row.values else UNOBSERVED


def _facts(view: View, values: NodeValues) -> Markup:
    def codes(texts: Sequence[str]) -> Markup:
        return html.joined(map(html.code, texts), " ")

    requests = values.waiting_certificates
    return html.facts(
        {
            "Taints": codes(names_from_json(values.taints)) or "none",
            "Why not ready": values.readyReason,
            "Terminating since": values.terminatingSince and view.clock(values.terminatingSince),
            "Certificate requests": ", ".join(
                f"{request['state']}: {request['signer']}" for request in requests
            ),
            "Labels": codes([f"{key}={value}" for key, value in labels_from_json(values.labels).items()]),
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
