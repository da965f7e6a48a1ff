"""The background work of `serve` and `collect`: a recorder for each context, and the schedules."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from kubelapse.config.settings import Settings
from kubelapse.exports.scheduler import Scheduler
from kubelapse.kube.client import Client
from kubelapse.model.errors import KubelapseError, UsageError
from kubelapse.notifications.routing import keep_notifying, notifier_for
from kubelapse.recorder.recorder import Recorder
from kubelapse.reports.deliveries import all_deliveries
from kubelapse.service.pruner import Pruner
from kubelapse.store.database import Store
from kubelapse.store.errors import LostStoreError, StoreError

log = logging.getLogger(__name__)

_FLUSH_SECONDS = 3
_STORE_CHECK_SECONDS = 1


def open_clients(settings: Settings) -> list[Client]:
    """Reads the kubeconfig, and contacts nothing."""
    if settings.cluster_name and len(settings.contexts) > 1:
        raise UsageError("--cluster-name names one cluster, but there are several contexts. Leave it out.")
    return [Client(settings.kubeconfig, context) for context in settings.contexts or [None]]


class Service:
    def __init__(self, store: Store, settings: Settings, clients: list[Client]) -> None:
        if clients:
            store.refuse_if_read_only()
        elif store.is_read_only and (settings.exports or settings.reports or settings.notifications):
            log.warning("The store is read-only, so no schedule runs and no notification is sent.")
            settings = settings.model_copy(update={"exports": (), "reports": (), "notifications": ()})
        self.stopping = threading.Event()
        self._store = store
        self._recorders = [
            Recorder(store, client, client.context, settings, self.stopping) for client in clients
        ]
        self._deliveries = list(all_deliveries(settings))
        self._scheduler = Scheduler(store, self._deliveries, self.stopping)
        self._pruner = Pruner(store, settings, self.stopping)
        self._notifiers = [
            notifier_for(store, route, settings, self.stopping) for route in settings.notifications
        ]
        self._threads: list[threading.Thread] = []
        self._failures: list[Exception] = []

    def clusters(self) -> tuple[str, ...] | None:
        """The clusters that this process is recording, without those on standby. None if it records none."""
        return (
            tuple(recorder.name for recorder in self._recorders if not recorder.is_standing_by)
            if self._recorders
            else None
        )

    def run_once(self, settings_file: Path | None = None) -> None:
        self._scheduler.register(settings_file, keeps_running=False)
        for recorder in self._recorders:
            self._start(recorder.name, partial(recorder.run, once=True), failures_to_stop=None)
        while any(thread.is_alive() for thread in self._threads) and not self.stopping.wait(0.02):
            pass
        # Notifications go first, since a schedule may have days to catch up.
        for notifier in self._notifiers:
            notifier.run_once()
        self._scheduler.run_once()
        if not self._failures:
            self._pruner.run_once()
        self.close()
        self._scheduler.check()

    def start(self) -> None:
        """Starts every thread. They set `stopping` if the service cannot go on."""
        self._scheduler.register()
        for recorder in self._recorders:
            self._start(recorder.name, recorder.run, failures_to_stop=len(self._recorders))
        if self._recorders:
            self._start("retention", self._pruner.run_forever)
        for notifier in self._notifiers:
            self._start(notifier.name, partial(keep_notifying, notifier, self.stopping))
        # A thread each, so that a slow place or a long window holds up no other schedule.
        for delivery in self._deliveries:
            scheduler = Scheduler(self._store, [delivery], self.stopping)
            self._start(f"export {delivery.name}", scheduler.run_forever)
        self._start("store", self._watch_store)

    def close(self) -> None:
        """Commits what is waiting, then raises what went wrong, if anything did."""
        self.stopping.set()
        deadline = time.monotonic() + _FLUSH_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        if self._failures:
            raise self._failures[0]

    def _watch_store(self) -> None:
        """Raises once the store is lost. What the process remembers of it is then wrong, so it must end."""
        while not self.stopping.wait(_STORE_CHECK_SECONDS):
            try:
                self._store.check_identity()
            except LostStoreError:
                raise
            except StoreError as error:
                # Whatever needs the store reports this itself, and tries again.
                log.debug("store: %s", error)

    def _start(self, name: str, work: Callable[[], None], failures_to_stop: int | None = 1) -> None:
        """Recorders stop the service only when all have failed, so one cluster does not stop the others."""

        def run() -> None:
            try:
                work()
            except Exception as error:
                self._failures.append(error)
                if len(self._recorders) > 1:
                    log.error("%s: %s", name, error, exc_info=not isinstance(error, KubelapseError))
                if failures_to_stop and len(self._failures) >= failures_to_stop:
                    self.stopping.set()

        self._threads.append(threading.Thread(target=run, name=name, daemon=True))
        self._threads[-1].start()
