"""The one list-and-watch loop."""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from typing import Protocol

from kubelapse.collectors.api import Api, ClusterError, ConnectionProblem, Forbidden, NotFound, ResponseError
from kubelapse.collectors.collector import Collector
from kubelapse.collectors.feed import Feed
from kubelapse.collectors.task import Backoff, Task
from kubelapse.config.settings import Settings
from kubelapse.model.observations import (
    CONNECTION,
    FAILING,
    NOT_PERMITTED,
    POLLING_ONLY,
    Reported,
    Trouble,
    WatchEnded,
    WatchStarted,
)
from kubelapse.model.times import SECOND, Clock

# Well inside the client's silence limit, so that a sound but quiet watch ends before that is reached.
_WATCH_SECONDS = 60
_RESYNC_SECONDS = 30 * 60
# A watch that ends sooner than this did not really hold.
_HELD_SECONDS = 1


@dataclass(frozen=True)
class Link:
    """What all of a cluster's followers share."""

    api: Api
    settings: Settings
    once: bool
    clock: Clock
    # Raises if the server is no longer the cluster that is being recorded.
    verify: Callable[[], None]

    @property
    def interval_seconds(self) -> float:
        return self.settings.interval / SECOND


class Fallback(Protocol):
    """What to do where the scope is forbidden."""

    def engage(self, trouble: Trouble) -> Trouble | None: ...

    def disengage(self) -> None: ...


class Follower:
    def __init__(
        self, link: Link, collector: Collector, namespace: str, task: Task, fallback: Fallback | None = None
    ) -> None:
        self._link = link
        self._task = task
        self._fallback = fallback
        self._feed = Feed(link.api, collector, namespace, task.emit, link.clock)
        self._backoff = Backoff()
        self._watch_refused_until = 0.0
        self._broken_watches = 0

    def run(self) -> None:
        while not self._task.is_stopped:
            started = time.monotonic()
            try:
                self._cycle()
                pause = started + self._link.interval_seconds - time.monotonic()
            except ClusterError as error:
                self._note_failure(error)
                pause = min(self._backoff.next_pause(), self._link.interval_seconds)
                pause = max(pause, error.retry_after)
            if self._link.once:
                return
            self._task.pause(pause)

    def _note_failure(self, error: ClusterError) -> None:
        if isinstance(error, ConnectionProblem):
            # An outage is the cluster's one problem, not one for each resource.
            self._report(Trouble(FAILING, str(error)), CONNECTION)
        elif isinstance(error, NotFound) and self._feed.collector.served.scalable:
            # Discovery deals with a custom resource that is gone.
            return
        elif self._broken_watches != 1:
            # One broken watch is routine.
            self._report(Trouble(FAILING, str(error)))

    def _cycle(self) -> None:
        try:
            self._poll()
        except ResponseError as error:
            # The list itself fails, so a watch before it is beside the point.
            self._broken_watches = 0
            if not isinstance(error, Forbidden):
                raise
            what = f"{self._feed.scope}" + (" (their scale subresource)" if "/scale" in str(error) else "")
            trouble = Trouble(NOT_PERMITTED, what)
            self._report(self._fallback.engage(trouble) if self._fallback else trouble)
            return
        if time.monotonic() < self._watch_refused_until:
            return
        if self._broken_watches < 2:
            self._report(None)
        if self._link.settings.watch and not self._link.once:
            try:
                self._watch()
            except ClusterError as error:
                self._broken_watches += not isinstance(error, ConnectionProblem)
                raise

    def _poll(self, at_version: str = "") -> None:
        listed = self._feed.list(2 * self._link.settings.interval, at_version)
        self._link.verify()
        if self._fallback:
            self._fallback.disengage()
        self._task.emit(listed)

    def _watch(self) -> None:
        """Returns if the server refuses to watch; raises when a watch breaks."""
        try:
            events = self._open_watch()
        except ResponseError as error:
            if error.status not in (403, 405):
                raise
            self._watch_refused_until = time.monotonic() + 20 * self._link.interval_seconds
            message = (
                f"Cannot watch {self._feed.scope}, so a change between polls can be missed. Grant 'watch'."
            )
            self._report(Trouble(POLLING_ONLY, message))
            return
        self._task.emit(WatchStarted(self._link.clock(), self._feed.scope))
        try:
            resync_at = time.monotonic() + _RESYNC_SECONDS
            while self._consume(events):
                if time.monotonic() > resync_at:
                    # At the watch's own version, so that no event falls between the two.
                    self._poll(self._feed.version)
                    resync_at = time.monotonic() + _RESYNC_SECONDS
                self._feed.retry_failures()
                events = self._open_watch()
        except Forbidden:
            # A permission was withdrawn. The next poll finds out which.
            return
        finally:
            self._task.emit(WatchEnded(self._link.clock(), self._feed.scope))

    def _open_watch(self) -> Generator[bytes, None, None]:
        collector = self._feed.collector
        seconds = (
            min(_WATCH_SECONDS, self._link.interval_seconds) if collector.has_failures else _WATCH_SECONDS
        )
        query = {
            **collector.query,
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._feed.version,
            "timeoutSeconds": max(int(seconds), 2 * _HELD_SECONDS),
        }
        return self._link.api.watch(self._feed.path, query, collector.accept_watch)

    def _consume(self, events: Generator[bytes, None, None]) -> bool:
        """Handles one watch request's events. Returns whether to carry on with another."""
        opened, version = time.monotonic(), self._feed.version
        with closing(events):
            for line in events:
                if self._task.is_stopped:
                    return False
                self._feed.handle(line)
        if time.monotonic() - opened < _HELD_SECONDS and version == self._feed.version:
            raise ClusterError(
                "The server ends each watch at once. Check any proxy in between, or use --no-watch."
            )
        if self._broken_watches:
            self._broken_watches = 0
            self._report(None)
        self._backoff.reset()
        self._link.verify()
        return not self._task.is_stopped

    def _report(self, trouble: Trouble | None, subject: str | None = None) -> None:
        self._task.emit(Reported(self._link.clock(), subject or self._feed.scope, trouble))
