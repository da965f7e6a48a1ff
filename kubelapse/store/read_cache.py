"""What one reader leaves for the next, in a process that keeps asking."""

from collections.abc import Callable
from typing import Any

from kubelapse.model.rows import Row, Span
from kubelapse.store.decoding import Lookups

_MOST_LOOKUPS = 300_000
# For each source: enough for a comparison of two moments.
_MOST_PASTS = 2

# A seal, and by life the latest rows before it.
Present = tuple[int, dict[int, Row[Any]]]


class ReadCache:
    def __init__(self) -> None:
        # By source.
        self.presents: dict[int, Present] = {}
        self.logs: dict[int, tuple[Span, list[Row[Any]]]] = {}
        self._pasts: dict[int, dict[int, list[Row[Any]]]] = {}
        self._lookups: tuple[object, Lookups] = (None, Lookups())

    def past(self, source: int, before: int, read: Callable[[], list[Row[Any]]]) -> list[Row[Any]]:
        """What is sealed never changes."""
        known = dict(self._pasts.get(source, {}))
        rows = known[before] = known.pop(before) if before in known else read()
        self._pasts[source] = dict(list(known.items())[-_MOST_PASTS:])
        return rows

    def lookups(self, pruning: object) -> Lookups:
        """`pruning` changes before anything is deleted, after which a number can be given out again."""
        current = self._lookups
        if current[0] != pruning:
            current = self._lookups = (pruning, Lookups(_MOST_LOOKUPS))
        return current[1]
