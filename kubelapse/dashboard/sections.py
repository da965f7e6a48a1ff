"""The sections that show an answer about a cluster. Each says what was not observed, so no view has to."""

from collections.abc import Mapping
from typing import TypeVar

from markupsafe import Markup

from kubelapse.dashboard import markup
from kubelapse.dashboard.view import View
from kubelapse.history.rows.observed import Answer, Observed
from kubelapse.history.tables.selection import Selection

T = TypeVar("T")
# By the text of its link.
Downloads = Mapping[str, Selection]


def listing(
    view: View,
    title: str,
    answer: Answer[T],
    *body: object,
    if_none: str,
    advice: object = None,
    aside: object = None,
    download: Selection | Downloads,
) -> Markup:
    """`body` shows the answer. `if_none` is what an empty one means, if everything was observed."""
    observed = answer.observed
    if not answer:
        return section(view, title, observed, nothing(observed, if_none, advice), download={})
    return section(view, title, observed, *body, aside=aside, download=download)


def section(
    view: View,
    title: str,
    observed: Observed,
    *body: object,
    aside: object = None,
    download: Selection | Downloads,
) -> Markup:
    downloads = {"CSV": download} if isinstance(download, Selection) else download
    links = [view.download_link(selection, text) for text, selection in downloads.items()]
    asides = markup.joined((aside or None, observed.share_in_words or None), " · ")
    return markup.section(title, caveat(view, observed), *body, aside=asides, links=links)


def caveat(view: View, observed: Observed) -> Markup | None:
    """Names the resources that were not observed at all."""
    if not (words := observed.missing_in_words):
        return None
    return markup.notice("unobserved", words, markup.link(view.url.to("collectors", search=None), "Details"))


def nothing(observed: Observed, if_none: str, advice: object = None) -> Markup | None:
    """Stands in for an empty answer. Where nothing was observed, the caveat says all there is to say."""
    if observed.is_nothing:
        return None
    return markup.empty(if_none if observed.is_complete else f"{if_none}, as far as was observed", advice)
