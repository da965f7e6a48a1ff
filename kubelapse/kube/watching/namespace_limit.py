"""Limits the namespaces that are watched one by one, since each watch costs a thread and a connection."""

import threading

from kubelapse.base.words import listed
from kubelapse.kube.collector import Collector
from kubelapse.kube.watching.cluster_connection import ClusterConnection
from kubelapse.kube.watching.task import Task
from kubelapse.model.conditions import CollectorCondition, ConditionState, Job, JobKind
from kubelapse.model.pipeline.observations import Reported

MOST_NAMESPACES = 200


def over_the_limit(resources: str) -> str:
    return (
        f"Over {MOST_NAMESPACES} namespaces would each need a watch of their own, so only {MOST_NAMESPACES} "
        f"are observed. Grant 'list' and 'watch' in all namespaces on {resources}, or choose fewer with -n."
    )


class NamespaceLimit:
    """Reports it as one problem, however many resources have reached it."""

    def __init__(self, cluster: ClusterConnection, task: Task) -> None:
        self._cluster = cluster
        self._task = task
        self._lock = threading.Lock()
        self._exceeded: set[str] = set()

    def note(self, collector: Collector, is_exceeded: bool) -> None:
        name = str(collector.resource)
        with self._lock:
            if collector.is_optional or is_exceeded == (name in self._exceeded):
                return
            self._exceeded ^= {name}
            condition = CollectorCondition(Job(JobKind.WATCHING))
            if self._exceeded:
                message = over_the_limit(listed(self._exceeded, 3))
                condition = condition._replace(state=ConditionState.AT_LIMIT, message=message)
            self._task.emit(Reported(self._cluster.clock(), condition))
