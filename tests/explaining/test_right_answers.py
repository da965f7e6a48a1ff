"""Answers that are easy to get wrong, on a clock that the test moves."""

import json

import pytest
from msgspec.structs import replace

from kubelapse.base.intervals import Interval
from kubelapse.base.labels import parse_selector
from kubelapse.base.times import DAY, MINUTE
from kubelapse.collectors.daemonsets import DaemonSetFacts
from kubelapse.history.figures.tallier import totals_of
from kubelapse.history.incidents.incident_history import incidents_during, open_incidents
from kubelapse.history.resolver import named
from kubelapse.history.rows.observed import workload_gaps
from kubelapse.history.workloads.scaling import autoscalers_at
from kubelapse.history.workloads.status import statuses
from kubelapse.incidents.wording import words_for
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.causes.causes import NOT_SCHEDULED, Refused, Stated
from kubelapse.model.datasets.autoscaler import AutoscalerValues
from kubelapse.model.datasets.scale import SCALES, ScaleValues
from kubelapse.model.records import Record, Resource, Scope
from kubelapse.model.rows import EVERYTHING, Filter
from kubelapse.model.scheduling import SchedulingRules
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader
from tests.product import having
from tests.stage import START, Stage, daemonset
from tests.world import (
    AUTOSCALERS,
    DEPLOYMENTS,
    NODES,
    POD_SCOPE,
    STATEFULSETS,
    deployment,
    lose_all,
    node,
    pod,
    run_to,
    watch_all,
)

KRUISE = Scope(Resource("scales", "apps.kruise.io", "StatefulSet", "statefulsets"))
POOLS = Scope(Resource("scales", "example.com", "Pool", "pools"))


def ask(stage):
    return Reader(stage.store, FULL_ACCESS, stage.clock)


def open_now(stage, **only):
    return [incident.values for incident in open_incidents(ask(stage), Filter(**only), stage.clock())]


def so_far(stage, since=0, **only):
    during = Interval(START + since * MINUTE, stage.clock() + 1)
    return [incident.values for incident in incidents_during(ask(stage), Filter(**only), during)]


def selecting(selector, ready, name="agent"):
    facts = DaemonSetFacts(SchedulingRules(node_selector=parse_selector(selector)))
    return replace(daemonset(name, ready, ready), facts=facts)


def on_two_linux_nodes(stage):
    nodes, pods = [node(name, os="linux") for name in "ab"], [pod("agent", name) for name in "ab"]
    return watch_all(stage, daemonsets=[selecting("os=linux", 2)], nodes=nodes, pods=pods)


def lose_every_node(stage):
    return (
        stage.change(selecting("os=linx", 0))
        .delete("uid-agent-a", POD_SCOPE)
        .delete("uid-agent-b", POD_SCOPE)
    )


def test_time_off_every_node_is_not_available_time(stage, product):
    lose_every_node(run_to(on_two_linux_nodes(stage), 15))
    run_to(stage, 45).change(selecting("os=linux", 2)).change(
        pod("agent", "a"), pod("agent", "b"), scope=POD_SCOPE
    )
    run_to(stage, 60).stop()

    def degraded(*flags):
        rows = product.export("summary", "--until", "2026-03-01 01:00", *flags)
        return [round(float(row["minutesDegraded"])) for row in rows]

    assert degraded() == [30]
    assert degraded("--step", "20m") == [5, 20, 5]
    assert degraded("--since", "2026-03-01 00:30") == [15]
    assert degraded("-l", "team=other") == []
    agent, hour = Workload("prod", "ns", "apps", "DaemonSet", "agent"), Interval(START, START + 60 * MINUTE)
    assert totals_of(ask(stage), agent, hour).available / (60 * MINUTE) == pytest.approx(0.5, abs=0.001)


def test_the_demos_lost_exporter_is_not_counted_as_available(demo_store, product):
    [row] = having(product.export("summary", "--store", demo_store.location), name="node-exporter")
    assert float(row["minutesDegraded"]) >= 42


def test_a_loss_of_every_node_is_never_taken_as_intended_until_it_has_one_again(stage):
    lose_every_node(on_two_linux_nodes(stage))
    run_to(stage, 3).at(2 * DAY).apply().at(2 * DAY + 5 * MINUTE).apply().stop()
    cluster = {"daemonsets": [selecting("os=linx", 0)], "nodes": [node(name, os="linux") for name in "ab"]}
    watch_all(stage.restart(), **cluster).at(3 * DAY).apply()
    assert [(values.type, values.severity, values.stage) for values in open_now(stage)] == [
        ("coverage_dropped", "critical", "open")
    ]

    stage.change(node("c", os="linx"), scope=NODES).change(pod("agent", "c"), scope=POD_SCOPE)
    stage.change(selecting("os=linx", 1))
    assert open_now(stage.at(3 * DAY + 5 * MINUTE).apply()) == []


def test_kinds_of_one_name_in_two_groups_have_their_own_incidents(stage, product):
    theirs = replace(deployment("db", 0), uid="kruise")
    stage.watch(theirs, scope=KRUISE).watch(deployment("db", 3), scope=STATEFULSETS)
    run_to(stage, 11)

    def severities(group):
        workload = Workload("prod", "ns", group, "StatefulSet", "db")
        return [values.severity for values in open_now(stage, workload=workload)]

    assert (severities("apps.kruise.io"), severities("apps")) == (["critical"], [])
    run_to(stage.change(deployment("db", 2), scope=STATEFULSETS), 22)
    assert (severities("apps.kruise.io"), severities("apps")) == (["critical"], ["warning"])
    assert [found.apiGroup for found in named(ask(stage), "ns/db", "StatefulSet", EVERYTHING)] == ["apps"]
    stage.stop()
    listed = [incident for incident in product.json("incidents") if incident["workloads"]]
    assert [incident["apiGroups"] for incident in listed] == [["apps.kruise.io"], ["apps"]]
    counted = {row["apiGroup"]: row["incidents"] for row in product.export("summary")}
    assert counted == {"apps": "1", "apps.kruise.io": "1"}


def test_an_autoscaler_with_no_group_finds_a_custom_target_that_is_listed_after_it(stage):
    held = AutoscalerValues("", "Pool", "jobs", 1, 3, 3, 3, "held", None, None, "[]", "{}")
    run_to(stage.watch(Record("1", "ns", "hpa", held), scope=AUTOSCALERS), 1)
    run_to(stage.watch(deployment("jobs", 3, labels='{"team":"x"}'), scope=POOLS), 16)

    target = Workload("prod", "ns", "example.com", "Pool", "jobs")
    assert list(dict(autoscalers_at(ask(stage), EVERYTHING, stage.clock()))) == [target]
    assert [
        values.type for values in open_now(stage, workload=target, selector=parse_selector("team=x"))
    ] == ["autoscaler_held"]


@pytest.fixture
def outage(stage):
    """Two nodes die, each with its own DaemonSet. The one in `system` recovers first."""
    long = "a-node-with-a-name-that-is-longer-than-all-the-rest"
    daemonsets = [replace(selecting("pool=a", 1, "dns"), namespace="system"), selecting("pool=b", 2, "logs")]
    nodes = [node("a", ready=False, pool="a"), node(long, ready=False, pool="b"), node("c", pool="b")]
    watch_all(
        stage, daemonsets=daemonsets, nodes=nodes, pods=[pod("dns", "a"), pod("logs", long), pod("logs", "c")]
    )
    run_to(stage, 15).change(node("a", pool="a"), scope=NODES)
    run_to(stage, 30).change(node(long, pool="b"), scope=NODES)
    return run_to(stage, 40), long


@pytest.mark.every_store
@pytest.mark.parametrize("since", [0, 20])
@pytest.mark.parametrize("only", [{}, {"namespaces": ("system", "ns")}, {"node": "a"}, {"search": "dns"}])
def test_a_closed_incident_is_closed_under_any_filter_and_lists_all_that_it_hit(store, outage, since, only):
    stage, long = outage
    [values] = so_far(stage, since, **only)
    assert (values.stage, values.severity, values.node_names) == ("closed", "critical", ("a", long))
    assert [workload.name for workload in values.affected] == ["logs", "dns"]
    assert "system/dns was down" in words_for("prod", values).title


def test_a_namespace_has_its_own_part_of_an_incident_and_that_closes_with_its_workloads(outage):
    stage, long = outage

    [own] = so_far(stage, namespaces=("system",))

    assert (own.stage, own.severity, own.workloads, own.nodes) == (
        "closed",
        "critical",
        '["DaemonSet system/dns"]',
        '["a"]',
    )
    assert 15 * MINUTE <= own.closed - START < 16 * MINUTE
    assert "logs" not in str(own) and long not in str(own)
    assert so_far(stage, 20, namespaces=("system",)) == []


def test_the_closing_row_of_the_csv_lists_all_that_it_hit(outage, product):
    for flags in ((), ("-n", "system,ns"), ("--since", "2026-03-01 00:31")):
        [row] = [
            row for row in having(product.export("incidents", *flags), type="nodes_lacking") if row["closed"]
        ]
        assert json.loads(row["workloads"]) == ["DaemonSet ns/logs", "DaemonSet system/dns"]
    assert so_far(outage[0], namespaces=("other",)) == []


def test_the_demos_dead_node_is_closed_in_every_namespace(demo_store, product):
    found = product.json("incidents", "--since", "7d", "-n", "kube-system", "--store", demo_store.location)
    assert [bool(incident["closed"]) for incident in found if "general-15" in incident["nodes"]] == [True]


def test_a_selector_that_has_the_word_taint_in_it_gets_no_advice_about_taints(stage):
    watch_all(stage, daemonsets=[selecting("pool=untainted", 0)], nodes=[node("a")], pods=[pod("agent", "a")])
    [values] = open_now(run_to(stage, 16))
    assert ("nodeSelector pool=untainted" in values.cause, words_for("prod", values).advice) == (True, "")


@pytest.mark.parametrize(
    ("cause", "advice", "is_shared"),
    [
        (Stated("Unschedulable", "Insufficient memory"), "Make room", True),
        (Stated("Unschedulable", "Too many pods"), "Make room", True),
        (
            Stated("Unschedulable", "node(s) had volume node affinity conflict"),
            "where the pod's volume is",
            False,
        ),
        (
            Stated("Unschedulable", "node(s) didn't match pod anti-affinity rules"),
            "relax its anti-affinity",
            False,
        ),
        (NOT_SCHEDULED, "scheduler is running", True),
        (Refused("QuotaExceeded", "exceeded quota: tight"), "Raise the quota", True),
    ],
)
def test_advice_and_grouping_follow_from_why_a_pod_does_not_start(stage, cause, advice, is_shared):
    pods = [pod(name, "a", "Pending", is_bound=False, cause=cause) for name in "xy"]
    watch_all(stage, daemonsets=[daemonset(name, 0, 1) for name in "xy"], nodes=[node("a")], pods=pods)
    causes = [words_for("prod", values).advice for values in open_now(run_to(stage, 11))]
    assert [advice in text for text in causes] == [True] * (1 if is_shared else 2)
    assert any("Make room" in text for text in causes) == (advice == "Make room")


def test_a_cluster_is_observed_while_any_kind_of_workload_is(stage):
    stage.watch(deployment("web", 3), scope=DEPLOYMENTS).at(MINUTE).lose_watch(DEPLOYMENTS).at(
        2 * MINUTE
    ).apply()
    gaps = workload_gaps(ask(stage), EVERYTHING, Interval(START, START + 2 * MINUTE))
    assert gaps == [Interval(START + MINUTE, START + 2 * MINUTE)]


def test_replicas_that_are_not_reported_are_unknown_and_raise_nothing(stage, product):
    run_to(stage.watch(Record("1", "ns", "jobs", ScaleValues(specReplicas=3)), scope=POOLS), 30)
    assert so_far(stage) == []
    [status] = statuses(ask(stage), EVERYTHING, stage.clock())
    assert status.health == ("unknown", "3 wanted; it does not report how many exist")
    assert having(product.export("summary"), availableShare="", minutesDegraded="")


@pytest.mark.every_store
def test_every_reader_takes_patterns_for_namespaces(stage, product):
    workloads = [deployment(name, 0, namespace=name) for name in ("team-a", "team-b", "other")]
    lose_all(run_to(watch_all(stage, deployments=workloads), 11)).stop()
    ours = ["team-a", "team-b"]

    assert sorted(row["namespace"] for row in product.json("status", "-n", "team-*")["workloads"]) == ours
    assert (
        sorted(name for row in product.json("incidents", "-n", "team-?") for name in row["namespaces"])
        == ours
    )
    assert [(row["event"], row["namespace"]) for row in product.export("scales", "-n", "team-[ab]")] == [
        (event, name) for event in ("added", "unobserved") for name in ours
    ]
    assert product.export("summary", "-n", "nobody-*") == []
    assert "cannot be a namespace" in product.run("status", "-n", "Team/*", status=2).stderr


def test_a_gap_in_one_namespace_shows_under_a_pattern(stage):
    scope = DEPLOYMENTS._replace(namespace="team-a")
    stage.watch(deployment("web", 3, namespace="team-a"), scope=scope).at(10).lose_watch(scope).at(20).apply()
    rows = stage.timeline(Filter(namespaces=("team-*",)), SCALES).rows(None, None)
    assert [row.event for row in rows] == ["added", "unobserved"]


def test_a_huge_condition_message_is_shortened_in_sentences_and_whole_in_the_export(stage, product):
    huge = "x" * 100_000
    run_to(
        watch_all(stage, deployments=[deployment("web", 1, progressing="False", progressingMessage=huge)]), 11
    )
    assert len(open_now(stage)[0].cause) < 700
    stage.change(deployment("web", 3, progressing="False", progressingMessage=huge), scope=DEPLOYMENTS)
    assert len(statuses(ask(stage), EVERYTHING, stage.clock())[0].health.detail) < 700
    assert huge in product.run("export", "scales").stdout


@pytest.mark.parametrize("kind", ["deployments", "daemonsets"])
def test_a_second_rollout_is_measured_by_its_own_progress(store, kind):
    stage = Stage(store)

    def at(generation, updated, seen=None):
        more = {
            "template": str(generation),
            "generation": generation,
            "observedGeneration": seen or generation,
        }
        if kind == "daemonsets":
            return daemonset("web", 100, 100, updatedNumberScheduled=updated, **more)
        return deployment("web", 100, 100, updatedReplicas=updated, **more)

    def change(minute, *state):
        run_to(stage, minute).change(at(*state), **({"scope": DEPLOYMENTS} if kind == "deployments" else {}))

    watch_all(stage, **{kind: [at(1, 100)]})
    change(1, 2, 0)
    change(2, 2, 90)
    change(3, 3, 90, 2)
    for minute in range(4, 44):
        change(minute, 3, 2 * (minute - 4))
    assert so_far(stage) == []
    assert [values.type for values in open_now(run_to(stage, 60))] == ["stuck_rollout"]


def test_a_loss_of_nodes_that_are_scaled_away_raises_nothing(stage):
    run_to(on_two_linux_nodes(stage), 5)
    for name in "ab":
        stage.delete(f"uid-{name}", NODES).delete(f"uid-agent-{name}", POD_SCOPE)
    assert so_far(run_to(stage.change(selecting("os=linux", 0)), 60)) == []


def test_a_pod_that_worked_and_then_crashed_is_still_coverage_to_lose(stage):
    on_two_linux_nodes(stage).change(pod("agent", "a", "Error"), pod("agent", "b", "Error"), scope=POD_SCOPE)
    [values] = open_now(run_to(lose_every_node(run_to(stage, 1)), 4))
    assert "from 2 nodes to none" in values.cause
