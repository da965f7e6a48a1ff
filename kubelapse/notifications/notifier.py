"""One route's notifications: queued in the store, then sent in order until they arrive."""

import logging
import threading

from kubelapse.config.routes import Route
from kubelapse.history.incidents import Incident
from kubelapse.history.page_url import PageUrl
from kubelapse.history.querier import Querier
from kubelapse.model.conditions import CollectorCondition, ConditionState, Job, JobKind
from kubelapse.model.intervals import Interval
from kubelapse.model.retry import Backoff
from kubelapse.model.rows import EVERYTHING, Filter
from kubelapse.model.times import DAY, MINUTE, SECOND, Clock, format_duration, to_datetime, wall_clock
from kubelapse.model.words import listed
from kubelapse.notifications.sender import Sender
from kubelapse.store import notices
from kubelapse.store.conditions import put_condition
from kubelapse.store.database import Store
from kubelapse.store.errors import StoreError
from kubelapse.store.notices import CLOSED, OPENED, Notice

log = logging.getLogger(__name__)

_TICK_SECONDS = 2
_CLAIM = 2 * MINUTE
_RETRIES = Backoff(first=2, longest=300)
# A replica that is a moment behind must still find that a closed incident has been told.
_REMEMBERED_FOR = 10 * MINUTE


class Notifier:
    def __init__(
        self, store: Store, route: Route, dashboard: str, stop: threading.Event, clock: Clock = wall_clock
    ) -> None:
        self._store = store
        self._route = route
        self._dashboard = dashboard.rstrip("/")
        self._stop = stop
        self._clock = clock
        self._sender = Sender(route)
        self._job = Job(JobKind.ROUTE, route.name)
        self.name = str(self._job)

    def run_forever(self) -> None:
        while not self._stop.wait(_TICK_SECONDS):
            try:
                self.run_once()
            except StoreError as error:
                log.debug("%s: %s", self.name, error)

    def run_once(self) -> None:
        self._queue()
        for notice in notices.read_notices(self._store, self._route.name):
            if notice.due is not None and not self._deliver(notice):
                return
            if notice.phase == CLOSED and notice.created + _REMEMBERED_FOR < self._clock():
                notices.forget(self._store, notice.route, notice.incident)

    def _queue(self) -> None:
        route = self._route
        # Read before the incidents, so that none that another replica has just told looks closed.
        told = {
            (notice.incident, notice.phase): notice
            for notice in notices.read_notices(self._store, route.name)
        }
        querier = Querier(self._store, self._clock)
        clusters = route.among(querier.clusters)
        if not clusters:
            return
        for incident in querier.open_incidents(
            Filter(clusters, route.namespaces, route.selector), querier.now
        ):
            if (incident.id, OPENED) not in told and self._wants(incident):
                notices.add_notice(self._store, self._notice(incident, querier.now))
        unclosed = {
            number: notice
            for (number, phase), notice in told.items()
            if phase == OPENED and (number, CLOSED) not in told
        }
        if ended := unclosed.keys() - {
            incident.id for incident in querier.open_incidents(EVERYTHING, querier.now)
        }:
            since = min(unclosed[number].created for number in ended) - MINUTE
            for incident in querier.incidents_during(EVERYTHING, Interval(since, querier.now + 1)):
                if incident.id in ended and incident.values.closed:
                    notices.add_notice(self._store, self._notice(incident, querier.now))

    def _wants(self, incident: Incident) -> bool:
        route, values = self._route, incident.values
        if (
            values.muted
            or values.clearSince
            or (route.severities and values.severity not in route.severities)
        ):
            return False
        return bool(values.affected) or not (route.namespaces or route.selector)

    def _notice(self, incident: Incident, now: int) -> Notice:
        number, cluster, values = incident
        about = listed([workload.path for workload in values.affected] or values.node_names, 2)
        what = values.type.replace("_", " ") + (f" of {about}" if about else "")
        title = f"{'Closed' if values.closed else values.severity.capitalize()}: {what} in {cluster}"
        when = f"Since {to_datetime(values.since):%Y-%m-%d %H:%M:%S} UTC"
        if values.closed:
            when = f"Over after {format_duration((values.clearSince or values.closed) - values.since)}"
        link = PageUrl("").to_incident(cluster, values, now, with_cluster=True).url.removeprefix(".")
        body = f"{values.cause}\n{when}. Incident {number}.\n{self._dashboard}{link}"
        phase = CLOSED if values.closed else OPENED
        return Notice(self._route.name, number, phase, values.severity, title, body, now, 0)

    def _deliver(self, notice: Notice) -> bool:
        now = self._clock()
        if (
            (notice.due or 0) > now
            or self._stop.is_set()
            or not notices.claim(self._store, notice, now + _CLAIM)
        ):
            return False
        kind = CLOSED if notice.phase == CLOSED else notice.severity
        failure = self._sender.send(notice.title, notice.body, kind)
        pause = int(_RETRIES.pause_after(notice.tries) * SECOND)
        notices.set_due(self._store, notice, self._clock() + pause if failure else None)
        condition = CollectorCondition(self._job)
        if failure:
            condition = CollectorCondition(
                self._job, ConditionState.FAILING, f"Cannot deliver: {failure}. Check its url."
            )
            if not notice.tries:
                log.warning("%s: %s Will keep trying.", self.name, condition.message)
        with self._store.writing() as connection:
            put_condition(connection, condition, now, now + DAY)
        return not failure
