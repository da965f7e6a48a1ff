"""A long table, sorted and shown a page at a time. Both choices live in the URL."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from markupsafe import Markup

from kubelapse.dashboard import markup
from kubelapse.history.page_url import PageUrl

if TYPE_CHECKING:
    from _typeshed import SupportsRichComparison

T = TypeVar("T")

PAGE_SIZE = 25


class Column(NamedTuple, Generic[T]):
    title: str
    cell: Callable[[T], object]
    order: "Callable[[T], SupportsRichComparison] | None" = None
    help: str | None = None


def pages_before(url: PageUrl, parameter: str) -> int:
    asked = url.get(parameter)
    return max(int(asked) - 1, 0) if asked.isdecimal() and len(asked) < 9 else 0


def page_of(
    url: PageUrl,
    items: Sequence[T],
    size: int = PAGE_SIZE,
    parameter: str = "page",
    may_be_more: bool = False,
) -> tuple[Sequence[T], Markup | None]:
    """The items to show, and the links to the others. A page's second list needs its own `parameter`."""
    last = max((len(items) - 1) // size, 0)
    page = min(pages_before(url, parameter), last)
    start = page * size
    shown = items[start : start + size]
    if not last:
        return shown, None
    return shown, markup.render(
        "paging.html",
        first=start + 1,
        last=start + len(shown),
        total=f"{len(items):,}{' or more' if may_be_more else ''}",
        previous=url.changed(**{parameter: page}) if page > 0 else None,
        next=url.changed(**{parameter: page + 2}) if page < last else None,
    )


def sortable(url: PageUrl, columns: Sequence[Column[T]], items: Sequence[T]) -> Markup:
    """A table whose headers sort it. Until one is clicked, the items keep their order."""
    sort, heads = url.get("sort"), []
    for column in columns:
        label = column.title.removeprefix("#")
        name, arrow = label.lower().replace(" ", "-"), ""
        if column.order and sort.removeprefix("-") == name:
            items = sorted(items, key=column.order, reverse=sort != name)
            arrow = " ↑" if sort == name else " ↓"
        # Numbers are most often wanted largest first.
        first, second = (f"-{name}", name) if column.title.startswith("#") else (name, f"-{name}")
        resorted = url.changed(sort=second if sort == first else first, page=None)
        head = (
            markup.link(resorted, label + arrow, column.help)
            if column.order
            else markup.tooltip(label, column.help)
        )
        heads.append(markup.Header(column.title, head))
    shown, pages = page_of(url, items)
    return markup.joined(
        (markup.table(heads, ([column.cell(item) for column in columns] for item in shown)), pages)
    )
