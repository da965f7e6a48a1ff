"""Deals with the alerts that a route leaves open at its pagers when it is removed, or given other pagers.

A URL is never stored. So an alert can be resolved only by a process that has, or had, a route to its pager.
"""

import logging
from collections.abc import Sequence

from msgspec.structs import replace

from kubelapse.base.times import DAY, MINUTE, SECOND, Clock, wall_clock
from kubelapse.base.words import counted, listed
from kubelapse.config.routes import Route
from kubelapse.history.incidents.incident_history import open_incidents
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.conditions import CollectorCondition, ConditionState
from kubelapse.model.rows import EVERYTHING
from kubelapse.notifications.outbox import unclosed
from kubelapse.notifications.pagers import PagerId, alert_key
from kubelapse.notifications.progress import absent, blank_state
from kubelapse.notifications.sender import Sender
from kubelapse.store import notices
from kubelapse.store.conditions import put_condition
from kubelapse.store.database import Store
from kubelapse.store.reader import Reader
from kubelapse.store.routes import PagerAlerts, RouteState, forget_route, read_routes, save_route

log = logging.getLogger(__name__)

# Time for a replica that still has a removed route to say so, and for a renamed one to take its alerts over.
_GRACE = 6 * SECOND
_TRY_EVERY = MINUTE
# Until then the route's process may only be down, and its messages wait for it.
_KEPT_FOR = 3 * DAY
_MOST_SHOWN = 10


class Leftovers:
    name = "removed routes"

    def __init__(self, store: Store, routes: Sequence[Route], clock: Clock = wall_clock) -> None:
        self._store = store
        self._clock = clock
        self._senders: dict[PagerId, Sender] = {}
        # The keys of the routes in this process's settings, and of those that an edit has taken out.
        self._own: set[str] = set()
        self._removed: set[str] = set()
        self._next_try: dict[str, int] = {}
        self.adopt(routes)

    def adopt(self, routes: Sequence[Route]) -> None:
        own = set()
        for route in routes:
            sender = None if route.alertmanager else Sender(route)
            pagers = list(sender.pagers) if sender else []
            own.add(blank_state(route.name, pagers).key)
            self._senders |= {pager: sender for pager in pagers if sender}
        gone, self._own = self._own - own, own
        self._removed = (self._removed | gone) - own
        self._next_try = {}
        for key, state in read_routes(self._store).items() if gone else ():
            if key in gone:
                save_route(self._store, replace(state, expires=self._clock() + _GRACE))

    def run_once(self) -> None:
        states, now = read_routes(self._store), self._clock()
        live = {key: state for key, state in states.items() if key in self._own or now < state.expires}
        for key, state in states.items():
            if key not in live and not 0 < self._next_try.get(key, 0) - now <= _TRY_EVERY:
                self._next_try[key] = now + _TRY_EVERY
                self._wind_up(state, list(live.values()), now)

    def _wind_up(self, state: RouteState, live: Sequence[RouteState], now: int) -> None:
        still_open = {
            incident.id
            for incident in open_incidents(Reader(self._store, FULL_ACCESS, self._clock), EVERYTHING, now)
        }
        told = {other.name: unclosed(notices.read_notices(self._store, other.name)) for other in live}
        held = [(pager, number) for other in live for pager in other.pagers for number in told[other.name]]
        left, said, job = [], [], absent(state.name)
        for pager in state.pagers:
            rest, failure = self._resolve(state, pager, held, still_open)
            left.append(rest)
            if rest.titles and failure:
                said.append(_described(rest, failure, _MOST_SHOWN))
                if not state.missed:
                    log.warning("%s: %s", job, _described(rest, failure, len(rest.titles)))
        missed, is_removed = state.missed or now, state.key in self._removed
        is_old, has_alerts = now >= missed + _KEPT_FOR, any(pager.titles for pager in left)
        is_done = (is_old and bool(said)) if has_alerts else (is_old or is_removed)
        if (is_removed or is_done) and state.name not in told:
            # Should it come back, it is told anew.
            notices.forget_all(self._store, state.name)
        if is_done:
            forget_route(self._store, state)
        elif (after := replace(state, pagers=tuple(left), missed=missed)) != state:
            save_route(self._store, after)
        verdict = ConditionState.FAILING if said else ConditionState.OK
        with self._store.writing() as connection:
            put_condition(
                connection, CollectorCondition(job, verdict, " ".join(said)), now, missed + _KEPT_FOR
            )

    def _resolve(
        self,
        state: RouteState,
        pager: PagerAlerts,
        held: Sequence[tuple[PagerAlerts, str]],
        still_open: set[str],
    ) -> tuple[PagerAlerts, str | None]:
        """Returns the alerts that are left, and why, unless they only wait for their incidents to close.

        `held` pairs each live route's pagers with the incidents that it has been told of.
        """
        taken_over = {number for other, number in held if other.digest == pager.digest}
        titles = {number: title for number, title in pager.titles.items() if number not in taken_over}
        pager_id = PagerId(pager.service, pager.digest)
        if not (sender := self._senders.get(pager_id)):
            return replace(pager, titles=titles), "no running process has its url"
        # Another key at the service can lead to the same alert, and a route that no edit removed may be down.
        alike = {number for other, number in held if other.service == pager.service}
        waiting = still_open & alike if state.key in self._removed else still_open
        for number in titles.keys() - waiting:
            heading, text = "Closed", "The incident has closed."
            if number in still_open:
                heading, text = "Closed, not mended", f"The route {state.name} no longer leads here."
            title = f"{heading}: {titles[number].partition(': ')[2]}"
            if failure := sender.resolve(pager_id, alert_key(number), title, f"{text} Incident {number}."):
                return replace(pager, titles=titles), failure
            del titles[number]
        return replace(pager, titles=titles), None


def _described(pager: PagerAlerts, failure: str, most: int) -> str:
    alerts = listed((f'{alert_key(number)} "{title}"' for number, title in pager.titles.items()), most)
    count = counted(len(pager.titles), "alert")
    return f"Resolve {count} at {pager.service} by hand, since {failure}: {alerts}."
