"""An incident that closes without being mended says so, in its row and in its message."""

import pytest
from msgspec.structs import replace

from kubelapse.base.intervals import Interval
from kubelapse.base.labels import parse_selector
from kubelapse.base.times import MINUTE
from kubelapse.collectors.daemonsets import DaemonSetFacts
from kubelapse.collectors.revisions import REVISIONS, Revision
from kubelapse.config.incidents import IncidentSettings
from kubelapse.history.incidents.incident_history import incidents_during
from kubelapse.history.story.narration import timeline_of
from kubelapse.model.records import Record, Scope
from kubelapse.model.rows import EVERYTHING
from kubelapse.model.scheduling import SchedulingRules
from kubelapse.recorder import timekeeping
from tests.deploying.notifying import break_web, mend_web, notify
from tests.deploying.teams import ask, lose_blue, pod_of, three_teams
from tests.explaining.test_crash_loops import LEAKS, NEVER_READY, simulate
from tests.stage import Stage, daemonset
from tests.world import DEPLOYMENTS, POD_SCOPE, deployment, node, pod, run_to, watch_all
from tests.world import NODES as NODE_SCOPE

NODES = [node("a", os="linux"), node("b")]
NARROWER = replace(
    daemonset("agent", 1, 1), facts=DaemonSetFacts(SchedulingRules(node_selector=parse_selector("os=linux")))
)


@pytest.fixture
def stage(store, hook):
    made = Stage(store, accept_after="1h")
    notify(made, hook)
    return made


def cover_both(stage):
    pods = [pod("agent", "a"), pod("agent", "b")]
    return watch_all(stage, daemonsets=[daemonset("agent", 2, 2)], nodes=NODES, pods=pods)


def cover_one(stage):
    return watch_all(stage, daemonsets=[NARROWER], nodes=NODES, pods=[pod("agent", "a")])


def delete_all(stage):
    run_to(watch_all(stage, deployments=[deployment(name, 3) for name in "abc"]), 1)
    for name in "abc":
        stage.delete(f"uid-{name}", DEPLOYMENTS)
    return run_to(stage, 10)


def ending(stage, hook):
    """That of the one closed incident, once its row, its message and the timeline are seen to agree."""
    reader, during = ask(stage), Interval(stage.start, stage.clock())
    [values] = [one.values for one in incidents_during(reader, EVERYTHING, during) if one.values.closed]
    notify(stage, hook)
    [(title, body)] = [(title, body) for _, title, body in hook.received if title.startswith("Closed")]
    texts = (values.cause, title, body, str(list(timeline_of(reader, EVERYTHING, during))))
    assert ["not mended" in text for text in texts] == [bool(values.ending)] * 4
    assert ("Over after" in body) == (values.ending is None)
    return values.ending


@pytest.mark.every_store
def test_a_loss_of_coverage_that_is_accepted(stage, hook):
    assert ending(run_to(cover_one(cover_both(stage)), 70), hook) == "accepted"


def test_a_loss_of_coverage_that_is_accepted_across_a_restart(stage, hook):
    run_to(cover_one(cover_both(stage)), 59.5).stop().at(61 * MINUTE).restart()

    assert ending(run_to(cover_one(stage), 70), hook) == "accepted"


def test_a_pod_lost_to_a_rollout_that_is_accepted(stage, hook):
    run_to(cover_both(stage), 1).change(node("b", "dedicated"), scope=NODE_SCOPE)
    revision = Record("uid-r2", "ns", "agent-r2", Revision("uid-agent", 2, "r2"))
    run_to(stage, 20).change(revision, scope=Scope(REVISIONS))
    stage.delete("uid-agent-b", POD_SCOPE)

    assert ending(run_to(stage, 90), hook) == "accepted"


def test_a_misscheduled_pod_that_someone_deletes_is_mended(stage, hook):
    run_to(cover_both(stage), 1).change(node("b", "dedicated"), scope=NODE_SCOPE)
    run_to(stage, 20).delete("uid-agent-b", POD_SCOPE)

    assert ending(run_to(stage, 90), hook) is None


def test_coverage_that_is_restored_is_mended(stage, hook):
    assert ending(run_to(cover_both(run_to(cover_one(cover_both(stage)), 30)), 40), hook) is None


def test_deleted_workloads_that_are_forgotten(stage, hook):
    assert ending(run_to(delete_all(stage), 70), hook) == "accepted"


def test_deleted_workloads_that_are_made_again_are_mended(stage, hook):
    delete_all(stage).change(*(deployment(name, 3) for name in "abc"), scope=DEPLOYMENTS)

    assert ending(run_to(stage, 20), hook) is None


def test_an_incident_that_gives_way_to_a_shortage(stage, hook):
    simulate(stage, "Deployment", {-20: LEAKS}, {35: NEVER_READY}).run_to(70)

    assert ending(stage, hook) == "superseded"


def test_an_incident_is_not_over_while_its_workload_is_down_for_a_new_cause(stage, hook):
    notify(run_to(lose_blue(three_teams(stage)), 12), hook)
    stage.delete("uid-blue", NODE_SCOPE)
    for namespace, name in (("pay", "api"), ("logging", "store"), ("misc", "tool")):
        stage.change(pod_of(namespace, name, 7, ""), scope=POD_SCOPE).delete(f"uid-{name}-0", POD_SCOPE)

    notify(run_to(stage, 21), hook)
    assert len(hook.received) == 1
    notify(run_to(stage, 30), hook)
    assert any(title.startswith("Closed, not mended: blue") for _, title, _ in hook.received)


def test_an_incident_that_a_new_rule_ignores(stage, hook):
    break_web(stage).pipeline.adopt(IncidentSettings(ignore=[{"workloads": "web"}]))

    assert ending(run_to(stage, 20), hook) == "ignored"


def test_a_shortage_that_ends_is_mended(stage, hook):
    assert ending(run_to(mend_web(break_web(stage)), 20), hook) is None


def test_an_incident_that_a_wrong_clock_recorded_is_withdrawn_and_the_route_goes_on(stage, hook):
    notify(watch_all(stage, deployments=[deployment("web", 3)]), hook)
    run_to(stage, 5).stop().at(125 * MINUTE).restart()
    notify(run_to(watch_all(stage, deployments=[deployment("web", 0)]), 137), hook)
    stage.stop().at(18 * MINUTE)

    timekeeping.settle(stage.store, stage.clock(), server=stage.clock())

    watch_all(stage.at(19 * MINUTE).restart(), deployments=[deployment("web", 3), deployment("api", 0)])
    notify(run_to(stage, 30), hook)
    told = [title for _, title, _ in hook.received if "ns/" in title]
    assert sorted(told[1:]) == [
        'Closed, not mended: "ns/web is down (0 of 3) in prod" was withdrawn',
        "Critical: ns/api is down (0 of 3) in prod",
    ]
