"""An answer as JSON, and its JSON schema. Both come from the annotations of its named tuples."""

from collections.abc import Iterator
from datetime import datetime
from functools import cache
from types import UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin, get_type_hints

import msgspec

from kubelapse.base.times import format_time
from kubelapse.model.datasets.fields import About, Members

Schema = dict[str, Any]

_PLAIN, _ALL = About("", ""), Members()


class _Key(NamedTuple):
    """One key of an object."""

    name: str
    type: Any
    about: About
    members: Members


def _hints(shape: type) -> dict[str, Any]:
    """Of its fields, and of the properties whose type is annotated like a field's."""
    properties = {
        name: get_type_hints(member.fget, include_extras=True)["return"]
        for name, member in vars(shape).items()
        if isinstance(member, property)
    }
    annotated = {name: hint for name, hint in properties.items() if get_origin(hint) is Annotated}
    return get_type_hints(shape, include_extras=True) | annotated


@cache
def _keys(shape: type, chosen: Members) -> list[_Key]:
    keys = []
    for name, hint in _hints(shape).items():
        hint, *notes = get_args(hint) if get_origin(hint) is Annotated else (hint,)
        about = next((note for note in notes if isinstance(note, About)), _PLAIN)
        members = next((note for note in notes if isinstance(note, Members)), _ALL)
        if not about.is_internal and name not in chosen.without and name in (chosen.just or [name]):
            keys.append(_Key(name, hint, about, members))
    return keys


def as_json(value: Any, chosen: Members = _ALL) -> Any:
    if isinstance(value, list):
        return [as_json(item) for item in value]
    if not isinstance(value, tuple):
        return value
    found: dict[str, Any] = {}
    for name, _, about, members in _keys(type(value), chosen):
        item = getattr(value, name)
        if members.inline:
            found |= as_json(item, members)
        elif isinstance(item, str) and about.in_json:
            found[name] = msgspec.json.decode(item)
        elif about.is_time and item is not None and not about.in_json:
            found[name] = format_time(item)
        else:
            found[name] = as_json(item, members) if isinstance(item, tuple | list) else item
    return found


class Schemas:
    """Collects the schemas of the objects that it meets, to be referred to under `prefix`."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self.by_name: dict[str, Schema] = {}

    def of(self, hint: Any, chosen: Members = _ALL, title: str = "") -> Schema:
        origin = get_origin(hint)
        if origin in (Union, UnionType):
            return {"anyOf": [self.of(option, chosen, title) for option in get_args(hint)]}
        if isinstance(origin, type) and issubclass(origin, list):
            return {"type": "array", "items": self.of(*get_args(hint))}
        if not (isinstance(hint, type) and issubclass(hint, tuple)):
            [schema], shared = msgspec.json.schema_components([hint], ref_template=self._prefix + "{name}")
            self.by_name |= shared
            return dict(schema)
        name, properties = title + hint.__name__, dict(self._properties(hint, chosen))
        self.by_name[name] = {"type": "object", "properties": properties, "required": list(properties)}
        return {"$ref": self._prefix + name}

    def _properties(self, shape: type, chosen: Members) -> Iterator[tuple[str, Schema]]:
        for name, hint, about, members in _keys(shape, chosen):
            if members.inline:
                yield from self._properties(hint, members)
                continue
            if shown := about.in_json or (about.is_time and Annotated[datetime, msgspec.Meta(tz=True)]):
                hint = shown | None if type(None) in get_args(hint) else shown
            # An object with only some of its members needs a name of its own.
            schema = self.of(hint, members, "" if members == _ALL else shape.__name__)
            yield name, schema | {"description": about.help} if about.help else schema
