"""Builds HTML. Whatever is not already Markup is escaped, so cluster text stays text."""

from collections.abc import Iterable, Mapping, Sequence

import streamlit as st
from markupsafe import Markup, escape

from kubelapse.dashboard.palette import LOOKS
from kubelapse.model.place import Place


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """`class_` and `data_label` become `class` and `data-label`. None leaves an attribute or child out."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{pairs}>{joined(children)}</{name}>")


def joined(parts: Iterable[object], separator: str = "") -> Markup:
    return Markup(separator).join(escape(part) for part in parts if part is not None)


def show(*parts: object) -> None:
    st.html(str(tag("div", *parts, class_="kl")))


def link(place: Place, text: object, title: str | None = None, class_: str | None = None) -> Markup:
    return tag("a", text, href=place.url, title=title, class_=class_, data_go="")


def dim(text: object) -> Markup:
    return tag("span", text, class_="dim")


def badge(word: str, text: str | None = None) -> Markup:
    look = LOOKS[word]
    return tag(
        "span",
        tag("i", look.glyph, aria_hidden="true"),
        text or word,
        class_="badge",
        style=f"--c:{look.color}",
    )


def section(title: object, *body: object, aside: object = None) -> Markup:
    return tag(
        "section", tag("header", tag("h2", title), aside and tag("span", aside, class_="aside")), *body
    )


def empty(title: str, *advice: object) -> Markup:
    return tag("div", tag("strong", title), tag("p", joined(advice, " ")), class_="empty")


def notice(word: str, *text: object) -> Markup:
    look = LOOKS[word]
    return tag(
        "div",
        tag("i", look.glyph),
        tag("span", joined(text, " ")),
        class_="notice",
        style=f"--c:{look.color}",
        role="status",
    )


def facts(pairs: Mapping[str, object]) -> Markup:
    return tag(
        "dl", *(tag("div", tag("dt", name), tag("dd", value)) for name, value in pairs.items() if value)
    )


def some(links: Sequence[object], total: int, more: Place | None = None) -> Markup:
    """The first few of a long list."""
    rest = f"and {total - len(links):,} more" if total > len(links) else None
    return tag(
        "span", joined((*links, rest and (link(more, rest) if more else dim(rest))), " "), class_="some"
    )


def table(columns: Sequence[str | tuple[str, object]], rows: Iterable[Sequence[object]]) -> Markup:
    """A column is its title, or its title and a header. A title that starts with # marks numbers."""
    titles = [column if isinstance(column, str) else column[0] for column in columns]
    kinds = ["number" if title.startswith("#") else None for title in titles]
    labels = [title.removeprefix("#") for title in titles]
    heads = (
        label if isinstance(column, str) else column[1] for label, column in zip(labels, columns, strict=True)
    )
    head = tag(
        "tr", *(tag("th", one, class_=kind, scope="col") for one, kind in zip(heads, kinds, strict=True))
    )
    body = (
        tag(
            "tr",
            *(
                tag("td", _cell(cell), class_=kind, data_label=label)
                for cell, kind, label in zip(row, kinds, labels, strict=True)
            ),
        )
        for row in rows
    )
    return tag("div", tag("table", tag("thead", head), tag("tbody", *body)), class_="table")


def _cell(value: object) -> object:
    return f"{value:,}" if type(value) is int else value


def bar(part: int, whole: int, word: str) -> Markup:
    width = 100 * min(part / whole, 1) if whole else 0
    # Nearly all must not look like all.
    width = min(width, 94) if part < whole else width
    fill = tag("span", style=f"width:{width:.1f}%;background:{LOOKS[word].color}")
    return tag("span", tag("span", fill, class_="track"), f"{part:,} of {whole:,}", class_="bar")


def sparkline(values: Sequence[float | None], color: str, top: float | None = None) -> Markup:
    """Evenly spaced values. None, which is not observed, is hatched."""
    top = top or max((value or 0 for value in values), default=0) or 1
    width, points, gaps = 100 / max(len(values), 1), ["0 100%"], []
    for index, value in enumerate(values):
        # Zero keeps a sliver, which tells it from nothing.
        height = 100 if value is None else 95 - 95 * value / top
        points += [f"{edge * width:.1f}% {height:.0f}%" for edge in (index, index + 1)]
        if value is None:
            gaps.append(tag("u", style=f"left:{index * width:.1f}%;width:{width:.1f}%"))
    shape = tag("b", style=f"background:{color};clip-path:polygon({','.join(points)},100% 100%)")
    return tag("span", shape, *gaps, class_="spark", aria_hidden="true")
