"""One route's notifications: decides what it should hear, and queues that in the store for its outbox."""

import threading
from collections.abc import Mapping, Sequence

from kubelapse.config.routes import Route
from kubelapse.history.incidents import Incident
from kubelapse.history.page_url import incident_link
from kubelapse.history.querier import Querier
from kubelapse.model.conditions import Job, JobKind
from kubelapse.model.intervals import Interval
from kubelapse.model.rows import EVERYTHING, Filter
from kubelapse.model.times import MINUTE, Clock, format_duration, to_datetime, wall_clock
from kubelapse.notifications.audience import Audience
from kubelapse.notifications.outbox import Outbox, by_incident
from kubelapse.notifications.updates import Update, update_for
from kubelapse.store import notices
from kubelapse.store.database import Store
from kubelapse.store.notices import CLOSED, OPENED, Notice


class Notifier:
    def __init__(
        self,
        store: Store,
        route: Route,
        dashboard: str,
        stop: threading.Event,
        clock: Clock = wall_clock,
        routes: Sequence[Route] = (),
        clear_after: int = 2 * MINUTE,
    ) -> None:
        self._routes = routes
        self._clear_after = clear_after
        self._store = store
        self._route = route
        self._dashboard = dashboard
        self._clock = clock
        self._outbox = Outbox(store, route, stop, clock)
        self.name = str(Job(JobKind.ROUTE, route.name))

    def run_once(self) -> None:
        self._queue()
        self._outbox.deliver()

    def _queue(self) -> None:
        route = self._route
        # Read before the incidents, so that none that another replica has just told looks closed.
        told = by_incident(notices.read_notices(self._store, route.name))
        unclosed = {
            number: found for number, found in told.items() if all(notice.phase != CLOSED for notice in found)
        }
        querier = Querier(self._store, self._clock)
        audience = Audience(querier, route, self._routes)
        heard = {incident.id: incident for incident in audience.open_at(querier.now)}
        for number, incident in heard.items():
            if incident.values.muted or incident.values.clearSince:
                continue
            if number in unclosed:
                self._queue_update(querier, incident, unclosed[number])
            elif route.takes(incident.values.severity) and self._is_new(number, told.get(number, ())):
                self._add(incident, OPENED, (), querier.now)
        if audience.clusters and (ended := {number: unclosed[number] for number in unclosed.keys() - heard}):
            self._queue_closings(querier, audience, ended)

    def _is_new(self, incident_id: str, told: Sequence[Notice]) -> bool:
        """Its workloads can recover and be hit again, in an incident that others' workloads keep open."""
        if any(notice.due is not None for notice in told):
            return False
        if told:
            notices.forget(self._store, self._route.name, incident_id, told[-1].created)
        return True

    def _queue_update(self, querier: Querier, incident: Incident, told: Sequence[Notice]) -> None:
        told = [self._with_counts(querier, incident, notice) for notice in told]
        if update := update_for(self._route, incident.values, told, querier.now):
            # Replicas that see the same notices choose the same number, so only one of them adds it.
            self._add(incident, notices.update_phase(len(told)), told, querier.now, update)

    def _with_counts(self, querier: Querier, incident: Incident, notice: Notice) -> Notice:
        """Completes a notice of an earlier release from the incident as it was at the notice's time."""
        if notice.nodes is not None:
            return notice
        open_then = querier.open_incidents(Filter((incident.cluster,)), notice.created)
        values = next((found for found in open_then if found.id == incident.id), incident).values
        notice = notice._replace(nodes=len(values.node_names), workloads=len(values.affected))
        notices.save_counts(self._store, notice)
        return notice

    def _queue_closings(
        self, querier: Querier, audience: Audience, ended: Mapping[str, Sequence[Notice]]
    ) -> None:
        now = querier.now
        since = min(told[0].created for told in ended.values()) - MINUTE
        for incident in querier.incidents_during(EVERYTHING, Interval(since, now + 1)):
            if incident.id not in ended:
                continue
            if incident.values.closed:
                self._add(
                    audience.part_of(incident, now) or _without_members(incident),
                    CLOSED,
                    ended[incident.id],
                    now,
                )
            # With no part in all of its life, the workloads have only gone to another route.
            elif audience.has_left(
                incident.id, max(now - self._clear_after, ended[incident.id][-1].created)
            ) and (own := audience.part_of(querier.whole_incident(incident), now)):
                over = own.values._replace(closed=now, clearSince=now - self._clear_after)
                self._add(own._replace(values=over), CLOSED, ended[incident.id], now)

    def _add(
        self, incident: Incident, phase: str, told: Sequence[Notice], now: int, update: Update | None = None
    ) -> None:
        values = incident.values
        heading = update.heading if update else "Closed" if values.closed else values.severity.capitalize()
        notice = Notice(
            self._route.name,
            incident.id,
            phase,
            values.severity,
            title=f"{heading}: {incident.title}",
            body=(f"{update.news}\n" if update else "") + self._body(incident),
            # An incident's notices stay in order even if this replica's clock is behind.
            created=max(now, told[-1].created + 1) if told else now,
            due=0,
            nodes=len(values.node_names),
            workloads=len(values.affected),
        )
        notices.add_notice(self._store, notice)

    def _body(self, incident: Incident) -> str:
        number, _, values = incident
        when = f"Since {to_datetime(values.since):%Y-%m-%d %H:%M:%S} UTC"
        if values.closed:
            when = f"Over after {format_duration((values.clearSince or values.closed) - values.since)}"
        return f"{values.cause}\n{when}. Incident {number}.\n{incident_link(self._dashboard, number)}"


def _without_members(incident: Incident) -> Incident:
    """For a route whose workloads have gone to another since it was told. The rest are not its business."""
    values = incident.values._replace(cause="Its workloads no longer match this route.")
    return incident._replace(values=values.with_members({}, []))
