"""Random DaemonSets on random nodes: our counters must equal the real controller's."""

import os
import random
import time
from collections import Counter

from kubelapse.history.rows.row_history import RowHistory
from kubelapse.model.datasets.placement import COUNTERS, COVERAGE, PLACEMENTS, PlacementState
from tests.cluster import objects
from tests.waiting import wait_for

SEED = int(os.environ.get("SEED", "1"))
NODES, DAEMONSETS = 50, 40
LABELS = {"zone": ["a", "b", "c"], "disk": ["ssd", "hdd", ""], "cores": ["2", "8", "64", "many"]}
TAINT_KEYS = [
    "gpu",
    "team",
    *(f"node.kubernetes.io/{name}" for name in ("unreachable", "unschedulable", "network-unavailable")),
]
EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"]

chance = random.Random()


def some(make, *counts):
    return [make() for _ in range(chance.choice(counts))]


def random_labels():
    return {key: chance.choice([*values, None]) for key, values in LABELS.items()}


def random_taints():
    pairs = set(some(lambda: (chance.choice(TAINT_KEYS), chance.choice(EFFECTS)), 0, 0, 1, 1, 2))
    return [objects.taint(key, chance.choice(["", "x", "y"]), effect) for key, effect in sorted(pairs)]


def random_toleration():
    key, effect = chance.choice([*TAINT_KEYS, ""]), chance.choice([*EFFECTS, "", ""])
    operator = chance.choice(["Exists", "Equal", ""]) if key else "Exists"
    value = "" if operator == "Exists" else chance.choice(["", "x", "y"])
    return {"key": key, "operator": operator, "value": value, "effect": effect}


def random_expression():
    key = chance.choice(list(LABELS))
    operator = chance.choice(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"])
    if operator in ("Gt", "Lt"):
        return {"key": "cores", "operator": operator, "values": [chance.choice(["2", "8", "9"])]}
    return {
        "key": key,
        "operator": operator,
        "values": chance.sample(LABELS[key], 2) if "In" in operator else [],
    }


def random_term():
    def field():
        operator = chance.choice(["In", "NotIn", "NotIn"])
        return {"key": "metadata.name", "operator": operator, "values": [f"node-{chance.randrange(NODES)}"]}

    return {
        "matchExpressions": some(random_expression, 0, 1, 2, 2, 3),
        "matchFields": some(field, 0, 0, 0, 1),
    }


def random_pod():
    pod = {"tolerations": some(random_toleration, 0, 1, 2), "hostNetwork": chance.random() < 0.3}
    if chance.random() < 0.6:
        key = chance.choice(list(LABELS))
        pod["nodeSelector"] = {key: chance.choice(LABELS[key])}
    if chance.random() < 0.7:
        required = {"nodeSelectorTerms": some(random_term, 1, 1, 2)}
        pod["affinity"] = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
    if chance.random() < 0.05:
        pod["nodeName"] = f"node-{chance.randrange(NODES)}"
    return pod


def add_random_node(admin, name):
    labels = {key: value for key, value in random_labels().items() if value is not None}
    objects.add_node(admin, name, labels, random_taints(), cpu=chance.choice(["100"] * 9 + ["0"]))


class Comparison:
    def __init__(self, scene):
        self.scene = scene
        self.seen = Counter()

    def snapshot(self):
        admin, namespace = self.scene.admin, self.scene.namespace
        reported = {
            daemonset["metadata"]["name"]: [daemonset["status"].get(name, 0) for name in COUNTERS]
            for daemonset in admin.items("daemonsets", namespace)
        }
        return reported, [pod["metadata"]["resourceVersion"] for pod in admin.items("pods", namespace)]

    def state(self, dataset):
        return self.scene.product.read(lambda reader: RowHistory(reader, dataset).state_at(reader.now))

    def at_rest(self):
        """The reported and computed counters, if nothing moved while the controller was made to recount."""
        before = self.snapshot()
        for name in before[0]:
            objects.touch(self.scene.admin, self.scene.namespace, name, time.time())
        self.scene.product.wait_until_recorded(1)
        computed = {
            row.workload.name: row.values and list(row.values[: len(COUNTERS)])
            for row in self.state(COVERAGE)
        }
        placements = [row.values for row in self.state(PLACEMENTS)]
        return self.snapshot() == before and (before[0], computed, placements)

    def check(self):
        # A controller that is merely slow to recount gets two more tries.
        for _ in range(3):
            reported, computed, placements = wait_for(
                self.at_rest, "the cluster to come to rest", timeout=120
            )
            if computed == reported:
                break
        assert computed == reported, f"SEED={SEED}"
        assert len(placements) >= 2000
        for row in placements:
            self.seen.update([row.state, row.reason, (row.state, row.available, row.updated)])


def test_computed_counters_equal_the_controllers(scene):
    chance.seed(SEED)
    admin, namespace, comparison = scene.admin, scene.namespace, Comparison(scene)
    names = [f"ds-{number}" for number in range(DAEMONSETS)]
    surging, slow = names[:8], names[8:12]
    for number in range(NODES):
        add_random_node(admin, f"node-{number}")
    for name in names:
        containers = objects.containers("app:1", resources={"requests": {"cpu": "10m"}})
        update = {"maxUnavailable": 0, "maxSurge": 3} if name in surging else {"maxUnavailable": 4}
        pod = random_pod() | {"containers": containers}
        min_ready = 3600 if name in slow[:2] else 2 if name in slow else 0
        scene.daemonsets(name, pod=pod, updateStrategy={"rollingUpdate": update}, minReadySeconds=min_ready)
    scene.record()
    comparison.check()

    for number in chance.sample(range(NODES), 20):
        change = {"metadata": {"labels": random_labels()}, "spec": {"taints": random_taints()}}
        admin.patch("nodes", None, f"node-{number}", change)
    for number in range(2):
        admin.delete("nodes", None, f"node-{number}")
        add_random_node(admin, f"late-{number}")
    comparison.check()

    # Rollouts that get partway: the new image works on some nodes only.
    def broken(pod):
        is_new = pod["spec"]["containers"][0]["image"] == "app:2"
        return "CrashLoopBackOff" if is_new and pod["spec"]["nodeName"][-1] in "02468" else None

    scene.kubelet.set_failure(broken)
    for name in names[:20]:
        objects.set_pod_spec(
            admin, "daemonsets", namespace, name, containers=[containers[0] | {"image": "app:2"}]
        )
    comparison.check()

    for name in names[:20]:
        objects.set_pod_spec(admin, "daemonsets", namespace, name, containers=containers)
    comparison.check()

    ready = {
        row.values.pod for row in comparison.state(PLACEMENTS) if row.values.state == PlacementState.READY
    }
    running = [pod for pod in admin.items("pods", namespace) if pod["metadata"]["name"] in ready]
    running.sort(key=lambda pod: (pod["metadata"]["labels"]["app"], pod["spec"]["nodeName"]))
    chosen = [pod["metadata"]["name"] for pod in chance.sample(running, 12)]
    terminating, finished = chosen[:6], chosen[6:]
    # Under maxSurge the controller would replace a failing pod without a pause, and never rest.
    others = (pod for pod in running if pod["metadata"]["labels"]["app"] not in surging)
    failing = next(pod for pod in others if pod["metadata"]["name"] not in chosen)
    spot = (failing["metadata"]["labels"]["app"], failing["spec"]["nodeName"])

    def dying(pod):
        if pod["metadata"]["name"] in terminating:
            return "Hung"
        is_at_spot = (pod["metadata"]["labels"]["app"], pod["spec"]["nodeName"]) == spot
        return "Failed" if is_at_spot or pod["metadata"]["name"] in finished else None

    for name in finished:
        admin.patch("pods", namespace, name, {"metadata": {"finalizers": ["example.com/hold"]}})
    scene.kubelet.set_failure(dying)
    for name in terminating:
        admin.delete("pods", namespace, name)
    comparison.check()

    expected = [
        *PlacementState,
        "NodeSelector",
        "NodeAffinity",
        "UntoleratedTaint",
        "Surging",
        "Terminating",
        "Error",
    ]
    expected += [("ready", False, True), ("ready", True, False), ("unready", False, True)]
    assert [case for case in expected if not comparison.seen[case] and case != PlacementState.MISSING] == []
