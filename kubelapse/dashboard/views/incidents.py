"""Open, muted and past incidents."""

from collections.abc import Iterator

from markupsafe import Markup

from kubelapse.dashboard import cards, markup, sections
from kubelapse.dashboard.listing import page_of
from kubelapse.dashboard.view import View
from kubelapse.dashboard.views import incident
from kubelapse.history.incidents.incident import Incident
from kubelapse.history.incidents.incident_history import incidents_during
from kubelapse.history.rows.observed import Answer
from kubelapse.history.tables.selection import Selection
from kubelapse.model.datasets.incident import INCIDENTS
from kubelapse.model.datasets.listings import MUTES
from kubelapse.model.rows import Filter

_AT_ONCE = 15


def parts(view: View) -> Iterator[Markup]:
    if named := view.url.get("incident"):
        yield from incident.parts(view, named)
        return
    opened = view.open_incidents
    unmuted = opened.where(lambda incident: not incident.values.muted)
    yield _cards(
        view,
        "Open",
        unmuted,
        "No incident that matches is open",
        view.at_moment(INCIDENTS, view.filter, muted="false"),
    )
    if muted := opened.where(lambda incident: incident.values.muted):
        yield _cards(view, "Muted", muted, "", view.at_moment(INCIDENTS, view.filter, muted="true"))
    during = incidents_during(view.reader, view.filter, view.so_far)
    closings = Selection(INCIDENTS, view.filter, *view.so_far, changed="closed")
    past = during.where(lambda incident: bool(incident.values.closed))
    yield _cards(view, "Past", past, "None that matches closed in this range", closings)
    yield _mutes(view)


def _cards(view: View, title: str, found: Answer[Incident], if_none: str, download: Selection) -> Markup:
    shown, pages = page_of(view.url, found, _AT_ONCE, "page" if title == "Open" else title.lower())
    return sections.listing(
        view,
        title,
        found,
        cards.incidents(view, shown),
        pages,
        if_none=if_none,
        aside=f"{len(found):,}",
        download=download,
    )


def _mutes(view: View) -> Markup:
    rows = [
        (
            mute.id,
            view.clock(mute.since),
            view.clock(mute.until),
            mute.covers,
            mute.reason,
            markup.link(view.url.changed(unmute=mute.id), "Unmute", class_="in-place")
            if view.is_live
            else None,
        )
        for mute in view.reader.mutes
        if mute.is_active(view.moment) or (view.is_live and view.moment < mute.since < mute.until)
    ]
    hint = markup.joined(
        ("For planned work: ", markup.code("kubelapse mute --node-selector pool=blue --from 22:00 --for 2h"))
    )
    table = markup.table(("#Number", "From", "Until", "Covers", "Reason", ""), rows) if rows else None
    download = view.download_link(
        Selection(MUTES) if view.is_live else view.at_moment(MUTES, Filter()), "CSV"
    )
    return markup.section("Mutes", table, aside=hint, links=[download] if rows else [])
