"""The background work of `serve` and `collect`: a recorder for each context, and the schedules."""

import gc
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from kubelapse.base.clock import PROCESS_CLOCK
from kubelapse.base.errors import KubelapseError, UsageError
from kubelapse.base.times import wall_clock
from kubelapse.base.words import listed
from kubelapse.config.settings import Settings
from kubelapse.exports.scheduler import Scheduler
from kubelapse.history.served import Served
from kubelapse.kube.client import Client
from kubelapse.model.conditions import CollectorCondition, Job, JobKind
from kubelapse.recorder.recorder import Recorder
from kubelapse.recorder.timekeeping import is_in_doubt
from kubelapse.service.jobs import Work, deliveries_of, single_runs, wind_up_routes, work_of
from kubelapse.service.maintenance import store_windows
from kubelapse.service.pruner import Pruner
from kubelapse.service.reloading import RELOADED, SettingsWatcher
from kubelapse.store.conditions import put_condition
from kubelapse.store.database import Store
from kubelapse.store.errors import LostStoreError, StoreError
from kubelapse.store.mutes import end_windows

if TYPE_CHECKING:
    from kubelapse.notifications.leftovers import Leftovers

log = logging.getLogger(__name__)

_FLUSH_SECONDS = 3
_STORE_CHECK_SECONDS = 1
_GARBAGE_SECONDS = 60
_WRITING = ("exports", "reports", "notifications", "maintenance")


def open_clients(settings: Settings) -> list[Client]:
    """Reads the kubeconfig, and contacts nothing."""
    if settings.cluster_name and len(settings.contexts) > 1:
        raise UsageError("--cluster-name names one cluster, but there are several contexts. Leave it out.")
    return [Client(settings.kubeconfig, context) for context in settings.contexts or [None]]


def _allow_most_open_files() -> None:
    """Each watch is a connection, and fewer than a hundred namespaces use up the usual 1,024."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


class Service:
    def __init__(self, store: Store, settings: Settings, clients: list[Client]) -> None:
        if clients:
            store.refuse_if_read_only()
            PROCESS_CLOCK.guard()
            _allow_most_open_files()
        elif store.is_read_only and any(getattr(settings, name) for name in _WRITING):
            log.warning("The store is read-only, so no schedule runs and no notification is sent.")
            settings = settings.model_copy(update=dict.fromkeys(_WRITING, ()))
        self.stopping = threading.Event()
        self._store = store
        self.settings = settings
        self._settings_file: Path | None = None
        self.served = Served(store, lambda: self.settings)
        self._recorders = [Recorder(store, client, settings, self.stopping) for client in clients]
        self._pruner = Pruner(store, settings, self.stopping)
        self._is_clock_in_doubt = bool(clients) and is_in_doubt(store, wall_clock())
        # By name, with the thread of each.
        self._work: dict[str, tuple[Work, threading.Thread]] = {}
        self._leftovers: Leftovers | None = None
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
        store, settings = self._store, self.settings
        notifiers = single_runs(store, settings, self.stopping)
        scheduler = Scheduler(store, deliveries_of(settings), self.stopping)
        scheduler.register(settings_file, keeps_running=False)
        for maintenance in settings.maintenance:
            store_windows(store, maintenance)
        for recorder in self._recorders:
            self._start(recorder.name, partial(recorder.run, once=True), failures_to_stop=None)
        self._wait_for_threads()
        # Notifications go first, since a schedule may have days to catch up. No route waits for another.
        for name, notify in notifiers.items():
            self._start(name, notify, failures_to_stop=None)
        self._wait_for_threads()
        wind_up_routes(store, settings)
        scheduler.run_once()
        if self._is_recording() and not self._failures:
            self._pruner.run_once()
        self.close()
        scheduler.check()

    def _wait_for_threads(self) -> None:
        while any(thread.is_alive() for thread in self._threads) and not self.stopping.wait(0.02):
            pass

    def start(self, settings_file: Path | None, load: Callable[[], Settings]) -> None:
        """Starts every thread. They set `stopping` if the service cannot go on."""
        from kubelapse.notifications.leftovers import Leftovers
        from kubelapse.notifications.routing import keep_notifying

        self._settings_file = settings_file
        self._start_work(self.settings)
        if not self._store.is_read_only:
            self._leftovers = Leftovers(self._store, self.settings.notifications)
            self._start(Leftovers.name, partial(keep_notifying, self._leftovers, self.stopping))
        for recorder in self._recorders:
            self._start(recorder.name, recorder.run, failures_to_stop=len(self._recorders))
        if self._recorders:
            self._start("retention", partial(self._pruner.run_forever, self._is_recording))
        self._start("store", self._watch_store)
        self._start("garbage", self._collect_garbage)
        # A pipe can be read only once.
        if settings_file and settings_file.is_file():
            watcher = SettingsWatcher(self._store, settings_file, self.settings, load, self._adopt)
            self._start("settings", partial(watcher.run_forever, self.stopping))

    def _adopt(self, settings: Settings) -> None:
        before = self.settings
        if self._store.is_read_only:
            settings = settings.model_copy(update=dict.fromkeys(_WRITING, ()))
        if before.access is not None and settings.access is None:
            # Opening it to everyone takes a restart, which checks that there is still a sign-in.
            settings = settings.model_copy(update={"access": ()})
        if not (edited := [name for name in RELOADED if getattr(settings, name) != getattr(before, name)]):
            return
        if "access" in edited:
            settings.check_access()
        if not self._store.is_read_only:
            self._start_work(settings)
        if self._leftovers:
            self._leftovers.adopt(settings.notifications)
        self.settings = settings
        if "incidents" in edited:
            for recorder in self._recorders:
                recorder.incident_settings = settings.incidents
        log.info("settings: the edit of %s is in force", listed(edited, len(edited)))

    def _start_work(self, settings: Settings) -> None:
        """Starts what is new or edited, and stops what is gone. Bad settings raise first."""
        store, wanted = self._store, {work.name: work for work in work_of(self._store, settings)}
        for maintenance in settings.maintenance:
            store_windows(store, maintenance)
        for digest in {maintenance.digest for maintenance in self.settings.maintenance} - {
            maintenance.digest for maintenance in settings.maintenance
        }:
            end_windows(store, digest, wall_clock())
        for name, (work, thread) in list(self._work.items()):
            if name not in wanted or wanted[name].rests_on != work.rests_on:
                work.stop.set()
                # One that is still busy is no danger: the store lets only one deliver each thing.
                thread.join(_FLUSH_SECONDS)
                del self._work[name]
        # Only now, since a schedule's thread takes back the mark that says it was removed.
        Scheduler(store, deliveries_of(settings), self.stopping).register(self._settings_file)
        for route in {route.name for route in self.settings.notifications} - {
            route.name for route in settings.notifications
        }:
            with store.writing() as connection:
                put_condition(connection, CollectorCondition(Job(JobKind.ROUTE, route)), wall_clock())
        for name in wanted.keys() - self._work:
            self._work[name] = wanted[name], self._start(name, partial(self._run_on_time, wanted[name]))

    def _is_recording(self) -> bool:
        return any(recorder.is_recording for recorder in self._recorders)

    def _run_on_time(self, work: Work) -> None:
        """By a clock that is far ahead, a schedule would close windows that have yet to begin."""
        while self._is_clock_in_doubt and not any(
            recorder.has_tried.is_set() for recorder in self._recorders
        ):
            if work.stop.wait(_STORE_CHECK_SECONDS / 10):
                return
        work.run()

    def close(self) -> None:
        """Commits what is waiting, then raises what went wrong, if anything did."""
        self.stopping.set()
        for work, _ in list(self._work.values()):
            work.stop.set()
        deadline = time.monotonic() + _FLUSH_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        if self._failures:
            raise self._failures[0]

    def _collect_garbage(self) -> None:
        """Python goes by the number of objects, and SQLAlchemy's cycles are few but hold whole batches."""
        while not self.stopping.wait(_GARBAGE_SECONDS):
            gc.collect()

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

    def _start(
        self, name: str, work: Callable[[], None], failures_to_stop: int | None = 1
    ) -> threading.Thread:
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

        thread = threading.Thread(target=run, name=name, daemon=True)
        thread.start()
        self._threads.append(thread)
        return thread
