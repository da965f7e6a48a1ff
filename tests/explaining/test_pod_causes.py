"""Why a scalable workload is short, on the real controllers and scheduler."""

import json

from kubelapse.history.page_url import stamp
from tests.cluster import objects, pod_statuses
from tests.cluster.objects import SECRET
from tests.cluster.pod_statuses import warn
from tests.dashboard.reading import Page
from tests.waiting import wait_for

LIMITED = {"containers": objects.containers("app:1", resources={"limits": {"memory": "256Mi"}})}


def stored_bytes(product):
    return b"".join(path.read_bytes() for path in product.home.glob("history.db*"))


def told(scene, name, *flags):
    return [(pod["state"], pod["reason"], pod["detail"]) for pod in scene.why(name, *flags)["pods"]]


def test_each_failure_that_a_status_names_also_long_after_and_for_daemonsets(scene):
    product = scene.product
    cases = {
        "memory": (
            pod_statuses.OUT_OF_MEMORY,
            "CrashLoopBackOff",
            "code 137 (OOMKilled), at its memory limit of 256Mi",
        ),
        "exit": (pod_statuses.EXITED, "CrashLoopBackOff", "container main exited with code 3"),
        "image": ("ImagePullBackOff", "ImagePullBackOff", "image app:1"),
        "config": (
            pod_statuses.NO_CONFIG_MAP,
            "CreateContainerConfigError",
            'configmap "settings" not found',
        ),
        "command": (pod_statuses.BAD_COMMAND, "RunContainerError", "container main"),
        "init": (pod_statuses.INIT_FAILS, "CrashLoopBackOff", "init container migrate exited with code 1"),
        "gate": (pod_statuses.GATE_CLOSED, "ReadinessGatesNotReady", '"example.com/lb"'),
    }
    scene.nodes(1)
    scene.fail(**{f"{name}{suffix}": case[0] for name, case in cases.items() for suffix in ("", "-ds")})
    pod = LIMITED | {"initContainers": [{"name": "migrate", "image": "migrate:1"}]}
    scene.deployments(*cases, replicas=1, pod=pod)
    scene.daemonsets(*(f"{name}-ds" for name in cases), pod=pod)
    scene.record()
    for name, (_, reason, _) in cases.items():
        product.wait_for_row("pods", workload=name, reason=reason)
        product.wait_for_row("placements", daemonset=f"{name}-ds", reason=reason)
    incident = product.wait_for_incident(
        lambda found: found["workloads"] == scene.subjects("memory", kind="Deployment")
    )
    then = stamp(product.clock())
    assert "memory limit of 256Mi" in product.run("status").stdout
    product.wait_until_recorded()
    scene.admin.delete("deployments", scene.namespace)
    product.wait_for_state("scales", "memory", event="deleted")

    for name, (_, reason, words) in cases.items():
        [(state, found, detail)] = told(scene, name, "--at", then)
        assert (state, found, words in detail) == ("unready", reason, True), detail
        assert scene.placed(f"{name}-ds", "node-0", "--at", then)["detail"] == detail
    assert ("is down (0 of 1)" in incident["impact"], incident["cause"][:16]) == (True, "CrashLoopBackOff")
    assert "Raise the memory limit" in incident["advice"]
    assert [cause["reason"] for cause in json.loads(incident["causes"])] == ["CrashLoopBackOff"]
    shown = product.read(
        lambda reader: Page(reader.store, f"scale?workload={scene.namespace}/memory&at={then}")
    )
    assert "256Mi" in shown.rows("Pods, and why")[0]
    assert shown.bars("CrashLoopBackOff")[0][0] == "unready"
    assert any("CrashLoopBackOff" in row and "node-0" in row for row in shown.rows("Pods through time"))
    assert len(shown.follow("node-0").rows("Other workloads")) == len(cases)
    assert SECRET.encode() not in stored_bytes(product)


def test_what_only_an_event_knew_outlasts_it_and_a_restart_without_a_probes_output(scene):
    product = scene.product
    missing = 'MountVolume.SetUp failed for volume "tls" : secret "tls" not found'
    cases = {
        "mount": (pod_statuses.CREATING, "FailedMount", missing),
        "agent": (pod_statuses.CREATING, "FailedMount", missing),
        "probe": (pod_statuses.RUNNING_UNREADY, "Unhealthy", f"Readiness probe failed: {SECRET}"),
        "killed": (
            pod_statuses.EXITED,
            "Unhealthy",
            "Liveness probe failed: HTTP probe failed with statuscode: 500",
        ),
    }
    scene.nodes(1)
    scene.fail(**{name: case[0] for name, case in cases.items()})
    scene.deployments("mount", "probe", "killed", replicas=1)
    scene.daemonsets("agent")
    scene.record()
    for name, (_, reason, message) in cases.items():
        [pod] = wait_for(
            lambda name=name: [pod for pod in scene.pods(name) if pod["status"].get("containerStatuses")]
        )
        warn(scene.admin, pod, reason, message)
        warn(
            scene.admin,
            pod,
            "FailedMount",
            "Unable to attach or mount volumes: timed out waiting for the condition",
        )
    wait_for(lambda: "after its liveness probe failed" in str(product.rows("pods", workload="killed")))
    product.wait_until_recorded(1)

    scene.admin.delete("events", scene.namespace)
    scene.running.stop()
    scene.record()
    product.wait_for_row("pods", event="resumed")
    product.wait_for_row("placements", event="resumed")

    assert told(scene, "mount") == [("unready", "FailedMount", missing)]
    assert scene.placed("agent", "node-0")["detail"] == missing
    assert told(scene, "probe") == [("unready", "ProbeFailed", "the readiness probe of container main fails")]
    assert "after its liveness probe failed" in told(scene, "killed")[0][2]
    assert SECRET.encode() not in stored_bytes(product)


def test_what_the_scheduler_says_and_eviction_and_preemption(scene):
    product, admin = scene.product, scene.admin
    scene.nodes(1, cpu="2")
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    admin.create(
        "persistentvolumeclaims", {"metadata": {"name": "data", "namespace": scene.namespace}, "spec": claim}
    )

    def needing(cpu):
        return {"containers": objects.containers("app:1", resources={"requests": {"cpu": cpu}})}

    scene.deployments("big", replicas=1, pod=needing("8"))
    scene.deployments("lost", replicas=1, pod={"nodeSelector": {"pool": "none"}})
    scene.deployments("gated", replicas=1, pod={"schedulingGates": [{"name": "example.com/quota"}]})
    scene.deployments(
        "volume", replicas=1, pod={"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]}
    )
    scene.deployments("victim", replicas=1, pod=needing("2"))
    scene.deployments("evicted", replicas=1)
    scene.record()
    for name, words in {
        "big": "Insufficient cpu",
        "lost": "no node matches its node affinity/selector",
        "gated": "(example.com/quota)",
        "volume": "claim data is unbound: it has no storage class",
    }.items():
        wait_for(
            lambda name=name, words=words: (
                words in str(product.rows("pods", workload=name, state="pending")[-1:]).replace("\\", "")
            ),
            words,
        )
    product.wait_for_row("pods", workload="victim", state="ready")
    first = product.wait_for_row("pods", workload="evicted", state="ready")["name"]

    scene.kubelet.set_failure(
        lambda pod: (
            pod_statuses.EVICTED
            if pod["metadata"]["name"] == first
            else "Hung"
            if "victim" in pod["metadata"]["name"]
            else None
        )
    )
    scene.deployments(
        "urgent", replicas=1, pod=needing("2") | {"priorityClassName": "system-cluster-critical"}
    )

    product.wait_for_row("pods", workload="victim", state="terminating", reason="Preempted")
    product.wait_for_row("pods", name=first, reason="Evicted", detail="The node was low on resource: memory.")
    wait_for(lambda: scene.why("evicted")["computed"]["readyReplicas"] == 1)
    assert scene.why("evicted")["computed"]["statusReplicas"] == 1


def test_a_statefulset_that_waits_and_one_that_a_quota_refuses(scene):
    product = scene.product
    scene.nodes(1)
    scene.fail(db="CrashLoopBackOff")
    quota = {"metadata": {"name": "small", "namespace": scene.namespace}, "spec": {"hard": {"pods": "2"}}}
    scene.deployments("db", replicas=3, resource="statefulsets")
    wait_for(lambda: scene.pods("db"))
    scene.admin.create("resourcequotas", quota)
    wait_for(lambda: scene.admin.get("resourcequotas", scene.namespace, "small")["status"].get("used"))
    scene.deployments("queue", replicas=2, resource="statefulsets")
    wait_for(lambda: scene.pods("queue"))
    scene.deployments("web")
    scene.daemonsets("agent")
    scene.record()

    shared = product.wait_for_incident(lambda found: len(found["workloads"]) == 3)
    own = product.wait_for_incident(
        lambda found: found["workloads"] == scene.subjects("db", kind="StatefulSet")
    )

    waits = ("missing", "WaitingForOrdinal", "the StatefulSet waits for db-0 to be available")
    assert told(scene, "db")[:2] == [waits, waits]
    assert [pod["pod"] for pod in scene.why("db")["pods"]] == ["", "", "db-0"]
    for name in ("queue", "web"):
        state, reason, detail = told(scene, name)[0]
        assert (state, reason, detail.startswith("exceeded quota: small")) == (
            "missing",
            "QuotaExceeded",
            True,
        ), detail
    assert "exceeded quota: small" in shared["cause"]
    assert "CrashLoopBackOff" in own["cause"]
    assert len(product.incidents()) == 2


def test_every_kind_has_its_pods_and_a_jobs_or_a_bare_one_is_not_among_them(scene):
    product, admin, namespace = scene.product, scene.admin, scene.namespace
    scene.nodes(1)
    pools = objects.add_scalable_kind(admin, "Pool", "example.com")
    for resource in ("deployments", "statefulsets", "replicasets", "replicationcontrollers"):
        scene.deployments(resource, resource=resource)
    scene.deployments("twin"), scene.deployments("twin", resource="statefulsets", replicas=1)

    def owned_by(kind, owner, api_version="example.com/v1"):
        reference = {"apiVersion": api_version, "kind": kind, "controller": True}
        return {"ownerReferences": [reference | {key: owner["metadata"][key] for key in ("name", "uid")}]}

    for name, child in (("rollout", "replicasets"), ("operator", "statefulsets"), ("selecting", None)):
        objects.add_custom(admin, pools, "Pool", namespace, name, size=2)
        admin.set_status(pools, namespace, name, size=2, pods=f"app={name}-child" if not child else "")
        scene.deployments(f"{name}-child", resource=child or "deployments")
        if child:
            admin.patch(
                child,
                namespace,
                f"{name}-child",
                {"metadata": owned_by("Pool", admin.get(pools, namespace, name))},
            )
    job = admin.request(
        "POST",
        f"/apis/batch/v1/namespaces/{namespace}/jobs",
        {
            "metadata": {"name": "job"},
            "spec": {"template": {"spec": {"restartPolicy": "Never", "containers": objects.containers("a")}}},
        },
    )
    for name, more in (("of-job", owned_by("Job", job, "batch/v1")), ("bare", {})):
        metadata = {"name": name, "namespace": namespace, "labels": {"app": "selecting-child"}} | more
        admin.create("pods", {"metadata": metadata, "spec": {"containers": objects.containers("a")}})
    scene.record()

    names = (
        "deployments",
        "statefulsets",
        "replicasets",
        "replicationcontrollers",
        "rollout",
        "rollout-child",
        "operator",
        "selecting",
    )
    product.wait_for_row("pods", workload="rollout", kind="Pool", state="ready")
    for name in names:
        wait_for(lambda name=name: told(scene, name) == [("ready", None, None)] * 2, name)
        listed = product.export("pods", "--at", "now", "--workload", f"{namespace}/{name}")
        assert len(listed) == 2, name
    assert not {"of-job", "bare"} & {row["name"] for row in product.rows("pods")}
    assert "the Deployment" in product.run("why", "twin", status=2).stderr
    assert len(told(scene, "twin", "--kind", "statefulset")) == 1
    header = product.run("export", "pods").stdout.partition("\r\n")[0]
    assert header.startswith("time,event,cluster,namespace,name,uid,apiGroup,kind,workload,")
    assert header.endswith(
        ",workload,node,state,updated,reason,detail,images,restarts,lastExit,lastExitAt,unreadySince"
    )


def test_under_ondelete_the_images_are_those_that_the_pods_run(scene):
    product = scene.product
    scene.nodes(3)
    scene.daemonsets("agent", ready=3, updateStrategy={"type": "OnDelete"})
    scene.deployments("db", replicas=3, resource="statefulsets", updateStrategy={"type": "OnDelete"})
    scene.wait_for_status("db", "statefulsets", readyReplicas=3)
    scene.record()
    for resource, name in (("daemonsets", "agent"), ("statefulsets", "db")):
        objects.set_image(scene.admin, resource, scene.namespace, name, "app:2")
        scene.wait_for_status(name, resource, observedGeneration=2)
        scene.admin.delete("pods", scene.namespace, scene.pods(name)[0]["metadata"]["name"])
    for dataset in ("pods", "placements"):
        product.wait_for_row(dataset, images='["app:2"]', state="ready")

    for name, page in (("agent", "daemonsets"), ("db", "scale")):
        words = "app:2 on 1 of 3 pods (the template); app:1 on 2 of 3 pods"
        assert words in product.run("why", name).stdout
        assert (
            words
            in product.read(
                lambda reader, address=f"{page}?workload={scene.namespace}/{name}": Page(
                    reader.store, address
                )
            ).text
        )


def test_without_permission_to_list_pods_or_budgets_the_counters_still_raise_an_incident(scene, live):
    product, user = scene.product, live.new_user()
    objects.grant(live.admin, user, ["deployments", "replicasets", "daemonsets"])
    product.use(live.write_kubeconfig(product.home / "config", user))
    scene.deployments("web")
    product.configure(incidents={"hold": {"replicas_short": "1s"}})
    product.start("collect")

    assert "is down (0 of 2)." in product.wait_for_incident()["impact"]
    wait_for(lambda: "poddisruptionbudgets" in str(product.problems()) and "pods;" in str(product.problems()))
    found = scene.why("web")
    assert (found["computed"], found["pods"]) == (None, [])
    assert "resources: [pods], verbs: [list, watch]" in found["notes"][0]


def test_a_cluster_scoped_owner_and_a_template_with_a_copied_hash_label(scene):
    admin = scene.admin
    scene.nodes(1)
    fleets = objects.add_scalable_kind(admin, "Fleet", "example.com", "Cluster")
    objects.add_custom(admin, fleets, "Fleet", None, "fleet", size=2)
    admin.set_status(fleets, None, "fleet", size=2, pods="app=web")
    labels = {"app": "web", "pod-template-hash": "copied"}
    scene.deployments(
        "web", template={"metadata": {"labels": labels}, "spec": {"containers": objects.containers("a")}}
    )
    scene.record()
    scene.product.wait_for_row("scales", name="fleet"), scene.product.wait_for_row("pods")

    wait_for(lambda: (scene.why("web")["computed"] or {}).get("updatedReplicas") == 2)
    wait_for(lambda: [pod["state"] for pod in scene.product.json("why", "fleet")["pods"]] == ["ready"] * 2)
