"""The API's endpoints, and their OpenAPI description."""

from functools import cache
from typing import NamedTuple

import msgspec

from kubelapse import __version__
from kubelapse.answers import questions
from kubelapse.answers.questions import Question
from kubelapse.server import api_types
from kubelapse.server.api_types import Type

ROOT = "/api/v1"
DEFAULT_LIMIT, HIGHEST_LIMIT = 1000, 100_000


class Endpoint(NamedTuple):
    """`name` is that of its command."""

    name: str
    summary: str
    question: type[Question]
    # The types that its JSON can have, or else the media type of its document.
    answers: tuple[Type, ...] | str
    # The option that goes in the path.
    in_path: str = ""


ENDPOINTS = (
    Endpoint(
        "status",
        "Every workload's state, and the open incidents",
        questions.StatusQuestion,
        (api_types.Status,),
    ),
    Endpoint(
        "nodes",
        "Each node, and the DaemonSets that it lacks",
        questions.NodesQuestion,
        (api_types.list_of(api_types.Node),),
    ),
    Endpoint(
        "incidents",
        "The open incidents, or those of a range",
        questions.IncidentsQuestion,
        (api_types.list_of(api_types.Incident),),
    ),
    Endpoint(
        "timeline",
        "What happened, oldest first",
        questions.TimelineQuestion,
        (api_types.list_of(api_types.TimelineEntry),),
    ),
    Endpoint(
        "targets",
        "Each workload against each target",
        questions.TargetsQuestion,
        (api_types.list_of(api_types.Attainment),),
    ),
    Endpoint(
        "why",
        "The nodes or pods behind a workload's counters",
        questions.WhyQuestion,
        (api_types.WhyDaemonSet, api_types.WhyReplicas),
        "name",
    ),
    Endpoint(
        "audit",
        "Whether a DaemonSet was ready on every node",
        questions.AuditQuestion,
        (api_types.Audit,),
        "name",
    ),
    Endpoint("report", "One page about a period", questions.ReportQuestion, "text/html"),
    Endpoint("export", "A dataset", questions.ExportQuestion, "text/csv", "dataset"),
)
_REFERENCE = "#/components/schemas/{name}"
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
    "404": "There is no such workload, node or incident",
    "503": "The store cannot be read",
}


@cache
def openapi() -> dict[str, object]:
    types = [api_types.Error, *api_types.VALUES]
    types += (
        one for endpoint in ENDPOINTS if not isinstance(endpoint.answers, str) for one in endpoint.answers
    )
    found, components = msgspec.json.schema_components(types, ref_template=_REFERENCE)
    schemas = dict(zip(types, found, strict=True))
    values = components["WorkloadStatus"]["properties"]["values"]
    values["anyOf"] = [*(schemas[one] for one in api_types.VALUES), {"type": "null"}]
    refusals = {
        status: {"description": words, "content": {"application/json": {"schema": schemas[api_types.Error]}}}
        for status, words in _REFUSALS.items()
    }
    paths = {}
    for endpoint in ENDPOINTS:
        answers, (path, parameters) = endpoint.answers, _parameters(endpoint)
        if isinstance(answers, str):
            content: dict[str, object] = {answers: {"schema": {"type": "string"}}}
        else:
            schema = {"oneOf": [schemas[one] for one in answers]} if len(answers) > 1 else schemas[answers[0]]
            content, parameters = {"application/json": {"schema": schema}}, [*parameters, *_PAGING]
        done = {
            "description": f"What `kubelapse {endpoint.name}` gives",
            "content": content,
            "headers": _HEADERS,
        }
        paths[path] = {
            "get": {
                "operationId": endpoint.name,
                "summary": endpoint.summary,
                "parameters": parameters,
                "responses": {"200": done} | refusals,
            }
        }
    return {
        "openapi": "3.1.0",
        "info": {"title": "kubelapse", "version": __version__},
        # Relative to this description, so that it also holds below a proxy's path.
        "servers": [{"url": "../.."}],
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"password": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"password": []}, {}],
    }


def _parameters(endpoint: Endpoint) -> tuple[str, list[dict[str, object]]]:
    _, components = msgspec.json.schema_components([endpoint.question])
    query = components[endpoint.question.__name__]["properties"]
    query.pop(endpoint.in_path, None)
    in_path = {"": (), "name": ("workloadNamespace", "workloadName")}.get(
        endpoint.in_path, (endpoint.in_path,)
    )
    return "/".join((ROOT, endpoint.name, *(f"{{{name}}}" for name in in_path))), [
        *({"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in in_path),
        *({"name": name, "in": "query", "schema": schema} for name, schema in query.items()),
    ]
