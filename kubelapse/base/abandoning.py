"""Lets long work find out that nobody waits for it any more."""

import threading
from contextvars import ContextVar

# A server sets it for each request, and the request's threads inherit it.
CLIENT_HAS_LEFT: ContextVar[threading.Event | None] = ContextVar("client_has_left", default=None)


class AbandonedError(Exception):
    """Not a `KubelapseError`, which some code would report and carry on after."""


def stop_if_abandoned() -> None:
    if (has_left := CLIENT_HAS_LEFT.get()) and has_left.is_set():
        raise AbandonedError
