"""What a cluster that has long been running tells at once."""

import json

import pytest

from kubelapse.base.times import DAY, HOUR, MINUTE
from kubelapse.history.incidents.incident import length_in_words
from tests.cluster import objects
from tests.cluster.objects import SECRET
from tests.dashboard.reading import Page, page
from tests.deploying.teams import ask
from tests.deploying.test_wording import so_far
from tests.explaining.test_pod_causes import stored_bytes
from tests.stage import START, daemonset
from tests.waiting import wait_for
from tests.world import POD_SCOPE, deployment, node, pod, replica, run_to, watch_all, watch_replicas

LONG_AGO = {"since": START - 3 * DAY, "created": START - 9 * DAY}


def test_a_pod_that_has_failed_for_three_days_says_so_and_needs_no_hold(stage, product):
    watch_all(stage, deployments=[deployment("web", 0, 1)])
    pods = [
        replica("web", "web-0", "a", "ImagePullBackOff", **LONG_AGO),
        pod("agent", "a", "Error", **LONG_AGO),
    ]
    watch_replicas(
        stage.stop().at(HOUR).restart(),
        [deployment("web", 0, 1)],
        pods,
        daemonsets=[daemonset("agent", 0, 1)],
        nodes=[node("a")],
    )
    run_to(stage, 61)

    found = [incident.values for incident in so_far(stage) if incident.values.affected]
    assert [values.since for values in found] == [START - 3 * DAY] * 2
    assert length_in_words(ask(stage), "prod", found[-1]).startswith(("3 d 1 h", "up to 3 d 1 h"))
    product.clock = stage.clock
    at = ("--at", "2026-03-01T01:00:30Z")
    assert product.run("status", *at).stdout.count("unready since 2026-02-26 00:00 UTC") == 2
    for name in ("web", "agent"):
        assert "2026-02-26" in product.run("why", name, *at).stdout
    assert "Feb 26" in page(stage, "scale?workload=ns/web").rows("Pods, and why")[0]


def test_a_node_that_has_just_failed_is_not_dated_by_a_pod_that_failed_before(stage):
    pods = [pod("agent", "a", "Error", **LONG_AGO)]
    watch_all(stage, daemonsets=[daemonset("agent", 0, 1)], nodes=[node("a", ready=False)], pods=pods)

    assert [incident.values.since for incident in so_far(run_to(stage, 11))] == [START]


def test_a_pod_that_fails_while_observed_is_not_dated_by_a_clock_that_is_behind(stage):
    watch_replicas(stage, [deployment("web", 0, 1)], [replica("web", "web-0", "a")], nodes=[node("a")])
    run_to(stage, 5).change(replica("web", "web-0", "a", "Error", **LONG_AGO), scope=POD_SCOPE)

    assert [incident.values.since for incident in so_far(run_to(stage, 20))] == [START + 5 * MINUTE]


def roll_out(scene, resource, image, cause=None, **container):
    spec = {
        "template": {
            "spec": {
                "containers": objects.containers(image)
                if not container
                else [objects.containers(image)[0] | container]
            }
        }
    }
    metadata = {"annotations": {"kubernetes.io/change-cause": cause}} if cause else {}
    changed = scene.admin.patch(
        resource, scene.namespace, "web", {"metadata": metadata, "spec": spec}, "deployer"
    )
    scene.wait_for_status("web", resource, observedGeneration=changed["metadata"]["generation"])


def wait_until_rolled_out(scene, image):
    wait_for(
        lambda: (
            [
                (found["spec"]["containers"][0]["image"], found["status"]["phase"])
                for found in scene.pods("web")
            ]
            == [(image, "Running")]
        )
    )


@pytest.mark.parametrize("resource", ["deployments", "statefulsets", "daemonsets"])
def test_earlier_rollouts_appear_at_once_and_count_toward_nothing(scene, resource):
    product = scene.product
    scene.nodes(1)
    objects.add_workload(scene.admin, resource, scene.namespace, "web")
    wait_until_rolled_out(scene, "app:1")
    roll_out(scene, resource, "app:2", "ticket 42")
    wait_until_rolled_out(scene, "app:2")
    roll_out(scene, resource, "app:3", env=[{"name": "PASSWORD", "value": f"{SECRET}-2"}])
    wait_until_rolled_out(scene, "app:3")
    scene.wait_for_status(
        "web", resource, **{"numberAvailable" if resource == "daemonsets" else "availableReplicas": 1}
    )

    for _ in range(2):
        product.run("collect", "--once")

    rows = product.rows("rollouts")
    assert [(row["imagesAfter"], row["reconstructed"], row["outcome"], row["ended"]) for row in rows] == [
        ('["app:2"]', "true", "unknown", ""),
        ('["app:3"]', "true", "unknown", ""),
    ]
    assert [row["source"] for row in rows] == ['{"cause":"ticket 42"}', ""]
    assert all(row["started"] < row["time"] for row in rows)
    lines = [
        line["text"] for line in product.json("timeline", "web", "--since", "1h") if line["type"] == "rollout"
    ]
    first, second = (
        set(line.removeprefix("a rollout began (reconstructed): ").split(", ")) for line in lines
    )
    assert first == {"image app:1 to app:2", 'with the change-cause "ticket 42"'}
    assert second == {"image app:2 to app:3", "variable PASSWORD changed", "by deployer"}
    [summary] = product.export("summary", "--since", "1h")
    assert float(summary["capacityShare"]) == 1
    address = f"{'daemonsets' if resource == 'daemonsets' else 'scale'}?workload={scene.namespace}/web"
    shown = product.read(lambda reader: Page(reader.store, address)).rows("Rollouts")
    assert ["(reconstructed) not observed" in line for line in shown] == [True, True]
    assert SECRET.encode() not in stored_bytes(product)


def test_a_rollback_claims_no_time_and_a_stuck_rollout_says_what_it_changed(scene):
    scene.nodes(1)
    scene.kubelet.set_failure(
        lambda pod: "ErrImagePull" if pod["spec"]["containers"][0]["image"] == "app:3" else None
    )
    scene.deployments("web", replicas=1)
    wait_until_rolled_out(scene, "app:1")
    for image in ("app:2", "app:1"):
        roll_out(scene, "deployments", image)
        wait_until_rolled_out(scene, image)
    roll_out(scene, "deployments", "app:3")
    scene.wait_for_status("web", "deployments", replicas=2, updatedReplicas=1)
    scene.record()

    incident = scene.product.wait_for_incident(lambda found: found["change"], type="stuck_rollout")

    assert "image app:1 to app:3, by deployer" in incident["change"]
    last = {row["imagesAfter"]: row for row in scene.product.rows("rollouts")}.values()
    assert sorted(
        (json.loads(row["imagesAfter"])[0], bool(row["started"]), row["outcome"]) for row in last
    ) == [
        ("app:1", False, "unknown"),
        ("app:2", True, "unknown"),
        ("app:3", True, "progressing"),
    ]
