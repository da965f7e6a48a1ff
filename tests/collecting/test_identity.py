import re

import pytest
import urllib3
import yaml

from kubelapse.kube.client import Client
from tests.cluster import objects
from tests.waiting import wait_for


def test_a_renamed_context_keeps_the_clusters_history(bare, product):
    objects.add_workload(bare.admin, "daemonsets", bare.namespace, "agent")
    product.run("collect", "--once")
    product.use(bare.write_kubeconfig(product.home / "renamed", context="renamed"))

    product.run("collect", "--once")

    assert [(row["cluster"], row["event"]) for row in product.export("daemonsets")] == [("test", "added")]


def test_a_known_name_for_another_cluster_is_refused_with_the_remedy(bare, live, product):
    for cluster in (bare, live):
        objects.add_workload(cluster.admin, "daemonsets", cluster.namespace, "agent")
    product.run("collect", "--once", "--kubeconfig", bare.kubeconfig)

    refused = product.run("collect", "--once", "--kubeconfig", live.kubeconfig, status=1)
    product.run("collect", "--once", "--kubeconfig", live.kubeconfig, "--cluster-name", "second")

    assert "--cluster-name" in refused.stderr
    found = {(row["cluster"], row["namespace"], row["event"]) for row in product.export("daemonsets")}
    assert found == {("test", bare.namespace, "added"), ("second", live.namespace, "added")}


def test_a_second_recorder_exits_and_a_standby_takes_over(bare, product):
    objects.add_workload(bare.admin, "daemonsets", bare.namespace, "agent")
    first = product.start("collect")
    product.wait_for_row("daemonsets", name="agent")

    assert "--standby" in product.run("collect", status=1).stderr
    assert "this pass does not" in product.run("collect", "--once", "--standby").stderr
    standby = product.serve("--standby", command="collect")
    wait_for(lambda: "Standing by" in standby.log)

    def has_series():
        return b'cluster="test"' in urllib3.request("GET", f"{standby.url}/metrics").data

    wait_for(lambda: not has_series())
    first.stop()

    product.wait_for_row("daemonsets", event="resumed")
    wait_for(has_series)


def test_a_restart_after_a_crash_does_not_wait_and_marks_the_gap(bare, product):
    objects.add_workload(bare.admin, "daemonsets", bare.namespace, "agent")
    first = product.start("collect")
    product.wait_for_row("daemonsets", name="agent")
    bare.admin.set_status("daemonsets", bare.namespace, "agent", numberReady=1)
    product.wait_for_row("daemonsets", numberReady=1)
    first.process.kill()
    first.process.wait()

    assert product.json("status")["workloads"][0]["state"] == "unobserved"
    product.run("collect", "--once")

    events = [row["event"] for row in product.export("daemonsets")]
    assert events == ["added", "changed", "unobserved", "resumed"]


def test_a_running_collector_waits_for_an_unreachable_cluster(bare, proxy, product):
    objects.add_workload(bare.admin, "daemonsets", bare.namespace, "agent")

    def hang_up(request):
        request.close_connection = True
        return True

    proxy.intercept = hang_up
    running = product.start("collect")
    wait_for(lambda: len(proxy.paths) > 4)
    assert "Cannot reach" in product.problems()[0]
    proxy.intercept = lambda request: False

    product.wait_for_row("daemonsets", name="agent")
    assert running.log.count("Cannot reach") == 1
    assert product.problems() == []


def without_kube_system(cluster, product):
    """A kubeconfig whose context has the usual name."""
    user = cluster.new_user()
    objects.grant(cluster.admin, user, ["daemonsets"])
    return cluster.write_kubeconfig(product.home / f"{cluster.namespace}.yaml", user)


@pytest.mark.parametrize("knows_uid", [True, False])
def test_clusters_of_one_name_are_told_apart_without_kube_system(bare, live, product, knows_uid):
    for cluster in (bare, live):
        objects.add_workload(cluster.admin, "daemonsets", cluster.namespace, "agent")
    first, second = (without_kube_system(cluster, product) for cluster in (bare, live))
    product.run("collect", "--once", "--kubeconfig", bare.kubeconfig if knows_uid else first)

    for command in (["collect", "--once"], ["doctor"]):
        done = product.run(*command, "--kubeconfig", second, status=1)
        assert "--cluster-name" in done.stderr + done.stdout
    product.run("collect", "--once", "--kubeconfig", first)

    assert [(row["namespace"], row["event"]) for row in product.export("daemonsets")] == [
        (bare.namespace, "added")
    ]


def test_without_kube_system_a_cluster_is_known_at_another_address(bare, proxy, product):
    objects.add_workload(bare.admin, "daemonsets", bare.namespace, "agent")
    product.run("collect", "--once", "--kubeconfig", without_kube_system(bare, product))
    proxy.intercept = lambda request: "kube-system" in request.path and request.reply({"code": 403}, 403)

    product.run("collect", "--once")

    assert [row["event"] for row in product.export("daemonsets")] == ["added"]


@pytest.mark.parametrize(("host", "is_known"), [("api.example.com", True), ("127.0.0.1", False)])
def test_an_address_with_no_authority_of_its_own_names_a_cluster_unless_it_is_local(tmp_path, host, is_known):
    config = {
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": f"https://{host}"}}],
    }
    (tmp_path / "config").write_text(yaml.safe_dump(config))

    assert bool(Client(tmp_path / "config", None).authority()) == is_known


def test_collectors_shows_the_rule_of_every_permission_that_doctor_asks_for(bare, product):
    objects.add_scalable_kind(bare.admin, "Pool", "example.com")
    user = bare.new_user()
    objects.grant(bare.admin, user, ["daemonsets", "pools", "pools/scale"])
    product.use(bare.write_kubeconfig(product.home / "config", user))
    product.configure(targets=[{"name": "all", "availability": 99, "namespace_selector": "team=a"}])
    product.run("collect", "--once")

    asked = set(re.findall(r"\{apiGroups.*?\}", " ".join(product.run("doctor").stdout.split())))

    conditions = product.read(lambda reader: reader.conditions)
    assert {"kube-system", "customresourcedefinitions", "[namespaces], verbs"} <= set(
        re.findall(r"kube-system|customresourcedefinitions|\[namespaces\], verbs", " ".join(asked))
    )
    assert asked <= {str(rule) for condition in conditions for rule in condition.needs}
