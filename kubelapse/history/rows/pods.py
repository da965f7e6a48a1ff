"""The pods of scalable workloads over time."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from kubelapse.base.json_text import names_from_json
from kubelapse.collectors.builtin_scales import BUILT_IN_KINDS, REPLICASETS
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.model.datasets.pod import PODS, PodValues
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.rows import Filter, Row
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader


class PodHistory(RowHistory[PodValues]):
    """A ReplicaSet's or custom resource's pods can be kept under another workload of its namespace."""

    def __init__(self, reader: Reader, filter: Filter) -> None:
        owner = filter.workload
        is_direct = not owner or (is_built_in(owner) and owner.kind != REPLICASETS.kind)
        self._owner, self._owner_uids = None if is_direct else owner, set[str]()
        if owner := self._owner:
            for source in RowHistory(reader, SCALES, filter).sources:
                self._owner_uids |= reader.uids(source, owner.namespace, owner.name)
            namespaces = (owner.namespace,) if owner.namespace else ()
            filter = replace(filter, clusters=(owner.cluster,), namespaces=namespaces, workload=None)
        super().__init__(reader, PODS, filter)

    def _selected(self, rows: Iterator[Row[PodValues]]) -> Iterator[Row[PodValues]]:
        return super()._selected(self._of_owner(rows) if self._owner else rows)

    def _of_owner(self, rows: Iterable[Row[PodValues]]) -> Iterator[Row[PodValues]]:
        members = set()
        for row in rows:
            if row.workload == self._owner or (
                row.values and not self._owner_uids.isdisjoint(names_from_json(row.values.alsoOf))
            ):
                members.add(row.object_id)
                yield row
            elif row.object_id in members:
                yield row._replace(values=None)


def is_built_in(workload: Workload) -> bool:
    return any((workload.apiGroup, workload.kind) == (kind.group, kind.kind) for kind in BUILT_IN_KINDS)
