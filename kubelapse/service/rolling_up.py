"""Adds up each day once it is over, so that a report need not."""

import logging
import threading
from collections.abc import Callable

from kubelapse.base.times import Clock, wall_clock
from kubelapse.history.figures.rollups import due_rollups, roll_up
from kubelapse.model.access import FULL_ACCESS
from kubelapse.store.database import Store
from kubelapse.store.errors import StoreError
from kubelapse.store.reader import Reader

log = logging.getLogger(__name__)

_FIRST_SECONDS, _PAUSE_SECONDS = 10, 600


def roll_up_due(
    store: Store, goes_on: Callable[[str], bool] = lambda _: True, clock: Clock = wall_clock
) -> None:
    """`goes_on` is asked before each rollup, with its cluster."""
    try:
        for cluster, span in due_rollups(Reader(store, FULL_ACCESS, clock)):
            if goes_on(cluster):
                roll_up(Reader(store, FULL_ACCESS, clock), cluster, span)
    except StoreError as error:
        # The recorder reports a store that fails, and no answer is wrong for a rollup that is missing.
        log.debug("rollups: %s", error)


def keep_rolling_up(store: Store, is_own: Callable[[str], bool], stop: threading.Event) -> None:
    pause = _FIRST_SECONDS
    while not stop.wait(pause):
        roll_up_due(store, lambda cluster: is_own(cluster) and not stop.is_set())
        pause = _PAUSE_SECONDS
