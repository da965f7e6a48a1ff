"""One DaemonSet: its counters over time, and the nodes behind them."""

from markupsafe import Markup

from kubelapse.dashboard import html, palette, plots, workloads
from kubelapse.dashboard.charts import Line
from kubelapse.dashboard.view import View
from kubelapse.history.series import field_series
from kubelapse.history.why import Explanation, Group, grouped
from kubelapse.model.daemonset import DAEMONSETS
from kubelapse.model.fields import names_from_json
from kubelapse.model.placement import COUNTERS, COVERAGE, PLACEMENTS, WORST_FIRST, disagreements
from kubelapse.model.rows import Filter
from kubelapse.model.words import counted
from kubelapse.model.workload import Workload

_LINES = {
    "desiredNumberScheduled": Line("Desired", palette.WANTED, 9),
    "currentNumberScheduled": Line("Current", palette.EXISTING, 5),
    "numberReady": Line("Ready", palette.WORKING, 1.5),
    "numberAvailable": Line("Available", palette.WORKING, 3, "dash"),
    "updatedNumberScheduled": Line("Updated", palette.CHANGING, 1.5, "dot"),
}
_MOST_LANES = 11
_MOST_GROUPS = 12
_MOST_LINKS = 5
_ROOM_FOR_NAMES = 60


def draw(view: View, workload: Workload) -> None:
    only = Filter(workload=workload)
    rows = view.querier.rows(DAEMONSETS, only, view.span)
    found = view.querier.explain(workload, view.moment)
    status = workloads.status_of(view, workload)
    facts: dict[str, object] = {}
    if values := found.reported:
        facts = {
            "Images": ", ".join(names_from_json(values.images)),
            "Updates": values.updateStrategy,
            "Owner": values.owner,
        }
        facts["Scheduling rules"] = found.computed and found.computed.rules
    html.show(
        workloads.heading(view, workload, status, rows, facts),
        _reasons(view, workload, found) if status else None,
    )

    chart = plots.new_chart(view)
    chart.marks("", ["Incidents", "Rollouts"], plots.events(view, only))
    chart.lines("Nodes", {line: field_series(rows, name) for name, line in _LINES.items()}, 170)
    computed = view.querier.series(
        COVERAGE,
        only,
        view.span,
        ("numberMisscheduled", "stale"),
        lambda count, is_stale: count if is_stale else None,
    )
    # On an axis of its own, one misscheduled node shows beside thousands of desired ones.
    misscheduled = {
        Line("Misscheduled", palette.MISPLACED, 2.5): field_series(rows, "numberMisscheduled"),
        Line("Misscheduled, computed", palette.MISPLACED, 2, "dot"): computed,
    }
    chart.lines("Misscheduled nodes", misscheduled, 50)
    if lanes := view.querier.node_lanes(workload, view.span, _MOST_LANES):
        chart.states("State on each node", lanes, WORST_FIRST)
    downloads: plots.Downloads = {"Counters CSV": (DAEMONSETS, only), "Placements CSV": (PLACEMENTS, only)}
    plots.show(view, chart, "History", view.querier.gaps(DAEMONSETS, only, view.span), downloads)
    if found.reported:
        html.show(_counters(found))


def _reasons(view: View, workload: Workload, found: Explanation) -> Markup:
    def row(group: Group) -> tuple[object, ...]:
        most = max(_ROOM_FOR_NAMES // len(group.nodes[0].node), 2) if group.reason else 1
        links = [
            view.node_link(workload.cluster, placed.node) for placed in group.nodes[: min(most, _MOST_LINKS)]
        ]
        everyone = view.url.to(
            "nodes", workload=workload.path, state=group.state, in_=workload.cluster, search=None
        )
        why = html.joined(
            (html.strong(counted(len(group.nodes), "node")), group.detail or group.reason), ": "
        )
        reason = html.dim(f" {group.reason}") if group.detail else None
        since = view.time_link(min(placed.since for placed in group.nodes)) if group.reason else None
        return (
            html.badge(group.state),
            html.joined((why, reason)),
            html.first_few(links, len(group.nodes), everyone),
            since,
        )

    groups = grouped(found.nodes)
    table = (
        html.table(("State", "Why", "Nodes", "Since"), map(row, groups[:_MOST_GROUPS])) if groups else None
    )
    aside = f"The first {_MOST_GROUPS} of {len(groups):,} reasons" if len(groups) > _MOST_GROUPS else None
    return html.section(
        "Nodes, and why", *(html.notice("unobserved", note) for note in found.notes), table, aside=aside
    )


def _counters(found: Explanation) -> Markup:
    differing = disagreements(found.reported, found.computed) if found.reported and found.computed else []
    rows = []
    for name in COUNTERS:
        field, computed = DAEMONSETS.fields[name], getattr(found.computed, name, None)
        beside = (
            [html.badge("stale", f"{computed:,}") if name in differing else computed] if differing else []
        )
        rows.append(
            (
                html.joined((field.label, html.dim(name)), " "),
                getattr(found.reported, name),
                *beside,
                field.help,
            )
        )
    columns = ("Field", "#Reported", *(["#Computed"] if differing else []), "What it counts")
    if differing:
        aside = (
            "The controller has not recounted"
            if found.computed and found.computed.stale
            else "They differ for the moment"
        )
    else:
        aside = (
            "Our own count of the nodes agrees"
            if found.computed
            else "Not checked: nodes or pods were not observed"
        )
    return html.section("Counters", html.table(columns, rows), aside=aside)
