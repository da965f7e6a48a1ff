"""`wait` for a whole release, against the real control plane."""

import re
import threading

from tests.cluster import objects
from tests.releasing.conftest import hear, image_of
from tests.waiting import free_port, wait_for

SHOP = {"release": "shop"}


def restart(scene, pod):
    """The pod stays Ready throughout."""
    [container] = pod["status"]["containerStatuses"]
    container |= {"restartCount": 1, "lastState": {"terminated": {"exitCode": 9, "reason": "Error"}}}
    scene.admin.set_status("pods", scene.namespace, pod["metadata"]["name"], containerStatuses=[container])


def test_a_selector_waits_for_its_members_and_a_restart_begins_the_soak_again(scene, product):
    scene.deployments("other")
    scene.fail(other="CrashLoopBackOff", db="ImagePullBackOff")
    gate = product.start("wait", "-n", scene.namespace, "-l", "release=shop", "--soak", "6s", "--fail-fast")
    hear(gate, "The selector release=shop: no workload matches it yet")

    scene.daemonsets("agent", labels=SHOP)
    hear(gate, f"Soaking for 6s: {scene.namespace}/agent\n")
    scene.deployments("db", resource="statefulsets", labels=SHOP)
    hear(gate, "ImagePullBackOff")
    scene.fail(other="CrashLoopBackOff")
    hear(gate, soaking := f"Soaking for 6s: {scene.namespace}/agent, {scene.namespace}/db")
    restart(scene, pod := scene.pods("agent")[0])

    hear(gate, f"{pod['metadata']['name']} restarted: container main exited with code 9")
    assert gate.process.wait(60) == 0
    assert soaking in gate.log.partition("restarted")[2]
    assert re.findall(r"/(\w+) is ready", gate.log) == ["agent", "db"]


def test_old_pods_that_crash_do_not_fail_the_release_that_mends_them(scene, product):
    stages = {"app:1": "CrashLoopBackOff", "app:2": "ContainerCreating"}
    scene.kubelet.set_failure(lambda pod: stages.get(image_of(pod)))
    scene.deployments("web")
    gate = product.start("wait", "web", "later", "-n", scene.namespace, "--image", "app:2", "--fail-fast")
    hear(gate, "CrashLoopBackOff")
    arguments = "wait", "web", "later", "-n", scene.namespace, "--fail-fast"
    assert "web has failed: web-" in product.run(*arguments, status=3).stderr.splitlines()[-1]

    objects.set_image(scene.admin, "deployments", scene.namespace, "web", "app:2")
    web, later = product.run(*arguments, "--timeout", "1s", status=3).stderr.splitlines()[-2:]
    assert ("web is not ready after 1s" in web, "CrashLoopBackOff" in web) == (True, True)
    assert later.endswith("later is not ready after 1s: there is no workload of that name yet.")
    scene.kubelet.set_failure(lambda pod: "CrashLoopBackOff" if image_of(pod) == "app:1" else None)
    scene.daemonsets("later", image="agent:1")

    assert gate.process.wait(60) == 0, gate.log


def test_a_custom_kind_that_is_installed_later_passes_once_its_pods_have_the_image(scene, product):
    gate = product.start("wait", f"{scene.namespace}/pool", "--image", "app:2")
    hear(gate, "no workload of that name yet")
    pools = objects.add_scalable_kind(scene.admin, "Pool", "example.com")
    pool = objects.add_custom(scene.admin, pools, "Pool", scene.namespace, "pool", size=1)
    owner = {"apiVersion": "example.com/v1", "kind": "Pool", "name": "pool", "controller": True}
    metadata = {"namespace": scene.namespace, "ownerReferences": [owner | {"uid": pool["metadata"]["uid"]}]}

    def add_pod(name, image):
        spec = {"nodeName": "node-0", "containers": objects.containers(image)}
        scene.admin.create("pods", {"metadata": metadata | {"name": name}, "spec": spec})

    add_pod("old", "app:1")
    scene.admin.set_status(pools, scene.namespace, "pool", size=1)
    hear(gate, "it still has the image app:1")
    add_pod("new", "app:2")
    scene.admin.delete("pods", scene.namespace, "old")

    assert gate.process.wait(60) == 0, gate.log


def test_a_soak_needs_pods_and_a_selector_names_the_kinds_that_it_cannot_see(scene, live, product):
    scene.deployments("web", labels=SHOP)
    scene.daemonsets("agent", ready=2)
    scene.wait_for_status("web", "deployments", availableReplicas=2)
    arguments = "wait", "-n", scene.namespace, "-l", "release=shop", "--soak", "3s"
    product.env["KUBELAPSE_SERVER"] = f"http://127.0.0.1:{free_port()}"
    running = []
    for kinds in (["configmaps"], ["deployments"], ["daemonsets", "deployments", "replicasets", "pods"]):
        objects.grant(scene.admin, user := live.new_user(), kinds, namespace=scene.namespace)
        product.use(live.write_kubeconfig(product.home / f"{user}.yaml", user=user))
        running.append(product.start(*arguments))
    running.append(product.start("wait", f"{scene.namespace}/agent", "--soak", "3s"))
    blind, without_pods, narrow, without_nodes = running

    assert [gate.process.wait(60) for gate in running] == [3, 3, 0, 3]
    assert "Not permitted to list nodes" in without_nodes.log
    assert "has failed: no workload is being observed" in blind.log
    assert "has failed: --soak cannot see whether its pods restart" in without_pods.log
    assert "Not permitted to list pods" in without_pods.log
    assert re.search(r"Not observed: .*\(not permitted\). The selector may match more", narrow.log)


def test_a_watch_that_has_gone_silent_passes_nothing(bare, proxy, product):
    def hold_back_events(request):
        return request.is_watch and request.stream(iter(lambda: ended.wait() and b"", b""))

    ended, proxy.intercept = threading.Event(), hold_back_events
    objects.add_workload(bare.admin, "deployments", bare.namespace, "web", replicas=0)
    bare.admin.set_status("deployments", bare.namespace, "web", observedGeneration=1)
    try:
        gate = product.start("wait", f"{bare.namespace}/web", "--soak", "4s")
        wait_for(lambda: any("/deployments?" in path and "watch=true" in path for path in proxy.paths))
        bare.admin.scale("deployments", bare.namespace, "web", 1)

        hear(gate, "web: 0 of 1 available")
    finally:
        ended.set()


def test_through_a_server_with_two_clusters_that_share_a_name(scene, live, _bare_plane, product):
    bare, name = _bare_plane, f"{scene.namespace}/web"
    scene.deployments("web")
    bare.new_namespace(scene.namespace)
    try:
        objects.add_workload(bare.admin, "deployments", scene.namespace, "web", replicas=2)
        other = bare.write_kubeconfig(product.home / "other.yaml")
        url = product.serve("--cluster-name", "prod", "-n", scene.namespace, command="collect").url
        product.start("collect", "--kubeconfig", other, "--cluster-name", "lab", "-n", scene.namespace)
        product.wait_for_row("scales", cluster="lab")
        del product.env["KUBECONFIG"]
        arguments = "wait", name, "--server", url

        assert "clusters lab and prod with --cluster" in product.run(*arguments, status=2).stderr
        said = product.run(*arguments, "--cluster", "lab", "--timeout", "0", status=3).stderr
        assert f"{name} is not ready after 0: 0 of 2 available" in said
        gate = product.start(
            *arguments, "--cluster", "prod", "--soak", "6s", "--image", "app:1", "--fail-fast"
        )
        hear(gate, "Soaking")
        restart(scene, scene.pods("web")[0])
        hear(gate, "restarted")
        assert gate.process.wait(60) == 0
        assert gate.log.endswith(f"{name} is ready: 2 of 2 available.\n")
    finally:
        bare.empty()
