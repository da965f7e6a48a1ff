"""A workload's autoscaler, and the changes of its wanted replicas."""

from collections.abc import Iterable

from kubelapse.history.timeline import Timeline
from kubelapse.model.autoscaler import AUTOSCALERS, AutoscalerValues
from kubelapse.model.intervals import Interval
from kubelapse.model.rows import Filter, Row
from kubelapse.model.scale import ScaleValues
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader


def _target(reader: Reader, autoscaler: Workload, values: AutoscalerValues) -> Workload:
    cluster = autoscaler.cluster
    known = (source.resource for source in reader.sources.values() if source.cluster == cluster)
    return values.target(cluster, autoscaler.namespace, known)


def _nearby(reader: Reader, only: Filter) -> Timeline[AutoscalerValues]:
    if workload := only.workload:
        return Timeline(reader, AUTOSCALERS, Filter((workload.cluster,), (workload.namespace,)))
    return Timeline(reader, AUTOSCALERS, Filter(only.clusters, only.namespaces))


def autoscalers_at(reader: Reader, moment: int, only: Filter) -> dict[Workload, AutoscalerValues]:
    return {
        _target(reader, row.workload, row.values): row.values
        for row in _nearby(reader, only).state_at(moment)
        if row.values
    }


def autoscaler_rows(reader: Reader, target: Workload, span: Interval) -> Iterable[Row[AutoscalerValues]]:
    names = _nearby(reader, Filter(workload=target)).names_with("targetName", target.name)
    if not names:
        return
    aimed_here = set()
    only = Filter((target.cluster,), (target.namespace,), names=names)
    for row in Timeline(reader, AUTOSCALERS, only).rows(*span):
        if row.values and _target(reader, row.workload, row.values) == target:
            aimed_here.add(row.object_id)
            yield row
        elif row.object_id in aimed_here:
            yield row._replace(values=None)


def replica_changes(rows: Iterable[Row[ScaleValues]]) -> list[tuple[Row[ScaleValues], int]]:
    """Each row that changed the wanted replicas, with the number before."""
    found = []
    wanted: dict[int, int] = {}
    for row in rows:
        if row.values and (now := row.values.specReplicas) is not None:
            if wanted.setdefault(row.object_id, now) != now:
                found.append((row, wanted[row.object_id]))
            wanted[row.object_id] = now
    return found
