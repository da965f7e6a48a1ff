"""Serves the dashboard."""

import logging
import os
import signal
import threading
import tomllib
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import streamlit as st
from starlette.middleware import Middleware

from kubelapse import dashboard
from kubelapse.dashboard import source
from kubelapse.dashboard.place import PAGES
from kubelapse.server import downloads
from kubelapse.server.address import is_loopback
from kubelapse.server.deep_links import page_routes
from kubelapse.server.guard import OriginGuard

log = logging.getLogger(__name__)

_DASHBOARD = Path(dashboard.__file__).parent


def run_server(store: Path, address: str, port: int, stopping: threading.Event) -> None:
    """Runs until a signal arrives or `stopping` is set."""
    closed = threading.Event()

    def end_with_background_work() -> None:
        stopping.wait()
        if not closed.is_set():
            os.kill(os.getpid(), signal.SIGTERM)

    @asynccontextmanager
    async def lifespan(_: st.App) -> AsyncIterator[None]:
        log.info("Dashboard: http://%s:%d", f"[{address}]" if ":" in address else address, port)
        threading.Thread(target=end_with_background_work, daemon=True).start()
        yield

    if stopping.is_set():
        return
    source.show(store)
    guard = Middleware(OriginGuard, loopback_only=is_loopback(address))
    config = dict(_flatten(tomllib.loads((_DASHBOARD / ".streamlit" / "config.toml").read_text())))
    try:
        st.App(
            _DASHBOARD / "app.py",
            routes=[*downloads.ROUTES, *page_routes(filter(None, PAGES))],
            middleware=[guard],
            lifespan=lifespan,
        ).run(config=config | {"server.address": address, "server.port": port})
    finally:
        closed.set()


def _flatten(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
