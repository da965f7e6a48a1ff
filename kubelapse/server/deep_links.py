"""Serves a link to an inner page without the errors that Streamlit's own answer causes."""

from collections.abc import Iterable

from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import Route

from kubelapse.dashboard.internals import index_page


def page_routes(paths: Iterable[str]) -> list[Route]:
    index = index_page()

    async def page(_: Request) -> HTMLResponse:
        return HTMLResponse(index, headers={"Cache-Control": "no-cache"})

    return [Route(f"/{path}", page) for path in paths]
