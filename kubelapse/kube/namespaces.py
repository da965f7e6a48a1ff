"""Collects a resource in all namespaces or, where that is forbidden, in each namespace that allows it."""

import time
from collections.abc import Sequence
from functools import partial

from kubelapse.kube.api import Forbidden
from kubelapse.kube.collector import Collector
from kubelapse.kube.list_watch import ListWatch
from kubelapse.kube.listing import namespace_names
from kubelapse.kube.reflector import ClusterConnection, Reflector
from kubelapse.kube.task import Task
from kubelapse.model.conditions import CollectorCondition
from kubelapse.model.records import ALL_NAMESPACES

# Asking every namespace again fills the audit log with refusals, so it is done only every so many polls.
_POLLS_BETWEEN_SEARCHES = 20


def reflect(cluster: ClusterConnection, collector: Collector, task: Task) -> None:
    """Runs the reflectors for one resource until the task is stopped."""
    if collector.namespaced and cluster.namespaces:
        for namespace in cluster.namespaces:
            task.spawn(namespace, partial(_reflect_in, cluster, collector, namespace))
    else:
        fallback = _PermittedNamespaces(cluster, collector, task) if collector.namespaced else None
        Reflector(cluster, collector, ALL_NAMESPACES, task, fallback).run()
    task.join_children()


def outside(refusal: str, permitted_in: Sequence[str]) -> str:
    """Adds the namespaces that are exempt to the words for a refusal."""
    return f"{refusal} outside {', '.join(permitted_in)}" if permitted_in else refusal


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
            known = {self._cluster.home_namespace, *namespace_names(self._cluster.api)}
            for namespace in known - self._reflectors.keys():
                if not self._task.is_stopped and self._permits(namespace):
                    self._start(namespace)
            self._next_search = time.monotonic() + _POLLS_BETWEEN_SEARCHES * self._cluster.interval_seconds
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
