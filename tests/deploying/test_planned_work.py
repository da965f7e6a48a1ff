"""Nobody hears of planned work."""

from datetime import UTC

import pytest

from kubelapse.base.labels import parse_selector
from kubelapse.base.times import HOUR, MINUTE, parse_time, wall_clock
from kubelapse.config.settings import Settings
from kubelapse.config.targets import Target
from kubelapse.history.figures.targets import Targets
from kubelapse.history.incidents.incident_history import open_incidents
from kubelapse.history.tables.cells import read_cells
from kubelapse.history.tables.selection import Selection
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.datasets.incident import Pattern
from kubelapse.model.datasets.summary import SUMMARY
from kubelapse.model.rows import EVERYTHING
from kubelapse.service.maintenance import store_windows
from kubelapse.store.mutes import add_mute
from kubelapse.store.reader import Reader
from tests.cluster import pod_statuses
from tests.deploying.teams import ask, lose_blue, muted, route_all, three_teams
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

BLUE = parse_selector("pool=blue")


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
    assert [(mute.since - START, mute.until - START) for mute in ask(stage).actions.mutes] == [
        (5 * MINUTE, 35 * MINUTE)
    ]

    assert len(route_all(run_to(stage, 35), hook, {"all": {}})["all"]) == 1

    run_to(stage, 40)
    rows = read_cells(ask(stage), Selection(SUMMARY, EVERYTHING, START, START + 40 * MINUTE))
    assert [round(row.minutesMuted, 2) for row in rows] == [25, 25, 25]
    target = Target(name="pay", availability=50, window="40m", namespaces="pay")
    [found] = Targets([target]).attainments(ask(stage), EVERYTHING, stage.clock())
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

    assert heard == {
        "pay": [],
        "logs": ["Critical: blue and green are not ready in prod: logging/store is down"],
    }


def test_a_mute_by_label_is_about_each_clusters_own_nodes(stage):
    add_mute(stage.store, START, START + HOUR, "", Pattern(), "", BLUE)
    staging = lose_blue(three_teams(Stage(stage.store, Clock(), "staging")))
    run_to(staging.change(node("blue", ready=False, pool="red"), scope=NODES), 11)
    run_to(lose_blue(three_teams(stage)), 11)

    found = open_incidents(ask(stage), EVERYTHING, stage.clock())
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
        # The cordon is one incident, of which each workload's part is muted or not.
        names = ("drained", "db", "crashing", "grown")
        return {
            name: one["muted"] for name in names for one in product.json("incidents", "-l", f"app={name}")
        }

    wait_for(lambda: found() == {"drained": True, "db": True, "crashing": False, "grown": False})
    minutes = {row["name"]: float(row["minutesMuted"]) > 0 for row in product.export("summary")}
    assert minutes == {"drained": True, "db": True, "crashing": False, "grown": False}


def test_a_mute_can_start_later(store, product):
    watch_all(Stage(store, Clock(wall_clock())))
    before = wall_clock()

    product.run("mute", "-n", "shop", "--from", "2h", "--for", "30m")

    [mute] = Reader(store, FULL_ACCESS).actions.mutes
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
    assert Reader(store, FULL_ACCESS).actions.mutes == []


def drain_both(stage):
    """A Deployment's two replicas are evicted at minute 1, from the nodes a and b."""
    nodes = [node(name) for name in "abc"]
    watch_replicas(stage, [deployment("web", 2, 2)], [replica("web", on, on) for on in "ab"], nodes=nodes)
    run_to(stage, 1).delete("uid-a", POD_SCOPE).delete("uid-b", POD_SCOPE)
    stage.change(*(replica("web", name, "") for name in "xy"), scope=POD_SCOPE)
    return stage.change(deployment("web", 0, 2), scope=DEPLOYMENTS)


def minutes_muted(stage):
    [row] = read_cells(ask(stage), Selection(SUMMARY, EVERYTHING, START, stage.clock()))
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
