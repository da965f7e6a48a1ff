"""What the recorder learns from a cluster. Each observation has the time, in ms, at which it was made."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from kubelapse.model.conditions import CollectorCondition
from kubelapse.model.records import Record, Scope


class Listed(NamedTuple):
    """Everything in the scope. Without a watch, it counts as observed for the next `valid_for` ms."""

    time: int
    scope: Scope
    records: Sequence[Record]
    valid_for: int
    # Of a first list: what its collector's `decode_past` gave.
    past: Sequence[Record] | None = None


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
    # If it turns out to have seen nothing since some earlier time.
    unseen_since: int | None = None


class Removed(NamedTuple):
    """The cluster no longer has this kind of object, so all objects of it are deleted."""

    time: int
    group: str
    plural: str


class Dropped(NamedTuple):
    """The resource is no longer collected."""

    time: int
    group: str
    plural: str


class Reported(NamedTuple):
    """Collecting something has failed, or works again."""

    time: int
    condition: CollectorCondition
    # If not, only derivers hear of it.
    is_for_users: bool = True


class Tick(NamedTuple):
    """Time has passed. One comes before every commit."""

    time: int


Observation = Listed | Changed | Deleted | WatchStarted | WatchEnded | Removed | Dropped | Reported | Tick
Sink = Callable[[Observation], None]
