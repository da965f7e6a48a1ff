"""The store that the dashboard shows."""

from functools import cache

from kubelapse.config.load import load_settings
from kubelapse.history.figures.targets import Targets
from kubelapse.history.served import Served
from kubelapse.model.access import access_to
from kubelapse.store.database import Store
from kubelapse.store.reader import Reader

_served: Served | None = None


def serve_from(given: Served) -> None:
    """Streamlit runs the script by its path, so the server can hand this over only through a global."""
    global _served
    _served = given


@cache
def _default() -> Served:
    settings = load_settings()
    return Served(Store(settings.store), access_to(settings.namespaces), Targets(settings.targets))


def served() -> Served:
    return _served or _default()


def new_reader() -> Reader:
    return served().new_reader()
