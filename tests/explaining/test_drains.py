"""What holds a node that is drained or removed, with the real eviction API."""

import pytest

from tests.cluster import objects
from tests.cluster.admin import ApiError, path_of
from tests.waiting import wait_for


def add_budget(scene, name, app, allowed):
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": app}}}
    metadata = {"name": name, "namespace": scene.namespace}
    scene.admin.create("poddisruptionbudgets", {"metadata": metadata, "spec": spec})
    counts = {"currentHealthy": 1 + allowed, "desiredHealthy": 1, "expectedPods": 1 + allowed}
    scene.admin.set_status(
        "poddisruptionbudgets",
        scene.namespace,
        name,
        disruptionsAllowed=allowed,
        observedGeneration=1,
        **counts,
    )


def on(scene, node, *names):
    scene.deployments(*names, replicas=1, pod={"nodeSelector": {"kubernetes.io/hostname": node}})
    for name in names:
        scene.wait_for_status(name, "deployments", availableReplicas=1)


def evict(scene, app):
    name = scene.pods(app)[0]["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    scene.admin.request("POST", path_of("pods", scene.namespace, f"{name}/eviction"), eviction)


def record(scene):
    scene.record(ignore={"types": ["replicas_short", "stuck_rollout"]})


def test_kubectl_drain_that_a_budget_holds_is_stuck_and_a_mere_cordon_is_not(scene):
    drained, shared, alone = scene.nodes(3)
    on(scene, drained, "vault", "web")
    on(scene, shared, "ledger", "api")
    on(scene, alone, "database")
    for app in ("vault", "ledger", "database"):
        add_budget(scene, app, app, allowed=0)
    record(scene)

    for node in (drained, shared, alone):
        scene.admin.patch("nodes", None, node, {"spec": {"unschedulable": True}})
    evict(scene, "web")
    with pytest.raises(ApiError, match="429"):
        evict(scene, "vault")

    scene.product.wait_for_incident(type="stuck_drain")
    scene.outlast_the_holds()
    [incident] = scene.product.incidents()
    assert incident["nodes"] == [drained]
    assert f"PodDisruptionBudget {scene.namespace}/vault allows no disruption" in incident["cause"]
    assert incident["title"].startswith(f"{drained} cannot drain in ")
    assert incident["title"].endswith(": blocked by a disruption budget")
    assert f"-n {scene.namespace} describe poddisruptionbudget vault" in incident["commands"]
    for namespace in (scene.namespace, "default"):
        assert ("vault" in str(scene.product.json("incidents", "-n", namespace))) == (namespace != "default")
    scene.admin.patch("nodes", None, drained, {"spec": {"unschedulable": None}})
    scene.product.wait_for_incident(lambda found: found["closed"])


def test_a_pod_that_two_budgets_select_is_named_before_the_finalizer(scene):
    [node] = scene.nodes(1, finalizers=["karpenter.sh/termination"])
    on(scene, node, "web")
    for name in ("ours", "theirs"):
        add_budget(scene, name, "web", allowed=1)
    record(scene)

    scene.admin.delete("nodes", None, node)
    with pytest.raises(ApiError, match="more than one PodDisruptionBudget"):
        evict(scene, "web")

    incident = scene.product.wait_for_incident(type="stuck_drain")
    assert f"{scene.namespace}/ours and {scene.namespace}/theirs each select pod web-" in incident["cause"]
    assert "so that only one has the pod" in incident["advice"]


def test_a_jobs_pod_that_may_not_be_disrupted_is_named_before_the_finalizer(scene):
    [node] = scene.nodes(1, finalizers=["karpenter.sh/termination"])
    job = {"apiVersion": "example.com/v1", "kind": "Job", "name": "backup", "uid": "1", "controller": True}
    metadata = {"name": "backup-1", "namespace": scene.namespace, "ownerReferences": [job]}
    metadata["annotations"] = {"karpenter.sh/do-not-disrupt": "true"}
    scene.admin.create(
        "pods", {"metadata": metadata, "spec": {"nodeName": node, "containers": objects.containers("a:1")}}
    )
    record(scene)

    scene.admin.delete("nodes", None, node)

    incident = scene.product.wait_for_incident(type="stuck_drain")
    assert (
        f"pod {scene.namespace}/backup-1 has the annotation karpenter.sh/do-not-disrupt" in incident["cause"]
    )
    assert ("remove the annotation" in incident["advice"], scene.product.rows("pods")) == (True, [])


@pytest.mark.parametrize(
    "taint", ["aws-node-termination-handler/spot-itn", "cloud.google.com/impending-node-termination"]
)
def test_a_spot_node_that_is_taken_back_is_being_removed(scene, taint):
    spot, _ = scene.nodes(2)
    scene.daemonsets("agent", ready=2)
    scene.record(hold={"stuck_drain": "1h"})

    objects.set_taints(scene.admin, spot, objects.taint(taint))

    wait_for(lambda: "the node is being removed" in (scene.placed("agent", spot)["detail"] or ""))
    scene.outlast_the_holds()
    assert scene.product.incidents() == []
