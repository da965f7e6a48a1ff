"""Each row of docs/prometheus.md: what the alert fires on, done to a cluster, raises what the row says."""

import re
from pathlib import Path

import pytest
import yaml

from kubelapse.collectors import catalog
from tests.cluster import objects, pod_statuses
from tests.waiting import wait_for

PAGE = (Path(__file__).parents[2] / "docs" / "prometheus.md").read_text()
ROWS = {
    alert: said.strip("`") for alert, said in re.findall(r"^\| (Kube\w+) \| (.+?) \|", PAGE, re.MULTILINE)
}
KEPT = {alert for alert, said in ROWS.items() if said == "Keep it"}

# The name of the workload or node that stands for each alert.
WITH_CONTROLLERS = {
    "KubePodCrashLooping": "crashing",
    "KubePodNotReady": "pending",
    "KubeContainerWaiting": "waiting",
    "KubeDeploymentReplicasMismatch": "unready",
    "KubeDeploymentRolloutStuck": "rolling",
    "KubeStatefulSetReplicasMismatch": "unready-set",
    "KubeStatefulSetUpdateNotRolledOut": "rolling-set",
    "KubeDaemonSetRolloutStuck": "rolling-agent",
    "KubeDaemonSetNotScheduled": "refused-agent",
    "KubeDaemonSetMisScheduled": "stray-agent",
    "KubeJobFailed": "failing-job",
    "KubeJobNotCompleted": "stuck-job",
}
WITHOUT_CONTROLLERS = {"KubeDeploymentGenerationMismatch": "web", "KubeStatefulSetGenerationMismatch": "db"}
OF_AUTOSCALERS = {"KubeHpaReplicasMismatch": "unscaled", "KubeHpaMaxedOut": "maxed"}
OF_NODES = {
    "KubeNodeNotReady": "sick",
    "KubeNodeUnreachable": "silent",
    "KubeNodePressure": "full",
    "KubeNodeReadinessFlapping": "flapping",
}


def raised(product):
    """By the name of each workload and node, the types of its incidents."""
    found = {}
    for incident in product.incidents():
        for name in [path.partition("/")[2] for path in incident["workloads"]] or incident["nodes"]:
            found.setdefault(name, set()).add(incident["type"])
    return found


def wait_for_rows(product, cases, meanwhile=lambda: None):
    def lacking():
        meanwhile()
        found = raised(product)
        return [alert for alert, name in cases.items() if ROWS[alert] not in found.get(name, ())]

    try:
        wait_for(lambda: not lacking())
    except AssertionError:
        pytest.fail(f"{lacking()} raised something else: {raised(product)}")


def test_every_row_has_a_case_and_the_values_switch_off_just_what_is_replaced():
    values = yaml.safe_load(re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1])
    replaced = WITH_CONTROLLERS | WITHOUT_CONTROLLERS | OF_AUTOSCALERS | OF_NODES

    assert replaced.keys() == ROWS.keys() - KEPT
    assert values == {"defaultRules": {"disabled": dict.fromkeys(replaced, True)}}
    assert len([alert for alert in ROWS if not alert.startswith(("KubeNode", "Kubelet"))]) == 17


def test_the_kubelets_alerts_are_kept_because_nothing_asks_a_kubelet():
    asked = {
        name for collector in catalog.built_in() for rule in collector.permissions for name in rule.resources
    }

    assert "nodes" in asked and not {"nodes/metrics", "nodes/proxy", "nodes/stats"} & asked


def test_the_alerts_on_workloads(scene):
    admin, namespace, product = scene.admin, scene.namespace, scene.product
    scene.nodes(2)
    objects.add_node(admin, "tainted", {"pool": "own"})
    failures = {
        "crashing": "CrashLoopBackOff",
        "waiting": pod_statuses.NO_CONFIG_MAP,
        "unready": pod_statuses.RUNNING_UNREADY,
        "unready-set": pod_statuses.RUNNING_UNREADY,
        "failing-job": pod_statuses.ended(1),
        "stuck-job": "ImagePullBackOff",
    }

    def behave(pod):
        is_new = pod["spec"]["containers"][0]["image"] == "app:2"
        return pod_statuses.EXITED if is_new else failures.get(pod["metadata"]["labels"]["app"])

    scene.kubelet.set_failure(behave)
    rolled = {"rolling": "deployments", "rolling-set": "statefulsets", "manual": "statefulsets"}
    scene.deployments("rolling", "guarded")
    scene.deployments("rolling-set", resource="statefulsets")
    scene.deployments("manual", resource="statefulsets", updateStrategy={"type": "OnDelete"})
    scene.daemonsets("rolling-agent", ready=3, pod={"tolerations": [{"operator": "Exists"}]})
    scene.daemonsets("stray-agent", ready=1, pod={"nodeSelector": {"pool": "own"}})
    for name, resource in rolled.items():
        scene.wait_for_status(name, resource, availableReplicas=2)
    budget = {"minAvailable": 5, "selector": {"matchLabels": {"app": "guarded"}}}
    admin.create(
        "poddisruptionbudgets", {"metadata": {"name": "guard", "namespace": namespace}, "spec": budget}
    )
    scene.record()

    objects.set_taints(admin, "tainted", objects.taint("upgrade"))
    for name, resource in (rolled | {"rolling-agent": "daemonsets"}).items():
        objects.set_image(admin, resource, namespace, name, "app:2")
    scene.deployments("crashing", "waiting", "unready")
    scene.deployments("pending", pod={"nodeSelector": {"gpu": "yes"}})
    scene.deployments("unready-set", resource="statefulsets")
    scene.daemonsets("refused-agent", pod={"priorityClassName": "absent"})
    for name in ("failing-job", "stuck-job"):
        objects.add_job(admin, namespace, name)

    wait_for_rows(product, WITH_CONTROLLERS)
    assert not {"guarded", "manual"} & raised(product).keys()
    [manual] = product.json("status", f"{namespace}/manual")["workloads"]
    assert manual["state"] == "waiting"
    assert "2 old pods left to delete (OnDelete) — the update has waited for" in manual["detail"]


def test_the_alerts_on_generations(bare_scene):
    bare_scene.record()
    bare_scene.deployments("web")
    bare_scene.deployments("db", resource="statefulsets")

    wait_for_rows(bare_scene.product, WITHOUT_CONTROLLERS)


def test_the_alerts_on_autoscalers(bare_scene):
    admin, namespace = bare_scene.admin, bare_scene.namespace
    for name in OF_AUTOSCALERS.values():
        objects.add_autoscaler(admin, namespace, name, 1, 4)
    objects.set_autoscaler_status(admin, namespace, "maxed", 4, limited=True)
    unable = [{"type": "AbleToScale", "status": "False", "reason": "FailedUpdateScale"}]
    admin.set_status(
        "horizontalpodautoscalers",
        namespace,
        "unscaled",
        currentReplicas=2,
        desiredReplicas=3,
        conditions=unable,
    )
    bare_scene.record()

    wait_for_rows(bare_scene.product, OF_AUTOSCALERS)


def test_the_alerts_on_nodes(bare_scene):
    admin, product = bare_scene.admin, bare_scene.product
    for name in OF_NODES.values():
        objects.add_node(admin, name)
    bare_scene.record()
    product.wait_for_row("nodes", name="silent")
    objects.set_ready(admin, "silent", False)
    admin.set_status("nodes", None, "sick", conditions=[{"type": "Ready", "status": "False"}])
    pressure = [{"type": type, "status": "True"} for type in ("Ready", "MemoryPressure")]
    admin.set_status("nodes", None, "full", conditions=pressure)

    def flap():
        for is_ready in (False, True):
            objects.set_ready(admin, "flapping", is_ready)

    wait_for_rows(product, OF_NODES, flap)
