"""Joins autoscalers to the workloads that they scale."""

from collections.abc import Iterable, Sequence

from kubelapse.base.intervals import Interval
from kubelapse.history.rows.row_history import Timeline
from kubelapse.model.causes.causes import AutoscalerOff
from kubelapse.model.causes.sentences import describe
from kubelapse.model.datasets.autoscaler import AUTOSCALERS, AutoscalerValues
from kubelapse.model.rows import Filter, Row
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

_OF_NOTE = ("targetApiGroup", "targetKind", "targetName", "minReplicas", "maxReplicas", "state", "reason")


def target_of(reader: Reader, autoscaler: Workload, values: AutoscalerValues) -> Workload:
    cluster = autoscaler.cluster
    known = (source.resource for source in reader.sources.values() if source.cluster == cluster)
    return values.target(cluster, autoscaler.namespace, known)


def surroundings(only: Filter) -> Filter:
    """The clusters and namespaces in which the autoscalers of these workloads are."""
    if workload := only.workload:
        return Filter((workload.cluster,), (workload.namespace,))
    return Filter(only.clusters, only.namespaces)


def _nearby(reader: Reader, only: Filter) -> Timeline[AutoscalerValues]:
    return Timeline(reader, AUTOSCALERS, surroundings(only))


def autoscalers_at(reader: Reader, moment: int, only: Filter) -> list[tuple[Workload, AutoscalerValues]]:
    return [
        (target_of(reader, row.workload, row.values), row.values)
        for row in _nearby(reader, only).state_at(moment)
        if row.values
    ]


def autoscalers_left_off(reader: Reader, moment: int, idle: Sequence[Workload]) -> dict[Workload, str]:
    """In words, for each of these workloads at zero whose autoscaler will not wake it."""
    near = Filter(tuple({one.cluster for one in idle}), tuple({one.namespace for one in idle}))
    found = {
        target_of(reader, row.workload, values): describe(
            AutoscalerOff(row.workload.name, values.minReplicas)
        )
        for row in (_nearby(reader, near).state_at(moment) if idle else ())
        if (values := row.values) and values.is_left_off
    }
    return {workload: found[workload] for workload in idle if workload in found}


def autoscaler_rows(
    reader: Reader, target: Workload, span: Interval, more: tuple[str, ...] = (), buckets: int = 0
) -> Iterable[Row[AutoscalerValues]]:
    names = _nearby(reader, Filter(workload=target)).names_with("targetName", target.name)
    if not names:
        return
    aimed_here = set()
    only = Filter((target.cluster,), (target.namespace,), names=names)
    for row in Timeline(reader, AUTOSCALERS, only).rows_of_note(span, (*_OF_NOTE, *more), buckets):
        if row.values and target_of(reader, row.workload, row.values) == target:
            aimed_here.add(row.object_id)
            yield row
        elif row.object_id in aimed_here:
            yield row._replace(values=None)
