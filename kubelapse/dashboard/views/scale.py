"""Everything that can be scaled, or the one workload that the URL names."""

from collections.abc import Sequence

import streamlit as st
from markupsafe import Markup

from kubelapse.dashboard import html, palette, plots, workloads
from kubelapse.dashboard.charts import Line, Mark
from kubelapse.dashboard.listing import Column, page_of, sortable
from kubelapse.dashboard.view import View
from kubelapse.history.cells import cells
from kubelapse.history.scaling import replica_changes
from kubelapse.history.series import field_series, stretches
from kubelapse.history.status import Status
from kubelapse.model.autoscaler import AutoscalerValues, Scaling
from kubelapse.model.fields import names_from_json
from kubelapse.model.rows import Event, Filter, Row
from kubelapse.model.scale import SCALES, ScaleValues
from kubelapse.model.times import format_duration
from kubelapse.model.workload import Workload

_LINES = {
    "specReplicas": Line("Wanted", palette.WANTED, 9),
    "statusReplicas": Line("Actual", palette.EXISTING, 4),
    "readyReplicas": Line("Ready", palette.WORKING, 2),
}


def draw(view: View) -> None:
    if name := view.url.get("workload"):
        if workload := workloads.chosen(view, SCALES):
            _draw_one(view, workload)
        else:
            html.show(workloads.unknown(view, name, "scalable workload"))
        return
    found = view.querier.statuses(view.only, view.moment, view.open_incidents, [SCALES])
    if not found:
        html.show(workloads.no_match(view, "scalable workload"))
        return
    autoscalers = view.querier.autoscalers_at(view.only, view.moment)

    def writer(status: Status) -> str:
        return getattr(status.row.values, "scaledBy", None) or ""

    columns: list[Column[Status]] = [
        *workloads.leading_columns(view),
        Column("Kind", lambda status: status.row.workload.kind, lambda status: status.row.workload.kind),
        *workloads.coverage_columns(view),
        workloads.number_column(SCALES, "statusReplicas"),
        Column("Autoscaler", lambda status: _bounds(autoscalers.get(status.row.workload))),
        Column("Scaled by", writer, writer, SCALES.fields["scaledBy"].help),
        workloads.changed_column(view),
    ]
    html.show(
        html.section(
            "Scalable workloads", sortable(view.url, columns, found), aside=f"{len(found):,}, worst first"
        )
    )


def _bounds(values: AutoscalerValues | None) -> Markup | None:
    if values is None:
        return None
    state = None if values.state == Scaling.OK else html.badge(values.state)
    return html.joined((f"{values.minReplicas:,}\u00a0to\u00a0{values.maxReplicas:,}", state), " ")


def _draw_one(view: View, workload: Workload) -> None:
    only, span = Filter(workload=workload), view.span
    rows = view.querier.rows(SCALES, only, span)
    scaling = stretches(view.querier.autoscaler_rows(workload, span), min(span.end, view.querier.now))
    held = [during for during, values in scaling if values.state == Scaling.HELD]
    status = workloads.status_of(view, workload)
    facts: dict[str, object] = {
        "Autoscaler": _bounds(view.querier.autoscalers_at(only, view.moment).get(workload))
    }
    if scaling:
        facts["Held at its maximum"] = (
            format_duration(sum(stretch.end - stretch.start for stretch in held))
            if held
            else "never in this range"
        )
    if status and isinstance(values := status.row.values, ScaleValues):
        facts |= {
            "Selector": values.selector,
            "Owner": values.owner,
            "Images": ", ".join(names_from_json(values.images)),
        }
    html.show(workloads.heading(view, workload, status, rows, facts))

    chart = plots.new_chart(view)
    marks = [
        *plots.events(view, only),
        *(Mark("At maximum", "held", stretch, "the autoscaler wants more") for stretch in held),
    ]
    chart.marks("", ["Incidents", "Rollouts", *["At maximum"] * bool(scaling)], marks)
    bounds = [(during, values.minReplicas, values.maxReplicas) for during, values in scaling]
    chart.lines(
        "Replicas",
        {line: field_series(rows, name) for name, line in _LINES.items()},
        240,
        ("Autoscaler's range", bounds),
    )
    plots.show(
        view, chart, "History", view.querier.gaps(SCALES, only, span), {"Replicas CSV": (SCALES, only)}
    )
    _draw_changes(view, rows)


def _draw_changes(view: View, rows: Sequence[Row[ScaleValues]]) -> None:
    changes = replica_changes(rows)
    with st.container(gap=None):
        with st.container(horizontal=True, vertical_alignment="center"):
            html.show(html.section("Who changed the wanted replicas"))
            plots.download(view, "These rows", SCALES, lambda: cells(SCALES, (row for row, _ in changes)))
        if not changes:
            html.show(html.empty("Nobody did in this range", "Choose a longer one."))
            return
        shown, pages = page_of(view.url, changes[::-1], 12)
        lines = (
            (
                view.time_link(row.time),
                f"{before:,} → {row.values.specReplicas:,}",
                html.joined(
                    (
                        row.values.scaledBy,
                        html.dim("(changed while not observed)") if row.event is Event.RESUMED else None,
                    ),
                    " ",
                ),
            )
            for row, before in shown
            if row.values
        )
        html.show(html.table(("Time", "Wanted", "Written by"), lines), pages)
