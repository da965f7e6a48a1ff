"""One route's notifications: decides what it should hear, and queues that in the store for its outbox."""

import threading
from collections.abc import Iterable, Mapping, Sequence, Set

from kubelapse.base.intervals import Interval
from kubelapse.base.times import MINUTE, Clock, to_datetime, wall_clock
from kubelapse.config.routes import Route
from kubelapse.history.incidents.incident import Incident, length_in_words
from kubelapse.history.incidents.incident_history import IncidentHistory, incidents_during, open_incidents
from kubelapse.history.page_url import incident_link
from kubelapse.incidents.endings import short_workloads, with_ending
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.conditions import Job, JobKind
from kubelapse.model.datasets.incident import SEVERITY_RANK, Ending
from kubelapse.model.rows import EVERYTHING
from kubelapse.notifications.audience import Audience
from kubelapse.notifications.outbox import Outbox, by_incident, open_alerts, unclosed
from kubelapse.notifications.progress import Progress, caught_up
from kubelapse.notifications.sender import Sender
from kubelapse.notifications.updates import Update, update_for
from kubelapse.store import notices
from kubelapse.store.database import Store
from kubelapse.store.notices import CLOSED, OPENED, Notice
from kubelapse.store.reader import Reader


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
        interval: int = 0,
    ) -> None:
        self._routes = routes
        self._clear_after = clear_after
        self._store = store
        self._route = route
        self._dashboard = dashboard
        self._clock = clock
        sender = Sender(route)
        self._outbox = Outbox(store, route.name, sender, stop, clock)
        self._progress = Progress(store, route.name, interval, sender.pagers)
        self.name = str(Job(JobKind.ROUTE, route.name))

    def run_once(self) -> None:
        began, has_more = self._clock(), True
        while has_more:
            now = self._clock()
            state = self._progress.read(now)
            if self._progress.has_new_pager:
                self._forget_open_incidents()
            self._queue(state.cursor)
            # Saved first, so that the cursor has passed whatever the outbox forgets.
            state = caught_up(state, now)
            self._progress.save(state, now)
            has_more = self._outbox.deliver(began)
            if state.pagers:
                self._progress.save(state, now, open_alerts(self._notices()))

    def _notices(self) -> list[Notice]:
        return notices.read_notices(self._store, self._route.name)

    def _forget_open_incidents(self) -> None:
        """So that they are told anew. One with a message waiting is about to be told anyway."""
        still_open = open_incidents(Reader(self._store, FULL_ACCESS, self._clock), EVERYTHING, self._clock())
        told = unclosed(self._notices())
        for number in told.keys() & {incident.id for incident in still_open}:
            if all(notice.due is None for notice in told[number]):
                notices.forget(self._store, self._route.name, number, told[number][-1].created)

    def _queue(self, cursor: int) -> None:
        # Read before the incidents, so that none that another replica has just told looks closed.
        found = self._notices()
        told, going_on = by_incident(found), unclosed(found)
        reader = Reader(self._store, FULL_ACCESS, self._clock)
        audience = Audience(reader, self._route, self._routes)
        heard = {incident.id: incident for incident in audience.open_at(reader.now)}
        for number, incident in heard.items():
            if number in going_on:
                going_on[number] = [
                    *going_on[number],
                    *self._queue_handover(reader, incident, going_on[number]),
                ]
            if incident.values.muted or incident.values.clearSince:
                continue
            if number in going_on:
                self._queue_update(reader, audience, incident, going_on[number])
            elif audience.wants(incident) and self._is_new(number, told.get(number, ())):
                self._add(reader, incident, OPENED, (), reader.now)
        present = {
            number for number, incident in heard.items() if incident.values.muted or audience.wants(incident)
        }
        for number, (moment, incident) in _missed(audience, cursor, present | going_on.keys(), told).items():
            if self._is_new(number, told.get(number, ())):
                going_on[number] = [self._add(reader, incident, OPENED, (), moment)]
        if audience.clusters and (ended := {number: going_on[number] for number in going_on.keys() - heard}):
            self._queue_closings(reader, audience, ended, heard.values())

    def _is_new(self, incident_id: str, told: Sequence[Notice]) -> bool:
        """Its workloads can recover and be hit again, in an incident that others' workloads keep open."""
        if any(notice.due is not None for notice in told):
            return False
        if told:
            notices.forget(self._store, self._route.name, incident_id, told[-1].created)
        return True

    def _queue_handover(self, reader: Reader, incident: Incident, told: Sequence[Notice]) -> list[Notice]:
        """One at a time, so that they stay in order. What came before the opening was told with it."""
        phases = {notice.phase for notice in told}
        for time, author, note, _ in incident.values.acknowledgements:
            if time > told[0].created and (phase := notices.handover_phase(time)) not in phases:
                news = Update("Acknowledged", f"{author} notes: {note}" if note else f"{author} has it.")
                return [self._add(reader, incident, phase, told, reader.now, news)]
        return []

    def _queue_update(
        self, reader: Reader, audience: Audience, incident: Incident, told: Sequence[Notice]
    ) -> None:
        of_trouble = [notice for notice in told if not notices.is_handover(notice.phase)]
        # A team's mute may never have covered this route's part.
        has_outgrown_mute = any(
            then.id == incident.id and then.values.muted
            for mute in reader.actions.mutes
            if mute.incident == incident.id and mute.is_active(reader.now)
            if of_trouble[-1].created <= mute.since
            for then in audience.open_at(mute.since)
        )
        if update := update_for(self._route, incident.values, of_trouble, reader.now, has_outgrown_mute):
            # Replicas that see the same notices choose the same number, so only one of them adds it.
            self._add(reader, incident, notices.update_phase(len(told)), told, reader.now, update)

    def _queue_closings(
        self,
        reader: Reader,
        audience: Audience,
        ended: Mapping[str, Sequence[Notice]],
        still_open: Iterable[Incident],
    ) -> None:
        now = reader.now
        still_short = short_workloads(values for _, _, values in still_open if not values.is_over)

        def close(own: Incident) -> None:
            # "Over" must not be the last word on a workload that another cause keeps down.
            if not own.values.ending and still_short & short_workloads([own.values]):
                own = own._replace(values=own.values._replace(ending=Ending.SUPERSEDED.value))
            self._add(reader, own, CLOSED, ended[own.id], now)

        since = min(now, *(told[0].created for told in ended.values())) - MINUTE
        found = list(incidents_during(reader, EVERYTHING, Interval(since, now + 1)))
        for number in ended.keys() - {incident.id for incident in found}:
            notices.add_notice(self._store, _withdrawal(ended[number][-1], now))
        for incident in found:
            if incident.id not in ended:
                continue
            if incident.values.closed:
                close(audience.part_of(incident, now) or _without_members(incident))
            # With no part in all of its life, the workloads have only gone to another route.
            elif audience.has_left(
                incident.id, max(now - self._clear_after, ended[incident.id][-1].created)
            ) and (own := audience.part_of(IncidentHistory(reader).whole(incident.id) or incident, now)):
                over = own.values._replace(closed=now, clearSince=now - self._clear_after)
                close(own._replace(values=over))

    def _add(
        self,
        reader: Reader,
        incident: Incident,
        phase: str,
        told: Sequence[Notice],
        now: int,
        update: Update | None = None,
    ) -> Notice:
        values = incident.values
        heading = update.heading if update else values.severity.capitalize()
        if values.closed:
            heading = "Closed, not mended" if values.ending else "Closed"
        notice = Notice(
            self._route.name,
            incident.id,
            phase,
            values.severity,
            title=f"{heading}: {incident.title}",
            body=(f"{update.news}\n" if update else "") + self._body(reader, incident),
            # An incident's notices stay in order even if this replica's clock is behind.
            created=max(now, told[-1].created + 1) if told else now,
            due=0,
            nodes=len(values.node_names),
            workloads=len(values.affected),
        )
        notices.add_notice(self._store, notice)
        return notice

    def _body(self, reader: Reader, incident: Incident) -> str:
        number, cluster, values = incident
        lines, when = incident.lines, f"Since {to_datetime(values.since):%Y-%m-%d %H:%M:%S} UTC"
        if values.closed:
            # The cause was told when it opened, in the present tense.
            lines = [with_ending(incident.words.impact, values.ending) if values.has_parts else values.cause]
            lasted = length_in_words(reader, cluster, values)
            when = f"{'Closed' if values.ending else 'Over'} after {lasted}"
        return "\n".join((*lines, f"{when}. Incident {number}.", incident_link(self._dashboard, number)))


def _missed(
    audience: Audience, since: int, dealt_with: Set[str], told: Mapping[str, Sequence[Notice]]
) -> dict[str, tuple[int, Incident]]:
    """The incidents that the route wanted while it was not looking: when each was first at its worst."""
    worst: dict[str, tuple[int, Incident]] = {}
    for moment, incident in audience.past(since):
        number = incident.id
        if number in dealt_with or (number in told and moment <= told[number][-1].created):
            continue
        if (own := audience.part_of(incident, moment)) and audience.wants(own):
            known = worst.setdefault(number, (moment, own))[1]
            if SEVERITY_RANK[own.values.severity] < SEVERITY_RANK[known.values.severity]:
                worst[number] = moment, own
    return worst


def _withdrawal(last: Notice, now: int) -> Notice:
    """Closes an incident that the store no longer has, as when it was recorded by a clock that was ahead."""
    title = f'Closed, not mended: "{last.title.partition(": ")[2]}" was withdrawn'
    body = f"The history no longer has incident {last.incident}. If the trouble goes on, a new one opens."
    created = max(now, last.created + 1)
    return Notice(
        last.route, last.incident, CLOSED, last.severity, title, body, created, 0, nodes=0, workloads=0
    )


def _without_members(incident: Incident) -> Incident:
    """For a route whose workloads have gone to another since it was told. The rest are not its business."""
    values = incident.values._replace(cause="Its workloads no longer match this route.")
    return incident._replace(values=values.with_members({}, []))
