"""The outbox of notifications. Its key is what keeps a restart or a second replica from repeating one."""

from typing import NamedTuple

from sqlalchemy import delete, insert, select, update

from kubelapse.store.database import Store
from kubelapse.store.schema import notices

OPENED, CLOSED = "opened", "closed"


class Notice(NamedTuple):
    route: str
    incident: str
    phase: str
    severity: str
    title: str
    body: str
    created: int
    # When to try next. None once it has been sent.
    due: int | None
    tries: int = 0

    @property
    def key(self) -> dict[str, str]:
        return {"route": self.route, "incident": self.incident, "phase": self.phase}


def read_notices(store: Store, route: str) -> list[Notice]:
    """The route's waiting and sent notices, oldest first."""
    query = select(notices).filter_by(route=route).order_by(notices.c.created, notices.c.phase.desc())
    with store.reading() as connection:
        return [Notice(**row._mapping) for row in connection.execute(query)]


def add_notice(store: Store, notice: Notice) -> None:
    with store.writing() as connection:
        if not connection.execute(select(notices.c.route).filter_by(**notice.key)).first():
            connection.execute(insert(notices).values(notice._asdict()))


def claim(store: Store, notice: Notice, until: int) -> bool:
    """Reserves the notice until then, so that no other replica sends it. False if one already has."""
    taken = update(notices).filter_by(**notice.key, due=notice.due, tries=notice.tries)
    with store.writing() as connection:
        return bool(connection.execute(taken.values(due=until, tries=notice.tries + 1)).rowcount)


def set_due(store: Store, notice: Notice, due: int | None) -> None:
    with store.writing() as connection:
        connection.execute(update(notices).filter_by(**notice.key).values(due=due))


def forget(store: Store, route: str, incident: str) -> None:
    with store.writing() as connection:
        connection.execute(delete(notices).filter_by(route=route, incident=incident))
