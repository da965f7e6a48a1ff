"""Each team hears its own part of an incident, and nobody hears of planned work."""

import threading
from datetime import UTC

import pytest
import urllib3
from msgspec.structs import replace
from prometheus_client import generate_latest

from kubelapse import History
from kubelapse.collectors.namespaces import NAMESPACE_RESOURCE
from kubelapse.config.incidents import IncidentSettings
from kubelapse.config.settings import Settings
from kubelapse.config.targets import Target
from kubelapse.history.querier import Querier
from kubelapse.history.selection import Selection
from kubelapse.history.targets import Targets
from kubelapse.model.fields import to_json
from kubelapse.model.incident import Pattern
from kubelapse.model.labels import parse_selector
from kubelapse.model.namespace import NamespaceValues
from kubelapse.model.records import Record, Scope
from kubelapse.model.rows import EVERYTHING
from kubelapse.model.summary import SUMMARY
from kubelapse.model.times import HOUR, MINUTE, parse_time, wall_clock
from kubelapse.notifications.notifier import Notifier
from kubelapse.server.metrics import Metrics
from kubelapse.service.maintenance import store_windows
from kubelapse.store.mutes import add_mute
from tests.cluster import objects, pod_statuses
from tests.deploying.test_notifications import titles
from tests.explaining.conftest import Scene
from tests.stage import START, Clock, Stage
from tests.waiting import wait_for
from tests.world import (
    DEPLOYMENTS,
    NODES,
    POD_SCOPE,
    deployment,
    node,
    replica,
    run_to,
    watch_all,
    watch_replicas,
)

NAMESPACES = Scope(NAMESPACE_RESOURCE)
BLUE = parse_selector("pool=blue")


def namespace(name, **labels):
    return Record(f"uid-ns-{name}", "", name, NamespaceValues(to_json(labels)))


def pod_of(place, workload, number, on, *failure, **more):
    return replace(replica(workload, f"{workload}-{number}", on, *failure, **more), namespace=place)


def three_teams(stage, owner="pay"):
    """`pay/api` runs only on the blue node. The other two also have a replica on the green one."""
    stage.watch(
        namespace("pay", team=owner), namespace("logging", team="logs"), namespace("misc"), scope=NAMESPACES
    )
    return watch_replicas(
        stage,
        [
            deployment("api", 1, 1, "pay"),
            deployment("store", 2, 2, "logging"),
            deployment("tool", 2, 2, "misc"),
        ],
        [
            pod_of("pay", "api", 0, "blue"),
            *(pod_of("logging", "store", number, on) for number, on in enumerate(("blue", "green"))),
            *(pod_of("misc", "tool", number, on) for number, on in enumerate(("blue", "green"))),
        ],
        nodes=[node("blue", pool="blue"), node("green", pool="green")],
    )


def lose_blue(stage):
    stage.change(node("blue", ready=False, pool="blue"), scope=NODES)
    short = (
        deployment("api", 0, 1, "pay"),
        deployment("store", 1, 2, "logging"),
        deployment("tool", 1, 2, "misc"),
    )
    return stage.change(*short, scope=DEPLOYMENTS)


def route_all(stage, hook, routes):
    given = [{"name": name, "url": f"{hook.url}/{name}"} | route for name, route in routes.items()]
    all_routes = Settings(notifications=given).notifications
    for route in all_routes:
        Notifier(
            stage.store, route, "http://kubelapse", threading.Event(), stage.clock, all_routes
        ).run_once()
    return {name: titles(hook.received, name) for name in routes}


def ask(stage):
    return Querier(stage.store, stage.clock)


def muted(stage):
    found = ask(stage).open_incidents(EVERYTHING, stage.clock())
    return {workload.name: one.values.muted for one in found for workload in one.values.affected}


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
        "logs": ["Warning: replicas short of logging/store in prod"],
        "pay": ["Critical: replicas short of pay/api in prod"],
        "drains": [],
        "platform": ["Warning: replicas short of misc/tool in prod"],
    }
    [body] = [body for place, _, body in hook.received if place == "logs"]
    assert body.startswith("Too few replicas of logging/store on blue: the node is not ready")
    assert ("also hits 2 other workloads" in body, "pay" in body) == (True, False)


def test_a_team_hears_when_its_part_is_over_and_when_it_is_hit_again(stage, hook):
    routes = {"pay": {"namespaces": "pay"}, "all": {}}
    route_all(run_to(lose_blue(three_teams(stage)), 11), hook, routes)

    stage.delete("uid-api-0", POD_SCOPE).change(pod_of("pay", "api", 1, "green"), scope=POD_SCOPE)
    stage.change(deployment("api", 1, 1, "pay"), scope=DEPLOYMENTS)
    assert len(route_all(run_to(stage, 12), hook, routes)["pay"]) == 1
    heard = route_all(run_to(stage, 14), hook, routes)
    assert (heard["pay"][1:], len(heard["all"])) == (["Closed: replicas short of pay/api in prod"], 1)

    stage.change(node("green", ready=False, pool="green"), scope=NODES)
    stage.change(deployment("api", 0, 1, "pay"), scope=DEPLOYMENTS)
    assert route_all(run_to(stage, 25), hook, routes)["pay"][2:] == [
        "Critical: replicas short of pay/api in prod"
    ]


def test_the_fallback_gets_a_severity_that_its_team_does_not_take_but_not_one_that_has_eased(stage, hook):
    routes = {"pager": {"severities": "critical"}, "rest": {"fallback": True}}
    watch_all(stage, deployments=[deployment("down", 0), deployment("short", 1)])
    route_all(run_to(stage, 11), hook, routes)
    stage.change(deployment("down", 1), scope=DEPLOYMENTS)

    assert route_all(run_to(stage, 12), hook, routes) == {
        "pager": ["Critical: replicas short of ns/down in prod"],
        "rest": ["Warning: replicas short of ns/short in prod"],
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
    metrics = generate_latest(Metrics(ask(stage), None, False)).decode()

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


@pytest.mark.every_store
def test_what_is_still_broken_when_the_maintenance_ends_is_sent_then(stage, hook):
    [patching] = Settings(
        maintenance={
            "name": "patching",
            "cron": "5 1 * * *",
            "timezone": "Europe/Berlin",
            "for": "30m",
            "node_selector": "pool=blue",
        }
    ).maintenance
    three_teams(stage)
    for minute in range(35):
        store_windows(run_to(stage, minute).store, patching, stage.clock)
        if minute == 10:
            lose_blue(stage)
    assert (route_all(stage, hook, {"all": {}}), set(muted(stage).values())) == ({"all": []}, {True})
    assert [(mute.since - START, mute.until - START) for mute in ask(stage).mutes()] == [
        (5 * MINUTE, 35 * MINUTE)
    ]

    assert len(route_all(run_to(stage, 35), hook, {"all": {}})["all"]) == 1

    run_to(stage, 40)
    rows = ask(stage).cells(Selection(SUMMARY, EVERYTHING, START, START + 40 * MINUTE))
    assert [round(row.minutesMuted, 2) for row in rows] == [25, 25, 25]
    target = Target(name="pay", availability=50, window="40m", namespaces="pay")
    [found] = Querier(stage.store, stage.clock, targets=Targets([target])).attainments(
        EVERYTHING, stage.clock()
    )
    assert (found.attained, found.met) == (pytest.approx(10 / 40, abs=0.001), False)
    assert (found.attainedWithoutPlanned, found.metWithoutPlanned) == (
        pytest.approx(10 / 15, abs=0.001),
        True,
    )


def test_a_node_that_fails_beside_planned_work_pages_only_those_it_hurts(stage, hook):
    add_mute(stage.store, START, START + HOUR, "", Pattern(), "", BLUE)
    lose_blue(three_teams(stage)).change(node("green", ready=False, pool="green"), scope=NODES)
    stage.change(deployment("store", 0, 2, "logging"), scope=DEPLOYMENTS)

    heard = route_all(
        run_to(stage, 11), hook, {"pay": {"namespaces": "pay"}, "logs": {"namespaces": "logging"}}
    )

    assert heard == {"pay": [], "logs": ["Critical: replicas short of logging/store in prod"]}


def test_a_mute_by_label_is_about_each_clusters_own_nodes(stage):
    add_mute(stage.store, START, START + HOUR, "", Pattern(), "", BLUE)
    staging = lose_blue(three_teams(Stage(stage.store, Clock(), "staging")))
    run_to(staging.change(node("blue", ready=False, pool="red"), scope=NODES), 11)
    run_to(lose_blue(three_teams(stage)), 11)

    found = ask(stage).open_incidents(EVERYTHING, stage.clock())
    assert {one.cluster: one.values.muted for one in found} == {"prod": True, "staging": False}


@pytest.mark.parametrize("is_polled", [False, True])
def test_a_real_drain_is_muted_and_failures_with_other_causes_are_not(live, product, is_polled):
    scene = Scene(live, product)
    [blue] = scene.nodes(1, "blue", labels={"pool": "blue"})
    on_blue = {"nodeSelector": {"pool": "blue"}}
    scene.deployments("drained", "crashing", "grown", pod=on_blue)
    scene.deployments("db", resource="statefulsets", pod=on_blue)
    scene.wait_for_status("db", "statefulsets", readyReplicas=2)
    for name in ("drained", "crashing", "grown"):
        scene.wait_for_status(name, "deployments", availableReplicas=2)
    scene.record()
    product.wait_for_row("pods", workload="db")
    assert "matches 1 node" in product.run("mute", "--node-selector", "pool=blue", "--for", "1h").stderr
    if is_polled:
        scene.running.stop()

    scene.admin.patch("nodes", None, blue, {"spec": {"unschedulable": True}})
    scene.fail(crashing=pod_statuses.EXITED)
    scene.admin.scale("deployments", scene.namespace, "grown", 3)
    for pod in (*scene.pods("drained"), *scene.pods("db")):
        scene.admin.delete("pods", scene.namespace, pod["metadata"]["name"])

    def found():
        if is_polled:
            product.run("collect", "--once")
        listed = product.json("incidents")
        return {name.rpartition("/")[2]: one["muted"] for one in listed for name in one["workloads"]}

    wait_for(lambda: found() == {"drained": True, "db": True, "crashing": False, "grown": False})
    minutes = {row["name"]: float(row["minutesMuted"]) > 0 for row in product.export("summary")}
    assert minutes == {"drained": True, "db": True, "crashing": False, "grown": False}


def test_a_mute_can_start_later(store, product):
    watch_all(Stage(store, Clock(wall_clock())))
    before = wall_clock()

    product.run("mute", "-n", "shop", "--from", "2h", "--for", "30m")

    [mute] = Querier(store).mutes()
    assert (before <= mute.since - 2 * HOUR <= wall_clock(), mute.until - mute.since) == (True, 30 * MINUTE)
    assert "FROM" in product.run("mute").stdout
    assert parse_time("02:00", START + 23 * HOUR, UTC, ahead=True) == START + 26 * HOUR


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--node", "pool=blue"), "--node-selector"),
        (("--node-selector", " "), "is empty"),
        (("--node-selector", "pool blue"), "not a label selector"),
        (("-n", "a", "--from", "2020-01-01"), "in the past"),
    ],
)
def test_a_bad_mute_names_its_cause(store, product, flags, words):
    assert words in product.run("mute", "--for", "1h", *flags, status=2).stderr
    assert Querier(store).mutes() == []


def test_edited_settings_take_effect_with_no_gap_and_a_bad_edit_changes_nothing(bare, product, hook):
    def route(name):
        return {"name": name, "url": f"{hook.url}/{name}"}

    objects.add_workload(bare.admin, "deployments", bare.namespace, "web", replicas=1)
    product.configure(notifications=[route("old")])
    running = product.serve(command="collect")
    product.wait_for_row("scales", name="web")
    good = {
        "notifications": [route("new")],
        "incidents": {"hold": {"replicas_short": "1s"}, "clear_after": "1s"},
        "exports": [{"name": "often", "dataset": "scales", "every": "1s", "to": "out"}],
        "targets": [{"name": "all", "availability": 99}],
    }

    product.configure(**good)
    wait_for(lambda: titles(hook.received, "new") and list(product.home.glob("out/*.csv")))
    assert b"kubelapse_target_low_ratio" in urllib3.request("GET", f"{running.url}/metrics").data

    for bad, words in (
        ({"notifications": [{"name": "new", "url": "nonsense://x"}]}, "'new'"),
        ({"incident": {}}, "line"),
    ):
        product.configure(**good | bad)
        wait_for(
            lambda words=words: any(words in one and "stay in force" in one for one in product.problems())
        )
    (product.home / "settings.yaml").write_text("")
    wait_for(lambda: any("is empty" in one for one in product.problems()))
    objects.add_workload(bare.admin, "deployments", bare.namespace, "api", replicas=1)
    wait_for(lambda: len(titles(hook.received, "new")) == 2)

    always = {"name": "always", "cron": "0 * * * *", "for": "2h", "workloads": "api"}
    good["incidents"]["ignore"] = [{"workloads": "web"}]
    product.configure(**good, maintenance=[always], interval="9s")
    wait_for(lambda: titles(hook.received, "new")[-1].startswith("Closed"))
    assert [one["muted"] for one in product.json("incidents")] == [True]
    wait_for(lambda: any("'interval' takes effect only after a restart" in one for one in product.problems()))
    product.configure(**good)
    wait_for(lambda: not product.problems())
    assert [one["muted"] for one in product.json("incidents")] == [False]
    assert (titles(hook.received, "old"), product.rows("scales", event="unobserved")) == ([], [])


def test_a_requirement_can_be_added_and_taken_away_while_recording(stage):
    run_to(watch_all(stage, nodes=[node("a")]), 1)

    stage.pipeline.adopt(IncidentSettings(require={"daemonset": "ns/agent"}))
    assert muted(run_to(stage, 4)) == {"agent": False}
    stage.pipeline.adopt(IncidentSettings())
    assert muted(run_to(stage, 7)) == {}


def drain_both(stage):
    """A Deployment's two replicas are evicted at minute 1, from the nodes a and b."""
    nodes = [node(name) for name in "abc"]
    watch_replicas(stage, [deployment("web", 2, 2)], [replica("web", on, on) for on in "ab"], nodes=nodes)
    run_to(stage, 1).delete("uid-a", POD_SCOPE).delete("uid-b", POD_SCOPE)
    stage.change(*(replica("web", name, "") for name in "xy"), scope=POD_SCOPE)
    return stage.change(deployment("web", 0, 2), scope=DEPLOYMENTS)


def minutes_muted(stage):
    [row] = ask(stage).cells(Selection(SUMMARY, EVERYTHING, START, stage.clock()))
    return round(row.minutesMuted, 2)


def test_mutes_of_one_node_each_add_up_until_one_ends(stage):
    for name, minutes in (("a", 60), ("b", 20)):
        add_mute(stage.store, START, START + minutes * MINUTE, "", Pattern(nodes=(name,)), "")

    assert muted(run_to(drain_both(stage), 15)) == {"web": True}
    assert (muted(run_to(stage, 25)), minutes_muted(stage)) == ({"web": False}, 19)


def test_a_replacement_may_start_up_but_not_stay_unready(stage):
    add_mute(stage.store, START, START + HOUR, "", Pattern(nodes=("a", "b")), "")
    run_to(drain_both(stage), 15).change(
        *(replica("web", name, "c", "NotReady") for name in "xy"), scope=POD_SCOPE
    )

    assert muted(run_to(stage, 19)) == {"web": True}
    assert (muted(run_to(stage, 30)), minutes_muted(stage)) == ({"web": False}, 19)


def test_a_team_that_has_lost_its_namespace_hears_the_end_and_nothing_of_others(stage, hook):
    routes = {"pay": {"namespace_selector": "team=pay"}}
    route_all(run_to(lose_blue(three_teams(stage)), 11), hook, routes)
    stage.change(namespace("pay", team="others"), scope=NAMESPACES)
    assert len(route_all(run_to(stage, 15), hook, routes)["pay"]) == 1

    assert route_all(run_to(three_teams(stage, owner="others"), 20), hook, routes)["pay"][1:] == [
        "Closed: replicas short in prod"
    ]


def test_a_cluster_without_namespace_labels_fails_a_check_by_them(stage, product):
    three_teams(stage)
    watch_all(Stage(stage.store, stage.clock, "staging"), deployments=[deployment("api", 0, 1, "pay")])

    assert (
        "labels in staging not observed"
        in product.run("status", "--namespace-selector", "team=pay", "--check", status=3).stderr
    )
