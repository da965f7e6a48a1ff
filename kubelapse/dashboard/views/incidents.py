"""Open, muted and past incidents."""

from markupsafe import Markup

from kubelapse.dashboard import cards, html
from kubelapse.dashboard.listing import page_of
from kubelapse.dashboard.view import View
from kubelapse.model.intervals import Interval

_AT_ONCE = 15


def draw(view: View) -> None:
    during = view.querier.incidents_during(
        view.only, Interval(min(view.span.start, view.moment), view.moment + 1)
    )
    groups = {
        "Open": [one for one in view.open_incidents if not one.values.muted],
        "Muted": [one for one in view.open_incidents if one.values.muted],
        "Past": [one for one in during if one.values.closed],
    }
    shown, pages = page_of(view.url, [(title, one) for title, its in groups.items() for one in its], _AT_ONCE)
    sections = []
    for title, its in groups.items():
        if here := [one for group, one in shown if group == title]:
            sections.append(html.section(title, cards.incidents(view, here), aside=f"{len(its):,}"))
        elif title == "Open" and not its:
            sections.append(
                html.section(
                    title,
                    html.empty(
                        "No incident that matches is open", "Past ones are those of the chosen range."
                    ),
                )
            )
    html.show(*sections, pages, _mutes(view))


def _mutes(view: View) -> Markup:
    active = [one for one in view.querier.mutes() if one.since <= view.moment < one.until]
    rows = ((one.id, view.clock(one.until), one.incident or str(one.pattern), one.reason) for one in active)
    hint = html.joined(("For planned work: ", html.code("kubelapse mute --node NAME --for 2h")))
    return html.section(
        "Mutes", html.table(("#Number", "Until", "Covers", "Reason"), rows) if active else None, aside=hint
    )
