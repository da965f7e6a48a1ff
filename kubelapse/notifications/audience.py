"""What one route has of the incidents: the parts of its own workloads, with their severity and words."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from kubelapse.base.intervals import Interval
from kubelapse.base.patterns import is_named
from kubelapse.config.routes import Route
from kubelapse.history.incidents.incident import Incident
from kubelapse.history.incidents.incident_history import incident_rows, open_incidents
from kubelapse.history.incidents.muting import Mutes
from kubelapse.history.workloads.status import statuses
from kubelapse.incidents.parts import by_namespace, narrowed, own_parts, with_own_times
from kubelapse.model.datasets.incident import worst_severity
from kubelapse.model.datasets.incident_parts import Part
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.store import notices
from kubelapse.store.reader import Reader


class Audience:
    """For one reading of the store. `routes` are all those in the settings."""

    def __init__(self, reader: Reader, route: Route, routes: Sequence[Route] = ()) -> None:
        self._reader = reader
        self._route = route
        self._mutes = Mutes(reader)
        self._ahead = [other for other in routes if route.fallback and not other.fallback]
        self._filters = {
            known.name: reader.resolved(replace(known.filter, clusters=())) for known in (route, *self._ahead)
        }
        self.clusters = route.clusters_of(reader.clusters)

    def open_at(self, moment: int) -> Iterator[Incident]:
        """The route's part of each incident that it has one of."""
        found = open_incidents(self._reader, Filter(self.clusters), moment) if self.clusters else ()
        return filter(None, (self.part_of(incident, moment) for incident in found))

    def past(self, since: int) -> Iterator[tuple[int, Incident]]:
        """Each state that an incident has had from then on while its cause held, at its start and its end.

        They are whole, and in order for each incident. Both moments count, since a mute can lie between.
        """
        now, states = self._reader.now, defaultdict(list)
        if self.clusters:
            for row in incident_rows(self._reader, Filter(self.clusters), Interval(since, now + 1)):
                states[row.uid].append(row)
        for number, rows in states.items():
            for row, end in zip(rows, [*(row.time - 1 for row in rows[1:]), now], strict=True):
                if row.values and not (row.values.closed or row.values.clearSince):
                    incident = Incident(number, row.workload.cluster, row.values)
                    yield from ((moment, incident) for moment in (max(row.time, since), end))

    def wants(self, own: Incident) -> bool:
        """Whether the route's part of an incident is reason to tell the route of it."""
        return self._route.takes(own.values.severity) and not (own.values.muted or own.values.clearSince)

    def part_of(self, incident: Incident, moment: int) -> Incident | None:
        """It is muted if all of the route's parts are. Otherwise the muted ones do not raise its severity."""
        own = self._own_parts(incident, moment)
        if not own:
            return None
        found = self._narrowed(incident, own, self._unmuted(incident, own, moment))
        return self._with_own_notes(incident, found) if self._route.filter.picks_workloads else found

    def by_namespace(self, incident: Incident, moment: int) -> dict[str, Incident]:
        """As `part_of`, for each namespace. If they are all muted and the nodes are not, also for ""."""
        own = self._own_parts(incident, moment)
        unmuted, groups = set(self._unmuted(incident, own, moment)), by_namespace(own)
        if unmuted and not (self._route.filter.picks_workloads or any(part.workload for part in unmuted)):
            groups[""] = [part for part in own if not part.workload]
        return {
            name: self._with_own_notes(
                incident,
                self._narrowed(incident, parts, [part for part in parts if part in unmuted], bool(name)),
            )
            for name, parts in groups.items()
        }

    def _narrowed(
        self, incident: Incident, own: Sequence[Part], unmuted: Sequence[Part], is_one_namespace: bool = False
    ) -> Incident:
        values, is_a_teams = narrowed(incident.values, own), self._route.filter.picks_workloads
        if is_a_teams:
            values = with_own_times(values, own)
        if (is_a_teams or is_one_namespace) and not any(part.workload for part in unmuted):
            # The nodes' own part only comes along with the workloads'.
            unmuted = ()
        return incident._replace(
            values=values._replace(severity=worst_severity(unmuted or own), muted=not unmuted)
        )

    def _with_own_notes(self, whole: Incident, own: Incident) -> Incident:
        """An incident keeps the notes of teams that have left it."""
        filter, present = self._filters[self._route.name], {one.namespace for one in own.values.affected}

        def allows(name: str, _: int) -> bool:
            is_picked = bool(name) and filter.picks_workloads and not filter.selector
            return (
                not present
                or name in present
                or (is_picked and filter.allows_namespace(Workload(whole.cluster, name, "", "", "")))
            )

        return own._replace(values=own.values.with_acknowledgements(whole.values.acknowledgements, allows))

    def _own_parts(self, incident: Incident, moment: int) -> list[Part]:
        own = list(self._matching(self._route, incident))
        for other in self._ahead:
            taken = self._matching(other, incident)
            if taken and self._is_taken(other, incident, taken, moment):
                own = [
                    part
                    for part in own
                    if part not in taken or (other.filter.picks_workloads and not part.workload)
                ]
        return own

    def has_left(self, incident_id: str, since: int) -> bool:
        """Whether the route had no part of an incident then, and has none now."""
        return all(
            incident.id != incident_id
            for moment in (self._reader.now, since)
            for incident in self.open_at(moment)
        )

    def workloads(self) -> set[Workload]:
        """Those whose incidents it can get at present."""
        found = self._workloads_of(self._route)
        for other in self._ahead:
            if _has_all(other.severities, self._route.severities) and _has_all(
                other.types, self._route.types
            ):
                found -= self._workloads_of(other)
        return found

    def _workloads_of(self, route: Route) -> set[Workload]:
        reader = self._reader
        found = statuses(reader, self._filters[route.name], reader.now)
        return {
            status.row.workload for status in found if is_named(status.row.workload.cluster, route.clusters)
        }

    def _matching(self, route: Route, incident: Incident) -> dict[Part, None]:
        is_here = is_named(incident.cluster, route.clusters)
        return dict.fromkeys(
            own_parts(incident.values, self._filters[route.name], route.types) if is_here else ()
        )

    def _unmuted(self, incident: Incident, parts: Iterable[Part], moment: int) -> list[Part]:
        unmuted = set(self._mutes.unmuted(incident, moment))
        return [part for part in parts if part in unmuted]

    def _is_taken(self, route: Route, incident: Incident, parts: Collection[Part], moment: int) -> bool:
        """A route that was told of an incident keeps it when it gets milder."""
        severity = worst_severity(self._unmuted(incident, parts, moment) or parts)
        return route.takes(severity) or (route.name, incident.id) in self._told_ahead

    @cached_property
    def _told_ahead(self) -> set[tuple[str, str]]:
        store = self._reader.store
        return {
            (route.name, told.incident)
            for route in self._ahead
            for told in notices.read_notices(store, route.name)
        }


def _has_all(first: Sequence[str], second: Sequence[str]) -> bool:
    """An empty list stands for everything."""
    return not first or (bool(second) and set(second) <= set(first))
