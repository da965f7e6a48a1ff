"""What is remembered of each route, beside its notices. It holds no URL."""

from msgspec import Struct
from sqlalchemy import delete, select

from kubelapse.base.json_text import from_json, to_json
from kubelapse.store import properties, schema
from kubelapse.store.database import Store

_PREFIX = "route "


class PagerAlerts(Struct, frozen=True):
    service: str
    digest: str
    # By incident, the title of each alert that is open there.
    titles: dict[str, str]


class RouteState(Struct, frozen=True):
    """A route that is given other pagers gets another state, so that the old ones' alerts stay known."""

    name: str
    # The incidents before this time have been dealt with.
    cursor: int
    # Some process will run the route again before this time, unless none has it any more.
    expires: int
    pagers: tuple[PagerAlerts, ...] = ()
    # For Alertmanager: the alerts that it has been sent, of the incidents since the cursor.
    sent: frozenset[str] = frozenset()
    # When it was found to have expired.
    missed: int | None = None

    @property
    def key(self) -> str:
        return " ".join((self.name, *(pager.digest for pager in self.pagers)))


def read_routes(store: Store) -> dict[str, RouteState]:
    """By key."""
    query = select(schema.properties.c.value).where(schema.properties.c.name.startswith(_PREFIX))
    with store.reading() as connection:
        states = [from_json(text, RouteState) for text in connection.scalars(query)]
    return {state.key: state for state in states}


def save_route(store: Store, state: RouteState) -> None:
    with store.writing() as connection:
        properties.put(connection, _PREFIX + state.key, to_json(state))


def forget_route(store: Store, state: RouteState) -> None:
    with store.writing() as connection:
        connection.execute(delete(schema.properties).filter_by(name=_PREFIX + state.key))
