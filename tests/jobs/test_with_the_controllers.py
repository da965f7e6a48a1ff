"""With the real Job and CronJob controllers."""

import json

from tests.cluster import objects, pod_statuses
from tests.explaining.test_pod_causes import stored_bytes
from tests.product import having
from tests.waiting import wait_for

OUT_OF_MEMORY, SUCCEEDS = pod_statuses.ended(137, "OOMKilled"), pod_statuses.ended()


def remove_jobs(scene):
    scene.admin.delete("jobs", scene.namespace, propagationPolicy="Background")


def test_a_cronjobs_failure_outlasts_its_job_and_ends_with_its_next_success(scene):
    product, path = scene.product, f"{scene.namespace}/backup"
    scene.fail(backup=OUT_OF_MEMORY)
    scene.record(hold={"job_late": "1h"})
    objects.add_cron_job(scene.admin, scene.namespace, "backup", "@every 2s", concurrencyPolicy="Forbid")

    incident = product.wait_for_incident(type="job_failed")
    assert incident["title"] == f"{path} has failed in test: out of memory"
    assert incident["workloads"] == [f"CronJob {path}"]
    assert json.loads(incident["commands"])[0].startswith(
        f"kubectl --context=test -n {scene.namespace} logs backup-"
    )

    assert "has no retry left" in product.run("wait", path, "--timeout", "0", status=3).stderr

    # The controller names a Job by its minute, so the next can start only once this one is gone.
    scene.fail(backup=None)
    remove_jobs(scene)
    wait_for(lambda: [run["state"] for run in scene.why("backup")["runs"]][:1] == ["running"])
    scene.outlast_the_holds()

    assert [found["clearSince"] for found in product.incidents()] == [""]
    failed = next(run for run in scene.why("backup")["runs"] if run["state"] == "failed")
    assert failed["reason"] == "BackoffLimitExceeded"
    assert failed["detail"] == "container main exited with code 137 (OOMKilled)"
    for command in (
        ["status"],
        ["why", path],
        ["timeline", path],
        ["export", "matches", "--search", "oomkilled"],
    ):
        assert "code 137 (OOMKilled)" in " ".join(product.run(*command).stdout.split()), command
    assert "Jobs that failed" in product.run("report", "--since", "1h", "--to", "-").stdout
    product.run("mute", "--workload", path, "--for", "1h")
    assert product.json("incidents")[0]["muted"]

    scene.fail(backup=SUCCEEDS)
    closed = product.wait_for_incident(lambda found: found["closed"])

    assert (closed["id"], closed["ending"]) == (incident["id"], "")
    assert list(product.export("jobs", "--workload", path)[0]) == [
        *("time", "event", "cluster", "namespace", "name", "uid"),
        *("cronJob", "state", "started", "finished", "reason", "detail"),
    ]
    assert objects.SECRET.encode() not in stored_bytes(product)


def test_a_job_that_succeeds_on_a_retry_has_not_failed_and_one_that_gives_up_has(scene):
    product, tried = scene.product, []

    def behave(pod):
        name, app = pod["metadata"]["name"], pod["metadata"]["labels"]["app"]
        if app == "retried":
            tried.append(name)
            return pod_statuses.ended(0 if name != tried[0] else 1)
        return {"slow": "ImagePullBackOff", "brief": pod_statuses.ended(3)}[app]

    scene.kubelet.set_failure(behave)
    scene.record(hold={"job_late": "1h"})
    objects.add_job(scene.admin, scene.namespace, "retried", backoffLimit=3)
    objects.add_job(scene.admin, scene.namespace, "slow", activeDeadlineSeconds=5)
    objects.add_job(scene.admin, scene.namespace, "brief", ttlSecondsAfterFinished=0)

    assert "it succeeded" in product.run("wait", f"{scene.namespace}/retried").stdout
    assert "has failed" in product.run("wait", f"{scene.namespace}/slow", status=3).stderr
    wait_for(lambda: len(product.incidents()) == 2)
    scene.outlast_the_holds()

    causes = {found["workloads"][0].split("/")[1]: found["cause"] for found in product.incidents()}
    assert causes.keys() == {"slow", "brief"}
    assert "ImagePullBackOff" in causes["slow"] and "DeadlineExceeded" in causes["slow"]
    assert "exited with code 3" in causes["brief"]
    assert having(product.rows("jobs"), name="retried", state="running", reason="Error")
    assert having(product.rows("jobs"), name="brief", event="deleted")


def test_jobs_that_cannot_start_are_late_with_their_cause_until_they_do(scene):
    product, admin, namespace = scene.product, scene.admin, scene.namespace
    scene.record()
    objects.add_job(admin, namespace, "nowhere", pod={"nodeSelector": {"gpu": "yes"}})
    objects.add_job(admin, namespace, "refused", pod={"priorityClassName": "absent"})
    objects.add_job(admin, namespace, "queued", suspend=True)
    objects.add_cron_job(admin, namespace, "paused", "* * * * *", suspend=True)

    wait_for(lambda: len(product.incidents()) == 2)
    scene.outlast_the_holds()
    late = {found["workloads"][0].split("/")[1]: found for found in product.incidents()}

    assert {name: found["type"] for name, found in late.items()} == dict.fromkeys(
        ("nowhere", "refused"), "job_late"
    )
    assert "gpu=yes" in late["nowhere"]["cause"]
    assert "PriorityClass with name absent" in late["refused"]["cause"].replace("No ", "")
    objects.add_node(admin, "gpu", {"gpu": "yes"})
    product.wait_for_incident(lambda found: found["closed"], id=late["nowhere"]["id"])


def test_a_run_by_hand_mends_its_cronjob_and_can_be_waited_for(scene):
    product, admin, namespace = scene.product, scene.admin, scene.namespace
    cron_job = objects.add_cron_job(admin, namespace, "backup", "@yearly")

    def run_by_hand(name):
        owner = {"apiVersion": "batch/v1", "kind": "CronJob", "name": "backup", "controller": True}
        metadata = {
            "name": name,
            "namespace": namespace,
            "annotations": {"cronjob.kubernetes.io/instantiate": "manual"},
            "ownerReferences": [owner | {"uid": cron_job["metadata"]["uid"]}],
        }
        admin.create("jobs", {"metadata": metadata, "spec": objects.job_spec(name)})

    scene.fail(first=OUT_OF_MEMORY, second=SUCCEEDS)
    scene.record()
    run_by_hand("first")
    assert product.wait_for_incident()["workloads"] == [f"CronJob {namespace}/backup"]
    run_by_hand("second")

    product.run("wait", f"{namespace}/second")
    product.wait_for_incident(lambda found: found["closed"])
    assert len(product.incidents()) == 1
    assert [run["name"] for run in scene.why("first")["runs"]] == ["first"]


def test_without_a_permission_the_rest_is_known_and_the_rule_is_named(scene, live):
    product, admin, namespace = scene.product, scene.admin, scene.namespace
    scene.fail(migrate=OUT_OF_MEMORY)
    objects.add_job(admin, namespace, "migrate")
    objects.add_cron_job(admin, namespace, "backup", "@yearly")
    wait_for(lambda: admin.get("jobs", namespace, "migrate")["status"].get("conditions"))
    user = live.new_user()
    objects.grant(admin, user, ["jobs", "deployments"])
    product.use(live.write_kubeconfig(product.home / "limited.yaml", user=user))

    product.run("collect", "--once")

    status = product.json("status")
    assert [(found["name"], found["state"]) for found in status["workloads"]] == [("migrate", "failed")]
    assert having(status["unobserved"], resource="cronjobs.batch")
    assert "cronjobs" in product.run("status").stderr
    assert "Not permitted to list pods" in scene.why("migrate")["notes"][0]
