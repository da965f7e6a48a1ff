"""What the search box finds, above any view."""

from collections.abc import Iterator

from markupsafe import Markup

from kubelapse.base.words import shortened
from kubelapse.dashboard import markup, sections
from kubelapse.dashboard.listing import page_of, pages_before
from kubelapse.dashboard.view import View
from kubelapse.history.incidents.incident import Incident, length_in_words
from kubelapse.history.page_url import stamp
from kubelapse.history.search import Match, NameMatch, search
from kubelapse.model.datasets.listings import MATCHES

_AT_ONCE = 6
# From the start of the page. To count all could mean reading every pod.
_COUNTED = 20


def parts(view: View) -> Iterator[Markup]:
    if not view.filter.search.strip():
        return
    enough = pages_before(view.url, "found") * _AT_ONCE + _COUNTED
    found = search(view.reader, view.filter, view.span, enough)
    shown, pages = page_of(view.url, found, _AT_ONCE, "found", may_be_more=len(found) >= enough)
    yield sections.listing(
        view,
        f"Found for “{shortened(view.filter.search, 60)}”",
        found,
        markup.render("found.html", lines=[_line(view, match) for match in shown]),
        pages,
        if_none="Nothing in this range has these words",
        advice="Choose a longer one, or clear the other filters.",
        aside="In this range, gone or not",
        download=view.over_range(MATCHES, view.filter),
    )


def _line(view: View, match: Match) -> tuple[object, ...]:
    if isinstance(match, Incident):
        number, cluster, values = match
        link = view.incident_link(cluster, number)
        state = markup.badge(values.severity if values.stage == "open" else values.stage)
        lasted = length_in_words(view.reader, cluster, values)
        return (
            link,
            state,
            f"began {view.clock(values.since)}, for {lasted}:",
            shortened(f"{match.title}. {values.cause}"),
        )
    if not isinstance(match, NameMatch):
        if match.time is None:
            return view.object_link(match.about), match.words
        link = view.object_link(match.about, at=stamp(match.time))
        return link, f"{match.words}, as of {view.clock(match.time)}"
    if match.deleted is None:
        return (view.object_link(match.about),)
    went = f"gone since {view.clock(match.deleted)}{' or earlier' if match.went_in_a_gap else ''}"
    return view.object_link(match.about, at=stamp(match.deleted - 1)), markup.badge("deleted", went)
