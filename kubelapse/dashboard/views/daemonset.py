"""One DaemonSet: its counters over time, and the nodes behind them."""

from collections.abc import Iterator

from markupsafe import Markup

from kubelapse.base.words import counted
from kubelapse.dashboard import details, markup, palette, plots, rollouts, timeline
from kubelapse.dashboard.charts import Line
from kubelapse.dashboard.listing import page_of
from kubelapse.dashboard.view import View
from kubelapse.history.rows.observed import Answer
from kubelapse.history.story.wording import running_images
from kubelapse.history.workloads.rollouts import Rollout
from kubelapse.history.workloads.why import Explanation, Group, grouped
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.placement import COUNTERS, PLACEMENTS, SHOWN_ORDER, disagreements
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload

_LINES = {
    "updatedNumberScheduled": Line("Updated", palette.CHANGING, "dot"),
    "currentNumberScheduled": Line("Current", palette.EXISTING),
    "desiredNumberScheduled": Line("Desired", palette.NEUTRAL),
    "numberReady": Line("Ready", palette.WORKING, "dash"),
    "numberAvailable": Line("Available", palette.WORKING),
}
_MOST_LANES = 11
_GROUPS_AT_ONCE = 12
_MOST_LINKS = 5
_ROOM_FOR_NAMES = 60


def parts(view: View, workload: Workload) -> Iterator[Markup]:
    found = view.querier.explain(workload, view.moment)
    status = details.status_of(view, workload)
    facts: dict[str, object] = {}
    if values := found.reported:
        facts = {
            "Images": running_images(values.images, found.images),
            "Updates": values.updateStrategy,
            "Owner": values.owner,
            "Scheduling rules": found.computed and found.computed.rules,
        }
    facts["Was it on every node?"] = markup.link(
        view.url.to_audit(workload, view.has_many_clusters), "Audit this range"
    )
    yield details.heading(view, workload, status, facts)
    if status:
        yield _reasons(view, workload, found)
    rolled = view.querier.rollouts(workload, view.span)
    yield _history(view, workload, rolled)
    only = Filter(workload=workload)
    yield timeline.section(view, only, timeline.of_one(view, only))
    yield rollouts.table(view, workload, rolled)
    if found.reported:
        yield _counters(found)


def _history(view: View, workload: Workload, rolled: Answer[Rollout]) -> Markup:
    only, chart = Filter(workload=workload), plots.new_chart(view)
    chart.marks(
        {"Incidents": plots.incident_marks(view, only), "Rollouts": rollouts.marks(rolled)}, plots.MARK_ORDER
    )
    counters = view.querier.lines(DAEMONSETS, workload, view.span, (*_LINES, "numberMisscheduled"))
    chart.lines("Nodes", dict(zip(_LINES.values(), counters[:-1], strict=True)), 170)
    computed = view.querier.misscheduled_while_stale(workload, view.span)
    # On an axis of its own, one misscheduled node shows beside thousands of desired ones.
    misscheduled = {
        Line("Misscheduled, computed", palette.MISPLACED, "dot"): computed,
        Line("Misscheduled", palette.MISPLACED): counters[-1],
    }
    chart.lines("Misscheduled nodes", misscheduled, 50)
    if lanes := view.querier.node_lanes(workload, view.span, _MOST_LANES):
        chart.states("State on each node", lanes, SHOWN_ORDER)
    downloads = {
        "Counters CSV": view.over_range(DAEMONSETS, only),
        "Placements CSV": view.over_range(PLACEMENTS, only),
    }
    return plots.history(view, chart, counters.observed, downloads)


def _reasons(view: View, workload: Workload, found: Explanation) -> Markup:
    def row(group: Group) -> tuple[object, ...]:
        most = (
            max(_ROOM_FOR_NAMES // len(group.nodes[0].node), 2) if group.reason or group.has_restarted else 1
        )
        links = [
            view.node_link(workload.cluster, placed.node) for placed in group.nodes[: min(most, _MOST_LINKS)]
        ]
        everyone = view.url.to(
            "nodes",
            workload=workload.path,
            state=group.state,
            why=group.key,
            in_=workload.cluster,
            search=None,
            selector=None,
            namespace=None,
        )
        why = markup.joined(
            (markup.strong(counted(len(group.nodes), "node")), found.detail(group) or group.reason), ": "
        )
        reason = markup.dim(f" {group.reason}") if group.detail else None
        return (
            markup.badge(group.state),
            markup.with_restarts(markup.joined((why, reason)), group.restarts(found.time)),
            markup.first_few(links, len(group.nodes), everyone),
            group.since(view.time_link) if group.reason else None,
        )

    shown, pages = page_of(view.url, grouped(found.nodes), _GROUPS_AT_ONCE)
    return markup.section(
        "Nodes, and why",
        *(markup.notice("unobserved", note) for note in found.notes),
        markup.table(("State", "Why", "Nodes", "Since"), map(row, shown)) if shown else None,
        pages,
        links=[view.download_link(view.at_moment(PLACEMENTS, Filter(workload=workload)), "CSV")]
        * bool(shown),
    )


def _counters(found: Explanation) -> Markup:
    differing = disagreements(found.reported, found.computed) if found.reported and found.computed else []
    rows = []
    for name in COUNTERS:
        field, computed = DAEMONSETS.fields[name], getattr(found.computed, name, None)
        beside = (
            [markup.badge("stale", f"{computed:,}") if name in differing else computed] if differing else []
        )
        rows.append(
            (
                markup.joined((field.label, markup.dim(name)), " "),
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
    return markup.section("Counters", markup.table(columns, rows), aside=aside)
