"""The store that the dashboard shows."""

from functools import cache

from kubelapse.config.load import load_settings
from kubelapse.history.querier import Querier
from kubelapse.store.database import Store
from kubelapse.store.read_cache import ReadCache

_served: tuple[Store, ReadCache] | None = None


def serve_from(store: Store, read_cache: ReadCache) -> None:
    """Streamlit runs the script by its path, so the server can hand these over only through a global."""
    global _served
    _served = store, read_cache


@cache
def _default() -> tuple[Store, ReadCache]:
    return Store(load_settings().store), ReadCache()


def new_querier() -> Querier:
    store, read_cache = _served or _default()
    return Querier(store, cache=read_cache)
