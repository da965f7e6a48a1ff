"""Each team hears its own part of an incident."""

import pytest
from prometheus_client import generate_latest

from kubelapse import History
from kubelapse.base.times import MINUTE
from kubelapse.history.figures.targets import Targets
from kubelapse.server.metrics import Metrics
from tests.cluster import objects
from tests.deploying.teams import NAMESPACES, ask, lose_blue, namespace, pod_of, route_all, three_teams
from tests.stage import Stage
from tests.world import (
    DEPLOYMENTS,
    NODES,
    POD_SCOPE,
    deployment,
    node,
    run_to,
    watch_all,
)


@pytest.mark.every_store
def test_a_route_takes_its_severity_and_words_from_its_own_workloads(stage, hook):
    run_to(lose_blue(three_teams(stage)), 11)

    heard = route_all(
        stage,
        hook,
        {
            "logs-pager": {"namespaces": "logging", "severities": "critical"},
            "logs": {"namespace_selector": "team=logs"},
            "pay": {"namespace_selector": "team=pay", "types": "replicas_short"},
            "drains": {"types": "stuck_drain"},
            "platform": {"fallback": True},
        },
    )

    assert heard == {
        "logs-pager": [],
        "logs": ["Warning: blue is not ready in prod: logging/store is short"],
        "pay": ["Critical: blue is not ready in prod: pay/api is down"],
        "drains": [],
        "platform": ["Warning: blue is not ready in prod: misc/tool is short"],
    }
    [body] = [body for place, _, body in hook.received if place == "logs"]
    assert body.startswith(
        "Impact: blue is not ready. logging/store is short (1 of 2).\nCause: The node is not"
    )
    assert ("also hits 2 other workloads" in body, "pay" in body) == (True, False)


def test_a_team_hears_when_its_part_is_over_and_when_it_is_hit_again(stage, hook):
    routes = {"pay": {"namespaces": "pay"}, "all": {}}
    route_all(run_to(lose_blue(three_teams(stage)), 11), hook, routes)

    stage.delete("uid-api-0", POD_SCOPE).change(pod_of("pay", "api", 1, "green"), scope=POD_SCOPE)
    stage.change(deployment("api", 1, 1, "pay"), scope=DEPLOYMENTS)
    assert len(route_all(run_to(stage, 12), hook, routes)["pay"]) == 1
    heard = route_all(run_to(stage, 14), hook, routes)
    assert (heard["pay"][1:], len(heard["all"])) == (
        ["Closed: blue was not ready in prod: pay/api was down"],
        1,
    )

    stage.change(node("green", ready=False, pool="green"), scope=NODES)
    stage.change(deployment("api", 0, 1, "pay"), scope=DEPLOYMENTS)
    assert route_all(run_to(stage, 25), hook, routes)["pay"][2:] == [
        "Critical: green is not ready in prod: pay/api is down"
    ]


def test_the_fallback_gets_a_severity_that_its_team_does_not_take_but_not_one_that_has_eased(stage, hook):
    routes = {"pager": {"severities": "critical"}, "rest": {"fallback": True}}
    watch_all(stage, deployments=[deployment("down", 0), deployment("short", 1)])
    route_all(run_to(stage, 11), hook, routes)
    stage.change(deployment("down", 1), scope=DEPLOYMENTS)

    assert route_all(run_to(stage, 12), hook, routes) == {
        "pager": ["Critical: ns/down is down (0 of 3) in prod"],
        "rest": ["Warning: ns/short is short (1 of 3) in prod"],
    }


def test_a_namespace_selector_keeps_clusters_apart_and_finds_a_deleted_namespace(stage, product):
    three_teams(stage)
    three_teams(Stage(stage.store, stage.clock, "staging"), owner="others").at(MINUTE).apply()
    stage.delete("uid-ns-pay", NAMESPACES).at(2 * MINUTE).apply()
    product.configure(
        targets=[{"name": "pay", "availability": 99, "namespace_selector": "team=pay", "window": "3650d"}]
    )

    for dataset in ("scales", "pods", "summary", "statuses"):
        rows = product.export(dataset, "--namespace-selector", "team=pay")
        assert {(row["cluster"], row["namespace"]) for row in rows} == {("prod", "pay")}, dataset
    assert [(one["cluster"], one["workload"]) for one in product.json("targets")] == [("prod", "pay/api")]
    assert set(History(product.store).scales(namespace_selector="!team").namespace) == {"misc"}


def test_without_the_permission_no_namespace_is_taken_to_lack_a_label(bare, product):
    objects.add_workload(bare.admin, "deployments", bare.namespace, "web", replicas=0)
    objects.grant(bare.admin, user := bare.new_user(), ["deployments"])
    product.use(bare.write_kubeconfig(product.home / "narrow.yaml", user=user))
    product.configure(
        notifications=[{"name": "r", "url": "json://127.0.0.1:1", "namespace_selector": "!team"}]
    )
    product.run("collect", "--once")

    assert (
        "resources: [namespaces]" in product.run("status", "--namespace-selector", "!team", status=1).stderr
    )
    assert "warn  route r: matches 0 workloads. No namespace's labels" in product.run("doctor").stdout


def test_doctor_counts_each_routes_workloads_and_metrics_split_by_namespace(stage, product):
    run_to(lose_blue(three_teams(stage)), 11)
    routes = {
        "pay": {"namespace_selector": "team=pay"},
        "typo": {"namespaces": "pya"},
        "rest": {"fallback": True},
    }
    product.configure(
        notifications=[{"name": name, "url": "json://127.0.0.1:1"} | one for name, one in routes.items()]
    )

    printed = product.run("doctor", status=1).stdout
    metrics = generate_latest(Metrics(ask(stage), Targets(), None, False)).decode()

    for line in (
        "ok    route pay: matches 1 workload",
        "warn  route typo: matches 0",
        "route rest: matches 2 workloads",
    ):
        assert line in printed
    for place, severity in (("pay", "critical"), ("logging", "warning")):
        assert (
            f'namespace_open_incidents{{cluster="prod",namespace="{place}",severity="{severity}"}} 1.0'
            in metrics
        )


def test_a_team_that_has_lost_its_namespace_hears_the_end_and_nothing_of_others(stage, hook):
    routes = {"pay": {"namespace_selector": "team=pay"}}
    route_all(run_to(lose_blue(three_teams(stage)), 11), hook, routes)
    stage.change(namespace("pay", team="others"), scope=NAMESPACES)
    assert len(route_all(run_to(stage, 15), hook, routes)["pay"]) == 1

    assert route_all(run_to(three_teams(stage, owner="others"), 20), hook, routes)["pay"][1:] == [
        "Closed: an incident in prod"
    ]


def test_a_cluster_without_namespace_labels_fails_a_check_by_them(stage, product):
    three_teams(stage)
    watch_all(Stage(stage.store, stage.clock, "staging"), deployments=[deployment("api", 0, 1, "pay")])

    assert (
        "labels in staging not observed"
        in product.run("status", "--namespace-selector", "team=pay", "--check", status=3).stderr
    )
