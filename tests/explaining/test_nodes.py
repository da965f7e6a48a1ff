import base64
import json
import subprocess

import pytest

from tests.cluster import objects
from tests.product import having
from tests.tools import installed_programs


def request_certificate(admin, folder, node):
    command = f"req -new -newkey rsa -nodes -keyout {folder}/key -subj /O=system:nodes/CN=system:node:{node}"
    pem = subprocess.run(
        [installed_programs() / "openssl", *command.split()], capture_output=True, check=True
    ).stdout
    spec = {
        "request": base64.b64encode(pem).decode(),
        "signerName": "kubernetes.io/kubelet-serving",
        "usages": ["digital signature", "server auth"],
    }
    admin.create("certificatesigningrequests", {"metadata": {"name": "csr"}, "spec": spec})


def test_a_nodes_history_has_its_changes_and_no_heartbeat(bare_scene, product):
    admin = bare_scene.admin
    [node] = bare_scene.nodes(1)
    bare_scene.daemonsets("agent")
    bare_scene.record()
    product.wait_for_row("placements", node=node)

    for second in range(3):
        beat = {"type": "Ready", "status": "True", "lastHeartbeatTime": f"2026-01-01T00:00:0{second}Z"}
        admin.set_status("nodes", None, node, conditions=[beat])
    admin.patch("nodes", None, node, {"metadata": {"labels": {"pool": "spot"}}})
    product.wait_for_row("nodes", event="changed")
    assert len(product.rows("placements")) == 1
    objects.set_ready(admin, node, False)
    admin.delete("nodes", None, node)
    product.wait_for_row("nodes", event="deleted")

    rows = product.export("nodes")
    assert [(row["event"], row["ready"], row["taints"].count("unreachable")) for row in rows] == [
        ("added", "true", 0),
        ("changed", "true", 0),
        ("changed", "false", 0),
        ("changed", "false", 2),
        ("deleted", "", 0),
    ]
    assert json.loads(rows[1]["labels"])["pool"] == "spot"
    assert {row["nodeUid"] for row in product.export("placements")} == {rows[0]["uid"]}


def test_a_kubelets_pending_or_denied_certificate_request_stays_in_its_history(bare_scene, product):
    admin = bare_scene.admin
    node, other = bare_scene.nodes(2)
    bare_scene.record()

    request_certificate(admin, product.home, node)
    pending = '[{"signer":"kubernetes.io/kubelet-serving","state":"pending"}]'
    product.wait_for_state("nodes", node, certificateRequests=pending)
    denial = {"status": {"conditions": [{"type": "Denied", "status": "True"}]}}
    admin.patch("certificatesigningrequests", None, "csr/approval", denial)
    product.wait_for_state("nodes", node, certificateRequests=pending.replace("pending", "denied"))
    admin.delete("certificatesigningrequests", None, "csr")
    product.wait_for_state("nodes", node, certificateRequests="[]")

    assert len(product.rows("nodes", name=node)) == 4
    assert len(product.rows("nodes", name=other)) == 1


@pytest.mark.parametrize("missing", ["nodes", "pods"])
def test_without_permission_the_counters_are_recorded_and_why_names_what_is_missing(bare, product, missing):
    user = bare.new_user()
    objects.grant(bare.admin, user, {"daemonsets", "nodes", "pods"} - {missing})
    product.use(bare.write_kubeconfig(product.home / "kubeconfig", user))
    product.configure(incidents={"hold": {"nodes_lacking": "1s"}})
    objects.add_workload(bare.admin, "daemonsets", bare.namespace, "agent")
    bare.admin.set_status("daemonsets", bare.namespace, "agent", desiredNumberScheduled=3, numberAvailable=2)
    product.start("collect")

    assert "is short (2 of 3)" in product.wait_for_incident(type="nodes_lacking")["impact"]
    done = product.run("why", "agent", "-o", "json")

    why = json.loads(done.stdout)
    assert (why["reported"]["numberAvailable"], why["computed"], why["nodes"]) == (2, None, [])
    assert f"Not permitted to list {missing}," in done.stderr


def test_the_bundled_role_permits_everything(bare, product):
    user = bare.new_user()
    objects.grant_bundled_role(bare.admin, user)
    product.use(bare.write_kubeconfig(product.home / "kubeconfig", user))

    assert {line.split()[0] for line in product.run("doctor").stdout.splitlines()} == {"ok"}


def test_a_container_that_crashes_is_named_with_its_exit_reason(scene, product):
    bad, _ = scene.nodes(2)
    scene.kubelet.set_failure(lambda pod: "CrashLoopBackOff" if pod["spec"]["nodeName"] == bad else None)
    scene.daemonsets("agent", ready=1)
    scene.record()

    product.wait_for_row("placements", node=bad, reason="CrashLoopBackOff")

    assert having(
        [scene.placed("agent", bad)],
        state="unready",
        detail="container main exited with code 137 (OOMKilled)",
    )
    assert "Did you mean" in product.run("why", f"{scene.namespace}/agnet", status=1).stderr
