import subprocess
from pathlib import Path

import pytest
import yaml

from tests.cluster import objects
from tests.cluster.admin import ApiError
from tests.tools import installed_programs
from tests.waiting import free_port, wait_for

CHART = Path(__file__).parents[2] / "config" / "helm" / "kubelapse"


def helm(product, *arguments, **values):
    (product.home / "values.yaml").write_text(yaml.safe_dump({"image": "kubelapse:test"} | values))
    command = [
        installed_programs("peers") / "helm",
        *arguments,
        "kubelapse",
        CHART,
        "--values",
        "values.yaml",
    ]
    return subprocess.run(command, env=product.env, cwd=product.home, capture_output=True, text=True)


@pytest.mark.parametrize("everywhere", [True, False], ids=["cluster-wide", "namespaces only"])
def test_it_installs_under_restricted_pod_security_and_collects_with_its_own_token(live, product, everywhere):
    admin, home = live.admin, live.new_namespace(f"{live.namespace}-home")
    admin.patch(
        "namespaces",
        None,
        home,
        {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}},
    )
    pools = objects.add_scalable_kind(admin, "Pool", "example.com")
    objects.add_custom(admin, pools, "Pool", live.namespace, "pool", size=2)
    objects.add_node(admin, "node")
    objects.add_workload(admin, "daemonsets", live.namespace, "agent")
    rbac = {"customResources": [{"group": "example.com", "resources": ["pools"]}]}
    values = {"mode": "collect", "clusterName": "prod", "access": {"passwordSecret": "sign-in"}}
    if not everywhere:
        rbac["namespaces"] = [live.namespace]
        values |= {"mode": "serve", "replicas": 2, "store": {"databaseSecret": "database"}}

    done = helm(product, "install", "--namespace", home, rbac=rbac, **values)

    assert done.returncode == 0, done.stderr
    [container] = wait_for(lambda: admin.items("pods", home))[0]["spec"]["containers"]
    assert container["securityContext"]["readOnlyRootFilesystem"]
    token = admin.request("POST", f"/api/v1/namespaces/{home}/serviceaccounts/kubelapse/token", {"spec": {}})[
        "status"
    ]["token"]
    (product.home / "config.yaml").write_text(
        admin.get("configmaps", home, "kubelapse")["data"]["config.yaml"]
    )
    product.use(live.write_kubeconfig(product.home / "kubeconfig", credentials={"token": token}))
    product.env |= {"KUBELAPSE_CONFIG": "config.yaml", "KUBELAPSE_PASSWORD": "long enough"}
    port = free_port()
    on_loopback = [{"0.0.0.0": "127.0.0.1", "8501": port}.get(word, word) for word in container["args"]]
    running = product.start(*on_loopback).wait_until_serving(
        port, container["readinessProbe"]["httpGet"]["path"]
    )

    product.wait_for_row("scales", cluster="prod", name="pool", specReplicas=2)
    product.wait_for_row("placements" if everywhere else "daemonsets", namespace=live.namespace)
    assert ("not permitted" in running.log) != everywhere
    its_own = type(admin)(live.server, token, live.authority)
    for forbidden in (
        lambda: its_own.get("secrets", home),
        lambda: its_own.delete("daemonsets", live.namespace, "agent"),
    ):
        with pytest.raises(ApiError, match="403"):
            forbidden()


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"access": {}}, "access.passwordSecret"),
        ({"store": {"databaseSecret": "database"}}, "set clusterName"),
        ({"settings": {"trusted_header": "X-User"}}, "trusted_proxies"),
        ({"replicas": 2}, "store.databaseSecret"),
        ({"rbac": {"customResources": [{"group": "", "resources": ["secrets"]}]}}, "its own API group"),
        ({"rbac": {"customResources": [{"group": "*", "resources": ["*"]}]}}, "its own API group"),
    ],
)
def test_unsafe_values_are_refused(product, values, said):
    assert said in helm(product, "template", **{"access": {"allowAnonymous": True}} | values).stderr
