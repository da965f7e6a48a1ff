"""Keeps the alerts of one Alertmanager, or of a cluster of them, equal to a route's open incidents.

It needs no outbox. Alertmanager says which alerts it has, so a restart on either side loses none.
"""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from kubelapse.base.errors import KubelapseError
from kubelapse.base.intervals import Interval
from kubelapse.base.retry import Backoff
from kubelapse.base.times import DAY, MINUTE, SECOND, Clock, wall_clock
from kubelapse.config.routes import Route
from kubelapse.history.incidents.incident import Incident
from kubelapse.history.rows.observed import is_observed
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.conditions import CollectorCondition, ConditionState, Job, JobKind
from kubelapse.model.rows import Filter
from kubelapse.notifications.alert_list import AlertList
from kubelapse.notifications.alertmanager import Alertmanager
from kubelapse.notifications.audience import Audience
from kubelapse.notifications.progress import Progress, caught_up
from kubelapse.store.conditions import put_condition
from kubelapse.store.database import Store
from kubelapse.store.notices import OPENED
from kubelapse.store.reader import Reader
from kubelapse.store.routes import RouteState
from kubelapse.store.sent import Sent, add_sent

log = logging.getLogger(__name__)

_RESEND_EVERY = 30 * SECOND
# Unless it is sent again, an alert ends after this long, or after three polls if they are further apart.
_LASTS = 5 * MINUTE

T = TypeVar("T")


class _Present(NamedTuple):
    incidents: list[Incident]
    observed: list[str]


class AlertmanagerNotifier:
    """Peers know a duplicate by its labels, so all get the same alerts, under the first route's name."""

    def __init__(
        self,
        store: Store,
        peers: Sequence[Route],
        dashboard: str,
        interval: int,
        clock: Clock = wall_clock,
        routes: Sequence[Route] = (),
        clear_after: int = 2 * MINUTE,
    ) -> None:
        self._routes = routes
        self._clear_after = clear_after
        self._store = store
        self._route = peers[0]
        self._dashboard = dashboard
        self._lasts = max(_LASTS, 3 * interval)
        self._clock = clock
        self._peers = {route.name: Alertmanager(route) for route in peers}
        self._progress = Progress(store, self._route.name, interval)
        self._backoff = Backoff(first=2, longest=_RESEND_EVERY / SECOND)
        # What was last sent or tried, and the time until which that will do.
        self._sent: _Present | None = None
        self._rest = Interval(0, 0)
        self._has_failed = False
        # By peer. It is empty for one that works.
        self._failures: dict[str, str] = {}
        self.name = str(Job(JobKind.ROUTE, self._route.name))

    def run_once(self) -> None:
        reader = Reader(self._store, FULL_ACCESS, self._clock)
        audience, now = Audience(reader, self._route, self._routes), reader.now
        observed = [name for name in audience.clusters if is_observed(reader, Filter((name,)), now)]
        present = _Present(list(audience.open_at(now)), observed)
        if self._rest.start <= now < self._rest.end and (self._has_failed or present == self._sent):
            return
        failures: dict[str, str] = {}
        self._progress.save(self._send(reader, audience, observed, failures), now)
        for name in self._peers:
            self._report(name, failures.get(name, ""), now)
        self._has_failed = len(failures) == len(self._peers)
        if not failures:
            self._backoff.reset()
        pause = int(self._backoff.next_pause() * SECOND) if failures else _RESEND_EVERY
        self._sent, self._rest = present, Interval(now, now + pause)

    def _send(
        self, reader: Reader, audience: Audience, observed: Sequence[str], failures: dict[str, str]
    ) -> RouteState:
        """Returns the route's state afterwards. One peer is enough, since it tells for all."""
        state = self._progress.read(reader.now)
        if not (answers := self._ask_peers(Alertmanager.alerts, failures)):
            return state
        firing = [alert for answer in answers for alert in answer]
        wanted = AlertList(reader, audience, list(self._peers), firing, self._dashboard, self._lasts)
        wanted.add_incidents(state, self._clear_after)
        wanted.add_heartbeats(observed)
        if not self._ask_peers(lambda peer: peer.post(wanted.alerts), failures):
            return state
        opened = {key.partition(" ")[0]: OPENED for key in wanted.sent - state.sent}
        if news := opened | wanted.news:
            with self._store.writing() as connection:
                for incident, phase in news.items():
                    add_sent(connection, Sent(incident, reader.now, self._route.name, phase))
        return replace(caught_up(state, reader.now), sent=frozenset(wanted.sent))

    def _ask_peers(self, request: Callable[[Alertmanager], T], failures: dict[str, str]) -> list[T]:
        """The answers of those that are not in `failures`, to which it adds."""
        answers = []
        with ThreadPoolExecutor(len(self._peers)) as threads:
            asked = {
                name: threads.submit(request, peer)
                for name, peer in self._peers.items()
                if name not in failures
            }
        for name, answer in asked.items():
            try:
                answers.append(answer.result())
            except KubelapseError as error:
                failures[name] = f"Cannot deliver: {error}. Check its 'alertmanager'."
        return answers

    def _report(self, name: str, failure: str, now: int) -> None:
        job, is_news = Job(JobKind.ROUTE, name), failure != self._failures.get(name)
        if failure and is_news:
            log.warning("%s: %s Will keep trying.", job, failure)
        if failure or is_news:
            state = ConditionState.FAILING if failure else ConditionState.OK
            with self._store.writing() as connection:
                put_condition(connection, CollectorCondition(job, state, failure), now, now + DAY)
        self._failures[name] = failure
