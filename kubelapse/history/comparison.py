"""What differs between two moments."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from kubelapse.base.intervals import Interval
from kubelapse.base.words import joined
from kubelapse.history.rows.observed import Observed
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.history.story import wording
from kubelapse.history.workloads.scaling import surroundings, target_of
from kubelapse.model.datasets.autoscaler import AUTOSCALERS, AutoscalerValues
from kubelapse.model.datasets.fields import Dataset
from kubelapse.model.datasets.listings import Difference
from kubelapse.model.datasets.node import NODES
from kubelapse.model.families import WORKLOAD_DATASETS
from kubelapse.model.rows import Filter, Row
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader


class Comparison(NamedTuple):
    differences: list[Difference]
    # Those that were not observed at one of the moments, and so may or may not differ.
    unknown: list[Difference]
    # At each moment.
    observed: tuple[Observed, ...]


def _datasets(filter: Filter) -> tuple[Dataset, ...]:
    return (*WORKLOAD_DATASETS, AUTOSCALERS, *([NODES] if filter.allows_nodes else []))


def compare(reader: Reader, filter: Filter, before: int, after: int) -> Comparison:
    found = differences(reader, before, after, filter)
    return Comparison(
        [difference for difference in found if difference.known],
        [difference for difference in found if not difference.known],
        tuple(
            Observed(reader, _datasets(filter), filter, Interval(moment, moment + 1))
            for moment in (before, after)
        ),
    )


def differences(reader: Reader, before: int, after: int, filter: Filter) -> list[Difference]:
    """Workloads, then their autoscalers, then nodes."""
    found: list[Difference] = []
    workloads: set[Workload] = set()
    for dataset in _datasets(filter):
        states = _States(reader, dataset, filter, before, after)
        if dataset is AUTOSCALERS:
            found += sorted(_of_autoscalers(reader, states, filter, workloads))
        else:
            found += sorted(states.differences(states.names))
            workloads |= states.names
    return found


class _States:
    """One dataset at two moments."""

    def __init__(self, reader: Reader, dataset: Dataset, filter: Filter, before: int, after: int) -> None:
        self._reader, self._dataset, self._moments = reader, dataset, (before, after)
        if dataset is AUTOSCALERS:
            # An autoscaler goes with its target, whose name and labels it need not share.
            filter = surroundings(filter)
        self.old, self.new = self._states(filter)
        self.names = self.old.keys() | self.new.keys()
        if filter.selector:
            # One whose labels came to match, or stopped matching, is neither new nor gone.
            self.old, self.new = self._states(replace(filter, selector=()))

    def _states(self, filter: Filter) -> Iterator[dict[Workload, Row]]:
        history = RowHistory(self._reader, self._dataset, filter)
        return ({row.workload: row for row in history.state_at(moment)} for moment in self._moments)

    def differences(self, names: Iterable[Workload]) -> Iterator[Difference]:
        for about in names:
            old, new = self.old.get(about), self.new.get(about)
            if old and new and old.values and (old.values, old.uid) == (new.values, new.uid):
                continue
            first, second = (
                self._is_known(about, *pair) for pair in zip((old, new), self._moments, strict=True)
            )
            if not (first and second):
                when = "the second moment" if first else "the first moment" if second else "either moment"
                yield Difference(*self._moments, *about, f"not observed at {when}", known=False)
            elif words := _words(old, new):
                yield Difference(*self._moments, *about, words, known=True)

    def _is_known(self, about: Workload, row: Row | None, moment: int) -> bool:
        """Whether its state, or else its absence, was observed."""
        if row:
            return row.values is not None
        return not RowHistory(self._reader, self._dataset, Filter(workload=about)).unobserved(
            moment, moment + 1
        )


def _of_autoscalers(
    reader: Reader, states: _States, filter: Filter, workloads: set[Workload]
) -> Iterator[Difference]:
    """Each is told as a difference of the workload that it scales."""
    rows = (*states.old.values(), *states.new.values())
    targets = {
        row.workload: target_of(reader, row.workload, row.values)
        for row in rows
        if isinstance(row.values, AutoscalerValues)
    }
    is_narrowed = filter.selector or filter.picks_names or filter.workload
    for found in states.differences(
        name for name in targets if not is_narrowed or targets[name] in workloads
    ):
        text = f"autoscaler {found.name}: {found.text}"
        yield Difference(found.before, found.after, *targets[found.about], text, found.known)


def _words(old: Row | None, new: Row | None) -> str:
    if not (old and old.values and new and new.values):
        return "new" if new else "gone"
    words = wording.any_difference(old.values, new.values)
    return joined("; ", "deleted and made again" if old.uid != new.uid else "", words)
