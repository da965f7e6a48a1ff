"""The workloads that run side by side on the real node."""

from functools import partial

from kubelapse.base.times import MINUTE
from tests.cluster import objects
from tests.kubelet.guest_disks import IMAGE
from tests.waiting import wait_for

NAMESPACE = "real"
# Long enough for the longest back-off, and for every default hold.
DURATION = 17 * MINUTE
# Nothing listens there, on the guest's own loopback.
MISSING_IMAGE = "127.0.0.1:5000/app:2"


def _shell(script):
    return {"command": ["/bin/busybox", "sh", "-c", script]}


_FOREVER = "exec sleep 1d"
CONTAINERS = {
    "no-command": _shell(_FOREVER),
    "no-image": _shell(_FOREVER),
    "healthy": _shell(_FOREVER),
    # /dev/shm belongs to the pod, and outlives its containers.
    "crashes-once": _shell(f"[ -e /dev/shm/ran ] && {_FOREVER}; touch /dev/shm/ran; sleep 5; exit 1"),
    "crashes": _shell("sleep 5; exit 1"),
    "agent": _shell("sleep 45; exit 2"),
    "warms-up": _shell("sleep 12; httpd -p 8081; sleep 18; exit 3")
    | {"readinessProbe": {"tcpSocket": {"port": 8081}}},
    "hangs": _shell(_FOREVER)
    | {"livenessProbe": {"tcpSocket": {"port": 8080}, "initialDelaySeconds": 20, "periodSeconds": 2}},
    "leaks": _shell("""sleep 3; exec awk 'BEGIN { text = "x"; while (1) text = text text }'""")
    | {"resources": {"limits": {"memory": "32Mi"}}},
}
DAEMONSETS = ("agent",)
# These work at first, until this change to their container.
BREAKING_CHANGES = {"no-command": {"command": ["/bin/absent"]}, "no-image": {"image": MISSING_IMAGE}}


def create(admin):
    for name, container in CONTAINERS.items():
        pod = {
            "containers": objects.containers(IMAGE, **container),
            "hostNetwork": True,
            "terminationGracePeriodSeconds": 2,
        }
        if name in DAEMONSETS:
            objects.add_workload(admin, "daemonsets", NAMESPACE, name, pod=pod)
        else:
            strategy = {"type": "Recreate"}
            objects.add_workload(
                admin, "deployments", NAMESPACE, name, pod=pod, replicas=1, strategy=strategy
            )
        # One at a time, or the emulated processor falls seconds behind.
        wait_for(partial(_has_started, admin, name), f"{name} to start", timeout=180)


def _has_started(admin, name):
    pods = admin.items("pods", NAMESPACE)
    return any(
        pod["metadata"]["labels"]["app"] == name and pod["status"]["phase"] == "Running" for pod in pods
    )


def break_templates(admin):
    for name, change in BREAKING_CHANGES.items():
        [container] = objects.containers(IMAGE, **CONTAINERS[name])
        objects.set_pod_spec(admin, "deployments", NAMESPACE, name, containers=[container | change])
