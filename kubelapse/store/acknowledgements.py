"""Who has each incident, and their notes."""

from collections import defaultdict

from sqlalchemy import func, insert, select

from kubelapse.base.json_text import names_from_json, to_json
from kubelapse.model.datasets.incident import Acknowledgement
from kubelapse.store.database import Store
from kubelapse.store.schema import acknowledgements


def add_acknowledgement(store: Store, incident: str, made: Acknowledgement) -> None:
    """It comes after the incident's others, even if this host's clock is behind."""
    last = select(func.max(acknowledgements.c.time)).filter_by(incident=incident)
    with store.writing() as connection:
        time = max(made.time, (connection.scalar(last) or 0) + 1)
        row = made._asdict() | {"incident": incident, "time": time, "namespaces": to_json(made.namespaces)}
        connection.execute(insert(acknowledgements).values(row))


def read_acknowledgements(store: Store) -> dict[str, list[Acknowledgement]]:
    """By incident, oldest first."""
    found = defaultdict(list)
    with store.reading() as connection:
        for incident, *made, namespaces in connection.execute(select(acknowledgements).order_by("time")):
            found[incident].append(Acknowledgement._make((*made, tuple(names_from_json(namespaces)))))
    return dict(found)
