"""With the default hold times, on a clock that the test moves."""

import pytest
from msgspec.structs import replace

from kubelapse.base.labels import parse_selector
from kubelapse.base.times import MINUTE
from kubelapse.collectors.daemonsets import DaemonSetFacts
from kubelapse.derive import placements
from kubelapse.history.incidents.incident_history import IncidentHistory
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.datasets.incident import Pattern
from kubelapse.model.datasets.placement import PLACEMENTS
from kubelapse.model.rows import Filter
from kubelapse.model.scheduling import SchedulingRules
from kubelapse.store.mutes import add_mute, lift_mute
from kubelapse.store.reader import Reader
from tests.stage import Stage, daemonset
from tests.world import (
    DEPLOYMENTS,
    NODES,
    POD_SCOPE,
    deployment,
    lose_all,
    node,
    pod,
    poll_all,
    run_to,
    watch_all,
)


def timeline(stage, **only):
    return IncidentHistory(Reader(stage.store, FULL_ACCESS, stage.clock), Filter(**only))


def story(stage, type="replicas_short"):
    """(minute, stage) for each row."""
    rows = (row for row in timeline(stage).rows(None, None) if row.values.type == type)
    return [(round((row.time - stage.start) / MINUTE), row.values.stage) for row in rows]


def open_now(stage, **only):
    return [incident.values for incident in timeline(stage, **only).open_at(stage.clock())]


def web(stage, minute, available):
    return run_to(stage, minute).change(deployment("web", available), scope=DEPLOYMENTS)


def test_it_opens_after_the_hold_and_closes_only_after_staying_clear(stage):
    watch_all(stage, deployments=[deployment("web", 2)])
    for minute, available in ((9, 3), (20, 2), (35, 3), (36, 2), (37, 3)):
        web(stage, minute, available)
    run_to(stage, 60)

    # Having come back once, it is not called clear until it has stayed away for three times as long.
    assert story(stage) == [(30, "open"), (35, "clearing"), (36, "open"), (40, "closed")]
    [incident] = timeline(stage).during(stage.start, stage.clock())
    assert incident.values.since == stage.start + 20 * MINUTE
    assert round((incident.values.clearSince - stage.start) / MINUTE) == 37
    assert open_now(stage) == []


def test_a_slow_scale_up_that_keeps_moving_raises_nothing(stage):
    watch_all(stage, deployments=[deployment("web", 0)])
    for available in (1, 2, 3):
        web(stage, 8 * available, available)
    assert story(run_to(stage, 60)) == []


def test_unobserved_time_does_not_count_toward_the_hold(stage):
    short = {"deployments": [deployment("web", 2)]}
    lose_all(run_to(watch_all(stage, **short), 6))
    watch_all(run_to(stage, 60), **short)
    assert story(run_to(stage, 90)) == [(64, "open")]


@pytest.mark.parametrize("restarts", [False, True])
def test_unobserved_time_closes_nothing(stage, restarts):
    web(watch_all(stage, deployments=[deployment("web", 2)]), 11, 3)
    lose_all(run_to(stage, 12))
    if restarts:
        stage.stop().at(60 * MINUTE).restart()
    watch_all(run_to(stage, 60), deployments=[deployment("web", 3)])
    assert story(run_to(stage, 90)) == [(10, "open"), (11, "clearing"), (62, "closed")]


def test_single_polls_from_cron_open_and_close_incidents(stage):
    for minute in range(0, 40, 5):
        pods = [pod("agent", "a"), pod("agent", "b", "CrashLoopBackOff" if minute < 20 else None)]
        cluster = {
            "daemonsets": [daemonset("agent", 1 + (minute >= 20), 2)],
            "nodes": [node("a"), node("b")],
            "pods": pods,
        }
        poll_all(stage.at(minute * MINUTE).restart(), **cluster).stop()

    assert story(stage, "nodes_lacking") == [(10, "open"), (20, "clearing"), (25, "closed")]
    assert len(list(stage.timeline(dataset=PLACEMENTS).rows(None, None))) == 3
    assert story(stage, "collection_down") == []


def test_a_pod_that_is_ready_for_moments_between_crashes_still_counts(stage):
    watch_all(
        stage, daemonsets=[daemonset("agent", 0, 1)], nodes=[node("a")], pods=[pod("agent", "a", "Error")]
    )
    for minute in range(2, 14, 2):
        run_to(stage, minute).change(pod("agent", "a"), scope=POD_SCOPE)
        run_to(stage, minute + 0.25).change(pod("agent", "a", "Error"), scope=POD_SCOPE)
    assert [state for _, state in story(stage, "nodes_lacking")] == ["open"]


def test_a_node_that_comes_back_raises_nothing_while_its_pods_start(stage):
    cluster = {"daemonsets": [daemonset("agent", 0, 1)], "pods": [pod("agent", "a", "ContainerCreating")]}
    run_to(watch_all(stage, **cluster, nodes=[node("a", ready=False)]), 20).change(node("a"), scope=NODES)
    run_to(stage, 24).change(pod("agent", "a"), scope=POD_SCOPE)

    assert story(run_to(stage, 40), "nodes_lacking") == [(10, "open"), (24, "clearing"), (26, "closed")]


@pytest.mark.every_store
def test_a_gap_is_an_incident_and_changing_its_hold_leaves_the_past_alone(stage):
    lose_all(run_to(watch_all(stage), 1))
    watch_all(run_to(stage, 2))
    run_to(stage, 10).stop()
    past = [(12, "open"), (20, "clearing"), (22, "closed")]

    later = Stage(stage.store, stage.at(20 * MINUTE).clock, hold={"collection_down": "30m"})
    run_to(watch_all(later), 10).stop()

    assert story(stage.at(59 * MINUTE), "collection_down") == past
    assert story(stage.at(61 * MINUTE), "collection_down") == [*past, (60, "open")]
    assert open_now(stage, namespaces=("any",))[0].since == stage.start + 30 * MINUTE


def test_an_ignored_workload_raises_nothing_and_filters_pick_by_workload(store):
    stage = Stage(store, ignore={"namespaces": "preview-*"})
    labelled = deployment("web", 0, labels='{"team":"shop"}')
    run_to(watch_all(stage, deployments=[labelled, deployment("pr", 0, namespace="preview-7")]), 11)

    assert [incident.workloads for incident in open_now(stage)] == ['["Deployment ns/web"]']
    assert open_now(stage, selector=parse_selector("team=shop"), namespaces=("ns",), search="web")
    assert not open_now(stage, selector=parse_selector("team=db")) + open_now(stage, namespaces=("other",))


@pytest.mark.every_store
def test_a_mute_expires_can_be_lifted_and_must_cover_all_of_an_incident(stage):
    cluster = {"daemonsets": [daemonset("agent", 0, 2)], "nodes": [node("a", ready=False), node("b")]}
    watch_all(stage, **cluster, pods=[pod("agent", "a"), pod("agent", "b")])
    add_mute(stage.store, stage.start, stage.start + 60 * MINUTE, "", Pattern(nodes=("a",)), "")

    def muted(minute):
        return [
            incident.muted for incident in open_now(run_to(stage, minute)) if incident.type == "nodes_lacking"
        ]

    assert muted(11) == [True]
    stage.change(node("b", ready=False), scope=NODES)
    assert muted(22) == [False]
    both = add_mute(stage.store, stage.clock(), stage.start + 99 * MINUTE, "", Pattern(nodes=("*",)), "")
    assert muted(23) == [True]
    lift_mute(stage.store, both, stage.clock())
    stage.change(node("b"), scope=NODES)
    assert (muted(59), muted(60)) == ([True], [False])
    assert story(stage, "nodes_lacking")[0] == (10, "muted")


def test_a_required_daemonset_must_run_on_its_nodes_and_must_exist(store):
    stage = Stage(store, require={"daemonset": "ns/agent", "node_selector": "pool=prod"})
    nodes = [node("a", pool="prod"), node("b", "gpu", pool="prod"), node("c", "gpu", pool="dev")]
    run_to(watch_all(stage, daemonsets=[daemonset("agent", 1, 1)], nodes=nodes, pods=[pod("agent", "a")]), 3)

    [incident] = open_now(stage)
    assert (incident.type, incident.severity, incident.node_names) == ("coverage_dropped", "warning", ("b",))
    assert "taint gpu:NoSchedule" in incident.cause

    [incident] = open_now(run_to(stage.delete("uid-agent"), 9))
    assert (incident.severity, incident.node_names) == ("critical", ("a", "b"))
    assert "no such DaemonSet" in incident.cause


@pytest.mark.parametrize(("there_until", "opened"), [(0, 3), (4, 7)])
def test_single_polls_from_cron_find_that_a_required_daemonset_is_gone(store, there_until, opened):
    stage = Stage(store, require={"daemonset": "ns/agent"}, hold={"coverage_dropped": "150s"})
    for minute in range(9):
        there = {"daemonsets": [daemonset("agent", 1, 1)], "pods": [pod("agent", "a")]}
        stage.at(minute * MINUTE).restart()
        poll_all(stage, nodes=[node("a")], **(there if minute < there_until else {})).stop()

    assert story(stage, "coverage_dropped") == [(opened, "open")]


def test_pods_are_not_held_through_a_gap_and_the_next_list_finds_them_unchanged(stage):
    there = {"daemonsets": [daemonset("agent", 1, 1)], "nodes": [node("a")], "pods": [pod("agent", "a")]}
    watch_all(stage, **there).at(10).lose_watch(POD_SCOPE)
    assert stage.pipeline._state.records(POD_SCOPE.resource) == {}

    stage.at(20).watch(*there["pods"], scope=POD_SCOPE)

    rows = stage.timeline(dataset=PLACEMENTS).rows(None, None)
    assert [(row.event, row.values and row.values.state) for row in rows] == [
        ("added", "ready"),
        ("unobserved", None),
        ("resumed", "ready"),
    ]


@pytest.mark.parametrize("in_a_gap", [False, True])
def test_a_narrower_template_is_a_warning_until_it_is_taken_as_intended(store, in_a_gap):
    stage = Stage(store, accept_after="1h")
    nodes = [node("a", os="linux"), node("b")]
    watch_all(
        stage, daemonsets=[daemonset("agent", 2, 2)], nodes=nodes, pods=[pod("agent", "a"), pod("agent", "b")]
    )
    facts = DaemonSetFacts(SchedulingRules(node_selector=parse_selector("os=linux")))
    narrower = replace(daemonset("agent", 1, 1), facts=facts)

    if in_a_gap:
        stage.stop().restart()
    watch_all(stage, daemonsets=[narrower], nodes=nodes, pods=[pod("agent", "a")])

    [incident] = open_now(run_to(stage, 3))
    assert (incident.severity, incident.node_names) == ("warning", ("b",))
    assert "from 2 nodes to 1" in incident.cause
    assert story(run_to(stage, 70), "coverage_dropped") == [(2, "open"), (60, "clearing"), (62, "closed")]


def test_one_pods_change_works_out_one_placement(stage, monkeypatch):
    names, agents = "abcdef", ("x", "y", "z")
    pods = [pod(agent, name) for agent in agents for name in names]
    watch_all(stage, daemonsets=list(map(daemonset, agents)), nodes=list(map(node, names)), pods=pods)
    placed, place = [], placements.place
    monkeypatch.setattr(placements, "place", lambda *given: placed.append(given[1].name) or place(*given))

    stage.change(node("a"), scope=NODES).change(pod("y", "c", "Error"), scope=POD_SCOPE)

    assert placed == ["c"]


def test_a_pod_past_its_grace_period_turns_stuck_with_no_event(stage):
    leaving = pod("agent", "a", "NotReady", deadline=stage.start + MINUTE)
    run_to(watch_all(stage, daemonsets=[daemonset("agent")], nodes=[node("a")], pods=[leaving]), 2)

    reasons = [row.values.reason for row in stage.timeline(dataset=PLACEMENTS).rows(None, None)]
    assert reasons == ["Terminating", "StuckTerminating"]


def test_a_node_that_has_a_pod_again_is_no_longer_said_to_have_lost_it(stage):
    watch_all(stage, daemonsets=[daemonset("agent")], nodes=[node("a", "old")], pods=[pod("agent", "a")])
    stage.at(10).delete("uid-agent-a", POD_SCOPE).at(20).change(pod("agent", "a"), scope=POD_SCOPE)

    rows = stage.timeline(dataset=PLACEMENTS).rows(None, None)
    assert [(row.values.state, row.values.lostTo) for row in rows] == [
        ("misscheduled", None),
        ("excluded", "deletion"),
        ("misscheduled", None),
    ]
