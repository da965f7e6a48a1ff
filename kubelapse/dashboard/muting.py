"""The dialogs that mute, unmute and acknowledge. Following a link only opens one, and changes nothing."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from kubelapse.answers.acting import LONGEST_TEXT, perform
from kubelapse.answers.actions import AckAction, Action, MuteAction
from kubelapse.base.errors import KubelapseError
from kubelapse.base.words import printable
from kubelapse.dashboard import filters, markup
from kubelapse.dashboard.source import caller, new_reader, served
from kubelapse.dashboard.view import View
from kubelapse.history.incidents.incident_history import open_incidents
from kubelapse.history.page_url import PageUrl
from kubelapse.history.served import ANONYMOUS
from kubelapse.history.story.postmortem import find_incident
from kubelapse.model.rows import EVERYTHING

_REQUESTS = dict.fromkeys(("mute", "unmute", "ack"))
_ASKED = "dialog"


def take_request(url: PageUrl) -> PageUrl:
    """Moves a link's request for a dialog out of the URL, and returns the URL without it.

    So Back never comes to a dialog, and closing one leaves the URL to whatever link is followed next.
    """
    rest = url.changed(**_REQUESTS)
    if rest != url:
        st.session_state[_ASKED] = url
        filters.show(rest)
    return rest


def open_dialog(view: View) -> None:
    asked: PageUrl | None = st.session_state.get(_ASKED)
    if asked is None or asked.changed(**_REQUESTS) != view.url:
        _close()
    elif wanted := asked.get("mute"):
        _mute(wanted)
    elif wanted := asked.get("ack"):
        _acknowledge(wanted)
    elif wanted := asked.get("unmute"):
        _unmute(view, wanted)


def _close() -> None:
    st.session_state.pop(_ASKED, None)


@st.dialog("Mute this incident", on_dismiss=_close)
def _mute(incident_id: str) -> None:
    with _explaining():
        reader = new_reader()
        found = [found for found in open_incidents(reader, EVERYTHING, reader.now) if found.id == incident_id]
        if not found or found[0].values.muted:
            st.text("This incident is already muted." if found else "This incident is not open.")
            return
        st.text(found[0].title)
        with st.form("mute", border=False):
            length = st.text_input("For how long", "2h", help="Such as 30m, 2h or 3d")
            reason = st.text_input("Reason", placeholder="For whoever sees the mute", max_chars=LONGEST_TEXT)
            if st.form_submit_button("Mute", type="primary"):
                _perform(MuteAction(incident=incident_id, length=length, reason=reason))


@st.dialog("Acknowledge this incident", on_dismiss=_close)
def _acknowledge(incident_id: str) -> None:
    with _explaining():
        st.text(find_incident(new_reader(), incident_id, EVERYTHING).title)
        with st.form("ack", border=False):
            # With no sign-in, nothing else says who it is.
            name = st.text_input("Your name", max_chars=100) if caller().name == ANONYMOUS else ""
            note = st.text_area(
                "Note", placeholder="For the timeline and the postmortem", max_chars=LONGEST_TEXT
            )
            if st.form_submit_button("Acknowledge", type="primary"):
                _perform(AckAction(incident=incident_id, note=note), printable(name).strip())


@st.dialog("End this mute", on_dismiss=_close)
def _unmute(view: View, number: str) -> None:
    with _explaining():
        reader = new_reader()
        mute = next(
            (mute for mute in reader.actions.mutes if str(mute.id) == number and mute.until > reader.now),
            None,
        )
        if mute is None:
            st.text("This mute is not in force.")
            return
        covers = f"the incident {mute.incident}" if mute.incident else f"every incident of {mute.covers}"
        st.text(f"It covers {covers} until {view.clock(mute.until)}. {mute.reason}")
        if not reader.actions.may_lift(mute.id):
            st.text("It also covers namespaces that are not shown here, so it cannot be ended from here.")
        elif st.button("Unmute", type="primary"):
            _perform(MuteAction(lift=mute.id))


def _perform(action: Action, name: str = "") -> None:
    who = caller()
    perform(action, served().store, who._replace(name=name or who.name), None)
    _close()
    st.rerun()


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except KubelapseError as error:
        # Streamlit's own error box would read the visitor's text as Markdown.
        st.html(str(markup.render("problem.html", text=str(error))))
