"""The list-and-watch loop that every resource uses."""

import time
from typing import Protocol

from kubelapse.base.patterns import is_pattern
from kubelapse.base.retry import Backoff
from kubelapse.kube import api
from kubelapse.kube.api import ClusterError, ConnectionProblem, Expired, Forbidden, NotFound, ResponseError
from kubelapse.kube.collector import Collector
from kubelapse.kube.watching.cluster_connection import ClusterConnection
from kubelapse.kube.watching.list_watch import ListWatch
from kubelapse.kube.watching.task import Task
from kubelapse.kube.watching.watch import Watch
from kubelapse.model.conditions import CONNECTION, CollectorCondition, ConditionState
from kubelapse.model.pipeline.observations import Reported

_LONGEST_PAUSE_SECONDS = 30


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
        self._list_watch = ListWatch(cluster.api, collector, namespace, cluster.clock, cluster.known)
        self._backoff = Backoff(longest=min(_LONGEST_PAUSE_SECONDS, cluster.interval_seconds))
        self._is_watch_refused = False
        self._broken_watches = 0

    def run(self) -> None:
        while not self._task.is_stopped:
            started = time.monotonic()
            try:
                next_cycle = started + self._cycle()
            except ClusterError as error:
                self._note_failure(error)
                next_cycle = time.monotonic() + self._backoff.next_pause(error.retry_after)
                self._is_watch_refused = False
            if self._cluster.once:
                return
            self._wait_until(next_cycle)

    def _wait_until(self, moment: float) -> None:
        """Returns early if a watch that was refused has been granted."""
        while self._is_watch_refused and moment - time.monotonic() > api.RECHECK_SECONDS:
            self._task.pause(api.RECHECK_SECONDS)
            if self._task.is_stopped or self._may_watch():
                return
        self._task.pause(moment - time.monotonic())

    def _may_watch(self) -> bool:
        try:
            Watch(self._cluster, self._list_watch, self._task).request().close()
        except ClusterError as error:
            # A version that has expired meanwhile is checked only after the permission.
            return isinstance(error, Expired)
        return True

    def _note_failure(self, error: ClusterError) -> None:
        if isinstance(error, ConnectionProblem):
            # An outage is the cluster's one problem, not one for each resource.
            self._report(CollectorCondition(CONNECTION, ConditionState.FAILING, str(error)))
        elif isinstance(error, NotFound) and self._list_watch.collector.is_custom:
            # Discovery deals with a custom resource that is gone.
            return
        elif self._broken_watches != 1:
            # One watch that could not resume is routine.
            self._report(self._condition(ConditionState.FAILING, str(error)))

    def _cycle(self) -> float:
        """Lists, and watches for as long as it can. Returns the seconds from its start to the next cycle."""
        recheck = min(self._cluster.interval_seconds, api.RECHECK_SECONDS)
        try:
            self._poll()
        except ResponseError as error:
            # The list itself fails, so a watch before it is beside the point.
            self._broken_watches, self._is_watch_refused = 0, False
            if not isinstance(error, Forbidden):
                raise
            what = f"{self._list_watch.scope}" + (
                " (their scale subresource)" if "/scale" in str(error) else ""
            )
            refusal = self._condition(ConditionState.NOT_PERMITTED, what)
            self._report(self._fallback.on_forbidden(refusal) if self._fallback else refusal)
            return recheck
        if self._broken_watches < 2 and not self._is_watch_refused:
            self._report(CollectorCondition(self._list_watch.scope))
        if self._cluster.watch and not self._cluster.once:
            try:
                self._watch()
            except Forbidden:
                # A permission was withdrawn. The next poll finds out which.
                return recheck
            except ClusterError as error:
                self._broken_watches += not isinstance(error, ConnectionProblem)
                raise
        return self._cluster.interval_seconds

    def _poll(self, at_version: str = "") -> None:
        listed = self._list_watch.list(self._cluster.poll_valid_for, at_version)
        self._cluster.verify()
        if self._fallback:
            self._fallback.on_permitted()
        self._task.emit(listed)

    def _watch(self) -> None:
        """Returns if the server refuses to watch; raises when a watch breaks and cannot resume."""
        watch, scope = Watch(self._cluster, self._list_watch, self._task), self._list_watch.scope
        try:
            events = watch.request()
        except ResponseError as error:
            if error.status not in (403, 405):
                raise
            self._is_watch_refused = True
            where = " in all namespaces" if is_pattern(scope.namespace) else ""
            message = f"Cannot watch {scope}, so a change between polls can be missed. Grant 'watch'{where}."
            self._report(self._condition(ConditionState.POLLING_ONLY, message))
            return
        if self._is_watch_refused:
            self._is_watch_refused = False
            self._report(CollectorCondition(scope))
        # The resync lists at the watch's own version, so that no event falls between the two.
        watch.follow(events, self._note_held, resync=lambda: self._poll(self._list_watch.version))

    def _note_held(self) -> None:
        if self._broken_watches:
            self._broken_watches = 0
            self._report(CollectorCondition(self._list_watch.scope))
        self._backoff.reset()

    def _condition(self, state: ConditionState, message: str) -> CollectorCondition:
        needs = () if state is ConditionState.FAILING else self._list_watch.collector.permissions
        return CollectorCondition(self._list_watch.scope, state, message, needs)

    def _report(self, condition: CollectorCondition) -> None:
        is_for_users = condition.subject == CONNECTION or not self._list_watch.collector.is_optional
        self._task.emit(Reported(self._cluster.clock(), condition, is_for_users))
