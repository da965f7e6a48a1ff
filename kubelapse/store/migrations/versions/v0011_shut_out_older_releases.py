"""Shuts out the processes of earlier releases, and deals with what they have left.

They never look at the format again once they run, and their pruning deletes texts that they do not know to
be in use. Every such process needs one of the two columns that are renamed here.
"""

import contextlib
import hashlib
import json

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

_DAY = 86_400_000
_LOST = "\ufffdlost"
# The texts that format 0001 did not have. A JSON one has the types that its members may be of.
_ADDED_TEXTS: dict[str, dict[str, tuple[type, ...] | None]] = {
    "placements": {"images": (str,), "rules": (str, list, bool, type(None))},
    "coverage": {"rulesDigest": None},
    "autoscalers": {"metrics": (dict,), "targets": None},
    "rollouts": {"changes": (dict,), "changedBy": None},
    "nodes": {"kubeletVersion": None},
    "namespaces": {"labels": (str,)},
    "incidents": {
        **{"causes": (dict,), "types": (str,), "parts": (list,)},
        **{"workloadRefs": (list,), "apiGroups": (str,), "basis": None},
    },
}


def upgrade() -> None:
    connection = op.get_bind()
    op.execute("ALTER TABLE clusters RENAME COLUMN lease_epoch TO epoch")
    op.execute("ALTER TABLE texts RENAME COLUMN sweep TO used_in")
    op.add_column("clusters", sa.Column("authority", sa.Text))
    _keep_the_present_extent(connection)
    _mark_lost_texts(connection)


def _keep_the_present_extent(connection: sa.Connection) -> None:
    """The store's limits until now are not known. If it holds more than the defaults, they were higher."""
    first, last = connection.exec_driver_sql(
        "SELECT min(since), max(coalesce(until, sealed)) FROM observed "
        "JOIN resources ON resources.id = resource_id JOIN clusters ON clusters.id = cluster_id"
    ).one()
    horizon = connection.exec_driver_sql(
        "SELECT value FROM properties WHERE name = 'horizon of scales'"
    ).scalar()
    days = -((max(first or 0, int(horizon or 0)) - (last or 0)) // _DAY)
    size = 0
    if connection.dialect.name == "sqlite":
        size = connection.exec_driver_sql(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        ).scalar_one()
    properties = sa.table("properties", sa.column("name"), sa.column("value"))
    if days > 92:
        op.bulk_insert(properties, [{"name": "retention", "value": str(days * _DAY)}])
    if size > 2.2 * 10**9:
        op.bulk_insert(properties, [{"name": "max_size", "value": str(size * 5 // 4)}])


def _mark_lost_texts(connection: sa.Connection) -> None:
    """SQLite gives the number of a deleted text out again, so a row may also refer to the wrong one."""
    texts = sa.table("texts", *map(sa.column, ("id", "digest", "text", "used_in")))
    used: set[int] = set()
    wrong = []
    for dataset, columns in _ADDED_TEXTS.items():
        for name, types in columns.items():
            column = sa.column(name, sa.Integer)
            table = sa.table(f"{dataset}_changes", column)
            numbers = sa.select(column).where(column.is_not(None)).distinct().subquery()
            found = sa.select(numbers.c[name], texts.c.text).outerjoin_from(
                numbers, texts, texts.c.id == numbers.c[name]
            )
            for number, text in connection.execute(found):
                used.add(number)
                if text is not None and types and not _has_members_of(text, types):
                    wrong.append((table, column, number))
    for (history,) in connection.exec_driver_sql("SELECT history FROM pod_histories"):
        used.update(int(number, 16) for entry in history.split(";")[:-1] for number in entry.split(",")[2:4])
    present = set(connection.scalars(sa.select(texts.c.id)))
    lost = used - present - {0}
    if wrong:
        lost.add(spare := max(used | present) + 1)
        for table, column, number in wrong:
            op.execute(table.update().where(column == number).values({column.name: spare}))
    for number in lost:
        digest = hashlib.blake2b(f"lost {number}".encode(), digest_size=16).digest()
        connection.execute(texts.insert().values(id=number, digest=digest, text=_LOST, used_in=0))
    if lost and connection.dialect.name == "postgresql":
        op.execute("SELECT setval('texts_id_seq', greatest(max(id), nextval('texts_id_seq'))) FROM texts")


def _has_members_of(text: str, types: tuple[type, ...]) -> bool:
    with contextlib.suppress(ValueError):
        found = json.loads(text)
        members = found.values() if isinstance(found, dict) else found
        return isinstance(found, dict | list) and all(isinstance(member, types) for member in members)
    return False
