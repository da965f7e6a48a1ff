"""The frame around every page.

Widgets are drawn when the URL changes, and never by a refresh, so a refresh cannot disturb them.
"""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, tzinfo
from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from kubelapse.base.errors import KubelapseError, NoAccessError, UsageError
from kubelapse.base.times import parse_zone, wall_clock
from kubelapse.dashboard import content, filters, internals, markup, muting, regions
from kubelapse.dashboard.background import Background
from kubelapse.dashboard.source import caller, new_reader, served
from kubelapse.dashboard.view import View
from kubelapse.history.page_url import PAGES, PageUrl
from kubelapse.store.reader import Reader

_HERE = Path(__file__).parent
_STYLE = internals.STYLE + (_HERE / "style.css").read_text()
_ICON = (_HERE / "icon.svg").read_text()
_REFRESH_SECONDS = 4
_BACKGROUND = Background()


def draw_page() -> None:
    st.set_page_config(page_title="kubelapse", page_icon=_ICON, layout="wide")
    st.html(str(markup.render("assets.html", style=_STYLE)))
    url = muting.take_request(filters.current_url(_chosen_path()))
    zone = UTC if url.get("utc") else _browser_zone()
    top, widgets = st.container(), st.container()
    choices = None
    # The body names any error.
    with widgets, suppress(KubelapseError):
        reader = new_reader()
        choices = filters.choices(reader)
        filters.draw(url, choices, zone, content.default_range(reader))
        view = _view_for_controls(reader, url, zone)
        if draw_controls := getattr(content.module_of(url.page), "draw_controls", None):
            draw_controls(view)
        muting.open_dialog(view)
    _refresh(url, zone, top, choices)


def _view_for_controls(reader: Reader, url: PageUrl, zone: tzinfo) -> View:
    """With a typo in the URL, the controls are needed all the more: to mend it."""
    try:
        return content.new_view(reader, url, zone)
    except KubelapseError:
        return replace(content.new_view(reader, PageUrl(url.page), zone), url=url)


def _chosen_path() -> str:
    """Streamlit's pages only give the path. Anything drawn inside one would be cleared on leaving it."""
    pages = [
        st.Page(lambda: None, title=title, url_path=path or "overview", default=not path)
        for path, title in PAGES.items()
    ]
    # Streamlit's own navigation would drop the range and the filters from the URL.
    return st.navigation(pages, position="hidden").url_path


@st.fragment(run_every=_REFRESH_SECONDS)
def _refresh(url: PageUrl, zone: tzinfo, top: DeltaGenerator, choices: filters.Choices | None) -> None:
    states = []
    try:
        reader = new_reader()
        if filters.choices(reader) != choices:
            st.rerun()
        states += [markup.badge("demo", "Demo: a replayed recording")] if reader.store.is_demo() else []
        view = replace(
            content.new_view(reader, url, zone, served().targets, _BACKGROUND),
            mutable=caller().mutable,
        )
        states.append(content.freshness(view))
        body = content.body(view)
    except KubelapseError as error:
        if choices and isinstance(error, NoAccessError):
            # The controls name namespaces.
            st.rerun()
        body = content.explained(error, url)
    now = wall_clock()
    with top:
        navigation = markup.render("navigation.html", url=url, home=PageUrl(""), pages=PAGES, states=states)
        regions.show("navigation", navigation, now)
    regions.show("body", body, now, url)


def _browser_zone() -> tzinfo:
    try:
        return parse_zone(st.context.timezone or "UTC")
    except UsageError:
        return UTC
