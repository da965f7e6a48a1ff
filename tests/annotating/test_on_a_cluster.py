"""Annotations on a real control plane."""

from tests.cluster import objects
from tests.explaining.conftest import Scene
from tests.waiting import wait_for


def annotate(admin, resource, namespace, name, **values):
    annotations = {f"kubelapse/{key}": value for key, value in values.items()}
    admin.patch(resource, namespace, name, {"metadata": {"annotations": annotations}})


def in_force(product, field):
    found = product.json("status")["workloads"]
    return {one["name"]: (one["annotations"] or {}).get(field) for one in found}


def test_every_kind_is_read_by_a_poll_and_by_a_running_collector(bare, product):
    admin, namespace = bare.admin, bare.namespace
    kinds = ["daemonsets", "deployments", "statefulsets", "replicasets", "replicationcontrollers"]
    for kind in kinds:
        objects.add_workload(admin, kind, namespace, kind)
    objects.add_job(admin, namespace, "jobs")
    objects.add_cron_job(admin, namespace, "cronjobs", "@yearly")
    pools = objects.add_scalable_kind(admin, "Pool", "teams.example.com")
    objects.add_custom(admin, pools, "Pool", namespace, pools, size=1)
    kinds += ["jobs", "cronjobs", pools]
    annotate(admin, "namespaces", None, namespace, hold="1m", target="99")
    for kind in kinds:
        annotate(admin, kind, namespace, kind, hold="2m")

    product.run("collect", "--once")
    assert in_force(product, "hold") == dict.fromkeys(kinds, "2m")
    assert in_force(product, "target") == dict.fromkeys(kinds, "99")

    product.start("collect")
    for value, expected in (("3m", "3m"), (None, "1m")):
        for kind in kinds:
            annotate(admin, kind, namespace, kind, hold=value)
        wanted = dict.fromkeys(kinds, expected)
        wait_for(lambda wanted=wanted: in_force(product, "hold") == wanted)


def test_a_team_shortens_its_hold_adds_a_runbook_and_then_ignores_the_incident(live, product):
    scene, book = Scene(live, product), "https://wiki.example/web"
    scene.record(hold={"replicas_short": "1h", "stuck_rollout": "1h"})
    # With no node, its pods stay pending.
    scene.deployments("web")
    annotate(live.admin, "namespaces", None, live.namespace, hold="1s")
    incident = product.wait_for_incident(type="replicas_short")

    annotate(live.admin, "deployments", live.namespace, "web", runbook=book)
    product.wait_for_incident(id=incident["id"], runbook=book)

    annotate(live.admin, "deployments", live.namespace, "web", ignore="replicas_short")
    product.wait_for_incident(id=incident["id"], ending="ignored")
    assert "ignored: replicas_short" in " ".join(product.run("status").stdout.split())


def test_without_the_permission_to_list_namespaces_only_the_workloads_own_apply(bare, product):
    admin, namespace, user = bare.admin, bare.namespace, bare.new_user()
    objects.add_workload(admin, "deployments", namespace, "web")
    annotate(admin, "deployments", namespace, "web", hold="2m")
    annotate(admin, "namespaces", None, namespace, ignore="all")
    objects.grant(admin, user, ["deployments"])
    revoke = objects.grant(admin, user, ["namespaces"])
    product.use(bare.write_kubeconfig(product.home / "config", user))
    product.start("collect", "--no-watch", "--interval", "1s")
    product.wait_for_row("annotations", name="web")
    wait_for(lambda: in_force(product, "ignore") == {"web": "all"})

    revoke()

    wait_for(lambda: in_force(product, "ignore") == {"web": None})
    assert in_force(product, "hold") == {"web": "2m"}
    assert not [problem for problem in product.problems() if "namespaces" in problem.split()]
