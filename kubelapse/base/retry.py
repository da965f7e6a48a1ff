"""How long to wait before trying again. Everything that retries uses this."""

import random


class Backoff:
    """Pauses that double with each failure, up to a limit. All lengths are in seconds."""

    def __init__(self, first: float = 0.5, longest: float = 30) -> None:
        self._first = first
        self._longest = longest
        self._failures = 0

    def pause_after(self, earlier_failures: int, retry_after: float = 0) -> float:
        """`retry_after` is what the server asked for. Jitter keeps clients from retrying all at once."""
        doubled = min(self._first * 2.0 ** min(earlier_failures, 32), self._longest)
        return max(doubled * random.uniform(0.5, 1), retry_after * random.uniform(1, 1.2))

    def next_pause(self, retry_after: float = 0) -> float:
        """Counts one more failure, and returns the pause after it."""
        self._failures += 1
        return self.pause_after(self._failures - 1, retry_after)

    def reset(self) -> None:
        self._failures = 0
