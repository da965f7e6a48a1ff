"""The frame around every page, and the loop that draws it again."""

from collections.abc import Callable, Iterator
from datetime import UTC, tzinfo
from importlib import import_module

import streamlit as st
from markupsafe import Markup

from kubelapse.dashboard import filters, html
from kubelapse.dashboard.source import new_querier
from kubelapse.dashboard.view import View
from kubelapse.history.page_url import PAGES, PageUrl
from kubelapse.model.conditions import ConditionState, JobKind
from kubelapse.model.errors import KubelapseError, UsageError
from kubelapse.model.rows import Filter
from kubelapse.model.times import parse_zone, to_datetime
from kubelapse.store.errors import NoStoreError

_REFRESH_SECONDS = 4
_MOST_NOTICES = 3


def view_name(path: str) -> str:
    return path or "overview"


def draw_view(view: View) -> None:
    """Each module in `views/` is named after its page, and has a function `draw`."""
    import_module(f"kubelapse.dashboard.views.{view_name(view.url.page)}").draw(view)


def live_page(path: str) -> Callable[[], None]:
    @st.fragment(run_every=_REFRESH_SECONDS)
    def page() -> None:
        url = filters.current_url(path)
        top, bar, notices, body = (st.container() for _ in range(4))
        states: list[Markup] = []
        try:
            querier = new_querier()
            is_demo = querier.store.is_demo()
            states += [html.badge("demo", "Demo: a replayed recording")] * is_demo
            zone, default = UTC if url.get("utc") else _browser_zone(), "7d" if is_demo else "6h"
            with bar:
                filters.draw(url, querier, zone, default)
            querier.check_clusters(url.all("cluster"))
            span, moment = url.span(querier.now, zone, default), url.moment(querier.now, zone)
            view = View(querier, url, url.filter, span, moment, zone)
            states.append(_freshness(view))
            with notices:
                if found := list(_notices(view)):
                    html.show(*found)
            with body:
                if not querier.is_empty or path in ("collectors", "exports"):
                    draw_view(view)
                else:
                    html.show(
                        html.empty(
                            "Nothing has been recorded yet",
                            "This page fills in once a collector reaches a cluster.",
                        )
                    )
        except KubelapseError as error:
            with body:
                html.show(_explain(error, url))
        with top:
            html.show(html.render("navigation.html", url=url, home=PageUrl(""), pages=PAGES, states=states))

    return page


def _explain(error: KubelapseError, url: PageUrl) -> Markup:
    if isinstance(error, NoStoreError):
        return html.empty("Nothing has been recorded yet", str(error))
    return html.notice(
        "error",
        str(error),
        html.link(PageUrl(url.page), "Start over") if isinstance(error, UsageError) else None,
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
    if not view.querier.is_observed(Filter(view.only.clusters), view.moment):
        return html.badge("failing", f"Not recording · {zone}")
    return html.badge("live", f"Live · {zone}")


def _notices(view: View) -> Iterator[Markup]:
    if not view.is_live:
        back = html.link(view.url.changed(at=None, since=None, until=None), "Back to now")
        yield html.notice("past", f"This is the cluster as it was on {view.clock(view.moment)}.", back)
    elif view.url.page != "collectors":
        failing = [
            condition
            for condition in view.querier.conditions(view.only)
            if condition.state is ConditionState.FAILING
        ]
        for problem in failing[:_MOST_NOTICES]:
            yield html.notice(
                "failing",
                str(problem),
                html.link(
                    view.url.to("exports" if problem.job_kind is JobKind.EXPORT else "collectors"),
                    "Details",
                ),
            )
