"""The background work that reads the store: routes, schedules, maintenance and edited settings."""

import logging
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from kubelapse.base.times import wall_clock
from kubelapse.base.words import listed
from kubelapse.config.incidents import IncidentSettings
from kubelapse.config.settings import Settings
from kubelapse.exports.scheduler import Scheduler
from kubelapse.history.served import Served
from kubelapse.model.conditions import CollectorCondition, Job, JobKind
from kubelapse.service.jobs import Work, deliveries_of, work_of
from kubelapse.service.maintenance import store_windows
from kubelapse.service.reloading import RELOADED, SettingsSource, SettingsWatcher
from kubelapse.service.rolling_up import keep_rolling_up
from kubelapse.service.threads import FLUSH_SECONDS, Threads
from kubelapse.store.conditions import put_condition
from kubelapse.store.database import Store
from kubelapse.store.mutes import end_windows

if TYPE_CHECKING:
    from kubelapse.notifications.leftovers import Leftovers

log = logging.getLogger(__name__)

_CLOCK_CHECK_SECONDS = 0.1
_WRITING = ("exports", "reports", "notifications", "maintenance")


class RecordingState(NamedTuple):
    """What a service knows of the recorders that were started with it."""

    # Without those on standby.
    clusters: tuple[str, ...]
    # Whether the clock could be far ahead, and has yet to be held against a server's.
    is_clock_in_doubt: bool
    # Their time minus `elapsed`.
    clock_offset: int


class Service:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        recording: RecordingState | None = None,
        pass_on: Callable[[IncidentSettings], None] = lambda _: None,
    ) -> None:
        """`pass_on` gives edited incident settings to the recorders."""
        if store.is_read_only and any(getattr(settings, name) for name in _WRITING):
            log.warning("The store is read-only, so no schedule runs and no notification is sent.")
            settings = settings.model_copy(update=dict.fromkeys(_WRITING, ()))
        self._threads = Threads()
        self.stopping = self._threads.stopping
        self._store = store
        self.settings = settings
        self.recording = recording
        self._pass_on = pass_on
        self._settings_file: Path | None = None
        self.served = Served(store, lambda: self.settings)
        # By name, with the thread of each.
        self._work: dict[str, tuple[Work, threading.Thread]] = {}
        self._leftovers: Leftovers | None = None

    def clusters(self) -> tuple[str, ...] | None:
        """The clusters that this command is recording. None if it only reads."""
        return self.recording.clusters if self.recording else None

    def start(self, source: SettingsSource) -> None:
        """Starts every thread. They set `stopping` if the service cannot go on."""
        from kubelapse.notifications.leftovers import Leftovers
        from kubelapse.notifications.routing import keep_notifying

        self._settings_file, threads = source.path, self._threads
        self._start_work(self.settings)
        if not self._store.is_read_only:
            self._leftovers = Leftovers(self._store, self.settings.notifications)
            threads.start(Leftovers.name, partial(keep_notifying, self._leftovers, self.stopping))
        if self.recording:
            threads.start("rollups", partial(keep_rolling_up, self._store, self._is_own, self.stopping))
        else:
            threads.watch_store(self._store)
        threads.collect_garbage()
        # A pipe can be read only once.
        if source.path and source.path.is_file():
            watcher = SettingsWatcher(self._store, source.path, self.settings, source.load, self._adopt)
            threads.start("settings", partial(watcher.run_forever, self.stopping))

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
            self._pass_on(settings.incidents)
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
                thread.join(FLUSH_SECONDS)
                del self._work[name]
        # Only now, since a schedule's thread takes back the mark that says it was removed.
        Scheduler(store, deliveries_of(settings), self.stopping).register(self._settings_file)
        for route in {route.name for route in self.settings.notifications} - {
            route.name for route in settings.notifications
        }:
            with store.writing() as connection:
                put_condition(connection, CollectorCondition(Job(JobKind.ROUTE, route)), wall_clock())
        for name in wanted.keys() - self._work:
            thread = self._threads.start(name, partial(self._run_on_time, wanted[name]))
            self._work[name] = wanted[name], thread

    def _is_own(self, cluster: str) -> bool:
        return cluster in (self.clusters() or ())

    def _run_on_time(self, work: Work) -> None:
        """By a clock that is far ahead, a schedule would close windows that have yet to begin."""
        while self.recording and self.recording.is_clock_in_doubt:
            if work.stop.wait(_CLOCK_CHECK_SECONDS):
                return
        work.run()

    def close(self) -> None:
        """Raises what went wrong, if anything did."""
        self.stopping.set()
        for work, _ in list(self._work.values()):
            work.stop.set()
        self._threads.close()
