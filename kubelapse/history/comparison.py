"""What differs between two moments."""

from collections.abc import Iterator

from kubelapse.history import wording
from kubelapse.history.changes import DescribedChange
from kubelapse.history.timeline import Timeline
from kubelapse.model.datasets import WORKLOAD_DATASETS
from kubelapse.model.node import NODES
from kubelapse.model.rows import Filter, Row
from kubelapse.store.reader import Reader


def differences(reader: Reader, before: int, after: int, only: Filter) -> list[DescribedChange]:
    datasets = (*WORKLOAD_DATASETS, *[NODES] * only.allows_nodes)
    return [
        change
        for dataset in datasets
        for change in sorted(_of_dataset(Timeline(reader, dataset, only), before, after))
    ]


def _of_dataset(timeline: Timeline, before: int, after: int) -> Iterator[DescribedChange]:
    old, new = ({row.workload: row for row in timeline.state_at(moment)} for moment in (before, after))
    was_observed = not timeline.unobserved(before, before + 1)
    for about in old | new:
        if words := _words(old.get(about), new.get(about), was_observed):
            yield DescribedChange(after, about, words)


def _words(old: Row | None, new: Row | None, was_observed: bool) -> str:
    if new is None:
        return "gone"
    if old is None and was_observed:
        return "new"
    if old is None or old.values is None or new.values is None:
        return "unknown: not observed at " + ("the first moment" if new.values else "the second moment")
    if old.values == new.values and old.uid == new.uid:
        return ""
    words = wording.difference(old.values, new.values)
    return "; ".join(filter(None, ("deleted and made again" if old.uid != new.uid else "", words)))
