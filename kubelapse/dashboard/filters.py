"""The filter bar. Each widget shows what the URL says, and a change of it only changes the URL."""

from collections.abc import Callable
from datetime import tzinfo
from typing import TypedDict, TypeVar

import streamlit as st

from kubelapse.base.errors import UsageError
from kubelapse.base.times import SECOND, parse_time, to_datetime, wall_clock
from kubelapse.history.page_url import PageUrl, Value, stamp
from kubelapse.store.reader import Reader

T = TypeVar("T")

# By URL parameter, what can be chosen.
Choices = dict[str, list[str]]

_RANGES = ("1h", "6h", "24h", "7d", "30d")


def current_url(page: str = "") -> PageUrl:
    query = st.query_params
    return PageUrl(page, tuple((name, value) for name in query for value in query.get_all(name)))


def go(**changes: Value) -> None:
    url = current_url().changed(**changes)
    st.query_params.from_dict({name: list(url.all(name)) for name, _ in url.parameters})


class Binding(TypedDict):
    key: str
    on_change: Callable[[], None]


def bound(name: str, value: T, write: Callable[[T], None] | None = None) -> Binding:
    """The options that tie a widget to one URL parameter."""
    key = f"widget {name}"
    # Setting it when it is right already would wipe what the visitor is typing.
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value

    def on_change() -> None:
        if write:
            write(st.session_state[key])
        else:
            # Choosing a cluster shows the same name there.
            dropped = ("page", "found", *(["in"] if name == "cluster" else []))
            go(**{name: st.session_state[key]}, **dict.fromkeys(dropped))

    return {"key": key, "on_change": on_change}


def _meant(name: str, typed: int) -> int:
    """The pages print times to the second. Going to one must show what happened in that second."""
    return typed + SECOND - 1 if name in ("at", "with") and typed % SECOND == 0 else typed


def time_input(
    label: str,
    name: str,
    url: PageUrl,
    zone: tzinfo,
    key: str = "",
    placeholder: str = "03:12, Mar 01 03:12 or 90m",
    width: int | None = None,
) -> None:
    """A box for a time. It puts an absolute time in the URL, so that a link means the same later."""

    last_typed = f"typed {key or name}"

    def write(typed: str) -> None:
        try:
            text = stamp(_meant(name, parse_time(typed, wall_clock(), zone))) if typed.strip() else ""
        except (UsageError, OverflowError):
            # Left as typed, for the page to say what is wrong with it.
            text = typed.strip()
        st.session_state[last_typed] = {(text, zone): typed}
        go(**{name: text})

    try:
        moment = url.time(name, wall_clock(), zone)
        shown = "" if moment is None else f"{to_datetime(moment, zone):%Y-%m-%d %H:%M:%S}"
    except (UsageError, OverflowError):
        shown = url.get(name)
    # What was typed stays. A box that closes at once would miss a new text, and later send its own again.
    shown = st.session_state.get(last_typed, {}).get((url.get(name), zone), shown)
    st.text_input(
        label, placeholder=placeholder, width=width or "stretch", **bound(key or name, shown, write)
    )


def choices(reader: Reader) -> Choices:
    clusters = {"cluster": sorted(reader.clusters)} if len(reader.clusters) > 1 else {}
    return clusters | {"namespace": reader.namespaces()}


def draw(url: PageUrl, options: Choices, zone: tzinfo, default_range: str) -> None:
    chosen = None if url.get("since") or url.get("until") else url.get("range", default_range)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.segmented_control(
            "Time range",
            _RANGES,
            label_visibility="collapsed",
            **bound(
                "range",
                chosen if chosen in _RANGES else None,
                lambda length: go(range=length, since=None, until=None),
            ),
        )
        with st.popover("Time travel", icon=":material/history:"):
            time_input("Show the cluster as of", "at", url, zone)
            time_input("Charts since", "since", url, zone)
            time_input("Charts until", "until", url, zone, placeholder="now")
            st.toggle(
                "Times in UTC", **bound("utc", bool(url.get("utc")), lambda on: go(utc="1" if on else None))
            )
        for name, known in options.items():
            selected = list(url.all(name))
            st.multiselect(
                name.title(),
                sorted({*known, *selected}),
                placeholder=f"All {name}s",
                label_visibility="collapsed",
                **bound(name, selected),
            )
        st.text_input(
            "Namespace selector",
            placeholder="Namespace labels",
            label_visibility="collapsed",
            **bound("namespace_selector", url.get("namespace_selector")),
        )
        st.text_input(
            "Label selector",
            placeholder="Labels, such as app=web",
            label_visibility="collapsed",
            **bound("selector", url.get("selector")),
        )
        st.text_input(
            "Search",
            placeholder="Search",
            # With type="search", Escape would empty the box and leave the filter.
            icon=":material/search:",
            label_visibility="collapsed",
            **bound("search", url.get("search")),
        )
