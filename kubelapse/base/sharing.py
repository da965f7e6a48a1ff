"""Holds equal values once, as `sys.intern` does for text."""

from collections.abc import Hashable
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
