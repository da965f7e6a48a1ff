"""A list keeps what has gone within its range, and its download has its rows, filters and meaning."""

import re
from html import unescape

from kubelapse.base.times import MINUTE
from kubelapse.history.page_url import stamp
from kubelapse.model.causes.causes import ContainerExited
from tests.dashboard.reading import Page, page
from tests.stage import START, Stage, daemonset
from tests.world import (
    AUTOSCALERS,
    NODES,
    POD_SCOPE,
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

SINCE = f"since={stamp(START + 1000)}"


def downloaded(product, shown, title, *columns):
    rows = product.export(*shown.download(title))
    assert len(rows) == len(shown.rows(title))
    return [tuple(row[name] for name in columns) for row in rows]


def test_the_nodes_file_says_what_the_problem_is_or_that_it_is_unknown(stage, product):
    nodes = [node("dead", ready=False), node("fine"), node("oom")]
    pods = [pod("agent", "dead"), pod("agent", "fine"), pod("agent", "oom", "OOMKilled")]
    watch_all(stage, daemonsets=[daemonset("agent", 2, 3)], nodes=nodes, pods=pods)
    lose_all(stage.at(2 * MINUTE)).at(3 * MINUTE).apply()

    seen = page(stage, f"nodes?at={stamp(START + MINUTE)}")

    assert downloaded(product, seen, "Nodes", "name", "condition", "problem") == [
        ("dead", "not ready", "true"),
        ("oom", "ready", "true"),
        ("fine", "ready", "false"),
    ]
    assert downloaded(product, seen, "Nodes", "faults")[1:] == [('{"ns/agent":"unready"}',), ("{}",)]
    assert set(downloaded(product, page(stage, "nodes"), "Nodes", "problem", "faults")) == {("", "")}


def test_the_file_behind_and_more_follows_the_search_the_pool_and_the_row(stage, product):
    gpus = [node(f"gpu-{number}", "gpu", pool="ab"[number % 2]) for number in (1, 2, 3, 4, 11, 12)]
    nodes = [*gpus, node("spot-1", "spot", pool="a")]
    watch_all(stage, daemonsets=[daemonset("agent", 0, 0)], nodes=nodes).at(MINUTE).apply()
    address = page(stage, "daemonsets?workload=ns/agent").address_of("and 1 more")

    def names(address):
        return [name for (name,) in downloaded(product, page(stage, address), "Nodes", "name")]

    assert names(f"{address}&search=-1") == ["gpu-1", "gpu-11", "gpu-12"]
    assert names(f"{address}&group=pool&value=a") == ["gpu-12", "gpu-2", "gpu-4"]
    assert names(f"{address}&selector=pool%3Db&search=-1") == ["gpu-1", "gpu-11"]
    assert names("nodes?workload=ns/agent&state=excluded&search=-1")[-1] == "spot-1"


def test_the_files_of_the_workloads_have_their_state_and_the_figures_of_the_list(stage, product):
    watch_all(
        stage,
        daemonsets=[daemonset("agent", 0, 1)],
        nodes=[node("a"), node("b", "gpu")],
        pods=[pod("agent", "a", "OOMKilled")],
        deployments=[deployment("api", 3), deployment("web", 2)],
    ).watch(autoscaler("scaler", "web"), scope=AUTOSCALERS).at(MINUTE).apply()

    columns = ("name", "state", "available", "wanted")
    assert downloaded(product, page(stage, "daemonsets"), "DaemonSets", *columns, "meantFor", "nodes") == [
        ("agent", "down", "0", "1", "1", "2")
    ]
    assert downloaded(product, page(stage, "scale"), "Scalable", *columns, "autoscalerMax") == [
        ("web", "degraded", "2", "3", "9"),
        ("api", "ok", "3", "3", ""),
    ]


def test_a_workloads_page_links_to_its_autoscalers_rows_up_to_the_deletion(stage, product):
    watch_all(stage, deployments=[deployment("web", 3), deployment("api", 3)])
    stage.watch(autoscaler("scaler", "web"), autoscaler("scaler-2", "api"), scope=AUTOSCALERS)
    stage.at(MINUTE).delete("uid-autoscaler-scaler", AUTOSCALERS).at(2 * MINUTE).apply()

    rows = product.export(
        *page(stage, f"scale?workload=ns/web&{SINCE}").download("History", "Autoscaler CSV")
    )

    assert [(row["name"], row["event"]) for row in rows] == [("scaler", "baseline"), ("scaler", "deleted")]


def test_a_node_that_came_and_went_keeps_its_daemonsets_lanes(stage):
    watch_all(stage, daemonsets=[daemonset("agent", 0, 0)])
    stage.at(10 * MINUTE).change(pod("agent", "spot"), scope=POD_SCOPE).change(node("spot"), scope=NODES)
    stage.at(20 * MINUTE).delete("uid-spot", NODES).delete("uid-agent-spot", POD_SCOPE)
    stage.at(30 * MINUTE).apply()

    [(state, text)] = page(stage, f"nodes?node=spot&{SINCE}").bars("ns/agent")

    assert (state, "00:10:00 to Mar 01 00:20:00" in text) == ("ready", True)


def test_a_daemonset_that_was_deleted_in_the_range_can_be_audited(stage):
    watch_all(stage, daemonsets=[daemonset("agent", 1, 1)], nodes=[node("a")], pods=[pod("agent", "a")])
    run_to(stage.at(10 * MINUTE).delete("uid-agent"), 30)

    listed = page(stage, f"reports?{SINCE}")

    assert "ns/agent (deleted)" in listed.text
    assert listed.follow("ns/agent").rows("Gaps")[0].endswith("NoDaemonSet: the DaemonSet did not exist")
    assert "There was no DaemonSet in this range" in page(stage, "reports?range=10m").text


def test_an_audit_ends_at_the_chosen_moment_and_its_times_lead_to_the_daemonset(stage):
    watch_all(stage, daemonsets=[daemonset("agent", 1, 1)], nodes=[node("a")], pods=[pod("agent", "a")])
    run_to(stage.at(10 * MINUTE).change(pod("agent", "a", "OOMKilled"), scope=POD_SCOPE), 30)
    when = f"workload=ns/agent&{SINCE}&at={stamp(START + 5 * MINUTE)}"

    assert "Yes: it was ready on every node" in page(stage, f"reports?{when}").text
    whole = page(stage, f"daemonsets?{when}").follow("Audit this range")
    assert whole.follow("Mar 01 00:10:00").rows("Nodes, and why")[0].startswith("unready")


def test_nodes_are_judged_by_the_one_daemonset_that_is_named(stage, product):
    pods = [pod("agent", "a"), pod("agent", "b", "OOMKilled"), pod("agent-2", "b")]
    daemonsets = [daemonset("agent", 1, 2), daemonset("agent-2", 1, 2)]
    watch_all(stage, daemonsets=daemonsets, nodes=[node("a"), node("b")], pods=pods).at(MINUTE).apply()

    narrowed = page(stage, "nodes?workload=ns/agent")

    assert "agent-2" not in narrowed.text
    assert downloaded(product, narrowed, "Nodes", "name", "problem", "state", "reason") == [
        ("b", "true", "unready", "OOMKilled"),
        ("a", "false", "ready", ""),
    ]


def test_choosing_among_two_of_one_name_stays_in_the_view(stage):
    for cluster in (stage, Stage(stage.store, stage.clock, "staging")):
        watch_all(cluster, daemonsets=[daemonset("agent")], nodes=[node("a")])
    stage.at(MINUTE).apply()

    assert "Audit of" in page(stage, "reports?workload=ns/agent").follow("staging: ns/agent").text
    [row] = page(stage, "nodes?workload=ns/agent").follow("staging: ns/agent").rows("Nodes")
    assert row.startswith("staging: a")


def test_the_legend_names_every_colour_of_its_chart(demo_store):
    for address in ("daemonsets?workload=logging/fluent-bit", "scale?workload=shop/storefront", ""):
        shown = Page(demo_store, address)
        drawn = {trace["name"] for trace in shown.figure["data"]} - {""}

        assert drawn <= set(map(unescape, re.findall(r'type="checkbox" value="([^"]*)"', shown.html)))


def test_the_lists_of_a_workloads_page_and_of_the_resources_have_a_row_for_each_line(stage, product):
    crash = ContainerExited("CrashLoopBackOff", "main", 1, "Error")
    pods = [replica("web", f"web-{number}", "a", crash if number else None) for number in range(3)]
    watch_replicas(stage, [deployment("web", 1, 3)], pods, nodes=[node("a")]).at(5 * MINUTE).apply()

    shown = page(stage, f"scale?workload=ns/web&{SINCE}")

    assert downloaded(product, shown, "Pods, and why", "reason", "members", "pods") == [
        ("CrashLoopBackOff", "2", '["web-1","web-2"]'),
        ("", "1", '["web-0"]'),
    ]
    assert downloaded(product, shown, "Pods through time", "reason", "nodes") == [
        ("CrashLoopBackOff", '["a"]')
    ]
    resources = downloaded(product, page(stage, "collectors"), "Resources", "resource", "observed")
    assert ("deployments.apps", "true") in resources
