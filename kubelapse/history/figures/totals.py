"""A workload's time, added up: how long it was observed, available, down or at a bound."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

from msgspec import Struct
from msgspec.structs import astuple

from kubelapse.base.intervals import Interval
from kubelapse.base.labels import Selector, selects
from kubelapse.history.figures.muted_time import Muted
from kubelapse.model.workload import Workload
from kubelapse.store.bulk import RawRow

Bounds = tuple[int, int]
# A finding's wanted, working and ready pods.
Counted = tuple[int, int | None, int | None]


class Context(NamedTuple):
    """What held for a workload beside its own row."""

    counted: Counted | None = None
    lost: int | None = None
    bounds: Bounds | None = None
    muted: Muted | None = None
    is_starting: bool | None = None


class Totals(Struct, gc=False):
    """Times are in ms. `unknown` is time in which it was not observed, and existed or may have.

    Rollups hold these numbers in this order, so a change needs a migration that deletes the rollups.
    Those that are mostly zero come first, where they take no room.
    """

    # These two are multiplied by time.
    millicores: int = 0
    bytes: int = 0
    with_requests: int = 0
    muted: int = 0
    # The parts of `observed`, `needed` and `working` that fell in planned work.
    planned: int = 0
    planned_needed: int = 0
    planned_working: int = 0
    with_autoscaler: int = 0
    at_minimum: int = 0
    at_maximum: int = 0
    unknown: int = 0
    # With none of what it wanted.
    down: int = 0
    scale_changes: int = 0
    reversals: int = 0
    observed: int = 0
    # With all that it wanted.
    available: int = 0
    # These three are multiplied by time. `needed` also has the nodes that a DaemonSet lost.
    wanted: int = 0
    needed: int = 0
    working: int = 0
    has_existed: bool = False
    # The wanted, ready and misscheduled numbers that it had.
    seen: frozenset[tuple[int, int | None, int | None]] = frozenset()

    @classmethod
    def of(cls, parts: Iterable[Self]) -> Self:
        *numbers, existed, seen = zip(*map(astuple, (cls(), *parts)), strict=True)
        sums: list[Any] = [*map(sum, numbers), any(existed), frozenset().union(*seen)]
        return cls(*sums)

    @property
    def capacity(self) -> float | None:
        """None if it wanted nothing while it was observed."""
        return share(self.working, self.needed) if self.needed else None

    def without_planned_work(self) -> "Totals":
        """Only what a target is judged by."""
        return Totals(
            observed=self.observed - self.planned,
            unknown=self.unknown,
            needed=self.needed - self.planned_needed,
            working=self.working - self.planned_working,
        )

    def add(self, state: RawRow, length: int, context: Context) -> None:
        wanted, working = state[1], state[2]
        counted, lost, bounds, muted, is_starting = context
        self.has_existed = True
        if counted and wanted is not None:
            wanted, working, _ = counted
        if wanted is None or working is None:
            self.unknown += length
            return
        working = wanted if is_starting else working
        needed, useful = wanted + (lost or 0), working if working < wanted else wanted
        self.observed += length
        self.wanted += length * wanted
        self.needed += length * needed
        self.working += length * useful
        if working >= wanted and not lost:
            self.available += length
        if needed > 0 and not working:
            self.down += length
        if muted and (muted is not Muted.SHORTAGE or working < needed):
            self.muted += length
            if muted is not Muted.INCIDENT:
                self.planned += length
                self.planned_needed += length * needed
                self.planned_working += length * useful
        if details := state[3:]:
            ready, millicores, size, *misscheduled = details
            self.seen |= {(wanted, counted[2] if counted else ready, next(iter(misscheduled), None))}
            if millicores is not None:
                self.with_requests += length
                self.millicores += length * wanted * millicores
                self.bytes += length * wanted * size
        if bounds:
            self.with_autoscaler += length
            self.at_minimum += length if wanted == bounds[0] else 0
            self.at_maximum += length if wanted >= bounds[1] else 0


def share(part: int, whole: int) -> float:
    """A share from 0 to 1. It is rounded down, so that 1 means all of it."""
    return part * 10**6 // whole / 10**6


class Turns(NamedTuple):
    """Whether a window's first and last change of the wanted replicas raised them."""

    first_is_up: bool
    last_is_up: bool
    # At the first.
    labels: str


class Tally(Struct, gc=False):
    """One workload in one window. Its totals are kept by its labels, so that any selector can be applied."""

    workload: Workload
    window: Interval
    by_labels: Mapping[str, Totals]
    # When it was deleted, if it was gone at the end of the last window.
    deleted: int | None
    # The rest is for joining it to the tallies of the windows around it.
    turns: Turns | None = None
    # Whether it was made in the window, and a longer one would count other time for that, earlier or later.
    reaches_back: bool = False
    reaches_on: bool = False

    def totals(self, selector: Selector = ()) -> Totals:
        if not selector and len(self.by_labels) == 1:
            return next(iter(self.by_labels.values()))
        chosen = [
            totals for labels, totals in self.by_labels.items() if not selector or selects(selector, labels)
        ]
        return chosen[0] if len(chosen) == 1 else Totals.of(chosen)
