"""The frame around every page, and the loop that draws it again."""

from collections.abc import Callable, Iterator
from datetime import UTC, tzinfo

import streamlit as st
from markupsafe import Markup

from kubelapse.dashboard import filters, html
from kubelapse.dashboard.source import new_reader
from kubelapse.dashboard.view import View
from kubelapse.history.status import is_observed, problems
from kubelapse.history.timeline import check_clusters
from kubelapse.model.errors import KubelapseError, UsageError
from kubelapse.model.observations import FAILING
from kubelapse.model.place import PAGES, Place
from kubelapse.model.rows import Filter
from kubelapse.model.times import parse_zone, to_datetime
from kubelapse.store.errors import NoStoreError

_REFRESH_SECONDS = 4
_MOST_NOTICES = 3


def live_page(path: str, draw: Callable[[View], None]) -> Callable[[], None]:
    @st.fragment(run_every=_REFRESH_SECONDS)
    def page() -> None:
        place = filters.current_place(path)
        top, bar, notices, body = (st.container() for _ in range(4))
        states: list[Markup] = []
        try:
            reader = new_reader()
            is_demo = reader.store.is_demo()
            states += [html.badge("demo", "Demo: a replayed recording")] * is_demo
            zone, default = UTC if place.get("utc") else _browser_zone(), "7d" if is_demo else "6h"
            with bar:
                filters.draw(place, reader, zone, default)
            check_clusters(reader, place.all("cluster"))
            span, moment = place.span(reader.now, zone, default), place.moment(reader.now, zone)
            view = View(reader, place, place.filter, span, moment, zone)
            states.append(_freshness(view))
            with notices:
                if found := list(_notices(view)):
                    html.show(*found)
            with body:
                if reader.sources or path in ("collectors", "exports"):
                    draw(view)
                else:
                    html.show(
                        html.empty(
                            "Nothing has been recorded yet",
                            "This page fills in once a collector reaches a cluster.",
                        )
                    )
        except KubelapseError as error:
            with body:
                html.show(_explain(error, place))
        with top:
            html.show(_navigation(place, states))

    return page


def _explain(error: KubelapseError, place: Place) -> Markup:
    if isinstance(error, NoStoreError):
        return html.empty("Nothing has been recorded yet", str(error))
    return html.notice(
        "error",
        str(error),
        html.link(Place(place.page), "Start over") if isinstance(error, UsageError) else None,
    )


def _navigation(place: Place, states: list[Markup]) -> Markup:
    links = (
        html.link(place.to(path), title, class_="here" if path == place.page else None)
        for path, title in PAGES.items()
    )
    return html.tag(
        "nav",
        html.link(Place(""), "kubelapse", class_="brand"),
        *links,
        html.tag("span", *states, class_="state"),
    )


def _browser_zone() -> tzinfo:
    try:
        return parse_zone(st.context.timezone or "UTC")
    except UsageError:
        return UTC


def _freshness(view: View) -> Markup:
    zone = to_datetime(view.moment, view.zone).tzname()
    if not view.is_live:
        return html.badge("past", f"Past · {zone}")
    if not is_observed(view.reader, view.moment, Filter(view.only.clusters)):
        return html.badge("failing", f"Not recording · {zone}")
    return html.badge("live", f"Live · {zone}")


def _notices(view: View) -> Iterator[Markup]:
    if not view.is_live:
        back = html.link(view.place.changed(at=None, since=None, until=None), "Back to now")
        yield html.notice("past", f"This is the cluster as it was on {view.clock(view.moment)}.", back)
    elif view.place.page != "collectors":
        failing = [one for one in problems(view.reader, view.only) if one.state == FAILING]
        for problem in failing[:_MOST_NOTICES]:
            yield html.notice(
                "failing",
                str(problem),
                html.link(
                    view.place.to("exports" if problem.subject.startswith("export ") else "collectors"),
                    "Details",
                ),
            )
