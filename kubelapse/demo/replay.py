"""Plays the recording through the real collectors and recorder: the past week at once, then live."""

import threading
from pathlib import Path

from kubelapse.base.times import MINUTE, SECOND, wall_clock
from kubelapse.config.schedules import Schedule
from kubelapse.config.settings import Settings
from kubelapse.demo import recording
from kubelapse.demo.player import Player
from kubelapse.demo.recording import PAST, Frame
from kubelapse.exports.deliveries import csv_delivery
from kubelapse.exports.scheduler import Scheduler
from kubelapse.recorder.pipeline import Pipeline
from kubelapse.store import lease as leases
from kubelapse.store.database import Store

_JUDGE_EVERY = MINUTE
_CLUSTER = "demo"
_PAUSE_BETWEEN_LOOPS = 20 * SECOND


class Replay:
    def __init__(self, store: Store, now: int | None = None) -> None:
        self.stopping = threading.Event()
        self._settings = Settings()
        self._player = Player(2 * self._settings.interval)
        self._frames = recording.load()
        self._thread = threading.Thread(target=self._play_live, name="demo", daemon=True)
        self._start = self._time = (now or wall_clock()) - PAST
        store.mark_as_demo()
        daily = {
            "name": "daily",
            "dataset": "daemonsets",
            "every": "1d",
            "to": Path(str(store.location)).parent / "demo-exports",
        }
        self._scheduler = Scheduler(
            store, [csv_delivery(Schedule.model_validate(daily))], self.stopping, lambda: self._time
        )
        self._scheduler.register()
        # Nothing competes for this store, so its lease need never run out, even over a laptop's sleep.
        lease = leases.acquire(store, _CLUSTER, None, self._start, length=100 * PAST)
        self._pipeline = Pipeline(store, lease, wall_clock, self._settings.incidents)

    def catch_up(self) -> None:
        for frame in self._frames:
            # The rules must run between frames too, for holds to run out when they would have.
            for moment in range(self._time, self._start + min(frame.time, PAST), _JUDGE_EVERY):
                self._pipeline.pass_time(moment)
            if frame.time >= PAST:
                break
            self._play(frame, self._start + frame.time)
        self._time = self._start + PAST
        self._pipeline.process([], self._time)
        self._scheduler.run_due()

    def go_live(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self.stopping.set()
        if self._thread.is_alive():
            self._thread.join()

    def _play_live(self) -> None:
        loop = [frame for frame in self._frames if frame.time >= PAST]
        try:
            while True:
                offset = wall_clock() - PAST
                for frame in loop:
                    if not self._wait_until(offset + frame.time):
                        return
                    self._play(frame, offset + frame.time)
                self._scheduler.run_due()
                if not self._wait_until(wall_clock() + _PAUSE_BETWEEN_LOOPS):
                    return
        finally:
            self.stopping.set()

    def _wait_until(self, moment: int) -> bool:
        while (left := moment - wall_clock()) > 0 and not self.stopping.is_set():
            self._pipeline.process([], wall_clock())
            self.stopping.wait(min(left, SECOND) / SECOND)
        return not self.stopping.is_set()

    def _play(self, frame: Frame, moment: int) -> None:
        self._time = moment
        for observation in self._player.play(frame, moment):
            self._pipeline.apply_and_derive(observation)
