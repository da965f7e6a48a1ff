"""A mute of an incident covers what the incident had then."""

import pytest

from kubelapse.base.times import DAY
from kubelapse.history.incidents.incident_history import open_incidents
from kubelapse.model.datasets.incident import Pattern
from kubelapse.model.rows import EVERYTHING
from kubelapse.store.mutes import add_mute
from tests.deploying.notifying import notify
from tests.deploying.teams import ask, muted, pod_of
from tests.stage import daemonset
from tests.world import NODES, POD_SCOPE, deployment, node, pod, run_to, watch_all, watch_replicas


def mute_the_incident(stage):
    [incident] = open_incidents(ask(stage), EVERYTHING, stage.clock())
    add_mute(stage.store, stage.clock(), stage.clock() + DAY, incident.id, Pattern(), "")
    return stage


def lose_node(stage, name, minutes):
    return run_to(stage.change(node(name, ready=False), scope=NODES), minutes)


@pytest.fixture
def one_dead(stage):
    nodes, pods = [node(name) for name in "abcd"], [pod("agent", name) for name in "abcd"]
    return lose_node(watch_all(stage, daemonsets=[daemonset("agent", 4, 4)], nodes=nodes, pods=pods), "a", 11)


def test_the_next_node_that_dies_is_not_muted_and_is_told_once(one_dead, hook):
    notify(one_dead, hook)
    assert muted(run_to(mute_the_incident(one_dead), 12)) == {"agent": True}

    assert muted(lose_node(one_dead, "b", 23)) == {"agent": False}

    notify(one_dead, hook)
    assert notify(run_to(one_dead, 30), hook)[1:] == [
        "Warning, spreading: a and b are not ready in prod: ns/agent is short"
    ]
    assert muted(run_to(one_dead.change(node("b"), scope=NODES), 40)) == {"agent": True}


def test_another_mute_can_cover_the_node_that_joined(one_dead):
    lose_node(mute_the_incident(one_dead), "b", 23)

    add_mute(one_dead.store, one_dead.clock(), one_dead.clock() + DAY, "", Pattern(nodes=("b",)), "")

    assert muted(one_dead) == {"agent": True}


def test_only_the_team_whose_workload_joined_hears_of_it(stage, hook):
    workloads = [deployment("api", 1, 1, "pay"), deployment("web", 1, 1, "shop")]
    pods = [pod_of("pay", "api", 0, "a"), pod_of("shop", "web", 0, "b")]
    lose_node(watch_replicas(stage, workloads, pods, nodes=[node(name) for name in "abc"]), "a", 11)

    lose_node(mute_the_incident(stage), "b", 23)

    assert [len(notify(stage, hook, name, namespaces=name)) for name in ("pay", "shop")] == [0, 1]


def test_a_crashing_replica_stays_muted_on_another_node(stage):
    crashing = pod_of("ns", "api", 0, "a", "CrashLoopBackOff")
    watch_replicas(stage, [deployment("api", 0, 1)], [crashing], nodes=[node("a"), node("b")])
    mute_the_incident(run_to(stage, 11)).delete(crashing.uid, POD_SCOPE)

    stage.change(pod_of("ns", "api", 1, "b", "CrashLoopBackOff"), scope=POD_SCOPE)

    assert muted(run_to(stage, 25)) == {"api": True}
