"""Nothing that a cluster's messages quote of a pod is stored, and no id gives a template away."""

import json
import zlib

import pytest

from kubelapse.model.causes.cluster_messages import rejection
from kubelapse.model.causes.refusals import refusal
from kubelapse.model.causes.start_failures import configuration_failure, sandbox_failure
from tests.cluster import objects
from tests.cluster.admin import ApiError
from tests.waiting import wait_for

# Long, short, and one that quoting changes.
SECRETS = ("hunter2-hunter2", "zq7x", 'wv9k"\\é')


def pod_with(*values):
    env = [{"name": f"KEY_{number}", "value": value} for number, value in enumerate(values)]
    return {"containers": objects.containers("app:1", env=env)}


def all_bytes(product):
    logs = "".join(running.log for running in product.started).encode()
    return logs + b"".join(path.read_bytes() for path in product.home.glob("history.db*"))


def refuse_and_quote(scene):
    quoted = " + ' ' + ".join(f"strings.quote(object.spec.containers[0].env[{n}].value)" for n in range(3))
    check = {"expression": "size(object.spec.containers[0].env) < 3", "messageExpression": quoted}
    pods = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    policy = {"matchConstraints": {"resourceRules": [pods]}, "validations": [check]}
    binding = {"policyName": "quoting", "validationActions": ["Deny"]}
    for resource, spec in (("policies", policy), ("policybindings", binding)):
        scene.admin.create(f"validatingadmission{resource}", {"metadata": {"name": "quoting"}, "spec": spec})

    def is_refusing():
        pod = {"metadata": {"generateName": "try-", "namespace": scene.namespace}, "spec": pod_with(*SECRETS)}
        try:
            return not scene.admin.create("pods", pod)
        except ApiError as error:
            return all(secret[:4] in str(error) for secret in SECRETS)

    wait_for(is_refusing)


def test_what_a_policy_quotes_is_never_stored_even_once_the_template_is_mended(scene):
    workloads = {"agent": "daemonsets", "web": "deployments", "db": "statefulsets"}
    refuse_and_quote(scene)
    scene.nodes(1)
    for name, resource in workloads.items():
        objects.add_workload(scene.admin, resource, scene.namespace, name, pod=pod_with(*SECRETS))
    scene.record()

    incident = scene.product.wait_for_incident(lambda found: len(found["workloads"]) == 3)
    for name, resource in workloads.items():
        objects.set_pod_spec(
            scene.admin, resource, scene.namespace, name, containers=objects.containers("app:1")
        )
    scene.product.wait_for_incident(lambda found: found["closed"])

    assert "ValidatingAdmissionPolicy 'quoting'" in incident["cause"]
    assert [secret for secret in SECRETS if secret[:4].encode() in all_bytes(scene.product)] == []


@pytest.mark.parametrize(
    ("message", "kept"),
    [
        (
            'Error creating: admission webhook "check.example.com" denied the request: env is zq7x',
            'admission webhook "check.example.com" denied the request',
        ),
        (
            'Error creating: Pod "web-1" is invalid: spec.containers[0].env[0].value: Invalid value: "zq7x"',
            "spec.containers[0].env[0].value: Invalid value",
        ),
        (
            'pods "web-" is forbidden: violates PodSecurity "baseline:latest": forbidden AppArmor profile '
            '(annotation must not set "key"="zq7x"), hostPort (container "main" uses hostPort 80)',
            'violates PodSecurity "baseline:latest": forbidden AppArmor profile, hostPort',
        ),
        (
            'pods "web-" is forbidden: exceeded quota: tight, requested: pods=1, used: pods=0, '
            "limited: pods=0",
            "exceeded quota: tight, requested: pods=1, used: pods=0, limited: pods=0",
        ),
        ("Error creating: a plugin of the future does not like zq7x", "the API server refused it"),
    ],
)
def test_only_known_parts_of_a_refusal_are_kept(message, kept):
    assert refusal(message).message == kept
    assert refusal(kept) == refusal(message)


def test_nor_is_what_a_kubelet_quotes():
    sandbox = (
        "Failed to create pod sandbox: rpc error: code = Unknown desc = "
        'failed to setup network for sandbox "0a": '
        'plugin type="multus" failed (add): cannot parse the annotation "zq7x": connection refused'
    )
    assert sandbox_failure(sandbox) == (
        'Failed to create pod sandbox: failed to setup network: plugin type="multus": connection refused'
    )
    assert configuration_failure("error SubPath `/zq7x` must not be an absolute path") == "error SubPath"
    assert configuration_failure('secret "db" not found') == 'secret "db" not found'
    assert "zq7x" not in rejection('Pod was rejected: Cannot enforce AppArmor: invalid profile name: "zq7x"')


def test_the_id_of_a_template_depends_on_a_key_that_is_not_in_the_store(bare, product):
    objects.add_workload(bare.admin, "daemonsets", bare.namespace, "agent", pod=pod_with("1234"))
    template = bare.admin.get("daemonsets", bare.namespace, "agent")["spec"]["template"]
    checksum = f"{zlib.crc32(json.dumps(template, separators=(',', ':')).encode()):08x}"

    product.run("collect", "--once")
    [key] = product.home.rglob("template.key")
    assert (key.stat().st_mode & 0o777, key.read_bytes() in all_bytes(product)) == (0o600, False)
    assert checksum.encode() not in all_bytes(product)
    key.unlink()
    product.run("collect", "--once", "--store", "other.db")

    [[first], [second]] = (
        product.export("daemonsets", "--store", name) for name in (product.store, "other.db")
    )
    assert first["template"] != second["template"]


@pytest.mark.parametrize("has_key", [True, False], ids=["same key", "another machine"])
def test_a_new_environment_value_is_a_rollout_and_a_new_key_is_not(bare, product, has_key):
    def poll():
        product.run("collect", "--once")
        return len({row["template"] for row in product.export("daemonsets")}), len(product.export("rollouts"))

    objects.add_workload(bare.admin, "daemonsets", bare.namespace, "agent", pod=pod_with("1234"))
    assert poll() == (1, 0)
    if not has_key:
        next(product.home.rglob("template.key")).unlink()
    assert poll() == poll() == (1, 0)

    objects.set_pod_spec(bare.admin, "daemonsets", bare.namespace, "agent", **pod_with("5678"))
    if not has_key:
        next(product.home.rglob("template.key")).unlink()
        bare.admin.set_status("daemonsets", bare.namespace, "agent", currentNumberScheduled=1)

    assert poll() == (2, 1)
