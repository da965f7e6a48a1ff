"""Keeps a running route's state in the store: how far it has got, and that some process still has it."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from kubelapse.base.times import MINUTE
from kubelapse.model.conditions import CollectorCondition, Job, JobKind
from kubelapse.notifications.pagers import PagerId
from kubelapse.store.conditions import put_condition
from kubelapse.store.database import Store
from kubelapse.store.routes import PagerAlerts, RouteState, read_routes, save_route

# The cursor stays this far behind, for rows that are committed late or by a host whose clock is behind.
OVERLAP = 5 * MINUTE
_LEAST_LEASE = 2 * MINUTE


def blank_state(name: str, pagers: Iterable[PagerId]) -> RouteState:
    return RouteState(name, 0, 0, tuple(PagerAlerts(*pager, {}) for pager in sorted(pagers)))


def absent(name: str) -> Job:
    """The subject of the problem that a route leaves when no process runs it."""
    return Job(JobKind.ROUTE, f"{name} (absent)")


class Progress:
    def __init__(self, store: Store, name: str, interval: int, pagers: Iterable[PagerId] = ()) -> None:
        self._store = store
        self._lease = max(_LEAST_LEASE, 3 * interval)
        self._blank = blank_state(name, pagers)
        self._saved: RouteState | None = None
        # Whether the last `read` found that the route has a pager which it did not have before.
        self.has_new_pager = False

    def read(self, now: int) -> RouteState:
        """A new route starts now, and one with other pagers goes on from where it was."""
        states = read_routes(self._store)
        self._saved, self.has_new_pager = states.get(self._blank.key), False
        if self._saved:
            return replace(self._saved, cursor=min(self._saved.cursor, now))
        earlier = [state for state in states.values() if state.name == self._blank.name]
        if not (latest := max(earlier, key=lambda state: state.cursor, default=None)):
            return replace(self._blank, cursor=now)
        known = {pager.digest for pager in latest.pagers}
        self.has_new_pager = any(pager.digest not in known for pager in self._blank.pagers)
        return replace(self._blank, cursor=min(latest.cursor, now))

    def save(self, state: RouteState, now: int, titles: Mapping[str, str] | None = None) -> None:
        """Writes if there is news, or the lease is half over. `titles` are those of the open alerts."""
        if titles is not None:
            state = replace(
                state, pagers=tuple(replace(alerts, titles=dict(titles)) for alerts in state.pagers)
            )
        saved = self._saved
        if not (
            saved
            and (saved.pagers, saved.sent) == (state.pagers, state.sent)
            and abs(state.cursor - saved.cursor) < MINUTE
            and self._lease // 2 < saved.expires - now <= self._lease + OVERLAP
        ):
            self._saved = replace(state, expires=now + self._lease, missed=None)
            save_route(self._store, self._saved)
            if saved and saved.missed:
                with self._store.writing() as connection:
                    put_condition(connection, CollectorCondition(absent(state.name)), now)


def caught_up(state: RouteState, now: int) -> RouteState:
    """The state of a route that has dealt with all that it could see at `now`."""
    return replace(state, cursor=max(state.cursor, now - OVERLAP))
