"""Open, muted and past incidents."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from markupsafe import Markup

from kubelapse.base.words import joined, listed
from kubelapse.dashboard import cards, markup, plots, sections
from kubelapse.dashboard.bars import Mark
from kubelapse.dashboard.listing import page_of
from kubelapse.dashboard.view import View
from kubelapse.dashboard.views import incident
from kubelapse.history.incidents.incident import Incident, length_in_words
from kubelapse.history.incidents.incident_history import incidents_during
from kubelapse.history.incidents.recurring import recurrences
from kubelapse.history.rows.observed import Answer
from kubelapse.history.tables.selection import Selection
from kubelapse.incidents.rules import RULES_BY_TYPE
from kubelapse.incidents.wording import worst_hit_first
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
    yield _past(view, past, closings)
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


def _past(view: View, found: Answer[Incident], download: Selection) -> Markup:
    shown, pages = page_of(view.url, recurrences(found), _AT_ONCE, "past")
    chart, lanes = plots.new_chart(view), defaultdict[str, list[Mark]](list)
    for alike in shown:
        lanes[_subject(view, alike[0])] += map(plots.incident_mark, alike)
    chart.marks(lanes, plots.MARK_ORDER)
    rows = (_past_row(view, alike) for alike in shown)
    return sections.listing(
        view,
        "Past",
        found,
        plots.drawn(view, chart, found.observed.gaps) if lanes else None,
        markup.table(("What happened", "Severity", "Began", "Lasted", "How often", ""), rows),
        pages,
        if_none="None that matches closed in this range",
        aside=f"{len(found):,}",
        download=download,
    )


def _subject(view: View, incident: Incident) -> str:
    values = incident.values
    is_about_place = RULES_BY_TYPE[values.type].is_about_place
    names = values.node_names if is_about_place else [workload.path for workload in worst_hit_first(values)]
    cluster = incident.cluster if view.has_many_clusters or not names else ""
    return joined(": ", cluster, listed(names, 1, keep_order=True))


def _past_row(view: View, alike: Sequence[Incident]) -> tuple[object, ...]:
    """The latest, with links to the times before."""
    latest, *earlier = alike
    links = [
        markup.link(view.url.to_incident(other.id), view.clock(other.values.since))
        for other in earlier[:_AT_ONCE]
    ]
    often = markup.folded(f"{len(alike):,} times in this range", markup.first_few(links, len(earlier)))
    values = latest.values
    return (
        markup.link(
            view.url.to_incident(latest.id),
            joined(". ", latest.title, values.ending and "Closed, not mended"),
        ),
        markup.badge(values.severity),
        view.time_link(values.since),
        length_in_words(view.reader, latest.cluster, values),
        often if earlier else "once",
        markup.link(
            view.url.to_chart_of(latest.cluster, values, view.moment, view.has_many_clusters), "Open chart"
        ),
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
            if view.can_lift(mute.id)
            else None,
        )
        for mute in view.reader.actions.mutes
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
