"""The few named values that have no table of their own."""

from collections.abc import Iterable, Iterator, Mapping

from sqlalchemy import Connection, delete, insert, select

from kubelapse.store.schema import properties

_HORIZON = "horizon of "
_SWEEP = "text sweep"
_TIMERS = "timers of "
_NOTES = "notes of "
_TEMPLATE_IDS = "template ids of "
_TEMPLATES = "templates of "
_HORIZONS = select(properties).where(properties.c.name.startswith(_HORIZON))


def get(connection: Connection, name: str) -> str | None:
    value: str | None = connection.scalar(select(properties.c.value).filter_by(name=name))
    return value


def put(connection: Connection, name: str, value: object) -> None:
    connection.execute(delete(properties).filter_by(name=name))
    connection.execute(insert(properties).values(name=name, value=str(value)))


def horizons(connection: Connection) -> dict[str, int]:
    """For each dataset that has been pruned, the time before which nothing is known."""
    rows = connection.execute(_HORIZONS).all()
    return {name.removeprefix(_HORIZON): int(value) for name, value in rows}


def set_horizon(connection: Connection, dataset: str, moment: int) -> None:
    put(connection, f"{_HORIZON}{dataset}", moment)


def of_excerpt(rows: Iterable[tuple[str, ...]], horizons: Mapping[str, int]) -> Iterator[tuple[str, ...]]:
    """For a copy of a part of the store. It gets no timers, notes or templates, which name workloads."""
    yield from (row for row in rows if row[0] in (_SWEEP, "demo", "retention", "max_size"))
    yield from ((f"{_HORIZON}{name}", str(moment)) for name, moment in horizons.items() if moment > 0)


def sweep(connection: Connection) -> int:
    return int(get(connection, _SWEEP) or 0)


def next_sweep(connection: Connection) -> int:
    number = sweep(connection) + 1
    put(connection, _SWEEP, number)
    return number


def put_timers(connection: Connection, cluster: str, timers: str) -> None:
    put(connection, f"{_TIMERS}{cluster}", timers)


def take_timers(connection: Connection, cluster: str) -> str:
    """What the cluster's last run left. It is removed, being true only for the next run."""
    taken = delete(properties).filter_by(name=f"{_TIMERS}{cluster}").returning(properties.c.value)
    return connection.scalar(taken) or "{}"


def put_templates(connection: Connection, cluster: str, templates: str) -> None:
    put(connection, f"{_TEMPLATES}{cluster}", templates)


def templates(connection: Connection, cluster: str) -> str | None:
    return get(connection, f"{_TEMPLATES}{cluster}")


def put_notes(connection: Connection, cluster: str, notes: str) -> None:
    put(connection, f"{_NOTES}{cluster}", notes)


def notes(connection: Connection, cluster: str) -> str:
    return get(connection, f"{_NOTES}{cluster}") or "{}"


def put_template_ids(connection: Connection, cluster: str, ids: str) -> None:
    put(connection, f"{_TEMPLATE_IDS}{cluster}", ids)


def template_ids(connection: Connection, cluster: str) -> str | None:
    """None until a collector with a key has recorded the cluster."""
    return get(connection, f"{_TEMPLATE_IDS}{cluster}")


def forget_run(connection: Connection, cluster: str) -> None:
    """Removes what the last run left that has times in it."""
    connection.execute(delete(properties).where(properties.c.name.in_((_TIMERS + cluster, _NOTES + cluster))))
