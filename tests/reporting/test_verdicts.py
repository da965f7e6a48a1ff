"""Figures and verdicts that are easy to get wrong, each in every place that shows it."""

import pytest
from msgspec.structs import replace

from kubelapse.base.intervals import Interval
from kubelapse.base.times import DAY, HOUR, MINUTE, SECOND
from kubelapse.config.targets import Target
from kubelapse.history.figures.lives import first_start
from kubelapse.history.figures.targets import Targets
from kubelapse.history.page_url import stamp
from kubelapse.history.workloads.health_series import health_over_time
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.rows import EVERYTHING
from kubelapse.model.workload import Workload
from kubelapse.store.arrays import Track
from kubelapse.store.reader import Reader
from tests.dashboard.reading import page, text_of
from tests.stage import SCOPE, START, Stage, daemonset
from tests.world import (
    AUTOSCALERS,
    DEPLOYMENTS,
    NODES,
    POD_SCOPE,
    STATEFULSETS,
    autoscaler,
    deployment,
    lose_all,
    node,
    pod,
    replica,
    run_to,
    watch_all,
    watch_replicas,
)

MONTHLY = {"name": "all", "availability": 99.9, "window": "30d"}


def so_far(stage):
    return "--since", stamp(START), "--until", stamp(stage.clock())


def report(stage, product):
    return text_of(product.run("report", *so_far(stage), "--to", "-").stdout.replace("<div", " <div"))


def attainments(stage, **target):
    reader = Reader(stage.store, FULL_ACCESS, stage.clock)
    return Targets([Target(**MONTHLY | target)]).attainments(reader, EVERYTHING, stage.clock())


def test_a_daemonset_lacks_its_pod_on_a_dead_node_by_every_account(stage, product):
    def set_node(minute, is_ready):
        run_to(stage, minute).change(node("b", *([] if is_ready else ["gone"]), ready=is_ready), scope=NODES)
        stage.change(pod("agent", "b", None if is_ready else "NotReady"), scope=POD_SCOPE)
        # The controller no longer wants a node with that taint.
        stage.change(daemonset("agent", 2, 2) if is_ready else daemonset("agent", 1, 1, numberMisscheduled=1))

    pods = [pod("agent", name) for name in "ab"]
    watch_all(stage, daemonsets=[daemonset("agent", 2, 2)], nodes=[node("a"), node("b")], pods=pods)
    set_node(10, False)
    set_node(40, True)
    run_to(stage, 60).stop()

    [incident] = [found for found in product.json("incidents", *so_far(stage)) if found["workloads"]]
    [impact] = product.export("summary", "--incident", incident["id"])
    audit = product.json("audit", "agent", *so_far(stage))
    assert float(impact["capacityShare"]) == pytest.approx(0.5, abs=0.01)
    assert float(impact["minutesDegraded"]) == pytest.approx(audit["nodeMinutes"]["uncovered"], abs=0.3)
    assert impact["lowestReady"] == "1"
    assert "1 of 1 lacked a pod" in report(stage, product)
    assert attainments(stage, window="1h")[0].attained == pytest.approx(0.75, abs=0.01)
    [status] = product.json("status", "--at", stamp(START + 20 * MINUTE))["workloads"]
    assert status["state"] == "degraded"
    assert status["detail"].startswith("1 of 2 available (the controller still reports 1 of 1")
    reader, agent = (
        Reader(stage.store, FULL_ACCESS, stage.clock),
        Workload("prod", "ns", "apps", "DaemonSet", "agent"),
    )
    lane = health_over_time(reader, agent, Interval(START + 11 * MINUTE, START + 39 * MINUTE))
    assert {shown.state for _, shown in lane if shown} == {"degraded"}


def test_a_working_pod_on_a_tainted_node_is_no_shortage(stage):
    nodes, pods = [node("a"), node("b", "upgrade")], [pod("agent", name) for name in "ab"]
    watch_all(stage, daemonsets=[daemonset("agent", 1, 1, numberMisscheduled=1)], nodes=nodes, pods=pods)

    assert attainments(run_to(stage, 5), window="5m")[0].attained == 1


def made(kind, available, uid="uid-web"):
    """A workload that wants 3, and its scope."""
    record = daemonset("web", available) if kind == "DaemonSet" else deployment("web", available)
    scope = {"DaemonSet": SCOPE, "Deployment": DEPLOYMENTS, "StatefulSet": STATEFULSETS}[kind]
    return replace(record, uid=uid), scope


def play(stage, kind, *steps):
    """Each step is a time and the available replicas, or None for a deletion. Pods may not be listed."""
    scope, lives = made(kind, 0)[1], 0
    stage.watch(scope=scope)
    for offset, available in steps:
        if available is None:
            stage.at(offset).delete(f"life-{lives}", scope=scope)
            lives += 1
        else:
            stage.at(offset).change(made(kind, available, f"life-{lives}")[0], scope=scope)
    return stage


every_kind = pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"])


@every_kind
def test_a_first_start_costs_nothing_and_the_budget_is_the_whole_windows(stage, kind):
    play(stage, kind, (MINUTE, 0), (2 * MINUTE, 1), (3 * MINUTE, 3)).at(4 * MINUTE).apply()
    [found] = attainments(stage)
    assert (found.met, found.attained, found.low, found.budgetLeftLow) == (True, 1, 1, 1)

    for minute, available in ((5, 0), (15, 3)):
        record, scope = made(kind, available, "life-0")
        stage.at(minute * MINUTE).change(record, scope=scope)
    [found] = attainments(stage.at(HOUR).apply())
    assert (found.met, found.budgetLeftHigh) == (True, pytest.approx(1 - 10 / 43.2, abs=0.002))


def test_a_custom_resources_start_lasts_until_its_pods_work_and_not_just_exist():
    track = Track(
        Workload("prod", "ns", "example.com", "Pool", "web"), [0, 100], [("{}", 3, 0), ("{}", 3, 3)]
    )

    assert first_start(track, [(2100, (3, 0, 0)), (MINUTE, None)]) == (0, MINUTE)


def test_a_start_that_never_ends_is_free_for_ten_minutes(stage):
    [found] = attainments(play(stage, "Deployment", (MINUTE, 0)).at(61 * MINUTE).apply())

    assert (found.met, found.budgetLeftHigh) == (False, pytest.approx(1 - 50 / 43.2, abs=0.002))


def test_a_workload_that_was_not_seen_to_be_made_has_no_first_start(stage):
    lose_all(watch_all(stage).at(MINUTE))
    watch_all(stage.at(2 * MINUTE), deployments=[deployment("web", 0)]).at(7 * MINUTE).apply()

    assert attainments(stage)[0].attained == 0


@every_kind
def test_a_workload_that_is_made_again_was_down_in_between(stage, kind):
    play(stage, kind, (0, 3), (10 * MINUTE, None), (25 * MINUTE, 0), (40 * MINUTE, 3)).at(HOUR).apply()

    [found] = attainments(stage, window="1h")

    assert (found.met, found.attained, found.deleted) == (False, pytest.approx(0.5, abs=0.001), None)


@every_kind
def test_a_workload_that_was_deleted_before_the_window_was_down_until_it_was_made_again(stage, kind):
    play(stage, kind, (0, 3), (10 * MINUTE, None), (165 * MINUTE, 3)).at(3 * HOUR).apply()

    [found] = attainments(stage, window="1h")

    assert (found.met, found.attained) == (False, pytest.approx(0.25, abs=0.001))


def test_a_gap_between_two_lives_is_unknown_and_the_report_counts_the_rest(stage, product):
    play(stage, "Deployment", (0, 3), (10 * MINUTE, None)).at(20 * MINUTE).lose_watch(DEPLOYMENTS)
    stage.at(30 * MINUTE).watch(scope=DEPLOYMENTS).at(40 * MINUTE).lose_watch(DEPLOYMENTS)
    stage.at(50 * MINUTE).watch(made("Deployment", 3)[0], scope=DEPLOYMENTS).at(HOUR).stop()

    [found] = attainments(stage, window="1h")

    assert (found.low, found.attained, found.high) == pytest.approx((2 / 6, 1 / 2, 4 / 6), abs=0.001)
    assert "ns/web short for 20 min, down for 20 min" in report(stage, product)
    assert "Capacity 49.99%" in page(stage, f"scale?workload=ns/web&since={stamp(START)}").text


def test_a_deleted_workload_has_not_met_its_target(stage, product):
    play(stage, "Deployment", (0, 3), (10 * MINUTE, None)).at(HOUR).stop()
    product.configure(targets=[MONTHLY | {"window": "1h"}])
    at = ("--at", stamp(stage.clock()))

    [found] = product.json("targets", *at)

    assert (found["met"], found["deleted"][11:16]) == (None, "00:10")
    assert product.run("targets", *at).stdout.splitlines()[1].startswith("deleted")
    assert "Over this period, 1 deleted." in report(stage, product)


def test_targets_lead_with_the_verdict_and_one_figure_and_have_bounds_only_where_those_decide(stage, product):
    records = [deployment("dip", 1, 2), deployment("steady", 3)]
    lose_all(watch_all(stage, deployments=records).at(50 * MINUTE))
    watch_all(stage.at(56 * MINUTE), deployments=records).at(HOUR).stop()

    def lines(availability):
        product.configure(targets=[MONTHLY | {"availability": availability, "window": "1h"}])
        printed = product.run("targets", "--at", stamp(stage.clock())).stdout
        return [" ".join(line.split()) for line in printed.splitlines()]

    assert lines(80) == [
        "STATE ATTAINED WORKLOAD TARGET WANTED BUDGET LEFT",
        "missed 50% ns/dip all 80% over 1 h overspent",
        "met 100% ns/steady all 80% over 1 h at least 50%",
    ]
    assert lines(95)[2] == (
        "not proven 100% ns/steady all 95% over 1 h at most 100% "
        "90% to 100% with the time that was not observed"
    )
    text = report(stage, product)
    assert ("missed: 50% " in text, "not proven: 100% (90% to 100% with the time" in text) == (True, True)


def held(name, uid=None):
    record = autoscaler(name, "web", 9)
    return replace(record, uid=uid or record.uid, values=record.values._replace(state="held"))


@pytest.mark.parametrize("leaving", ["old", "new"], ids=["replaced", "briefly two"])
def test_the_time_at_the_maximum_outlasts_a_second_autoscaler(stage, product, leaving):
    watch_all(stage, deployments=[deployment("web", 9, 9)]).watch(held("old"), scope=AUTOSCALERS)
    stage.at(6 * SECOND).change(held("new"), scope=AUTOSCALERS)
    stage.at(9 * SECOND).delete(f"uid-autoscaler-{leaving}", scope=AUTOSCALERS).at(10 * MINUTE).apply()

    [row] = product.export("summary", *so_far(stage))

    assert float(row["minutesAtMax"]) == pytest.approx(10, abs=0.01)
    shown = page(stage, f"scale?workload=ns/web&since={stamp(START + SECOND)}")
    assert "Held at its maximum 9 min 59 s" in shown.text


def test_a_report_just_after_a_recovery_has_the_incident_at_its_worst(stage, product):
    def pods(*failures):
        return [replica("web", name, "n1", failure) for name, failure in zip("ab", failures, strict=True)]

    watch_replicas(stage, [deployment("web", 2, 2)], pods(None, None))
    for minute, failures in ((1, ("OOMKilled", "OOMKilled")), (20, (None, "NotReady")), (26, (None, None))):
        run_to(stage, minute).change(*pods(*failures), scope=POD_SCOPE)
        stage.change(deployment("web", failures.count(None), 2), scope=DEPLOYMENTS)
    run_to(stage, 26.5).stop()

    text = report(stage, product)

    assert ("1 critical incident" in text, "Out of memory ns/web" in text) == (True, True), text
    assert "still open" not in text


def test_the_report_tells_apart_two_clusters_workloads_of_one_name(store, product):
    for stage in [Stage(store, cluster=cluster) for cluster in ("prod", "lab")]:
        run_to(watch_all(stage, deployments=[deployment("web", 0)]), 15).stop()

    text = report(stage, product)

    assert "lab: ns/web and prod: ns/web 2, for" in text, text


def rolling(image, generation, updated=3, **more):
    more = {"images": f'["app:{image}"]', "template": f"t{image}", "observedGeneration": generation} | more
    return deployment("web", 3, generation=generation, updatedReplicas=updated, **more)


def roll_out(stage, offset, image, generation):
    stage.at(offset).change(rolling(image, generation, 0), scope=DEPLOYMENTS)
    return stage.at(offset + 2 * SECOND).change(rolling(image, generation), scope=DEPLOYMENTS)


def rollout_lines(stage, product):
    lines = product.json("timeline", "ns/web", *so_far(stage))
    return [line["text"] for line in lines if line["type"] == "rollout"]


def test_a_finished_rollout_that_is_undone_has_failed_and_trying_it_again_undoes_nothing(stage, product):
    watch_all(stage, deployments=[rolling(1, 1)])
    for generation, (minute, image) in enumerate(((10, 2), (30, 1), (50, 2)), 2):
        roll_out(stage, minute * MINUTE, image, generation).stop().restart()
        watch_all(stage, deployments=[rolling(image, generation)])
    stage.at(HOUR).apply()

    shown = page(stage, f"scale?workload=ns/web&since={stamp(START)}")
    again, rollback, rollout = shown.rows("Rollouts")

    outcomes = [row["outcome"] for row in product.export(*shown.download("Rollouts"))]
    assert outcomes == ["complete", "complete", "rolledBack"]
    assert rollout.endswith("2 s image app:1 to app:2 rolled back 3 of 3")
    assert rollback.endswith("rollback: image app:2 to app:1 complete 3 of 3")
    assert again.endswith("2 s image app:1 to app:2 complete 3 of 3")
    assert rollout_lines(stage, product)[2:5] == [
        "the rollout was rolled back 19 min 58 s after it finished",
        "a rollback began: image app:2 to app:1",
        "the rollback finished after 2 s",
    ]
    assert "3 began. 1 got stuck or were rolled back." in report(stage, product)
    since_then = f"since={stamp(START + 20 * MINUTE)}"
    assert "a rollback began" in " ".join(page(stage, f"?{since_then}").rows("Latest changes"))
    assert len(page(stage, f"scale?workload=ns/web&{since_then}").rows("Rollouts")) == 2


def test_a_return_to_a_template_after_days_or_to_its_image_alone_is_no_rollback(stage, product):
    watch_all(stage, deployments=[rolling(1, 1)])
    roll_out(roll_out(stage, MINUTE, 2, 2), 2 * DAY, 1, 3)
    stage.at(2 * DAY + HOUR).change(rolling(2, 4, template="other"), scope=DEPLOYMENTS).at(3 * DAY).stop()

    assert "3 began. None failed" in report(stage, product)


def test_a_rollback_does_not_inherit_the_stall_of_what_it_undoes(stage, product):
    stalled = {"progressing": "False", "progressingMessage": "web-2 has timed out"}
    watch_all(stage, deployments=[rolling(1, 1)]).at(MINUTE).change(rolling(2, 2, 1), scope=DEPLOYMENTS)
    stage.at(11 * MINUTE).change(rolling(2, 2, 1, **stalled), scope=DEPLOYMENTS)
    stage.at(20 * MINUTE).change(rolling(1, 3, 1, observedGeneration=2, **stalled), scope=DEPLOYMENTS)
    stage.at(20 * MINUTE + 50).change(rolling(1, 3, 2, **stalled), scope=DEPLOYMENTS)
    stage.at(20 * MINUTE + 2 * SECOND).change(rolling(1, 3), scope=DEPLOYMENTS).at(HOUR).stop()

    assert [text for text in rollout_lines(stage, product) if "stalled" in text] == [
        "the rollout stalled after 10 min"
    ]
    assert "2 began. 1 got stuck or were rolled back." in report(stage, product)


def test_a_daemonsets_rollout_that_gets_past_a_dead_node_at_once_did_not_stall(stage, product):
    def agent(generation, updated):
        counts = {"observedGeneration": generation, "updatedNumberScheduled": updated}
        return daemonset("web", 1, 1, generation=generation, template=f"t{generation}", **counts)

    nodes, pods = [node("a"), node("b", "gone", ready=False)], [pod("web", "a"), pod("web", "b", "NotReady")]
    watch_all(stage, daemonsets=[agent(1, 1)], nodes=nodes, pods=pods).at(MINUTE).change(agent(2, 0))
    stage.at(MINUTE + 2 * SECOND).change(agent(2, 1)).at(5 * MINUTE).stop()

    assert rollout_lines(stage, product)[1:] == ["the rollout finished after 2 s"]
    assert "1 began. None failed" in report(stage, product)
