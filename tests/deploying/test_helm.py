import re
import subprocess
from pathlib import Path

import pytest
import yaml

from kubelapse import __version__
from kubelapse.config.targets import Target
from kubelapse.history.figures.targets import Targets
from kubelapse.model.access import FULL_ACCESS
from kubelapse.server.metrics import Metrics
from kubelapse.service.reloading import RELOADED
from kubelapse.store.database import Store
from kubelapse.store.reader import Reader
from tests.cluster import objects
from tests.cluster.admin import ApiError
from tests.stage import Stage
from tests.tools import debian_program, installed_programs
from tests.waiting import free_port, wait_for
from tests.world import deployment, run_to, watch_all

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
    on_loopback = [{"::": "127.0.0.1", "8501": port}.get(word, word) for word in container["args"]]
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


def rendered(product, *arguments, **values):
    done = helm(product, "template", *arguments, **{"access": {"passwordSecret": "sign-in"}} | values)
    assert done.returncode == 0, done.stderr
    return {one["kind"]: one for one in yaml.safe_load_all(done.stdout) if one}


def test_on_openshift_it_names_no_user_or_group(product):
    def ids(*arguments, **values):
        pod = rendered(product, *arguments, **values)["Deployment"]["spec"]["template"]["spec"]
        return re.findall("runAsUser|runAsGroup|fsGroup", str(pod))

    assert ids("--api-versions", "security.openshift.io/v1") == ids(openshift=True) == []
    assert ids() == ["fsGroup"]


def test_the_real_server_takes_the_values_for_the_pod(live, product):
    placing = {
        "nodeSelector": {"pool": "system"},
        "tolerations": [{"key": "dedicated", "operator": "Exists"}],
        "affinity": {
            "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "zone"}]}
        },
        "priorityClassName": "system-cluster-critical",
    }
    done = helm(
        product,
        "install",
        "--namespace",
        live.namespace,
        access={"allowAnonymous": True},
        podAnnotations={"note": "a: b"},
        serviceAccount={"annotations": {"role": "s3"}},
        sidecars=[{"name": "proxy", "image": "oauth2-proxy:7"}],
        service={"extraPorts": [{"name": "proxy", "port": 4180}]},
        extraVolumes=[{"name": "ca", "secret": {"secretName": "ca"}}],
        extraVolumeMounts=[{"name": "ca", "mountPath": "/ca"}],
        **placing,
    )

    assert done.returncode == 0, done.stderr
    template = live.admin.get("deployments", live.namespace, "kubelapse")["spec"]["template"]
    own, sidecar = template["spec"]["containers"]
    assert {name: template["spec"][name] for name in placing} == placing
    assert (template["metadata"]["annotations"]["note"], sidecar["name"]) == ("a: b", "proxy")
    assert own["volumeMounts"][-1] == {"name": "ca", "mountPath": "/ca"}
    assert (
        live.admin.get("serviceaccounts", live.namespace, "kubelapse")["metadata"]["annotations"]["role"]
        == "s3"
    )


def test_only_a_setting_that_needs_a_restart_changes_the_pod(product):
    def pod(**settings):
        return rendered(product, settings=settings)["Deployment"]["spec"]["template"]

    assert pod() == pod(**{name: [{"name": "x"}] for name in RELOADED}) != pod(interval="1m")


def test_promtool_accepts_the_alert_rules_and_they_fire_on_our_metrics(product):
    found = rendered(product, serviceMonitor={"enabled": True}, prometheusRule={"enabled": True})
    (product.home / "rules.yaml").write_text(yaml.safe_dump(found["PrometheusRule"]["spec"]))
    blind = {
        "exp_labels": {"cluster": "prod", "severity": "critical"},
        "exp_annotations": {"summary": "kubelapse is not observing prod."},
    }
    case = {
        "input_series": [
            {"series": 'kubelapse_cluster_observed{job="kubelapse",cluster="prod"}', "values": "1 0x9"}
        ],
        "alert_rule_test": [
            {"eval_time": "7m", "alertname": "KubelapseClusterNotObserved", "exp_alerts": [blind]},
            {"eval_time": "7m", "alertname": "KubelapseDown", "exp_alerts": []},
        ],
    }
    (product.home / "cases.yaml").write_text(
        yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": [case | {"interval": "1m"}]})
    )

    for command in (("check", "rules", "rules.yaml"), ("test", "rules", "cases.yaml")):
        subprocess.run([debian_program("promtool"), *command], cwd=product.home, check=True)
    assert (
        found["ServiceMonitor"]["spec"]["selector"]["matchLabels"] == found["Service"]["metadata"]["labels"]
    )
    stage = Stage(Store(product.store, create=True))
    run_to(watch_all(stage, deployments=[deployment("web", 0)]), 11)
    reader = Reader(
        stage.store,
        FULL_ACCESS,
        stage.clock,
    )
    targets = Targets([Target(name="all", availability=99, window="5m")])
    served = {family.name for family in Metrics(reader, targets, None, False).collect()} | {
        "kubelapse_problem"
    }
    assert set(re.findall(r"kubelapse_\w+", str(found["PrometheusRule"]))) <= served


def test_a_service_monitor_needs_the_password_once_there_are_teams(product):
    settings = {"access": [{"name": "pay", "token": "${PAY_TOKEN}"}]}
    values = {"settings": settings, "envFromSecrets": ["tokens"], "access": {"allowAnonymous": True}}

    assert helm(product, "template", **values).returncode == 0
    assert "passwordSecret" in helm(product, "template", serviceMonitor={"enabled": True}, **values).stderr


@pytest.mark.parametrize(
    ("given", "tag"),
    [("example.com:5000/kubelapse", f":{__version__}"), ("kubelapse:own", ""), ("kubelapse@sha256:0a", "")],
)
def test_an_image_without_a_tag_is_of_this_release(product, given, tag):
    rendered = helm(product, "template", image=given, access={"allowAnonymous": True}).stdout

    assert f'image: "{given}{tag}"' in rendered


def test_the_chart_the_manual_and_the_changelog_are_of_this_release():
    chart, root = yaml.safe_load((CHART / "Chart.yaml").read_text()), CHART.parents[2]

    assert chart["version"] == chart["appVersion"] == __version__
    assert set(re.findall(r"/kubelapse:([\d.]+)", (root / "docs/deployment.md").read_text())) == {__version__}
    assert re.search("^## (.*)", (root / "CHANGELOG.md").read_text(), re.MULTILINE)[1] == __version__
