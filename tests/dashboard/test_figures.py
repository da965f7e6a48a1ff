"""A figure on a page equals the rows behind it."""

import pytest
from msgspec.structs import replace

from kubelapse.base.times import DAY, HOUR, MINUTE, SECOND
from kubelapse.dashboard import palette
from kubelapse.history.incidents.incident_history import open_incidents
from kubelapse.history.page_url import stamp
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.conditions import CollectorCondition, ConditionState
from kubelapse.model.datasets.incident import Pattern
from kubelapse.model.pipeline.observations import Reported
from kubelapse.model.records import Resource, Scope
from kubelapse.model.rows import Filter
from kubelapse.store.mutes import add_mute
from kubelapse.store.reader import Reader
from tests.cluster import objects
from tests.dashboard.reading import Page, page
from tests.explaining.conftest import Scene
from tests.stage import START, daemonset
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

SINCE = f"since={stamp(START + 1000)}"


@pytest.fixture
def scene(live, product):
    return Scene(live, product)


def shown(product, address):
    return product.read(lambda reader: Page(reader.store, address))


def test_the_computed_count_of_misscheduled_nodes_is_drawn_only_while_the_controller_has_not_recounted(stage):
    def computed():
        traces = page(stage, f"daemonsets?workload=ns/agent&{SINCE}").figure["data"]
        return [trace["y"] for trace in traces if trace["name"] == "Misscheduled, computed"]

    watch_all(stage, daemonsets=[daemonset("agent", 1, 1)], nodes=[node("a")], pods=[pod("agent", "a")])
    run_to(stage, 10)
    assert computed() == []

    run_to(stage.change(node("a", "upgrade"), scope=NODES), 20)
    assert computed() == [[1, 1, None]]


@pytest.mark.every_store
def test_latest_changes_keep_an_outage_the_time_of_a_rollout_and_what_a_gap_hid(stage, product):
    watch_all(stage, deployments=[deployment("web", 3), deployment("quiet", 3), deployment("old", 3)])
    for second, available in ((65, 2), (70, 0), (80, 3)):
        stage.at(second * SECOND).change(deployment("web", available), scope=DEPLOYMENTS)
    new = {"images": '["web:2"]', "template": "t2"}
    stage.at(90 * SECOND).change(deployment("web", 3, **new), scope=DEPLOYMENTS)
    stage.at(110 * SECOND).change(deployment("web", 2, **new), scope=DEPLOYMENTS)
    lose_all(stage.at(3 * MINUTE)).at(4 * MINUTE)
    watch_all(stage, deployments=[deployment("web", 5, 5, scaledBy="helm", **new), deployment("quiet", 3)])

    rows = page(stage.at(5 * MINUTE).apply(), f"?{SINCE}").rows("Latest changes")

    assert sorted(rows) == [
        "Mar 01 00:01:05 ns/web Deployment available replicas went from 3 down to 0 and up to 3, over 15 s",
        "Mar 01 00:01:30 ns/web Deployment new image web:2",
        "Mar 01 00:01:50 ns/web Deployment available replicas went from 3 down to 2",
        "Mar 01 00:04:00 ns/old Deployment deleted (while not observed)",
        "Mar 01 00:04:00 ns/web Deployment available replicas went from 2 up to 5 (while not observed)",
        "Mar 01 00:04:00 ns/web Deployment scaled from 3 to 5 by helm (while not observed)",
    ]
    exported = product.export(*page(stage, f"?{SINCE}").download("Latest changes"))
    assert sorted(line["text"] for line in exported) == sorted(
        row.partition("Deployment ")[2].removesuffix(", over 15 s") for row in rows
    )


def test_latest_changes_reach_past_rows_that_have_nothing_to_tell(stage):
    watch_all(stage, deployments=[deployment("web", 3), deployment("busy", 3)])
    stage.at(MINUTE).change(deployment("web", 1), scope=DEPLOYMENTS)
    for generation in range(2, 450):
        stage.at(2 * MINUTE + generation).change(
            deployment("busy", 3, generation=generation), scope=DEPLOYMENTS
        )

    rows = page(stage.at(5 * MINUTE).apply(), f"?{SINCE}").rows("Latest changes")

    assert rows == ["Mar 01 00:01:00 ns/web Deployment available replicas went from 3 down to 1"]


def test_compare_names_a_change_of_any_setting(bare, product):
    admin, namespace = bare.admin, bare.namespace
    limited = {"name": "main", "image": "app:1", "resources": {"limits": {"memory": "256Mi"}}}
    changes = {
        "paused": ({"spec": {"paused": True}}, "rollouts paused"),
        "recreate": (
            {"spec": {"strategy": {"type": "Recreate", "rollingUpdate": None}}},
            "RollingUpdate → Recreate",
        ),
        "labelled": ({"metadata": {"labels": {"team": "shop"}}}, "gained label team=shop"),
        "limited": (
            {"spec": {"template": {"spec": {"containers": [limited]}}}},
            "memory limit none to 256Mi, by tests",
        ),
    }
    for name in (*changes, "scaled", "touched"):
        objects.add_workload(admin, "deployments", namespace, name)
    objects.add_autoscaler(admin, namespace, "scaled", 1, 5)
    product.run("collect", "--once")
    before = stamp(product.clock())
    for name, (patch, _) in changes.items():
        admin.patch("deployments", namespace, name, patch)
    admin.patch("horizontalpodautoscalers", namespace, "scaled", {"spec": {"maxReplicas": 9}})
    # This changes only its generation.
    admin.patch("deployments", namespace, "touched", {"metadata": {"annotations": {"note": "x"}}})
    product.run("collect", "--once")

    rows = shown(product, f"compare?with={before}").rows("From")

    expected = {name: words for name, (_, words) in changes.items()} | {"scaled": "maximum 5 → 9"}
    assert len(rows) == len(expected)
    for name, words in expected.items():
        assert any(row.startswith(f"{namespace}/{name} ") and row.endswith(words) for row in rows), rows
    assert len(shown(product, f"compare?with={before}&selector=team%3Dshop").rows("From")) == 1
    assert len(product.export("differences", "--since", before)) == len(expected)


def test_a_workload_made_again_with_other_replicas_was_changed_by_someone(stage):
    watch_all(stage, deployments=[deployment("web", 3)]).at(MINUTE).delete("uid-web", DEPLOYMENTS)
    again = replace(deployment("web", 0, 0, scaledBy="unknown"), uid="second")
    stage.at(2 * MINUTE).change(again, scope=DEPLOYMENTS).at(3 * MINUTE).apply()

    found = page(stage, f"scale?workload=ns/web&{SINCE}")

    assert found.rows("Who changed") == ["Mar 01 00:02:00 3 → 0 unknown (deleted and made again)"]
    assert "Kubernetes names a writer only while one owns the field" in found.text


def test_since_outlasts_a_label_a_template_and_a_restart_and_a_group_gives_its_range(scene):
    admin, product = scene.admin, scene.product
    scene.nodes(3)
    scene.daemonsets("agent", updateStrategy={"type": "OnDelete"})
    collector = product.start("collect")
    product.wait_for_state("coverage", "agent", numberReady=3)

    def since():
        return {placed["node"]: placed["since"] for placed in scene.why("agent")["nodes"]}

    for number in (0, 1):
        product.wait_until_recorded(1)
        objects.set_taints(admin, f"node-{number}", objects.taint("upgrade"))
        product.wait_for_state("coverage", "agent", numberMisscheduled=number + 1)
    first = since()

    admin.patch("daemonsets", scene.namespace, "agent", {"metadata": {"labels": {"team": "x"}}})
    objects.set_image(admin, "daemonsets", scene.namespace, "agent", "app:2")
    product.wait_for_state("coverage", "agent", updatedNumberScheduled=0)
    collector.stop()
    product.start("collect")
    product.wait_for_row("coverage", event="resumed")

    assert since() == first
    times = [first[name][11:19] for name in ("node-0", "node-1")]
    table = " ".join(product.run("why", "agent").stdout.split())
    assert f"{times[0]}+00:00 to {first['node-1'][:10]} {times[1]}+00:00" in table
    assert times[0] in shown(product, "nodes?node=node-0").rows("DaemonSets on")[0]


def test_a_pool_that_lost_its_pods_is_not_fine(scene):
    admin, product = scene.admin, scene.product
    scene.nodes(2, "blue", labels={"pool": "blue"})
    scene.nodes(1, "green", labels={"pool": "green"})
    scene.daemonsets("agent")
    product.start("collect")
    product.wait_for_state("coverage", "agent", numberReady=3)

    objects.set_pod_spec(admin, "daemonsets", scene.namespace, "agent", nodeSelector={"pool": "green"})
    product.wait_for_state(
        "coverage", "agent", lost=2, numberReady=1, updatedNumberScheduled=1, numberMisscheduled=0
    )

    assert shown(product, "nodes?group=pool").rows("By pool") == ["blue 0 of 2 2 uncovered", "green 1 of 1"]
    assert shown(product, "nodes?node=blue-0").rows("DaemonSets on")[0].startswith("uncovered")
    daemonset_page = shown(product, f"daemonsets?workload={scene.namespace}/agent")
    assert daemonset_page.rows("Nodes, and why")[0].startswith("uncovered 2 nodes")
    assert palette.LOOKS["uncovered"].color != palette.LOOKS["degraded"].color


def test_a_rollout_and_its_rollback_are_two_rows_and_two_bars(scene):
    admin, product = scene.admin, scene.product
    scene.nodes(3)
    scene.daemonsets("agent")
    product.start("collect")
    product.wait_for_state("coverage", "agent", numberReady=3)
    scene.kubelet.set_failure(
        lambda pod: "ImagePullBackOff" * (pod["spec"]["containers"][0]["image"] == "app:2") or None
    )

    objects.set_image(admin, "daemonsets", scene.namespace, "agent", "app:2")
    product.wait_for_state(
        "daemonsets", "agent", generation=2, observedGeneration=2, updatedNumberScheduled=1
    )
    objects.set_image(admin, "daemonsets", scene.namespace, "agent", "app:1")
    product.wait_for_row("rollouts", outcome="complete")

    address = f"daemonsets?workload={scene.namespace}/agent"
    rollback, rollout = shown(product, address).rows("Rollouts")
    assert rollout.endswith("image app:1 to app:2, by tests rolled back 1 of 3")
    assert rollback.endswith("rollback: image app:2 to app:1, by tests complete 3 of 3")
    until = stamp(product.clock() + HOUR)
    assert [state for state, _ in shown(product, f"{address}&until={until}").bars("Rollouts")][-2:] == [
        "stalled",
        "updating",
    ]


def test_a_warning_shows_over_an_info_and_a_lane_gives_exact_times_and_the_reason(stage):
    nodes, pods = [node("a"), node("b", "upgrade"), node("c")], [pod("agent", name) for name in "abc"]
    watch_all(stage, daemonsets=[daemonset("agent", 2, 2, numberMisscheduled=1)], nodes=nodes, pods=pods)
    run_to(stage, 30).at(30 * MINUTE + 7 * SECOND).change(pod("agent", "a", "OOMKilled"), scope=POD_SCOPE)
    run_to(stage, 50).change(pod("agent", "a"), scope=POD_SCOPE)

    found = page(run_to(stage, 70), f"daemonsets?workload=ns/agent&{SINCE}")

    assert [state for state, _ in found.bars("Incidents")] == ["info", "warning", "info"]
    assert found.bars("a")[1] == (
        "unready",
        "unready\nMar 01 00:30:07 to Mar 01 00:50:00 (19 min 53 s)\nOOMKilled",
    )


def test_a_node_lists_every_daemonset_with_those_that_run_there_first(stage):
    others = [daemonset(f"a{number}") for number in range(33)]
    watch_all(stage, daemonsets=[*others, daemonset("z")], nodes=[node("old")])
    stage.at(MINUTE).change(node("gpu", "gpu"), scope=NODES).change(pod("z", "gpu"), scope=POD_SCOPE)

    found = page(stage.at(2 * MINUTE).apply(), f"nodes?node=gpu&{SINCE}")

    assert len(rows := found.rows("DaemonSets on")) == 34
    assert rows[0].startswith("misscheduled ns/z")
    assert found.bars("ns/z")
    assert "Mar 01 00:01:00 gpu first seen in the cluster, with taint gpu:NoSchedule" in found.rows("What")


def test_and_more_opens_the_nodes_of_that_very_row(stage, product):
    nodes = [*(node(f"gpu-{number}", "gpu") for number in range(6)), node("spot", "spot")]
    watch_all(stage, daemonsets=[daemonset("agent", 0, 0)], nodes=nodes).at(MINUTE).apply()

    opened = page(stage, "daemonsets?workload=ns/agent&selector=app%3Dother").follow("and 1 more")

    assert [row.split()[0] for row in opened.rows("Nodes")] == [f"gpu-{number}" for number in range(6)]
    assert len(product.export(*opened.download("Nodes"))) == 6
    assert (
        "There is no node where ns/agent is missing"
        in page(stage, "nodes?workload=ns/agent&state=missing").text
    )


def test_nodes_are_filtered_and_grouped_by_their_own_labels(stage):
    role = "node-role.kubernetes.io/ingress"
    nodes = [node("edge", **{role: ""}), node("a", pool="blue"), node("b")]
    watch_all(stage, daemonsets=[daemonset("agent", labels={"app": "x"}), daemonset("other")], nodes=nodes)
    stage.at(MINUTE).apply()

    def names(found):
        return [row.split()[0] for row in found.rows("Nodes")]

    assert names(page(stage, "nodes?selector=pool%3Dblue")) == ["a"]
    assert names(page(stage, f"nodes?group={role}").follow("(empty)")) == ["edge"]
    assert names(page(stage, f"nodes?group={role}").follow("(none)")) == ["a", "b"]
    assert "No node or DaemonSet matches" in page(stage, "nodes?selector=typo").text
    of_daemonsets = page(stage, "nodes?selector=app%3Dx")
    assert (len(names(of_daemonsets)), "other" in of_daemonsets.text) == (3, False)


def test_a_workload_is_marked_muted_unless_an_incident_of_it_is_not(stage, product):
    run_to(watch_all(stage, deployments=[deployment(name, 0) for name in "ab"] + [deployment("c", 3)]), 20)
    reader = Reader(stage.store, FULL_ACCESS, stage.clock)
    [first] = open_incidents(reader, Filter(search="ns/a"), reader.now)
    add_mute(stage.store, reader.now, reader.now + HOUR, first.id, Pattern(), "")
    add_mute(stage.store, reader.now, reader.now + HOUR, "", Pattern(workloads=("c",)), "")

    rows = page(stage, "scale?sort=name").rows("Scalable")

    assert [row.partition(" ns/")[0] for row in rows] == ["down muted", "down", "ok muted"]
    assert [row["id"] for row in product.export(*page(stage, "incidents").download("Muted"))] == [first.id]


def test_names_that_would_look_the_same_show_what_differs(stage):
    kruise = Scope(Resource("scales", "apps.kruise.io", "StatefulSet", "statefulsets"))
    long = [
        daemonset("agent", namespace=f"platform-{team}-observability-production", uid=team) for team in "ab"
    ]
    watch_all(stage, daemonsets=long, nodes=[node("a")]).watch(deployment("db", 3), scope=STATEFULSETS)
    stage.watch(replace(deployment("db", 3), uid="other"), scope=kruise).at(MINUTE).apply()

    labels = page(stage, "").figure["layout"]["yaxis"]["ticktext"]

    assert len(set(labels)) == 4
    assert len(set(page(stage, "scale").rows("Scalable"))) == 2
    assert all(f"{one.namespace}/agent" in page(stage, "nodes").text for one in long)
    assert page(stage, "scale?workload=ns/db").rows("Which") == [
        "ns/db StatefulSet",
        "ns/db StatefulSet.apps.kruise.io",
    ]


def test_mutes_problems_matches_and_troubled_workloads_download_as_they_are_listed(stage, product):
    watch_all(stage, deployments=[deployment("down", 0), deployment("fine", 3), deployment("fine-old", 3)])
    refused = CollectorCondition(AUTOSCALERS, ConditionState.NOT_PERMITTED, "autoscalers")
    stage.at(MINUTE).delete("uid-fine-old", scope=DEPLOYMENTS).apply(Reported(stage.clock(), refused))
    add_mute(stage.store, START, START + SECOND, "", Pattern(nodes=("over",)), "")
    # The page is drawn by the stage's clock, and `export` runs by the real one. This is ahead of both.
    later = START + 36_500 * DAY
    add_mute(stage.store, START, later, "", Pattern(nodes=("gpu-*",)), "=patching")
    add_mute(stage.store, later, later + HOUR, "", Pattern(nodes=("cpu-*",)), "coming")
    stage.at(2 * MINUTE).apply()

    def downloaded(address, title, *columns):
        rows = product.export(*page(stage, address).download(title))
        assert len(rows) == len(page(stage, address).rows(title))
        return [tuple(row[name] for name in columns) for row in rows]

    assert downloaded("", "Needs a look", "name", "state") == [("down", "down")]
    assert downloaded("incidents", "Mutes", "covers", "reason") == [
        ("nodes gpu-*", "'=patching"),
        ("nodes cpu-*", "coming"),
    ]
    assert downloaded("collectors", "Problems", "state") == [("not permitted",)]
    assert downloaded("?search=fine", "Found", "name", "text") == [("fine", ""), ("fine-old", "gone")]
