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
        "Open": [incident for incident in view.open_incidents if not incident.values.muted],
        "Muted": [incident for incident in view.open_incidents if incident.values.muted],
        "Past": [incident for incident in during if incident.values.closed],
    }
    shown, pages = page_of(
        view.url, [(title, incident) for title, members in groups.items() for incident in members], _AT_ONCE
    )
    sections = []
    for title, members in groups.items():
        if here := [incident for group, incident in shown if group == title]:
            sections.append(html.section(title, cards.incidents(view, here), aside=f"{len(members):,}"))
        elif title == "Open" and not members:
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
    active = [mute for mute in view.querier.mutes() if mute.since <= view.moment < mute.until]
    rows = (
        (mute.id, view.clock(mute.until), mute.incident or str(mute.pattern), mute.reason) for mute in active
    )
    hint = html.joined(("For planned work: ", html.code("kubelapse mute --node NAME --for 2h")))
    return html.section(
        "Mutes", html.table(("#Number", "Until", "Covers", "Reason"), rows) if active else None, aside=hint
    )
