"""A long table, sorted and shown a page at a time. Both choices live in the URL."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from markupsafe import Markup

from kubelapse.dashboard import html
from kubelapse.model.place import Place

T = TypeVar("T")

PAGE_SIZE = 25


class Column(NamedTuple, Generic[T]):
    title: str
    cell: Callable[[T], object]
    order: Callable[[T], Any] | None = None
    help: str | None = None


def page_of(place: Place, items: Sequence[T], size: int = PAGE_SIZE) -> tuple[Sequence[T], Markup | None]:
    """The items to show, and the links to the others."""
    last = max((len(items) - 1) // size, 0)
    asked = place.get("page")
    page = min(int(asked) - 1 if asked.isdecimal() and len(asked) < 9 else 0, last)
    start = max(page, 0) * size
    shown = items[start : start + size]
    if not last:
        return shown, None
    return shown, html.tag(
        "div",
        html.dim(f"{start + 1:,} to {start + len(shown):,} of {len(items):,}"),
        html.link(place.changed(page=page), "Previous") if page > 0 else None,
        html.link(place.changed(page=max(page, 0) + 2), "Next") if page < last else None,
        class_="pages",
    )


def sortable(place: Place, columns: Sequence[Column[T]], items: Sequence[T]) -> Markup:
    """Unsorted, the items keep their order."""
    sort, heads = place.get("sort"), []
    for column in columns:
        label = column.title.removeprefix("#")
        name, arrow = label.lower().replace(" ", "-"), ""
        if column.order and sort.removeprefix("-") == name:
            items = sorted(items, key=column.order, reverse=sort != name)
            arrow = " ↑" if sort == name else " ↓"
        # Numbers are most often wanted largest first.
        first, second = (f"-{name}", name) if column.title.startswith("#") else (name, f"-{name}")
        resorted = place.changed(sort=second if sort == first else first, page=None)
        head = (
            html.link(resorted, label + arrow, column.help)
            if column.order
            else html.tag("span", label, title=column.help)
        )
        heads.append((column.title, head))
    shown, pages = page_of(place, items)
    return html.joined(
        (html.table(heads, ([column.cell(one) for column in columns] for one in shown)), pages)
    )
