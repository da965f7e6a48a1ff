"""Serves a link to an inner page without the errors that Streamlit's own answer causes."""

from collections.abc import Iterable
from importlib.resources import files

from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import Route

# Untold, the front end guesses that /scale is the server's root, and logs two 404s before it finds out.
_HINT = "<script>window.__streamlit = {BACKEND_BASE_URL: new URL('.', location.href).href}</script>"


def page_routes(paths: Iterable[str]) -> list[Route]:
    index = (files("streamlit") / "static" / "index.html").read_text(encoding="utf-8")

    async def page(_: Request) -> HTMLResponse:
        return HTMLResponse(
            index.replace("<head>", f"<head>{_HINT}", 1), headers={"Cache-Control": "no-cache"}
        )

    return [Route(f"/{path}", page) for path in paths]
