"""How much history the store keeps. That belongs to the store, and not to whichever process prunes it."""

from typing import NamedTuple

from sqlalchemy import Connection

from kubelapse.base.times import DAY
from kubelapse.store import properties


class Limits(NamedTuple):
    """The defaults are those of a store that has never been given any."""

    retention: int = 90 * DAY
    max_size: int = 2 * 10**9


def read_limits(connection: Connection) -> Limits:
    return Limits(
        **{name: int(value) for name in Limits._fields if (value := properties.get(connection, name))}
    )


def put_limits(connection: Connection, **limits: int) -> None:
    for name, value in limits.items():
        properties.put(connection, name, value)
