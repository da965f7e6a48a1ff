"""Which route was told of which incident, and when. It outlasts the notices, for postmortems."""

from typing import NamedTuple

from sqlalchemy import Connection, insert, select

from kubelapse.store.database import Store
from kubelapse.store.schema import sent


class Sent(NamedTuple):
    incident: str
    time: int
    route: str
    # That of its notice.
    phase: str


def add_sent(connection: Connection, message: Sent) -> None:
    if not connection.execute(select(sent).filter_by(**message._asdict())).first():
        connection.execute(insert(sent).values(message._asdict()))


def read_sent(store: Store, incident: str) -> list[Sent]:
    """Oldest first."""
    with store.reading() as connection:
        query = select(sent).filter_by(incident=incident).order_by(sent.c.time, sent.c.route)
        return [Sent(*row) for row in connection.execute(query)]
