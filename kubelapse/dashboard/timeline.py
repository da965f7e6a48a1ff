"""What happened, as a table."""

from collections.abc import Sequence

from markupsafe import Markup

from kubelapse.dashboard import markup, sections
from kubelapse.dashboard.listing import page_of
from kubelapse.dashboard.view import View
from kubelapse.history.rows.observed import Answer
from kubelapse.history.story.narration import rows_for_a_page, timeline_of
from kubelapse.history.tables.selection import Selection
from kubelapse.model.datasets.listings import TIMELINE, TimelineEntry
from kubelapse.model.rows import Filter

_AT_ONCE = 12


def table(view: View, entries: Sequence[TimelineEntry]) -> Markup:
    rows = (
        (view.time_link(entry.time), _subject(view, entry), entry.sentence(view.zone)) for entry in entries
    )
    return markup.table(("Time", "About", "What happened"), rows)


def _subject(view: View, entry: TimelineEntry) -> object:
    if entry.kind == "Incident" and not entry.apiGroup:
        return view.incident_link(entry.cluster, entry.name)
    if entry.name:
        return view.object_link(entry.about, with_kind=not entry.about.is_node)
    return entry.subject if entry.subject == entry.cluster else view.in_cluster(entry.cluster, entry.subject)


def of_one(view: View, filter: Filter) -> Answer[TimelineEntry]:
    """Of a workload or a node."""
    return timeline_of(view.reader, filter, view.past, rows_for_a_page(view.reader, filter, view.past.end))


def section(view: View, filter: Filter, entries: Answer[TimelineEntry]) -> Markup:
    shown, pages = page_of(view.url, entries[::-1], _AT_ONCE, "happened")
    span = entries.observed.span
    return sections.listing(
        view,
        "What happened",
        entries,
        table(view, shown),
        pages,
        if_none="Nothing changed in this range",
        advice="Choose a longer one.",
        download=Selection(TIMELINE, filter, *span),
    )
