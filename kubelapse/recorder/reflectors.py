"""Keeps a reflector running for each resource that a cluster serves."""

from functools import partial

from kubelapse.collectors import catalog
from kubelapse.kube.api import ClusterError, ConnectionProblem
from kubelapse.kube.collector import Collector
from kubelapse.kube.discovery import APIResource, discover
from kubelapse.kube.namespaces import reflect
from kubelapse.kube.reflector import ClusterConnection
from kubelapse.kube.task import Task
from kubelapse.model.conditions import CONNECTION, CollectorCondition, ConditionState, Job, JobKind
from kubelapse.model.observations import Discovered, Dropped, Reported

_DISCOVERY = Job(JobKind.DISCOVERY)


def run_reflectors(cluster: ClusterConnection, owned_replicasets: bool, task: Task) -> None:
    """Starts the built-in resources at once, and custom ones as discovery finds them."""

    def start(collector: Collector) -> Task:
        return task.spawn(collector.resource.plural, partial(reflect, cluster, collector))

    for collector in catalog.built_in(owned_replicasets):
        start(collector)
    running: dict[APIResource, Task] = {}
    while not task.is_stopped:
        try:
            found = discover(cluster.api)
            cluster.verify()
        except ClusterError as error:
            subject = CONNECTION if isinstance(error, ConnectionProblem) else _DISCOVERY
            task.emit(
                Reported(cluster.clock(), CollectorCondition(subject, ConditionState.FAILING, str(error)))
            )
        else:
            wanted = catalog.discovered(cluster.api, found, namespaced_only=bool(cluster.namespaces))
            for resource in running.keys() - wanted.keys():
                if resource.group not in found.failed_groups:
                    running.pop(resource).stop()
                    task.emit(Dropped(cluster.clock(), resource.group, resource.plural))
            started = {(resource.group, resource.plural) for resource in running}
            for resource, collector in wanted.items():
                if (resource.group, resource.plural) not in started:
                    running[resource] = start(collector)
            task.emit(Discovered(cluster.clock(), frozenset(found.resources), frozenset(found.failed_groups)))
            task.emit(Reported(cluster.clock(), CollectorCondition(_DISCOVERY)))
        if cluster.once:
            task.join_children()
            return
        task.pause(cluster.interval_seconds)
