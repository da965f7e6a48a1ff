"""Puts a chart on the page, with its downloads. Dragging over it sets the time range."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import streamlit as st

from kubelapse.dashboard import filters, html
from kubelapse.dashboard.charts import Chart, Mark, TimeAxis
from kubelapse.dashboard.internals import UncheckedFigure
from kubelapse.dashboard.view import View
from kubelapse.exports.csv_format import csv_chunks
from kubelapse.history.cells import Cells
from kubelapse.history.page_url import stamp
from kubelapse.model.fields import Dataset, names_from_json
from kubelapse.model.intervals import Interval
from kubelapse.model.rollout import ROLLOUTS, Outcome, RolloutValues
from kubelapse.model.rows import Filter, Row
from kubelapse.model.times import FOREVER, SECOND

Downloads = dict[str, tuple[Dataset, Filter]]


def new_chart(view: View) -> Chart:
    return Chart(TimeAxis(view.span, view.zone))


def show(
    view: View,
    chart: Chart,
    title: str,
    gaps: Sequence[Interval],
    downloads: Downloads,
) -> None:
    # With the range in its key, a zoom's own selection does not outlive the zoom.
    key = f"chart {view.url.get('since')} {view.url.get('until')} {view.url.get('range')}"

    def zoom() -> None:
        for box in st.session_state[key].selection.box:
            start, end = sorted(chart.axis.moment(text) for text in box["x"])
            filters.go(since=stamp(start - start % SECOND), until=stamp(end - end % SECOND + SECOND), at=None)

    with st.container(gap=None):
        with st.container(horizontal=True, vertical_alignment="center"):
            html.show(html.section(title, aside=f"Drag to zoom · times in {chart.axis.offset}"))
            for label, (dataset, only) in downloads.items():
                download(view, label, dataset, partial(view.querier.cells, dataset, only, *view.span))
        st.plotly_chart(
            UncheckedFigure(chart.figure(gaps, view.moment if view.url.get("at") else None)),
            key=key,
            on_select=zoom,
            selection_mode="box",
            config={"displayModeBar": False, "doubleClick": False},
        )


def download(view: View, label: str, dataset: Dataset, lines: Callable[[], Iterable[Cells]]) -> None:
    def text() -> str:
        return "".join(piece for piece, _ in csv_chunks(dataset, lines(), view.zone))

    name = "_".join(filter(None, (dataset.name, view.url.get("workload") or view.url.get("node"))))
    st.download_button(
        label,
        text,
        file_name=re.sub(r"[^\w.-]", "_", f"{name}.csv"),
        mime="text/csv",
        icon=":material/download:",
        type="tertiary",
        on_click="ignore",
        key=f"download {label}",
    )


def events(view: View, only: Filter) -> list[Mark]:
    """A workload's rollouts and incidents."""
    marks = []
    rollouts: dict[int, tuple[int, Row[RolloutValues]]] = {}
    for row in view.querier.rows(ROLLOUTS, replace(only, node=None), view.span) if only.workload else ():
        rollouts[row.object_id] = (rollouts.get(row.object_id, (row.time,))[0], row)
    for first_seen, row in rollouts.values():
        if rollout := row.values:
            end = row.time if rollout.is_over else FOREVER
            before, after = (
                ", ".join(names_from_json(images)) if images else "unknown"
                for images in (rollout.imagesBefore, rollout.imagesAfter)
            )
            change = f"{before} → {after}" if before != after else "template changed"
            marks.append(
                Mark(
                    "Rollouts",
                    "stalled" if rollout.outcome == Outcome.STALLED else "updating",
                    Interval(first_seen, end),
                    f"{change} ({rollout.outcome})",
                )
            )
    for _, _, incident in view.querier.incidents_during(only, view.span):
        span = Interval(incident.since, incident.clearSince or FOREVER)
        marks.append(Mark("Incidents", incident.severity, span, incident.cause))
    return marks
