"""Mutes. One that is lifted only ends early, so the past reads the same afterwards."""

import msgspec
from sqlalchemy import insert, select, update

from kubelapse.model.fields import to_json
from kubelapse.model.incident import Mute, Pattern
from kubelapse.store.database import Store
from kubelapse.store.schema import mutes


def add_mute(store: Store, since: int, until: int, incident: str, pattern: Pattern, reason: str) -> int:
    added = insert(mutes).values(
        since=since, until=until, incident=incident, pattern=to_json(pattern), reason=reason
    )
    with store.writing() as connection:
        return int(connection.execute(added.returning(mutes.c.id)).scalar_one())


def lift_mute(store: Store, number: int, now: int) -> bool:
    with store.writing() as connection:
        lifted = update(mutes).where(mutes.c.id == number, mutes.c.until > now).values(until=now)
        return bool(connection.execute(lifted).rowcount)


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
            )
            for row in connection.execute(select(mutes).order_by(mutes.c.id))
        ]
