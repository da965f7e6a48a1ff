import json

import pytest

from tests.cluster import objects
from tests.cluster.admin import ApiError
from tests.product import having
from tests.waiting import wait_for

BUILT_IN = ("deployments", "statefulsets", "replicasets", "replicationcontrollers")


def scale_cells(admin, resource, namespace, name):
    scale = admin.get(resource, namespace, f"{name}/scale")
    return {
        "specReplicas": scale["spec"].get("replicas", 0),
        "statusReplicas": scale["status"]["replicas"],
        "selector": scale["status"].get("selector", ""),
    }


def add_pool(cluster, name="pool", **spec):
    resource = "pools.example.com"
    if not cluster.admin.items("customresourcedefinitions"):
        objects.add_scalable_kind(cluster.admin, "Pool", "example.com")
    objects.add_custom(cluster.admin, resource, "Pool", cluster.namespace, name, **spec)
    return resource


def test_recorded_values_equal_the_scale_subresource_for_every_kind(live, product):
    admin, namespace = live.admin, live.namespace
    objects.add_node(admin, "node")
    expressions = [
        {"key": "tier", "operator": "NotIn", "values": ["db", "cache"]},
        {"key": "app", "operator": "Exists"},
        {"key": "legacy", "operator": "DoesNotExist"},
    ]
    for resource in BUILT_IN:
        objects.add_workload(admin, resource, namespace, resource, replicas=2)
    selector = {"matchLabels": {"app": "picky"}, "matchExpressions": expressions}
    objects.add_workload(admin, "deployments", namespace, "picky", replicas=1, selector=selector)
    pools = add_pool(live, size=2)
    admin.set_status(pools, namespace, "pool", size=1, pods="app=pool")
    fleets = objects.add_scalable_kind(admin, "Fleet", "example.com", scope="Cluster")
    objects.add_custom(admin, fleets, "Fleet", None, "fleet", size=2)
    admin.set_status(fleets, None, "fleet", size=0)
    everything = [
        *((resource, namespace, resource) for resource in BUILT_IN),
        ("deployments", namespace, "picky"),
        (pools, namespace, "pool"),
        (fleets, None, "fleet"),
    ]
    product.start("collect")

    for replicas in (3, 0):
        for target in everything:
            admin.scale(*target, replicas)
        for target in everything:
            if "." not in target[0]:
                wait_for(lambda: scale_cells(admin, *target)["statusReplicas"] == replicas)  # noqa: B023
            expected = scale_cells(admin, *target)
            assert expected["specReplicas"] == replicas
            product.wait_for_state("scales", target[2], **expected)

    # The Deployments' own ReplicaSets are left out.
    assert {row["name"] for row in product.export("scales")} == {name for _, _, name in everything}


def test_built_in_kinds_keep_readiness_conditions_owner_and_labels(bare, product):
    admin, namespace = bare.admin, bare.namespace
    objects.add_workload(
        admin, "deployments", namespace, "web", replicas=9, labels={"team": "shop"}, manager="helm"
    )
    owner = {"apiVersion": "example.com/v1", "kind": "Site", "name": "shop", "uid": "1", "controller": True}
    admin.patch("deployments", namespace, "web", {"metadata": {"ownerReferences": [owner]}})
    conditions = [
        {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded", "message": "late"},
        {
            "type": "ReplicaFailure",
            "status": "True",
            "reason": "FailedCreate",
            "message": "exceeded quota: tight",
        },
    ]
    counts = {"readyReplicas": 6, "availableReplicas": 5, "updatedReplicas": 4}
    admin.set_status("deployments", namespace, "web", replicas=7, conditions=conditions, **counts)

    product.run("collect", "--once")

    [row] = product.export("scales")
    assert having([row], specReplicas=9, statusReplicas=7, owner="Site/shop", scaledBy="helm", **counts)
    assert having([row], progressing=False, progressingReason="ProgressDeadlineExceeded")
    assert having([row], replicaFailure=True, replicaFailureMessage="exceeded quota: tight")
    assert json.loads(row["labels"]) == {"team": "shop"}


@pytest.mark.parametrize("custom", [False, True])
def test_each_change_of_replicas_names_its_writer_or_unknown(bare, product, custom):
    if custom:
        resource = add_pool(bare, "web", size=1)
    else:
        resource = "deployments"
        objects.add_workload(bare.admin, resource, bare.namespace, "web", replicas=1)
    product.start("collect")
    product.wait_for_state("scales", "web", specReplicas=1, scaledBy="tests")

    bare.admin.scale(resource, bare.namespace, "web", 4, manager="keda")
    product.wait_for_state("scales", "web", specReplicas=4, scaledBy="keda")
    bare.admin.scale(resource, bare.namespace, "web", 0, manager="night-shift")
    assert product.wait_for_state("scales", "web", specReplicas=0)["scaledBy"] in ("unknown", "night-shift")


def test_one_object_whose_scale_answers_500_shows_the_error_and_the_rest_are_recorded(bare, product):
    pools = add_pool(bare, "broken", other=1)
    add_pool(bare, "sound", size=2)
    bare.admin.set_status(pools, bare.namespace, "sound", size=1)
    with pytest.raises(ApiError, match="500"):
        bare.admin.get(pools, bare.namespace, "broken/scale")
    product.start("collect")

    broken = product.wait_for_state("scales", "broken", specReplicas="", statusReplicas="")
    assert "500" in broken["error"]
    assert ".spec.size" in broken["error"]
    product.wait_for_state("scales", "sound", specReplicas=2, error="")
    assert [(status["name"], status["state"]) for status in product.json("status")["workloads"]][1] == (
        "broken",
        "error",
    )

    bare.admin.patch(pools, bare.namespace, "broken", {"spec": {"size": 5}})
    product.wait_for_state("scales", "broken", specReplicas=5, error="")


@pytest.mark.parametrize("may_read_definitions", [True, False])
def test_replicas_that_are_not_reported_are_unknown_and_a_reported_zero_is_zero(
    bare, product, may_read_definitions
):
    statuses = {"silent": {}, "vague": {"phase": "Ready"}, "zero": {"size": 0}, "unowned": {"size": 0}}
    for name, status in (statuses | {"two": {"size": 2}, "other": {"failures": 0}}).items():
        pools = add_pool(bare, name, size=3)
        if status:
            bare.admin.set_status(pools, bare.namespace, name, **status)
    bare.admin.patch(pools, bare.namespace, "unowned", {"metadata": {"managedFields": [{}]}})
    user = bare.new_user()
    objects.grant(bare.admin, user, ["*"] if may_read_definitions else ["pools", "pools/scale"])
    product.use(bare.write_kubeconfig(product.home / "config", user))

    product.run("collect", "--once")

    assert {
        row["name"]: row["statusReplicas"] for row in product.rows("scales", specReplicas=3, error="")
    } == {
        "silent": "",
        "vague": "",
        "zero": "0",
        "unowned": "0",
        "two": "2",
        # Without the definition, this 0 could be the replicas.
        "other": "" if may_read_definitions else "0",
    }


def test_a_kind_installed_and_removed_later_is_noticed_without_a_restart(bare, product):
    objects.add_workload(bare.admin, "deployments", bare.namespace, "web")
    running = product.start("collect", "--interval", "1s")
    product.wait_for_row("scales", name="web")

    pools = add_pool(bare, size=2)
    product.wait_for_state("scales", "pool", kind="Pool", apiGroup="example.com", specReplicas=2)
    bare.admin.delete("customresourcedefinitions", None, pools)
    product.wait_for_state("scales", "pool", event="deleted")
    wait_for(lambda: not bare.admin.items("customresourcedefinitions"))
    add_pool(bare, size=7)
    product.wait_for_state("scales", "pool", event="added", specReplicas=7)

    wait_for(lambda: not product.problems())
    assert running.stop() == 0


def test_plain_discovery_finds_custom_kinds_on_a_server_without_the_aggregated_form(bare, proxy, product):
    add_pool(bare, size=2)
    proxy.intercept = lambda request: (
        request.path in ("/api", "/apis") and request.forward("application/json")
    )

    product.run("collect", "--once")

    assert having(product.export("scales"), kind="Pool", specReplicas=2)
    assert "/apis/example.com/v1" in proxy.paths


@pytest.mark.parametrize(
    ("status", "selector"),
    [
        ({"selector": {"b": "2", "a": "1"}}, "a=1,b=2"),
        ({"selector": {"a": "1"}, "targetSelector": "a=1,b in (2,3)"}, "a=1,b in (2,3)"),
        ({"targetSelector": "a"}, "a"),
    ],
)
def test_the_beta_forms_of_a_selector_become_one_string(bare, proxy, product, status, selector):
    add_pool(bare, size=2)
    beta = {"apiVersion": "apps/v1beta2", "spec": {"replicas": 2}, "status": {"replicas": 1} | status}
    proxy.intercept = lambda request: request.path.endswith("/scale") and request.reply(beta)

    product.run("collect", "--once")

    assert having(product.export("scales"), specReplicas=2, statusReplicas=1, selector=selector)


def test_one_failing_resource_does_not_stop_the_others(bare, proxy, product):
    objects.add_workload(bare.admin, "deployments", bare.namespace, "web")
    objects.add_workload(bare.admin, "statefulsets", bare.namespace, "db")
    proxy.intercept = lambda request: "/statefulsets" in request.path and request.reply(b"etcd is sad", 500)

    done = product.run("collect", "--once", status=1)

    assert "statefulsets.apps" in done.stderr
    assert "etcd is sad" in done.stderr
    assert [row["name"] for row in product.export("scales")] == ["web"]
