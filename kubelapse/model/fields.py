"""A dataset is a named tuple whose annotations say what each field means.

That one table gives the store its columns, CSV its header, the dashboard its labels and the docs their text.
"""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any, Generic, NamedTuple, TypeVar, get_args, get_type_hints

import msgspec

Values = tuple[Any, ...]
V = TypeVar("V", bound=Values)
V_co = TypeVar("V_co", bound=Values, covariant=True)


class Kind(Enum):
    TEXT = auto()
    NUMBER = auto()
    FRACTION = auto()
    FLAG = auto()
    TIME = auto()


class About(NamedTuple):
    label: str
    help: str
    is_time: bool = False


class Field(NamedTuple):
    name: str
    label: str
    help: str
    kind: Kind = Kind.TEXT


_ROW_FIELDS = {
    field.name: field
    for field in (
        Field("time", "Time", "When the collector saw it.", Kind.TIME),
        Field("event", "Event", "Why there is a row."),
        Field("cluster", "Cluster", "The cluster's name in the store."),
        Field("namespace", "Namespace", "Empty for a cluster-scoped object."),
        Field("apiGroup", "API group", "Empty for the core group."),
        Field("kind", "Kind", "The object's kind."),
        Field("name", "Name", "The object's name."),
        Field("daemonset", "DaemonSet", "The DaemonSet's name."),
        Field("uid", "UID", "Tells apart objects that had the same name."),
        Field("node", "Node", "The node's name."),
        Field("nodeUid", "Node UID", "Tells apart nodes that had the same name."),
        Field("id", "ID", "Stays the same from opening to closing."),
    )
}


class Dataset(Generic[V]):
    """With no `identity` it is a report, worked out when asked for.

    With `is_over` it holds episodes: each ends with a last row of values, and a gap does not interrupt it.
    """

    def __init__(
        self,
        name: str,
        help: str,
        values_type: type[V],
        identity: Sequence[str] = (),
        is_over: Callable[[V], bool] | None = None,
    ) -> None:
        self.name = name
        self.help = help
        self.values_type = values_type
        self.identity = tuple(identity)
        self.is_over = is_over
        self.fields = {
            name: _field(name, *get_args(annotation))
            for name, annotation in get_type_hints(values_type, include_extras=True).items()
        }
        leading = ("time", "event", *identity) if identity else ()
        self.columns = (*(_ROW_FIELDS[name] for name in leading), *self.fields.values())

    def __repr__(self) -> str:
        return f"Dataset({self.name!r})"


def _field(name: str, value_type: object, about: About) -> Field:
    kinds = {int: Kind.TIME if about.is_time else Kind.NUMBER, float: Kind.FRACTION, bool: Kind.FLAG}
    kind = next((kinds[one] for one in kinds if one in (value_type, *get_args(value_type))), Kind.TEXT)
    return Field(name, about.label, about.help, kind)


_encode = msgspec.json.Encoder(order="sorted").encode


def to_json(value: Any) -> str:
    """How a field holds a list or a map: the same text for the same value."""
    return _encode(value).decode()


def from_json(text: str) -> Any:
    return msgspec.json.decode(text)


def storable(text: str) -> str:
    """PostgreSQL rejects NUL, even in a question."""
    return text.replace("\0", "\ufffd")
