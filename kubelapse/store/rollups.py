"""Keeps the totals of all of a cluster's workloads over one stretch of time in one row.

A rollup holds no name and no text, only the numbers of objects and texts. So a reader learns from it only of
the objects that their access has given them, and no name outlasts its object in it.
"""

import zlib
from collections.abc import Collection, Mapping

import msgspec
from sqlalchemy import Select, delete, insert, select

from kubelapse.base.chunks import chunks
from kubelapse.base.intervals import Interval
from kubelapse.store.bulk import fetch_rows
from kubelapse.store.database import Store
from kubelapse.store.decoding import Lookups
from kubelapse.store.schema import clusters, rollups, texts
from kubelapse.store.texts import digest

_TEXTS_IN_A_QUERY = 500


class Rollup(msgspec.Struct, array_like=True):
    """The first three are columns, with an entry for each object and each set of labels that it had."""

    objects: list[int] = []
    labels: list[int | None] = []
    totals: list[bytes] = []
    # By object: whether its first and last change of replicas were upwards, and its labels at the first.
    turns: dict[int, tuple[bool, bool, int | None]] = {}
    # The objects whose totals cannot be added to those of the time around them.
    apart: list[int] = []


def _id_of(cluster: str) -> Select[int]:
    return select(clusters.c.id).filter_by(name=cluster)


def rolled_up(store: Store, cluster: str) -> set[Interval]:
    query = select(rollups.c.since, rollups.c.until).where(rollups.c.cluster_id.in_(_id_of(cluster)))
    with store.reading() as connection:
        return set(map(Interval._make, fetch_rows(connection, query)))


def read_rollup(store: Store, cluster: str, span: Interval) -> Rollup | None:
    """None if it has just been pruned, or is damaged."""
    query = select(rollups.c.totals).filter_by(since=span.start, until=span.end)
    with store.reading() as connection:
        packed = connection.scalar(query.where(rollups.c.cluster_id.in_(_id_of(cluster))))
    try:
        return msgspec.msgpack.decode(zlib.decompress(packed or b""), type=Rollup)
    except zlib.error:
        return None


def put_rollup(store: Store, cluster: str, span: Interval, rollup: Rollup) -> None:
    key, packed = {"since": span.start, "until": span.end}, zlib.compress(msgspec.msgpack.encode(rollup))
    with store.writing() as connection:
        # Its time may have been taken back meanwhile, if a clock was ahead.
        if cluster_id := connection.scalar(_id_of(cluster).where(clusters.c.sealed >= span.end)):
            connection.execute(delete(rollups).filter_by(cluster_id=cluster_id, **key))
            connection.execute(insert(rollups).values(cluster_id=cluster_id, totals=packed, **key))


def numbers_of(store: Store, cluster: str, wanted: Collection[str]) -> dict[str, int]:
    by_digest, found = {digest(cluster, text): text for text in wanted}, dict[str, int]()
    with store.reading() as connection:
        for chunk in chunks(by_digest, _TEXTS_IN_A_QUERY):
            query = select(texts.c.digest, texts.c.id).where(texts.c.digest.in_(chunk))
            found |= {by_digest[key]: number for key, number in connection.execute(query)}
    return found


def texts_of(store: Store, numbers: set[int | None]) -> Mapping[int | None, str | None]:
    with store.reading() as connection:
        return Lookups().texts(connection, numbers)
