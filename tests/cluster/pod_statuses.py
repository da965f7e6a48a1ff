"""What a kubelet writes when a pod fails.

The shapes and words are those of Kubernetes' pkg/kubelet: status/generate.go, kubelet_pods.go,
prober/prober.go and eviction/helpers.go.
"""

from datetime import UTC, datetime

from tests.cluster.objects import SECRET


def container(state, last=None, name="main", ready=False, image="app:1"):
    return {
        "name": name,
        "image": image,
        "imageID": "",
        "ready": ready,
        "restartCount": 3,
        "state": state,
        "lastState": last or {},
    }


def waiting(reason, message="", **more):
    return container({"waiting": {"reason": reason, "message": message}}, **more)


def crash_loop(reason, code, **more):
    # A container's last words can be anything.
    last = {"terminated": {"reason": reason, "exitCode": code, "message": SECRET}}
    return waiting("CrashLoopBackOff", "back-off 5m0s restarting failed container", last=last, **more)


OUT_OF_MEMORY = {"containerStatuses": [crash_loop("OOMKilled", 137)]}
EXITED = {"containerStatuses": [crash_loop("Error", 3)]}
NO_CONFIG_MAP = {
    "containerStatuses": [waiting("CreateContainerConfigError", 'configmap "settings" not found')]
}
BAD_COMMAND = {"containerStatuses": [waiting("RunContainerError", f'exec: "{SECRET}": not found in $PATH')]}
NO_SUCH_TAG = {
    "containerStatuses": [
        waiting(
            "ErrImagePull", 'failed to resolve reference "storefront:2.0": not found', image="storefront:2.0"
        )
    ]
}
CREATING = {"phase": "Pending", "containerStatuses": [waiting("ContainerCreating")]}
RUNNING_UNREADY = {"containerStatuses": [container({"running": {}})]}
INIT_FAILS = {
    "phase": "Pending",
    "initContainerStatuses": [crash_loop("Error", 1, name="migrate")],
    "containerStatuses": [waiting("PodInitializing")],
}
GATE_CLOSED = {
    "containerStatuses": [container({"running": {}}, ready=True)],
    "conditions": [
        {
            "type": "Ready",
            "status": "False",
            "reason": "ReadinessGatesNotReady",
            "message": 'corresponding condition of pod readiness gate "example.com/lb" does not exist.',
        }
    ],
}
EVICTED = {"phase": "Failed", "reason": "Evicted", "message": "The node was low on resource: memory. "}


def warn(admin, pod, reason, message):
    """Returns the event's name."""
    metadata = pod["metadata"]
    about = {key: metadata[key] for key in ("name", "namespace", "uid")}
    event = {
        "metadata": {"generateName": "warning-", "namespace": metadata["namespace"]},
        "involvedObject": about | {"kind": "Pod", "fieldPath": "spec.containers{main}"},
        "type": "Warning",
        "reason": reason,
        "message": message,
        "lastTimestamp": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
    }
    return admin.create("events", event)["metadata"]["name"]


def ended(code=0, reason=None):
    """Of a pod that is not restarted."""
    exit = {"reason": reason or ("Error" if code else "Completed"), "exitCode": code, "message": SECRET}
    status = container({"terminated": exit}) | {"restartCount": 0}
    return {"phase": "Failed" if code else "Succeeded", "containerStatuses": [status]}
