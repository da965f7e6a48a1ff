"""What the recorder hands the store to commit as one."""

from dataclasses import dataclass, field
from typing import NamedTuple

from kubelapse.model.observations import Record, Reported, Resource, Scope
from kubelapse.model.rows import Event


class Change(NamedTuple):
    time: int
    event: Event
    resource: Resource
    record: Record


class Interval(NamedTuple):
    """Observed time: includes `since`, excludes `until`. A sound watch has no `until` yet."""

    since: int
    until: int | None

    def reaches(self, moment: int) -> bool:
        return self.until is None or self.until >= moment


@dataclass
class Stored:
    """Where the last run left a cluster: its live objects, their rows' times, and intervals that can grow."""

    records: dict[Resource, dict[str, Record]] = field(default_factory=dict)
    times: dict[Resource, dict[str, int]] = field(default_factory=dict)
    intervals: dict[Scope, Interval] = field(default_factory=dict)


@dataclass
class Batch:
    changes: list[Change] = field(default_factory=list)
    # The new end of each interval that began or moved, by scope and start.
    intervals: dict[tuple[Scope, int], int | None] = field(default_factory=dict)
    reports: list[Reported] = field(default_factory=list)
    sealed: int = 0
