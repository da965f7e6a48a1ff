"""Holds, outages and restarts, with default settings and for every kind of workload."""

from itertools import accumulate, pairwise

import pytest
from msgspec.structs import replace

from kubelapse.base.times import FOREVER, MINUTE, SECOND
from kubelapse.history.page_url import stamp
from kubelapse.history.workloads.readiness import readiness
from kubelapse.history.workloads.why import explain
from kubelapse.model.causes.causes import ContainerExited
from kubelapse.model.causes.restarts import Restarts, recent_for
from kubelapse.model.datasets.incident import INCIDENTS
from kubelapse.model.datasets.scale import ScaleValues
from kubelapse.model.records import Record
from tests.cluster.containers import Ending, Program
from tests.dashboard.reading import page
from tests.simulation import SCOPES, Simulated, Simulation
from tests.stage import START, Clock, Stage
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

every_kind = pytest.mark.parametrize("kind", SCOPES)
both_families = pytest.mark.parametrize("kind", ["DaemonSet", "Deployment"])
running_and_cron = pytest.mark.parametrize("every", [None, 1], ids=["running", "cron"])

EXITS = Program(Ending.EXIT, 5 * SECOND)
NEVER_READY = Program(Ending.OUT_OF_MEMORY, 5 * SECOND, ready_after=FOREVER)
# It lives for too long to be held back, so it is hardly ever unready.
LEAKS = Program(Ending.OUT_OF_MEMORY, 11 * MINUTE)


def simulate(stage, kind, *programs, **options):
    return Simulation(stage, [Simulated(kind, "web", list(programs))], **options)


def minute(time):
    return round((time - START) / MINUTE)


def outline(simulation):
    return [
        (minute(one.opened), one.severity, one.closed and minute(one.closed))
        for one in simulation.incidents()
    ]


@every_kind
def test_an_only_pod_that_is_ready_at_each_restart_pages_once_and_soon(stage, kind):
    simulation = simulate(stage, kind, {1: EXITS}).run_to(30)

    [incident] = simulation.incidents()
    assert outline(simulation) == [(3, "critical", None)]
    assert "container main exited with code 1" in incident.cause
    assert "A pod has restarted at least 10 times." in incident.cause


@both_families
@running_and_cron
def test_one_pod_of_three_that_is_ready_for_45_seconds_between_crashes_is_a_warning(stage, kind, every):
    simulation = simulate(stage, kind, {1: Program(Ending.EXIT, 45 * SECOND)}, {}, {}, every=every).run_to(40)

    [(opened, severity, closed)] = outline(simulation)
    assert (11 <= opened <= 16, severity, closed) == (True, "warning", None)


@every_kind
@running_and_cron
@pytest.mark.parametrize(
    ("programs", "opened"),
    [
        ({1: Program(Ending.NO_IMAGE)}, 3),
        ({1: Program(ready_after=FOREVER)}, 11),
        ({-2: NEVER_READY}, 8),
    ],
    ids=["fails", "is only starting", "never worked"],
)
def test_an_outage_is_quick_to_page_only_if_what_worked_now_fails(stage, kind, every, programs, opened):
    simulation = simulate(stage, kind, programs, programs, every=every).run_to(13)

    [(found, severity, _)] = outline(simulation)
    assert opened <= found <= opened + (every or 0)
    assert severity == "critical"


@pytest.mark.parametrize(
    ("settings", "opened"), [({"down_after": "5m"}, 6), ({"hold": {"replicas_short": "1m"}}, 2)]
)
def test_down_after_can_be_set_and_is_never_longer_than_the_hold(store, settings, opened):
    simulation = simulate(Stage(store, **settings), "Deployment", {1: NEVER_READY}).run_to(8)

    assert outline(simulation) == [(opened, "critical", None)]


@both_families
def test_a_mended_loop_closes_and_ends_when_it_was_mended(stage, kind):
    simulation = simulate(stage, kind, {1: EXITS, 20: Program()}).run_to(30)

    [incident] = simulation.incidents()
    assert (minute(incident.clearSince), minute(incident.closed)) == (20, 22)


@every_kind
@running_and_cron
def test_containers_that_keep_being_killed_raise_restarting(stage, kind, every):
    simulation = simulate(stage, kind, {-20: LEAKS, 40: Program()}, {}, every=every and 2).run_to(45)

    [incident] = simulation.incidents()
    assert (incident.type, incident.severity, 40 <= minute(incident.closed) <= 44) == (
        "restarting",
        "warning",
        True,
    )
    assert "exited with code 137 (OOMKilled)" in incident.cause
    assert "restarted" in incident.cause


@both_families
def test_restarting_gives_way_at_once_to_a_shortage(stage, kind):
    simulation = simulate(stage, kind, {-20: LEAKS}, {35: NEVER_READY}).run_to(70)

    restarting, shortage = simulation.incidents()
    assert (restarting.type, restarting.closed, shortage.closed) == ("restarting", shortage.opened, None)


@both_families
@pytest.mark.parametrize("every", [None, 2], ids=["running", "cron"])
@pytest.mark.parametrize("lives", [320, 560])
def test_an_only_pod_that_lasts_for_minutes_between_crashes_pages_once(stage, kind, every, lives):
    simulation = simulate(stage, kind, {1: Program(Ending.EXIT, lives * SECOND)}, every=every).run_to(130)

    assert [one.closed for one in simulation.incidents() if one.severity == "critical"] == [None]


def test_restarts_at_irregular_times_are_one_incident(stage):
    exits = list(accumulate([5, 20] * 8))
    watch_replicas(stage, [deployment("web", 1, 1)], [replica("web", "a", "n1")])
    for count, (before, at) in enumerate(pairwise([0, *exits]), 1):
        now, last = run_to(stage, at).clock(), ContainerExited("OOMKilled", "main", 137, "OOMKilled")
        until = now + recent_for(count, at * MINUTE, (at - before) * MINUTE)
        stage.change(replica("web", "a", "n1", restarts=Restarts(count, last, now, until)), scope=POD_SCOPE)

    assert [(one.type, one.closed) for one in Simulation(stage, []).incidents()] == [("restarting", None)]


@pytest.mark.parametrize("kind", ["DaemonSet", "Deployment", "StatefulSet"])
def test_a_fix_that_fails_too_leaves_the_incident_open(stage, kind):
    workload = Simulated(kind, "web", [{1: NEVER_READY, 20: NEVER_READY}, {1: NEVER_READY}, {}], rolled_at=20)

    assert outline(Simulation(stage, [workload]).run_to(45)) == [(11, "warning", None)]


def test_slow_starts_from_zero_raise_nothing(stage):
    watch_replicas(stage, [deployment("web", 0, 0)], [])
    for start in range(1, 30, 5):
        name = f"web-{start}"
        for offset, failure in ((0, "ContainerCreating"), (3, None)):
            run_to(stage, start + offset).change(deployment("web", int(not failure), 1), scope=DEPLOYMENTS)
            stage.change(replica("web", name, "n1", failure), scope=POD_SCOPE)
        run_to(stage, start + 4).change(deployment("web", 0, 0), scope=DEPLOYMENTS).delete(
            f"uid-{name}", POD_SCOPE
        )

    assert Simulation(stage, []).incidents() == []


def test_pods_that_restart_in_place_one_after_another_raise_nothing(stage):
    watch_replicas(stage, [deployment("web", 6, 6)], [replica("web", name, name) for name in "abcdef"])
    for turn, name in enumerate("abcdef"):
        for offset, failure in ((1, "NotReady"), (4, None)):
            run_to(stage, 4 * turn + offset).change(replica("web", name, name, failure), scope=POD_SCOPE)
            stage.change(deployment("web", 5 if failure else 6, 6), scope=DEPLOYMENTS)

    assert Simulation(stage, []).incidents() == []


@pytest.mark.parametrize(
    ("kind", "state"), [("Pool", "unknown"), ("Deployment", "down"), ("DaemonSet", "down")]
)
def test_losing_sight_of_failing_pods_neither_closes_nor_doubles_their_incident(stage, kind, state):
    simulation = simulate(stage, kind, {1: NEVER_READY}, every=1).run_to(8)

    simulation.sees_pods = False

    assert outline(simulation.run_to(25)) == [(4, "critical", None)]
    assert simulation.status("web").health.state == state


def test_a_helper_pod_is_not_taken_for_all_of_a_custom_resources_replicas(stage):
    def machines(existing):
        return Record("uid-vms", "ns", "vms", ScaleValues(3, existing))

    watch_all(
        stage.watch(machines(0), scope=SCOPES["Pool"]), pods=[replica("vms", "helper", "n1", owner="uid-vms")]
    )
    simulation = Simulation(run_to(run_to(stage, 1).change(machines(3), scope=SCOPES["Pool"]), 20), [])

    assert (simulation.incidents(), simulation.status("vms").health.state) == ([], "ok")


@both_families
def test_pods_that_stumble_as_they_start_raise_nothing(stage, kind):
    stumbles = Program(Ending.EXIT, SECOND, failures=3)
    simulation = simulate(stage, kind, *({1 + 6 * turn: stumbles} for turn in range(5))).run_to(50)

    assert simulation.incidents() == []


@running_and_cron
def test_replicas_that_are_replaced_one_after_another_raise_nothing(stage, every):
    slow = Program(ready_after=4 * MINUTE)
    one_by_one = [{1 + 4 * turn: slow} for turn in range(5)]
    with_breaks = [{1 + 5 * turn: slow} for turn in range(5)]
    workloads = [Simulated("Pool", "a", one_by_one), Simulated("Deployment", "b", with_breaks)]

    assert Simulation(stage, workloads, every).run_to(30).incidents() == []


@every_kind
@pytest.mark.every_store
def test_a_pod_that_has_just_run_out_of_memory_again_is_not_simply_ok(stage, product, kind):
    simulation = simulate(stage, kind, {-40: LEAKS}, {}).run_to(8.5)
    at = ("--at", stamp(stage.clock() - SECOND))
    words = "4 restarts, the last 4 min ago: container main exited with code 137 (OOMKilled)"

    [status] = product.json("status", *at)["workloads"]
    assert (status["state"], status["detail"].endswith(words), status["finding"]["restarts"]) == (
        "restarting",
        True,
        4,
    )
    found = product.json("why", "web", *at)
    assert sorted(pod["restarts"] for pod in found.get("pods") or found["nodes"][-2:]) == [0, 4]
    assert words in " ".join(product.run("why", "web", *at).stdout.split())
    view = "daemonsets" if kind == "DaemonSet" else "scale"
    assert page(stage, f"{view}?workload=ns/web").html.count(words) == 2
    rows = product.export("placements" if kind == "DaemonSet" else "pods")
    assert [row["restarts"] for row in rows if row["lastExit"]] == ["3", "4"]
    assert simulation.status("web").health.state == "restarting"


@both_families
@running_and_cron
def test_an_exit_that_the_kubelet_forgets_still_counts(stage, kind, every):
    simulation = simulate(stage, kind, {-50: LEAKS}, {}, every=every).run_to(35)

    assert simulation.status("web").finding.restarts == 7
    assert simulation.status("web").health.state == "restarting"
    assert [(one.type, one.closed) for one in simulation.incidents()] == [("restarting", None)]


def test_a_failed_nodes_incident_closes_though_its_pod_passes_through_another_fault(stage):
    def becomes(is_node_ready, failure, ready):
        stage.change(node("a", ready=is_node_ready), scope=NODES)
        stage.change(replica("web", "web-1", "a", failure), scope=POD_SCOPE)
        stage.change(deployment("web", ready, 1), scope=DEPLOYMENTS)

    watch_replicas(stage, [deployment("web", 1, 1)], [replica("web", "web-1", "a")], nodes=[node("a")])
    becomes(False, "NotReady", 0)
    run_to(stage, 20)
    becomes(True, "ContainerStatusUnknown", 0)
    run_to(stage, 21)
    becomes(True, None, 1)
    run_to(stage, 25)

    [incident] = Simulation(stage, []).incidents()
    assert (minute(incident.opened), incident.closed and minute(incident.closed)) == (10, 22)


@both_families
def test_restarts_of_long_ago_leave_it_ok(stage, kind):
    simulation = simulate(stage, kind, {0: Program(Ending.EXIT, SECOND, failures=3)})

    assert simulation.run_to(10).status("web").health.state == "restarting"
    assert simulation.run_to(20).status("web").health.state == "ok"


@both_families
def test_a_liveness_probe_is_named_and_its_failures_write_no_rows(stage, product, kind):
    killed = Program(Ending.LIVENESS_KILL, 11 * MINUTE)
    simulate(stage, kind, {0: killed}).run_to(35)

    rows = product.export("placements" if kind == "DaemonSet" else "pods")
    assert [
        (row["restarts"], "liveness probe" in row["lastExit"]) for row in rows if row["state"] == "ready"
    ] == [
        ("0", False),
        *((count, True) for count in "123"),
    ]


@running_and_cron
def test_a_custom_resource_whose_pods_all_crash_is_down_by_every_account(stage, product, every):
    simulation = simulate(stage, "Pool", {10: NEVER_READY}, {10: NEVER_READY}, every=every).run_to(20)
    product.configure(targets=[{"name": "all", "availability": 99, "window": "20m"}])
    end = stamp(START + 20 * MINUTE)

    assert simulation.status("web").health.state == "down"
    found = explain(simulation.reader, simulation.status("web").row.workload, stage.clock())
    assert readiness(simulation.reader, found).is_ready is False
    [summary] = product.export("summary", "--since", stamp(START), "--until", end)
    assert float(summary["minutesDown"]) == pytest.approx(10, abs=0.1)
    [target] = product.json("targets", "--at", end)
    assert (target["met"], round(target["attained"], 2)) == (False, 0.5)
    assert "down" in page(stage, "").text


def test_a_gap_is_no_part_of_a_hold_nor_of_the_time_down(stage, product):
    simulate(stage, "Pool", {1: NEVER_READY}).run_to(2)
    later = Stage(stage.stop().store, Clock(START + 30 * MINUTE))

    simulation = simulate(later, "Pool", {1: NEVER_READY}).run_to(3)

    assert [minute(one.opened) for one in simulation.incidents("web")] == [31]
    [summary] = product.export("summary", "--since", stamp(START), "--until", stamp(START + 33 * MINUTE))
    assert float(summary["minutesDown"]) == pytest.approx(4, abs=0.1)
    [status] = product.json("status", "--at", stamp(START + 10 * MINUTE))["workloads"]
    assert (status["state"], status["finding"]) == ("unobserved", None)


def test_two_clusters_that_share_names_and_uids_keep_their_findings_apart(stage, product):
    staging = Stage(stage.store, Clock(), "staging")
    simulate(stage, "Pool", {1: NEVER_READY}).run_to(5)
    simulate(staging, "Pool", {}).run_to(5)

    found = product.json("status", "--at", stamp(START + 4 * MINUTE))["workloads"]

    assert [(one["cluster"], one["state"]) for one in found] == [("prod", "down"), ("staging", "ok")]


@pytest.mark.parametrize("failing", ["first", "second"])
def test_a_resource_that_selects_two_deployments_shares_the_incident_of_the_one_that_fails(stage, failing):
    def selected(name):
        own = replica(name, f"{name}-0", "a", "CrashLoopBackOff" if name == failing else None)
        return replace(own, values=replace(own.values, origin=replace(own.values.origin, labels='{"a":"b"}')))

    names = ("first", "second")
    stage.watch(Record("uid-pool", "ns", "pool", ScaleValues(2, 2, "a=b")), scope=SCOPES["Pool"])
    deployments = [deployment(name, int(name != failing), 1) for name in names]
    run_to(watch_replicas(stage, deployments, map(selected, names), nodes=[node("a")]), 20)

    [row] = stage.timeline(dataset=INCIDENTS).state_at(stage.clock())
    assert {workload.name for workload in row.values.affected} == {failing, "pool"}
