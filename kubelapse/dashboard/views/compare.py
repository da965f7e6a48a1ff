"""What differs between two moments."""

import streamlit as st

from kubelapse.dashboard import filters, html
from kubelapse.dashboard.listing import page_of
from kubelapse.dashboard.view import View
from kubelapse.model.words import counted


def draw(view: View) -> None:
    with st.container(horizontal=True):
        filters.time_input(
            "Compare", "with", view.url, view.zone, width=260, placeholder="The start of the range"
        )
        filters.time_input("Against", "at", view.url, view.zone, "second at", width=260, placeholder="Now")
    other = view.url.time("with", view.querier.now, view.zone)
    before, after = sorted((min(view.span.start if other is None else other, view.querier.now), view.moment))
    found = view.querier.differences(view.only, before, after)
    title = f"From {view.clock(before)} to {view.clock(after)}"
    if not found:
        html.show(
            html.section(
                title,
                html.empty(
                    "Nothing that matches differs", "Something may still have changed and changed back."
                ),
            )
        )
        return
    shown, pages = page_of(view.url, found)
    rows = (
        (
            view.object_link(about),
            about.kind,
            words,
        )
        for _, about, words in shown
    )
    html.show(
        html.section(
            title,
            html.table(("Name", "Kind", "Difference"), rows),
            pages,
            aside=counted(len(found), "difference"),
        )
    )
