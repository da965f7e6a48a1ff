"""The store that the dashboard shows."""

from functools import cache

from kubelapse.config.load import load_settings
from kubelapse.store.database import Store
from kubelapse.store.read_cache import CachingReader, ReadCache
from kubelapse.store.reader import Reader

_shown: Store | None = None
_cache = ReadCache()


def show(store: Store) -> None:
    global _shown
    _shown = store


def has_routes() -> bool:
    """Under a bare `streamlit run` there is no server of ours to stream downloads."""
    return _shown is not None


@cache
def open_store() -> Store:
    """The server's store or, under a bare `streamlit run`, the default one."""
    return _shown or Store(load_settings().store)


def new_reader() -> Reader:
    return CachingReader(open_store(), _cache)
