"""The questions as MCP tools at /mcp, under the access of whoever the guard has let in."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC

from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from kubelapse.assistants import require_sdk
from kubelapse.assistants.asking import Local
from kubelapse.base.errors import KubelapseError
from kubelapse.history.figures.targets import Targets
from kubelapse.history.served import Served
from kubelapse.server.auth import caller_of

_INTERNAL_ERROR = -32603


def mcp_route(served: Served) -> Route:
    return Route("/mcp", _Endpoint(served))


class _Endpoint:
    """A class, since Starlette gives only those the plain ASGI call that the SDK takes."""

    def __init__(self, served: Served) -> None:
        self._served = served

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            # Loading the SDK takes a second or two, so it waits for the first assistant.
            await run_in_threadpool(require_sdk)
        except KubelapseError as error:
            refusal = {"code": _INTERNAL_ERROR, "message": str(error)}
            await JSONResponse({"jsonrpc": "2.0", "id": None, "error": refusal}, 501)(scope, receive, send)
            return
        from kubelapse.assistants.protocol import new_server, serve_request

        await serve_request(new_server(lambda: self._source(HTTPConnection(scope))), scope, receive, send)

    @contextmanager
    def _source(self, request: HTTPConnection) -> Iterator[Local]:
        served = self._served
        reader = served.new_reader(caller_of(served, request).access)
        yield Local(reader, UTC, Targets(served.targets.configured))
