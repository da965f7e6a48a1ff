"""The timeline, the audit and the requests, on the real controllers."""

from kubernetes.utils import parse_quantity

from kubelapse.history.page_url import stamp
from tests.cluster import objects
from tests.explaining.conftest import Scene
from tests.waiting import wait_for


def test_a_rollout_a_scaling_and_a_node_that_came_and_went(live, product):
    scene, admin, namespace = Scene(live, product), live.admin, live.namespace
    scene.nodes(2, labels={"os": "linux"})
    scene.daemonsets("agent", ready=2, pod={"nodeSelector": {"os": "linux"}})
    scene.deployments("web")
    scene.wait_for_status("web", "deployments", availableReplicas=2)
    scene.record()
    product.wait_until_recorded(1)
    since = ("--since", stamp(product.clock()))

    objects.add_node(admin, "joined", {"os": "linux"})
    objects.add_node(admin, "windows", {"os": "windows"})
    product.wait_for_row("placements", node="joined", state="ready")
    product.wait_for_row("placements", node="windows", state="excluded")
    admin.delete("nodes", "", "windows")
    product.wait_for_row("nodes", name="windows", event="deleted")
    objects.set_image(admin, "deployments", namespace, "web", "app:2")
    product.wait_for_row("rollouts", outcome="complete")
    admin.patch("deployments", namespace, "web", {"spec": {"replicas": 3}}, manager="kubectl")
    scene.wait_for_status("web", "deployments", availableReplicas=3)
    product.wait_until_recorded(1)

    lines = product.json("timeline", f"{namespace}/web", *since)
    said = [line["text"] for line in lines if line["type"] in ("rollout", "scaling")]
    assert [text.partition(" after")[0] for text in said] == [
        "a rollout began: image app:1 to app:2, by tests",
        "the rollout finished",
        "scaled from 2 to 3 by kubectl",
    ]
    audit = product.json("audit", f"{namespace}/agent", *since)
    assert {gap["node"]: gap["reason"] for gap in audit["gaps"]}["windows"] == "NodeSelector"
    assert (audit["nodes"], audit["newNodeWaits"]["count"], audit["nodeMinutes"]["unobserved"]) == (4, 1, 0)
    assert product.json("audit", "agent", *since, "--nodes", "os=linux", "--grace", "5m")["everywhere"]


def test_requests_are_those_that_a_quota_charges_for_the_pod(live, product):
    def container(name, more=None, **resources):
        return {"name": name, "image": "app:1", "resources": resources} | (more or {})

    pods = {
        "summed": {
            "containers": [
                container("a", requests={"cpu": 0.25, "memory": "1.5Gi"}),
                container("b", limits={"cpu": "2", "memory": "1e6"}),
            ]
        },
        "starting": {
            "initContainers": [
                container("proxy", {"restartPolicy": "Always"}, requests={"cpu": "100m", "memory": "64M"}),
                container("setup", requests={"cpu": "1"}),
            ],
            "containers": [container("a", requests={"cpu": "200m", "memory": "1Mi"})],
        },
        "none": {},
    }
    for name, pod in pods.items():
        namespace = live.new_namespace(f"{live.namespace}-{name}")
        objects.add_workload(live.admin, "deployments", namespace, name, pod=pod, replicas=1)
        path = f"/api/v1/namespaces/{namespace}/resourcequotas"
        wait_for(lambda namespace=namespace: live.admin.items("pods", namespace))
        live.admin.request(
            "POST", path, {"metadata": {"name": "q"}, "spec": {"hard": {"cpu": "9", "memory": "9Gi"}}}
        )
        used = wait_for(lambda path=path: live.admin.request("GET", f"{path}/q")["status"].get("used"))
        product.run("collect", "--once", "-n", namespace)

        [row] = product.rows("scales", name=name, event="added")

        assert (int(row["cpuRequest"]), int(row["memoryRequest"])) == (
            parse_quantity(used["cpu"]) * 1000,
            parse_quantity(used["memory"]),
        )
