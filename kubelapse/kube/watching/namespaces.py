"""Collects a resource in all namespaces or, where that is forbidden, in each namespace that allows it."""

import time
from functools import partial

from kubelapse.kube.api import Forbidden
from kubelapse.kube.collector import Collector
from kubelapse.kube.listing import known_namespaces
from kubelapse.kube.watching.cluster_connection import ClusterConnection
from kubelapse.kube.watching.list_watch import ListWatch
from kubelapse.kube.watching.namespace_limit import MOST_NAMESPACES, NamespaceLimit
from kubelapse.kube.watching.namespace_patterns import Matches, NamespaceMatcher, split_patterns
from kubelapse.kube.watching.reflector import Reflector
from kubelapse.kube.watching.task import Task
from kubelapse.model.conditions import CollectorCondition, outside
from kubelapse.model.pipeline.observations import Listed, Reported, WatchEnded
from kubelapse.model.records import ALL_NAMESPACES, Scope

# Asking every namespace again fills the audit log with refusals, so it is done as rarely as it can be
# while a grant still takes effect within a minute.
_SEARCH_SECONDS = 30


def reflect(
    cluster: ClusterConnection,
    matcher: NamespaceMatcher,
    limit: NamespaceLimit,
    collector: Collector,
    task: Task,
) -> None:
    """Runs the reflectors for one resource until the task is stopped."""
    if not collector.namespaced:
        Reflector(cluster, collector, ALL_NAMESPACES, task).run()
        return
    scoped, names = split_patterns(cluster.namespaces)
    for namespace in names:
        task.spawn(namespace, partial(_reflect_in, cluster, collector, namespace))
    if scoped or not names:
        scope = Scope(collector.resource, scoped or ALL_NAMESPACES)
        fallback = _PermittedNamespaces(cluster, matcher, limit, collector, scope, task)
        Reflector(cluster, collector, scope.namespace, task, fallback).run()
    task.join_children()


def _reflect_in(cluster: ClusterConnection, collector: Collector, namespace: str, task: Task) -> None:
    Reflector(cluster, collector, namespace, task).run()


class _PermittedNamespaces:
    """While all namespaces at once are forbidden, runs a reflector in each of the scope's that is not."""

    def __init__(
        self,
        cluster: ClusterConnection,
        matcher: NamespaceMatcher,
        limit: NamespaceLimit,
        collector: Collector,
        scope: Scope,
        task: Task,
    ) -> None:
        self._cluster = cluster
        self._matcher = matcher
        self._limit = limit
        self._collector = collector
        self._scope = scope
        self._task = task
        self._reflectors: dict[str, Task] = {}
        # Those that may have objects in the store.
        self._recorded = set(filter(scope.covers, (recorded.namespace for recorded in cluster.recorded))) - {
            ""
        }
        self._matches = Matches(frozenset(), is_complete=False)
        self._next_search = 0.0

    def on_forbidden(self, refusal: CollectorCondition) -> CollectorCondition:
        if (now := time.monotonic()) >= self._next_search:
            self._search()
            self._next_search = now + _SEARCH_SECONDS
        permitted = tuple(sorted(name for name, task in self._reflectors.items() if not task.is_stopped))
        self._reflectors = {name: self._reflectors[name] for name in permitted}
        if self._matches.is_complete and self._matches.names <= self._reflectors.keys():
            # Nothing is missing, but derivers wait for this scope's answer.
            self._task.emit(Reported(self._cluster.clock(), refusal, is_for_users=False))
            return CollectorCondition(self._scope)
        return refusal._replace(message=outside(refusal.message, permitted), permitted_in=permitted)

    def on_permitted(self) -> None:
        for task in self._reflectors.values():
            task.stop()
        self._reflectors, self._next_search = {}, 0.0
        self._matcher.needed_by.discard(self._scope.resource)
        self._limit.note(self._collector, is_exceeded=False)

    def _search(self) -> None:
        names, is_complete = self._matches = self._find()
        for namespace in self._recorded - names if is_complete else ():
            self._note_gone(namespace)
        for namespace in sorted(names - self._reflectors.keys()):
            if self._task.is_stopped or len(self._reflectors) >= MOST_NAMESPACES:
                break
            if self._permits(namespace):
                self._start(namespace)
        self._limit.note(self._collector, len(names) > len(self._reflectors) >= MOST_NAMESPACES)

    def _find(self) -> Matches:
        cluster = self._cluster
        if self._scope.namespace == ALL_NAMESPACES:
            # A refusal to list them all stays a problem, whichever namespaces there are.
            return Matches(
                frozenset(known_namespaces(cluster.api, cluster.home_namespace)), is_complete=False
            )
        self._matcher.need(self._collector)
        names, is_complete = self._matcher.current()
        return Matches(frozenset(filter(self._scope.covers, names)), is_complete)

    def _note_gone(self, namespace: str) -> None:
        """Kubernetes removes a namespace only after everything in it."""
        cluster, scope = self._cluster, self._scope._replace(namespace=namespace)
        self._recorded.remove(namespace)
        if namespace in self._reflectors:
            self._reflectors.pop(namespace).stop()
        self._task.emit(Listed(cluster.clock(), scope, (), cluster.poll_valid_for))
        self._task.emit(WatchEnded(cluster.clock(), scope))
        self._task.emit(Reported(cluster.clock(), CollectorCondition(scope)))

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
        self._recorded.add(namespace)


class _StopWhenForbidden:
    """For one namespace. The reflector for all namespaces reports the refusal, and will search again."""

    def __init__(self, task: Task) -> None:
        self._task = task

    def on_forbidden(self, refusal: CollectorCondition) -> CollectorCondition:
        self._task.stop()
        return refusal

    def on_permitted(self) -> None:
        pass
