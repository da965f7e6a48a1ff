"""What collectors tell the recorder."""

from collections.abc import Callable
from typing import Any, NamedTuple

ALL_NAMESPACES = ""
# The dataset of a resource that is followed only to work something else out.
UNSTORED = ""


class Resource(NamedTuple):
    """A kind of object, whichever API version serves it, and the dataset that it feeds."""

    dataset: str
    group: str
    kind: str
    plural: str

    def __str__(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural


class Scope(NamedTuple):
    """What one list or watch covers."""

    resource: Resource
    namespace: str = ALL_NAMESPACES

    def covers(self, namespace: str) -> bool:
        return self.namespace in (ALL_NAMESPACES, namespace)

    def __str__(self) -> str:
        return f"{self.resource} in {self.namespace}" if self.namespace else str(self.resource)


class Record(NamedTuple):
    """One object's state. `values` is of its dataset's type; `facts` is more that is never stored.

    A placement or a rollout has its workload's uid, a slash and more. A placement's `node` names its node.
    """

    uid: str
    namespace: str
    name: str
    values: Any
    facts: Any = None
    node: str = ""


class Listed(NamedTuple):
    """Everything in the scope. The poll vouches for the next `vouches_for` ms."""

    time: int
    scope: Scope
    records: list[Record]
    vouches_for: int


class Changed(NamedTuple):
    time: int
    scope: Scope
    record: Record


class Deleted(NamedTuple):
    time: int
    scope: Scope
    uid: str


class WatchStarted(NamedTuple):
    time: int
    scope: Scope


class WatchEnded(NamedTuple):
    time: int
    scope: Scope


class Discovered(NamedTuple):
    """Each (group, plural) that the cluster serves. Nothing is known of the groups that failed to answer."""

    time: int
    served: frozenset[tuple[str, str]]
    failed_groups: frozenset[str]


class Dropped(NamedTuple):
    """The resource is no longer followed."""

    time: int
    group: str
    plural: str


class Trouble(NamedTuple):
    state: str
    message: str


NOT_PERMITTED = "not permitted"
FAILING = "failing"
POLLING_ONLY = "polling only"


CONNECTION = "connection"


class Reported(NamedTuple):
    """`subject` is in trouble, or (None) no longer is."""

    time: int
    subject: Scope | str
    trouble: Trouble | None


Observation = Listed | Changed | Deleted | WatchStarted | WatchEnded | Discovered | Dropped | Reported
Sink = Callable[[Observation], None]
