"""The store that the dashboard shows, and who is looking."""

from collections.abc import Mapping
from functools import cache

import streamlit as st

from kubelapse.base.errors import UsageError
from kubelapse.config.load import load_settings
from kubelapse.history.served import Caller, Served, credential_in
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
    if settings.access is not None:
        raise UsageError(
            "Streamlit alone signs nobody in, so 'access' would not hold. Run 'kubelapse serve'."
        )
    return Served(Store(settings.store), lambda: settings)


def served() -> Served:
    return _served or _default()


def caller(headers: Mapping[str, str] | None = None) -> Caller:
    """Of a request with these headers, or else of the page that is being drawn. It can raise."""
    return served().caller(credential_in(st.context.headers if headers is None else headers))


def new_reader(headers: Mapping[str, str] | None = None) -> Reader:
    return served().new_reader(caller(headers).access)
