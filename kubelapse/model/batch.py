"""What the recorder loads from the store when it starts, and what it commits."""

from dataclasses import dataclass, field

from msgspec import Struct

from kubelapse.model.intervals import Interval
from kubelapse.model.observations import Reported
from kubelapse.model.records import Record, Resource, Scope
from kubelapse.model.rows import Event


class NewRow(Struct, gc=False):
    """A struct is smaller than a named tuple, and one list can make 300,000 of them."""

    time: int
    event: Event
    resource: Resource
    record: Record


@dataclass
class StoredState:
    """Where the last run left a cluster."""

    records: dict[Resource, dict[str, Record]] = field(default_factory=dict)
    # By uid, the time of each record's latest row.
    times: dict[Resource, dict[str, int]] = field(default_factory=dict)
    # The observed intervals that reach the seal, and so can still be extended.
    intervals: dict[Scope, Interval] = field(default_factory=dict)


@dataclass
class Batch:
    """All that one transaction writes."""

    rows: list[NewRow] = field(default_factory=list)
    # The new end of each observed interval that began or moved, by scope and start.
    intervals: dict[tuple[Scope, int], int] = field(default_factory=dict)
    reports: list[Reported] = field(default_factory=list)
    # In a run's last batch: its signals' timers, as JSON.
    timers: str | None = None
    # Also in the last batch, if they have changed: the parts of the pod templates that may be stored.
    templates: str | None = None
    sealed: int = 0
