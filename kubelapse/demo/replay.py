"""Plays the recording through the real collectors and recorder: the past week at once, then live."""

import threading
from pathlib import Path

from kubelapse.collectors import catalog
from kubelapse.collectors.discovery import discover
from kubelapse.collectors.feed import Feed
from kubelapse.config.settings import Schedule, Settings
from kubelapse.demo import recording
from kubelapse.demo.recording import PAST, Frame, RecordedApi
from kubelapse.exports.scheduler import Scheduler
from kubelapse.model.observations import ALL_NAMESPACES, WatchEnded, WatchStarted
from kubelapse.model.times import MINUTE, SECOND, wall_clock
from kubelapse.recorder.journal import Journal
from kubelapse.store import lease as leases
from kubelapse.store.database import Store

_REVIEW_EVERY = MINUTE
_CLUSTER = "demo"
_PAUSE_BETWEEN_LOOPS = 20 * SECOND


class Replay:
    def __init__(self, store: Store, now: int | None = None) -> None:
        self.stopping = threading.Event()
        self._settings = Settings()
        self._api = RecordedApi()
        self._frames = recording.load()
        self._feeds: dict[str, Feed] = {}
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
            store, [Schedule.model_validate(daily)], self.stopping, lambda: self._time
        )
        self._scheduler.register()
        # Nothing competes for this store, so its lease need never run out, even over a laptop's sleep.
        lease = leases.acquire(store, _CLUSTER, None, self._start, length=100 * PAST)
        self._journal = Journal(store, lease, wall_clock, self._settings.incidents)

    def catch_up(self) -> None:
        for frame in self._frames:
            # The rules must run between frames too, for holds to run out when they would have.
            for moment in range(self._time, self._start + min(frame.time, PAST), _REVIEW_EVERY):
                self._journal.review(moment)
            if frame.time >= PAST:
                break
            self._play(frame, self._start + frame.time)
        self._time = self._start + PAST
        self._journal.commit(self._time)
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
            self._journal.commit(wall_clock())
            self.stopping.wait(min(left, SECOND) / SECOND)
        return not self.stopping.is_set()

    def _play(self, frame: Frame, moment: int) -> None:
        self._time, shift = moment, moment - frame.time
        frame = recording.retimed(frame, lambda inner: inner + shift)
        match frame.kind:
            case "response":
                self._api.responses[frame.path] = frame
            case "list":
                feed = self._feeds[frame.path] = self._new_feed(frame.path)
                self._journal.apply(feed.list(2 * self._settings.interval))
                self._journal.apply(WatchStarted(moment, feed.scope))
            case "event":
                self._feeds[frame.path].handle(bytes(frame.body))
            case "stop":
                for feed in self._feeds.values():
                    self._journal.apply(WatchEnded(moment, feed.scope))

    def _new_feed(self, path: str) -> Feed:
        known = catalog.built_in(self._settings)
        if all(served.path() != path for served in known):
            known = catalog.discovered(self._api, discover(self._api), self._settings)
        new_collector = next(new for served, new in known.items() if served.path() == path)
        return Feed(self._api, new_collector(), ALL_NAMESPACES, self._journal.apply, lambda: self._time)
