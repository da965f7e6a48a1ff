"""The SDK's own client, for tests that are not asynchronous."""

import json
from contextlib import asynccontextmanager, contextmanager

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


class Assistant:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def tools(self):
        return {tool.name: tool for tool in self._portal.call(self._client.list_tools).tools}

    def text(self, tool, is_error=False, **arguments):
        result = self._portal.call(self._client.call_tool, tool, arguments)
        [content] = result.content
        assert result.is_error == is_error, content.text
        return content.text

    def ask(self, tool, **arguments):
        return json.loads(self.text(tool, **arguments))

    def error(self, tool, **arguments):
        return json.loads(self.text(tool, is_error=True, **arguments))["error"]


@contextmanager
def connected(server, mode="auto"):
    client = Client(server, mode=mode, read_timeout_seconds=60)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield Assistant(portal, client)


def over_standard_input(product, *arguments, mode="auto"):
    program, *words = map(str, (*product.program, "mcp", *arguments))
    return connected(
        StdioServerParameters(command=program, args=words, env=product.env, cwd=product.home), mode
    )


def over_http(root, headers, mode="auto"):
    """A change to `headers` holds from the next request."""

    async def sign(request):
        request.headers.update(headers)

    @asynccontextmanager
    async def transport():
        async with (
            httpx2.AsyncClient(event_hooks={"request": [sign]}, timeout=60, trust_env=False) as http,
            streamable_http_client(f"{root}/mcp", http_client=http) as streams,
        ):
            yield streams

    return connected(transport(), mode)


def bearer(token):
    return {"Authorization": f"Bearer {token}"}
