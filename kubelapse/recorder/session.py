"""Feeds what a cluster's reflectors observe to its pipeline, until told to stop or something fails."""

import queue
import threading
from collections.abc import Callable
from contextlib import suppress

from kubelapse.base.times import SECOND, Clock
from kubelapse.config.incidents import IncidentSettings
from kubelapse.kube.watching.task import Task
from kubelapse.model.pipeline.observations import Observation
from kubelapse.recorder.pipeline import Pipeline

# When the store is slow the reflectors wait, and the API server buffers for them.
_QUEUE_SIZE = 2000
_WAKE_SECONDS = 0.1
_SEAL_EVERY = SECOND


class Session:
    def __init__(
        self,
        pipeline: Pipeline,
        stop: threading.Event,
        clock: Clock,
        settings: Callable[[], IncidentSettings],
    ) -> None:
        self._settings = settings
        self._pipeline = pipeline
        self._stop = stop
        self._clock = clock
        self._queue: queue.Queue[Observation] = queue.Queue(_QUEUE_SIZE)
        self._closed = False
        self._crash: Exception | None = None
        self.rows = 0

    def run(self, collect: Callable[[Task], None]) -> None:
        reflectors = Task(self._enqueue, self._note_crash)
        reflectors.start("reflectors", collect)
        try:
            sealed_at = self._clock()
            while reflectors.is_running and not (self._stop.is_set() or self._crash):
                if (settings := self._settings()) is not self._pipeline.settings:
                    self._pipeline.adopt(settings)
                waiting = self._drain(_WAKE_SECONDS)
                if waiting or self._pipeline.commits_behind or abs(self._clock() - sealed_at) >= _SEAL_EVERY:
                    self._commit(waiting)
                    sealed_at = self._clock()
        finally:
            self._closed = True
            reflectors.stop()
        if self._crash:
            raise self._crash
        self._commit(self._drain(0))
        self.rows += self._pipeline.finish(self._clock())

    def _enqueue(self, observation: Observation) -> None:
        while True:
            try:
                self._queue.put(observation, timeout=_WAKE_SECONDS)
                return
            except queue.Full:
                if self._closed:
                    return

    def _note_crash(self, error: Exception) -> None:
        self._crash = self._crash or error

    def _drain(self, wait_seconds: float) -> list[Observation]:
        waiting: list[Observation] = []
        with suppress(queue.Empty):
            waiting.append(self._queue.get(timeout=wait_seconds))
            while len(waiting) < _QUEUE_SIZE:
                waiting.append(self._queue.get_nowait())
        return waiting

    def _commit(self, observations: list[Observation]) -> None:
        # With a backlog, sealing at the present would push the waiting observations' times forward.
        self.rows += self._pipeline.process(
            observations, observations[-1].time if observations else self._clock()
        )
