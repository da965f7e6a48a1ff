"""Runs the real collectors on the test cluster, and keeps what the API server tells them."""

import threading
import time
from functools import partial

import msgspec

from kubelapse.base.times import DAY, SECOND, wall_clock
from kubelapse.config.settings import Settings
from kubelapse.demo.recording import Frame, retimed
from kubelapse.kube.api import JSON, ResponseError
from kubelapse.kube.client import Client
from kubelapse.kube.watching.cluster_connection import ClusterConnection
from kubelapse.kube.watching.task import Task
from kubelapse.recorder.reflectors import run_reflectors
from tests.waiting import wait_for

_QUIET_SECONDS = 0.7
# A timestamp before this, in 1970, was written in the story's time already.
_STORY_TIMES_END = 365 * DAY


class Studio:
    """An `Api` that stamps each answer with the story's time."""

    def __init__(self, kubeconfig):
        self.frames = []
        self._client = Client(kubeconfig, None)
        self._lock = threading.Lock()
        self._task = None
        self._watched = set()
        self._last_frame = time.monotonic()
        self._scenes = [(0, wall_clock(), 1)]
        self._stamps = {}

    def at(self, moment, stretch=20):
        """Lets the last scene end, then jumps to `moment`. A real second now counts as `stretch`."""
        self.settle()
        assert not self.frames or self.frames[-1].time <= moment, "The last scene ran into this one"
        with self._lock:
            self._scenes.append((moment, wall_clock(), stretch))
            self._stamps.clear()

    def settle(self):
        started = time.monotonic()
        wait_for(lambda: time.monotonic() - max(started, self._last_frame) > _QUIET_SECONDS, timeout=180)

    def start_collecting(self):
        def crash(error):
            raise error

        self._watched.clear()
        self._task = Task(lambda observation: None, crash)
        cluster = ClusterConnection(self, wall_clock, lambda: None, interval=DAY)
        self._task.start("collectors", partial(run_reflectors, cluster, Settings()))

    def stop_collecting(self):
        self._task.stop()
        self._add("stop")

    def get(self, path, query=None, accept=JSON):
        try:
            body = self._client.get(path, query, accept)
        except ResponseError as error:
            self._add("response", path, msgspec.json.encode(error.message), error.status)
            raise
        assert b'"continue":' not in body, "The replay knows only lists of one page"
        self._add("response", path, body)
        return body

    def server_time(self):
        return self._client.server_time()

    def watch(self, path, query, accept=JSON):
        if path not in self._watched:
            self._watched.add(path)
            self._add("list", path)
        for line in self._client.watch(path, query, accept):
            yield line
            # After the collector has handled it, so that the responses it asked for come first.
            if not line.startswith(b'{"type":"BOOKMARK"'):
                self._add("event", path, line)

    def _add(self, kind, path="", body=b"null", status=200):
        with self._lock:
            self._last_frame = time.monotonic()
            now = wall_clock()
            frame = Frame(
                self._story_time(now), kind, path, status, msgspec.Raw(msgspec.json.format(body, indent=-1))
            )
            self.frames.append(retimed(frame, partial(self._story_stamp, now)))

    def _story_stamp(self, now, real):
        """The story's time for a timestamp. It is kept for the scene, or it would move between frames."""
        if real < _STORY_TIMES_END:
            return real
        if real not in self._stamps:
            # The server cuts its times to the second, which could put them in the scene before.
            self._stamps[real] = self._story_time(min(real + SECOND, now) if real <= now else real)
        return self._stamps[real]

    def _story_time(self, real):
        earlier = (scene for scene in reversed(self._scenes) if scene[1] <= real)
        moment, began, stretch = next(earlier, self._scenes[0])
        return max(moment + (real - began) * stretch, 0)
