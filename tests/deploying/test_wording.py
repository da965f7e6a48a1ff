"""An incident as it reads to someone who has just been woken."""

import re
import shlex
import subprocess
from datetime import UTC

import pytest
from msgspec.structs import replace

from kubelapse.answers.json_form import as_json
from kubelapse.base.intervals import Interval
from kubelapse.base.times import MINUTE, SECOND
from kubelapse.history.figures.review import review_of
from kubelapse.history.incidents.incident_history import incidents_during
from kubelapse.history.story.postmortem import postmortem_of
from kubelapse.incidents.rules import RULES
from kubelapse.incidents.wording import words_for
from kubelapse.model.causes.causes import ContainerExited, ContainerWaiting
from kubelapse.model.datasets.incident import IncidentValues
from kubelapse.model.datasets.incident_parts import Origin, Part
from kubelapse.model.rows import EVERYTHING, Filter
from kubelapse.model.workload import Workload
from kubelapse.reports.markdown import postmortem_markdown
from kubelapse.reports.page import ReportPage
from tests.cluster.containers import Ending, Program
from tests.dashboard.reading import page
from tests.deploying.notifying import break_web, mend_web, notify
from tests.deploying.teams import ask, lose_blue, pod_of, three_teams
from tests.simulation import SCOPES, Simulated, Simulation
from tests.stage import Stage
from tests.world import (
    DEPLOYMENTS,
    NODES,
    POD_SCOPE,
    deployment,
    lose_all,
    node,
    replica,
    run_to,
    watch_all,
    watch_replicas,
)

OUT_OF_MEMORY = Program(Ending.OUT_OF_MEMORY, 5 * SECOND)


def so_far(stage, filter=EVERYTHING, since=0):
    return incidents_during(ask(stage), filter, Interval(stage.start + since, stage.clock() + 1))


@pytest.mark.parametrize("kind", SCOPES)
def test_a_workload_that_is_down_says_so_and_gives_the_command_for_its_container(stage, kind):
    Simulation(stage, [Simulated(kind, "web", [{1: OUT_OF_MEMORY}])]).run_to(10)

    [incident] = map(as_json, so_far(stage))
    down = "ns/web is down" if kind == "DaemonSet" else "ns/web is down (0 of 1)"
    assert (incident["title"], incident["impact"]) == (f"{down} in prod: out of memory", f"{down}.")
    assert incident["advice"] == "Raise the memory limit, or find what uses the memory."
    assert ("OOMKilled" in incident["cause"], "Raise" in incident["cause"]) == (True, False)
    [command] = map(shlex.split, incident["commands"])
    assert command.pop(5).startswith("web-")
    assert command == ["kubectl", "--context=prod", "-n", "ns", "logs", "-c", "main", "--previous"]


def test_the_title_leads_with_the_node_and_then_the_only_workload_that_is_down(stage):
    [incident] = so_far(run_to(lose_blue(three_teams(stage)), 11))

    assert incident.title == "blue is not ready in prod: pay/api is down, 2 more are short"
    assert incident.lines == [
        "Impact: blue is not ready. pay/api is down (0 of 1). "
        "logging/store (1 of 2) and misc/tool (1 of 2) are short.",
        "Cause: The node is not ready.",
        "What to do: Check the kubelet, or replace the node.",
        "kubectl --context=prod describe node blue",
    ]


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.type)
@pytest.mark.parametrize("workloads", [1, 3])
def test_every_type_has_a_title_in_each_tense_without_its_own_name(rule, workloads):
    members = {Workload("prod", "ns", "apps", "Deployment", name): "{}" for name in "abc"[:workloads]}
    parts = [Part(workload, rule.type, "warning", Origin.NODES, "", "Act.", ("n1",)) for workload in members]
    values = IncidentValues(2, None, rule.type, "warning", "", "", "", "", 1).with_members(members, parts)

    now, past = (words_for("prod", state) for state in (values, values._replace(clearSince=3)))

    present = {"is", "are", "has", "have", "keeps", "keep", "cannot"}
    assert present & set(now.title.split())
    assert not present & set(f"{past.title} {past.impact}".split())
    assert (now.advice, past.advice) == ("Act.", "")
    assert rule.type == "restarting" or rule.type.replace("_", " ") not in now.title


def test_a_context_stays_text_in_a_shell(store, tmp_path):
    name = "a b'; touch made; $(touch made)"
    [incident] = so_far(break_web(Stage(store, cluster=name)))
    [command] = incident.words.command_lines

    script = f"kubectl() {{ printf '%s\\n' \"$@\"; }}; {command}"
    given = subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)

    assert given.stdout.splitlines() == [f"--context={name}", "-n", "ns", "describe", "deployment/web"]
    assert not (tmp_path / "made").exists()


@pytest.mark.every_store
def test_a_closing_is_in_the_past_and_the_postmortem_says_who_was_told(stage, hook):
    notify(break_web(stage), hook, "on-call")
    notify(run_to(mend_web(stage), 20), hook, "on-call")

    (_, _, opening), (_, title, closing) = hook.received
    assert "What to do: " in opening and "\nkubectl --context=prod -n ns describe deployment/web\n" in opening
    assert title == "Closed: ns/web was down (0 of 3) in prod"
    assert closing.startswith("ns/web was down (0 of 3).\nOver after 11 min. Incident i")
    [incident] = so_far(stage)
    draft = postmortem_markdown(postmortem_of(ask(stage), incident.id, EVERYTHING), UTC)
    assert "- 2026-03-01 00:11:00: the route on-call, that it had opened\n" in draft
    assert ": the route on-call, that it had closed\n" in draft
    assert [words for words in ("first seen", "See its pods", "kubectl") if words in draft] == []


def test_time_that_was_not_observed_is_not_counted_as_outage(stage):
    run_to(lose_all(break_web(stage)), 12)
    run_to(watch_all(stage, deployments=[deployment("web", 0)]), 15)

    assert "for up to 15 min, of which 14 min was observed" in page(stage, "incidents").text


def test_an_incident_that_keeps_coming_back_is_folded(stage):
    watch_all(stage, deployments=[deployment("web", 3)])
    for start in (0, 60, 120):
        run_to(stage.change(deployment("web", 0), scope=DEPLOYMENTS), start + 12)
        run_to(stage.change(deployment("web", 3), scope=DEPLOYMENTS), start + 60)

    [row] = page(stage, "incidents").rows("Past")
    assert "ns/web was down (0 of 3) in prod" in row
    assert "3 times in this range" in row


def test_a_teams_part_begins_with_its_own_trouble_each_time(stage):
    def move_api(number, to):
        stage.delete(f"uid-api-{number - 1}", POD_SCOPE).change(
            pod_of("pay", "api", number, to), scope=POD_SCOPE
        )
        return stage.change(deployment("api", int(to == "green"), 1, "pay"), scope=DEPLOYMENTS)

    three_teams(stage)
    move_api(1, "green").change(node("blue", ready=False, pool="blue"), scope=NODES)
    for minute, number, to in ((30, 2, "blue"), (50, 3, "green"), (70, 4, "blue"), (95, 5, "green")):
        run_to(stage, minute)
        move_api(number, to)
    pay = Filter(namespaces=("pay",))

    second, first = (incident.values for incident in so_far(run_to(stage, 100), pay))

    minutes = [
        round((time - stage.start) / MINUTE)
        for values in (first, second)
        for time in (values.since, values.clearSince)
    ]
    assert minutes == [30, 50, 70, 95]
    [rejoined] = so_far(stage, pay, since=second.opened - stage.start)
    assert rejoined.values.since == second.since
    report = ReportPage(review_of(ask(stage), pay, Interval(stage.start, stage.clock())), UTC)
    assert re.search(r"2, for (45 min|44 min 59 s)", report.html())


def test_an_incidents_page_never_claims_to_show_the_past(stage):
    [incident] = so_far(break_web(stage))

    for times in ("at=10m", "since=9m&until=5m"):
        shown = page(stage, f"incidents?incident={incident.id}&{times}").text
        assert ("as it was" in shown, "ns/web is down (0 of 3) in prod" in shown) == (False, True)
    assert "Show its whole time" in shown


def test_no_closing_says_that_it_is_over_while_another_cause_keeps_the_workload_down(stage, hook):
    crashing = replica("web", "w0", "a", ContainerExited("CrashLoopBackOff", "main", 1, "Error"))
    notify(run_to(watch_replicas(stage, [deployment("web", 0, 1)], [crashing], nodes=[node("a")]), 15), hook)

    waiting = replica("web", "w1", "a", ContainerWaiting("ImagePullBackOff", "main", "app:2", ""))
    run_to(stage.change(waiting, scope=POD_SCOPE).delete("uid-w0", POD_SCOPE), 30)

    assert sorted(notify(stage, hook)[1:]) == [
        "Closed, not mended: ns/web was down (0 of 1) in prod: crash loop",
        "Critical: ns/web is down (0 of 1) in prod: image pull failure",
    ]
    assert [incident.values.ending for incident in so_far(stage)] == [None, "superseded"]


@pytest.mark.parametrize(
    ("exit_reason", "brief", "verb"),
    [("OOMKilled", "out of memory", "logs"), ("StartError", "container start failure", "describe")],
)
def test_the_title_and_the_command_go_by_the_cause_of_most_replicas(stage, exit_reason, brief, verb):
    exited = ContainerExited("CrashLoopBackOff", "main", 128, exit_reason)
    pods = [
        replica("web", f"w{number}", "a", exited if number else "ContainerCreating") for number in range(4)
    ]

    [incident] = so_far(run_to(watch_replicas(stage, [deployment("web", 0, 4)], pods, nodes=[node("a")]), 11))

    assert incident.title == f"ns/web is down (0 of 4) in prod: {brief}"
    [command] = map(shlex.split, incident.words.command_lines)
    assert (command[4], "w1" in command) == (verb, True)


@pytest.mark.parametrize("is_made_again", [True, False])
def test_workloads_that_were_deleted_were_down_in_the_postmortem(stage, is_made_again):
    run_to(watch_all(stage, deployments=[deployment(name, 3) for name in "abcd"]), 1)
    for name in "abcd":
        stage.delete(f"uid-{name}", DEPLOYMENTS)
    run_to(stage, 31)
    if is_made_again:
        stage.change(*(replace(deployment(name, 3), uid=name) for name in "abcd"), scope=DEPLOYMENTS)
        run_to(stage, 40)

    [incident] = so_far(stage)

    found = postmortem_of(ask(stage), incident.id, EVERYTHING).impact
    assert [(row.lowestReady, round(row.minutesDown)) for row in found] == [(0, 30)] * 4


def test_the_report_names_the_workload_that_was_down_first(stage):
    reader = ask(run_to(lose_blue(three_teams(stage)), 11))

    report = ReportPage(review_of(reader, EVERYTHING, Interval(stage.start, reader.now)), UTC)

    assert "pay/api, logging/store and misc/tool" in report.html()
