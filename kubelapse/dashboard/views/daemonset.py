"""One DaemonSet: its counters over time, and the nodes behind them."""

from collections.abc import Iterator

from markupsafe import Markup

from kubelapse.dashboard import details, explanation, markup, palette, plots, rollouts, timeline
from kubelapse.dashboard.charts import Line
from kubelapse.dashboard.view import View
from kubelapse.history.page_url import stamp
from kubelapse.history.querying import field_series
from kubelapse.history.rows.observed import Answer
from kubelapse.history.story.wording import running_images
from kubelapse.history.workloads.daemonsets import misscheduled_while_stale
from kubelapse.history.workloads.least_settled import node_lanes
from kubelapse.history.workloads.rollouts import Rollout, rollouts_during
from kubelapse.history.workloads.why import explain
from kubelapse.model.datasets.daemonset import DAEMONSETS, DaemonSetValues
from kubelapse.model.datasets.placement import PLACEMENTS, SHOWN_ORDER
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


def parts(view: View, workload: Workload) -> Iterator[Markup]:
    found = explain(view.reader, workload, view.moment)
    status = details.status_of(view, workload)
    facts: dict[str, object] = {}
    if isinstance(values := found.reported, DaemonSetValues):
        facts = {
            "Images": running_images(values.images, found.images),
            "Updates": values.updateStrategy,
            "Owner": values.owner,
            "Scheduling rules": found.coverage and found.coverage.rules,
        }
    audit = view.url.to_audit(workload, view.has_many_clusters)
    if audit.get("at"):
        # The audit would end at that moment.
        audit = audit.changed(at=None, since=stamp(view.span.start), until=stamp(view.span.end))
    facts["Was it on every node?"] = markup.link(audit, "Audit this range")
    yield details.heading(view, workload, status, facts)
    if status:
        yield explanation.reasons(view, found)
    rolled = rollouts_during(view.reader, workload, view.span)
    yield _history(view, workload, rolled)
    filter = Filter(workload=workload)
    yield timeline.section(view, filter, timeline.of_one(view, filter))
    yield rollouts.table(view, workload, rolled)
    if found.reported:
        yield explanation.counters(found)


def _history(view: View, workload: Workload, rolled: Answer[Rollout]) -> Markup:
    filter, chart = Filter(workload=workload), plots.new_chart(view)
    chart.marks(
        {"Incidents": plots.incident_marks(view, filter), "Rollouts": rollouts.marks(rolled)},
        plots.MARK_ORDER,
    )
    counters = field_series(view.reader, DAEMONSETS, workload, view.span, (*_LINES, "numberMisscheduled"))
    chart.lines("Nodes", dict(zip(_LINES.values(), counters[:-1], strict=True)), 170)
    computed = misscheduled_while_stale(view.reader, workload, view.span)
    # On an axis of its own, one misscheduled node shows beside thousands of desired ones.
    misscheduled = {
        Line("Misscheduled, computed", palette.MISPLACED, "dot"): computed,
        Line("Misscheduled", palette.MISPLACED): counters[-1],
    }
    chart.lines("Misscheduled nodes", misscheduled, 50)
    if lanes := node_lanes(view.reader, workload, view.span, _MOST_LANES):
        chart.states("State on each node", lanes, SHOWN_ORDER)
    downloads = {
        "Counters CSV": view.over_range(DAEMONSETS, filter),
        "Placements CSV": view.over_range(PLACEMENTS, filter),
    }
    return plots.history(view, chart, counters.observed, downloads)
