"""On a random cluster, the counts that kubelapse computes from pods equal the real controllers'."""

import os
import random
from collections import Counter
from hashlib import sha256

from kubelapse.history.querying import state_at
from kubelapse.history.workloads.why import explain
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.rows import EVERYTHING
from kubelapse.store.reader import Reader
from tests.cluster import objects, pod_statuses
from tests.waiting import wait_for

SEED = int(os.environ.get("SEED") or random.randrange(10**6))
RESOURCES = ("deployments", "statefulsets", "replicasets", "replicationcontrollers")
# The API's name for each of the computed counts.
STATUS_FIELDS = ("replicas", "readyReplicas", "availableReplicas", "updatedReplicas")


def random_spec(chance, resource):
    spec = {"replicas": chance.randint(1, 5), "minReadySeconds": chance.choice((0, 0, 2, 500))}
    if resource == "deployments":
        rolling = {
            "rollingUpdate": {"maxSurge": chance.randint(1, 2), "maxUnavailable": chance.randint(0, 2)}
        }
        return spec | {"strategy": chance.choice((rolling, rolling, {"type": "Recreate"}))}
    if resource == "statefulsets":
        strategy = chance.choice(
            ({"type": "OnDelete"}, {"rollingUpdate": {"partition": chance.randint(0, 2)}})
        )
        return spec | {
            "updateStrategy": strategy,
            "podManagementPolicy": chance.choice(("Parallel", "OrderedReady")),
        }
    return spec


def test_computed_replicas_equal_the_controllers(scene):
    chance, admin, namespace, seen = random.Random(SEED), scene.admin, scene.namespace, Counter()
    workloads = {
        f"w{number}": RESOURCES[number % 2 if number < 16 else 2 + number % 2] for number in range(20)
    }

    def reported():
        found = (admin.get(resource, namespace, name) for name, resource in workloads.items())
        return {
            one["metadata"]["name"]: [one["status"].get(field, 0) for field in STATUS_FIELDS] for one in found
        }

    def computed(reader):
        reader, found = Reader(reader.store, FULL_ACCESS), {}
        for row in state_at(reader, SCALES, EVERYTHING, reader.now):
            explained = explain(reader, row.workload, reader.now)
            found[row.workload.name] = explained.computed and [count or 0 for count in explained.computed]
            seen.update(
                word
                for _, _, pod, *_ in explained.members
                for word in (pod.state, pod.reason, (pod.ready, pod.available, pod.updated))
            )
        return found

    def at_rest():
        before = reported(), admin.items("pods", namespace)
        scene.product.wait_until_recorded(3)
        ours = scene.product.read(computed)
        return (reported(), admin.items("pods", namespace)) == before and (before[0], ours)

    def check():
        theirs, ours = wait_for(at_rest, "the cluster to come to rest", timeout=120)
        assert ours == theirs, f"SEED={SEED}"

    def is_unlucky(pod, one_in):
        return sha256(f"{SEED}{pod['metadata']['name']}".encode()).digest()[0] % one_in == 0

    scene.nodes(3, cpu="1")
    for name, resource in workloads.items():
        requests = {"cpu": "8" if name in ("w0", "w1") else "10m"}
        pod = {"containers": objects.containers("app:1", resources={"requests": requests})}
        objects.add_workload(admin, resource, namespace, name, pod=pod, **random_spec(chance, resource))
    scene.record()
    check()

    # Rollouts that get partway, one of them paused before it begins.
    scene.kubelet.set_failure(
        lambda pod: pod_statuses.EXITED if "app:2" in str(pod["spec"]) and is_unlucky(pod, 2) else None
    )
    admin.patch("deployments", namespace, "w2", {"spec": {"paused": True}})
    for name in list(workloads)[2:]:
        objects.set_image(admin, workloads[name], namespace, name, "app:2")
        admin.scale(workloads[name], namespace, name, chance.randint(2, 6))
    check()

    # Pods that will not go, and pods that the kubelet has evicted.
    bound = [pod["metadata"]["name"] for pod in admin.items("pods", namespace) if pod["spec"].get("nodeName")]
    hung = chance.sample(bound, 12)
    evicted = [name for name in bound if name not in hung and name.count("-") == 2][:3]
    scene.kubelet.set_failure(
        lambda pod: (
            "Hung"
            if pod["metadata"]["name"] in hung
            else pod_statuses.EVICTED
            if pod["metadata"]["name"] in evicted
            else None
        )
    )
    for name in hung:
        admin.delete("pods", namespace, name, gracePeriodSeconds=3600)
    for name in list(workloads)[4:10]:
        objects.set_image(admin, workloads[name], namespace, name, "app:1")
    check()

    wanted = ("pending", "unready", "terminating", "Evicted", (True, True, True), (True, True, False))
    assert [case for case in wanted if not seen[case]] == [], f"SEED={SEED}"
