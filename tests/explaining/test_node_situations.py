"""What operators have reported about DaemonSets and nodes, staged on the real control plane."""

import time
from itertools import cycle

import pytest

from kubelapse.base.times import format_time, wall_clock
from tests.cluster import objects
from tests.product import having
from tests.waiting import wait_for

EVERYWHERE = {"tolerations": [{"operator": "Exists"}]}


def test_tainting_old_nodes_is_one_quiet_incident_and_not_a_stuck_rollout(scene, product):
    old, names = scene.nodes(6)[:3], ("cni", "csi", "logs", "metrics")
    scene.daemonsets(*names, ready=6)
    scene.record()

    for node in old:
        objects.set_taints(scene.admin, node, objects.taint("upgrade", "pending"))

    product.wait_for_incident(
        lambda found: found["nodes"] == old and found["workloads"] == scene.subjects(*names)
    )
    scene.outlast_the_holds()
    [incident] = product.incidents()
    assert (incident["type"], incident["severity"]) == ("misscheduled", "info")
    assert "taint upgrade=pending:NoSchedule" in incident["cause"]

    for node in old:
        objects.set_taints(scene.admin, node)
    product.wait_for_incident(lambda found: found["closed"], id=incident["id"])


def test_nodes_that_reboot_in_turn_raise_nothing_but_the_same_two_all_along_do(scene, product):
    nodes = scene.nodes(6)
    scene.daemonsets("agent", ready=6, pod=EVERYWHERE)
    scene.record(hold={"nodes_lacking": "8s", "stale_status": "1h", "node_unhealthy": "1h"})

    def take_down(pair):
        scene.kubelet.set_failure(
            lambda pod: "ContainerCreating" if pod["spec"]["nodeName"] in pair else None
        )
        for node in nodes:
            objects.set_ready(scene.admin, node, node not in pair)

    pairs, started = cycle([nodes[:2], nodes[2:4], nodes[4:]]), time.monotonic()
    while time.monotonic() < started + 10:
        take_down(next(pairs))
        product.wait_until_recorded(1)
    assert product.incidents() == []

    stay_down = next(pairs)
    take_down(stay_down)
    incident = product.wait_for_incident(lambda found: found["nodes"] == stay_down)
    assert (incident["type"], incident["severity"]) == ("nodes_lacking", "warning")
    assert len(product.incidents()) == 1


def test_a_dead_node_under_twelve_daemonsets_is_one_incident_even_across_a_restart(scene, product):
    dead, _ = scene.nodes(2)
    names = [f"ds-{number}" for number in range(12)]
    scene.daemonsets(*names[:6], ready=2)
    scene.daemonsets(*names[6:], ready=2, pod=EVERYWHERE)
    scene.record()

    objects.set_ready(scene.admin, dead, False)

    incident = product.wait_for_incident(lambda found: found["workloads"] == scene.subjects(*names))
    assert (incident["type"], incident["nodes"]) == ("nodes_lacking", [dead])
    assert "The node is not ready (NodeStatusUnknown)" in incident["cause"]
    scene.running.process.kill()
    scene.running.process.wait()
    scene.record()
    product.wait_for_row("placements", event="resumed")
    scene.outlast_the_holds()
    assert product.incidents() == [incident]
    assert "1 open incident" in product.run("status", "--check", status=3).stderr

    product.run("mute", "--node", dead, "--for", "1h", "--reason", "swapping its disk")
    product.run("status", "--check")
    assert [(found["id"], found["muted"]) for found in product.json("incidents")] == [(incident["id"], True)]


def test_nodes_held_by_finalizers_are_a_stuck_drain_after_a_silence(scene, product):
    held = scene.nodes(3, "leaving", finalizers=["example.com/hold"])
    scene.nodes(3)
    scene.daemonsets("agent", ready=6)
    scene.record(hold={"stuck_drain": "7s"})

    for node in held:
        objects.set_taints(scene.admin, node, objects.taint("autoscaler.example.com/removing"))
        scene.admin.delete("nodes", None, node)

    incident = product.wait_for_incident(
        lambda found: found["nodes"] == held and "tainted" not in found["cause"]
    )
    assert [found["type"] for found in product.incidents()] == ["stuck_drain"]
    deleted = scene.admin.get("nodes", None, held[0])["metadata"]["deletionTimestamp"]
    assert f"terminating since {deleted[:16].replace('T', ' ')} UTC" in incident["cause"]
    assert having(product.rows("nodes", name=held[0])[-1:], terminating="true")


def test_a_controller_that_does_not_recount_is_marked_stale_with_both_numbers(live, scene, product):
    nodes = scene.nodes(3)
    scene.daemonsets("agent", ready=3)
    scene.record(hold={"misscheduled": "1h"})
    product.wait_for_state("coverage", "agent", numberReady=3)

    with live.controllers_paused():
        objects.set_taints(scene.admin, nodes[0], objects.taint("maintenance"))
        product.wait_for_state("coverage", "agent", stale="true")
        why = scene.why("agent")
        shown = product.run("why", "agent").stdout
        [status] = product.json("status")["workloads"]
        scene.outlast_the_holds()
    assert [why[side]["desiredNumberScheduled"] for side in ("reported", "computed")] == [3, 2]
    assert [why[side]["numberMisscheduled"] for side in ("reported", "computed")] == [0, 1]
    assert "reported (stale)" in shown
    assert status["state"] == "stale"
    assert "node-0 misscheduled: taint maintenance:NoSchedule" in status["detail"]
    assert product.incidents() == []

    objects.touch(scene.admin, scene.namespace, "agent", "recount")
    product.wait_for_state("daemonsets", "agent", numberMisscheduled=1)
    product.wait_for_state("coverage", "agent", stale="false")
    with live.controllers_paused():
        objects.set_taints(scene.admin, nodes[0])
        incident = product.wait_for_incident(type="stale_status", severity="info")
    assert "misscheduled 1 should be 0" in incident["cause"].lower()


def test_nodes_that_a_taint_always_excluded_are_named_and_raise_nothing(scene, product):
    scene.nodes(3)
    scene.nodes(5, "gpu", taints=[objects.taint("gpu", "true")])
    scene.daemonsets("agent", ready=3)
    scene.record()
    scene.outlast_the_holds()

    shown = product.run("why", f"{scene.namespace}/agent").stdout

    assert "3 of 8 nodes" in shown
    assert "3 of 8 nodes" in product.run("status", "--check").stdout
    assert having(product.rows("placements"), state="excluded", detail="taint gpu=true:NoSchedule")[4:]
    assert "UntoleratedTaint: taint gpu=true:NoSchedule" in shown
    assert product.incidents() == []


@pytest.mark.parametrize(
    ("taint", "type"), [("ToBeDeletedByClusterAutoscaler", "stuck_drain"), ("retiring", "misscheduled")]
)
def test_a_pod_lost_to_a_rollout_is_no_recovery_and_is_explained_after_the_node_is_gone(
    scene, product, taint, type
):
    doomed, _ = scene.nodes(2)
    scene.daemonsets("logs", ready=2)
    scene.record()
    objects.set_taints(scene.admin, doomed, objects.taint(taint))
    incident = product.wait_for_incident(type=type)

    objects.set_image(scene.admin, "daemonsets", scene.namespace, "logs", "app:2")

    lost = product.wait_for_row("placements", node=doomed, state="excluded")
    product.wait_for_state("rollouts", "logs", outcome="complete")
    product.wait_for_incident(
        lambda found: "lost" in found["cause"], id=incident["id"], closed="", clearSince=""
    )
    assert product.json("status")["workloads"][0]["state"] == "uncovered"
    meanwhile = format_time(wall_clock())
    scene.admin.delete("nodes", None, doomed)
    product.wait_for_row("placements", node=doomed, event="deleted")

    assert doomed not in [found["node"] for found in scene.why("logs")["nodes"]]
    then = scene.placed("logs", doomed, "--at", meanwhile)
    assert (then["state"], then["reason"], then["since"]) == ("excluded", "UntoleratedTaint", lost["time"])
    assert f"taint {taint}:NoSchedule" in then["detail"]
    assert "probably to a rollout (inferred" in then["detail"]


def test_a_pod_that_does_not_fit_is_pending_in_the_schedulers_words(scene, product):
    scene.nodes(2)
    containers = objects.containers("app:1", resources={"requests": {"cpu": "1"}})
    scene.daemonsets("agent", ready=2, pod={"containers": containers})
    scene.record()

    [full] = scene.nodes(1, "full", cpu="100m")

    incident = product.wait_for_incident(type="nodes_lacking")
    why = scene.why("agent")
    assert why["reported"]["currentNumberScheduled"] == why["reported"]["desiredNumberScheduled"] == 3
    [pending] = having(why["nodes"], node=full, state="pending", reason="Unschedulable")
    assert pending["detail"].startswith("Insufficient cpu: it requests 1,")
    assert incident["nodes"] == [full]
    assert "Insufficient cpu" in incident["cause"]


def refuse_by_policy(admin, namespace):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    spec = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "false", "message": "sign it"}],
    }
    admin.create("validatingadmissionpolicies", {"metadata": {"name": "signed-only"}, "spec": spec})
    only_here = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}}
    binding = {"policyName": "signed-only", "validationActions": ["Deny"], "matchResources": only_here}
    admin.create("validatingadmissionpolicybindings", {"metadata": {"name": "signed-only"}, "spec": binding})


def refuse_by_pod_security(admin, namespace):
    admin.patch(
        "namespaces",
        None,
        namespace,
        {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "baseline"}}},
    )


def refuse_by_quota(admin, namespace):
    admin.create(
        "resourcequotas",
        {"metadata": {"name": "tight", "namespace": namespace}, "spec": {"hard": {"pods": "0"}}},
    )


@pytest.mark.parametrize(
    ("refuse", "reason", "words"),
    [
        (refuse_by_policy, "AdmissionDenied", ["ValidatingAdmissionPolicy 'signed-only'"]),
        (refuse_by_pod_security, "AdmissionDenied", ['PodSecurity "baseline', "seLinuxOptions"]),
        (refuse_by_quota, "QuotaExceeded", ["exceeded quota: tight"]),
    ],
)
def test_refused_pods_are_missing_for_a_named_reason_after_the_event_has_gone(
    live, scene, product, refuse, reason, words
):
    pod = {"securityContext": {"seLinuxOptions": {"type": "spc_t"}}}
    [node] = scene.nodes(1)
    refuse(scene.admin, scene.namespace)

    def is_refusing():
        trial = {"metadata": {"name": "trial"}, "spec": pod | {"containers": objects.containers("app:1")}}
        try:
            scene.admin.request("POST", f"/api/v1/namespaces/{scene.namespace}/pods?dryRun=All", trial)
        except objects.ApiError as error:
            return "status unknown" not in str(error)

    wait_for(is_refusing)
    scene.record()
    scene.daemonsets("agent", pod=pod)
    incident = product.wait_for_incident(type="nodes_lacking", severity="critical")

    with live.controllers_paused():
        scene.running.stop()
        scene.admin.delete("events", scene.namespace)
        product.run("collect", "--once")
    placed = scene.placed("agent", node)
    assert (placed["state"], placed["reason"], placed["pod"]) == ("missing", reason, None)
    assert all(word in placed["detail"] and word in incident["cause"] for word in words)
    assert "last refused at 20" in placed["detail"]
    assert "agent-" not in placed["detail"]


def test_a_selector_typo_that_empties_every_node_is_critical(scene, product):
    scene.nodes(29, labels={"os": "linux"})
    scene.daemonsets("agent", ready=29, pod={"nodeSelector": {"os": "linux"}})
    scene.record()

    objects.set_pod_spec(scene.admin, "daemonsets", scene.namespace, "agent", nodeSelector={"os": "linx"})

    incident = product.wait_for_incident(lambda found: len(found["nodes"]) == 29)
    scene.wait_for_status("agent", desiredNumberScheduled=0, numberMisscheduled=0)
    assert (incident["type"], incident["severity"]) == ("coverage_dropped", "critical")
    assert "from 29 nodes to none" in incident["cause"]
    assert "nodeSelector os=linx" in incident["cause"]

    objects.set_pod_spec(scene.admin, "daemonsets", scene.namespace, "agent", nodeSelector={"os": "linux"})
    product.wait_for_incident(lambda found: found["closed"], id=incident["id"])
    assert [found["id"] for found in having(product.incidents(), type="coverage_dropped")] == [incident["id"]]


def test_a_network_agent_that_keeps_a_new_node_from_being_ready_is_blamed_itself(scene, product):
    scene.nodes(2)
    scene.daemonsets("cni", "logs", "proxy", ready=2, pod=EVERYWHERE)
    failures = {"cni": "CrashLoopBackOff", "logs": "ContainerCreating"}
    scene.kubelet.set_failure(
        lambda pod: (
            failures.get(pod["metadata"]["labels"]["app"]) if pod["spec"]["nodeName"] == "new-0" else None
        )
    )
    [new] = scene.nodes(1, "new", taints=[objects.taint("node.kubernetes.io/not-ready")])
    said = "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady"
    ready = {"type": "Ready", "status": "False", "reason": "KubeletNotReady", "message": said}
    scene.admin.set_status("nodes", None, new, conditions=[ready])
    scene.wait_for_status("proxy", numberReady=3)
    scene.record()

    incident = product.wait_for_incident(lambda found: "CrashLoopBackOff" in found["cause"])
    scene.outlast_the_holds()

    assert [(found["workloads"], found["nodes"]) for found in product.incidents()] == [
        (scene.subjects("cni", "logs"), [new])
    ]
    assert said in incident["cause"]
    assert "Check the kubelet" not in incident["advice"]
    placed = scene.placed("cni", new)
    assert placed["reason"] == "CrashLoopBackOff"
    assert placed["detail"].startswith(
        "container main exited with code 137 (OOMKilled); the node is not ready"
    )
    assert said in placed["detail"]

    objects.set_ready(scene.admin, new, False)
    silent = product.wait_for_incident(lambda found: "Check the kubelet" in found["advice"])
    assert "CrashLoopBackOff" not in silent["cause"]


def test_a_label_that_flips_on_every_gpu_node_is_an_incident_naming_it(scene, product):
    scene.nodes(1)
    gpus = scene.nodes(4, "gpu", labels={"gpu.present": "true"})
    scene.daemonsets("plugin", ready=4, pod={"nodeSelector": {"gpu.present": "true"}})
    scene.record()

    for node in gpus:
        scene.admin.patch("nodes", None, node, {"metadata": {"labels": {"gpu.present": "false"}}})

    incident = product.wait_for_incident(lambda found: found["nodes"] == gpus, severity="critical")
    assert incident["type"] == "coverage_dropped"
    assert "change of node labels, nodeSelector gpu.present=true" in incident["cause"]
    for node in gpus:
        scene.admin.delete("nodes", None, node)
    product.wait_for_incident(lambda found: found["closed"], id=incident["id"])
    assert len(product.incidents()) == 1


def test_leaving_out_nodes_where_no_pod_ever_worked_closes_the_incident_and_opens_none(scene, product):
    scene.nodes(2)
    virtual = scene.nodes(2, "virtual", labels={"type": "virtual"}, cpu="100m")
    containers = objects.containers("app:1", resources={"requests": {"cpu": "1"}})
    scene.daemonsets("agent", ready=2, pod={"containers": containers})
    scene.record(hold={"stuck_rollout": "1h", "misscheduled": "1h", "stale_status": "1h"})
    incident = product.wait_for_incident(lambda found: found["nodes"] == virtual)

    term = {"matchExpressions": [{"key": "type", "operator": "NotIn", "values": ["virtual"]}]}
    affinity = {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    }
    objects.set_pod_spec(scene.admin, "daemonsets", scene.namespace, "agent", affinity=affinity)

    product.wait_for_incident(lambda found: found["closed"], id=incident["id"])
    product.wait_for_state("rollouts", "agent", outcome="complete")
    scene.outlast_the_holds()
    assert having(product.incidents(), type="coverage_dropped") == []
    assert product.json("status")["workloads"][0]["state"] == "ok"


@pytest.mark.parametrize("pod", [EVERYWHERE, {}], ids=["tolerating", "misscheduled"])
def test_a_rollout_that_waits_behind_a_dead_node_is_part_of_that_nodes_incident(scene, product, pod):
    dead, *_ = scene.nodes(5)
    scene.daemonsets("agent", ready=5, pod=pod)
    scene.record()
    # A silent node's pods are marked as not ready, and nothing finishes their deletion.
    scene.kubelet.set_failure(lambda pod: "Hung" if pod["spec"]["nodeName"] == dead else None)
    objects.set_ready(scene.admin, dead, False)
    [stranded] = (
        item for item in scene.admin.items("pods", scene.namespace) if item["spec"]["nodeName"] == dead
    )
    not_ready = [{"type": "Ready", "status": "False"}]
    scene.admin.set_status("pods", scene.namespace, stranded["metadata"]["name"], conditions=not_ready)
    scene.wait_for_status("agent", numberReady=4)
    incident = product.wait_for_incident(type="nodes_lacking")
    assert "rollout" not in incident["cause"] + incident["change"]

    objects.set_image(scene.admin, "daemonsets", scene.namespace, "agent", "app:2")

    waits = f"The rollout of {scene.namespace}/agent waits behind this node."
    product.wait_for_incident(lambda found: waits in found["cause"], id=incident["id"])
    product.wait_for_state("rollouts", "agent", outcome="stalled")
    scene.outlast_the_holds()
    scene.wait_for_status("agent", updatedNumberScheduled=0, observedGeneration=2)
    assert len(product.incidents()) == 1

    objects.set_ready(scene.admin, dead, True)
    scene.kubelet.set_failure()
    product.wait_for_state("rollouts", "agent", outcome="complete")


def test_a_host_port_clash_and_a_scheduling_gate_are_two_incidents_with_their_own_advice(scene, product):
    scene.nodes(1)
    on_a_port = {"containers": objects.containers("app:1", ports=[{"containerPort": 80, "hostPort": 80}])}
    scene.daemonsets("first", ready=1, pod=on_a_port)
    scene.daemonsets("second", pod=on_a_port)
    scene.daemonsets("gated", pod={"schedulingGates": [{"name": "example.com/wait"}]})
    scene.record()

    for name, advice in (("second", "Change the hostPort"), ("gated", "remove the scheduling gate")):
        incident = product.wait_for_incident(lambda found, advice=advice: advice in found["advice"])
        assert incident["workloads"] == scene.subjects(name)
        assert "Make room" not in incident["advice"]
