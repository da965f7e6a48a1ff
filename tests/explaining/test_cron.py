"""Single polls from cron raise what a collector raises that runs and polls at the same times."""

import random

import pytest
from msgspec.structs import replace

from kubelapse.base.intervals import Interval
from kubelapse.base.times import DAY, MINUTE
from kubelapse.collectors.builtin_scales import REPLICASETS
from kubelapse.collectors.certificate_requests import CERTIFICATE_REQUESTS
from kubelapse.collectors.disruption_budgets import BUDGETS
from kubelapse.collectors.pods import Ending, Origin
from kubelapse.config.incidents import IncidentSettings
from kubelapse.history.incidents.incident_history import incident_rows, open_incidents
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.pipeline.observations import Listed
from kubelapse.model.records import Scope
from kubelapse.model.rows import EVERYTHING
from kubelapse.store.database import Store
from kubelapse.store.reader import Reader
from tests.cluster import objects
from tests.forking import FROZEN_AT
from tests.stage import START, Stage, daemonset
from tests.world import NODES, deployment, everything, node, pod, poll_all, replica, run_to, watch_all


@pytest.fixture
def second_store(tmp_path):
    with Store(tmp_path / "second.db", create=True) as store:
        yield store


def incidents(store, cluster_at, minutes, is_cron, every=2, valid_for=4):
    """(minute, type, stage, since, workloads) for each row."""
    stage = Stage(store, ignore={"types": "collection_down"})
    for minute in range(0, minutes, every):
        stage.at(minute * MINUTE)
        poll_all(stage.restart() if is_cron else stage, valid_for * MINUTE, **cluster_at(minute))
        # Holds are whole minutes, and a poll's rows can be a few ms after its start.
        stage.at(minute * MINUTE + 1000).stop() if is_cron else stage.at(minute * MINUTE + 1000).apply()
    rows = incident_rows(
        Reader(store, FULL_ACCESS, stage.clock), EVERYTHING, Interval(START, stage.clock() + MINUTE)
    )
    return sorted(
        (
            (row.time - START) // MINUTE,
            values.type,
            values.stage,
            (values.since - START) // MINUTE,
            values.workloads,
        )
        for row in rows
        if (values := row.values)
    )


def moving_between_one_and_two_of_five(minute):
    return {"deployments": [deployment("web", 1 + minute // 2 % 2, wanted=5)]}


def crashing_in_two_ways(minute):
    failure = ("Error", "CrashLoopBackOff")[minute // 2 % 2]
    return {
        "daemonsets": [daemonset("agent", 0, 1)],
        "nodes": [node("a")],
        "pods": [pod("agent", "a", failure)],
    }


def draining_while_its_labels_change(minute):
    return {"nodes": [node("a", "ToBeDeletedByClusterAutoscaler", tick=str(minute))]}


def stuck_while_an_old_pod_flaps(minute):
    new = {"template": "2", "generation": 2, "observedGeneration": 2, "updatedReplicas": 1} if minute else {}
    return {"deployments": [deployment("web", 3 - minute // 2 % 2, **new)]}


@pytest.mark.parametrize(
    ("cluster_at", "opened"),
    [
        (moving_between_one_and_two_of_five, (12, "replicas_short")),
        (crashing_in_two_ways, (10, "nodes_lacking")),
        (draining_while_its_labels_change, (30, "stuck_drain")),
        (stuck_while_an_old_pod_flaps, (18, "stuck_rollout")),
    ],
)
def test_a_cause_that_lasts_while_its_rows_change(store, second_store, cluster_at, opened):
    from_cron = incidents(store, cluster_at, 40, is_cron=True)
    assert from_cron[0][:3] == (*opened, "open")
    assert from_cron[0] == incidents(second_store, cluster_at, 40, is_cron=False)[0]


@pytest.mark.every_store
@pytest.mark.parametrize("seed", range(3))
def test_random_shortages(store, second_store, seed):
    def cluster_at(minute):
        chance = random.Random(f"{seed} {minute}")
        return {"deployments": [deployment(name, chance.choice([0, 1, 1, 2, 2, 2, 2, 3])) for name in "abc"]}

    assert (
        incidents(store, cluster_at, 120, is_cron=True)
        == incidents(second_store, cluster_at, 120, is_cron=False)
        != []
    )


def test_polls_that_are_further_apart_than_they_count_for_add_up_only_that_time(store):
    found = incidents(
        store, lambda _: {"deployments": [deployment("web", 1)]}, 70, True, every=5, valid_for=1
    )
    assert [row[:3] for row in found] == [(50, "replicas_short", "open")]


def test_the_command_itself(bare, product):
    objects.add_workload(bare.admin, "deployments", bare.namespace, "web", replicas=5)
    for minute in range(0, 20, 5):
        ready = dict.fromkeys(("readyReplicas", "availableReplicas"), 2 - minute // 5 % 2)
        bare.admin.set_status("deployments", bare.namespace, "web", replicas=5, **ready)
        product.env[FROZEN_AT] = str(START + minute * MINUTE)
        product.run("collect", "--once", "--interval", "5m", "-n", bare.namespace)
    assert [incident["type"] for incident in product.json("incidents")] == ["replicas_short"]


@pytest.mark.parametrize(("gap", "found"), [(5 * MINUTE, ["workloads_gone"]), (30 * DAY, [])])
def test_deletions_in_a_gap_count_as_one_only_if_it_was_short(store, gap, found):
    stage = Stage(store, ignore={"types": "collection_down"})
    poll_all(stage, MINUTE, deployments=[deployment(name, 3) for name in "abcde"]).stop()

    for minute in range(5):
        poll_all(stage.at(gap + minute * MINUTE).restart(), deployments=[deployment("e", 3)]).stop()

    assert [
        one.values.type
        for one in open_incidents(Reader(store, FULL_ACCESS, stage.clock), EVERYTHING, stage.clock())
    ] == found


def test_settings_can_be_edited_before_the_stored_nodes_are_listed(stage):
    poll_all(stage, nodes=[node("a", "ToBeDeletedByClusterAutoscaler")]).stop().at(MINUTE).restart()

    stage.pipeline.adopt(IncidentSettings.model_validate({"hold": {"stuck_drain": "1m"}}))
    poll_all(stage.apply().at(2 * MINUTE), nodes=[node("a", "ToBeDeletedByClusterAutoscaler")])

    [incident] = open_incidents(Reader(stage.store, FULL_ACCESS, stage.clock), EVERYTHING, stage.clock() + 1)
    assert incident.values.type == "stuck_drain"


def test_a_drain_is_seen_by_a_pod_that_stops_being_a_workload_when_it_is_evicted(stage):
    for minute in range(0, 90, 5):
        ending = Ending(False, START + 35 * MINUTE, None, ("x/hold",)) if minute >= 35 else Ending()
        bare = replica("", "p", "a", "ImagePullBackOff", ending=ending, created=START)
        bare = replace(bare, values=replace(bare.values, origin=Origin(bare.uid, False, stray_of="")))
        host = replace(node("a"), values=node("a").values._replace(cordoned=minute >= 25))
        lists = everything(nodes=[host], pods=[bare]) | {Scope(REPLICASETS): (), Scope(BUDGETS): ()}
        now = stage.at(minute * MINUTE).restart().clock()
        stage.apply(*(Listed(now, scope, list(own), 10 * MINUTE) for scope, own in lists.items())).stop()

    found = open_incidents(Reader(stage.store, FULL_ACCESS, stage.clock), EVERYTHING, stage.clock())
    assert [one.values.opened for one in found if one.values.type == "stuck_drain"] == [
        pytest.approx(START + 65 * MINUTE, abs=10)
    ]


def test_a_stuck_drain_keeps_its_daemonsets_while_a_restart_has_listed_only_the_nodes(stage):
    leaving = node("a", "ToBeDeletedByClusterAutoscaler")
    watch_all(stage, nodes=[leaving], daemonsets=[daemonset("agent", 1, 1)], pods=[pod("agent", "a")])
    now = run_to(stage, 40).stop().at(41 * MINUTE).restart().clock()

    stage.apply(Listed(now, Scope(CERTIFICATE_REQUESTS), [], MINUTE), Listed(now, NODES, [leaving], MINUTE))

    [incident] = open_incidents(Reader(stage.store, FULL_ACCESS, stage.clock), EVERYTHING, now + 9)
    assert [workload.name for workload in incident.values.affected] == ["agent"]
