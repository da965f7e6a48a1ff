"""Nodes, pods and DaemonSets on a stage, for timelines that would take hours on a real cluster."""

from msgspec.structs import replace

from kubelapse.base.json_text import to_json
from kubelapse.base.times import MINUTE
from kubelapse.collectors.autoscalers import AUTOSCALER_RESOURCE
from kubelapse.collectors.builtin_scales import REPLICASETS
from kubelapse.collectors.certificate_requests import CERTIFICATE_REQUESTS
from kubelapse.collectors.events import WARNINGS
from kubelapse.collectors.nodes import NODE_OBJECTS, NodeFacts
from kubelapse.collectors.pods import POD_OBJECTS, Ending, Origin, Pod, Status
from kubelapse.collectors.replicasets import Link
from kubelapse.collectors.revisions import REVISIONS
from kubelapse.model.causes.causes import Stated
from kubelapse.model.datasets.autoscaler import AutoscalerValues
from kubelapse.model.datasets.node import NodeValues
from kubelapse.model.datasets.scale import ScaleValues
from kubelapse.model.pipeline.observations import Listed, WatchEnded, WatchStarted
from kubelapse.model.records import Record, Resource, Scope
from kubelapse.model.scheduling import Taint
from tests.stage import SCOPE

NODES, POD_SCOPE = Scope(NODE_OBJECTS), Scope(POD_OBJECTS)
DEPLOYMENTS = Scope(Resource("scales", "apps", "Deployment", "deployments"))
STATEFULSETS = Scope(Resource("scales", "apps", "StatefulSet", "statefulsets"))
AUTOSCALERS = Scope(AUTOSCALER_RESOURCE)


def node(name, *taints, ready=True, kubelet_says=None, **labels):
    taints = tuple(Taint(key, "", "NoSchedule") for key in taints)
    values = NodeValues(ready, False, to_json(list(map(str, taints))), None, None, None, to_json(labels))
    return Record(f"uid-{name}", "", name, values, NodeFacts(labels, taints, kubelet_says))


def pod(daemonset, node, failure=None, **more):
    values = _pod(Origin(f"uid-{daemonset}", True), node, failure and Stated(failure), **more)
    return Record(f"uid-{daemonset}-{node}", "ns", f"{daemonset}-{node}", values)


def _pod(origin, node, failure, deadline=None, **more):
    origin = replace(origin, **{name: more.pop(name) for name in ("owner", "images") if name in more})
    status = Status(bool(node), not failure, failure, Ending(deadline=deadline))
    status = replace(status, **{name: more.pop(name) for name in Status.__struct_fields__ if name in more})
    return replace(Pod(origin, node, 0, status, 0), **more)


def with_status(pod, **changes):
    return replace(pod, values=replace(pod.values, status=replace(pod.values.status, **changes)))


def deployment(name, available, wanted=3, namespace="ns", **more):
    values = ScaleValues(
        wanted, wanted, None, available, available, wanted, generation=1, observedGeneration=1
    )
    return Record(f"uid-{name}", namespace, name, values._replace(**more))


def autoscaler(name, target, current=3, namespace="ns"):
    values = AutoscalerValues(
        "apps", "Deployment", target, 1, 9, current, current, "ok", None, None, "[]", "{}"
    )
    return Record(f"uid-autoscaler-{name}", namespace, name, values)


def everything(daemonsets=(), nodes=(), pods=(), deployments=()):
    lists = {Scope(resource): () for resource in (CERTIFICATE_REQUESTS, REVISIONS, WARNINGS)}
    return lists | {NODES: nodes, SCOPE: daemonsets, POD_SCOPE: pods, DEPLOYMENTS: deployments}


def poll_all(stage, valid_for=10 * MINUTE, **records):
    lists = everything(**records).items()
    return stage.apply(*(Listed(stage.clock(), scope, list(listed), valid_for) for scope, listed in lists))


def watch_all(stage, **records):
    return poll_all(stage, **records).apply(*(WatchStarted(stage.clock(), scope) for scope in everything()))


def lose_all(stage):
    return stage.apply(*(WatchEnded(stage.clock(), scope) for scope in (*everything(), Scope(REPLICASETS))))


def run_to(stage, minutes):
    """Lets time pass, with the rules run four times a minute."""
    for offset in range(stage.clock() - stage.start, int(minutes * MINUTE), MINUTE // 4):
        stage.pipeline.pass_time(stage.at(offset).clock())
    return stage.at(int(minutes * MINUTE)).apply()


def replica(workload, name, node, failure=None, **more):
    """A pod of a Deployment. With no node it is pending."""
    cause = (
        Stated(failure)
        if isinstance(failure, str)
        else failure or (None if node else Stated("Unschedulable"))
    )
    origin = Origin(f"uid-set-{workload}", False, images='["app:1"]')
    return Record(f"uid-{name}", "ns", name, _pod(origin, node, cause, **more))


def watch_replicas(stage, deployments, pods, **records):
    """Like `watch_all`, with a ReplicaSet for each Deployment, so that their pods are known."""
    links = [
        Record(f"uid-set-{one.name}", one.namespace, one.name, None, Link(one.uid, "", 0))
        for one in deployments
    ]
    return watch_all(
        stage.watch(*links, scope=Scope(REPLICASETS)), deployments=deployments, pods=pods, **records
    )
