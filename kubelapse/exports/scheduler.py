"""Runs schedules: one file for each window, once every cluster has sealed its end."""

import logging
import threading
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from kubelapse.config.settings import Schedule
from kubelapse.exports.csv_format import write_csv
from kubelapse.exports.rehearsal import cannot_write, rehearse
from kubelapse.exports.targets import as_text, atomic_file_at, check_support, remove
from kubelapse.history.querier import Querier
from kubelapse.history.selection import Selection
from kubelapse.model.conditions import CollectorCondition, ConditionState, Job, JobKind
from kubelapse.model.errors import KubelapseError
from kubelapse.model.intervals import Interval
from kubelapse.model.locations import Url
from kubelapse.model.retry import Backoff
from kubelapse.model.times import DAY, SECOND, Clock, format_time, to_datetime, wall_clock
from kubelapse.store import schedules as progress
from kubelapse.store.conditions import put_condition
from kubelapse.store.database import Store
from kubelapse.store.errors import StoreError
from kubelapse.store.lease import LEASE_LENGTH, seal_idle_clusters

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.5
_RETRIES = Backoff(first=2, longest=300)
# Long enough for a daily `export --due`; after that the schedule has probably been removed.
_FAILURE_SHOWN_FOR = 2 * DAY


def file_name(schedule: Schedule, window: Interval) -> str:
    start, end = (f"{to_datetime(moment):%Y%m%dT%H%M%SZ}" for moment in window)
    return f"{schedule.name}_{start}_{end}.csv{'.gz' * schedule.gzip}"


class Scheduler:
    def __init__(
        self, store: Store, schedules: Sequence[Schedule], stop: threading.Event, clock: Clock = wall_clock
    ) -> None:
        self._store = store
        self._schedules = schedules
        self._stop = stop
        self._clock = clock
        # By name, for a failing schedule: its failures in a row, and the time during which it is left alone.
        self._pauses: dict[str, tuple[int, Interval]] = {}
        # By name, the schedules that have yet to write anything in this process.
        self._untried = {schedule.name: schedule for schedule in schedules}
        self.failures: dict[str, str] = {}
        self.written: int = 0

    def register(self, settings_file: Path | None = None, keeps_running: bool = True) -> None:
        """Notes new schedules before recording starts, so that their first window holds its first rows."""
        for schedule in self._schedules:
            if not isinstance(schedule.to, Path):
                check_support(schedule.to)
            self._window(schedule, self._clock())
        if not self._store.is_read_only:
            file = str(settings_file.absolute()) if settings_file else ""
            progress.note_settings(self._store, self._schedules, file, keeps_running, self._clock())

    def run_forever(self) -> None:
        while not self._stop.is_set():
            self.run_due()
            self._try_places(self._clock())
            self._stop.wait(_TICK_SECONDS)

    def _try_places(self, now: int) -> None:
        """Shows a place that cannot be written now, and not only when the first window has ended."""
        for name, schedule in list(self._untried.items()):
            if self._is_paused(schedule, now):
                continue
            try:
                rehearse(schedule)
            except KubelapseError as error:
                self._note_failure(schedule, str(error), now)
                continue
            del self._untried[name]
            self._note_success(schedule, "", now)

    def run_once(self) -> None:
        """Writes what is due. If a window has just ended, waits for a running recorder to seal it."""
        started = self._clock()
        for _ in range(int(LEASE_LENGTH / SECOND / _TICK_SECONDS) + 2):
            if not self.run_due(started) or self._stop.wait(_TICK_SECONDS):
                return

    def check(self) -> None:
        if self.failures:
            raise KubelapseError(
                f"These schedules failed and will be tried again: {', '.join(self.failures)}."
            )

    def run_due(self, now: int | None = None) -> bool:
        """Returns whether a window has ended that a recorder has yet to seal."""
        now = now or self._clock()
        waiting = False
        # The schedules take turns, a window each, so that one which is far behind keeps no other waiting.
        turns = deque(schedule for schedule in self._schedules if not self._is_paused(schedule, now))
        while turns and not self._stop.is_set():
            schedule = turns.popleft()
            try:
                window = self._window(schedule, now)
                if window.end > now or (sealed := seal_idle_clusters(self._store, self._clock())) is None:
                    continue
                if sealed < window.end:
                    waiting = True
                    continue
                self._run_window(schedule, window, now)
                turns.append(schedule)
            except KubelapseError as error:
                self._note_failure(schedule, str(error), now)
            except OSError as error:
                self._note_failure(schedule, cannot_write(schedule, error), now)
        return waiting

    def _is_paused(self, schedule: Schedule, now: int) -> bool:
        _, pause = self._pauses.get(schedule.name, (0, None))
        return pause is not None and pause.start <= now < pause.end

    def _window(self, schedule: Schedule, now: int) -> Interval:
        return progress.next_window(self._store, schedule.name, schedule.dataset.name, schedule.cadence, now)

    def _run_window(self, schedule: Schedule, window: Interval, now: int) -> None:
        self._untried.pop(schedule.name, None)
        target = schedule.to / file_name(schedule, window)
        problem = ""
        try:
            if not self._export(schedule, window, target):
                problem = self._pass_over(schedule, window, target)
        except FileNotFoundError:
            # A replica that finished the window first has cleared away our unfinished file.
            if self._window(schedule, now) == window:
                raise
        self._remove_old_files(schedule)
        self._note_success(schedule, problem, now)

    def _note_success(self, schedule: Schedule, problem: str, now: int) -> None:
        self._pauses.pop(schedule.name, None)
        self.failures.pop(schedule.name, None)
        self._show(schedule, ConditionState.FAILING if problem else ConditionState.OK, problem, now)

    def _pass_over(self, schedule: Schedule, window: Interval, target: Path | Url) -> str:
        """Leaves the window to the file that is there. Returns the problem to show, if it is one."""
        if not progress.skip_window(self._store, schedule.name, window):
            return ""
        kept = f"{target} already exists with other content, and was kept."
        # A restored store observed nothing after its backup. The file is from the store that did.
        if not progress.was_observing(self._store, window.end):
            log.info("export %s: %s That is usual after a restore.", schedule.name, kept)
            return ""
        problem = (
            f"{kept} If another store writes there too, give each schedule a 'name' or a 'to' of its own. "
            f"This store's rows are in 'kubelapse export {schedule.dataset.name} "
            f"--since {format_time(window.start)} --until {format_time(window.end)}'."
        )
        log.warning("export %s: %s", schedule.name, problem)
        return problem

    def _export(self, schedule: Schedule, window: Interval, target: Path | Url) -> bool:
        """Returns False, and writes nothing, if a different file has the name."""
        rows = Querier(self._store, self._clock).cells(
            Selection(schedule.dataset, schedule.filter, *window, schedule.step)
        )
        if isinstance(target, Path):
            target.parent.mkdir(parents=True, exist_ok=True)
        with atomic_file_at(target) as atomic:
            with as_text(atomic.file, schedule.gzip) as text:
                count = write_csv(text, schedule.dataset, rows, schedule.timezone, schedule.excel)
            atomic.finish()
            if atomic.would_overwrite():
                atomic.remove_abandoned()
                return False
            publish = atomic.publish
            if not isinstance(target, Path):
                # An upload is too slow for a transaction. A replica that does it too sends the same bytes.
                atomic.publish()
                publish = atomic.finish
            if progress.complete_window(
                self._store, schedule.name, window, str(target), count, self._clock(), publish
            ):
                self.written += 1
                atomic.remove_abandoned()
                log.info("export %s: wrote %s (%d rows)", schedule.name, target, count)
        return True

    def _remove_old_files(self, schedule: Schedule) -> None:
        for path in progress.files_beyond(self._store, schedule.name, schedule.keep) if schedule.keep else ():
            if "://" not in path:
                remove(Path(path))
            elif str(remote := schedule.to / path.rpartition("/")[2]) == path:
                # The store has a URL without its credentials, and only the settings have those.
                remove(remote)
            progress.forget_file(self._store, schedule.name, path)

    def _note_failure(self, schedule: Schedule, message: str, now: int) -> None:
        failures, _ = self._pauses.get(schedule.name, (0, None))
        self._pauses[schedule.name] = (
            failures + 1,
            Interval(now, now + int(_RETRIES.pause_after(failures) * SECOND)),
        )
        if self.failures.get(schedule.name) != message:
            log.error("export %s: %s It will be tried again.", schedule.name, message)
        self.failures[schedule.name] = message
        self._show(schedule, ConditionState.FAILING, message, now)

    def _show(self, schedule: Schedule, state: ConditionState, message: str, now: int) -> None:
        try:
            with self._store.writing() as connection:
                condition = CollectorCondition(Job(JobKind.EXPORT, schedule.name), state, message)
                put_condition(connection, condition, now, now + _FAILURE_SHOWN_FOR)
        except StoreError as error:
            log.debug("export %s: cannot store its state: %s", schedule.name, error)
