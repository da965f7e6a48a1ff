"""The dialogs that mute an incident and end a mute. Following a link only opens one, and changes nothing."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from kubelapse.base.errors import KubelapseError
from kubelapse.base.times import parse_duration
from kubelapse.base.words import storable
from kubelapse.dashboard import filters, markup
from kubelapse.dashboard.source import new_reader
from kubelapse.dashboard.view import View
from kubelapse.history.incidents.incident_history import open_incidents
from kubelapse.history.page_url import PageUrl
from kubelapse.model.datasets.incident import Pattern
from kubelapse.model.rows import EVERYTHING
from kubelapse.store.mutes import add_mute, lift_mute

_LONGEST_REASON = 500
_ASKED = "dialog"


def take_request(url: PageUrl) -> PageUrl:
    """Moves a link's request for a dialog out of the URL, and returns the URL without it.

    So Back never comes to a dialog, and closing one leaves the URL to whatever link is followed next.
    """
    rest = url.changed(mute=None, unmute=None)
    if rest != url:
        st.session_state[_ASKED] = url
        filters.show(rest)
    return rest


def open_dialog(view: View) -> None:
    asked: PageUrl | None = st.session_state.get(_ASKED)
    if asked is None or asked.changed(mute=None, unmute=None) != view.url:
        _close()
    elif wanted := asked.get("mute"):
        _mute(wanted)
    elif wanted := asked.get("unmute"):
        _unmute(view, wanted)


def _close() -> None:
    st.session_state.pop(_ASKED, None)


@st.dialog("Mute this incident", on_dismiss=_close)
def _mute(incident_id: str) -> None:
    reader = new_reader()
    incident = next(
        (
            incident
            for incident in open_incidents(reader, EVERYTHING, reader.now)
            if incident.id == incident_id
        ),
        None,
    )
    if incident is None or incident.values.muted:
        st.text("This incident is already muted." if incident else "This incident is not open.")
        return
    st.text(incident.title)
    with st.form("mute", border=False):
        length = st.text_input("For how long", "2h", help="Such as 30m, 2h or 3d")
        reason = st.text_input("Reason", placeholder="For whoever sees the mute", max_chars=_LONGEST_REASON)
        if st.form_submit_button("Mute", type="primary"):
            with _closing_if_done():
                until = reader.now + parse_duration(length)
                reader.store.refuse_if_read_only()
                own = Pattern(namespaces=() if reader.access.has_all_namespaces else reader.access.namespaces)
                add_mute(reader.store, reader.now, until, incident.id, own, storable(reason.strip()))


@st.dialog("End this mute", on_dismiss=_close)
def _unmute(view: View, number: str) -> None:
    reader = new_reader()
    mute = next((mute for mute in reader.mutes if str(mute.id) == number and mute.until > reader.now), None)
    if mute is None:
        st.text("This mute is not in force.")
        return
    covers = f"the incident {mute.incident}" if mute.incident else f"every incident of {mute.covers}"
    st.text(f"It covers {covers} until {view.clock(mute.until)}. {mute.reason}")
    if not reader.may_lift(mute.id):
        st.text("It also covers namespaces that are not shown here, so it cannot be ended from here.")
    elif st.button("Unmute", type="primary"):
        with _closing_if_done():
            reader.store.refuse_if_read_only()
            lift_mute(reader.store, mute.id, reader.now)


@contextmanager
def _closing_if_done() -> Iterator[None]:
    try:
        yield
    except KubelapseError as error:
        # Streamlit's own error box would read the visitor's text as Markdown.
        st.html(str(markup.render("problem.html", text=str(error))))
    else:
        _close()
        st.rerun()
