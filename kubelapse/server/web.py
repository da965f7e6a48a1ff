"""Serves the dashboard."""

import asyncio
import logging
import os
import threading
import tomllib
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import urlsplit

import streamlit as st
import uvicorn
from starlette.middleware import Middleware
from starlette.routing import Route

from kubelapse import dashboard
from kubelapse.config.settings import Settings
from kubelapse.dashboard import internals, source
from kubelapse.dashboard.routes import SCRIPT, routes
from kubelapse.history.served import Served
from kubelapse.server.address import usable
from kubelapse.server.api import api_routes
from kubelapse.server.auth import AuthMiddleware
from kubelapse.server.departures import DepartureMiddleware
from kubelapse.server.mcp import mcp_route
from kubelapse.server.monitoring import Clusters, every_cluster, monitoring_routes
from kubelapse.server.prefix import PrefixMiddleware

log = logging.getLogger(__name__)

_DASHBOARD = Path(dashboard.__file__).parent
_TICK_SECONDS = 0.1
_GRACE_SECONDS = 2


def run_server(
    served: Served, settings: Settings, stopping: threading.Event, clusters: Clusters = every_cluster
) -> None:
    """Runs until a signal arrives or `stopping` is set. A signal sets `stopping` too."""

    @asynccontextmanager
    async def lifespan(_: st.App) -> AsyncIterator[None]:
        # Streamlit's runtime exists only from here on. No request is answered before this ends.
        from kubelapse.dashboard.warming import warm_up

        await asyncio.to_thread(warm_up)
        log.info("Dashboard: %s", settings.link_to_dashboard)
        ending = asyncio.create_task(_end_together(internals.running_server(), stopping))
        yield
        ending.cancel()

    if stopping.is_set():
        return
    source.serve_from(served)
    # Otherwise a request from loopback could name another sender, and a proxy there would not be known.
    os.environ["FORWARDED_ALLOW_IPS"] = ""
    config = dict(_flatten(tomllib.loads((_DASHBOARD / ".streamlit" / "config.toml").read_text())))
    st.App(
        SCRIPT,
        routes=own_routes(served, clusters),
        middleware=[
            Middleware(PrefixMiddleware, public_url=settings.dashboard_url),
            Middleware(AuthMiddleware, served=served),
            Middleware(DepartureMiddleware),
        ],
        lifespan=lifespan,
    ).run(
        config=config
        | {"server.address": usable(settings.address), "server.port": settings.port}
        | _public(settings)
    )


def own_routes(served: Served, clusters: Clusters = every_cluster) -> list[Route]:
    """All but Streamlit's."""
    settings = served.settings()
    return [
        *monitoring_routes(served, settings, clusters),
        *api_routes(served, settings.dashboard_url),
        mcp_route(served),
        *routes(),
    ]


async def _end_together(server: uvicorn.Server, stopping: threading.Event) -> None:
    """Ends the server and the background work as soon as either is told to end."""
    while not (server.should_exit or stopping.is_set()):
        await asyncio.sleep(_TICK_SECONDS)
    server.should_exit = True
    stopping.set()
    # The server would wait for ever for a download that nobody reads. A client sees the cut as an error.
    await asyncio.sleep(_GRACE_SECONDS)
    internals.cut_connections(server)


def _public(settings: Settings) -> dict[str, list[str]]:
    """Allows the origin of `dashboard_url`, so that Streamlit does not look up the public address."""
    url = urlsplit(settings.dashboard_url or "")
    return {"server.corsAllowedOrigins": [f"{url.scheme}://{url.netloc}"]} if settings.dashboard_url else {}


def _flatten(table: dict[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
