"""A workload's autoscaler, and the changes of its wanted replicas."""

from collections.abc import Iterable

from kubelapse.history.timeline import Timeline
from kubelapse.model.autoscaler import AUTOSCALERS, AutoscalerValues
from kubelapse.model.rows import Filter, Row, Span, Workload
from kubelapse.model.scale import ScaleValues
from kubelapse.store.reader import Reader

# Old manifests give these kinds the group `extensions`, or none.
_IN_APPS = {
    (group, kind) for group in ("", "extensions") for kind in ("Deployment", "ReplicaSet", "StatefulSet")
}


def _target(row: Row[AutoscalerValues], values: AutoscalerValues) -> Workload:
    group = "apps" if (values.targetApiGroup, values.targetKind) in _IN_APPS else values.targetApiGroup
    return row.workload._replace(apiGroup=group, kind=values.targetKind, name=values.targetName)


def _nearby(reader: Reader, only: Filter) -> Timeline[AutoscalerValues]:
    if one := only.workload:
        return Timeline(reader, AUTOSCALERS, Filter((one.cluster,), (one.namespace,)))
    return Timeline(reader, AUTOSCALERS, Filter(only.clusters, only.namespaces))


def autoscalers_at(reader: Reader, moment: int, only: Filter) -> dict[Workload, AutoscalerValues]:
    """By target."""
    return {
        _target(row, row.values): row.values for row in _nearby(reader, only).state_at(moment) if row.values
    }


def autoscaler_rows(reader: Reader, target: Workload, span: Span) -> Iterable[Row[AutoscalerValues]]:
    names = _nearby(reader, Filter(workload=target)).names_with("targetName", target.name)
    if not names:
        return
    aimed_here = set()
    only = Filter((target.cluster,), (target.namespace,), names=names)
    for row in Timeline(reader, AUTOSCALERS, only).rows(*span):
        if row.values and _target(row, row.values) == target:
            aimed_here.add(row.life)
            yield row
        elif row.life in aimed_here:
            yield row._replace(values=None)


def replica_changes(rows: Iterable[Row[ScaleValues]]) -> list[tuple[Row[ScaleValues], int]]:
    """Each row that changed the wanted replicas, with the number before."""
    found = []
    wanted: dict[int, int] = {}
    for row in rows:
        if row.values and (now := row.values.specReplicas) is not None:
            if wanted.setdefault(row.life, now) != now:
                found.append((row, wanted[row.life]))
            wanted[row.life] = now
    return found
