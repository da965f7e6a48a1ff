"""The filter bar. Its widgets belong to the entry script, so they keep their values from page to page."""

import streamlit as st

from kubelapse.model.rows import Filter
from kubelapse.model.times import parse_duration
from kubelapse.store.reader import Reader

_RANGES = ("15m", "1h", "6h", "24h", "7d", "30d")


def choose_filters(reader: Reader) -> None:
    default = "7d" if reader.store.is_demo() else "1h"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.segmented_control(
            "Time range", _RANGES, default=default, required=True, key="range", bind="query-params"
        )
        if len(reader.clusters) > 1:
            st.multiselect(
                "Cluster", sorted(reader.clusters), placeholder="All", key="cluster", bind="query-params"
            )
        st.multiselect(
            "Namespace", known_namespaces(reader), placeholder="All", key="namespace", bind="query-params"
        )
        st.text_input("Search", placeholder="Name or kind", type="search", key="search", bind="query-params")
    st.session_state["offered"] = offered(reader)


def known_namespaces(reader: Reader) -> list[str]:
    return reader.namespaces(list(reader.sources.values()))


def offered(reader: Reader) -> tuple[list[str], list[str]]:
    """What the bar has to choose from. When this changes, the bar must be drawn again."""
    return sorted(reader.clusters), known_namespaces(reader)


def chosen_filter() -> Filter:
    state = st.session_state
    return Filter(tuple(state.get("cluster", ())), tuple(state["namespace"]), search=state["search"])


def chosen_length() -> int:
    return parse_duration(st.session_state["range"])
