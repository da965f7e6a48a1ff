"""Streams a dataset as CSV, or sends a file that a schedule wrote."""

from datetime import UTC
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from kubelapse.dashboard.source import open_store
from kubelapse.exports.csv_format import csv_chunks
from kubelapse.history.cells import read_cells
from kubelapse.model.datasets import dataset_named
from kubelapse.model.errors import KubelapseError, UsageError
from kubelapse.model.place import Place
from kubelapse.model.times import parse_duration, parse_zone
from kubelapse.store.reader import Reader
from kubelapse.store.schedules import file_path

_NO_SNIFFING = {"X-Content-Type-Options": "nosniff"}


def _place(request: Request) -> Place:
    return Place("", tuple(request.query_params.multi_items()))


def _dataset(request: Request) -> Response:
    place = _place(request)
    try:
        dataset, reader = dataset_named(request.path_params["name"]), Reader(open_store())
        zone = parse_zone(name) if (name := place.get("timezone")) else UTC
        step = parse_duration(text) if (text := place.get("step")) else None
        lines = read_cells(
            reader,
            dataset,
            place.filter,
            place.time("since", reader.now, zone),
            place.time("until", reader.now, zone),
            step,
        )
    except KubelapseError as error:
        return PlainTextResponse(str(error), 400 if isinstance(error, UsageError) else 503, _NO_SNIFFING)
    headers = {"Content-Disposition": f'attachment; filename="{dataset.name}.csv"'} | _NO_SNIFFING
    return StreamingResponse(
        (piece for piece, _ in csv_chunks(dataset, lines, zone)), media_type="text/csv", headers=headers
    )


def _file(request: Request) -> Response:
    """The request names a row of the store, never a path."""
    place = _place(request)
    since = place.get("since")
    known = (
        since.isdecimal() and len(since) < 16 and file_path(open_store(), place.get("schedule"), int(since))
    )
    if not (known and (path := Path(known)).is_file() and not path.is_symlink()):
        return PlainTextResponse("No schedule has such a file on this machine.", 404)
    return FileResponse(path, filename=path.name, headers=_NO_SNIFFING)


ROUTES = [Route("/download/file", _file), Route("/download/{name}.csv", _dataset)]
