"""The filter bar. Each widget shows what the URL says, and a change of it only changes the URL."""

from collections.abc import Callable, Iterable
from datetime import tzinfo
from typing import TypedDict, TypeVar
from uuid import uuid4

import streamlit as st

from kubelapse.base.errors import UsageError
from kubelapse.base.times import SECOND, parse_time, to_datetime, wall_clock
from kubelapse.history.page_url import PageUrl, Value, stamp
from kubelapse.store.reader import Reader

T = TypeVar("T")

# By URL parameter, what can be chosen.
Choices = dict[str, list[str]]

_RANGES = ("1h", "6h", "24h", "7d", "30d")
# Each of these takes the place of a length that is chosen.
_EDGES = ("since", "until", "with")
_OF_WORKLOADS = ("namespace", "namespace_selector", "selector")
# By URL parameter, the label and the placeholder.
_BOXES = {
    "namespace_selector": ("Namespace selector", "Namespace labels"),
    "selector": ("Label selector", "Labels, such as app=web"),
    "search": ("Search", "Search"),
}


def current_url(page: str = "") -> PageUrl:
    query = st.query_params
    return PageUrl(page, tuple((name, value) for name in query for value in query.get_all(name)))


def show(url: PageUrl) -> None:
    st.query_params.from_dict({name: list(url.all(name)) for name, _ in url.parameters})


def go(**changes: Value) -> None:
    show(current_url().on_first_pages.changed(**changes))


class Binding(TypedDict):
    key: str
    on_change: Callable[[], None]


def bound(name: str, value: T, write: Callable[[T], None] | None = None) -> Binding:
    """The options that tie a widget to one URL parameter. The widget's default must be `value`.

    When a link changes the value, a new widget takes the old one's place. One in a closed popover would not
    hear of the change, and would send its old value back as if the visitor had chosen it.
    """
    state, slot = st.session_state, f"widget {name}"
    key = state.get(slot, slot)
    if key == slot or key not in state or state[key] != value:
        key = state[slot] = f"{slot} {uuid4()}"

    def on_change() -> None:
        if state[slot] != key:
            return
        if write:
            write(state[key])
        else:
            # Choosing a cluster shows the same name there.
            go(**{name: state[key]}, **({"in": None} if name == "cluster" else {}))

    return {"key": key, "on_change": on_change}


def text_input(label: str, name: str, url: PageUrl, placeholder: str, width: int | None = None) -> None:
    """A box with a width stands on a line of its own, and so has room for its label."""
    st.text_input(
        label,
        url.get(name),
        placeholder=placeholder,
        width=width or "stretch",
        label_visibility="visible" if width else "collapsed",
        # With type="search", Escape would empty the box and leave the filter.
        icon=":material/search:" if name == "search" else None,
        **bound(name, url.get(name)),
    )


def selectbox(
    label: str, options: Iterable[str], chosen: str, if_none: str, write: Callable[[str], None]
) -> None:
    """`if_none` is the text of the first option, for which `write` is given an empty one."""
    listed = sorted({"", chosen, *options})
    st.selectbox(
        label,
        listed,
        listed.index(chosen),
        lambda text: text or if_none,
        width=320,
        **bound(label, chosen, write),
    )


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
    # What was typed stays, since a new text would mean a new box, without the focus.
    shown = st.session_state.get(last_typed, {}).get((url.get(name), zone), shown)
    st.text_input(
        label, shown, placeholder=placeholder, width=width or "stretch", **bound(key or name, shown, write)
    )


def choices(reader: Reader) -> Choices:
    clusters = {"cluster": sorted(reader.clusters)} if len(reader.clusters) > 1 else {}
    return clusters | {"namespace": reader.namespaces()}


def _without_effect(url: PageUrl) -> set[str]:
    """The parameters that change nothing on the page. Their controls are left out."""
    unused = {"at"} if url.page == "exports" else set()
    if url.get("search").strip():
        # What it finds is listed above any view, and goes by the range and every filter.
        return unused
    if url.get("incident"):
        unused |= {"cluster", "range", "at", *_OF_WORKLOADS}
    elif url.page == "nodes" and not url.get("node"):
        unused |= {"range", "since", *(("namespace", "namespace_selector") if url.get("workload") else ())}
    elif url.get("with"):
        unused.add("since")
    elif url.page == "collectors" or url.get("workload") or url.get("node"):
        unused |= set(_OF_WORKLOADS)
    return unused


def draw(url: PageUrl, options: Choices, zone: tzinfo, default_range: str) -> None:
    unused = _without_effect(url)
    with st.container(horizontal=True, vertical_alignment="center"):
        if "range" not in unused:
            _range(url, default_range)
        with st.popover("Time travel", icon=":material/history:", key="time travel"):
            if "at" not in unused:
                time_input("Show the cluster as of", "at", url, zone)
            if "since" not in unused:
                time_input("Charts since", "since", url, zone)
            time_input("Charts until", "until", url, zone, placeholder="now")
            is_utc = bool(url.get("utc"))
            st.toggle("Times in UTC", is_utc, **bound("utc", is_utc, lambda on: go(utc="1" if on else None)))
        for name, known in options.items():
            if name not in unused:
                selected = list(url.all(name))
                st.multiselect(
                    name.title(),
                    sorted({*known, *selected}),
                    selected,
                    placeholder=f"All {name}s",
                    label_visibility="collapsed",
                    **bound(name, selected),
                )
        for name, (label, placeholder) in _BOXES.items():
            if name not in unused:
                text_input(label, name, url, placeholder)


def _range(url: PageUrl, default: str) -> None:
    length = url.get("range", default)
    chosen = length if length in _RANGES and not any(map(url.get, _EDGES)) else None
    st.segmented_control(
        "Time range",
        _RANGES,
        default=chosen,
        label_visibility="collapsed",
        **bound("range", chosen, lambda length: go(range=length, **dict.fromkeys(_EDGES))),
    )
