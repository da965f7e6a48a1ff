"""Serves below the path of `dashboard_url`, whether or not the proxy strips that path."""

from urllib.parse import urlsplit

from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send


class PrefixMiddleware:
    def __init__(self, app: ASGIApp, public_url: str | None) -> None:
        self._app = app
        self._prefix = urlsplit(public_url or "").path.rstrip("/")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, prefix, app = scope.get("path", ""), self._prefix, self._app
        if prefix and path == prefix and scope["type"] == "http":
            # The pages' links are relative, so they need the slash.
            query = scope["query_string"].decode("latin-1")
            app = RedirectResponse(f"{prefix}/" + (f"?{query}" if query else ""))
        elif prefix and path.startswith(f"{prefix}/"):
            raw_path = scope["raw_path"].removeprefix(prefix.encode())
            scope = {**scope, "path": path.removeprefix(prefix), "raw_path": raw_path}
        await app(scope, receive, send)
