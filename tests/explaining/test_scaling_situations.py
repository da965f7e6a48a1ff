import json

from tests.cluster import objects
from tests.product import having


def test_an_autoscaler_at_its_maximum_is_an_incident_only_when_that_holds_it_back(bare_scene, product):
    scene = bare_scene
    for name, least, limited in (("pinned", 4, True), ("just-met", 1, False), ("starved", 1, True)):
        objects.add_autoscaler(scene.admin, scene.namespace, name, least, 4, "Pool", "example.com/v1")
        objects.set_autoscaler_status(scene.admin, scene.namespace, name, 4, limited)
    scene.record()

    product.wait_for_incident()
    scene.outlast_the_holds()

    [incident] = product.incidents()
    assert (incident["type"], incident["workloads"]) == (
        "autoscaler_held",
        scene.subjects("starved", kind="Pool"),
    )
    assert "maximum of 4" in incident["cause"]
    rows = product.export("autoscalers")
    assert {row["name"]: row["state"] for row in rows} == {
        "pinned": "pinned",
        "just-met": "ok",
        "starved": "held",
    }
    assert having(
        rows, targetApiGroup="example.com", targetKind="Pool", targetName="starved", reason="TooManyReplicas"
    )


def test_autoscalers_without_metrics_are_one_incident(scene, product):
    scene.nodes(1)
    for name in ("cart", "web"):
        objects.add_workload(scene.admin, "deployments", scene.namespace, name)
        objects.add_autoscaler(scene.admin, scene.namespace, name, 1, 5)
    scene.record(hold={"replicas_short": "1h"})

    incident = product.wait_for_incident(lambda found: len(found["workloads"]) == 2)

    assert [found["type"] for found in product.incidents()] == ["autoscaler_unable"]
    assert "FailedGetResourceMetric" in incident["cause"]


def test_a_gitops_tool_and_an_autoscaler_that_fight_are_one_incident_naming_both(scene, product):
    scene.nodes(1)
    objects.add_workload(scene.admin, "deployments", scene.namespace, "web", manager="argocd", replicas=2)
    objects.add_autoscaler(scene.admin, scene.namespace, "web", 2, 5)
    scene.record(hold={"writers_fighting": "10m", "autoscaler_unable": "1h", "replicas_short": "1h"})

    def write_one_and_be_overruled():
        scene.admin.patch("deployments", scene.namespace, "web", {"spec": {"replicas": 1}}, "argocd")
        product.wait_until_recorded()
        product.wait_for_state("scales", "web", specReplicas=2, scaledBy="kube-controller-manager")

    for _ in range(3):
        write_one_and_be_overruled()

    incident = product.wait_for_incident(type="writers_fighting")
    assert "argocd and kube-controller-manager (an autoscaler)" in incident["cause"]
    scene.running.stop()
    product.run("collect", "--once")
    assert product.incidents() == [incident]


def test_rollouts_of_each_kind_are_recorded_from_start_to_end_and_raise_nothing(scene, product):
    scene.nodes(2)
    kinds = ("daemonsets", "deployments", "statefulsets")
    for resource in kinds:
        objects.add_workload(scene.admin, resource, scene.namespace, resource)
    scene.record(hold=dict.fromkeys(("stuck_rollout", "replicas_short", "nodes_lacking"), "30s"))
    product.wait_for_state("daemonsets", "daemonsets", numberAvailable=2)
    for resource in kinds[1:]:
        product.wait_for_state("scales", resource, availableReplicas=1)

    for resource in kinds:
        objects.set_image(scene.admin, resource, scene.namespace, resource, "app:2")

    for resource in kinds:
        last = product.wait_for_state("rollouts", resource, outcome="complete", kind=objects.KINDS[resource])
        assert [json.loads(last[name]) for name in ("imagesBefore", "imagesAfter")] == [["app:1"], ["app:2"]]
        assert "" < last["started"] < last["ended"]
        assert last["uid"] == scene.admin.get(resource, scene.namespace, resource)["metadata"]["uid"]
    assert [row["outcome"] for row in product.export("rollouts")].count("progressing") == 3
    assert product.incidents() == []


def test_a_stuck_rollout_is_one_incident_and_a_waiting_one_is_none(scene, product):
    admin, namespace = scene.admin, scene.namespace
    scene.nodes(3)
    scene.daemonsets("stuck", ready=3)
    scene.daemonsets("on-delete", ready=3, updateStrategy={"type": "OnDelete"})
    for name in ("web", "paused"):
        objects.add_workload(admin, "deployments", namespace, name, replicas=4)
        scene.wait_for_status(name, "deployments", availableReplicas=4)
    admin.patch("deployments", namespace, "paused", {"spec": {"paused": True}})
    scene.kubelet.set_failure(
        lambda pod: "ImagePullBackOff" if "typo" in pod["spec"]["containers"][0]["image"] else None
    )
    scene.record()

    for resource, name in (
        ("daemonsets", "stuck"),
        ("daemonsets", "on-delete"),
        ("deployments", "web"),
        ("deployments", "paused"),
    ):
        # One bad image in two workloads would be one incident.
        objects.set_image(admin, resource, namespace, name, "web:typo" if name == "web" else "app:typo")

    incident = product.wait_for_incident(lambda found: found["workloads"] == scene.subjects("stuck"))
    scene.outlast_the_holds()
    assert "ImagePullBackOff: container main, image app:typo" in incident["cause"]
    assert sorted((found["type"], *found["workloads"]) for found in product.incidents()) == [
        ("stuck_rollout", f"DaemonSet {namespace}/stuck"),
        ("stuck_rollout", f"Deployment {namespace}/web"),
    ]
    assert {row["name"] for row in product.rows("rollouts", outcome="waiting")} == {"on-delete", "paused"}

    objects.set_image(admin, "daemonsets", namespace, "stuck", "app:1")
    product.wait_for_row("rollouts", name="stuck", outcome="rolledBack")
    product.wait_for_incident(lambda found: found["closed"], id=incident["id"])


def test_replicas_short_carries_the_workloads_own_message(bare, bare_scene, product):
    # Without ReplicaSets its pods are not known, so its own status is all there is.
    scene, user = bare_scene, bare.new_user()
    objects.grant(scene.admin, user, ["deployments", "daemonsets", "pods", "nodes"])
    product.use(bare.write_kubeconfig(product.home / "limited.yaml", user))
    objects.add_workload(scene.admin, "deployments", scene.namespace, "web", replicas=3)
    failure = {
        "type": "ReplicaFailure",
        "status": "True",
        "message": 'pods "web-x" is forbidden: exceeded quota: tight',
    }
    scene.admin.set_status("deployments", scene.namespace, "web", conditions=[failure], observedGeneration=1)
    scene.record()

    incident = product.wait_for_incident(type="replicas_short", severity="critical")
    assert ("(0 of 3)" in incident["impact"], "exceeded quota: tight" in incident["cause"]) == (True, True)

    scene.admin.set_status(
        "deployments", scene.namespace, "web", replicas=1, readyReplicas=1, availableReplicas=1
    )
    product.wait_for_incident(id=incident["id"], severity="warning")


def test_a_statefulset_that_is_rolled_back_is_one_incident_which_then_says_to_delete_the_pod(scene, product):
    admin, namespace = scene.admin, scene.namespace
    scene.nodes(1)
    objects.add_workload(admin, "statefulsets", namespace, "db", replicas=3)
    scene.wait_for_status("db", "statefulsets", availableReplicas=3)
    scene.kubelet.set_failure(
        lambda pod: "ImagePullBackOff" if "typo" in pod["spec"]["containers"][0]["image"] else None
    )
    scene.record()
    objects.set_image(admin, "statefulsets", namespace, "db", "app:typo")
    incident = product.wait_for_incident(lambda found: "stuck in a rollout" in found["title"])
    assert "roll back" in incident["advice"]

    objects.set_image(admin, "statefulsets", namespace, "db", "app:1")

    after = product.wait_for_incident(lambda found: "Delete the pod" in found["advice"], id=incident["id"])
    scene.outlast_the_holds()
    assert "db-2" in after["advice"]
    assert "roll back" not in after["advice"]
    assert {(row["id"], row["clearSince"]) for row in product.rows("incidents")} == {(incident["id"], "")}
    admin.delete("pods", namespace, "db-2")
    product.wait_for_incident(lambda found: found["closed"], id=incident["id"])


def test_a_missing_request_and_a_dead_metrics_server_are_two_incidents(bare_scene, product):
    scene = bare_scene

    def fail(name, error):
        message = f"the HPA was unable to compute the replica count: failed to get cpu utilization: {error}"
        inactive = {
            "type": "ScalingActive",
            "status": "False",
            "reason": "FailedGetResourceMetric",
            "message": message,
        }
        scene.admin.set_status("horizontalpodautoscalers", scene.namespace, name, conditions=[inactive])

    for name in ("cart", "web"):
        objects.add_autoscaler(scene.admin, scene.namespace, name, 1, 5)
    fail("cart", "missing request for cpu in container main of Pod cart-7d9f-x2x7q")
    scene.record()
    first = product.wait_for_incident()
    assert first["advice"].endswith("Give every container a cpu request.")

    for name in ("cart", "web"):
        fail(
            name, "unable to get metrics for resource cpu: unable to fetch metrics from resource metrics API"
        )

    second = product.wait_for_incident(lambda found: len(found["workloads"]) == 2)
    scene.outlast_the_holds()
    assert second["advice"].endswith("Check the metrics source.")
    assert product.incidents() == [first, second]
