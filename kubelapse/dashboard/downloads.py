"""Sends a dataset as CSV, a report, the draft of a postmortem, or a file that a schedule wrote."""

import re
from dataclasses import replace
from datetime import UTC, tzinfo
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, Response, StreamingResponse

from kubelapse.base.errors import KubelapseError, UsageError, suggest
from kubelapse.base.intervals import Interval
from kubelapse.base.times import DAY, parse_allowance, parse_duration, parse_zone
from kubelapse.config.cadence import parse_step
from kubelapse.dashboard.source import new_querier
from kubelapse.exports.csv_format import csv_chunks
from kubelapse.history.page_url import FILTER_PARAMETERS, PageUrl
from kubelapse.history.tables.selection import Selection
from kubelapse.model.datasets.catalog import dataset_named
from kubelapse.model.datasets.node import NODES
from kubelapse.model.rows import EVERYTHING
from kubelapse.reports.markdown import postmortem_markdown
from kubelapse.reports.page import ReportPage
from kubelapse.store.errors import StoreError

_NO_SNIFFING = {"X-Content-Type-Options": "nosniff"}
_LONGEST_NAME = 200
_REPEATABLE = ("cluster", "namespace", "where")
_DATASET_PARAMETERS = (
    *_REPEATABLE,
    "namespace_selector",
    "selector",
    "search",
    "workload",
    "kind",
    "node",
    "at",
    "changed",
    "incident",
    "grace",
    "range",
    "since",
    "until",
    "step",
    "timezone",
    "utc",
)


def _page_url(request: Request, known: tuple[str, ...]) -> PageUrl:
    """Raises for a parameter that would have no effect, since the file would look like what was asked for."""
    url = PageUrl("", tuple(request.query_params.multi_items()))
    for name in request.query_params:
        if name not in known:
            raise UsageError(f"{name!r} is not a parameter of this download. {suggest(name, known)}")
        if name not in _REPEATABLE and len(set(url.all(name))) > 1:
            raise UsageError(f"Give {name!r} only once.")
    return url


def _zone(url: PageUrl) -> tzinfo:
    name = url.get("timezone")
    if url.get("utc") and name not in ("", "UTC"):
        raise UsageError("Give 'utc' or 'timezone', not both.")
    return parse_zone(name) if name else UTC


def _times(url: PageUrl, now: int, zone: tzinfo) -> tuple[int | None, int | None]:
    """Since and until. As on a page, `range` counts back from `until`, or else from now."""
    since, until = url.time("since", now, zone), url.time("until", now, zone)
    if not (length := url.get("range")):
        return since, until
    if since is not None:
        raise UsageError("Give 'range' or 'since', not both.")
    return (now if until is None else until) - parse_duration(length), until


def _refusal(error: KubelapseError) -> Response:
    status = 400 if isinstance(error, UsageError) else 503 if isinstance(error, StoreError) else 404
    return PlainTextResponse(str(error), status, _NO_SNIFFING)


def _attached(name: str, ending: str) -> dict[str, str]:
    file_name = re.sub(r"[^A-Za-z0-9.-]", "_", name)[:_LONGEST_NAME]
    return {"Content-Disposition": f'attachment; filename="{file_name}.{ending}"'} | _NO_SNIFFING


def postmortem(request: Request) -> Response:
    try:
        url = _page_url(request, ("incident", "timezone", "utc"))
        found = new_querier().postmortem(url.get("incident"), EVERYTHING)
        text = postmortem_markdown(found, _zone(url))
    except KubelapseError as error:
        return _refusal(error)
    return Response(
        text, headers=_attached(f"postmortem_{found.incident.id}", "md"), media_type="text/markdown"
    )


def report(request: Request) -> Response:
    try:
        known = (*FILTER_PARAMETERS, "range", "since", "until", "timezone", "utc")
        url, querier = _page_url(request, known), new_querier()
        querier.check(url.filter)
        since, until = _times(url, querier.now, _zone(url))
        end = querier.now if until is None else until
        review = querier.review(url.filter, Interval(end - 7 * DAY if since is None else since, end))
        page = ReportPage(review, _zone(url)).html()
    except KubelapseError as error:
        return _refusal(error)
    return HTMLResponse(page, headers=_attached("report", "html"))


def dataset_rows(request: Request) -> Response:
    try:
        url, dataset = _page_url(request, _DATASET_PARAMETERS), dataset_named(request.path_params["name"])
        if dataset is NODES and url.get("namespace"):
            raise UsageError("Nodes have no namespace. Leave 'namespace' out.")
        querier, zone = new_querier(), _zone(url)
        step = parse_step(text, zone) if (text := url.get("step")) else None
        only = replace(url.filter, node=url.get("node") or None)
        only = querier.narrowed(only, dataset, url.get("workload"), url.get("kind"))
        since, until = _times(url, querier.now, zone)
        at = url.time("at", querier.now, zone)
        lines = querier.cells(
            Selection(
                dataset,
                only,
                since,
                until,
                step,
                at,
                url.get("changed"),
                url.all("where"),
                url.get("incident"),
                parse_allowance(url.get("grace")),
            )
        )
    except KubelapseError as error:
        return _refusal(error)
    name = "_".join(filter(None, (dataset.name, url.get("workload"), url.get("node"))))
    headers = _attached(name, "csv")
    return StreamingResponse(
        (piece for piece, _ in csv_chunks(dataset, lines, zone)), media_type="text/csv", headers=headers
    )


def scheduled_file(request: Request) -> Response:
    """Sends a file that a schedule wrote. The path comes from the store, never from the request."""
    try:
        url = _page_url(request, ("schedule", "since"))
    except UsageError as error:
        return PlainTextResponse(str(error), 400, _NO_SNIFFING)
    since = url.get("since")
    known = (
        since.isdecimal() and len(since) < 16 and new_querier().export_path(url.get("schedule"), int(since))
    )
    if not (known and (path := Path(known)).is_file() and not path.is_symlink()):
        return PlainTextResponse("No schedule has such a file on this machine.", 404)
    return FileResponse(path, filename=path.name, headers=_NO_SNIFFING)
