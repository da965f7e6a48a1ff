"""A tool for each question of the registry: its description, its schema, and the question of a call."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

import msgspec

from kubelapse.answers.json_form import Schema
from kubelapse.answers.questions import QUESTIONS, ExportQuestion, Question, parse_question
from kubelapse.base.errors import UsageError, suggest
from kubelapse.base.words import joined
from kubelapse.model.datasets.catalog import OPTIONS, dataset_named

# These are about a terminal or a script, so they are no parameters of a tool. An empty list needs no
# refusing here, since the notes come with it.
_FIXED = {"output": "json", "partial": True, "check": False, "excel": False}
# Their commands write files.
_DESCRIPTIONS = {
    "report": "Sum up a period, beside the period before: incidents, capacity, targets and rollouts.",
    "export": "Give the rows of a dataset, for what the other tools do not answer.",
}
_Arguments = dict[str, str | bool | int | float | list[str] | None]


def tools() -> dict[str, type[Question]]:
    return {kind.command: kind for kind in QUESTIONS}


def description_of(kind: type[Question]) -> str:
    return _DESCRIPTIONS.get(kind.command) or kind.__doc__ or ""


def schema_of(kind: type[Question]) -> Schema:
    fields = [field for field in msgspec.structs.fields(kind) if field.name not in _FIXED]
    fields.sort(key=lambda field: field.name in Question.__struct_fields__)
    return {
        "type": "object",
        "properties": {field.encode_name: _property(field) for field in fields},
        "required": [field.encode_name for field in fields if field.required or field.name == kind.in_path],
    }


def _property(field: msgspec.structs.FieldInfo) -> Schema:
    """Some assistants refuse `anyOf`, null, `default`, or a property with no `type`."""
    hint, about = get_args(field.type)
    schema = msgspec.json.schema(hint)
    plain = next(option for option in schema.get("anyOf", [schema]) if option.get("type") != "null")
    default = f"Default: {field.default}." if field.default and field.default is not msgspec.NODEFAULT else ""
    # The help is written to follow the placeholder.
    words = joined(": ", about.extra["metavar"].strip("[]"), about.description)
    return {"type": "string", **plain, "description": joined(" ", words, default)}


def question_from(tool: str, arguments: Mapping[str, Any], namespaces: Sequence[str]) -> Question:
    """`namespaces` hold where the call names none."""
    if not (kind := tools().get(tool)):
        raise UsageError(f"There is no tool {tool!r}. {suggest(tool, tools())}")
    schema = schema_of(kind)
    try:
        # Assistants often fill in what they mean to leave out.
        given = {
            name: value
            for name, value in msgspec.convert(arguments, _Arguments).items()
            if value not in (None, "", [])
        }
    except msgspec.ValidationError:
        raise UsageError("Give each parameter as text, true or false, or a list of texts.") from None
    if unknown := sorted(given.keys() - schema["properties"].keys()):
        raise UsageError(
            f"{unknown[0]!r} is not a parameter of {tool}. {suggest(unknown[0], schema['properties'])}"
        )
    if missing := [name for name in schema["required"] if name not in given]:
        raise UsageError(f"Give {missing[0]!r}. {schema['properties'][missing[0]]['description']}")
    fixed = {name: value for name, value in _FIXED.items() if name in kind.__struct_fields__}
    question = parse_question(kind, (given | fixed).items())
    if not isinstance(question, ExportQuestion) or "namespace" in OPTIONS[dataset_named(question.dataset)]:
        question.namespaces = question.namespaces or list(namespaces)
    return question
