"""Joins autoscalers to the workloads that they scale."""

from collections.abc import Sequence

from kubelapse.base.intervals import Interval
from kubelapse.history.rows.observed import Answer, Observed
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.model.causes.causes import AutoscalerOff
from kubelapse.model.causes.sentences import describe
from kubelapse.model.datasets.autoscaler import AUTOSCALERS, AutoscalerValues, Scaling
from kubelapse.model.rows import Filter, Row
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

_OF_NOTE = ("targetApiGroup", "targetKind", "targetName", "minReplicas", "maxReplicas", "state", "reason")


def target_of(reader: Reader, autoscaler: Workload, values: AutoscalerValues) -> Workload:
    cluster = autoscaler.cluster
    known = (source.resource for source in reader.sources.values() if source.cluster == cluster)
    return values.target(cluster, autoscaler.namespace, known)


def surroundings(filter: Filter) -> Filter:
    """The clusters and namespaces in which the autoscalers of these workloads are."""
    if workload := filter.workload:
        return Filter((workload.cluster,), (workload.namespace,))
    return Filter(filter.clusters, filter.namespaces)


def _nearby(reader: Reader, filter: Filter) -> RowHistory[AutoscalerValues]:
    return RowHistory(reader, AUTOSCALERS, surroundings(filter))


def autoscalers_at(reader: Reader, filter: Filter, moment: int) -> Answer[tuple[Workload, AutoscalerValues]]:
    """Each with the workload that it scales. Of several for one workload, the one to show comes last."""
    rows = sorted(_nearby(reader, filter).state_at(moment), key=_precedence, reverse=True)
    found = ((target_of(reader, row.workload, row.values), row.values) for row in rows if row.values)
    return Answer(found, Observed(reader, [AUTOSCALERS], filter, moment))


def autoscalers_left_off(reader: Reader, moment: int, idle: Sequence[Workload]) -> dict[Workload, str]:
    """In words, for each of these workloads at zero whose autoscaler will not wake it."""
    near = Filter(
        tuple({workload.cluster for workload in idle}), tuple({workload.namespace for workload in idle})
    )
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
) -> Answer[Row[AutoscalerValues]]:
    """The rows that change the target's autoscaler, its bounds or state, or the fields in `more`."""
    found = Answer[Row[AutoscalerValues]]([], Observed(reader, [AUTOSCALERS], Filter(workload=target), span))
    if not (names := _nearby(reader, Filter(workload=target)).names_with("targetName", target.name)):
        return found
    # By object id, the latest row of each one that has scaled the target.
    latest: dict[int, Row[AutoscalerValues]] = {}
    filter = Filter((target.cluster,), (target.namespace,), names=names)
    for row in RowHistory(reader, AUTOSCALERS, filter).rows_of_note(span, (*_OF_NOTE, *more), buckets):
        if row.values and target_of(reader, row.workload, row.values) == target:
            latest[row.object_id] = row
        elif not latest.pop(row.object_id, None):
            continue
        shown = min(latest.values(), key=_precedence, default=row._replace(values=None))
        if not found or (shown.object_id, shown.values) != (found[-1].object_id, found[-1].values):
            found.append(shown._replace(time=row.time))
    return found


def _precedence(row: Row[AutoscalerValues]) -> tuple[bool, int]:
    """Of several autoscalers of one workload, one that is held comes first, and then the oldest."""
    return not (row.values and row.values.state == Scaling.HELD), row.object_id
