"""Reads mutes, acknowledgements and who was told, as far as a caller may see them."""

from functools import cached_property
from typing import TYPE_CHECKING

from sqlalchemy import select

from kubelapse.base.intervals import Interval
from kubelapse.base.times import FOREVER
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.datasets.incident import INCIDENTS, Acknowledgement, IncidentValues, Mute, Pattern
from kubelapse.model.datasets.node import NODES
from kubelapse.store.acknowledgements import read_acknowledgements
from kubelapse.store.guarding import Known, allowed_of
from kubelapse.store.mutes import read_mutes
from kubelapse.store.queries import ALL
from kubelapse.store.schema import objects
from kubelapse.store.sent import Sent, read_sent

if TYPE_CHECKING:
    from kubelapse.store.reader import Reader


class ActionReader:
    """The part of `Reader` for what people have done about incidents."""

    def __init__(self, reader: "Reader") -> None:
        self._reader = reader

    @cached_property
    def _all_mutes(self) -> dict[int, Mute]:
        return {mute.id: mute for mute in read_mutes(self._reader.store)}

    @cached_property
    def mutes(self) -> list[Mute]:
        reader = self._reader
        if reader.access == FULL_ACCESS:
            return list(self._all_mutes.values())
        if not (found := [mute for mute in self._all_mutes.values() if self._may_see(mute)]):
            return []
        workloads = reader.workload_sources if any(mute.pattern.workloads for mute in found) else []
        nodes = reader.sources_of(NODES) if any(mute.picks_nodes for mute in found) else []
        known = Known(
            reader.clusters,
            {workload.name for source in workloads for workload in reader.workloads(source, 0)},
            {
                row.workload.name: row.labels
                for source in nodes
                for row in (
                    *reader.deletions(source, Interval(0, FOREVER), ALL),
                    *reader.latest(source, FOREVER),
                )
            },
        )
        return list(filter(None, (allowed_of(mute, known, reader.places, reader.access) for mute in found)))

    def may_mute(self, cluster: str, incident: IncidentValues) -> bool:
        """Whether the caller has its whole cluster, or one of its workloads."""
        access = self._reader.access
        return access.allows_cluster(cluster) and (
            "*" in access.share_of(cluster).namespaces
            or any(access.allows_namespace(workload.namespace, cluster) for workload in incident.affected)
            or self._reader.sees_everything
        )

    def may_lift(self, mute_id: int) -> bool:
        """Whether the mute silences nothing that the caller cannot see."""
        reader = self._reader
        pattern = mute.pattern if (mute := self._all_mutes.get(mute_id)) else Pattern()
        if reader.sees_everything:
            return True
        is_here = "*" in reader.access.clusters or (
            pattern.clusters and set(pattern.clusters) <= reader.clusters.keys()
        )
        return bool(is_here) and all(
            reader.access.allows_namespace(name, cluster)
            for cluster in pattern.clusters or reader.clusters
            for name in pattern.namespaces or ["*"]
        )

    def acknowledged(
        self, cluster: str, incident_id: str, values: IncidentValues, until: int
    ) -> IncidentValues:
        """The incident with the acknowledgements that it had by then."""
        if not (made := self._acknowledgements.get(incident_id)):
            return values
        access = self._reader.access
        return values.with_acknowledgements(
            (one for one in made if one.time <= min(until, self._reader.now)),
            lambda name, time: access.allows_namespace(name, cluster, time) or not (name or access.is_team),
        )

    @cached_property
    def _acknowledgements(self) -> dict[str, list[Acknowledgement]]:
        return read_acknowledgements(self._reader.store)

    def sent_of(self, incident_id: str) -> list[Sent] | None:
        """None if the caller may not know, as a route's name can be another team's."""
        return read_sent(self._reader.store, incident_id) if self._reader.sees_everything else None

    def _may_see(self, mute: Mute) -> bool:
        if not mute.incident:
            return True
        reader = self._reader
        with reader.store.reading() as connection:
            is_stored = ALL.conditions(*reader.sources_of(INCIDENTS))
            numbers = connection.scalars(
                select(objects.c.id).filter_by(uid=mute.incident).where(*is_stored)
            ).all()
        rows = [row for number in numbers for row in reader.earlier(INCIDENTS, number, FOREVER)]
        # A gap's incident has no rows, and is everyone's in its cluster.
        return (not rows and bool("*" in reader.access.clusters or mute.pattern.clusters)) or any(
            row.values and row.values.all_parts for row in rows
        )
