"""The list-and-watch loop that every resource uses."""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from typing import Protocol

from kubelapse.kube.api import Api, ClusterError, ConnectionProblem, Forbidden, NotFound, ResponseError
from kubelapse.kube.collector import Collector
from kubelapse.kube.list_watch import ListWatch
from kubelapse.kube.task import Task
from kubelapse.model.conditions import CONNECTION, CollectorCondition, ConditionState
from kubelapse.model.observations import Reported, WatchEnded, WatchStarted
from kubelapse.model.retry import Backoff
from kubelapse.model.times import SECOND, Clock

# Well inside the client's silence limit, so that a sound but quiet watch ends before that is reached.
_WATCH_SECONDS = 60
_RESYNC_SECONDS = 30 * 60
# A watch that ends sooner than this did not really hold.
_HELD_SECONDS = 1
_LONGEST_PAUSE_SECONDS = 30


@dataclass(frozen=True)
class ClusterConnection:
    """What all of a cluster's reflectors share."""

    api: Api
    clock: Clock
    # Raises if the server is no longer the cluster that is being recorded.
    verify: Callable[[], None]
    # Time between polls, in ms.
    interval: int
    watch: bool = True
    once: bool = False
    # Empty for all of them.
    namespaces: tuple[str, ...] = ()
    # The context's namespace: the only one that we know of if we may not list them.
    home_namespace: str = "default"

    @property
    def interval_seconds(self) -> float:
        return self.interval / SECOND

    @property
    def poll_valid_for(self) -> int:
        """How long a list counts as observed. It is twice the interval, so a late poll leaves no gap."""
        return 2 * self.interval


class Fallback(Protocol):
    """What to do while a reflector's scope is forbidden."""

    def on_forbidden(self, refusal: CollectorCondition) -> CollectorCondition:
        """Returns the condition to report."""

    def on_permitted(self) -> None: ...


class Reflector:
    """Lists one scope, then watches it, and emits what it sees to its task."""

    def __init__(
        self,
        cluster: ClusterConnection,
        collector: Collector,
        namespace: str,
        task: Task,
        fallback: Fallback | None = None,
    ) -> None:
        self._cluster = cluster
        self._task = task
        self._fallback = fallback
        self._list_watch = ListWatch(cluster.api, collector, namespace, cluster.clock)
        self._backoff = Backoff(longest=min(_LONGEST_PAUSE_SECONDS, cluster.interval_seconds))
        self._watch_refused_until = 0.0
        self._broken_watches = 0

    def run(self) -> None:
        while not self._task.is_stopped:
            started = time.monotonic()
            try:
                self._cycle()
                pause = started + self._cluster.interval_seconds - time.monotonic()
            except ClusterError as error:
                self._note_failure(error)
                pause = self._backoff.next_pause(error.retry_after)
            if self._cluster.once:
                return
            self._task.pause(pause)

    def _note_failure(self, error: ClusterError) -> None:
        if isinstance(error, ConnectionProblem):
            # An outage is the cluster's one problem, not one for each resource.
            self._report(CollectorCondition(CONNECTION, ConditionState.FAILING, str(error)))
        elif isinstance(error, NotFound) and self._list_watch.collector.is_custom:
            # Discovery deals with a custom resource that is gone.
            return
        elif self._broken_watches != 1:
            # One broken watch is routine.
            self._report(self._condition(ConditionState.FAILING, str(error)))

    def _cycle(self) -> None:
        try:
            self._poll()
        except ResponseError as error:
            # The list itself fails, so a watch before it is beside the point.
            self._broken_watches = 0
            if not isinstance(error, Forbidden):
                raise
            what = f"{self._list_watch.scope}" + (
                " (their scale subresource)" if "/scale" in str(error) else ""
            )
            refusal = self._condition(ConditionState.NOT_PERMITTED, what)
            self._report(self._fallback.on_forbidden(refusal) if self._fallback else refusal)
            return
        if time.monotonic() < self._watch_refused_until:
            return
        if self._broken_watches < 2:
            self._report(CollectorCondition(self._list_watch.scope))
        if self._cluster.watch and not self._cluster.once:
            try:
                self._watch()
            except ClusterError as error:
                self._broken_watches += not isinstance(error, ConnectionProblem)
                raise

    def _poll(self, at_version: str = "") -> None:
        listed = self._list_watch.list(self._cluster.poll_valid_for, at_version)
        self._cluster.verify()
        if self._fallback:
            self._fallback.on_permitted()
        self._task.emit(listed)

    def _watch(self) -> None:
        """Returns if the server refuses to watch; raises when a watch breaks."""
        try:
            events = self._open_watch()
        except ResponseError as error:
            if error.status not in (403, 405):
                raise
            self._watch_refused_until = time.monotonic() + 20 * self._cluster.interval_seconds
            scope = self._list_watch.scope
            message = f"Cannot watch {scope}, so a change between polls can be missed. Grant 'watch'."
            self._report(self._condition(ConditionState.POLLING_ONLY, message))
            return
        self._task.emit(WatchStarted(self._cluster.clock(), self._list_watch.scope))
        try:
            resync_at = time.monotonic() + _RESYNC_SECONDS
            while self._consume(events):
                if time.monotonic() > resync_at:
                    # At the watch's own version, so that no event falls between the two.
                    self._poll(self._list_watch.version)
                    resync_at = time.monotonic() + _RESYNC_SECONDS
                for retried in self._list_watch.retry_failures():
                    self._task.emit(retried)
                events = self._open_watch()
        except Forbidden:
            # A permission was withdrawn. The next poll finds out which.
            return
        finally:
            self._task.emit(WatchEnded(self._cluster.clock(), self._list_watch.scope))

    def _open_watch(self) -> Generator[bytes, None, None]:
        collector = self._list_watch.collector
        seconds = (
            min(_WATCH_SECONDS, self._cluster.interval_seconds) if collector.has_failures else _WATCH_SECONDS
        )
        query = {
            **collector.query,
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._list_watch.version,
            "timeoutSeconds": max(int(seconds), 2 * _HELD_SECONDS),
        }
        return self._cluster.api.watch(self._list_watch.path, query, collector.accept_watch)

    def _consume(self, events: Generator[bytes, None, None]) -> bool:
        """Handles one watch request's events. Returns whether to carry on with another."""
        opened, version = time.monotonic(), self._list_watch.version
        with closing(events):
            for line in events:
                if self._task.is_stopped:
                    return False
                if observation := self._list_watch.decode_event(line):
                    self._task.emit(observation)
        if time.monotonic() - opened < _HELD_SECONDS and version == self._list_watch.version:
            raise ClusterError(
                "The server ends each watch at once. Check any proxy in between, or use --no-watch."
            )
        if self._broken_watches:
            self._broken_watches = 0
            self._report(CollectorCondition(self._list_watch.scope))
        self._backoff.reset()
        self._cluster.verify()
        return not self._task.is_stopped

    def _condition(self, state: ConditionState, message: str) -> CollectorCondition:
        needs = () if state is ConditionState.FAILING else self._list_watch.collector.permissions
        return CollectorCondition(self._list_watch.scope, state, message, needs)

    def _report(self, condition: CollectorCondition) -> None:
        self._task.emit(Reported(self._cluster.clock(), condition))
