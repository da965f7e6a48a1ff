"""Renders the Jinja templates in `templates/`. They escape all but Markup, so cluster text stays text.

The functions here are the macros of `parts.html`, with types, for building table cells and sections.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from kubelapse.base.words import shortened
from kubelapse.dashboard.palette import LOOKS
from kubelapse.history.page_url import PageUrl

_TEMPLATES = Environment(
    loader=PackageLoader("kubelapse.dashboard"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=lambda value: "" if value is None else value,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals["LOOKS"] = LOOKS
_TEMPLATES.filters |= {"thousands": "{:,}".format}
_PARTS: Mapping[str, Callable[..., Markup]] = vars(_TEMPLATES.get_template("parts.html").module)


_LONGEST_CELL = 1000


class Header(NamedTuple):
    """A table's column. A title that starts with # marks a column of numbers."""

    title: str
    # What to show in place of the title.
    content: object = None


def render(template: str, **values: object) -> Markup:
    return Markup(_TEMPLATES.get_template(template).render(values))


def compile_templates() -> None:
    for name in _TEMPLATES.list_templates():
        _TEMPLATES.get_template(name)


def joined(parts: Iterable[object], separator: str = "") -> Markup:
    return Markup(separator).join(escape(part) for part in parts if part is not None)


def link(url: PageUrl, text: object, title: str | None = None, class_: str | None = None) -> Markup:
    return _PARTS["link"](url, text, title, class_)


def outside_link(address: str) -> Markup:
    """The address must be known to be http or https."""
    return _PARTS["outside_link"](address)


def download_link(url: PageUrl, text: str, title: str | None = None) -> Markup:
    return _PARTS["download_link"](url, text, title)


def dim(text: object) -> Markup:
    return _PARTS["dim"](text)


def strong(text: object) -> Markup:
    return _PARTS["strong"](text)


def code(text: object) -> Markup:
    return _PARTS["code"](text)


def tooltip(text: object, title: str | None) -> Markup:
    return _PARTS["tooltip"](text, title)


def badge(state: str, text: str | None = None) -> Markup:
    return _PARTS["badge"](state, text)


def glyph(state: str, title: str, is_highlighted: bool) -> Markup:
    return _PARTS["glyph"](state, title, is_highlighted)


def heading(title: object, state: Markup | None = None) -> Markup:
    return _PARTS["heading"](title, state or "")


def section(title: object, *body: object, aside: object = None, links: Sequence[Markup] = ()) -> Markup:
    """For what kubelapse says of itself. An answer about a cluster goes through `sections.py`."""
    return _PARTS["section"](title, body, aside, links)


def folded(title: str, content: Markup) -> Markup:
    return _PARTS["folded"](title, content)


def empty(title: str, *advice: object) -> Markup:
    """Stands in for a table that has no rows."""
    return _PARTS["empty"](title, joined(advice, " "))


def notice(state: str, *text: object) -> Markup:
    return _PARTS["notice"](state, joined(text, " "))


def facts(pairs: Mapping[str, object]) -> Markup:
    """Names and values. A pair with no value is left out."""
    return _PARTS["facts"](pairs)


def first_few(links: Sequence[object], total: int, more: PageUrl | None = None) -> Markup:
    return _PARTS["first_few"](links, total, more)


def table(columns: Sequence[str | Header], rows: Iterable[Sequence[object]]) -> Markup:
    headers = [Header(column) if isinstance(column, str) else column for column in columns]
    labelled = [(title.removeprefix("#"), title.startswith("#"), content) for title, content in headers]
    return _PARTS["table"](labelled, (zip(labelled, map(_cell, row), strict=True) for row in rows))


def _cell(value: object) -> object:
    if type(value) is str:
        return shortened(value, _LONGEST_CELL)
    return f"{value:,}" if type(value) is int else value


def with_restarts(why: object, restarts: str) -> Markup:
    return joined((why, restarts or None), " · ")


def bar(part: int, whole: int, state: str) -> Markup:
    width = 100 * min(part / whole, 1) if whole else 0
    # Nearly all must not look like all.
    return _PARTS["bar"](part, whole, state, min(width, 94) if part < whole else width)


def sparkline(values: Sequence[float | None], color: str, top: float | None = None) -> Markup:
    """Evenly spaced values. None, which is not observed, is hatched."""
    top = top or max((value or 0 for value in values), default=0) or 1
    width, points = 100 / max(len(values), 1), []
    for index, value in enumerate(values):
        # Zero keeps a sliver, which tells it from nothing.
        height = 100 if value is None else 95 - 95 * value / top
        points += [f"{edge * width:.1f}% {height:.0f}%" for edge in (index, index + 1)]
    gaps = [index * width for index, value in enumerate(values) if value is None]
    return _PARTS["sparkline"](",".join(points), color, gaps, width)
