"""Runs schedules: one file for each window, once every cluster has sealed its end."""

import logging
import threading
from collections.abc import Sequence
from pathlib import Path

from kubelapse.config.settings import Schedule
from kubelapse.exports.csv_format import write_csv
from kubelapse.exports.targets import as_text, check_support, draft_of, remove
from kubelapse.history.cells import read_cells
from kubelapse.model.errors import KubelapseError
from kubelapse.model.observations import FAILING, Trouble
from kubelapse.model.rows import Span
from kubelapse.model.times import DAY, MINUTE, SECOND, Clock, to_datetime, wall_clock
from kubelapse.store import schedules as progress
from kubelapse.store.database import Store
from kubelapse.store.errors import StoreError
from kubelapse.store.lease import LEASE_LENGTH, seal_idle_clusters
from kubelapse.store.problems import put_problem
from kubelapse.store.reader import Reader

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.5
_LONGEST_PAUSE = 5 * MINUTE
# Long enough for a daily `export --due`; after that the schedule has probably been removed.
_FAILURE_SHOWN_FOR = 2 * DAY


def file_name(schedule: Schedule, window: Span) -> str:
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
        self._pauses: dict[str, Span] = {}
        self.failures: dict[str, str] = {}
        self.written: int = 0

    def register(self) -> None:
        """Notes new schedules before recording starts, so that their first window holds its first rows."""
        for schedule in self._schedules:
            if not isinstance(schedule.to, Path):
                check_support(schedule.to)
            self._window(schedule, self._clock())

    def run_forever(self) -> None:
        while not self._stop.is_set():
            self.run_due()
            self._stop.wait(_TICK_SECONDS)

    def run_once(self) -> None:
        """Waits for a running recorder's seal: cron may start us in the second that a window ends."""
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
        for schedule in self._schedules:
            pause = self._pauses.get(schedule.name)
            if pause and pause.start <= now < pause.end:
                continue
            try:
                waiting |= self._catch_up(schedule, now)
            except KubelapseError as error:
                self._note_failure(schedule, str(error), now)
            except OSError as error:
                message = f"Cannot write to {schedule.to}: {error.strerror}. Mend that, or change 'to'."
                self._note_failure(schedule, message, now)
        return waiting

    def _window(self, schedule: Schedule, now: int) -> Span:
        return progress.next_window(self._store, schedule.name, schedule.dataset.name, schedule.cadence, now)

    def _catch_up(self, schedule: Schedule, now: int) -> bool:
        while not self._stop.is_set():
            window = self._window(schedule, now)
            if window.end > now:
                break
            sealed = seal_idle_clusters(self._store, self._clock())
            if sealed is None or sealed < window.end:
                return sealed is not None
            try:
                self._export(schedule, window)
            except FileNotFoundError:
                # A replica that finished the window first has cleared away our draft.
                if self._window(schedule, now) == window:
                    raise
            self._remove_old_files(schedule)
            self._note_success(schedule, now)
        return False

    def _export(self, schedule: Schedule, window: Span) -> None:
        reader = Reader(self._store, self._clock)
        rows = read_cells(reader, schedule.dataset, schedule.filter, *window, schedule.step)
        target = schedule.to / file_name(schedule, window)
        if isinstance(target, Path):
            target.parent.mkdir(parents=True, exist_ok=True)
        with draft_of(target) as draft:
            with as_text(draft.file, schedule.gzip) as text:
                count = write_csv(text, schedule.dataset, rows, schedule.timezone, schedule.excel)
            draft.finish()
            if draft.is_in_the_way():
                raise KubelapseError(f"{target} already exists with other content. Move it away.")
            publish = draft.publish
            if not isinstance(target, Path):
                # An upload is too slow for a transaction. A replica that does it too sends the same bytes.
                draft.publish()
                publish = draft.finish
            if progress.complete_window(
                self._store, schedule.name, window, str(target), count, self._clock(), publish
            ):
                self.written += 1
                draft.remove_abandoned()
                log.info("export %s: wrote %s (%d rows)", schedule.name, target, count)

    def _remove_old_files(self, schedule: Schedule) -> None:
        for path in progress.files_beyond(self._store, schedule.name, schedule.keep) if schedule.keep else ():
            if "://" not in path:
                remove(Path(path))
            elif str(remote := schedule.to / path.rpartition("/")[2]) == path:
                # The store has a URL without its credentials, and only the settings have those.
                remove(remote)
            progress.forget_file(self._store, schedule.name, path)

    def _note_success(self, schedule: Schedule, now: int) -> None:
        self._pauses.pop(schedule.name, None)
        self.failures.pop(schedule.name, None)
        self._show(schedule, None, now)

    def _note_failure(self, schedule: Schedule, message: str, now: int) -> None:
        last = self._pauses.get(schedule.name)
        length = min(2 * (last.end - last.start), _LONGEST_PAUSE) if last else 2 * SECOND
        self._pauses[schedule.name] = Span(now, now + length)
        if self.failures.get(schedule.name) != message:
            log.error("export %s: %s The window will be tried again.", schedule.name, message)
        self.failures[schedule.name] = message
        self._show(schedule, Trouble(FAILING, message), now)

    def _show(self, schedule: Schedule, trouble: Trouble | None, now: int) -> None:
        try:
            with self._store.writing() as connection:
                put_problem(
                    connection,
                    "",
                    progress.problem_subject(schedule.name),
                    trouble,
                    now,
                    now + _FAILURE_SHOWN_FOR,
                )
        except StoreError as error:
            log.debug("export %s: cannot store its state: %s", schedule.name, error)
