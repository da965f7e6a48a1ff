"""Holds equal values once."""

import sys
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)

_REMEMBERED = 20_000


class Sharing(Generic[T]):
    """An `lru_cache` would do the same, and take four times the memory for it."""

    def __init__(self) -> None:
        self._held: dict[T, T] = {}

    def __call__(self, value: T) -> T:
        if len(self._held) > _REMEMBERED:
            self._held.clear()
        return self._held.setdefault(value, value)


# These releases of Python never free an interned text, and uids and names come and go.
_NEVER_FREES = (3, 12) <= sys.version_info < (3, 12, 7)
intern: Callable[[str], str] = Sharing[str]() if _NEVER_FREES else sys.intern
