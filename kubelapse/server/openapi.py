"""The API's OpenAPI description, from the registry of questions and the types of their answers."""

from functools import cache
from typing import NamedTuple, get_args, get_type_hints

import msgspec

from kubelapse import __version__
from kubelapse.answers.actions import ACTIONS
from kubelapse.answers.json_form import Schemas
from kubelapse.answers.questions import QUESTIONS, Question
from kubelapse.answers.reply import answer_of

ROOT = "/api/v1"
DEFAULT_LIMIT, HIGHEST_LIMIT = 1000, 100_000


# By command, the media type of an answer that has no JSON.
DOCUMENTS = {"report": "text/html", "export": "text/csv"}
_PAGING: list[dict[str, object]] = [
    {
        "name": "limit",
        "in": "query",
        "description": "The most members of the answer's main list. The Link header leads to the next page.",
        "schema": {"type": "integer", "minimum": 1, "maximum": HIGHEST_LIMIT, "default": DEFAULT_LIMIT},
    },
    {"name": "cursor", "in": "query", "description": "From the Link header.", "schema": {"type": "string"}},
]
_HEADERS = {
    "Link": {"description": 'With rel="next", if there is another page.', "schema": {"type": "string"}},
    "Kubelapse-Notes": {
        "description": "JSON array of the command's notes, such as what was not observed.",
        "schema": {"type": "string"},
    },
}
_REFUSALS = {
    "400": "A bad parameter",
    "403": "The caller has no access, or may not do this",
    "404": "There is no such workload, node or incident",
    "409": "The list is empty, but some of the time was not observed",
    "410": "The list has changed since the page before",
    "503": "The store cannot be read",
}


class Error(NamedTuple):
    error: str


@cache
def openapi() -> dict[str, object]:
    schemas, paths = Schemas("#/components/schemas/"), dict[str, object]()
    refusals = {
        status: {"description": words, "content": {"application/json": {"schema": schemas.of(Error)}}}
        for status, words in _REFUSALS.items()
    }
    for kind in QUESTIONS:
        path, parameters = _parameters(kind)
        if kind.command in DOCUMENTS:
            content = {DOCUMENTS[kind.command]: {"schema": schemas.of(str)}}
        else:
            [answer] = get_args(get_type_hints(answer_of(kind))["return"])
            content, parameters = (
                {"application/json": {"schema": schemas.of(answer)}},
                [*parameters, *_PAGING],
            )
        done = {
            "description": "The answer",
            "content": content,
            "headers": _HEADERS,
        }
        paths[path] = {
            "get": {
                "operationId": kind.command,
                "summary": kind.__doc__,
                "parameters": parameters,
                "responses": {"200": done} | refusals,
            }
        }
    for action in ACTIONS:
        body = msgspec.json.schema_components([action])[1][action.__name__]
        paths[f"{ROOT}/{action.command}"] = {
            "post": {
                "operationId": action.command,
                "summary": action.__doc__,
                "requestBody": {"content": {"application/json": {"schema": body}}},
                "responses": {"200": {"description": "Done. Its `notes` say what."}} | refusals,
            }
        }
    return {
        "openapi": "3.1.0",
        "info": {"title": "kubelapse", "version": __version__},
        # Relative to this description, so that it also holds below a proxy's path.
        "servers": [{"url": "../.."}],
        "paths": paths,
        "components": {
            "schemas": schemas.by_name,
            "securitySchemes": {"password": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"password": []}, {}],
    }


def _parameters(kind: type[Question]) -> tuple[str, list[dict[str, object]]]:
    _, components = msgspec.json.schema_components([kind])
    query = components[kind.__name__]["properties"]
    query.pop(kind.in_path, None)
    in_path = {"": (), "name": ("workloadNamespace", "workloadName")}.get(kind.in_path, (kind.in_path,))
    return "/".join((ROOT, kind.command, *(f"{{{name}}}" for name in in_path))), [
        *({"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in in_path),
        *({"name": name, "in": "query", "schema": schema} for name, schema in query.items()),
    ]
