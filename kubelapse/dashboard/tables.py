"""Tables of workloads."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
import streamlit as st

from kubelapse.dashboard import palette
from kubelapse.dashboard.page import View
from kubelapse.history.status import Status
from kubelapse.model.fields import Field, Kind
from kubelapse.model.rows import Workload
from kubelapse.model.times import format_duration

_ROW_HEIGHT = 32
_OPEN = "open"


def workload_columns(view: View, workloads: Sequence[Workload]) -> dict[str, list[Any]]:
    columns = {"Cluster": [one.cluster for one in workloads]} if view.has_many_clusters else {}
    columns["Namespace"] = [one.namespace for one in workloads]
    columns["Name"] = [one.name for one in workloads]
    columns["Kind"] = [one.kind for one in workloads]
    return columns


def show_table(frame: pd.DataFrame, most_rows: int, **options: Any) -> None:
    height = (min(len(frame), most_rows) + 1) * _ROW_HEIGHT + 4
    st.dataframe(frame, hide_index=True, height=height, row_height=_ROW_HEIGHT, placeholder="", **options)


def status_table(
    view: View,
    found: Sequence[Status],
    fields: Sequence[Field] = (),
    on_open: Callable[[Workload], None] | None = None,
) -> None:
    """With `fields` their values stand in place of the sentence that sums them up."""
    rows = [status.row for status in found]
    columns: dict[str, Any] = {
        "State": [[status.health.state.value] for status in found],
        **workload_columns(view, [row.workload for row in rows]),
    }
    for field in fields:
        cells = [row.values and getattr(row.values, field.name) for row in rows]
        columns[field.label] = pd.array(cells, "Int64" if field.kind is Kind.NUMBER else "string")
    if not fields:
        columns["Detail"] = [status.health.detail for status in found]
    elif set(columns["Kind"]) == {"DaemonSet"}:
        del columns["Kind"]
    columns["Changed"] = [f"{format_duration(view.moment - row.time)} ago" for row in rows]
    config: dict[str, Any] = {field.label: st.column_config.Column(help=field.help) for field in fields}
    config["State"] = st.column_config.MultiselectColumn(
        options=[state.value for state in palette.STATES], color=list(palette.STATES.values()), width=115
    )
    if on_open:
        columns = {_OPEN: [":material/show_chart:"] * len(rows)} | columns
        config[_OPEN] = st.column_config.ButtonColumn(
            "Chart",
            width=52,
            type="tertiary",
            key="opened",
            # The rows as they were drawn: after a refresh the same position may be another workload.
            on_click=lambda: on_open(rows[st.session_state["opened"].row].workload),
        )
    show_table(pd.DataFrame(columns), 7, column_config=config)
