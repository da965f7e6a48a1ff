"""Nodes by themselves, with default settings."""

import msgspec
import pytest

from kubelapse.base.times import DAY
from kubelapse.collectors.events import WARNINGS, PodWarning
from kubelapse.collectors.nodes import decode_node
from kubelapse.derive.owners import Owners
from kubelapse.model.causes.causes import Stated
from kubelapse.model.datasets.incident import Pattern
from kubelapse.model.records import Record, Scope
from kubelapse.store.mutes import add_mute
from tests.cluster import pod_statuses
from tests.jobs.calendar import DAYS, Calendar, pod, time
from tests.stage import START, daemonset
from tests.world import NODES, POD_SCOPE, watch_all
from tests.world import pod as daemonset_pod


def node(name="a", ready="True", since=0, created=-DAYS, pressure=None, spec=None):
    conditions = [{"type": "Ready", "status": ready, "lastTransitionTime": time(since)}]
    conditions += [{"type": pressure, "status": "True"}] if pressure else []
    metadata = {"uid": f"uid-{name}", "name": name, "creationTimestamp": time(created)}
    body = {"metadata": metadata, "spec": spec or {}, "status": {"conditions": conditions}}
    return decode_node(msgspec.Raw(msgspec.json.encode(body)))


@pytest.mark.parametrize(
    ("trouble", "title"),
    [
        ({"ready": "Unknown"}, "3 nodes are not ready in prod"),
        ({"ready": "False"}, "3 nodes are not ready in prod"),
        ({"pressure": "DiskPressure"}, "3 nodes are unhealthy in prod: disk pressure"),
        ({"ready": "Unknown", "spec": {"unschedulable": True}}, "3 nodes are not ready in prod"),
    ],
)
def test_nodes_with_one_cause_are_one_incident_until_they_are_well(stage, trouble, title):
    calendar = Calendar(stage).watch(nodes=[node(name, **trouble) for name in "abc"])
    assert calendar.until(14).incidents() == []

    [incident] = calendar.until(16).incidents()

    assert (incident.values.type, incident.title) == ("node_unhealthy", title)
    assert incident.words.command_lines[0] == "kubectl --context=prod describe node a"
    assert calendar.change(*map(node, "abc")).until(25).incidents()[0].values.closed


@pytest.mark.parametrize(
    "quiet",
    [
        node(ready="False", created=0),
        node(ready="Unknown", spec={"taints": [{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]}),
        node(ready="False", spec={"unschedulable": True}),
    ],
    ids=["joining", "being removed", "cordoned"],
)
def test_a_node_that_is_coming_going_or_being_worked_on_raises_nothing(stage, quiet):
    assert Calendar(stage).watch(nodes=[quiet]).until(29).incidents() == []


def test_a_node_that_never_finishes_joining_is_told_in_the_end(stage):
    calendar = Calendar(stage).watch(nodes=[node(ready="False", created=0)])

    assert calendar.until(36).open_types() == ["node_unhealthy"]


@pytest.mark.parametrize(
    ("drops", "expected"),
    [(range(1, 60, 4), ["a is unhealthy in prod: flapping"]), ((1, 3, 5), []), ((1, 21, 41), [])],
    ids=["flapping", "a rough restart", "now and then"],
)
def test_a_node_that_keeps_flapping_is_one_incident(stage, drops, expected):
    calendar = Calendar(stage).watch(nodes=[node()])
    for minute in drops:
        calendar.until(minute).change(node(ready="Unknown", since=minute))
        calendar.until(minute + 1).change(node(since=minute + 1))

    assert [incident.title for incident in calendar.until(60).incidents()] == expected
    assert calendar.until(100).open_types() == []


def test_a_muted_node_wakes_nobody(stage):
    add_mute(stage.store, stage.clock(), stage.clock() + DAY, "", Pattern(nodes=("a",)), "new disk")

    [incident] = Calendar(stage).watch(nodes=[node(ready="Unknown")]).until(20).incidents()

    assert incident.values.muted


def test_a_node_that_a_workloads_incident_names_is_told_once(stage):
    watch_all(
        stage, nodes=[node()], daemonsets=[daemonset("agent", 1, 1)], pods=[daemonset_pod("agent", "a")]
    )
    stage.change(node(ready="Unknown"), scope=NODES)
    calendar = Calendar(stage)

    assert calendar.until(60).open_types() == ["nodes_lacking"]
    stage.delete("uid-agent")
    assert calendar.until(80).open_types() == ["node_unhealthy"]


@pytest.mark.parametrize(
    ("owner", "severity"), [(("Node", "a"), "critical"), (None, "warning"), (("Workflow", "etl"), "warning")]
)
def test_a_pod_of_no_workload_is_seen_once_it_keeps_failing(stage, product, owner, severity):
    well = {"conditions": [{"type": "Ready", "status": "True"}]}
    calendar = Calendar(stage).watch(
        pods=[pod(None, well, name=name, owner=owner) for name in ("scheduler", "dns")]
    )
    assert product.rows("scales") == []

    failing = pod(None, pod_statuses.EXITED, name="scheduler", owner=owner)
    calendar.change(failing).until(5).restart(at=6).watch(pods=[failing]).until(13)

    [incident] = calendar.incidents()
    assert (incident.values.severity, incident.values.workloads) == (severity, '["Pod ns/scheduler"]')
    assert incident.words.command_lines == ("kubectl --context=prod -n ns logs scheduler -c main --previous",)
    assert "exited with code 3" in calendar.health("scheduler").detail
    assert calendar.delete(failing).until(30).open_types() == []
    assert {row["name"] for row in product.rows("scales")} == {"scheduler"}


def static_pod(status):
    return pod(None, status, name="proxy", owner=("Node", "node"))


@pytest.mark.parametrize(("has_recovered", "type"), [(True, "node_unhealthy"), (False, "replicas_short")])
def test_a_static_pod_that_failed_once_does_not_make_its_nodes_death_an_outage(stage, has_recovered, type):
    calendar = Calendar(stage).watch(pods=[static_pod(pod_statuses.EXITED)], nodes=[node("node")]).until(1)
    if has_recovered:
        calendar.change(static_pod({"conditions": [{"type": "Ready", "status": "True"}]}))

    calendar.until(30).change(node("node", "Unknown", 30)).until(60)

    assert calendar.open_types() == [type]


def test_a_static_pod_whose_volume_cannot_be_mounted_is_seen(stage):
    calendar = Calendar(stage).watch(pods=[static_pod(pod_statuses.CREATING)], nodes=[node("node")])
    warning = PodWarning("uid-proxy", START, Stated("FailedMount", "hostPath type check failed"))

    stage.change(Record("uid-event", "ns", "event", warning), scope=Scope(WARNINGS))

    [incident] = calendar.until(11).incidents()
    assert "hostPath type check failed" in incident.values.cause


def test_the_work_for_a_failing_pod_of_no_workload_does_not_grow_with_the_others(stage, monkeypatch):
    asked, get = [], Owners.get
    monkeypatch.setattr(Owners, "get", lambda owners, uid: asked.append(uid) or get(owners, uid))
    calendar = Calendar(stage).watch()
    steps = [pod(None, pod_statuses.EXITED, name=f"step-{n}", owner=("Workflow", "etl")) for n in range(100)]

    stage.change(*steps, scope=POD_SCOPE)

    assert len(asked) < 20 * len(steps)
    assert len(calendar.until(11).incidents()[0].values.affected) == len(steps)
