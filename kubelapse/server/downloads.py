"""Streams a dataset as CSV, or sends a file that a schedule wrote."""

from datetime import UTC
from functools import partial
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from kubelapse.exports.csv_format import csv_chunks
from kubelapse.history.page_url import PageUrl
from kubelapse.history.querier import Querier
from kubelapse.model.datasets import dataset_named
from kubelapse.model.errors import KubelapseError, UsageError
from kubelapse.model.times import parse_duration, parse_zone
from kubelapse.store.database import Store

_NO_SNIFFING = {"X-Content-Type-Options": "nosniff"}


def _page_url(request: Request) -> PageUrl:
    return PageUrl("", tuple(request.query_params.multi_items()))


def _dataset(store: Store, request: Request) -> Response:
    url = _page_url(request)
    try:
        dataset, querier = dataset_named(request.path_params["name"]), Querier(store)
        zone = parse_zone(name) if (name := url.get("timezone")) else UTC
        step = parse_duration(text) if (text := url.get("step")) else None
        lines = querier.cells(
            dataset,
            url.filter,
            url.time("since", querier.now, zone),
            url.time("until", querier.now, zone),
            step,
        )
    except KubelapseError as error:
        return PlainTextResponse(str(error), 400 if isinstance(error, UsageError) else 503, _NO_SNIFFING)
    headers = {"Content-Disposition": f'attachment; filename="{dataset.name}.csv"'} | _NO_SNIFFING
    return StreamingResponse(
        (piece for piece, _ in csv_chunks(dataset, lines, zone)), media_type="text/csv", headers=headers
    )


def _file(store: Store, request: Request) -> Response:
    """Sends a file that a schedule wrote. The path comes from the store, never from the request."""
    url = _page_url(request)
    since = url.get("since")
    known = (
        since.isdecimal() and len(since) < 16 and Querier(store).export_path(url.get("schedule"), int(since))
    )
    if not (known and (path := Path(known)).is_file() and not path.is_symlink()):
        return PlainTextResponse("No schedule has such a file on this machine.", 404)
    return FileResponse(path, filename=path.name, headers=_NO_SNIFFING)


def routes(store: Store) -> list[Route]:
    return [
        Route("/download/file", partial(_file, store)),
        Route("/download/{name}.csv", partial(_dataset, store)),
    ]
