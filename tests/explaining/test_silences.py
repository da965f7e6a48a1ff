"""Failures that leave no workload short by its own counters, on the real controllers."""

import time
from datetime import datetime

import pytest

from tests.cluster import objects, pod_statuses
from tests.waiting import wait_for


def status(scene, name):
    return scene.product.json("status", f"{scene.namespace}/{name}")["workloads"][0]


def wait_for_state(scene, name, state):
    return wait_for(
        lambda: (found := status(scene, name))["state"] == state and found, f"{name} to be {state}"
    )


def working(scene, *names, **options):
    scene.deployments(*names, **options)
    for name in names:
        scene.wait_for_status(name, "deployments", availableReplicas=options.get("replicas", 2))


def open_incidents(scene):
    scene.outlast_the_holds()
    return [one for one in scene.product.incidents() if not one["closed"]]


def test_controllers_that_have_stopped_are_one_incident(scene, live):
    scene.nodes(2)
    working(scene, "edited", "emptied", "untouched")
    scene.daemonsets("agent", ready=2)
    scene.record()

    with live.controllers_paused():
        objects.set_image(scene.admin, "deployments", scene.namespace, "edited", "app:2")
        for pod in (*scene.pods("emptied"), scene.pods("agent")[0]):
            scene.admin.delete("pods", scene.namespace, pod["metadata"]["name"])
        assert "still reports 2 of 2 available" in wait_for_state(scene, "emptied", "down")["detail"]
        scene.product.wait_for_incident(type="controller_down")
        [incident] = open_incidents(scene)
        scene.product.run("wait", f"{scene.namespace}/emptied", "--timeout", "5s", status=3)

    assert incident["workloads"] == scene.subjects("agent") + scene.subjects(
        "edited", "emptied", kind="Deployment"
    )
    assert (incident["severity"], "kube-controller-manager" in incident["advice"]) == ("critical", True)
    scene.product.wait_for_incident(lambda found: found["closed"], id=incident["id"])
    [summary] = [row for row in scene.product.export("summary") if row["name"] == "emptied"]
    assert (float(summary["minutesDown"]) > 0.1, summary["lowestReady"]) == (True, "0")


def test_deleting_most_workloads_is_one_incident_and_a_preview_is_none(scene, live):
    scene.nodes(1)
    places = {
        live.new_namespace(f"{scene.namespace}-{end}"): names
        for end, names in {"a": "abc", "b": "def", "preview": "xyz"}.items()
    }
    first, second, preview = places
    for namespace, names in places.items():
        for name in names:
            objects.add_workload(scene.admin, "deployments", namespace, name, replicas=1)
    working(scene, "survivor")
    scene.record()
    for name in "abcdefxyz":
        scene.product.wait_for_state("scales", name, availableReplicas=1)

    scene.admin.delete("deployments", preview, propagationPolicy="Background")
    assert open_incidents(scene) == []
    for namespace in (first, second):
        scene.admin.delete("deployments", namespace, propagationPolicy="Foreground")

    scene.product.wait_for_incident(lambda found: len(found["workloads"]) >= 6, type="workloads_gone")
    [incident] = open_incidents(scene)
    assert (incident["severity"], first in incident["impact"], second in incident["impact"]) == (
        "critical",
        True,
        True,
    )
    [deleted] = scene.product.rows("scales", name="a", event="deleted")
    assert f"was deleted at {deleted['time']}" in scene.product.run("why", f"{first}/a", status=1).stderr


@pytest.mark.parametrize("resource", ["deployments", "statefulsets"])
def test_a_required_workload_must_exist_and_want_a_pod(scene, resource):
    scene.nodes(1)
    scene.record(require=[{"workload": f"{scene.namespace}/ledger"}])

    def is_told(words):
        found = scene.product.wait_for_incident(
            lambda one: words in one["cause"], type="workloads_gone", closed=""
        )
        return found["severity"] == "critical"

    def wait_until_clear():
        wait_for(lambda: all(one["closed"] for one in scene.product.incidents()))

    assert is_told("nothing that kubelapse may list has that name")
    scene.deployments("ledger", resource=resource)
    wait_until_clear()
    scene.admin.scale(resource, scene.namespace, "ledger", 0)
    assert is_told("wants 0 pods")
    scene.admin.scale(resource, scene.namespace, "ledger", 1)
    wait_until_clear()
    scene.admin.delete(resource, scene.namespace, "ledger")
    assert is_told("has been deleted")


def test_a_workload_left_at_zero_under_an_autoscaler_is_told_and_keda_at_rest_is_not(scene):
    scene.nodes(1)
    working(scene, "web", "consumer")
    for name in ("web", "consumer"):
        objects.add_autoscaler(scene.admin, scene.namespace, name, 2, 5)
    keda = {"metadata": {"labels": {"scaledobject.keda.sh/name": "consumer"}}}
    scene.admin.patch("horizontalpodautoscalers", scene.namespace, "consumer", keda)
    scene.record()
    for name in ("web", "consumer"):
        scene.admin.scale("deployments", scene.namespace, name, 0, "deploy-tool")
        scene.product.wait_for_state("autoscalers", name, state="disabled")

    scene.product.wait_for_incident(lambda found: "is off until" in found["cause"])
    [incident] = [one for one in open_incidents(scene) if not one["clearSince"]]
    assert incident["workloads"] == scene.subjects("web", kind="Deployment")
    assert ["is off until" in status(scene, name)["detail"] for name in ("web", "consumer")] == [True, False]
    assert "is off until" in scene.why("web")["notes"][0]
    told = [line["text"] for line in scene.product.json("timeline", "web") if line["type"] == "scaling"]
    assert told == ["scaled from 2 to 0"]


def test_a_canary_that_cannot_start_is_a_warning_about_its_rollout(scene):
    scene.nodes(1)
    rollouts = objects.add_scalable_kind(scene.admin, "Rollout", "argoproj.io")
    for name in ("broken", "paused"):
        uid = objects.add_custom(scene.admin, rollouts, "Rollout", scene.namespace, name, size=4)["metadata"][
            "uid"
        ]
        owner = {
            "apiVersion": "argoproj.io/v1",
            "kind": "Rollout",
            "name": name,
            "uid": uid,
            "controller": True,
        }
        for part, replicas in (("stable", 4), ("canary", 1)):
            scene.deployments(f"{name}-{part}", replicas=replicas, resource="replicasets")
            owned = {"metadata": {"ownerReferences": [owner]}}
            scene.admin.patch("replicasets", scene.namespace, f"{name}-{part}", owned)
        scene.admin.set_status(rollouts, scene.namespace, name, size=5)
    scene.fail(**{"broken-canary": "ImagePullBackOff"})
    scene.record()

    scene.product.wait_for_incident()
    [incident] = open_incidents(scene)
    assert (incident["workloads"], incident["severity"]) == (
        scene.subjects("broken", kind="Rollout"),
        "warning",
    )
    assert "ImagePullBackOff" in incident["cause"]
    assert (status(scene, "paused")["state"], "ImagePullBackOff" in status(scene, "broken")["detail"]) == (
        "updating",
        True,
    )


@pytest.mark.parametrize("resource", ["deployments", "daemonsets"])
def test_status_names_a_failing_new_pod_long_before_any_hold(scene, resource):
    scene.nodes(2)
    surging = {"updateStrategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}
    scene.daemonsets("web", ready=2, **surging) if resource == "daemonsets" else working(scene, "web")
    scene.record(hold={"stuck_rollout": "1h"})
    # A node counts by its oldest pod. Of two from the same second, the controller takes the first by name.
    newest = max(datetime.fromisoformat(pod["metadata"]["creationTimestamp"]) for pod in scene.pods("web"))
    wait_for(lambda: time.time() >= newest.timestamp() + 1)

    scene.kubelet.set_failure(
        lambda pod: "ErrImagePull" if pod["spec"]["containers"][0]["image"] == "app:2" else None
    )
    objects.set_image(scene.admin, resource, scene.namespace, "web", "app:2")

    detail = wait_for(lambda: "ErrImagePull" in (found := status(scene, "web"))["detail"] and found)
    assert (detail["state"], detail["detail"].startswith("2 of 2 available")) == ("degraded", True)
    assert scene.product.incidents() == []


@pytest.mark.parametrize("resource", ["deployments", "statefulsets", "daemonsets"])
def test_pods_that_the_kubelet_rejects_give_one_steady_reason(scene, resource):
    scene.nodes(1)
    used = iter(range(3000, 10**6))
    words = (
        "Pod was rejected: Node didn't have enough resource: cpu, requested: 1000, used: {}, capacity: 4000"
    )
    rejected = {"phase": "Failed", "reason": "OutOfcpu", "containerStatuses": None}
    scene.record()
    scene.kubelet.set_failure(
        lambda pod: rejected | {"message": words.format(next(used))} if next(used) < 3200 else "Hung"
    )
    objects.add_workload(scene.admin, resource, scene.namespace, "web")

    scene.product.wait_for_incident()
    [incident] = open_incidents(scene)
    reason = "OutOfcpu: the kubelet rejected the pod: Node didn't have enough resource: cpu, requested: 1000"
    assert {reason in row["cause"] for row in scene.product.rows("incidents")} == {True}
    assert (incident["severity"], "OutOfcpu" in status(scene, "web")["detail"]) == ("critical", True)
    if resource == "deployments":
        lines = scene.product.run("why", "web").stdout.splitlines()
        [finished] = [line.split() for line in lines if line.startswith("finished")]
        assert int(finished[1]) > 10
        assert sum(pod["state"] == "unready" for pod in scene.why("web")["pods"]) <= 1


def test_a_graceful_shutdown_is_no_crash_loop(scene):
    scene.nodes(1)
    working(scene, "web", replicas=1)
    scene.record()
    [pod] = scene.pods("web")
    name, ended = pod["metadata"]["name"], {"terminated": {"reason": "Completed", "exitCode": 0}}
    long_ago = {"terminated": {"reason": "Error", "exitCode": 1, "finishedAt": "2020-01-01T00:00:00Z"}}
    message = "Pod was terminated in response to imminent node shutdown."
    disrupted = {
        "type": "DisruptionTarget",
        "status": "True",
        "reason": "TerminationByKubelet",
        "message": message,
    }
    scene.kubelet.set_failure(lambda found: "Hung" if found["metadata"]["name"] == name else None)

    for whole in ({}, {"phase": "Succeeded", "reason": "Terminated", "message": message}):
        scene.admin.set_status(
            *("pods", scene.namespace, name),
            conditions=[disrupted, {"type": "Ready", "status": "False"}],
            containerStatuses=[pod_statuses.container(ended, long_ago) | {"restartCount": 1}],
            **whole,
        )

    scene.product.wait_for_row("pods", name=name, state="finished")
    assert {row["reason"] for row in scene.product.rows("pods", name=name)} == {"", "NodeShutdown"}
    wait_for_state(scene, "web", "ok")
