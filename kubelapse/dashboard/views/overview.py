"""Is anything wrong, and what changed last."""

from collections import Counter

import pandas as pd
import streamlit as st

from kubelapse.analysis.health import State
from kubelapse.dashboard.page import View
from kubelapse.dashboard.tables import show_table, status_table, workload_columns
from kubelapse.history.changes import latest_changes
from kubelapse.history.status import Status, statuses
from kubelapse.model.daemonset import DaemonSetValues
from kubelapse.model.times import to_datetime

_FINE = (State.OK, State.IDLE, State.UPDATING)
_CHANGES_SHOWN = 30


def draw(view: View) -> None:
    found = statuses(view.reader, view.moment, view.only)
    if not found:
        st.info("No workload matches. Clear the search or the namespaces.")
        return
    troubled = [status for status in found if status.health.state not in _FINE]
    st.header(_verdict(found, troubled), anchor=False)
    _figures(found)
    with st.container():
        if troubled:
            st.subheader("Needs a look", anchor=False)
            status_table(view, troubled)
    st.subheader("Latest changes", anchor=False)
    _changes(view)


def _verdict(found: list[Status], troubled: list[Status]) -> str:
    counts = Counter(status.health.state for status in troubled)
    if counts[State.UNOBSERVED] == len(found):
        return "Nothing is being observed. Is the collector running?"
    if not troubled:
        return "Every workload has what it asks for"
    return f"{len(troubled)} of {len(found)} workloads: " + ", ".join(
        f"{n} {state}" for state, n in counts.items()
    )


def _figures(found: list[Status]) -> None:
    """Of what is observed now: an old value is never added to a current one."""
    values = [status.row.values for status in found if status.row.values]
    daemonsets = [one for one in values if isinstance(one, DaemonSetValues)]
    scales = [one for one in values if not isinstance(one, DaemonSetValues)]
    available = sum(one.numberAvailable for one in daemonsets)
    desired = sum(one.desiredNumberScheduled for one in daemonsets)
    figures = {
        "DaemonSets observed": f"{len(daemonsets):,}",
        "DaemonSet pods available": f"{available:,} of {desired:,}" if daemonsets else None,
        "Misscheduled pods": f"{sum(one.numberMisscheduled for one in daemonsets):,}" if daemonsets else None,
        "Scalable workloads observed": f"{len(scales):,}",
    }
    for column, (label, value) in zip(st.columns(len(figures)), figures.items(), strict=True):
        column.metric(label, value, border=True)


def _changes(view: View) -> None:
    changes = latest_changes(view.reader, view.span, view.only, _CHANGES_SHOWN)
    if not changes:
        st.caption("No change was recorded in this time range.")
        return
    columns = {
        "Time": [f"{to_datetime(row.time, view.zone):%b %d %H:%M:%S %Z}" for row, _ in changes],
        **workload_columns(view, [row.workload for row, _ in changes]),
        "Change": [words for _, words in changes],
    }
    show_table(pd.DataFrame(columns), 10)
