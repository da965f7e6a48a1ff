"""Keeps a reflector running for each resource that a cluster serves."""

import time
from collections.abc import Callable
from functools import partial
from itertools import islice

from kubelapse.collectors import catalog
from kubelapse.config.settings import Settings
from kubelapse.kube.api import ClusterError, ConnectionProblem
from kubelapse.kube.collector import Collector
from kubelapse.kube.definitions import DEFINITIONS, GET_DEFINITIONS, Definition
from kubelapse.kube.discovery import APIResource, Discovery, discover
from kubelapse.kube.removal import Removal, check_removal
from kubelapse.kube.watching.cluster_connection import ClusterConnection
from kubelapse.kube.watching.namespace_limit import NamespaceLimit
from kubelapse.kube.watching.namespace_patterns import NamespaceMatcher
from kubelapse.kube.watching.namespaces import reflect
from kubelapse.kube.watching.task import Task
from kubelapse.model.conditions import CONNECTION, CollectorCondition, ConditionState, Job, JobKind
from kubelapse.model.pipeline.observations import Dropped, Removed, Reported

_DISCOVERY = Job(JobKind.DISCOVERY)
# How long a resource must stay away when its definition cannot be looked for. Of several API servers,
# one may answer that it is ready and another, which is starting, that the resource is unknown.
_ABSENT_SECONDS = 60


def run_reflectors(cluster: ClusterConnection, settings: Settings, task: Task) -> None:
    """Starts the built-in resources at once, and custom ones as discovery finds them."""
    matcher, limit = NamespaceMatcher(cluster, task), NamespaceLimit(cluster, task)

    def start(collector: Collector) -> Task:
        return task.spawn(collector.resource.plural, partial(reflect, cluster, matcher, limit, collector))

    for collector in catalog.built_in(
        settings.owned_replicasets, cluster.namespaces, settings.selects_namespaces
    ):
        start(collector)
    custom = _CustomReflectors(cluster, task, start)
    condition = CollectorCondition(_DISCOVERY)
    while not task.is_stopped:
        before, condition = condition, CollectorCondition(_DISCOVERY)
        try:
            found = discover(cluster.api)
            cluster.verify()
            custom.start_served(found)
            custom.stop_removed(found)
            custom.check_definitions()
        except ClusterError as error:
            subject = CONNECTION if isinstance(error, ConnectionProblem) else _DISCOVERY
            condition = CollectorCondition(subject, ConditionState.FAILING, str(error))
        cluster.report(task, before, condition)
        # It says so if the patterns match nothing.
        matcher.current()
        if cluster.once:
            task.join_children()
            return
        task.pause(cluster.interval_seconds)


class _CustomReflectors:
    """Everything here is keyed by (group, plural)."""

    def __init__(self, cluster: ClusterConnection, task: Task, start: Callable[[Collector], Task]) -> None:
        self._cluster = cluster
        self._task = task
        self._start = start
        self._running: dict[tuple[str, str], tuple[APIResource, Task]] = {}
        built_in = {collector.resource.group_and_plural for collector in catalog.built_in()}
        # Those that may have objects in the store.
        self._known = {scope.resource.group_and_plural for scope in cluster.recorded} - built_in
        self._absent_since: dict[tuple[str, str], float] = {}
        self._may_get_definitions = False

    def start_served(self, found: Discovery) -> None:
        """Also stops a reflector whose resource is now served in another version, or without /scale."""
        cluster = self._cluster
        wanted = catalog.discovered(cluster.api, found, namespaced_only=bool(cluster.namespaces))
        for key, (resource, _) in list(self._running.items()):
            if (
                key in found.resources
                and resource not in wanted
                and resource.group not in found.failed_groups
            ):
                self._stop(key)
        for resource, collector in wanted.items():
            if (key := (resource.group, resource.plural)) not in self._running:
                self._running[key] = resource, self._start(collector)
                self._known.add(key)

    def check_definitions(self) -> None:
        """A reflector needs its definition only once a scale cannot be read, which is too late to ask."""
        if self._may_get_definitions:
            return
        condition = CollectorCondition(DEFINITIONS)
        for resource in islice((resource for resource, _ in self._running.values() if resource.scalable), 1):
            self._may_get_definitions = not Definition(self._cluster.api, resource).is_refused()
            if not self._may_get_definitions:
                state = ConditionState.NOT_PERMITTED
                condition = CollectorCondition(DEFINITIONS, state, str(DEFINITIONS), (GET_DEFINITIONS,))
        self._task.emit(Reported(self._cluster.clock(), condition))

    def stop_removed(self, found: Discovery) -> None:
        absent = {key for key in self._known - found.resources.keys() if key[0] not in found.failed_groups}
        self._absent_since = {key: self._absent_since.get(key, time.monotonic()) for key in absent}
        for key in filter(self._is_removed, absent):
            self._cluster.verify()
            self._stop(key)
            self._known.remove(key)
            self._task.emit(Removed(self._cluster.clock(), *key))

    def _is_removed(self, key: tuple[str, str]) -> bool:
        removal = check_removal(self._cluster.api, *key)
        # A single pass cannot wait, and would otherwise never record the removal.
        has_lasted = self._cluster.once or time.monotonic() - self._absent_since[key] >= _ABSENT_SECONDS
        return removal is Removal.CERTAIN or (removal is Removal.LIKELY and has_lasted)

    def _stop(self, key: tuple[str, str]) -> None:
        if key in self._running:
            self._running.pop(key)[1].stop()
            self._task.emit(Dropped(self._cluster.clock(), *key))
