"""Mutes. One that is lifted only ends early, so the past reads the same afterwards."""

import msgspec
from sqlalchemy import Connection, insert, select, update

from kubelapse.base.json_text import to_json
from kubelapse.base.labels import Selector, format_selector, parse_selector
from kubelapse.model.datasets.incident import Mute, Pattern
from kubelapse.store.database import Store
from kubelapse.store.schema import mutes


def add_mute(
    store: Store,
    since: int,
    until: int,
    incident: str,
    pattern: Pattern,
    reason: str,
    node_selector: Selector = (),
    author: str = "",
) -> int:
    with store.writing() as connection:
        return _add(connection, Mute(0, since, until, incident, pattern, reason, node_selector, author), None)


def add_window(store: Store, mute: Mute, maintenance: str, start: int) -> bool:
    """Adds a window of a maintenance, unless it has one from `start` on, even a lifted one."""
    known = select(mutes.c.id).filter_by(maintenance=maintenance).where(mutes.c.since >= start)
    with store.writing() as connection:
        return not connection.scalar(known.limit(1)) and bool(_add(connection, mute, maintenance))


def end_windows(store: Store, maintenance: str, now: int) -> None:
    own = update(mutes).filter_by(maintenance=maintenance).where(mutes.c.until > now)
    with store.writing() as connection:
        connection.execute(own.values(until=now, maintenance=None))


def _add(connection: Connection, mute: Mute, maintenance: str | None) -> int:
    added = insert(mutes).values(
        since=mute.since,
        until=mute.until,
        incident=mute.incident,
        pattern=to_json(mute.pattern),
        reason=mute.reason,
        node_selector=format_selector(mute.node_selector) or None,
        maintenance=maintenance,
        author=mute.author or None,
    )
    return int(connection.execute(added.returning(mutes.c.id)).scalar_one())


def lift_mute(store: Store, number: int, now: int, author: str = "") -> bool:
    with store.writing() as connection:
        lifted = update(mutes).where(mutes.c.id == number, mutes.c.until > now)
        return bool(connection.execute(lifted.values(until=now, lifted_by=author or None)).rowcount)


def read_mutes(store: Store) -> list[Mute]:
    with store.reading() as connection:
        return [
            Mute(
                row.id,
                row.since,
                row.until,
                row.incident,
                msgspec.json.decode(row.pattern, type=Pattern),
                row.reason,
                parse_selector(row.node_selector or ""),
                row.author or "",
                row.lifted_by or "",
            )
            for row in connection.execute(select(mutes).order_by(mutes.c.id))
        ]
