"""Keeps a lease through a stretch of work with no commit in it, such as the first list of a large cluster."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from kubelapse.base.times import SECOND, Clock
from kubelapse.store import lease as leases
from kubelapse.store.database import Store
from kubelapse.store.errors import StoreError


@contextmanager
def heartbeat(store: Store, lease: leases.Lease, clock: Clock) -> Iterator[None]:
    done = threading.Event()

    def beat() -> None:
        while not done.wait(lease.length / SECOND / 4):
            # The recorder meets the same failure at its next commit, and deals with it there.
            with suppress(StoreError):
                leases.prolong(store, lease, clock)

    threading.Thread(target=beat, name="heartbeat", daemon=True).start()
    try:
        yield
    finally:
        done.set()
