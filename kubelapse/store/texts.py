"""Stores each distinct text once."""

from collections.abc import Iterable
from hashlib import blake2b

from sqlalchemy import Connection, insert, update

from kubelapse.model.chunks import chunks
from kubelapse.model.fields import storable
from kubelapse.store import properties
from kubelapse.store.schema import texts

_REMEMBERED = 20_000
_PER_QUERY = 500


def digest(cluster: str, text: str) -> bytes:
    """The key of a text. Each cluster has its own, since recorders that shared rows could deadlock."""
    return blake2b(f"{cluster}\0{text}".encode(), digest_size=16).digest()


class TextIds:
    """Numbers texts for one writer. Throw it away if a transaction that used it fails."""

    def __init__(self, cluster: str) -> None:
        self._cluster = cluster
        self._ids: dict[str, int] = {}
        self._sweep = 0

    def begin(self, connection: Connection) -> None:
        """Call this in each transaction. It forgets the numbers if a sweep may have removed their texts."""
        if (sweep := properties.sweep(connection)) != self._sweep:
            self._ids, self._sweep = {}, sweep

    def of(self, connection: Connection, wanted: Iterable[str]) -> dict[str, int]:
        if len(self._ids) > _REMEMBERED:
            self._ids.clear()
        for chunk in chunks([text for text in set(wanted) if text not in self._ids], _PER_QUERY):
            new = {digest(self._cluster, text): text for text in chunk}
            taken = update(texts).where(texts.c.digest.in_(new)).values(sweep=self._sweep)
            for key, number in connection.execute(taken.returning(texts.c.digest, texts.c.id)).all():
                self._ids[new.pop(key)] = number
            if new:
                rows = [
                    {"digest": key, "text": storable(text), "sweep": self._sweep} for key, text in new.items()
                ]
                for key, number in connection.execute(
                    insert(texts).returning(texts.c.digest, texts.c.id), rows
                ):
                    self._ids[new[key]] = number
        return self._ids
