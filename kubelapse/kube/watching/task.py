"""A background thread that emits observations, and emits no more from the moment that it is stopped."""

import threading
from collections.abc import Callable

from kubelapse.model.pipeline.observations import Observation, Sink


class Task:
    """A thread can sit in a read for a minute after `stop`. Nobody waits for it; what it emits is dropped."""

    def __init__(self, sink: Sink, on_crash: Callable[[Exception], None]) -> None:
        self._sink = sink
        self._on_crash = on_crash
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._children: list[Task] = []
        self._thread: threading.Thread | None = None

    @property
    def is_stopped(self) -> bool:
        return self._stopped.is_set()

    @property
    def is_running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def emit(self, observation: Observation) -> None:
        with self._lock:
            if not self.is_stopped:
                self._sink(observation)

    def pause(self, seconds: float) -> None:
        self._stopped.wait(max(seconds, 0))

    def start(self, name: str, work: Callable[["Task"], None]) -> None:
        def run() -> None:
            try:
                work(self)
            except Exception as error:
                if not self.is_stopped:
                    self._on_crash(error)

        self._thread = threading.Thread(target=run, name=name, daemon=True)
        self._thread.start()

    def spawn(self, name: str, work: Callable[["Task"], None]) -> "Task":
        """A task that stops when this one does."""
        child = Task(self._sink, self._on_crash)
        with self._lock:
            if self.is_stopped:
                child.stop()
            self._children = [*(task for task in self._children if not task.is_stopped), child]
        child.start(name, work)
        return child

    def join_children(self) -> None:
        for child in self._children:
            if child._thread:
                child._thread.join()

    def stop(self) -> None:
        with self._lock:
            self._stopped.set()
        for child in self._children:
            child.stop()
