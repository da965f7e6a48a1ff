"""The filter bar. Each widget shows what the URL says, and a change of it only changes the URL."""

from collections.abc import Callable
from datetime import tzinfo
from typing import Any

import streamlit as st

from kubelapse.model.errors import UsageError
from kubelapse.model.place import Place, Value, stamp
from kubelapse.model.times import parse_time, to_datetime, wall_clock
from kubelapse.store.reader import Reader

_RANGES = ("1h", "6h", "24h", "7d", "30d")


def current_place(page: str = "") -> Place:
    query = st.query_params
    return Place(page, tuple((name, value) for name in query for value in query.get_all(name)))


def go(**changes: Value) -> None:
    place = current_place().changed(**changes)
    st.query_params.from_dict({name: list(place.all(name)) for name, _ in place.parameters})


def bound(name: str, value: object, write: Callable[[Any], None] | None = None) -> dict[str, Any]:
    """The options that tie a widget to one URL parameter."""
    key = f"widget {name}"
    # Setting it when it is right already would wipe what the visitor is typing.
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value

    def on_change() -> None:
        if write:
            write(st.session_state[key])
        else:
            go(**{name: st.session_state[key], "page": None})

    return {"key": key, "on_change": on_change}


def time_input(label: str, name: str, place: Place, zone: tzinfo, key: str = "", **options: Any) -> None:
    """The URL gets the absolute time, which means the same to whoever opens it and whenever."""

    def write(text: str) -> None:
        try:
            text = stamp(parse_time(text, wall_clock(), zone)) if text.strip() else ""
        except UsageError:
            # Left as typed, for the page to say what is wrong with it.
            text = text.strip()
        go(**{name: text})

    try:
        moment = place.time(name, wall_clock(), zone)
        shown = "" if moment is None else f"{to_datetime(moment, zone):%Y-%m-%d %H:%M:%S}"
    except UsageError:
        shown = place.get(name)
    options.setdefault("placeholder", "2026-03-01 03:12, or 90m")
    st.text_input(label, **options, **bound(key or name, shown, write))


def draw(place: Place, reader: Reader, zone: tzinfo, default_range: str) -> None:
    hidden: dict[str, Any] = {"label_visibility": "collapsed"}
    chosen = None if place.get("since") or place.get("until") else place.get("range", default_range)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.segmented_control(
            "Time range",
            _RANGES,
            **hidden,
            **bound(
                "range",
                chosen if chosen in _RANGES else None,
                lambda one: go(range=one, since=None, until=None),
            ),
        )
        with st.popover("Time travel", icon=":material/history:"):
            time_input("Show the cluster as of", "at", place, zone)
            time_input("Charts since", "since", place, zone)
            time_input("Charts until", "until", place, zone, placeholder="now")
            st.toggle(
                "Times in UTC", **bound("utc", bool(place.get("utc")), lambda on: go(utc="1" if on else None))
            )
        choices = {"namespace": reader.namespaces()}
        if len(reader.clusters) > 1:
            choices = {"cluster": sorted(reader.clusters)} | choices
        for name, known in choices.items():
            selected = list(place.all(name))
            st.multiselect(
                name.title(),
                sorted({*known, *selected}),
                placeholder=f"All {name}s",
                **hidden,
                **bound(name, selected),
            )
        st.text_input(
            "Label selector",
            placeholder="Labels, such as app=web",
            **hidden,
            **bound("selector", place.get("selector")),
        )
        st.text_input(
            "Search", placeholder="Search", type="search", **hidden, **bound("search", place.get("search"))
        )
