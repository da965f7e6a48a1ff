"""Which parts of an incident the mutes cover."""

from collections.abc import Sequence
from typing import NamedTuple

from kubelapse.base.patterns import is_named
from kubelapse.history.incidents.incident import Incident
from kubelapse.history.incidents.planned_work import PlannedWork
from kubelapse.history.rows.observed import Answer, Observed
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.model.datasets.incident import INCIDENTS, IncidentValues, Mute
from kubelapse.model.datasets.incident_parts import Origin, Part
from kubelapse.model.datasets.node import NODES, NodeValues
from kubelapse.model.rows import EVERYTHING, Filter, Row
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader


class _Muted(NamedTuple):
    workloads: frozenset[Workload]
    nodes: frozenset[str]


class Mutes:
    def __init__(self, reader: Reader, filter: Filter = EVERYTHING) -> None:
        """`filter` is the one that the incidents were narrowed by."""
        self._reader, self._filter = reader, filter
        self._work: dict[tuple[tuple[Mute, ...], str], PlannedWork] = {}
        self._members: dict[Mute, _Muted | None] = {}

    def unmuted(self, incident: Incident, moment: int) -> Sequence[Part]:
        """An incident is muted only if this is empty, so that planned work hides no other failure."""
        incident_id, cluster, values = incident
        if not (active := self._active(incident_id, moment)):
            return values.all_parts
        return [part for part in values.all_parts if not self._covers(active, cluster, values, part, moment)]

    def covering(self, incident: Incident, moment: int) -> list[Mute]:
        """Of an incident that is muted: those that cover some part alone, or else all that apply to it."""
        incident_id, cluster, values = incident
        active = self._active(incident_id, moment)
        alone = [
            mute
            for mute in active
            if any(self._covers([mute], cluster, values, part, moment) for part in values.all_parts)
        ]
        return alone or [
            mute
            for mute in active
            if any(self._applies(mute, cluster, values, part) for part in values.all_parts)
        ]

    def is_muted(self, incident_id: str, cluster: str, values: IncidentValues, moment: int) -> bool:
        active = self._active(incident_id, moment)
        return bool(active) and all(
            self._covers(active, cluster, values, part, moment) for part in values.all_parts
        )

    def left_by(self, mute: Mute, cluster: str, values: IncidentValues, part: Part) -> Part | None:
        """What a mute of an incident leaves of a part: whatever has joined since, or is another team's."""
        namespace = part.workload.namespace if part.workload else ""
        is_meant = self._comes_along(cluster, values, part) or is_named(namespace, mute.pattern.namespaces)
        if not (is_meant and is_named(cluster, mute.pattern.clusters)):
            return part
        if mute not in self._members:
            self._members[mute] = self._members_at_start(mute, cluster)
        if not (members := self._members[mute]):
            return None
        if part.workload and part.workload not in members.workloads:
            return part
        new_nodes = tuple(node for node in part.nodes if node not in members.nodes)
        return part._replace(nodes=new_nodes) if new_nodes else None

    def _comes_along(self, cluster: str, values: IncidentValues, part: Part) -> bool:
        """For whoever looks at only some workloads, the nodes' own part goes with those workloads' parts."""
        sees_some = (
            self._filter.picks_workloads or "*" not in self._reader.access.share_of(cluster).namespaces
        )
        return sees_some and values.has_workloads and not part.workload

    def _applies(self, mute: Mute, cluster: str, values: IncidentValues, part: Part) -> bool:
        """By all but its nodes."""
        if part.origin is Origin.WORKLOAD and mute.node_selector:
            return False
        workloads = values.affected if self._comes_along(cluster, values, part) else [part.workload]
        pattern = mute.pattern._replace(nodes=())
        return all(pattern.matches(cluster, part.type, workload, None) for workload in workloads)

    def _members_at_start(self, mute: Mute, cluster: str) -> _Muted | None:
        """None for an incident with no stored row then, such as a gap's, which is muted whole."""
        for source in self._reader.sources_of(INCIDENTS, (cluster,)):
            for row in self._reader.latest(source, mute.since + 1):
                if row.uid == mute.incident and row.values:
                    return _Muted(frozenset(row.values.affected), frozenset(row.values.node_names))
        return None

    def _active(self, incident_id: str, moment: int) -> list[Mute]:
        return [
            mute
            for mute in self._reader.actions.mutes
            if mute.is_active(moment) and mute.incident in ("", incident_id)
        ]

    def _covers(
        self, active: Sequence[Mute], cluster: str, values: IncidentValues, part: Part, moment: int
    ) -> bool:
        for mute in active:
            if mute.incident:
                if not (left := self.left_by(mute, cluster, values, part)):
                    return True
                part = left
        mutes = tuple(
            mute for mute in active if not mute.incident and self._applies(mute, cluster, values, part)
        )
        if not mutes or not all(mute.picks_nodes for mute in mutes):
            return bool(mutes)
        if (mutes, cluster) not in self._work:
            self._work[mutes, cluster] = PlannedWork(self._reader, mutes, cluster)
        work = self._work[mutes, cluster]
        if part.origin is Origin.WAITING and part.workload:
            return work.explains_waiting(part.workload, moment)
        return bool(part.nodes) and all(work.is_worked_on(node, moment) for node in part.nodes)


def muted_nodes(reader: Reader, mute: Mute) -> Answer[Row[NodeValues]]:
    """The nodes that the mute matches at present."""
    clusters = tuple(name for name in reader.clusters if is_named(name, mute.pattern.clusters))
    filter = Filter(clusters, selector=mute.node_selector)
    nodes = RowHistory(reader, NODES, filter).state_at(reader.now)
    found = (row for row in nodes if is_named(row.workload.name, mute.pattern.nodes))
    return Answer(found, Observed(reader, [NODES], filter, reader.now))
