"""Puts a chart on the page, with its downloads. Dragging over it sets the time range."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st
from plotly.graph_objects import Figure

from kubelapse.dashboard import filters, html
from kubelapse.dashboard.charts import Chart, Mark, TimeAxis
from kubelapse.dashboard.view import View
from kubelapse.exports.csv_format import csv_chunks
from kubelapse.history.cells import Cells, read_cells
from kubelapse.history.incidents import IncidentTimeline
from kubelapse.history.timeline import Timeline
from kubelapse.model.fields import Dataset, from_json
from kubelapse.model.place import stamp
from kubelapse.model.rollout import ROLLOUTS, RolloutValues
from kubelapse.model.rows import Filter, Row, Span
from kubelapse.model.times import FOREVER, SECOND

Downloads = dict[str, tuple[Dataset[Any], Filter]]


class _Unchecked(Figure):  # type: ignore[misc]
    """Plotly's checks and copies of every point take longer than reading them. The tests run the checks."""

    def __init__(self, figure: dict[str, Any]) -> None:
        super().__init__()
        self._figure = figure

    def to_dict(self) -> dict[str, Any]:
        return self._figure | {"layout": super().to_dict()["layout"] | self._figure["layout"]}


def new_chart(view: View) -> Chart:
    return Chart(TimeAxis(view.span, view.zone))


def show(
    view: View,
    chart: Chart,
    title: str,
    gaps: Sequence[Span],
    downloads: Downloads,
) -> None:
    # With the range in its key, a zoom's own selection does not outlive the zoom.
    key = f"chart {view.place.get('since')} {view.place.get('until')} {view.place.get('range')}"

    def zoom() -> None:
        for box in st.session_state[key].selection.box:
            start, end = sorted(chart.axis.moment(text) for text in box["x"])
            filters.go(since=stamp(start - start % SECOND), until=stamp(end - end % SECOND + SECOND), at=None)

    with st.container(gap=None):
        with st.container(horizontal=True, vertical_alignment="center"):
            html.show(html.section(title, aside=f"Drag to zoom · times in {chart.axis.offset}"))
            for label, (dataset, only) in downloads.items():
                download(view, label, dataset, partial(read_cells, view.reader, dataset, only, *view.span))
        st.plotly_chart(
            _Unchecked(chart.figure(gaps, view.moment if view.place.get("at") else None)),
            key=key,
            on_select=zoom,
            selection_mode="box",
            config={"displayModeBar": False, "doubleClick": False},
        )


def download(view: View, label: str, dataset: Dataset[Any], lines: Callable[[], Iterable[Cells]]) -> None:
    def text() -> str:
        return "".join(piece for piece, _ in csv_chunks(dataset, lines(), view.zone))

    name = "_".join(filter(None, (dataset.name, view.place.get("workload") or view.place.get("node"))))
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
    lives: dict[int, tuple[int, Row[RolloutValues]]] = {}
    for row in (
        Timeline(view.reader, ROLLOUTS, replace(only, node=None)).rows(*view.span) if only.workload else ()
    ):
        lives[row.life] = (lives.get(row.life, (row.time,))[0], row)
    for first_seen, row in lives.values():
        if rollout := row.values:
            end = row.time if ROLLOUTS.is_over and ROLLOUTS.is_over(rollout) else FOREVER
            before, after = (
                ", ".join(from_json(one)) if one else "unknown"
                for one in (rollout.imagesBefore, rollout.imagesAfter)
            )
            change = f"{before} → {after}" if before != after else "template changed"
            marks.append(Mark("Rollouts", "updating", Span(first_seen, end), f"{change} ({rollout.outcome})"))
    for _, _, incident in IncidentTimeline(view.reader, only).during(*view.span):
        span = Span(incident.since, incident.clearSince or FOREVER)
        marks.append(Mark("Incidents", incident.severity, span, incident.cause))
    return marks
