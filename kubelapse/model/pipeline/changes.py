"""What passes between the steps of the pipeline: changes that were made, and writes that are asked for."""

from collections.abc import Sequence
from typing import Generic, NamedTuple, cast, overload

from msgspec import Struct

from kubelapse.model.datasets.fields import Dataset, StoredV
from kubelapse.model.records import F, Record, Resource, Scope, V

# Something that reads this dataset is run on every Tick.
CLOCK = "clock"


class Change(Struct, Generic[V, F], frozen=True, gc=False):
    """One record before and after. `after_gap` says that it was not observed in between."""

    resource: Resource[V, F]
    before: Record[V, F] | None
    after: Record[V, F] | None
    after_gap: bool

    @property
    def record(self) -> Record[V, F]:
        """The record as it now is or, if it is gone, as it last was."""
        return self.after or cast("Record[V, F]", self.before)


class ChangeSet:
    """All that one observation has changed so far."""

    __slots__ = ("by_dataset", "resynced")

    def __init__(self) -> None:
        self.by_dataset: dict[str, list[Change]] = {}
        # The datasets that were listed or refused, or whose watch began or ended.
        self.resynced: set[str] = set()

    def touches(self, datasets: frozenset[str]) -> bool:
        return not (datasets.isdisjoint(self.by_dataset) and datasets.isdisjoint(self.resynced))

    @overload
    def of(self, source: Resource[V, F]) -> Sequence[Change[V, F]]: ...

    @overload
    def of(self, source: Dataset[StoredV]) -> Sequence[Change[StoredV]]: ...

    def of(self, source: Resource | Dataset) -> Sequence[Change]:
        """The changes of the source's dataset, in the order that they were made."""
        return self.by_dataset.get(source.dataset, ())

    def add(self, change: Change) -> None:
        self.by_dataset.setdefault(change.resource.dataset, []).append(change)

    def extend(self, later: "ChangeSet") -> None:
        for dataset, changes in later.by_dataset.items():
            self.by_dataset.setdefault(dataset, []).extend(changes)
        self.resynced |= later.resynced


def datasets_of(*sources: Resource | Dataset) -> frozenset[str]:
    return frozenset(source.dataset for source in sources)


class Put(Struct, frozen=True, gc=False):
    resource: Resource
    record: Record


class Remove(Struct, frozen=True, gc=False):
    resource: Resource
    uid: str


class Replace(NamedTuple):
    """The scope holds these records and no others, and counts as observed from now to `until`."""

    scope: Scope
    records: Sequence[Record]
    until: int


class Extend(NamedTuple):
    """The scope, which is being observed, counts as observed up to `until`."""

    scope: Scope
    until: int


class End(NamedTuple):
    """The scopes are no longer observed."""

    scopes: Sequence[Scope]


Write = Put | Remove | Replace | Extend | End
