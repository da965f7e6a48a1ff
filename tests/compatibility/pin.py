"""Pins the checked-out commit as a release: `python -m tests.compatibility.pin COMMIT`.

It records an hour of a real API server with every type of incident open, a mute, notifications that wait
for an unreachable pager and a schedule half-way through its second window. Then it saves the outputs.
"""

import json
import lzma
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from tests.cluster import objects
from tests.cluster.control_plane import ControlPlane
from tests.cluster.proxy import Proxy
from tests.compatibility import outputs
from tests.product import Product

NODES = ("crashing", "dead", "fine", "leaving", "tainted")


def owned_by(admin, resource, namespace, name):
    uid = admin.get(resource, namespace, name)["metadata"]["uid"]
    owner = {"apiVersion": "apps/v1", "kind": objects.KINDS[resource], "name": name, "uid": uid}
    return {"namespace": namespace, "ownerReferences": [owner | {"controller": True}]}


def add_pod(admin, daemonset, node, waiting=None):
    labels = {"controller-revision-hash": "1", "pod-template-generation": "1"}
    metadata = {"name": f"{daemonset}-{node}", "labels": labels}
    run_pod(admin, metadata | owned_by(admin, "daemonsets", "system", daemonset), node, waiting)


def run_pod(admin, metadata, node, waiting):
    spec = {"nodeName": node, "containers": objects.containers("app:1")}
    admin.create("pods", {"metadata": metadata, "spec": spec})
    set_waiting(admin, metadata["namespace"], metadata["name"], waiting)


def set_waiting(admin, namespace, name, waiting):
    container = {"name": "main", "image": "app:1", "imageID": "", "restartCount": 0, "ready": not waiting}
    admin.set_status(
        *("pods", namespace, name),
        conditions=[{"type": "Ready", "status": str(not waiting)}],
        containerStatuses=[container | {"state": {"waiting": {"reason": waiting}} if waiting else {}}],
    )


def add_deployment(admin, name):
    """With the ReplicaSet and the pods that its controllers would make."""
    spec = objects.add_workload(admin, "deployments", "shop", name, replicas=3)["spec"]
    metadata = {"name": name} | owned_by(admin, "deployments", "shop", name)
    admin.create("replicasets", {"metadata": metadata, "spec": spec})
    for number in range(3):
        metadata = {"name": f"{name}-{number}"} | owned_by(admin, "replicasets", "shop", name)
        run_pod(admin, metadata, "fine", None)


def set_counters(admin, daemonset, desired, ready, generation=1):
    admin.set_status(
        *("daemonsets", "system", daemonset),
        **dict.fromkeys(("desiredNumberScheduled", "currentNumberScheduled"), desired),
        **dict.fromkeys(("numberReady", "numberAvailable"), ready),
        updatedNumberScheduled=desired,
        numberUnavailable=desired - ready,
        observedGeneration=generation,
    )


def set_replicas(admin, name, ready, updated=3, generation=1):
    counts = {"replicas": 3, "readyReplicas": ready, "availableReplicas": ready, "updatedReplicas": updated}
    admin.set_status("deployments", "shop", name, **counts, observedGeneration=generation)
    for number in range(3):
        set_waiting(
            admin, "shop", f"{name}-{number}", "CreateContainerConfigError" if number >= ready else None
        )


def build(plane):
    admin = plane.admin
    for namespace in ("system", "shop"):
        plane.new_namespace(namespace)
    for name in NODES:
        objects.add_node(admin, name, {"pool": name}, finalizers=["example.com/hold"])
    objects.add_workload(admin, "daemonsets", "system", "logs")
    for name in ("typo", "stale"):
        objects.add_workload(admin, "daemonsets", "system", name, pod={"nodeSelector": {"pool": "fine"}})
        add_pod(admin, name, "fine")
        set_counters(admin, name, 1, 1)
    for node in NODES:
        add_pod(admin, "logs", node, "ImagePullBackOff" if node == "crashing" else None)
    set_counters(admin, "logs", 5, 4)
    for name in ("web", "api", "cart", "fought"):
        add_deployment(admin, name)
        set_replicas(admin, name, 1 if name == "cart" else 3)
    pools = objects.add_scalable_kind(admin, "Pool", "example.com")
    objects.add_custom(admin, pools, "Pool", "shop", "workers", size=4)
    admin.set_status(pools, "shop", "workers", size=2)
    for name in ("web", "api"):
        objects.add_autoscaler(admin, "shop", name, 1, 3)


def break_things(admin):
    objects.set_ready(admin, "dead", False)
    objects.set_taints(admin, "tainted", objects.taint("upgrade", "pending"))
    admin.delete("nodes", None, "leaving")
    objects.set_pod_spec(admin, "daemonsets", "system", "typo", nodeSelector={"pool": "fien"})
    admin.delete("pods", "system", "typo-fine", gracePeriodSeconds=0)
    set_counters(admin, "typo", 0, 0, generation=2)
    set_counters(admin, "stale", 2, 2)
    set_replicas(admin, "web", 0)
    objects.set_image(admin, "deployments", "shop", "api", "app:2")
    set_replicas(admin, "api", 2, updated=1, generation=2)
    objects.set_autoscaler_status(admin, "shop", "web", 3, limited=True)
    unable = {"type": "AbleToScale", "status": "False", "reason": "FailedGetScale", "message": "no scale"}
    admin.set_status("horizontalpodautoscalers", "shop", "api", conditions=[unable])


def record(plane, product, release):
    admin, responses, user = plane.admin, {}, plane.new_user()

    def keep(request):
        response = request.upstream()
        answer = responses[urlsplit(request.path).path] = (response.json(), response.status)
        return request.reply(*answer)

    # Events are left out, so that the store holds a missing permission too.
    readable = "namespaces nodes pods daemonsets controllerrevisions deployments statefulsets replicasets "
    readable += "replicationcontrollers horizontalpodautoscalers certificatesigningrequests pools pools/scale"
    objects.grant(admin, user, [*readable.split(), "customresourcedefinitions"])
    build(plane)
    outputs.configure(product)
    with Proxy(type(admin)(plane.server, plane.tokens[user], plane.authority)) as proxy:
        proxy.intercept = keep
        outputs.use_proxy(product, proxy)
        for minute in range(0, outputs.LAST_POLL + 1, 10):
            if minute == 10:
                break_things(admin)
            if minute == 20:
                set_replicas(admin, "cart", 3)
            turn = minute // 10 % 2
            scaled = admin.patch(
                "deployments", "shop", "fought", {"spec": {"replicas": 3 - turn}}, f"writer-{turn}"
            )
            set_replicas(admin, "fought", 3, generation=scaled["metadata"]["generation"])
            outputs.set_clock(product, minute)
            product.run("collect", "--once")
    product.run("mute", "--node", "tainted", "--for", "3h", "--reason", "upgrade")
    product.run("backup", "copy.db")
    (release / "history.db.xz").write_bytes(lzma.compress((product.home / "copy.db").read_bytes()))
    (release / "cluster.json.xz").write_bytes(lzma.compress(json.dumps(responses).encode()))


@contextmanager
def new_product():
    with tempfile.TemporaryDirectory() as home, closing(Product(Path(home), is_forked=True)) as product:
        yield product


def pin(release):
    release.mkdir(parents=True)
    with new_product() as product, ControlPlane(product.home) as plane:
        record(plane, product, release)
    for ask in (outputs.answers, lambda product: outputs.continuation(product, release)):
        with new_product() as product:
            outputs.restore(product, release)
            for name, text in ask(product).items():
                (release / name).write_bytes(text.encode())


if __name__ == "__main__":
    pin(outputs.RELEASES / sys.argv[1])
