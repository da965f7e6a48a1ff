"""The store that the dashboard shows."""

from collections.abc import Callable
from functools import cache

from kubelapse.config.load import load_settings
from kubelapse.history.figures.targets import Targets
from kubelapse.history.querier import Querier, queriers_of
from kubelapse.store.database import Store

_served: Callable[[], Querier] | None = None


def serve_from(new_querier: Callable[[], Querier]) -> None:
    """Streamlit runs the script by its path, so the server can hand this over only through a global."""
    global _served
    _served = new_querier


@cache
def _default() -> Callable[[], Querier]:
    settings = load_settings()
    return queriers_of(Store(settings.store), Targets(settings.targets))


def new_querier() -> Querier:
    return (_served or _default())()
