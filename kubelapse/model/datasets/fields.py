"""Field tables: a dataset's values are a named tuple, with an `About` on each field.

The store's columns, the CSV header, the dashboard's labels and docs/datasets.md all come from that tuple.
"""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from operator import attrgetter
from typing import Annotated, Any, Generic, NamedTuple, cast, get_args, get_type_hints

from typing_extensions import TypeVar

# One row's values: a named tuple with a dataset's fields.
Values = tuple[object, ...]
StoredV = TypeVar("StoredV", bound=Values, covariant=True, default=Values)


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
    # Stored for kubelapse's own use, and left out of CSV, frames and JSON.
    is_internal: bool = False
    # Written only when another field changes: it changes all the time, or else only with an upgrade.
    is_drifting: bool = False
    # Its type in JSON, if that is not as in CSV. A text that holds JSON is then given parsed.
    in_json: Any = None


Time = Annotated[int, About("", "", is_time=True)]


class Members(NamedTuple):
    """Annotates an answer's field that holds a named tuple: which members its JSON has, and where."""

    # Whether they stand beside the answer's other fields, and not under this one's name.
    inline: bool = False
    just: tuple[str, ...] = ()
    without: tuple[str, ...] = ()


INLINE = Members(inline=True)


class Field(NamedTuple):
    name: str
    label: str
    help: str
    kind: Kind = Kind.TEXT
    is_internal: bool = False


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
        Field("workload", "Workload", "The workload's name. `apiGroup` and `kind` are the workload's too."),
        Field("uid", "UID", "Tells apart objects that had the same name."),
        Field("node", "Node", "The node's name."),
        Field("nodeUid", "Node UID", "Tells apart nodes that had the same name."),
        Field("id", "ID", "Stays the same from opening to closing."),
    )
}


class Dataset(Generic[StoredV]):
    """One table of the history.

    `identity` names the columns that say which object a row is about. A dataset without it, such as
    `summary`, is not stored but worked out when asked for.

    `is_over` is for things with an end of their own, such as rollouts. It says whether a row is the last
    one. Such a dataset has no gaps of its own, and so no `unobserved` rows.

    `words_type` has further columns, which are not stored but put into words as each row is read.
    """

    def __init__(
        self,
        name: str,
        help: str,
        values_type: type[StoredV],
        identity: Sequence[str] = (),
        is_over: Callable[[StoredV], bool] | None = None,
        words_type: type[Values] = tuple,
    ) -> None:
        self.name = name
        # A resource names its dataset this way too, so either can say where to look.
        self.dataset = name
        self.help = help
        self.values_type = values_type
        self.identity = tuple(identity)
        self.is_over = cast("Callable[[object], bool] | None", is_over)
        self.fields = _fields(values_type)
        hints = get_type_hints(values_type, include_extras=True)
        steady = [name for name, hint in hints.items() if not get_args(hint)[1].is_drifting]
        self._steady = attrgetter(*steady) if len(steady) < len(hints) else None
        leading = ("time", "event", *identity) if identity else ()
        self.public_fields = [field for field in self.fields.values() if not field.is_internal]
        self.columns = (
            *(_ROW_FIELDS[name] for name in leading),
            *self.public_fields,
            *_fields(words_type).values(),
        )

    def differs(self, before: object, after: object) -> bool:
        """Whether the change is worth a row."""
        return before != after and (not self._steady or self._steady(before) != self._steady(after))

    def partly(self, fields: Sequence[str], values: Sequence[object]) -> StoredV:
        """Values of which only some fields were read. The others are None, whatever their type."""
        return self.values_type(**(dict.fromkeys(self.fields) | dict(zip(fields, values, strict=True))))

    def __repr__(self) -> str:
        return f"Dataset({self.name!r})"


def _fields(values_type: type) -> dict[str, Field]:
    hints = get_type_hints(values_type, include_extras=True)
    return {name: _field(name, *get_args(hint)) for name, hint in hints.items()}


def _field(name: str, value_type: object, about: About) -> Field:
    kinds = {int: Kind.TIME if about.is_time else Kind.NUMBER, float: Kind.FRACTION, bool: Kind.FLAG}
    kind = next(
        (kinds[candidate] for candidate in kinds if candidate in (value_type, *get_args(value_type))),
        Kind.TEXT,
    )
    return Field(name, about.label, about.help, kind, about.is_internal)
