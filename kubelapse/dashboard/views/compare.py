"""What differs between two moments."""

from collections.abc import Iterator, Sequence

import streamlit as st
from markupsafe import Markup

from kubelapse.base.words import counted
from kubelapse.dashboard import filters, markup
from kubelapse.dashboard.listing import page_of
from kubelapse.dashboard.view import View
from kubelapse.history.comparison import compare
from kubelapse.history.tables.selection import Selection
from kubelapse.model.datasets.listings import DIFFERENCES, Difference


def draw_controls(view: View) -> None:
    with st.container(horizontal=True):
        filters.time_input(
            "Compare", "with", view.url, view.zone, width=260, placeholder="The start of the range"
        )
        filters.time_input("Against", "at", view.url, view.zone, "second at", width=260, placeholder="Now")


def parts(view: View) -> Iterator[Markup]:
    other = view.url.time("with", view.reader.now, view.zone)
    before, after = sorted((min(view.span.start if other is None else other, view.reader.now), view.moment))
    differences, unknown, observed = compare(view.reader, view.filter, before, after)
    caveats = [
        markup.notice("unobserved", f"At {view.clock(moment)}:", str(seen))
        for moment, seen in zip((before, after), observed, strict=True)
        if not seen.is_complete
    ]
    if differences:
        body = _table(view, differences, "page")
    elif any(seen.is_nothing for seen in observed):
        body = markup.empty("These moments cannot be compared", "Choose two that were observed.")
    else:
        title = "Nothing that matches differs" + (", as far as was observed" if caveats or unknown else "")
        body = markup.empty(title, "Something may still have changed and changed back.")
    download = view.download_link(Selection(DIFFERENCES, view.filter, before, after), "CSV")
    yield markup.section(
        f"From {view.clock(before)} to {view.clock(after)}",
        *caveats,
        body,
        markup.folded(f"{len(unknown):,} could not be compared", _table(view, unknown, "unknown"))
        if unknown
        else None,
        aside=counted(len(differences), "difference") if differences else None,
        links=[download] if (differences or unknown) and before < after else [],
    )


def _table(view: View, found: Sequence[Difference], parameter: str) -> Markup:
    shown, pages = page_of(view.url, found, parameter=parameter)
    rows = ((view.object_link(difference.about), difference.text) for difference in shown)
    return markup.joined((markup.table(("Name", "Difference"), rows), pages))
