"""Resources, and the record of one object's state."""

from typing import Generic, NamedTuple

from msgspec import Struct
from typing_extensions import TypeVar

ALL_NAMESPACES = ""

# A record's values and facts. Written without them, `Record` and `Resource` may hold anything.
V = TypeVar("V", covariant=True, default=object)
F = TypeVar("F", covariant=True, default=object)


class Record(Struct, Generic[V, F], frozen=True, gc=False):
    """One object's state. In a stored dataset, a change of `values` is a row; `facts` are never stored.

    A record that was loaded from the store has no facts until its resource is listed again.
    A placement's or rollout's uid is its workload's uid, a slash, and its node's uid or its generation.
    A pod's record has its workload's name. Its facts are its own name, which its rows have in their uid.
    It is a struct because that is a third smaller than a named tuple, and quicker to make.
    """

    uid: str
    namespace: str
    name: str
    values: V
    facts: F = None  # type: ignore[assignment]
    # The node of a placement.
    node: str = ""


class Resource(NamedTuple, Generic[V, F]):
    """A kind of object, in any API version, and the dataset that its records belong to.

    It is the key under which records are kept, so a deriver's output has one too.
    Only the datasets listed in `model/datasets/catalog.py` are stored. Any other is held in memory.
    """

    dataset: str
    group: str
    kind: str
    plural: str

    @property
    def group_and_plural(self) -> tuple[str, str]:
        return self.group, self.plural

    def __str__(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural


class Scope(NamedTuple):
    """What one list or watch covers: a resource in one namespace, or in all."""

    resource: Resource
    namespace: str = ALL_NAMESPACES

    def covers(self, namespace: str) -> bool:
        return self.namespace in (ALL_NAMESPACES, namespace)

    def __str__(self) -> str:
        return f"{self.resource} in {self.namespace}" if self.namespace else str(self.resource)
