"""Stores each distinct text once."""

from collections.abc import Iterable
from hashlib import blake2b

from sqlalchemy import Connection

from kubelapse.base.chunks import chunks
from kubelapse.base.words import storable
from kubelapse.store import properties
from kubelapse.store.bulk import fetch_returned, insert_numbered
from kubelapse.store.schema import texts

_REMEMBERED = 5000
_PER_QUERY = 500


def digest(cluster: str, text: str) -> bytes:
    """The key of a text. Each cluster has its own, since recorders that shared rows could deadlock."""
    return blake2b(f"{cluster}\0{text}".encode(), digest_size=16).digest()


class TextIds:
    """Numbers texts for one writer. Throw it away if a transaction that used it fails."""

    def __init__(self, cluster: str) -> None:
        self._cluster = cluster
        # By digest, which is smaller than most texts.
        self._ids: dict[bytes, int] = {}
        self._sweep = 0

    def begin(self, connection: Connection) -> None:
        """Call this in each transaction. It forgets the numbers if a sweep may have removed their texts."""
        if (sweep := properties.sweep(connection)) != self._sweep:
            self._ids, self._sweep = {}, sweep

    def of(self, connection: Connection, wanted: Iterable[str]) -> dict[str, int]:
        if len(self._ids) > _REMEMBERED:
            self._ids.clear()
        by_digest = {digest(self._cluster, text): text for text in wanted}
        unknown = [key for key in by_digest if key not in self._ids]
        for chunk in chunks(unknown, _PER_QUERY):
            marks = ", ".join("?" * len(chunk))
            taken = f"UPDATE texts SET used_in = ? WHERE digest IN ({marks}) RETURNING digest, id"
            self._ids.update(fetch_returned(connection, taken, (self._sweep, *chunk)))
        new = [(key, storable(by_digest[key]), self._sweep) for key in unknown if key not in self._ids]
        self._ids.update(
            row for row in insert_numbered(connection, texts, new, "digest") if row[0] in by_digest
        )
        return {text: self._ids[key] for key, text in by_digest.items()}
