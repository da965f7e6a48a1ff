"""What happened, in order and folded."""

import re
from datetime import UTC

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from kubelapse.base.intervals import Interval
from kubelapse.base.json_text import to_json
from kubelapse.base.labels import parse_selector
from kubelapse.base.times import HOUR, MINUTE, SECOND
from kubelapse.history.page_url import stamp
from kubelapse.history.story.narration import timeline_of
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.causes.causes import ContainerExited, Stated
from kubelapse.model.pipeline.observations import Changed
from kubelapse.model.rows import EVERYTHING, Filter
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader
from tests.dashboard.reading import page
from tests.stage import START, Stage, daemonset
from tests.world import (
    AUTOSCALERS,
    DEPLOYMENTS,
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

WEB = Filter(workload=Workload("prod", "ns", "apps", "Deployment", "web"))
SINCE = ("--since", stamp(START + SECOND))


def told(stage, only=WEB, *types):
    found = timeline_of(
        Reader(stage.store, FULL_ACCESS, stage.clock), only, Interval(START + SECOND, stage.clock())
    )
    return [entry.sentence(UTC) for entry in found if not types or entry.type in types]


@pytest.mark.every_store
def test_pods_that_keep_running_out_of_memory_are_one_line(stage):
    names = [f"web-{number}" for number in range(12)]
    watch_replicas(stage, [deployment("web", 12, 12)], [replica("web", name, "n1") for name in names])
    for minute in range(12, 41):
        reason = "OOMKilled" if minute == 12 else "CrashLoopBackOff"
        cause = None if minute % 4 == 0 and minute > 12 else ContainerExited(reason, "app", 137, "OOMKilled")
        stage.at(3 * HOUR + minute * MINUTE).change(
            *(replica("web", name, "n1", cause) for name in names), scope=POD_SCOPE
        )
    stage.at(4 * HOUR).apply()

    assert told(stage, WEB, "pods") == [
        "12 pods ran out of memory: container app exited with code 137 (OOMKilled), 03:12 to 03:40"
    ]


def test_a_start_is_no_failure_unless_it_takes_long(stage):
    watch_replicas(stage, [deployment("web", 2, 2)], [])
    starting = Stated("ContainerCreating")
    stage.at(MINUTE).change(*(replica("web", name, "n1", starting) for name in "ab"), scope=POD_SCOPE)
    stage.at(MINUTE + 9000).change(replica("web", "a", "n1"), scope=POD_SCOPE).at(5 * MINUTE).apply()

    assert told(stage, WEB, "pods") == [
        "1 pod did not work (ContainerCreating); not over yet, 00:01 to 00:05"
    ]


def test_scaling_says_who_and_why_and_repeats_fold(stage):
    watch_all(stage, deployments=[deployment("web", 3)]).watch(autoscaler("hpa", "web"), scope=AUTOSCALERS)
    stage.at(MINUTE).change(deployment("web", 3, 6, scaledBy="kube-controller-manager"), scope=DEPLOYMENTS)
    asked = autoscaler("hpa", "web", 6)
    metrics = to_json([{"name": "cpu", "current": "240%", "target": "70%"}])
    stage.at(MINUTE + 20).change(
        replace(asked, values=asked.values._replace(metrics=metrics)), scope=AUTOSCALERS
    )
    for minute, wanted in ((30, 2), (31, 9), (32, 4), (60, 6)):
        stage.at(minute * MINUTE).change(deployment("web", 3, wanted, scaledBy="helm"), scope=DEPLOYMENTS)
    stage.at(2 * HOUR).apply()

    assert told(stage, WEB, "scaling") == [
        "scaled from 3 to 6 by its autoscaler hpa: CPU 240% of a 70% target",
        "scaled 3 times, between 2 and 9 replicas; last scaled from 9 to 4 by helm, 00:30 to 00:32",
        "scaled from 4 to 6 by helm",
    ]


def outage(stage, count):
    """For an hour, every node is down, with an agent's pod and a replica of one of 40 workloads on each."""
    names, apps = [f"n{number}" for number in range(count)], [f"app-{number}" for number in range(40)]

    def state(is_up):
        failure = None if is_up else "NotReady"
        return {
            NODES: [node(name, *["unreachable"] * (not is_up), ready=is_up) for name in names],
            POD_SCOPE: [
                *(pod("agent", name, failure) for name in names),
                *(
                    replica(apps[number % 40], f"r{number}", name, failure)
                    for number, name in enumerate(names)
                ),
            ],
            DEPLOYMENTS: [deployment(app, 3 * is_up) for app in apps],
        }

    well = state(True)
    watch_replicas(
        stage,
        well[DEPLOYMENTS],
        well[POD_SCOPE],
        nodes=well[NODES],
        daemonsets=[daemonset("agent", count, count)],
    )
    for minute, is_up in ((40, False), (100, True)):
        run_to(stage, minute)
        for scope, records in state(is_up).items():
            for start in range(0, len(records), 100):
                stage.at(stage.clock() - START + SECOND).change(*records[start : start + 100], scope=scope)
    return run_to(stage, 120)


def test_an_hours_outage_on_500_nodes_fits_a_screen(stage, product):
    outage(stage, 500).stop()
    incident = max(product.json("incidents", *SINCE), key=lambda found: len(found["nodes"]))

    lines = product.json("timeline", "--incident", incident["id"])

    texts = [line["text"] for line in lines]
    assert len(lines) <= 20
    assert [line["time"] for line in lines] == sorted(line["time"] for line in lines)
    assert texts[0].startswith("500 nodes stopped being ready")
    assert any(text.startswith("500 pods of 40 workloads sat on a node that was not ready") for text in texts)
    assert any("40 lost replicas, 40 had none left" in text for text in texts)
    assert "500 nodes became ready, over 4 s" in texts
    assert len(product.json("timeline", "ns/agent", *SINCE)) <= 20
    assert product.json("timeline", "--node", "n7", *SINCE)[0]["text"] == "stopped being ready"


@pytest.mark.every_store
def test_a_flapping_workload_crowds_nothing_out_of_the_latest_changes(stage):
    watch_all(stage, deployments=[deployment("web", 3), deployment("flappy", 3)], nodes=[node("a")])
    stage.at(MINUTE).change(deployment("web", 3, 5, scaledBy="helm"), scope=DEPLOYMENTS)
    stage.at(2 * MINUTE).change(node("a", "soon"), scope=NODES)
    for turn in range(1300):
        stage.pipeline.apply_and_derive(
            Changed(START + 3 * MINUTE + turn * SECOND, DEPLOYMENTS, deployment("flappy", 2 + turn % 2))
        )
    stage.at(30 * MINUTE).apply()

    flapping, *others = page(stage, f"?since={stamp(START + SECOND)}").rows("Latest changes")

    assert "went from 3 down to 2 and up to 3, falling 100 times (there may be more before)" in flapping
    assert others == [
        "Mar 01 00:02:00 a gained taint soon:NoSchedule",
        "Mar 01 00:01:00 ns/web Deployment scaled from 3 to 5 by helm",
    ]


def test_a_gap_is_a_line_and_what_it_hid_says_so(stage, product):
    watch_replicas(stage, [deployment("web", 3)], []).watch(scope=AUTOSCALERS)
    lose_all(stage.at(10 * MINUTE)).lose_watch(AUTOSCALERS).at(30 * MINUTE)
    watch_replicas(stage, [deployment("web", 1)], []).watch(scope=AUTOSCALERS).at(32 * MINUTE).apply()

    assert told(stage, WEB, "gap", "counts") == [
        "nothing was observed for 19 min 59 s, 00:10 to 00:30",
        "available replicas went from 3 down to 1 (while not observed)",
    ]
    said = product.run(
        "timeline", "web", "--since", "2026-02-28", "--until", stamp(START + 32 * MINUTE)
    ).stderr
    assert "longer than the history" in said


def test_without_pods_it_says_so(stage, product):
    stage.watch(deployment("web", 3), scope=DEPLOYMENTS).at(MINUTE).change(
        deployment("web", 1), scope=DEPLOYMENTS
    )
    stage.at(2 * MINUTE).apply()

    for output in ("table", "markdown"):
        done = product.run("timeline", "web", *SINCE, "--until", stamp(START + 2 * MINUTE), "-o", output)
        assert "Not observed: horizontalpodautoscalers.autoscaling and pods" in done.stdout + done.stderr


def test_two_clusters_that_share_names_stay_apart(store, product):
    for stage, ready in [(Stage(store, cluster="prod"), True), (Stage(store, cluster="staging"), False)]:
        stage = watch_all(
            stage,
            deployments=[deployment("web", 3)],
            daemonsets=[daemonset("agent")],
            nodes=[node("a")],
            pods=[pod("agent", "a")],
        )
        stage.at(MINUTE).change(node("a", ready=ready), scope=NODES).change(
            deployment("web", 3 * ready), scope=DEPLOYMENTS
        )
        stage.change(pod("agent", "a", None if ready else "Error"), scope=POD_SCOPE).at(2 * MINUTE).stop()
    product.configure(targets=[{"name": "all", "availability": 99, "window": "2m"}])
    span = (*SINCE, "--until", stamp(START + 2 * MINUTE))

    for question in (("timeline", "web"), ("timeline", "--node", "a"), ("audit", "agent")):
        assert "--cluster" in product.run(*question, *span, status=2).stderr
        prod, staging = (product.json(*question, *span, "--cluster", name) for name in ("prod", "staging"))
        found = [one["gaps"] if "audit" in question else one for one in (prod, staging)]
        assert (found[0], bool(found[1])) == ([], True)
    met = {(one["cluster"], one["workload"]): one["met"] for one in product.json("targets", "--at", span[-1])}
    assert (met["prod", "ns/web"], met["staging", "ns/web"]) == (True, False)
    assert "staging: ns/web" in product.run("report", *span, "--to", "-").stdout


def test_the_postmortem_is_a_draft_in_which_cluster_text_stays_text(stage, product):
    nasty = "<img src=x> ![a](http://x.example/a) | **b**\n# c `d` @org/team"
    watch_replicas(stage, [deployment("web", 1, 1)], [replica("web", "a", "n1")])
    for minute, failure in ((40, Stated("Error", nasty)), (70, None)):
        now = run_to(stage, minute).clock()
        stage.apply(
            Changed(now, POD_SCOPE, replica("web", "a", "n1", failure)),
            Changed(now, DEPLOYMENTS, deployment("web", 0 if failure else 1, 1)),
        )
    run_to(stage, 80).stop()
    [incident] = [one for one in product.json("incidents", *SINCE) if one["workloads"]]

    draft = product.run("timeline", "--incident", incident["id"], "-o", "markdown").stdout

    html = MarkdownIt("commonmark").enable("table").render(draft)
    assert "| ns/web | 0% | 0 | 30 min | 30 min |" in draft
    assert re.findall("<h2>(.*)</h2>", html)[:5] == ["Summary", "Cause", "Impact", "Who was told", "Timeline"]
    assert [tag for tag in ("<img", "<a ", "<strong") if tag in html] == []
    assert (html.count("<h1>"), html.count("| **b**")) == (1, 2)
    assert set(re.findall("<code>(.*?)</code>", html)) == {"http://x.example/a", "@org/team"}
    shown = page(stage, "incidents").follow(incident["title"])
    assert shown.rows("Impact") == ["ns/web Deployment 0% 0 30 min 30 min"]
    assert len(shown.rows("Timeline")) == len(product.export(*shown.download("Timeline"))) == 5
    assert "<img" not in shown.html


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (("timeline", "web", "--node", "a"), 2, "only one of"),
        (("timeline", "--incident", "i123"), 1, "no incident 'i123'"),
        (("timeline", "--node", "nope"), 1, "no node 'nope'"),
        (("timeline", "ns/wbe"), 1, "no workload 'ns/wbe'"),
        (("timeline", "--since", "1h", "--until", "2h"), 2, "not before its end"),
        (("audit", "ns/web"), 1, "only a Deployment"),
        (("audit", "agent", "--grace", "5"), 2, "not a duration"),
        (("audit", "agent", "--nodes", "a=(b"), 2, "not a label selector"),
        (("report", "--to", "no/such/folder.html"), 1, "Cannot write"),
        (("report", "--since", "1000-01-01", "--to", "-"), 2, "before 1970"),
        (("export", "audit"), 2, "needs 'workload'"),
        (("export", "summary", "--step", "fortnight"), 2, "day, week or month"),
    ],
)
def test_bad_input_names_its_cause(stage, product, arguments, status, words):
    watch_all(stage, deployments=[deployment("web", 3)], daemonsets=[daemonset("agent")]).stop()

    assert words in product.run(*arguments, status=status).stderr


def test_a_gap_is_no_part_of_an_outage_and_ends_a_line_of_counts(stage, product):
    run_to(watch_all(stage, deployments=[deployment("web", 3)]), 10).change(
        deployment("web", 0), scope=DEPLOYMENTS
    )
    watch_all(lose_all(run_to(stage, 30)).at(34 * MINUTE), deployments=[deployment("web", 3)])
    for minute, available in ((38, 2), (39, 3)):
        run_to(stage, minute).change(deployment("web", available), scope=DEPLOYMENTS)
    run_to(stage, 45).stop()

    assert told(stage, WEB, "counts") == [
        "available replicas went from 3 down to 0",
        "available replicas went from 0 up to 3 (while not observed)",
        "available replicas went from 3 down to 2 and up to 3, 00:38 to 00:39",
    ]
    assert "up to 24 min, of which 20 min was observed" in told(stage, WEB, "incident")[-1]
    assert (
        "1, for 20 min" in product.run("report", *SINCE, "--until", stamp(START + HOUR), "--to", "-").stdout
    )


def test_a_failure_that_runs_into_the_next_day_is_over_when_it_ends(stage):
    watch_replicas(stage, [deployment("web", 1, 1)], [replica("web", "a", "n1")])
    for hour, failure in ((23, "Error"), (25, None)):
        stage.at(hour * HOUR).change(replica("web", "a", "n1", failure), scope=POD_SCOPE)

    assert [text.partition(",")[0] for text in told(stage.at(72 * HOUR).apply(), EVERYTHING, "pods")] == [
        "1 pod crashed"
    ] * 2


@pytest.mark.parametrize(
    ("counts", "words"),
    [
        ((0, 3, 0, 3), "from 0 up to 3, down to 0 and up to 3"),
        ((3, 0, 3, 0), "from 3 down to 0, up to 3 and down to 0"),
        ((0, 3, 1, 3), "from 0 up to 3, down to 1 and up to 3"),
        ((0, 1, 0, 2, 1, 3), "from 0 up to 1, down to 0 and up to 3"),
        ((0, 1, 2, 3), "from 0 up to 3"),
        ((3, 1, 2, 0, 3), "from 3 down to 0 and up to 3"),
    ],
)
def test_folded_counts_hide_no_turn(stage, counts, words):
    watch_all(stage, deployments=[deployment("web", counts[0])])
    for minute, available in enumerate(counts[1:], 1):
        stage.at(minute * MINUTE).change(deployment("web", available), scope=DEPLOYMENTS)

    [line] = told(stage.at(HOUR).apply(), WEB, "counts")

    assert re.sub(r", (falling|00:01).*", "", line) == f"available replicas went {words}"


def asking(name, current, desired, **more):
    record = autoscaler(name, "web", current)
    return replace(record, values=record.values._replace(desiredReplicas=desired, **more))


@pytest.mark.parametrize(
    ("writer", "statuses", "credited"),
    [
        ("unknown", [asking("hpa", 6, 6)], ""),
        ("unknown", [asking("hpa", 3, 6)], " by its autoscaler hpa"),
        ("kube-controller-manager", [asking("other", 6, 6), asking("hpa", 3, 6)], " by its autoscaler hpa"),
        (
            "kube-controller-manager",
            [asking("other", 6, 6), asking("hpa", 6, 6)],
            " by kube-controller-manager",
        ),
        ("kube-controller-manager", [asking("hpa", 6, 6, state="unable")], " by kube-controller-manager"),
        ("kube-controller-manager", [asking("made-later", 6, 6)], " by kube-controller-manager"),
        ("helm, kube-controller-manager", [asking("hpa", 6, 6)], " by helm, kube-controller-manager"),
    ],
)
def test_an_autoscaler_that_only_follows_a_scaling_is_not_credited(stage, writer, statuses, credited):
    watch_all(stage, deployments=[deployment("web", 3)])
    stage.watch(asking("hpa", 3, 3), asking("other", 3, 3), scope=AUTOSCALERS)
    stage.at(10 * MINUTE).change(deployment("web", 3, 6, scaledBy=writer), scope=DEPLOYMENTS)
    for second, status in enumerate(statuses, 1):
        stage.at(10 * MINUTE + second * SECOND).change(status, scope=AUTOSCALERS)

    assert told(stage.at(HOUR).apply(), WEB, "scaling") == [f"scaled from 3 to 6{credited}"]


def test_a_timeline_that_is_cut_gives_no_wrong_start_or_length(stage):
    watch_replicas(stage, [deployment("web", 3)], [replica("web", "a", "n1")]).watch(scope=AUTOSCALERS)
    stage.at(MINUTE).change(replica("web", "a", "n1", "Error"), scope=POD_SCOPE)
    stage.at(2 * MINUTE).lose_watch(AUTOSCALERS)
    for minute in range(3, 30):
        stage.at(minute * MINUTE).change(deployment("web", 2 + minute % 2), scope=DEPLOYMENTS)
    stage.at(30 * MINUTE).change(replica("web", "a", "n1"), scope=POD_SCOPE).watch(scope=AUTOSCALERS)
    for minute, available in ((60, 1), (61, 3)):
        stage.at(minute * MINUTE).change(deployment("web", available), scope=DEPLOYMENTS)
    reader, span = (
        Reader(stage.store, FULL_ACCESS, stage.at(2 * HOUR).apply().clock),
        Interval(START, stage.clock()),
    )

    whole, cut = (set(timeline_of(reader, WEB, span, most_rows)) for most_rows in (0, 10))

    assert {entry.type for entry in whole & cut} >= {"gap", "counts"}
    others = sorted(cut - whole)
    assert [((entry.time - START) // MINUTE, entry.end, entry.type) for entry in others] == [
        (22, None, "gap"),
        (29, None, "counts"),
        (30, None, "pods"),
    ]
    assert others[-1].text == "1 pod crashed (up to this time; its start is in the CSV)"


def test_a_rollout_on_a_hundred_nodes_is_told_whole_on_the_page(stage):
    names = [f"n{number}" for number in range(100)]
    pods = [pod("agent", name) for name in names]
    watch_all(stage, daemonsets=[daemonset("agent", 100, 100)], nodes=map(node, names), pods=pods)
    for minute, failure in enumerate(("Terminating", "NotStarted", "ContainerCreating", "Error", None), 1):
        stage.at(minute * 2 * MINUTE).change(
            *(pod("agent", name, failure) for name in names), scope=POD_SCOPE
        )

    shown = page(stage.at(HOUR).apply(), f"daemonsets?workload=ns/agent&since={stamp(START + SECOND)}")

    assert any(
        re.match("Mar 01 00:02:00 .* 100 pods took long to stop", row) for row in shown.rows("What happened")
    )
    assert "in the CSV" not in shown.text


def test_a_failure_ends_although_its_daemonset_did_not_match_the_selector_when_it_recovered(stage):
    def agent(team, ready):
        return daemonset("agent", ready, 1, labels={"team": team})

    watch_all(
        stage, daemonsets=[agent("a", 0)], nodes=[node("n")], pods=[pod("agent", "n", "CrashLoopBackOff")]
    )
    run_to(stage, 3).change(agent("b", 0))
    run_to(stage, 5).change(pod("agent", "n"), scope=POD_SCOPE).change(agent("b", 1))
    run_to(run_to(stage, 7).change(agent("a", 1)), 60)

    reader, own = Reader(stage.store, FULL_ACCESS, stage.clock), Filter(selector=parse_selector("team=a"))
    [line] = (line for line in timeline_of(reader, own, Interval(START, reader.now)) if line.type == "pods")
    assert line.end < START + 8 * MINUTE
