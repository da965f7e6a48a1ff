"""A dataset's table, and the history of the workload chosen from it."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import streamlit as st

from kubelapse.dashboard.charts import Line, TimeAxis, step_chart
from kubelapse.dashboard.page import View
from kubelapse.dashboard.tables import status_table
from kubelapse.exports.csv_format import write_csv
from kubelapse.history.cells import cells
from kubelapse.history.frames import to_frame
from kubelapse.history.status import Status, statuses
from kubelapse.history.timeline import Timeline
from kubelapse.model.fields import Dataset
from kubelapse.model.rows import Filter, Row, Workload


class Chart(NamedTuple):
    title: str
    lines: Sequence[Line]
    height: int


@dataclass(frozen=True)
class Browser:
    dataset: Dataset[Any]
    noun: str
    # The chosen workload's name in the URL.
    key: str
    columns: Sequence[str]
    facts: Sequence[str]
    charts: Sequence[Chart]

    def draw(self, view: View) -> None:
        found = statuses(view.reader, view.moment, view.only, (), (self.dataset,))
        known = Timeline(view.reader, self.dataset, view.only).workloads(view.span.start)
        if not known:
            st.info(f"No {self.noun} matches. Clear the search or the namespaces, or choose a longer range.")
            return
        choices = {self._label(view, one): one for one in known}

        def choose(workload: Workload) -> None:
            st.session_state[self.key] = self._label(view, workload)

        with st.container():
            if found:
                status_table(view, found, [self.dataset.fields[name] for name in self.columns], choose)
        if st.session_state.get(self.key, st.query_params.get(self.key)) not in choices:
            choose(found[0].row.workload if found else known[0])
        label = st.selectbox(
            self.noun[0].upper() + self.noun[1:],
            choices,
            index=None,
            required=True,
            key=self.key,
            bind="query-params",
        )
        if label:
            status = next((one for one in found if one.row.workload == choices[label]), None)
            self._draw_facts(status)
            self._draw_history(view, choices[label])

    def _label(self, view: View, workload: Workload) -> str:
        notes = [workload.cluster] if view.has_many_clusters else []
        if "kind" in self.dataset.identity:
            is_built_in = workload.apiGroup in ("", "apps")
            notes.insert(0, workload.kind if is_built_in else f"{workload.kind}.{workload.apiGroup}")
        return f"{workload.path} ({', '.join(notes)})" if notes else workload.path

    def _draw_facts(self, status: Status | None) -> None:
        if status is None:
            st.text("Deleted. The charts show its past.")
            return
        values = status.row.values
        facts = (
            f"{self.dataset.fields[name].label}: {value}"
            for name in self.facts
            if (value := values and getattr(values, name))
        )
        st.text("   ·   ".join([f"Now {status.health.state}: {status.health.detail}", *facts]))

    def _draw_history(self, view: View, workload: Workload) -> None:
        timeline = Timeline(view.reader, self.dataset, Filter(workload=workload))
        rows = list(timeline.rows(*view.span))
        frame = to_frame(self.dataset, cells(self.dataset, rows))
        axis = TimeAxis(view.span, timeline.unobserved(*view.span), view.zone)
        for chart in self.charts:
            with st.container(border=True, gap=None):
                with st.container(horizontal=True, vertical_alignment="center"):
                    meanings = "\n\n".join(
                        f"**{line.field.label}**: {line.field.help}" for line in chart.lines
                    )
                    st.markdown(
                        f"**{chart.title}** :gray[· times in {axis.offset}]", help=meanings, width="stretch"
                    )
                    st.download_button(
                        "CSV",
                        lambda: self._csv(view, rows),
                        file_name=re.sub(r"[^\w.-]", "_", f"{self.dataset.name}_{workload.path}.csv"),
                        mime="text/csv",
                        icon=":material/download:",
                        type="tertiary",
                        on_click="ignore",
                        key=f"download {chart.title}",
                    )
                st.plotly_chart(
                    step_chart(frame, chart.lines, axis, chart.height),
                    key=f"chart {chart.title}",
                    config={"displayModeBar": False},
                )

    def _csv(self, view: View, rows: list[Row[Any]]) -> str:
        file = io.StringIO(newline="")
        write_csv(file, self.dataset, cells(self.dataset, rows), view.zone)
        return file.getvalue()
