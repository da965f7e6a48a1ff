"""What differs between two moments."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import NamedTuple

from kubelapse.base.intervals import Interval
from kubelapse.base.json_text import to_json
from kubelapse.base.times import SECOND
from kubelapse.base.words import joined
from kubelapse.history.rows.observed import Observed
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.history.story import wording
from kubelapse.history.workloads.scaling import surroundings, target_of
from kubelapse.model.causes.change_sentences import describe_rollout
from kubelapse.model.datasets.autoscaler import AUTOSCALERS, AutoscalerValues
from kubelapse.model.datasets.fields import Dataset
from kubelapse.model.datasets.listings import Difference
from kubelapse.model.datasets.node import NODES
from kubelapse.model.datasets.rollout import ROLLOUTS, RolloutValues, TemplateChange
from kubelapse.model.families import WORKLOAD_DATASETS
from kubelapse.model.replicas import ReplicatedValues
from kubelapse.model.rows import Event, Filter, Row
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

_MOST_CHANGES = 12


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
    """One dataset at two moments. Objects that are the same at both may be left out."""

    def __init__(self, reader: Reader, dataset: Dataset, filter: Filter, before: int, after: int) -> None:
        self._reader, self._dataset, self._moments = reader, dataset, (before, after)
        self._filter = filter
        self._was_observed = cache(partial(_was_observed, reader, dataset))
        # Under such a filter, the names of all its workloads are needed to choose the autoscalers.
        self._needs_all = _is_narrowed(filter) and dataset is not AUTOSCALERS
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
        for moment, other in (self._moments, self._moments[::-1]):
            rows = history.state_at(moment) if self._needs_all else history.state_unless_as_at(moment, other)
            yield {row.workload: row for row in rows}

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
            elif words := self._words(old, new):
                yield Difference(*self._moments, *about, words, known=True)

    def _words(self, old: Row | None, new: Row | None) -> str:
        if not (old and old.values and new and new.values):
            return "new" if new else "gone"
        if old.uid != new.uid:
            return joined("; ", "deleted and made again", wording.any_difference(old.values, new.values))
        rollout = ""
        if isinstance(old.values, ReplicatedValues) and isinstance(new.values, ReplicatedValues):
            rollout = self._rolled_out(new, old.values, new.values)
        return wording.any_difference(old.values, new.values, rollout)

    def _rolled_out(self, row: Row, old: ReplicatedValues, new: ReplicatedValues) -> str:
        """The fields in which two templates differ. Empty unless every rollout between them says."""
        if old.template == new.template:
            return ""
        generations = range((old.generation or 0) + 1, (new.generation or 0) + 1)
        between = [
            rollout
            for generation, rollout in self._rollouts[row.workload.cluster, row.uid]
            if generation in generations
        ]
        if not (between and between[0].templateBefore == old.template):
            return ""
        return _together(between) if all(rollout.changes for rollout in between) else ""

    @cached_property
    def _rollouts(self) -> dict[tuple[str, str], list[tuple[int, RolloutValues]]]:
        """By the workload's cluster and uid, with the generation at which each began."""
        found = defaultdict(list)
        history = RowHistory(self._reader, ROLLOUTS, replace(self._filter, selector=()))
        # A rollout's row can be stamped a moment apart from its workload's.
        for row in history.changes(Interval(self._moments[0] - SECOND, self._moments[1] + SECOND)):
            if row.event is Event.ADDED and row.values:
                uid, _, generation = row.uid.partition("/")
                found[row.workload.cluster, uid].append((int(generation), row.values))
        return found

    def _is_known(self, about: Workload, row: Row | None, moment: int) -> bool:
        """Whether its state, or else its absence, was observed."""
        if row:
            return row.values is not None
        # It is the same for all of a kind in a namespace.
        return self._was_observed(about._replace(name=""), moment)


def _was_observed(reader: Reader, dataset: Dataset, about: Workload, moment: int) -> bool:
    return not RowHistory(reader, dataset, Filter(workload=about)).unobserved(moment, moment + 1)


def _is_narrowed(filter: Filter) -> bool:
    return bool(filter.selector or filter.picks_names or filter.workload)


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
    is_narrowed = _is_narrowed(filter)
    for found in states.differences(
        name for name in targets if not is_narrowed or targets[name] in workloads
    ):
        text = f"autoscaler {found.name}: {found.text}"
        yield Difference(found.before, found.after, *targets[found.about], text, found.known)


def _together(rollouts: Sequence[RolloutValues]) -> str:
    """Rollouts that followed each other, in words, as if they were one."""
    changes: dict[str, TemplateChange] = {}
    for change in (change for rollout in rollouts for change in rollout.field_changes):
        first = changes.get(change.path, change)
        changes[change.path] = TemplateChange(change.path, first.before, change.after)
        # A field that could hold a secret has no values, so it is not known to be back as it was.
        if first.before == change.after and change.before != change.after:
            del changes[change.path]
    writers = {rollout.changedBy for rollout in rollouts}
    whole = rollouts[-1]._replace(
        changes=to_json(list(changes.values())), changedBy=writers.pop() if len(writers) == 1 else None
    )
    return describe_rollout(whole, _MOST_CHANGES) if changes else ""
