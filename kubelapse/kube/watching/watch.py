"""Follows one scope from the end of a list, over as many watch requests as it takes."""

import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager

from kubelapse.base.retry import Backoff
from kubelapse.kube import api
from kubelapse.kube.api import ClusterError, ConnectionProblem, Expired, Forbidden, Late, NotFound, Silence
from kubelapse.kube.watching.cluster_connection import ClusterConnection
from kubelapse.kube.watching.lateness import HeldBack, Lateness
from kubelapse.kube.watching.list_watch import ListWatch
from kubelapse.kube.watching.task import Task
from kubelapse.model.pipeline.observations import WatchEnded, WatchStarted

# Well inside the client's silence limit, so that a sound but quiet watch ends before that is reached.
_WATCH_SECONDS = 60
# How long a broken watch may take to resume. Changes are stamped when they arrive, so this is also how late
# one can be recorded, and how long after the break a gap begins.
_RESUME_SECONDS = 5
_RESYNC_SECONDS = 30 * 60
# A watch that ends sooner than this did not really hold.
_HELD_SECONDS = 1


class Watch:
    """The scope counts as observed while `follow` runs."""

    def __init__(self, cluster: ClusterConnection, list_watch: ListWatch, task: Task) -> None:
        self._cluster = cluster
        self._list_watch = list_watch
        self._task = task
        self._backoff = Backoff(first=0.1, longest=0.5)
        # Set from a break until a request has held again.
        self._resume_by: float | None = None
        self._requested_at = 0.0
        self._has_ended = False
        self._lateness = Lateness(cluster.api, cluster.clock)
        self._held_back = HeldBack(task.emit)
        # Whether the connection may have lost events since the last that came.
        self._was_silent = False

    def request(self) -> Generator[bytes, None, None]:
        """Asks for the events after the version that has been reached."""
        collector, seconds = self._list_watch.collector, float(_WATCH_SECONDS)
        if collector.has_failures:
            seconds = min(seconds, api.RECHECK_SECONDS, self._cluster.interval_seconds)
        query = {
            **collector.query,
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._list_watch.version,
            "timeoutSeconds": (seconds := max(int(seconds), 2 * _HELD_SECONDS)),
        }
        events = self._cluster.api.watch(self._list_watch.path, query, collector.accept_watch)
        self._requested_at = time.monotonic()
        self._lateness.note_request(seconds, follows_a_break=self._resume_by is not None)
        return events

    def follow(
        self, events: Generator[bytes, None, None], on_held: Callable[[], None], resync: Callable[[], None]
    ) -> None:
        """Goes on from the first request's `events` until the task stops. Raises if it cannot."""
        self._task.emit(WatchStarted(self._cluster.clock(), self._list_watch.scope))
        resync_at = time.monotonic() + _RESYNC_SECONDS
        try:
            # The list came from the right cluster, but this is another request.
            self._cluster.verify()
            while not self._task.is_stopped:
                try:
                    self._consume(events, on_held)
                except ClusterError as error:
                    events = self._resume(error)
                    continue
                if time.monotonic() > resync_at:
                    resync()
                    resync_at = time.monotonic() + _RESYNC_SECONDS
                ended = time.monotonic()
                try:
                    events = self._reopen()
                except ClusterError as error:
                    self._resume_by = ended + _RESUME_SECONDS
                    events = self._resume(error)
        finally:
            events.close()
            self._end()

    def _consume(self, events: Generator[bytes, None, None], on_held: Callable[[], None]) -> None:
        """Handles one request's events."""
        version, is_sound = self._list_watch.version, True
        try:
            with closing(events):
                for retried in self._list_watch.retry_failures():
                    self._task.emit(retried)
                for line in events:
                    if self._task.is_stopped:
                        return
                    self._pass_on(line)
            self._lateness.note_end()
            self._was_silent = False
        except ClusterError as error:
            self._was_silent |= isinstance(error, Silence | Late)
            # A load balancer cuts a sound watch for being quiet. Other errors say nothing of the time before.
            is_sound = isinstance(error, ConnectionProblem) and not isinstance(error, Silence)
            raise
        finally:
            self._held_back.release()
            has_lasted = time.monotonic() - self._requested_at >= _HELD_SECONDS and is_sound
            if has_held := has_lasted or version != self._list_watch.version:
                self._resume_by = None
                self._backoff.reset()
                on_held()
        if not has_held:
            raise ClusterError(
                "The server ends each watch at once. Check any proxy in between, or use --no-watch."
            )

    def _pass_on(self, line: bytes) -> None:
        if self._lateness.is_late(line):
            self._held_back.drop()
            raise Late("The watch's events were held up on the way, so that time is a gap.")
        self._was_silent = False
        if not (observation := self._list_watch.decode_event(line)):
            return
        if self._lateness.is_in_doubt:
            self._held_back.hold(observation)
        else:
            self._held_back.release()
            self._task.emit(observation)

    def _reopen(self) -> Generator[bytes, None, None]:
        events = self.request()
        # After the request, so that no event is taken from a server that has not been checked.
        self._cluster.verify()
        return events

    def _resume(self, error: ClusterError) -> Generator[bytes, None, None]:
        """A new request from where the broken one stopped. Raises the latest error if none comes in time."""
        deadline = self._resume_by = self._resume_by or time.monotonic() + _RESUME_SECONDS
        while not (isinstance(error, Expired | Forbidden | NotFound | Late) or self._task.is_stopped):
            pause = self._backoff.next_pause(error.retry_after)
            if time.monotonic() + pause >= deadline:
                break
            self._task.pause(pause)
            try:
                with self._ending_at(deadline):
                    events = self._reopen()
            except ClusterError as latest:
                error = latest
                continue
            if not self._has_ended:
                return events
        raise error

    @contextmanager
    def _ending_at(self, deadline: float) -> Iterator[None]:
        """Begins the gap on time even while this thread waits for a server that does not answer."""
        timer = threading.Timer(deadline - time.monotonic(), self._end)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()

    def _end(self) -> None:
        if not self._has_ended:
            self._has_ended = True
            unseen_since = self._lateness.heard_at if self._was_silent else None
            self._task.emit(WatchEnded(self._cluster.clock(), self._list_watch.scope, unseen_since))
