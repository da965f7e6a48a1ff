"""The threads of one process, and what becomes of their failures."""

import gc
import logging
import threading
import time
from collections.abc import Callable

from kubelapse.base.errors import KubelapseError
from kubelapse.store.database import Store
from kubelapse.store.errors import LostStoreError, StoreError

log = logging.getLogger(__name__)

FLUSH_SECONDS = 3
_STORE_CHECK_SECONDS = 1
_GARBAGE_SECONDS = 60


class Threads:
    def __init__(self, logs_failures: bool = False) -> None:
        """Without `logs_failures`, only `close` tells of one."""
        self.stopping = threading.Event()
        self.failures: list[Exception] = []
        self._logs_failures = logs_failures
        self._threads: list[threading.Thread] = []

    def start(
        self, name: str, work: Callable[[], None], failures_to_stop: int | None = 1
    ) -> threading.Thread:
        def run() -> None:
            try:
                work()
            except Exception as error:
                self.failures.append(error)
                if self._logs_failures:
                    log.error("%s: %s", name, error, exc_info=not isinstance(error, KubelapseError))
                if failures_to_stop and len(self.failures) >= failures_to_stop:
                    self.stopping.set()

        thread = threading.Thread(target=run, name=name, daemon=True)
        thread.start()
        self._threads.append(thread)
        return thread

    def collect_garbage(self) -> None:
        """Python goes by the number of objects, and SQLAlchemy's cycles are few but hold whole batches."""

        def collect() -> None:
            while not self.stopping.wait(_GARBAGE_SECONDS):
                gc.collect()

        self.start("garbage", collect)

    def watch_store(self, store: Store) -> None:
        """Fails once the store is lost. What the process remembers of it is then wrong, so it must end."""

        def watch() -> None:
            while not self.stopping.wait(_STORE_CHECK_SECONDS):
                try:
                    store.check_identity()
                except LostStoreError:
                    raise
                except StoreError as error:
                    # Whatever needs the store reports this itself, and tries again.
                    log.debug("store: %s", error)

        self.start("store", watch)

    def wait(self) -> None:
        while any(thread.is_alive() for thread in self._threads) and not self.stopping.wait(0.02):
            pass

    def close(self) -> None:
        """Gives them a moment to finish, and then raises what went wrong, if anything did."""
        self.stopping.set()
        deadline = time.monotonic() + FLUSH_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        if self.failures:
            raise self.failures[0]
