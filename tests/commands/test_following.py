"""`wait`, `nodes` and `status NAME`: following a deploy or an upgrade from the terminal."""

import subprocess

import pytest

from tests.cluster import objects, pod_statuses
from tests.explaining.conftest import Scene
from tests.stage import Stage
from tests.tools import installed_programs
from tests.waiting import free_port, wait_for
from tests.world import deployment, lose_all, replica, watch_all, watch_replicas


@pytest.fixture
def scene(live, product):
    scene = Scene(live, product)
    scene.nodes(2, labels={"pool": "blue"})
    return scene


def test_wait_needs_only_a_kubeconfig_and_names_the_cause_until_it_is_mended(scene, product):
    scene.deployments("web")
    scene.wait_for_status("web", "deployments", availableReplicas=2)
    scene.kubelet.set_failure(
        lambda pod: "ImagePullBackOff" if pod["spec"]["containers"][0]["image"] == "app:typo" else None
    )
    objects.set_image(scene.admin, "deployments", scene.namespace, "web", "app:typo")
    name = f"{scene.namespace}/web"

    waiting = product.start("wait", name)
    wait_for(lambda: "ImagePullBackOff" in waiting.log)
    last = product.run("wait", name, "--timeout", "1s", status=3).stderr.splitlines()[-1]
    assert ("is not ready after 1s" in last, "app:typo" in last) == (True, True)
    objects.set_image(scene.admin, "deployments", scene.namespace, "web", "app:2")

    assert waiting.process.wait(60) == 0
    assert (waiting.log.splitlines()[-1], product.store.exists()) == (
        f"{name} is ready: 2 of 2 available.",
        False,
    )
    said = product.run("wait", f"{scene.namespace}/wbe", "--timeout", "0", status=3).stderr
    assert "there is no workload of that name yet, but there is 'web'" in said


def test_wait_fails_a_selector_typo_that_kubectl_calls_a_success(scene, product):
    scene.daemonsets("agent", ready=2)
    objects.set_pod_spec(scene.admin, "daemonsets", scene.namespace, "agent", nodeSelector={"pool": "bleu"})
    kubectl = [
        installed_programs("peers") / "kubectl",
        "-n",
        scene.namespace,
        "rollout",
        "status",
        "ds/agent",
    ]
    subprocess.run(kubectl, env=product.env, check=True, timeout=60)

    said = product.run("wait", f"{scene.namespace}/agent", status=3).stderr

    assert ("has failed: it should run on no node of 2" in said, "pool=bleu" in said) == (True, True)


def test_wait_works_with_a_pipelines_narrow_permissions_and_says_what_it_could_not_see(scene, live, product):
    scene.daemonsets("agent", ready=2)
    scene.deployments("db", resource="statefulsets")
    scene.deployments("web")
    kinds = ["daemonsets", "deployments", "pods"]
    objects.grant(scene.admin, user := live.new_user(), kinds, namespace=scene.namespace)
    product.use(live.write_kubeconfig(product.home / "narrow.yaml", user=user))

    assert (
        "statefulsets.apps and 2 more (not permitted)"
        in product.run("wait", "db", "-n", scene.namespace, "--timeout", "0", status=3).stderr
    )
    for name in ("agent", "web"):
        assert "Not permitted to list" in product.run("wait", name, "-n", scene.namespace).stderr
    product.use(live.write_kubeconfig(product.home / "away.yaml", server=f"https://127.0.0.1:{free_port()}"))
    product.run("wait", "agent", status=1)


def test_nodes_follows_an_upgrade(scene, product):
    scene.daemonsets("agent", ready=2)
    scene.record()
    product.wait_for_row("placements", node="node-1", state="ready")
    product.run("nodes", "--check")
    assert "no DaemonSet matches" in product.run("nodes", "--check", "-n", "typo", status=3).stderr
    watching = product.start("nodes", "--watch", "-l", "pool=blue")
    wait_for(lambda: "2 nodes: 2 on v1.33.5." in watching.log)

    scene.admin.patch("nodes", None, "node-0", {"spec": {"unschedulable": True}})
    scene.admin.set_status("nodes", None, "node-0", nodeInfo={"kubeletVersion": "v1.34.3"})
    scene.kubelet.set_failure(
        lambda pod: pod_statuses.EXITED if pod["spec"]["nodeName"] == "node-0" else None
    )

    wait_for(lambda: f"node-0 yes yes v1.34.3 {scene.namespace}/agent" in " ".join(watching.log.split()))
    done = product.run("nodes", "--check", status=3)
    assert "Check failed: 1 node cordoned, 1 node without an agent." in done.stderr
    assert (
        "changed its kubelet from v1.33.5 to v1.34.3"
        in product.run("timeline", "--node", "node-0").stdout.lower()
    )
    scene.running.stop()
    wait_for(lambda: "node-1 unknown unknown unknown unknown" in " ".join(watching.log.split()))
    assert [(node["ready"], node["lacking"]) for node in product.json("nodes")] == [(None, None)] * 2


def test_status_of_a_name_has_a_row_for_each_cluster_with_the_images_that_run(stage, product):
    web = deployment("web", 2, 2, images='["app:2"]')
    watch_replicas(stage, [web], [replica("web", "a", "n"), replica("web", "b", "n", images='["app:2"]')])
    watch_all(Stage(stage.store, stage.clock, "blind"), deployments=[web])
    lose_all(watch_all(Stage(stage.store, stage.clock, "dark")))
    watch_replicas(Stage(stage.store, stage.clock, "empty"), [], [])

    lines = [" ".join(line.split()) for line in product.run("status", "ns/web").stdout.splitlines()[1:5]]
    found = product.json("status", "ns/web")

    assert [line.split()[0] for line in lines] == ["blind", "prod", "dark", "empty"]
    assert "unknown 2 of 2" in lines[0]
    assert "app:2 on 1 of 2 pods (the template); app:1 on 1 of 2 pods" in lines[1]
    assert lines[2:] == ["dark unobserved it may or may not be there", "empty absent it is not there"]
    assert (
        [one["runningImages"] and len(one["runningImages"]) for one in found["workloads"]],
        found["absentIn"],
    ) == ([None, 2], ["empty"])


def test_help_gives_a_switch_no_type(product):
    for command in ((), ("serve",), ("status",)):
        assert "bool" not in product.run(*command, "--help").stdout
