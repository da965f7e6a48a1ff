"""Stops the work on an answer whose client has left. Threads cannot be cancelled, so they have to ask."""

import asyncio
import threading
from contextlib import suppress

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kubelapse.base.abandoning import CLIENT_HAS_LEFT, AbandonedError


class DepartureMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") not in ("GET", "HEAD"):
            await self._app(scope, receive, send)
            return
        has_left, messages = threading.Event(), asyncio.Queue[Message]()

        async def listen() -> None:
            await messages.put({"type": "http.request"})
            # These methods have no body that anyone reads.
            while (message := await receive())["type"] != "http.disconnect":
                pass
            has_left.set()
            await messages.put(message)

        token, listening = CLIENT_HAS_LEFT.set(has_left), asyncio.create_task(listen())
        try:
            with suppress(AbandonedError):
                await self._app(scope, messages.get, send)
        finally:
            listening.cancel()
            CLIENT_HAS_LEFT.reset(token)
