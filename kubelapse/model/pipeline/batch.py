"""What the recorder loads from the store when it starts, and what it commits."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec import Struct

from kubelapse.base.intervals import Interval
from kubelapse.model.pipeline.observations import Reported
from kubelapse.model.records import Record, Resource, Scope
from kubelapse.model.rows import Event


class NewRow(Struct, frozen=True, gc=False):
    time: int
    event: Event
    record: Record


@dataclass
class NewRows:
    """One resource's rows. One list can make 300,000, which as columns take a third of the memory."""

    # The time and the event. The rows of a list share one.
    stamps: list[tuple[int, Event]] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)

    def add(self, time: int, event: Event, record: Record) -> None:
        stamp = time, event
        self.stamps.append(self.stamps[-1] if self.stamps and self.stamps[-1] == stamp else stamp)
        self.records.append(record)

    def __iter__(self) -> Iterator[NewRow]:
        return (
            NewRow(time, event, record)
            for (time, event), record in zip(self.stamps, self.records, strict=True)
        )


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

    rows: dict[Resource, NewRows] = field(default_factory=lambda: defaultdict(NewRows))
    # The new end of each observed interval that began or moved, by scope and start.
    intervals: dict[tuple[Scope, int], int] = field(default_factory=dict)
    reports: list[Reported] = field(default_factory=list)
    # In a run's last batch: its signals' timers.
    timers: str | None = None
    # Also in the last batch, if they have changed: the parts of the pod templates that may be stored.
    templates: str | None = None
    template_ids: str | None = None
    # The derivers' notes as JSON, if they are to be saved.
    notes: str | None = None
    sealed: int = 0
