"""The read-only API under /api/v1. The answers themselves come from `answers/`, as the commands' do."""

import base64
import json
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from functools import partial
from typing import Annotated, NamedTuple
from urllib.parse import quote, urlencode, urlsplit

import msgspec
from msgspec import Meta
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from kubelapse.answers.catalog import answer
from kubelapse.answers.export import export
from kubelapse.answers.printout import MEDIA_TYPE, ZONE_HEADER
from kubelapse.answers.questions import ExportQuestion, Question
from kubelapse.answers.request import Asking
from kubelapse.base.errors import KubelapseError, UsageError, suggest
from kubelapse.base.times import parse_zone
from kubelapse.base.words import shortened, storable
from kubelapse.history.figures.targets import Targets
from kubelapse.history.querier import Querier
from kubelapse.server.endpoints import DEFAULT_LIMIT, ENDPOINTS, HIGHEST_LIMIT, ROOT, Endpoint, openapi
from kubelapse.store.database import Store
from kubelapse.store.errors import StoreError
from kubelapse.store.snapshot import Snapshot

_HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
_REPEATABLE = ("cluster", "namespace", "where")
_PAGING = ("limit", "cursor")
# Where an answer is an object, the list in it that is paged.
_LISTS = ("workloads", "pods", "gaps", "nodes")
_DOCUMENTS = {"markdown": "text/markdown", "csv": "text/csv"}
# Proxies refuse long headers.
_MOST_NOTES, _LONGEST_NOTE = 5, 250


class _Cursor(NamedTuple):
    """It holds the reading of the store, so any replica gives the next page of the same list."""

    offset: Annotated[int, Meta(ge=0)]
    snapshot: Snapshot


def api_routes(store: Store, targets: Targets, public_url: str | None) -> list[Route]:
    def respond(endpoint: Endpoint, request: Request) -> Response:
        try:
            return _respond(endpoint, request, store, targets, public_url)
        except KubelapseError as error:
            return refusal(error)

    def unknown(request: Request) -> Response:
        name = request.path_params["rest"].partition("/")[0]
        known = suggest(name, (endpoint.name for endpoint in ENDPOINTS))
        return refusal(KubelapseError(f"There is no such endpoint. {known} See {ROOT}/openapi.json."))

    return [
        Route(f"{ROOT}/openapi.json", lambda _: _json(openapi())),
        *(
            Route(f"{ROOT}/{one.name}" + "/{rest:path}" * bool(one.in_path), partial(respond, one))
            for one in ENDPOINTS
        ),
        Route(ROOT + "/{rest:path}", unknown),
    ]


def refusal(error: KubelapseError) -> Response:
    status = 400 if isinstance(error, UsageError) else 503 if isinstance(error, StoreError) else 404
    return _json({"error": str(error)}, status)


def _json(value: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(value), status, _HEADERS | (headers or {}), "application/json")


def _respond(
    endpoint: Endpoint, request: Request, store: Store, targets: Targets, public_url: str | None
) -> Response:
    question, zone, cursor = _question(endpoint, request), _zone(request), _cursor(request)
    # The dashboard's remembered targets are a minute old, and would differ from page to page.
    querier = Querier(
        store, targets=Targets(targets.configured), snapshot=cursor.snapshot if cursor else None
    )
    if isinstance(question, ExportQuestion):
        pieces = export(Asking(querier, question, zone), question)
        return StreamingResponse((text for text, _ in pieces), headers=_HEADERS, media_type="text/csv")
    is_for_command, output = MEDIA_TYPE in request.headers.get("accept", ""), getattr(question, "output", "")
    if output == "table" and not is_for_command:
        raise UsageError("A table is for the command line: use --server. Leave 'output' out for JSON.")
    limit, printout = _limit(request), answer(endpoint.name, querier, question, zone)
    if is_for_command:
        return Response(msgspec.json.encode(printout), headers=_HEADERS, media_type=MEDIA_TYPE)
    notes = [f"Check failed: {printout.failure}."] * bool(printout.failure) + printout.notes
    headers = {"Kubelapse-Notes": json.dumps([shortened(one, _LONGEST_NOTE) for one in notes[:_MOST_NOTES]])}
    if printout.json is None:
        return Response(
            printout.document, headers=_HEADERS | headers, media_type=_DOCUMENTS.get(output, "text/html")
        )
    start = cursor.offset if cursor else 0
    page, total = _page(printout.json, slice(start, start + limit))
    if start + limit < total:
        following = base64.urlsafe_b64encode(
            msgspec.json.encode(_Cursor(start + limit, querier.snapshot))
        ).decode()
        kept = [pair for pair in request.query_params.multi_items() if pair[0] != "cursor"]
        # A proxy hides the scheme and perhaps a path. A request by port-forward has passed none.
        is_public = public_url and urlsplit(public_url).hostname == request.url.hostname
        root = (
            public_url
            if public_url and (is_public or "x-forwarded-for" in request.headers)
            else str(request.base_url)
        )
        address = root.rstrip("/") + quote(request.scope["path"])
        headers["Link"] = f'<{address}?{urlencode([*kept, ("cursor", following)])}>; rel="next"'
    return _json(page, headers=headers | {"Kubelapse-Total": str(total)})


def _page(whole: object, members: slice) -> tuple[object, int]:
    if isinstance(whole, list):
        return whole[members], len(whole)
    assert isinstance(whole, dict)
    name = next(name for name in _LISTS if name in whole)
    return whole | {name: whole[name][members]}, len(whole[name])


def _question(endpoint: Endpoint, request: Request) -> Question:
    fields = {
        field.encode_name: field
        for field in msgspec.structs.fields(endpoint.question)
        if field.name != endpoint.in_path
    }
    given: dict[str, object] = (
        {endpoint.in_path: storable(request.path_params["rest"])} if endpoint.in_path else {}
    )
    for key in request.query_params:
        # The flag is --namespace-selector.
        name, values = key.replace("-", "_"), list(map(storable, request.query_params.getlist(key)))
        if name in _PAGING and not isinstance(endpoint.answers, str):
            continue
        if name not in fields:
            raise UsageError(f"{key!r} is not a parameter of {endpoint.name}. {suggest(name, fields)}")
        is_list = name in _REPEATABLE
        if len(set(values)) > 1 and not is_list:
            raise UsageError(f"Give {key!r} only once.")
        given[name] = values if is_list else values[0]
    try:
        return msgspec.convert(given, endpoint.question, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"{error}. See {ROOT}/openapi.json.".replace("`$.", "`")) from None


def _limit(request: Request) -> int:
    text = request.query_params.get("limit", str(DEFAULT_LIMIT))
    with suppress(ValueError):
        if 1 <= int(text) <= HIGHEST_LIMIT:
            return int(text)
    raise UsageError(f"'limit' must be a number from 1 to {HIGHEST_LIMIT}, and is {text!r}.")


def _cursor(request: Request) -> _Cursor | None:
    if (text := request.query_params.get("cursor")) is None:
        return None
    with suppress(ValueError, msgspec.DecodeError):
        cursor = msgspec.json.decode(base64.urlsafe_b64decode(text), type=_Cursor)
        if min([cursor.snapshot.now, *(one.sealed for one in cursor.snapshot.clusters)]) >= 0:
            return cursor
    raise UsageError("That 'cursor' is not one of ours. Take it from the Link header.")


def _zone(request: Request) -> tzinfo:
    name = request.headers.get(ZONE_HEADER, "UTC")
    with suppress(ValueError):
        return datetime.strptime(name, "%z").tzinfo or UTC
    return parse_zone(name)
