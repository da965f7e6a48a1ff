"""Why an image cannot be pulled or a container cannot start, in our own words."""

import pytest

from kubelapse.model.causes import root_causes as roots
from kubelapse.model.causes.start_failures import provisioning_failure, pull_failure, runtime_failure
from tests.cluster import pod_statuses
from tests.cluster.objects import SECRET
from tests.cluster.pod_statuses import warn
from tests.explaining.test_pod_causes import stored_bytes, told
from tests.waiting import wait_for

# A name that holds the words of other errors.
IMAGE = f"registry.example.com/{'x509-unauthorized/' * 20}timeout:denied"
RESOLVING = f'failed to pull and unpack image "{IMAGE}": failed to resolve reference "{IMAGE}": '
ASKING = f'{RESOLVING}failed to do request: Head "https://registry.example.com/v2/app/manifests/1": '
CREATING = "failed to create shim task: OCI runtime create failed: unable to start container process: "


@pytest.mark.parametrize(
    ("message", "root"),
    [
        (f"{RESOLVING}{IMAGE}: not found", roots.NO_SUCH_IMAGE),
        (f"reading manifest 1 in {IMAGE}: manifest unknown", roots.NO_SUCH_IMAGE),
        (f"{RESOLVING}failed to authorize: unexpected status: 401 Unauthorized", roots.UNAUTHORISED),
        (f"{RESOLVING}unexpected status from HEAD request: 403 Forbidden", roots.UNAUTHORISED),
        (f"{RESOLVING}pull access denied, repository does not exist", roots.NO_SUCH_REPOSITORY),
        (f"{ASKING}dial tcp: lookup registry.example.com on 10.0.0.2:53: no such host", roots.NO_SUCH_HOST),
        (f"{ASKING}tls: failed to verify certificate: x509: certificate has expired", roots.BAD_CERTIFICATE),
        (f"{RESOLVING}429 Too Many Requests - Server message: toomanyrequests", roots.PULL_LIMIT),
        (f"{ASKING}dial tcp 10.0.0.9:443: i/o timeout", roots.REGISTRY_SILENT),
        (f"{ASKING}dial tcp 10.0.0.9:443: connect: connection refused", roots.REGISTRY_REFUSES),
        (f"{RESOLVING}no match for platform in manifest: not found", roots.WRONG_PLATFORM),
        (f'Back-off pulling image "{IMAGE}"', None),
        (f"{RESOLVING}something new", None),
    ],
)
def test_the_registrys_answer_is_found_at_the_end_of_a_long_message(message, root):
    assert pull_failure(message) == root


@pytest.mark.parametrize(
    ("message", "root"),
    [
        (f'exec: "{SECRET}": executable file not found in $PATH: unknown', roots.NO_SUCH_COMMAND),
        ('exec: "/run": stat /run: no such file or directory: unknown', roots.NO_SUCH_COMMAND),
        ('exec: "/run": permission denied: unknown', roots.COMMAND_FORBIDDEN),
        ("container init was OOM-killed (memory limit too low?): unknown", roots.TOO_LITTLE_MEMORY),
        ('error mounting "/a" to rootfs at "/etc/b": no such file or directory', roots.BAD_MOUNT),
        ('chdir to cwd ("/app") set in config.json failed: permission denied', roots.NO_SUCH_FOLDER),
        ("something new", None),
    ],
)
def test_the_runtimes_error(message, root):
    assert runtime_failure(CREATING + message) == root


def test_of_a_provisioners_error_only_known_phrases_are_kept():
    message = f"rpc error: code = ResourceExhausted desc = VolumeLimitExceeded: password={SECRET}, request 42"

    assert provisioning_failure(message) == "ResourceExhausted, VolumeLimitExceeded"


def test_the_reason_outlasts_the_back_off_and_its_event_and_a_registry_is_one_incident(scene):
    def backing_off(pod):
        image = pod["spec"]["containers"][0]["image"]
        waiting = pod_statuses.waiting("ImagePullBackOff", f'Back-off pulling image "{image}"', image=image)
        return {"containerStatuses": [waiting]}

    scene.nodes(1)
    scene.kubelet.set_failure(backing_off)
    scene.deployments("web", replicas=1, image="registry.example.com/web:1")
    scene.deployments("typo", replicas=1, image="registry.example.com/typo:1")
    scene.daemonsets("agent", image="registry.example.com/agent:1")
    expired = "x509: certificate has expired"
    for app, answer in {"web": expired, "agent": expired, "typo": "not found"}.items():
        [pod] = wait_for(
            lambda app=app: [pod for pod in scene.pods(app) if "containerStatuses" in pod["status"]]
        )
        warn(scene.admin, pod, "Failed", f'Failed to pull image "{IMAGE}": {ASKING}{SECRET}: {answer}')
    scene.record()

    shared = scene.product.wait_for_incident(lambda found: len(found["workloads"]) == 2)
    own = scene.product.wait_for_incident(lambda found: "/typo" in str(found["workloads"]))
    assert shared["title"].startswith("Bad registry certificate in test: ")
    assert (own["title"].endswith("no such image or tag"), own["advice"]) == (
        True,
        roots.NO_SUCH_IMAGE.advice,
    )
    scene.running.stop()
    scene.admin.delete("events", scene.namespace)
    scene.product.run("collect", "--once")
    assert "(x509)" in told(scene, "web")[0][2]
    assert scene.product.run("status").stdout.count("(x509)") >= 2
    assert SECRET.encode() not in stored_bytes(scene.product)


def test_a_command_that_does_not_exist_is_named_but_not_quoted(scene):
    message = f'{CREATING}exec: "{SECRET}": executable file not found in $PATH'
    last = {"terminated": {"reason": "StartError", "exitCode": 128, "message": message}}
    scene.nodes(1)
    scene.fail(web={"containerStatuses": [pod_statuses.waiting("CrashLoopBackOff", last=last)]})
    scene.deployments("web", replicas=1)
    scene.record()

    incident = scene.product.wait_for_incident(lambda found: "command not found" in found["title"])

    assert "its command does not exist" in incident["cause"]
    assert "describe pod" in incident["commands"]
    assert SECRET.encode() not in stored_bytes(scene.product)
