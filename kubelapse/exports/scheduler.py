"""Runs schedules: one delivery for each window, once every cluster has sealed its end."""

from __future__ import annotations

import logging
import threading
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kubelapse.base.errors import KubelapseError
from kubelapse.base.intervals import Interval
from kubelapse.base.retry import Backoff
from kubelapse.base.times import DAY, MINUTE, SECOND, Clock, wall_clock
from kubelapse.model.conditions import CollectorCondition, ConditionState, Job, JobKind
from kubelapse.store import schedules as progress
from kubelapse.store.conditions import put_condition
from kubelapse.store.database import Store
from kubelapse.store.errors import StoreError
from kubelapse.store.lease import LEASE_LENGTH, seal_idle_clusters

if TYPE_CHECKING:
    from kubelapse.exports.deliveries import Delivery

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.5
_RETRIES = Backoff(first=2, longest=300)
# Long enough for a daily `export --due`; after that the schedule has probably been removed.
_FAILURE_SHOWN_FOR = 2 * DAY
_SILENCE_SHOWS = 100 * SECOND
_LONG_WINDOW = 10 * MINUTE


class Scheduler:
    def __init__(
        self, store: Store, deliveries: Sequence[Delivery], stop: threading.Event, clock: Clock = wall_clock
    ) -> None:
        self._store = store
        self._deliveries = deliveries
        self._stop = stop
        self._clock = clock
        # By name, for a failing schedule: its failures in a row, and the time during which it is left alone.
        self._pauses: dict[str, tuple[int, Interval]] = {}
        # By name, the schedules that have yet to write anything in this process.
        self._untried = {delivery.name: delivery for delivery in deliveries}
        self.failures: dict[str, str] = {}
        self.written: int = 0
        self.skipped: int = 0

    def register(self, settings_file: Path | None = None, keeps_running: bool = True) -> None:
        """Notes new schedules before recording starts, so that their first window holds its first rows."""
        for delivery in self._deliveries:
            delivery.check_support()
            self._window(delivery, self._clock())
        if not self._store.is_read_only:
            file = str(settings_file.absolute()) if settings_file else ""
            wanted = {
                delivery.name: (delivery.place, str(delivery.schedule.filter))
                for delivery in self._deliveries
            }
            progress.note_settings(self._store, wanted, file, keeps_running, self._clock())

    def run_forever(self) -> None:
        while not self._stop.is_set():
            self.run_due()
            self._try_places(self._clock())
            self._stop.wait(_TICK_SECONDS)

    def _try_places(self, now: int) -> None:
        """Shows a place that cannot be written now, and not only when the first window has ended."""
        for name, delivery in list(self._untried.items()):
            if self._is_paused(delivery, now):
                continue
            try:
                delivery.rehearse()
            except KubelapseError as error:
                self._note_failure(delivery, str(error), now)
                continue
            del self._untried[name]
            self._note_success(delivery, "", now)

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
        turns = deque(delivery for delivery in self._deliveries if not self._is_paused(delivery, now))
        while turns and not self._stop.is_set():
            delivery = turns.popleft()
            try:
                window = self._window(delivery, now)
                if window.end > now or (sealed := seal_idle_clusters(self._store, self._clock())) is None:
                    continue
                if sealed < window.end or self._may_turn_out_unseen(window, now):
                    waiting = True
                    continue
                if self._run_window(delivery, window, now):
                    turns.append(delivery)
            except KubelapseError as error:
                self._note_failure(delivery, str(error), now)
        return waiting

    def _may_turn_out_unseen(self, window: Interval, now: int) -> bool:
        """A connection that has gone silent shows only later. A short window cannot wait for that."""
        is_recent = now < window.end + _SILENCE_SHOWS and window.end - window.start >= _LONG_WINDOW
        return is_recent and progress.is_watching(self._store)

    def _is_paused(self, delivery: Delivery, now: int) -> bool:
        _, pause = self._pauses.get(delivery.name, (0, None))
        return pause is not None and pause.start <= now < pause.end

    def _window(self, delivery: Delivery, now: int) -> Interval:
        return progress.next_window(
            self._store, delivery.name, delivery.content, delivery.schedule.cadence, now
        )

    def _run_window(self, delivery: Delivery, window: Interval, now: int) -> bool:
        """Returns whether the schedule is done with the window."""
        self._untried.pop(delivery.name, None)
        if (outcome := delivery.deliver(self._store, window, self._clock)) is None:
            return False
        self.written += outcome.is_delivered
        self.skipped += bool(outcome.problem and not outcome.is_delivered)
        self._note_success(delivery, outcome.problem, now)
        return True

    def _note_success(self, delivery: Delivery, problem: str, now: int) -> None:
        self._pauses.pop(delivery.name, None)
        self.failures.pop(delivery.name, None)
        self._show(delivery, ConditionState.FAILING if problem else ConditionState.OK, problem, now)

    def _note_failure(self, delivery: Delivery, message: str, now: int) -> None:
        failures, _ = self._pauses.get(delivery.name, (0, None))
        self._pauses[delivery.name] = (
            failures + 1,
            Interval(now, now + int(_RETRIES.pause_after(failures) * SECOND)),
        )
        if self.failures.get(delivery.name) != message:
            log.error("export %s: %s It will be tried again.", delivery.name, message)
        self.failures[delivery.name] = message
        self._show(delivery, ConditionState.FAILING, f"{message} It will be tried again.", now)

    def _show(self, delivery: Delivery, state: ConditionState, message: str, now: int) -> None:
        try:
            with self._store.writing() as connection:
                condition = CollectorCondition(Job(JobKind.EXPORT, delivery.name), state, message)
                put_condition(connection, condition, now, now + _FAILURE_SHOWN_FOR)
        except StoreError as error:
            log.debug("export %s: cannot store its state: %s", delivery.name, error)
