"""/healthz, /readyz and /metrics, and a server with only these and the API for `collect`."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from kubelapse.answers.reply import status_of
from kubelapse.base.errors import KubelapseError
from kubelapse.config.settings import Settings
from kubelapse.history.served import Served
from kubelapse.server.address import listening_socket
from kubelapse.server.api import api_routes
from kubelapse.server.auth import AuthMiddleware, caller_of
from kubelapse.server.departures import DepartureMiddleware
from kubelapse.server.metrics import Metrics
from kubelapse.store.errors import StoreError

# The clusters to report on. None means all.
Clusters = Callable[[], tuple[str, ...] | None]


def every_cluster() -> None:
    return None


def monitoring_routes(served: Served, settings: Settings, clusters: Clusters) -> list[Route]:
    async def healthz(_: Request) -> Response:
        return PlainTextResponse("ok\n")

    def readyz(_: Request) -> Response:
        """Ready if the store works. An unreachable cluster must not take the dashboard away."""
        try:
            served.new_reader(served.whole)
            if clusters() is not None:
                served.store.check_accepts_writes()
        except StoreError:
            return PlainTextResponse("The store cannot be used.\n", 503)
        return PlainTextResponse("ok\n")

    def metrics(request: Request) -> Response:
        try:
            reader = served.new_reader(caller_of(served, request).access)
            scrape = Metrics(reader, served.targets, clusters(), settings.kube_state_metrics)
            return Response(generate_latest(scrape), media_type=CONTENT_TYPE_PLAIN_0_0_4)
        except KubelapseError as error:
            return PlainTextResponse(f"{error}\n", status_of(error))

    return [Route("/healthz", healthz), Route("/readyz", readyz), Route("/metrics", metrics)]


@contextmanager
def serving_metrics(served: Served, settings: Settings, port: int, clusters: Clusters) -> Iterator[None]:
    routes = monitoring_routes(served, settings, clusters)
    middleware = [Middleware(AuthMiddleware, served=served), Middleware(DepartureMiddleware)]
    app = Starlette(routes=[*routes, *api_routes(served, None)], middleware=middleware)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", proxy_headers=False, ws="none"))
    thread = threading.Thread(
        target=server.run, args=([listening_socket(settings.address, port)],), name="metrics", daemon=True
    )
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(1)
