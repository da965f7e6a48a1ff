"""What the dashboard serves beside Streamlit's own routes."""

from functools import cache
from pathlib import Path

from plotly.offline import get_plotlyjs, get_plotlyjs_version
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from kubelapse.dashboard import downloads
from kubelapse.dashboard.internals import index_page
from kubelapse.history.page_url import PAGES

SCRIPT = Path(__file__).with_name("script.py")
PLOTLY_PATH = f"plotly-{get_plotlyjs_version()}.js"


@cache
def _plotly_source() -> bytes:
    return str(get_plotlyjs()).encode()


def _plotly(_: Request) -> Response:
    kept = {"Cache-Control": "private, max-age=31536000, immutable"}
    return Response(_plotly_source(), media_type="text/javascript", headers=kept)


def routes() -> list[Route]:
    index = index_page()

    async def page(_: Request) -> HTMLResponse:
        """Streamlit's own answer to a link to an inner page causes errors in the browser."""
        return HTMLResponse(index, headers={"Cache-Control": "no-cache"})

    return [
        *(Route(f"/{path}", page) for path in PAGES),
        Route(f"/{PLOTLY_PATH}", _plotly),
        Route("/download/file", downloads.scheduled_file),
        Route("/download/report.html", downloads.report),
        Route("/download/postmortem.md", downloads.postmortem),
        Route("/download/{name}.csv", downloads.dataset_rows),
    ]
