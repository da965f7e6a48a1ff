"""Turns the `maintenance` settings into mutes. In the store, readers that lack the settings see them too."""

import logging
import threading

from kubelapse.base.times import MINUTE, Clock, format_time, wall_clock
from kubelapse.config.maintenance import Maintenance
from kubelapse.store.database import Store
from kubelapse.store.errors import StoreError
from kubelapse.store.mutes import add_window

log = logging.getLogger(__name__)

# A window is stored this long ahead, so that no notification can come before it.
_AHEAD = MINUTE
_TICK_SECONDS = 10


def store_windows(store: Store, maintenance: Maintenance, clock: Clock = wall_clock) -> None:
    """The one in progress, from now on, and one that is about to begin."""
    now, cadence = clock(), maintenance.cadence
    for start in (cadence.at_or_before(now), cadence.after(now)):
        window = maintenance.window(start)._replace(since=max(start, now))
        if start - _AHEAD <= now < window.until and add_window(store, window, maintenance.digest, start):
            log.info(
                "maintenance %s: muting %s until %s",
                maintenance.name,
                window.covers,
                format_time(window.until),
            )


def keep_storing_windows(store: Store, maintenance: Maintenance, stop: threading.Event) -> None:
    while not stop.wait(_TICK_SECONDS):
        try:
            store_windows(store, maintenance)
        except StoreError as error:
            log.debug("maintenance %s: %s", maintenance.name, error)
