"""The API under /api/v1. Its answers and actions come from `answers/`, as the commands' do."""

import base64
import json
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from functools import partial
from hashlib import blake2b
from typing import Annotated, NamedTuple
from urllib.parse import quote, urlencode, urlsplit

import msgspec
from msgspec import Meta
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request as HttpRequest
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from kubelapse.answers.acting import perform
from kubelapse.answers.actions import ACTIONS, Action, parse_action
from kubelapse.answers.export import answer as export
from kubelapse.answers.export import cells_as_json
from kubelapse.answers.printout import CELLS_MEDIA_TYPE, MEDIA_TYPE, ZONE_HEADER
from kubelapse.answers.questions import QUESTIONS, ExportQuestion, Question, parse_question
from kubelapse.answers.reply import printout_of, status_of
from kubelapse.answers.request import Request
from kubelapse.base.errors import KubelapseError, UsageError, suggest
from kubelapse.base.times import parse_zone
from kubelapse.base.words import shortened
from kubelapse.history.figures.targets import Targets
from kubelapse.history.served import Served
from kubelapse.server.auth import caller_of
from kubelapse.server.openapi import DEFAULT_LIMIT, DOCUMENTS, HIGHEST_LIMIT, ROOT, openapi
from kubelapse.store.reader import Reader
from kubelapse.store.snapshot import Snapshot

_HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
_PAGING = ("limit", "cursor")
# Where an answer is an object, the list in it that is paged.
_LISTS = ("workloads", "pods", "gaps", "nodes")
_MEDIA_TYPES = {"markdown": "text/markdown", "csv": "text/csv"}
# Proxies refuse long headers.
_MOST_NOTES, _LONGEST_NOTE = 5, 250
_LARGEST_BODY = 100_000


class _Cursor(NamedTuple):
    """It holds the reading of the store, so any replica gives the next page of the same list."""

    offset: Annotated[int, Meta(ge=0)]
    snapshot: Snapshot
    # Of the whole list. Pruning or a mute can change it even for the same snapshot.
    digest: str


def api_routes(served: Served, public_url: str | None) -> list[Route]:
    def respond(kind: type[Question], request: HttpRequest) -> Response:
        try:
            return _respond(kind, request, served, public_url)
        except KubelapseError as error:
            return _json({"error": str(error)}, status_of(error))

    async def act(kind: type[Action], request: HttpRequest) -> Response:
        try:
            # A form on another site cannot send this type.
            if not request.headers.get("content-type", "").startswith("application/json"):
                raise UsageError("Send the body as application/json.")
            action = parse_action(kind, await _body(request))
            printout = await run_in_threadpool(
                lambda: perform(action, served.store, caller_of(served, request), _zone(request))
            )
        except KubelapseError as error:
            return _json({"error": str(error)}, status_of(error))
        return _json(printout)

    def unknown(request: HttpRequest) -> Response:
        known = suggest(request.path_params["rest"].partition("/")[0], (kind.command for kind in QUESTIONS))
        return _json({"error": f"There is no such endpoint. {known} See {ROOT}/openapi.json."}, 404)

    return [
        Route(f"{ROOT}/openapi.json", lambda _: _json(openapi())),
        *(
            Route(f"{ROOT}/{kind.command}" + ("/{rest:path}" if kind.in_path else ""), partial(respond, kind))
            for kind in QUESTIONS
        ),
        *(Route(f"{ROOT}/{kind.command}", partial(act, kind), methods=["POST"]) for kind in ACTIONS),
        Route(ROOT + "/{rest:path}", unknown),
    ]


async def _body(request: HttpRequest) -> bytes:
    body = b""
    async for piece in request.stream():
        if len(body := body + piece) > _LARGEST_BODY:
            raise UsageError(f"The body is larger than {_LARGEST_BODY:,} bytes.")
    return body


def _json(value: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(value), status, _HEADERS | (headers or {}), "application/json")


def _respond(kind: type[Question], request: HttpRequest, served: Served, public_url: str | None) -> Response:
    is_paged = kind.command not in DOCUMENTS
    given = [pair for pair in request.query_params.multi_items() if not (is_paged and pair[0] in _PAGING)]
    given += [(kind.in_path, request.path_params["rest"])] if kind.in_path else []
    question, cursor = parse_question(kind, given), _cursor(request)
    reader = Reader(
        served.store, caller_of(served, request).access, snapshot=cursor.snapshot if cursor else None
    )
    # The dashboard's remembered targets are a minute old, and would differ from page to page.
    asked = Request(reader, question, _zone(request), Targets(served.targets.configured))
    if isinstance(question, ExportQuestion):
        if CELLS_MEDIA_TYPE in request.headers.get("accept", ""):
            return StreamingResponse(
                cells_as_json(asked, question), headers=_HEADERS, media_type=CELLS_MEDIA_TYPE
            )
        pieces = export(asked, question).answer
        return StreamingResponse((text for text, _ in pieces), headers=_HEADERS, media_type="text/csv")
    is_for_command, output = MEDIA_TYPE in request.headers.get("accept", ""), getattr(question, "output", "")
    if output == "table" and not is_for_command:
        raise UsageError("A table is for the command line: use --server. Leave 'output' out for JSON.")
    limit, printout = _limit(request), printout_of(asked, question)
    if is_for_command:
        return Response(msgspec.json.encode(printout), headers=_HEADERS, media_type=MEDIA_TYPE)
    notes = [f"Check failed: {printout.failure}.", *printout.notes] if printout.failure else printout.notes
    headers = {
        "Kubelapse-Notes": json.dumps([shortened(note, _LONGEST_NOTE) for note in notes[:_MOST_NOTES]])
    }
    if printout.json is None:
        media_type = _MEDIA_TYPES.get(output) or DOCUMENTS[kind.command]
        return Response(printout.document, headers=_HEADERS | headers, media_type=media_type)
    start = cursor.offset if cursor else 0
    page, whole = _page(printout.json, slice(start, start + limit))
    digest = blake2b(msgspec.json.encode(whole), digest_size=8).hexdigest()
    if cursor and cursor.digest != digest:
        error = "The list has changed since the page before, as when history is pruned. Start again."
        return _json({"error": error}, 410)
    if start + limit < len(whole):
        following = base64.urlsafe_b64encode(
            msgspec.json.encode(_Cursor(start + limit, reader.snapshot, digest))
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
    return _json(page, headers=headers | {"Kubelapse-Total": str(len(whole))})


def _page(answer: object, members: slice) -> tuple[object, list[object]]:
    """The answer with only these members of its list, and the whole list."""
    if isinstance(answer, list):
        return answer[members], answer
    assert isinstance(answer, dict)
    if not (name := next((name for name in _LISTS if name in answer), None)):
        return answer, []
    return answer | {name: answer[name][members]}, answer[name]


def _limit(request: HttpRequest) -> int:
    text = request.query_params.get("limit", str(DEFAULT_LIMIT))
    with suppress(ValueError):
        if 1 <= int(text) <= HIGHEST_LIMIT:
            return int(text)
    raise UsageError(f"'limit' must be a number from 1 to {HIGHEST_LIMIT}, and is {text!r}.")


def _cursor(request: HttpRequest) -> _Cursor | None:
    if (text := request.query_params.get("cursor")) is None:
        return None
    with suppress(ValueError, msgspec.DecodeError):
        cursor = msgspec.json.decode(base64.urlsafe_b64decode(text), type=_Cursor)
        if min([cursor.snapshot.now, *(cluster.sealed for cluster in cursor.snapshot.clusters)]) >= 0:
            return cursor
    raise UsageError("That 'cursor' is not one of ours. Take it from the Link header.")


def _zone(request: HttpRequest) -> tzinfo:
    name = request.headers.get(ZONE_HEADER, "UTC")
    with suppress(ValueError):
        return datetime.strptime(name, "%z").tzinfo or UTC
    return parse_zone(name)
