"""Sends a dataset as CSV, a report, the draft of a postmortem, or a file that a schedule wrote."""

import re
from collections.abc import Callable
from datetime import UTC
from functools import wraps
from pathlib import Path

from starlette.requests import Request as HttpRequest
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, Response, StreamingResponse

from kubelapse.answers import export
from kubelapse.answers.questions import ExportQuestion, Q, ReportQuestion, TimelineQuestion, parse_question
from kubelapse.answers.reply import printout_of, status_of
from kubelapse.answers.request import Request
from kubelapse.base.errors import KubelapseError, UsageError
from kubelapse.base.times import format_time, parse_duration, parse_zone
from kubelapse.base.words import joined
from kubelapse.dashboard.source import new_reader, served
from kubelapse.history.page_url import PageUrl
from kubelapse.store.schedules import file_path

Handler = Callable[[HttpRequest], Response]

_NO_SNIFFING = {"X-Content-Type-Options": "nosniff"}
_LONGEST_NAME = 200


def _explaining_errors(handler: Handler) -> Handler:
    @wraps(handler)
    def handle(request: HttpRequest) -> Response:
        try:
            return handler(request)
        except KubelapseError as error:
            return PlainTextResponse(str(error), status_of(error), _NO_SNIFFING)

    return handle


def _asked(request: HttpRequest, kind: type[Q], default_range: str = "", **fixed: str) -> tuple[Request, Q]:
    """A download takes its question's parameters, and `range` and `utc` as a page does."""
    given = [(name, value) for name, value in request.query_params.multi_items() if value]
    url, reader = PageUrl("", tuple(given)), new_reader(request.headers)
    given = [*(pair for pair in given if pair[0] not in ("range", "utc")), *fixed.items()]
    if url.get("utc") and url.get("timezone") not in ("", "UTC"):
        raise UsageError("Give 'utc' or 'timezone', not both.")
    if len({*url.all("range"), *url.all("since")}) > 1:
        raise UsageError("Give 'range' or 'since' only once, and not both.")
    if not url.get("since") and (length := url.get("range", default_range)):
        end = url.time("until", reader.now, parse_zone(url.get("timezone", "UTC")))
        given.append(
            ("since", format_time(max((reader.now if end is None else end) - parse_duration(length), 0)))
        )
    question = parse_question(kind, given)
    return Request(reader, question, UTC, served().targets), question


def _attached(name: str, ending: str) -> dict[str, str]:
    file_name = re.sub(r"[^A-Za-z0-9.-]", "_", name)[:_LONGEST_NAME]
    return {"Content-Disposition": f'attachment; filename="{file_name}.{ending}"'} | _NO_SNIFFING


@_explaining_errors
def postmortem(request: HttpRequest) -> Response:
    incident = request.query_params.get("incident", "")
    printout = printout_of(*_asked(request, TimelineQuestion, output="markdown", incident=incident))
    return Response(
        printout.document, headers=_attached(f"postmortem_{incident}", "md"), media_type="text/markdown"
    )


@_explaining_errors
def report(request: HttpRequest) -> Response:
    printout = printout_of(*_asked(request, ReportQuestion, default_range="7d"))
    return HTMLResponse(printout.document, headers=_attached("report", "html"))


@_explaining_errors
def dataset_rows(request: HttpRequest) -> Response:
    asked, question = _asked(request, ExportQuestion, dataset=request.path_params["name"])
    pieces = export.answer(asked, question).answer
    headers = _attached(joined("_", question.dataset, question.workload, question.node), "csv")
    return StreamingResponse((text for text, _ in pieces), media_type="text/csv", headers=headers)


@_explaining_errors
def scheduled_file(request: HttpRequest) -> Response:
    """Sends a file that a schedule wrote. The path comes from the store, never from the request."""
    url, reader = PageUrl("", tuple(request.query_params.multi_items())), new_reader(request.headers)
    if unknown := {name for name, _ in url.parameters} - {"schedule", "since"}:
        raise UsageError(f"{min(unknown)!r} is not a parameter of this download.")
    since = url.get("since")
    # A file can hold any of the store's workloads.
    is_valid = since.isdecimal() and len(since) < 16 and reader.sees_everything
    known = is_valid and file_path(reader.store, url.get("schedule"), int(since))
    if not (known and (path := Path(known)).is_file() and not path.is_symlink()):
        raise KubelapseError("No schedule has such a file on this machine.")
    return FileResponse(path, filename=path.name, headers=_NO_SNIFFING)
