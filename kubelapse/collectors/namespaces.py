"""Follows a resource everywhere or, where that is forbidden, in each namespace that allows it."""

import time
from collections.abc import Callable
from functools import partial

from kubelapse.collectors.api import Forbidden
from kubelapse.collectors.collector import Collector
from kubelapse.collectors.feed import Feed
from kubelapse.collectors.follower import Follower, Link
from kubelapse.collectors.listing import namespace_names
from kubelapse.collectors.task import Task
from kubelapse.model.observations import ALL_NAMESPACES, Trouble
from kubelapse.model.rbac import with_exceptions

# Asking every namespace again fills the audit log with refusals, so it is done only every so many polls.
_POLLS_BETWEEN_SEARCHES = 20

NewCollector = Callable[[], Collector]


def follow(link: Link, new_collector: NewCollector, home: str, task: Task) -> None:
    """`home` is the context's namespace: the only one we know of if we may not list them."""
    collector = new_collector()
    if collector.served.namespaced and link.settings.namespaces:
        for namespace in link.settings.namespaces:
            task.spawn(namespace, partial(_follow_in, link, new_collector(), namespace))
    else:
        fallback = (
            _PermittedNamespaces(link, new_collector, home, task) if collector.served.namespaced else None
        )
        Follower(link, collector, ALL_NAMESPACES, task, fallback).run()
    task.join_children()


def _follow_in(link: Link, collector: Collector, namespace: str, task: Task) -> None:
    Follower(link, collector, namespace, task).run()


class _PermittedNamespaces:
    def __init__(self, link: Link, new_collector: NewCollector, home: str, task: Task) -> None:
        self._link = link
        self._new_collector = new_collector
        self._home = home
        self._task = task
        self._followers: dict[str, Task] = {}
        self._next_search = 0.0

    def engage(self, trouble: Trouble) -> Trouble:
        if time.monotonic() >= self._next_search:
            for namespace in {self._home, *namespace_names(self._link.api)} - self._followers.keys():
                if not self._task.is_stopped and self._permits(namespace):
                    self._start(namespace)
            self._next_search = time.monotonic() + _POLLS_BETWEEN_SEARCHES * self._link.interval_seconds
        followed = sorted(name for name, task in self._followers.items() if not task.is_stopped)
        self._followers = {name: self._followers[name] for name in followed}
        return trouble._replace(message=with_exceptions(trouble.message, followed))

    def disengage(self) -> None:
        for task in self._followers.values():
            task.stop()
        self._followers, self._next_search = {}, 0.0

    def _permits(self, namespace: str) -> bool:
        feed = Feed(self._link.api, self._new_collector(), namespace, self._task.emit, self._link.clock)
        try:
            listed = feed.list(2 * self._link.settings.interval)
        except Forbidden:
            return False
        self._link.verify()
        # Told before the refusal of all namespaces is, so that this one never looks forbidden.
        self._task.emit(listed)
        return True

    def _start(self, namespace: str) -> None:
        def work(task: Task) -> None:
            Follower(self._link, self._new_collector(), namespace, task, _GiveUp(task)).run()

        self._followers[namespace] = self._task.spawn(namespace, work)


class _GiveUp:
    """The follower for all namespaces already reports what is forbidden, and will search again."""

    def __init__(self, task: Task) -> None:
        self._task = task

    def engage(self, trouble: Trouble) -> None:
        self._task.stop()

    def disengage(self) -> None:
        pass
