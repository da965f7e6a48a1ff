"""The outbox of notifications. Its key is what keeps a restart or a second replica from repeating one."""

from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from kubelapse.store.database import Store
from kubelapse.store.schema import notices

OPENED, CLOSED, _HANDOVER = "opened", "closed", "handover"


def handover_phase(time: int) -> str:
    return f"{_HANDOVER} {time}"


def is_handover(phase: str) -> bool:
    return phase.startswith(_HANDOVER)


def update_phase(number: int) -> str:
    """The phase of an incident's first, second or later update."""
    return f"update {number}"


class Notice(NamedTuple):
    route: str
    incident: str
    phase: str
    severity: str
    title: str
    body: str
    created: int
    # When to try next. None once it has been sent or set aside.
    due: int | None
    tries: int = 0
    # How many the incident had.
    nodes: int = 0
    workloads: int = 0
    # How the last try ended, as a `SendResult` and in words. The outcome is None during a try.
    outcome: str | None = None
    failure: str | None = None
    # JSON array of digests, which stand for the recipients that have it already.
    reached: str | None = None
    # When it was given up.
    set_aside: int | None = None

    @property
    def key(self) -> dict[str, str]:
        return {"route": self.route, "incident": self.incident, "phase": self.phase}


def read_notices(store: Store, route: str) -> list[Notice]:
    """All the route's notices, oldest first."""
    with store.reading() as connection:
        return notices_of(connection, route)


def notices_of(connection: Connection, route: str) -> list[Notice]:
    """As `read_notices`, within the caller's transaction."""
    query = select(notices).filter_by(route=route).order_by(notices.c.created, notices.c.phase.desc())
    return [Notice(**row._mapping) for row in connection.execute(query)]


def add_notice(store: Store, notice: Notice) -> None:
    """Adds it, unless another replica has added the same one, or the incident's closing."""
    query = select(notices.c.route).filter_by(route=notice.route, incident=notice.incident)
    with store.writing() as connection:
        if not connection.execute(query.where(notices.c.phase.in_((notice.phase, CLOSED)))).first():
            connection.execute(insert(notices).values(notice._asdict()))


def claim(store: Store, notice: Notice, until: int) -> bool:
    """Reserves the notice until then, so that no other replica sends it. False if one already has."""
    taken = update(notices).filter_by(**notice.key, due=notice.due, tries=notice.tries)
    with store.writing() as connection:
        result = connection.execute(taken.values(due=until, tries=notice.tries + 1, outcome=None))
        return bool(result.rowcount)


def save_delivery(connection: Connection, notice: Notice) -> None:
    """Stores how the notice's delivery stands."""
    values = {name: getattr(notice, name) for name in ("due", "outcome", "failure", "reached", "set_aside")}
    connection.execute(update(notices).filter_by(**notice.key).values(values))


def forget_all(store: Store, route: str) -> None:
    with store.writing() as connection:
        connection.execute(delete(notices).filter_by(route=route))


def forget(store: Store, route: str, incident: str, until: int) -> None:
    """Those made later are another replica's, of the incident's next opening."""
    own = delete(notices).filter_by(route=route, incident=incident).where(notices.c.created <= until)
    with store.writing() as connection:
        connection.execute(own)
