"""Turns the `namespaces` setting, which may hold shell patterns, into names."""

import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

from kubelapse.base.patterns import is_named, is_pattern
from kubelapse.kube import api
from kubelapse.kube.api import Api, ClusterError, ConnectionProblem, Forbidden
from kubelapse.kube.collector import Collector
from kubelapse.kube.listing import namespace_names
from kubelapse.kube.watching.cluster_connection import ClusterConnection
from kubelapse.kube.watching.task import Task
from kubelapse.model.conditions import CONNECTION, CollectorCondition, ConditionState, PolicyRule
from kubelapse.model.records import Resource, Scope, covers, matching

NAMESPACES = Scope(Resource("namespaces", "", "Namespace", "namespaces"))
LIST_NAMESPACES = PolicyRule("", ("namespaces",), ("list",))


class Matches(NamedTuple):
    names: frozenset[str]
    # False if namespaces could not be listed, so that there may be more.
    is_complete: bool


def split_patterns(wanted: Sequence[str]) -> tuple[str, list[str]]:
    """The setting as scopes' namespaces: one for all its patterns, or "", and each name that none matches."""
    scoped = matching(set(filter(is_pattern, wanted)))
    names = {name for name in wanted if not (is_pattern(name) or (scoped and covers(scoped, name)))}
    return scoped, sorted(names)


def match_namespaces(api: Api, wanted: Sequence[str], home: str) -> Matches:
    """The exact names, and those that a pattern matches. `home` is the context's namespace."""
    exact = frozenset(name for name in wanted if not is_pattern(name))
    try:
        known, is_complete = namespace_names(api) if any(map(is_pattern, wanted)) else [], True
    except Forbidden:
        known, is_complete = [home], False
    return Matches(exact.union(name for name in known if is_named(name, wanted)), is_complete)


def no_match(patterns: Sequence[str]) -> str:
    return f"No namespace matches {', '.join(patterns)}. Check -n and the setting 'namespaces'."


class NamespaceMatcher:
    """Lists the namespaces for all of a cluster's resources, and reports when it cannot."""

    def __init__(self, cluster: ClusterConnection, task: Task) -> None:
        self._cluster = cluster
        self._task = task
        self._lock = threading.Lock()
        self._matches = Matches(frozenset(name for name in cluster.namespaces if not is_pattern(name)), False)
        self._fresh_until = 0.0
        self._condition = CollectorCondition(NAMESPACES)
        # The resources that are watched one namespace at a time, and so need the names.
        self.needed_by: set[Resource] = set()
        self._fresh_seconds = min(cluster.interval_seconds, api.RECHECK_SECONDS) / 2

    def current(self) -> Matches:
        with self._lock:
            if any(map(is_pattern, self._cluster.namespaces)) and time.monotonic() >= self._fresh_until:
                before, self._condition = self._condition, self._refresh()
                self._cluster.report(self._task, before, self._condition)
                self._fresh_until = time.monotonic() + self._fresh_seconds
            return self._matches

    def need(self, collector: Collector) -> None:
        with self._lock:
            if not collector.is_optional:
                # The first to need them must hear of a refusal at once.
                self._fresh_until = self._fresh_until if self.needed_by else 0
                self.needed_by.add(collector.resource)

    def _refresh(self) -> CollectorCondition:
        cluster = self._cluster
        try:
            matches = match_namespaces(cluster.api, cluster.namespaces, cluster.home_namespace)
            cluster.verify()
        except ClusterError as error:
            subject = CONNECTION if isinstance(error, ConnectionProblem) else NAMESPACES
            return CollectorCondition(subject, ConditionState.FAILING, str(error))
        self._matches = matches
        patterns = ", ".join(filter(is_pattern, cluster.namespaces))
        if not matches.is_complete and self.needed_by:
            message = f"namespaces (needed to find those that match {patterns})"
            return CollectorCondition(NAMESPACES, ConditionState.NOT_PERMITTED, message, (LIST_NAMESPACES,))
        if matches.is_complete and not matches.names:
            return CollectorCondition(NAMESPACES, ConditionState.FAILING, no_match(cluster.namespaces))
        return CollectorCondition(NAMESPACES)
