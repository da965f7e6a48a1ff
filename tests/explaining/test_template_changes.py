"""What a rollout changed, and who did, with no secret."""

import json

import pytest
from msgspec import Raw

from kubelapse.base.packed_lines import unpack_lines
from kubelapse.kube.objects.managed_fields import FieldOwners
from kubelapse.kube.objects.templates import TemplateFacts, compare
from kubelapse.model.datasets.rollout import TemplateChange
from kubelapse.store import properties
from tests.cluster import objects, pod_statuses
from tests.cluster.objects import SECRET
from tests.dashboard.reading import Page


def limited(memory, **more):
    return objects.containers("app:1", resources={"limits": {"memory": memory}}, **more)


def change(cluster, resource, manager, template):
    cluster.admin.patch(resource, cluster.namespace, "web", {"spec": {"template": template}}, manager)


@pytest.mark.parametrize("resource", ["deployments", "statefulsets", "daemonsets"])
def test_a_secret_field_is_named_without_its_values(bare, product, resource):
    objects.add_workload(
        bare.admin, resource, bare.namespace, "web", pod={"containers": limited("512Mi")}, manager="helm"
    )
    collector = product.start("collect")
    product.wait_for_row("daemonsets" if resource == "daemonsets" else "scales")
    probe = {"exec": {"command": [f"{SECRET}-probe"]}, "periodSeconds": 5}
    secrets = {"env": [{"name": "PASSWORD", "value": f"{SECRET}-new"}], "command": [SECRET], "args": [SECRET]}
    [container] = limited("256Mi", readinessProbe=probe)

    change(
        bare,
        resource,
        "argocd",
        {"metadata": {"annotations": {"token": SECRET}}, "spec": {"containers": [container | secrets]}},
    )

    rollout = product.wait_for_row("rollouts")
    found = {one["path"]: (one["before"], one["after"]) for one in json.loads(rollout["changes"])}
    main = "spec.containers[main]"
    assert found[f"{main}.resources.limits.memory"] == ("512Mi", "256Mi")
    assert found[f"{main}.readinessProbe.periodSeconds"] == (None, "5")
    for path in (
        f"{main}.env[PASSWORD].value",
        f"{main}.command",
        f"{main}.args",
        f"{main}.readinessProbe.exec.command",
        "metadata.annotations.token",
    ):
        assert found[path] == (None, None)
    assert rollout["changedBy"] == "argocd"
    collector.stop()
    assert SECRET.encode() not in b"".join(path.read_bytes() for path in product.home.glob("history.db*"))
    assert SECRET not in str(product.read(lambda reader: saved_templates(reader.store)))


def saved_templates(store):
    with store.reading() as connection:
        return b"".join(unpack_lines(properties.templates(connection, "test")))


def test_polls_from_cron_know_the_fields_that_may_be_stored(bare, product):
    objects.add_workload(
        bare.admin, "deployments", bare.namespace, "web", pod={"containers": limited("512Mi")}, manager="helm"
    )
    for _ in range(2):
        product.run("collect", "--once")
    change(bare, "deployments", "argocd", {"spec": {"containers": limited("256Mi")}})
    # A later writer of something else is not the one who changed it.
    bare.admin.patch("deployments", bare.namespace, "web", {"metadata": {"labels": {"a": "b"}}}, "labeller")

    product.run("collect", "--once")

    [row] = product.read(lambda reader: Page(reader.store, f"scale?workload={bare.namespace}/web")).rows(
        "Rollouts"
    )
    assert "memory limit 512Mi to 256Mi, by argocd" in row


def test_an_incident_that_began_during_a_rollout_says_so_and_another_does_not(scene):
    scene.nodes(1)
    scene.deployments("web", "other", pod={"containers": limited("512Mi")}, strategy={"type": "Recreate"})
    scene.wait_for_status("web", "deployments", readyReplicas=2)
    scene.record()
    scene.product.wait_for_row("pods", workload="web")
    scene.kubelet.set_failure(
        lambda pod: (
            pod_statuses.OUT_OF_MEMORY
            if "256Mi" in str(pod["spec"]) or "other" in pod["metadata"]["name"]
            else None
        )
    )

    change(scene, "deployments", "argocd", {"spec": {"containers": limited("256Mi")}})

    def incident_of(name):
        subject = scene.subjects(name, kind="Deployment")
        return scene.product.wait_for_incident(lambda found: found["workloads"] == subject)

    web = incident_of("web")
    assert web["change"].startswith(f"A rollout of {scene.namespace}/web started ")
    assert web["change"].endswith("the trouble began: memory limit 512Mi to 256Mi, by argocd.")
    assert "at its memory limit of 256Mi" in web["cause"]
    assert incident_of("other")["change"] == ""


def test_a_changed_name_is_listed_beside_a_changed_sibling():
    before, after = (
        json.dumps({"spec": {"volumes": [{"name": "v", "configMap": source}]}}).encode()
        for source in ({"name": "v1"}, {"name": "v2", "defaultMode": 256})
    )

    changes, _ = compare(before, TemplateFacts.of(Raw(after), FieldOwners()), is_whole=True)

    assert TemplateChange("spec.volumes[v].configMap.name", "v1", "v2") in changes
