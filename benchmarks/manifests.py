"""Objects as large as real ones, as JSON, for sizes that the test cluster cannot hold."""

import json
import uuid
from itertools import product

TIME = "2026-03-01T00:00:00Z"
_ENVIRONMENT = [
    {"name": f"SETTING_NUMBER_{number}", "value": f"a value of ordinary length {number}"}
    for number in range(20)
]
_MOUNTS = [
    {"name": f"volume-{number}", "mountPath": f"/var/lib/agent/{number}", "readOnly": True}
    for number in range(8)
]
_FIELDS = {
    "f:spec": {
        "f:containers": {
            f'k:{{"name":"{entry["name"]}"}}': {".": {}, "f:name": {}, "f:value": {}}
            for entry in _ENVIRONMENT
        }
    }
}
_MANAGED = [
    {"manager": name, "operation": "Update", "time": TIME, "fieldsV1": _FIELDS}
    for name in ("kube-controller-manager", "kubelet")
]
_CONTAINER = {
    "name": "main",
    "image": "registry.example.com/agent:1.0",
    "env": _ENVIRONMENT,
    "volumeMounts": _MOUNTS,
}
_SPEC = {
    "containers": [_CONTAINER],
    "volumes": [
        {"name": entry["name"], "hostPath": {"path": entry["mountPath"], "type": ""}} for entry in _MOUNTS
    ],
    "tolerations": [
        {"key": f"node.kubernetes.io/{name}", "operator": "Exists"}
        for name in ("not-ready", "unreachable", "disk-pressure")
    ],
}


def compact(value):
    return json.dumps(value, separators=(",", ":")).encode()


def uid(*parts):
    return str(uuid.UUID(int=hash(parts) % 2**61 * 2**64 + parts[-1]))


def node_name(number):
    return f"ip-10-{number // 250}-{number % 250}-7.eu-west-1.compute.internal"


def node(number, is_ready=True):
    labels = {f"example.com/label-{index}": f"value-{number % (index + 2)}" for index in range(20)}
    labels |= {
        "kubernetes.io/hostname": node_name(number),
        "pool": f"pool-{number % 7}",
        "rack": str(number // 5),
    }
    metadata = {"uid": uid(1, number), "name": node_name(number), "resourceVersion": "1", "labels": labels}
    images = [
        {"names": [f"registry.example.com/image-{index}@sha256:{'0' * 64}"], "sizeBytes": 1}
        for index in range(30)
    ]
    taints = [{"key": "upgrade", "value": "pending", "effect": "NoSchedule"}] if number % 120 == 119 else []
    ready = {"status": "True"} if is_ready else {"status": "Unknown", "reason": "NodeStatusUnknown"}
    taints += [{"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}] * (not is_ready)
    status = {"conditions": [{"type": "Ready"} | ready], "images": images}
    return compact({"metadata": metadata, "spec": {"taints": taints}, "status": status})


def daemonset(number, nodes, ready=None, **spec):
    tainted = nodes // 120
    annotations = {"deprecated.daemonset.template.generation": "1"}
    metadata = {
        "uid": uid(2, number),
        "name": f"agent-{number}",
        "namespace": "system",
        "resourceVersion": "1",
        "generation": 1,
    }
    status = dict.fromkeys(
        ("desiredNumberScheduled", "currentNumberScheduled", "updatedNumberScheduled"), nodes - tainted
    )
    status |= dict.fromkeys(("numberReady", "numberAvailable"), nodes - tainted if ready is None else ready)
    status |= {"numberMisscheduled": tainted, "observedGeneration": 1}
    metadata |= {"annotations": annotations, "managedFields": _MANAGED}
    return compact({"metadata": metadata, "spec": {"template": {"spec": _SPEC | spec}}, "status": status})


def _scalable(kind, number, replicas, available, **metadata):
    labels = {"app": f"service-{number}", "team": f"team-{number % 100}"}
    metadata |= {
        "uid": uid(kind, number),
        "namespace": f"team-{number % 100}",
        "resourceVersion": "1",
        "generation": 1,
    }
    uses = [
        {"name": "settings", "configMap": {"name": f"service-{number}"}},
        {"name": "data", "persistentVolumeClaim": {"claimName": f"service-{number}"}},
    ]
    template = {"metadata": {"labels": labels}, "spec": _SPEC | {"volumes": _SPEC["volumes"] + uses}}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    status = dict.fromkeys(("replicas", "updatedReplicas"), replicas) | {"observedGeneration": 1}
    status |= dict.fromkeys(("readyReplicas", "availableReplicas"), available)
    return compact(
        {"metadata": metadata | {"labels": labels, "managedFields": _MANAGED}, "spec": spec, "status": status}
    )


def deployment(number, replicas, available=None):
    return _scalable(
        4, number, replicas, replicas if available is None else available, name=f"service-{number}"
    )


def replicaset(number, replicas):
    name = f"service-{number}"
    owner = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "name": name,
        "uid": uid(4, number),
        "controller": True,
    }
    return _scalable(5, number, replicas, replicas, name=f"{name}-7d9f8c6b5", ownerReferences=[owner])


def _of_service(kind, number, **parts):
    names = {"uid": uid(kind, number), "name": f"service-{number}", "namespace": f"team-{number % 100}"}
    metadata = names | {"resourceVersion": "1", "creationTimestamp": TIME, "managedFields": _MANAGED}
    return compact(parts | {"metadata": metadata | parts.get("metadata", {})})


def config_map(number):
    return _of_service(7, number, data={f"key-{key}": f"value {number} " * 20 for key in range(10)})


def claim(number):
    return _of_service(8, number, spec={"volumeName": f"pvc-{uid(8, number)}"}, status={"phase": "Bound"})


def volume(number):
    zone = {"key": "topology.kubernetes.io/zone", "operator": "In", "values": [f"zone-{number % 3}"]}
    return _of_service(
        9,
        number,
        metadata={"name": f"pvc-{uid(8, number)}", "namespace": ""},
        spec={"nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [zone]}]}}},
        status={"phase": "Bound"},
    )


def cron_job(number):
    spec = {"schedule": "0 0 29 2 *", "jobTemplate": {"spec": {"template": {"spec": _SPEC}}}}
    return _of_service(10, number, spec=spec, status={"lastScheduleTime": TIME, "lastSuccessfulTime": TIME})


def job(number, runs):
    """Each CronJob keeps this many runs."""
    owner, name = number // runs, f"service-{number // runs}"
    reference = {"apiVersion": "batch/v1", "kind": "CronJob", "name": name, "uid": uid(10, owner)}
    metadata = {"name": f"{name}-{number}", "namespace": f"team-{owner % 100}"}
    status = {"conditions": [{"type": "Complete", "status": "True"}], "succeeded": 1, "completionTime": TIME}
    return _of_service(
        11,
        number,
        metadata=metadata | {"ownerReferences": [reference | {"controller": True}]},
        spec={"template": {"spec": _SPEC}},
        status=status,
    )


def _pod_template(is_ready, has_restarted):
    owner = {
        "apiVersion": "apps/v1",
        "kind": "%(kind)s",
        "name": "agent",
        "uid": "%(owner)s",
        "controller": True,
    }
    labels = {"app": "%(app)s", "controller-revision-hash": "7d9f8c6b5", "pod-template-generation": "1"}
    metadata = {
        "uid": "%(uid)s",
        "name": "%(name)s",
        "namespace": "%(namespace)s",
        "resourceVersion": "1",
        "creationTimestamp": TIME,
    }
    metadata |= {"labels": labels, "ownerReferences": [owner], "managedFields": _MANAGED}
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["%(node)s"]}]}
    affinity = {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    }
    types = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    state = {"running": {"startedAt": TIME}} if is_ready else {"waiting": {"reason": "ContainerCreating"}}
    ended = {"exitCode": 137, "reason": "OOMKilled", "startedAt": TIME, "finishedAt": TIME}
    restarts = {"restartCount": 2, "lastState": {"terminated": ended}} if has_restarted else {}
    status = {
        "phase": "Running",
        "conditions": [{"type": name, "status": str(is_ready), "lastTransitionTime": TIME} for name in types],
        "containerStatuses": [
            {"name": "main", "ready": is_ready, "state": state, "imageID": "0" * 100, "volumeMounts": _MOUNTS}
            | restarts
        ],
    }
    return compact(
        {
            "metadata": metadata,
            "spec": _SPEC | {"nodeName": "%(node)s", "affinity": affinity},
            "status": status,
        }
    ).decode()


# One pod in this many has restarted.
_RESTARTED = 10
_PODS = {form: _pod_template(*form) for form in product((False, True), repeat=2)}


def pod(owner, node, turnover, is_ready=True):
    names = {
        "kind": "DaemonSet",
        "namespace": "system",
        "app": "agent",
        "owner": uid(2, owner),
        "uid": uid(3, owner, turnover, node),
        "name": f"agent-{owner}-{turnover:x}{node:04x}",
        "node": node_name(node),
    }
    return (_PODS[is_ready, node % _RESTARTED == 0] % names).encode()


def replica(owner, number, node, turnover, is_ready=True):
    names = {
        "kind": "ReplicaSet",
        "namespace": f"team-{owner % 100}",
        "app": f"service-{owner}",
        "owner": uid(5, owner),
        "uid": uid(6, owner, turnover, number),
        "name": f"service-{owner}-7d9f8c6b5-{turnover:x}{number:04x}",
        "node": node_name(node),
    }
    return (_PODS[is_ready, node % _RESTARTED == 0] % names).encode()


def event(type, body):
    return b'{"type":"%s","object":%s}' % (type.encode(), body)


def page(items, token=""):
    return b'{"metadata":{"resourceVersion":"1","continue":"%s"},"items":[%s]}' % (
        token.encode(),
        b",".join(items),
    )
