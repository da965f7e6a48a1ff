"""Writes the parts of a page that can take longer than a refresh, without holding the page up."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import NamedTuple

from markupsafe import Markup

# A part serves again until it is this many times as old as it took to write.
_REUSE = 20
_MOST_KEPT = 32


class _Written(NamedTuple):
    outcome: Future[Markup]
    expires: float


class Background:
    """Writes one part at a time, for all visitors. `patience` is how many seconds a page waits for it."""

    def __init__(self, patience: float | None = 1.5) -> None:
        self._patience = patience
        self._is_busy = threading.Lock()
        self._kept: dict[Hashable, _Written] = {}

    def latest(self, key: Hashable, write: Callable[[], Markup]) -> Markup | None:
        """The part as it was last written, or None before that. It raises what `write` raised.

        Nothing is queued: a page that still wants the part asks again with its next refresh.
        """
        known = self._kept.get(key)
        if not (known and time.monotonic() < known.expires) and self._is_busy.acquire(blocking=False):
            thread = threading.Thread(target=self._keep, args=(key, write), name="background", daemon=True)
            thread.start()
            thread.join(self._patience)
            known = self._kept.get(key)
        return known.outcome.result() if known else None

    def _keep(self, key: Hashable, write: Callable[[], Markup]) -> None:
        started, outcome = time.monotonic(), Future[Markup]()
        try:
            outcome.set_result(write())
        except Exception as error:
            outcome.set_exception(error)
        finally:
            others = [pair for pair in self._kept.items() if pair[0] != key][-_MOST_KEPT:]
            self._kept = dict(others) | {
                key: _Written(outcome, started + _REUSE * (time.monotonic() - started))
            }
            self._is_busy.release()
