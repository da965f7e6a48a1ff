"""A dataset is a named tuple whose annotations say what each field means.

That one table gives the store its columns, CSV its header, the dashboard its labels and the docs their text.
"""

from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar, get_args, get_type_hints

Values = tuple[Any, ...]
V = TypeVar("V", bound=Values)
V_co = TypeVar("V_co", bound=Values, covariant=True)


class About(NamedTuple):
    label: str
    help: str


class Field(NamedTuple):
    name: str
    label: str
    help: str
    is_number: bool = False


IDENTITY_FIELDS = {
    field.name: field
    for field in (
        Field("time", "Time", "When the recorder saw it."),
        Field("event", "Event", "Why there is a row."),
        Field("cluster", "Cluster", "The cluster's name in the store."),
        Field("namespace", "Namespace", "Empty for a cluster-scoped object."),
        Field("apiGroup", "API group", "Empty for the core group."),
        Field("kind", "Kind", "The object's kind."),
        Field("name", "Name", "The object's name."),
        Field("uid", "UID", "Tells apart objects that had the same name."),
    )
}


class Dataset(Generic[V]):
    def __init__(self, name: str, help: str, values_type: type[V], identity: Sequence[str]) -> None:
        self.name = name
        self.help = help
        self.values_type = values_type
        self.identity = tuple(identity)
        self.fields = {
            name: _field(name, *get_args(annotation))
            for name, annotation in get_type_hints(values_type, include_extras=True).items()
        }
        self.columns = (
            *(IDENTITY_FIELDS[name] for name in ("time", "event", *identity)),
            *self.fields.values(),
        )

    def __repr__(self) -> str:
        return f"Dataset({self.name!r})"


def _field(name: str, value_type: object, about: About) -> Field:
    return Field(name, about.label, about.help, is_number=int in (value_type, *get_args(value_type)))
