"""What stands in a pending pod's way, with the real scheduler and volume controller."""

from pathlib import Path

import yaml

from tests.cluster import objects
from tests.cluster.objects import SECRET, taint
from tests.explaining.test_pod_causes import stored_bytes, told
from tests.waiting import wait_for

RBAC = Path(__file__).parents[2] / "config" / "rbac.yaml"
NEW = {"persistentvolumeclaims", "persistentvolumes", "storageclasses", "configmaps"}
BY_HAND = "kubernetes.io/no-provisioner"


def asking(**requests):
    return {"containers": objects.containers("app:1", resources={"requests": requests, "limits": requests})}


def mounting(claim):
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]}


def claim_spec(storage_class, size="1Gi", modes=("ReadWriteOnce",), **more):
    resources = {"requests": {"storage": size}}
    return {"storageClassName": storage_class, "accessModes": modes, "resources": resources, **more}


def add_claim(scene, name, storage_class, **spec):
    metadata = {"name": name, "namespace": scene.namespace}
    body = {"metadata": metadata, "spec": claim_spec(storage_class, **spec)}
    return scene.admin.create("persistentvolumeclaims", body)


def add_class(scene, name, provisioner, **more):
    scene.admin.create("storageclasses", {"metadata": {"name": name}, "provisioner": provisioner, **more})


def add_volume(scene, name, storage_class, **more):
    spec = {
        "storageClassName": storage_class,
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "5Gi"},
    }
    body = {"metadata": {"name": name}, "spec": spec | {"hostPath": {"path": "/data"}} | more}
    scene.admin.create("persistentvolumes", body)


def wait_for_details(scene, wanted):
    """Until each workload's pending pod has just that detail, and an incident says so too."""

    def details():
        rows = (*scene.product.rows("pods"), *scene.product.rows("placements", state="pending"))
        latest = {row.get("workload") or row["daemonset"]: row["detail"] for row in rows if row["reason"]}
        return {name: latest.get(name) for name in wanted}

    try:
        wait_for(lambda: details() == wanted)
    finally:
        assert details() == wanted
    return {name: incident_of(scene, name, detail) for name, detail in wanted.items()}


def incident_of(scene, name, detail):
    def is_it(found):
        is_listed = any(workload.endswith(f"/{name}") for workload in found["workloads"])
        return is_listed and not found["closed"] and detail in found["cause"]

    return scene.product.wait_for_incident(is_it)


def test_the_one_verdict_that_matters_and_the_node_taint_or_request_behind_it(scene):
    admin = scene.admin
    objects.add_node(
        admin, "master", {"pool": "none"}, [taint("node-role.kubernetes.io/control-plane")], cpu="64"
    )
    objects.add_node(admin, "general", {"pool": "general"}, cpu="4")
    objects.add_node(admin, "closed", {"pool": "db"})
    objects.add_node(admin, "gpu", {"pool": "gpu"}, [taint("gpu", "true")])
    admin.set_status(
        "nodes", None, "gpu", allocatable={"example.com/gpu": "2"}, capacity={"example.com/gpu": "2"}
    )
    admin.patch("nodes", None, "closed", {"spec": {"unschedulable": True}})
    general = {"nodeSelector": {"pool": "general"}}
    term = {"labelSelector": {"matchLabels": {"app": "apart"}}, "topologyKey": "kubernetes.io/hostname"}
    apart = {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}
    scene.deployments("pinned", "pinned-too", replicas=1, pod={"nodeSelector": {"pool": "db"}})
    scene.deployments("typo", replicas=1, pod={"nodeSelector": {"pool": "genral"}})
    scene.deployments("trainer", replicas=1, pod=asking(**{"example.com/gpu": "1"}))
    scene.deployments("huge", replicas=1, pod=asking(cpu="32"))
    scene.deployments("crowded", pod=general | asking(cpu="3"))
    scene.deployments("apart", pod=apart)
    scene.daemonsets("agent", pod=general | asking(memory="100Gi"))
    scene.record()

    cordoned = "every node that suits it is cordoned (unschedulable): closed"
    incidents = wait_for_details(
        scene,
        {
            "pinned": cordoned,
            "pinned-too": cordoned,
            "typo": "no node matches its node affinity/selector: nodeSelector pool=genral",
            "trainer": "untolerated taint gpu=true:NoSchedule on gpu, and no other node suits it",
            "huge": "Insufficient cpu: it requests 32, and no node that it may use has more than 16",
            "crowded": "Insufficient cpu",
            "apart": "node(s) didn't match pod anti-affinity rules; cordoned: closed",
            "agent": "Insufficient memory: it requests 100Gi, and no node that it may use has more than 64Gi",
        },
    )

    ids = {name: found["id"] for name, found in incidents.items()}
    assert (ids["pinned"] == ids["pinned-too"], len(set(ids.values()))) == (True, 7)
    assert {name: found["advice"].split()[0] for name, found in incidents.items()} == {
        **{"pinned": "Uncordon", "pinned-too": "Uncordon", "typo": "Mend", "trainer": "Tolerate"},
        **{"huge": "Lower", "agent": "Lower", "crowded": "Make", "apart": "Add"},
    }
    assert "describe node closed" in incidents["pinned"]["commands"]
    assert cordoned in scene.product.run("status").stdout


def test_each_reason_for_which_a_claim_is_not_bound(scene):
    admin, namespace = scene.admin, scene.namespace
    scene.nodes(1, labels={"zone": "a"})
    add_class(scene, "manual", BY_HAND)
    add_class(scene, "cloud", "disks.example.com", parameters={"password": SECRET})
    add_class(scene, "late", "late.example.com", volumeBindingMode="WaitForFirstConsumer")
    add_volume(scene, "free", "manual")
    elsewhere = [{"matchExpressions": [{"key": "zone", "operator": "In", "values": ["b"]}]}]
    add_volume(scene, "far", "far", nodeAffinity={"required": {"nodeSelectorTerms": elsewhere}})
    claims = {
        "no-class": add_claim(scene, "no-class", "fast"),
        "no-class-too": add_claim(scene, "no-class-too", "fast"),
        "large": add_claim(scene, "large", "manual", size="50Gi"),
        "many": add_claim(scene, "many", "manual", modes=["ReadWriteMany"]),
        "picky": add_claim(scene, "picky", "manual", selector={"matchLabels": {"tier": "gold"}}),
        "failing": add_claim(scene, "failing", "cloud"),
        "silent": add_claim(scene, "silent", "late"),
        "far": add_claim(scene, "far", "far"),
    }
    about = {key: claims["failing"]["metadata"][key] for key in ("name", "namespace", "uid")}
    event = {
        "metadata": {"name": "failing", "namespace": namespace},
        "involvedObject": about | {"kind": "PersistentVolumeClaim"},
        "type": "Warning",
        "reason": "ProvisioningFailed",
        "message": f'failed to provision volume with StorageClass "cloud": {SECRET}: permission denied',
    }
    admin.create("events", event)
    for name in (*claims, "absent"):
        scene.deployments(name, replicas=1, pod=mounting(name))
    scene.record()

    unbound = {
        "no-class": "its storage class fast does not exist (not found)",
        "no-class-too": "its storage class fast does not exist (not found)",
        "large": "no free volume has the size that it requests: 50Gi, against at most 5Gi",
        "many": "no free volume has its access mode ReadWriteMany",
        "picky": "no free volume matches its selector tier=gold",
        "failing": "the provisioner of class cloud failed: permission denied",
        "silent": "it waits for late.example.com, the provisioner of class late",
    }
    incidents = wait_for_details(
        scene,
        {name: f"claim {name} is unbound: {words}" for name, words in unbound.items()}
        | {
            "absent": "the claim absent does not exist (not found)",
            "far": "volume node affinity conflict: the volume of claim far needs nodeAffinity zone in (b), "
            "which no node that it may use has",
        },
    )

    ids = {name: found["id"] for name, found in incidents.items()}
    assert (ids["no-class"] == ids["no-class-too"], len(set(ids.values()))) == (True, 8)
    assert incidents["no-class"]["title"].startswith("No such storage class in test")
    assert "describe persistentvolumeclaim large" in incidents["large"]["commands"]
    scene.running.stop()
    scene.product.run("collect", "--once")
    rows = len(scene.product.rows("pods"))
    scene.product.run("collect", "--once")
    assert len(scene.product.rows("pods")) == rows
    assert SECRET.encode() not in stored_bytes(scene.product)


def test_a_storage_quota(scene):
    scene.nodes(1)
    quota = {
        "metadata": {"name": "disks", "namespace": scene.namespace},
        "spec": {"hard": {"requests.storage": "1Gi"}},
    }
    scene.admin.create("resourcequotas", quota)
    wait_for(lambda: scene.admin.get("resourcequotas", scene.namespace, "disks")["status"].get("used"))
    spec = claim_spec("any", size="9Gi")
    templates = [{"metadata": {"name": "data"}, "spec": spec}]
    scene.deployments("db", resource="statefulsets", replicas=1, volumeClaimTemplates=templates)
    scratch = {"volumes": [{"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": spec}}}]}
    scene.deployments("cache", replicas=1, pod=scratch)
    scene.record()

    for name in ("db", "cache"):
        incident_of(scene, name, "exceeded quota: disks, requested: requests.storage=9Gi")


def test_without_the_new_permissions_it_says_what_it_did_before_and_shows_the_rules(live, scene):
    user = live.new_user()
    earlier = [
        rule for rule in yaml.safe_load(RBAC.read_text())["rules"] if NEW.isdisjoint(rule["resources"])
    ]
    objects.grant(scene.admin, user, [resource for rule in earlier for resource in rule["resources"]])
    scene.product.use(live.write_kubeconfig(scene.product.home / "user.yaml", user))
    scene.nodes(1)
    add_class(scene, "manual", BY_HAND)
    add_claim(scene, "data", "manual")
    scene.deployments("db", replicas=1, pod=mounting("data"))
    scene.deployments("web", replicas=1, labels={"app": "web"})
    scene.record()

    incident_of(scene, "db", "pod has unbound immediate PersistentVolumeClaims (data)")

    assert told(scene, "db")[0][1] == "Unschedulable"
    scene.product.run("status", "--check", "-l", "app=web")
    advice = scene.product.run("doctor").stdout
    for resource in NEW:
        assert f"resources: [{resource}], verbs: [list, watch]" in advice
