"""A page's HTML, from its URL and the store."""

from collections.abc import Iterator
from datetime import tzinfo
from importlib import import_module
from types import ModuleType

from markupsafe import Markup

from kubelapse.base.errors import KubelapseError, UsageError
from kubelapse.base.times import DAY, to_datetime
from kubelapse.base.words import listed
from kubelapse.dashboard import markup, search
from kubelapse.dashboard.background import Background
from kubelapse.dashboard.view import View
from kubelapse.history.collecting import conditions_in
from kubelapse.history.figures.targets import Targets
from kubelapse.history.page_url import PageUrl
from kubelapse.history.resolver import check_filter
from kubelapse.history.rows.observed import is_observed
from kubelapse.model.conditions import ConditionState, JobKind
from kubelapse.model.rows import Filter
from kubelapse.store.errors import NoStoreError
from kubelapse.store.reader import Reader

_MOST_NOTICES = 3
_FURTHEST_AHEAD = 3650 * DAY
_NOTHING_YET = "Nothing has been recorded yet"


def module_of(path: str) -> ModuleType:
    """Each module in `views/` is named after its page. It has `parts`, and may have `draw_controls`."""
    return import_module(f"kubelapse.dashboard.views.{path or 'overview'}")


def default_range(reader: Reader) -> str:
    return "7d" if reader.store.is_demo() else "6h"


def new_view(
    reader: Reader,
    url: PageUrl,
    zone: tzinfo,
    targets: Targets | None = None,
    background: Background | None = None,
) -> View:
    """Without a `background`, the page waits for its slow parts."""
    check_filter(reader, Filter((*url.all("cluster"), *url.all("in")), url.filter.namespaces))
    for name in ("at", "with", "since", "until"):
        if not 0 <= (url.time(name, reader.now, zone) or 0) < reader.now + _FURTHEST_AHEAD:
            raise UsageError(f"{url.get(name)!r} is too far from now to be shown.")
    span = url.span(reader.now, zone, default_range(reader))
    moment, background = url.moment(reader.now, zone), background or Background(patience=None)
    return View(reader, targets or Targets(), url, url.filter, span, moment, zone, background)


def body(view: View) -> Markup:
    if not view.reader.sources and view.url.page not in ("collectors", "exports"):
        parts = [markup.empty(_NOTHING_YET, "This page fills in once a collector reaches a cluster.")]
    else:
        parts = [*search.parts(view), *module_of(view.url.page).parts(view)]
    return markup.joined((*_notices(view), *parts))


def explained(error: KubelapseError, url: PageUrl) -> Markup:
    if isinstance(error, NoStoreError):
        return markup.empty(_NOTHING_YET, str(error))
    start_over = markup.link(PageUrl(url.page), "Start over") if isinstance(error, UsageError) else None
    return markup.notice("error", str(error), start_over)


def freshness(view: View) -> Markup:
    zone = to_datetime(view.moment, view.zone).tzname()
    if not view.is_live:
        return markup.badge("past", f"Past · {zone}")
    shown = view.url.all("in") or view.filter.clusters or tuple(view.reader.clusters)
    blind = [name for name in shown if not is_observed(view.reader, Filter((name,)), view.moment)]
    if blind or not shown:
        which = f" {listed(blind, 2)}" if view.has_many_clusters else ""
        return markup.badge("failing", f"Not recording{which} · {zone}")
    return markup.badge("live", f"Live · {zone}")


def _notices(view: View) -> Iterator[Markup]:
    if not view.is_live:
        back = markup.link(view.url.changed(at=None, since=None, until=None), "Back to now")
        yield markup.notice("past", f"This is the cluster as it was on {view.clock(view.moment)}.", back)
    elif view.url.page != "collectors":
        conditions = conditions_in(view.reader, view.filter)
        failing = [condition for condition in conditions if condition.state is ConditionState.FAILING]
        for problem in failing[:_MOST_NOTICES]:
            page = "exports" if problem.job_kind is JobKind.EXPORT else "collectors"
            yield markup.notice("failing", str(problem), markup.link(view.url.to(page), "Details"))
