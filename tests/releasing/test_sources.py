"""A rollout or a change of a ConfigMap names the release that brought it, and no other."""

import json
import tracemalloc
from pathlib import Path

import pytest

from kubelapse.collectors import config_maps
from kubelapse.kube.objects.managed_fields import ManagedMetadata
from kubelapse.kube.objects.release_marks import Annotations, marks_of
from tests.cluster import objects, pod_statuses
from tests.cluster.objects import SECRET
from tests.explaining.test_pod_causes import stored_bytes
from tests.releasing.conftest import image_of
from tests.tools import installed_programs
from tests.waiting import wait_for

COMMIT = "0123456789abcdef0123456789abcdef01234567"
FROM_VOLUME = {"volumes": [{"name": "settings", "configMap": {"name": "settings"}}]}
FROM_ENVIRONMENT = {
    "containers": objects.containers("app:1", envFrom=[{"configMapRef": {"name": "settings"}}])
}


def helm(scene, *arguments):
    chart = Path(__file__).parent / "chart"
    command = ("upgrade", "--install", "shop", chart, "-n", scene.namespace, *arguments)
    running = scene.product.start_peer(installed_programs("peers") / "helm", *command)
    assert running.process.wait(60) == 0, running.log


def install(scene, **rules):
    helm(scene, "--set", "tag=1")
    scene.record(**rules)
    scene.wait_for_status("agent", numberAvailable=2)
    for resource, name in (("deployments", "web"), ("statefulsets", "db")):
        wait_for(
            lambda resource=resource, name=name: scene.admin.get(resource, scene.namespace, name)[
                "status"
            ].get("availableReplicas")
        )
    scene.product.wait_until_recorded()


def source_of(scene, name, image):
    def found():
        return [row for row in scene.product.rows("rollouts", name=name) if image in row["imagesAfter"]]

    return json.loads(wait_for(found)[-1]["source"] or "{}")


def test_what_one_helm_release_broke_is_one_incident_that_names_it(scene):
    failures = {"web:2": pod_statuses.EXITED, "agent:2": "ImagePullBackOff", "other:2": pod_statuses.EXITED}
    scene.kubelet.set_failure(lambda pod: failures.get(image_of(pod).rpartition("/")[2]))
    scene.deployments("other", replicas=1, image="other:1")
    install(scene)

    helm(scene, "--set", "tag=2")
    objects.set_image(scene.admin, "deployments", scene.namespace, "other", "other:2")

    shared = scene.product.wait_for_incident(lambda found: len(found["workloads"]) == 2)
    assert shared["workloads"] == [*scene.subjects("agent"), *scene.subjects("web", kind="Deployment")]
    assert shared["title"].startswith("After Helm release shop in test: ")
    assert (
        shared["change"].count("the trouble began: image ")
        == shared["change"].count("by Helm release shop (chart 1.4.0)")
        == 2
    )
    assert source_of(scene, "web", "web:2") == {"tool": "helm", "name": "shop", "version": "1.4.0"}
    scene.product.wait_for_incident(
        lambda found: found["workloads"] == scene.subjects("other", kind="Deployment")
    )
    scene.running.stop()
    scene.product.run("collect", "--once")
    assert [found["closed"] for found in scene.product.incidents()] == ["", ""]


def test_a_change_by_hand_is_not_the_releases_and_a_change_cause_belongs_to_one_rollout(scene):
    install(scene)

    def edit(image, **annotations):
        spec = {"template": {"spec": {"containers": objects.containers(image)}}}
        body = {"metadata": {"annotations": annotations}, "spec": spec}
        scene.admin.patch("deployments", scene.namespace, "web", body, "kubectl-edit")
        return source_of(scene, "web", image)

    recorded = {"kubernetes.io/change-cause": f"kubectl set env deployment/web PASSWORD={SECRET} --record"}
    assert edit("mended:1", **recorded) == {"cause": "kubectl set env deployment/web"}
    assert edit("mended:2") == {}
    assert SECRET.encode() not in stored_bytes(scene.product)


@pytest.mark.parametrize(
    ("cause", "kept"),
    [
        ("Release 1.2, see ticket=42", "Release 1.2, see ticket=42"),
        ("kubectl set image deploy/web main=app:2 --token=x", "kubectl set image deploy/web main=app:2"),
        ('/usr/bin/kubectl patch deploy web {"password":"x"}', "/usr/bin/kubectl patch deploy web"),
    ],
)
def test_a_recorded_command_loses_its_arguments(cause, kept):
    assert marks_of(ManagedMetadata("", ""), Annotations(cause=cause)).cause == kept


@pytest.mark.parametrize("is_polled", [False, True])
def test_argo_cd_and_flux_name_their_object_and_its_revision(scene, is_polled):
    admin, namespace = scene.admin, scene.namespace
    tools = {
        "argocd": ("Application", "argoproj.io", {"operationState": {"syncResult": {"revision": COMMIT}}}),
        "flux": (
            "Kustomization",
            "kustomize.toolkit.fluxcd.io",
            {"lastAttemptedRevision": f"main@sha1:{COMMIT}"},
        ),
    }
    flux = {"kustomize.toolkit.fluxcd.io/name": "shop", "kustomize.toolkit.fluxcd.io/namespace": namespace}
    labels = {"argocd": {"app.kubernetes.io/instance": "shop"}, "flux": flux}
    managers = {"argocd": "argocd-controller", "flux": "kustomize-controller"}
    for tool, (kind, group, status) in tools.items():
        resource = objects.add_scalable_kind(admin, kind, group, is_scalable=False)
        objects.add_custom(admin, resource, kind, namespace, "shop")
        admin.set_status(resource, namespace, "shop", **status)
        scene.deployments(tool, replicas=1, labels=labels[tool], manager=managers[tool])
    scene.product.run("collect", "--once", "--interval", "1s") if is_polled else scene.record()

    for tool in tools:
        spec = {"template": {"spec": {"containers": objects.containers("app:2")}}}
        admin.patch("deployments", namespace, tool, {"spec": spec}, managers[tool])
        scene.wait_for_status(
            tool, "deployments", observedGeneration=2, replicas=1, updatedReplicas=1, availableReplicas=1
        )
    if is_polled:
        scene.product.run("collect", "--once")

    assert source_of(scene, "argocd", "app:2") == {"tool": "argocd", "name": "shop", "revision": COMMIT}
    assert source_of(scene, "flux", "app:2") == {
        "tool": "flux",
        "name": "shop",
        "revision": f"main@sha1:{COMMIT}",
    }
    assert (
        "by Argo CD application shop (revision 0123456789ab)"
        in scene.product.run("timeline", "argocd").stdout
    )


def test_a_release_of_a_config_map_alone_is_beside_the_incident_of_the_next_restart(scene):
    install(scene)

    helm(scene, "--set", "tag=1", "--set", f"password={SECRET}")
    scene.product.wait_for_row("configmaps", name="web")
    scene.fail(web=pod_statuses.EXITED, db=pod_statuses.EXITED)

    incident = scene.product.wait_for_incident(lambda found: len(found["workloads"]) == 2)
    told = "ConfigMap settings was changed (key password), by Helm release shop (chart 1.4.0)"
    assert incident["title"].startswith("After Helm release shop")
    assert f"before the trouble of {scene.namespace}/web began, its {told}." in incident["change"]
    assert told in [line["text"] for line in scene.product.json("timeline", "db")]
    assert {row["name"] for row in scene.product.rows("configmaps")} == {"web", "db"}
    assert SECRET.encode() not in stored_bytes(scene.product)


def test_polls_see_a_config_map_change_and_go_for_each_kind_of_workload(scene):
    admin, namespace, product = scene.admin, scene.namespace, scene.product

    def poll():
        before = len(product.rows("configmaps"))
        product.run("collect", "--once")
        rows = product.rows("configmaps")[before:]
        return sorted(
            (row["name"], row["change"], row["keys"], row["changedBy"], row["seenLate"]) for row in rows
        )

    for name in ("settings", "unused"):
        admin.create(
            "configmaps", {"metadata": {"name": name, "namespace": namespace}, "data": {"a": "1", "b": "2"}}
        )
    scene.deployments("bare", resource="replicasets", replicas=1, pod=FROM_VOLUME)
    scene.deployments("web", replicas=1, pod=FROM_ENVIRONMENT)
    scene.deployments("apart", replicas=1)
    scene.daemonsets("agent", pod=FROM_VOLUME)
    users = ("agent", "bare", "web")
    assert poll() == []

    admin.patch("configmaps", namespace, "settings", {"metadata": {"labels": {"only": "labels"}}})
    admin.patch("configmaps", namespace, "unused", {"data": {"a": "3"}})
    assert poll() == []
    admin.patch("configmaps", namespace, "settings", {"data": {"b": None, "c": SECRET}}, "kubectl-edit")
    assert poll() == [(name, "changed", '["b","c"]', "kubectl-edit", "true") for name in users]
    admin.delete("configmaps", namespace, "settings")
    assert poll() == [(name, "deleted", '["a","c"]', "unknown", "true") for name in users]
    assert poll() == []
    assert SECRET.encode() not in stored_bytes(product)


def test_memory_does_not_follow_the_size_of_a_config_map():
    def held(keys, size):
        body = {
            "metadata": {"uid": "1", "name": "a"},
            "data": {f"key-{key}": "x" * size for key in range(keys)},
        }
        raw = json.dumps(body).encode()
        tracemalloc.start()
        records = [config_maps.decode_config_map(raw) for _ in range(10)]
        used = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        return used / len(records)

    assert max(held(1, 10**6), held(20_000, 10)) < 20_000
