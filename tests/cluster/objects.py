"""Manifests with just enough in them."""

from pathlib import Path

import yaml

from tests.cluster.admin import ApiError
from tests.waiting import wait_for

SECRET = "hunter2-in-the-environment"
KINDS = {
    "daemonsets": "DaemonSet",
    "deployments": "Deployment",
    "statefulsets": "StatefulSet",
    "replicasets": "ReplicaSet",
    "replicationcontrollers": "ReplicationController",
}


def add_node(admin, name, labels=None, taints=(), cpu="16", **metadata):
    room = {"cpu": cpu, "memory": "64Gi", "pods": "250"}
    return admin.create(
        "nodes",
        {
            "metadata": {
                "name": name,
                "labels": {"kubernetes.io/hostname": name} | (labels or {}),
                **metadata,
            },
            "spec": {"taints": list(taints)},
            "status": {
                "capacity": room,
                "allocatable": room,
                "nodeInfo": {"kubeletVersion": "v1.33.5"},
                "conditions": [{"type": "Ready", "status": "True"}],
            },
        },
    )


def taint(key, value="", effect="NoSchedule"):
    return {"key": key, "value": value, "effect": effect}


def set_taints(admin, node, *taints):
    admin.patch("nodes", None, node, {"spec": {"taints": list(taints)}})


def set_ready(admin, node, is_ready):
    """As the node lifecycle controller would mark a node that stopped answering."""
    ready = {"status": "True"} if is_ready else {"status": "Unknown", "reason": "NodeStatusUnknown"}
    admin.set_status("nodes", None, node, conditions=[{"type": "Ready"} | ready])
    effects = () if is_ready else ("NoSchedule", "NoExecute")
    set_taints(admin, node, *(taint("node.kubernetes.io/unreachable", effect=effect) for effect in effects))


def add_autoscaler(admin, namespace, name, least, most, kind="Deployment", api_version="apps/v1"):
    target = {"apiVersion": api_version, "kind": kind, "name": name}
    spec = {"scaleTargetRef": target, "minReplicas": least, "maxReplicas": most}
    admin.create(
        "horizontalpodautoscalers", {"metadata": {"name": name, "namespace": namespace}, "spec": spec}
    )


def set_autoscaler_status(admin, namespace, name, replicas, limited, **more):
    conditions = [
        {"type": "AbleToScale", "status": "True", "reason": "ReadyForNewScale"},
        {"type": "ScalingActive", "status": "True", "reason": "ValidMetricFound"},
        {
            "type": "ScalingLimited",
            "status": str(limited),
            "reason": "TooManyReplicas" if limited else "DesiredWithinRange",
        },
    ]
    status = {"currentReplicas": replicas, "desiredReplicas": replicas, "conditions": conditions}
    admin.set_status("horizontalpodautoscalers", namespace, name, **status, **more)


def containers(image, **more):
    return [{"name": "main", "image": image, "env": [{"name": "PASSWORD", "value": SECRET}], **more}]


def add_workload(
    admin, resource, namespace, name, image="app:1", pod=None, labels=None, manager="tests", **spec
):
    own = {"app": name}
    selector = own if resource == "replicationcontrollers" else {"matchLabels": own}
    template = {"metadata": {"labels": own}, "spec": {"containers": containers(image)} | (pod or {})}
    if resource == "statefulsets":
        spec = {"serviceName": name} | spec
    return admin.create(
        resource,
        {
            "metadata": {"name": name, "namespace": namespace, "labels": labels or own},
            "spec": {"selector": selector, "template": template} | spec,
        },
        manager,
    )


def job_spec(name, pod=None, **spec):
    own = {"containers": containers("app:1"), "restartPolicy": "Never"} | (pod or {})
    return {"template": {"metadata": {"labels": {"app": name}}, "spec": own}, "backoffLimit": 0} | spec


def add_job(admin, namespace, name, **spec):
    return admin.create(
        "jobs", {"metadata": {"name": name, "namespace": namespace}, "spec": job_spec(name, **spec)}
    )


def add_cron_job(admin, namespace, name, schedule, job=None, **spec):
    metadata = {"name": name, "namespace": namespace, "labels": {"app": name}}
    spec = {"schedule": schedule, "jobTemplate": {"spec": job_spec(name, **job or {})}} | spec
    return admin.create("cronjobs", {"metadata": metadata, "spec": spec})


def add_pod(admin, namespace, name, node, **metadata):
    metadata = {"name": name, "namespace": namespace, "labels": {"app": name}} | metadata
    return admin.create(
        "pods", {"metadata": metadata, "spec": {"nodeName": node, "containers": containers("app:1")}}
    )


def set_pod_spec(admin, resource, namespace, name, **spec):
    return admin.patch(resource, namespace, name, {"spec": {"template": {"spec": spec}}})


def set_image(admin, resource, namespace, name, image):
    return set_pod_spec(admin, resource, namespace, name, containers=containers(image))


def touch(admin, namespace, name, value):
    """The DaemonSet controller does not recount after a NoSchedule taint until something makes it."""
    admin.patch("daemonsets", namespace, name, {"metadata": {"annotations": {"touched": str(value)}}})


def add_scalable_kind(admin, kind, group, scope="Namespaced", is_scalable=True):
    """Returns the resource's name, once it is served."""
    resource = f"{kind.lower()}s.{group}"
    scale = {
        "specReplicasPath": ".spec.size",
        "statusReplicasPath": ".status.size",
        "labelSelectorPath": ".status.pods",
    }
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
        "subresources": {"status": {}} | ({"scale": scale} if is_scalable else {}),
    }
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    spec = {"group": group, "scope": scope, "names": names, "versions": [version]}
    admin.create("customresourcedefinitions", {"metadata": {"name": resource}, "spec": spec})

    def is_served():
        try:
            return admin.get(resource)
        except ApiError:
            return False

    wait_for(is_served, resource)
    return resource


def add_custom(admin, resource, kind, namespace, name, manager="tests", **spec):
    metadata = {"name": name, "namespace": namespace}
    body = {
        "apiVersion": f"{resource.partition('.')[2]}/v1",
        "kind": kind,
        "metadata": metadata,
        "spec": spec,
    }
    return admin.create(resource, body, manager)


def grant(admin, user, resources, verbs=("get", "list", "watch"), namespace=None):
    """Returns a function that takes the permission away."""
    kind = "Role" if namespace else "ClusterRole"
    rules = [{"apiGroups": ["*"], "resources": list(resources), "verbs": list(verbs)}]
    role = admin.create(
        f"{kind.lower()}s", {"metadata": {"generateName": "test-", "namespace": namespace}, "rules": rules}
    )
    name = role["metadata"]["name"]
    _bind(admin, user, kind, name, namespace)
    return lambda: admin.delete(f"{kind.lower()}bindings", namespace, name)


def grant_bundled_role(admin, user):
    role = yaml.safe_load((Path(__file__).parents[2] / "config" / "rbac.yaml").read_text())
    role["metadata"]["name"] = name = f"kubelapse-{user}"
    admin.create("clusterroles", role)
    _bind(admin, user, "ClusterRole", name, None)


def _bind(admin, user, kind, name, namespace):
    admin.create(
        f"{kind.lower()}bindings",
        {
            "metadata": {"name": name, "namespace": namespace},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name},
            "subjects": [{"kind": "User", "name": user}],
        },
    )
