"""Things to look at again at a given time."""

import heapq
from typing import Generic, TypeVar

T = TypeVar("T", bound=tuple[str, ...])


class Timers(Generic[T]):
    def __init__(self) -> None:
        self._heap: list[tuple[int, T]] = []
        self._waiting: set[tuple[int, T]] = set()

    def add(self, due: int, item: T) -> None:
        """Adding the same item for the same time again does nothing."""
        if (due, item) not in self._waiting:
            self._waiting.add((due, item))
            heapq.heappush(self._heap, (due, item))

    def pop_due(self, now: int) -> list[T]:
        items = []
        while self._heap and self._heap[0][0] <= now:
            timer = heapq.heappop(self._heap)
            self._waiting.remove(timer)
            items.append(timer[1])
        return items
