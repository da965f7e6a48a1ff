"""Collects a resource in all namespaces or, where that is forbidden, in each namespace that allows it."""

import time
from functools import partial

from kubelapse.base.patterns import is_named
from kubelapse.kube.api import Forbidden
from kubelapse.kube.collector import Collector
from kubelapse.kube.listing import known_namespaces
from kubelapse.kube.watching.cluster_connection import ClusterConnection
from kubelapse.kube.watching.list_watch import ListWatch
from kubelapse.kube.watching.namespace_patterns import NamespaceMatcher
from kubelapse.kube.watching.reflector import Reflector
from kubelapse.kube.watching.task import Task
from kubelapse.model.conditions import CollectorCondition, outside
from kubelapse.model.pipeline.observations import Listed, Reported, WatchEnded
from kubelapse.model.records import ALL_NAMESPACES, Scope

# Asking every namespace again fills the audit log with refusals, so it is done as rarely as it can be
# while a grant still takes effect within a minute.
_SEARCH_SECONDS = 30


def reflect(cluster: ClusterConnection, matcher: NamespaceMatcher, collector: Collector, task: Task) -> None:
    """Runs the reflectors for one resource until the task is stopped."""
    if collector.namespaced and cluster.namespaces:
        _reflect_in_matches(cluster, matcher, collector, task)
    else:
        fallback = _PermittedNamespaces(cluster, collector, task) if collector.namespaced else None
        Reflector(cluster, collector, ALL_NAMESPACES, task, fallback).run()
    task.join_children()


def _reflect_in_matches(
    cluster: ClusterConnection, matcher: NamespaceMatcher, collector: Collector, task: Task
) -> None:
    """Keeps one reflector in each namespace that the setting names, as namespaces come and go."""
    running: dict[str, Task] = {}
    recorded = {scope.namespace for scope in cluster.recorded if scope.namespace}
    known = {namespace for namespace in recorded if is_named(namespace, cluster.namespaces)}
    while not task.is_stopped:
        names, is_complete = matcher.current()
        for namespace in names - running.keys():
            running[namespace] = task.spawn(namespace, partial(_reflect_in, cluster, collector, namespace))
        known |= names
        if is_complete:
            for namespace in known - names:
                if namespace in running:
                    running.pop(namespace).stop()
                _emit_gone(cluster, Scope(collector.resource, namespace), task)
            known &= names
        if cluster.once or not matcher.has_patterns:
            return
        task.pause(matcher.pause_seconds)


def _emit_gone(cluster: ClusterConnection, scope: Scope, task: Task) -> None:
    """Kubernetes removes a namespace only after everything in it."""
    task.emit(Listed(cluster.clock(), scope, (), cluster.poll_valid_for))
    task.emit(WatchEnded(cluster.clock(), scope))
    task.emit(Reported(cluster.clock(), CollectorCondition(scope)))


def _reflect_in(cluster: ClusterConnection, collector: Collector, namespace: str, task: Task) -> None:
    Reflector(cluster, collector, namespace, task).run()


class _PermittedNamespaces:
    """While all namespaces at once are forbidden, runs a reflector in each one that is not."""

    def __init__(self, cluster: ClusterConnection, collector: Collector, task: Task) -> None:
        self._cluster = cluster
        self._collector = collector
        self._task = task
        self._reflectors: dict[str, Task] = {}
        self._next_search = 0.0

    def on_forbidden(self, refusal: CollectorCondition) -> CollectorCondition:
        if time.monotonic() >= self._next_search:
            started = time.monotonic()
            known = known_namespaces(self._cluster.api, self._cluster.home_namespace)
            for namespace in known - self._reflectors.keys():
                if not self._task.is_stopped and self._permits(namespace):
                    self._start(namespace)
            self._next_search = started + _SEARCH_SECONDS
        permitted = tuple(sorted(name for name, task in self._reflectors.items() if not task.is_stopped))
        self._reflectors = {name: self._reflectors[name] for name in permitted}
        return refusal._replace(message=outside(refusal.message, permitted), permitted_in=permitted)

    def on_permitted(self) -> None:
        for task in self._reflectors.values():
            task.stop()
        self._reflectors, self._next_search = {}, 0.0

    def _permits(self, namespace: str) -> bool:
        cluster = self._cluster
        try:
            listed = ListWatch(cluster.api, self._collector, namespace, cluster.clock).list(
                cluster.poll_valid_for
            )
        except Forbidden:
            return False
        cluster.verify()
        # Emitted before the refusal of all namespaces is, so that this one never looks forbidden.
        self._task.emit(listed)
        return True

    def _start(self, namespace: str) -> None:
        def work(task: Task) -> None:
            Reflector(self._cluster, self._collector, namespace, task, _StopWhenForbidden(task)).run()

        self._reflectors[namespace] = self._task.spawn(namespace, work)


class _StopWhenForbidden:
    """For one namespace. The reflector for all namespaces reports the refusal, and will search again."""

    def __init__(self, task: Task) -> None:
        self._task = task

    def on_forbidden(self, refusal: CollectorCondition) -> CollectorCondition:
        self._task.stop()
        return refusal

    def on_permitted(self) -> None:
        pass
