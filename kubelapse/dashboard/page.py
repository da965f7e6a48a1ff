"""What a view is given, and the loop that draws it again."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, tzinfo

import streamlit as st

from kubelapse.dashboard import filters
from kubelapse.dashboard.source import open_store
from kubelapse.dashboard.text import markdown
from kubelapse.history.status import problems
from kubelapse.model.errors import KubelapseError, UsageError
from kubelapse.model.observations import FAILING
from kubelapse.model.rows import Filter, Span
from kubelapse.model.times import parse_zone
from kubelapse.store.reader import Reader

_REFRESH_SECONDS = 3


@dataclass(frozen=True)
class View:
    reader: Reader
    only: Filter
    span: Span
    zone: tzinfo

    @property
    def moment(self) -> int:
        return self.reader.now

    @property
    def has_many_clusters(self) -> bool:
        return len(self.reader.clusters) > 1


def live_page(draw: Callable[[View], None]) -> Callable[[], None]:
    @st.fragment(run_every=_REFRESH_SECONDS)
    def page() -> None:
        try:
            reader = Reader(open_store())
            if filters.offered(reader) != st.session_state["offered"]:
                st.rerun()
            span = Span(reader.now - filters.chosen_length(), reader.now + 1)
            view = View(reader, filters.chosen_filter(), span, _browser_zone())
            with st.container():
                _show_problems(view)
            if reader.sources:
                draw(view)
            else:
                st.info(
                    "Nothing has been recorded yet. This page fills in once a collector reaches a cluster."
                )
        except KubelapseError as error:
            st.error(markdown(str(error)))

    return page


def _browser_zone() -> tzinfo:
    try:
        return parse_zone(st.context.timezone or "UTC")
    except UsageError:
        return UTC


def _show_problems(view: View) -> None:
    for problem in problems(view.reader, view.only):
        (st.error if problem.state == FAILING else st.warning)(markdown(str(problem)))
