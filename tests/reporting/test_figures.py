"""Audits, waits, targets and calendar steps, on histories whose answers are known."""

import urllib.request

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

import kubelapse
from kubelapse.base.times import DAY, HOUR, MINUTE, SECOND, parse_time, wall_clock
from kubelapse.collectors.certificate_requests import CERTIFICATE_REQUESTS
from kubelapse.collectors.daemonsets import DaemonSetFacts
from kubelapse.history.page_url import stamp
from kubelapse.model.records import Scope
from kubelapse.model.scheduling import SchedulingRules
from kubelapse.store import retention
from tests.dashboard.reading import page
from tests.product import parse_csv
from tests.stage import START, Clock, Stage, daemonset
from tests.world import DEPLOYMENTS, NODES, POD_SCOPE, deployment, lose_all, node, pod, poll_all, watch_all

HOUR_ONE = ("--since", stamp(START), "--until", stamp(START + HOUR))
HOURLY = {"name": "a", "every": "1h", "to": "out"}


def test_new_nodes_waits_and_their_grace(stage, product):
    watch_all(stage, daemonsets=[daemonset("agent")])
    for number in range(1, 21):
        stage.at(number * MINUTE).change(node(f"n{number}"), scope=NODES)
        stage.at(number * (MINUTE + SECOND)).change(pod("agent", f"n{number}"), scope=POD_SCOPE)
    stage.at(50 * MINUTE).change(node("=gpu", "gpu", pool="gpu"), scope=NODES).at(HOUR).stop()

    found = product.json("audit", "ns/agent", *HOUR_ONE)
    lenient = product.json("audit", "ns/agent", *HOUR_ONE, "--grace", "19s", "--nodes", "pool!=gpu")

    waits = {
        "count": 20,
        "medianSeconds": 10.5,
        "p95Seconds": 19,
        "worstSeconds": 20,
        "unfinished": 1,
        "unobserved": 0,
    }
    assert (found["newNodeWaits"], found["everywhere"]) == (waits, False)
    assert found["nodeMinutes"] == {"total": 1000, "covered": 986.5, "uncovered": 13.5, "unobserved": 0}
    assert [(gap["node"], gap["start"][11:19], gap["end"][11:19]) for gap in lenient["gaps"]] == [
        ("n20", "00:20:19", "00:20:20")
    ]
    last = parse_csv(product.run("audit", "ns/agent", *HOUR_ONE, "-o", "csv").stdout)[-1]
    assert (last["node"], last["reason"], last["minutes"]) == ("'=gpu", "UntoleratedTaint", "10")
    lenient = ("audit", "ns/agent", "--grace", "1m", "--nodes", "pool!=gpu", *HOUR_ONE)
    assert product.json(*lenient)["everywhere"] is True
    longer = product.json(*lenient, "--since", "2026-02-01")
    assert (longer["everywhere"], "longer than the history" in longer["notes"][0]) == (None, True)


@pytest.mark.parametrize("scopes", [(NODES,), (POD_SCOPE,)], ids=["no pods", "no nodes"])
def test_an_audit_without_pods_or_nodes_is_unknown(stage, product, scopes):
    stage.watch(daemonset("agent")).watch(scope=Scope(CERTIFICATE_REQUESTS))
    for scope in scopes:
        stage.watch(node("a") if scope is NODES else pod("agent", "a"), scope=scope)
    stage.at(HOUR).stop()

    found, done = product.json("audit", "agent", *HOUR_ONE), product.run("audit", "agent", *HOUR_ONE)

    unobserved = 60 * (NODES in scopes)
    assert list(found["nodeMinutes"].values()) == pytest.approx([unobserved, 0, 0, unobserved], abs=0.001)
    assert (found["everywhere"], "Unknown" in done.stdout, "Not observed" in done.stderr) == (
        None,
        True,
        True,
    )


def test_the_scale_view_gives_the_wait_for_more_replicas(stage):
    watch_all(stage, deployments=[deployment("web", 3)])
    for second, available, wanted in (
        (60, 3, 5),
        (70, 3, 8),
        (90, 5, 8),
        (130, 8, 8),
        (200, 8, 20),
        (210, 8, 8),
        (300, 8, 9),
    ):
        stage.at(second * SECOND).change(deployment("web", available, wanted), scope=DEPLOYMENTS)
    watch_all(lose_all(stage.at(6 * MINUTE)).at(7 * MINUTE), deployments=[deployment("web", 9, 9)])

    assert (
        "median 45 s, 95th percentile 1 min, worst 1 min, over 2 scale-ups; 1 scale-up did not get there; "
        "1 scale-up not observed throughout"
    ) in page(stage.at(8 * MINUTE).apply(), "scale?workload=ns/web").text


def test_a_daemonset_that_lost_its_nodes_has_no_capacity(stage, product):
    watch_all(stage, daemonsets=[daemonset("agent", 1, 1)], nodes=[node("a")], pods=[pod("agent", "a")])
    narrowed = replace(daemonset("agent", 0, 0), facts=DaemonSetFacts(SchedulingRules(node_name="other")))
    stage.at(45 * MINUTE).change(narrowed).delete("uid-agent-a", scope=POD_SCOPE).at(HOUR).stop()

    [row] = product.export("summary", *HOUR_ONE)

    assert (float(row["capacityShare"]), float(row["minutesDown"])) == pytest.approx((0.75, 15), abs=0.001)
    assert (row["scaleChanges"], row["minutesAtMax"], row["cpuCoreHours"]) == ("", "", "")


def test_steps_follow_the_zones_calendar_and_7d_starts_on_a_thursday(store, product):
    stage = (
        Stage(store, Clock(parse_time("2026-02-20T00:00:00Z", 0))).watch(daemonset("a")).at(45 * DAY).stop()
    )
    span = ("--since", "2026-03-27", "--until", "2026-04-03", "--timezone", "Europe/Berlin")

    def starts(step, dataset="summary"):
        return [
            row.get("start", row.get("time"))[5:].replace(":00:00.000", "")
            for row in product.export(dataset, *span, "--step", step)
        ]

    assert starts("day")[1:4] == ["03-28T00+01:00", "03-29T00+01:00", "03-30T00+02:00"]
    assert starts("week") == ["03-27T00+01:00", "03-30T00+02:00"]
    assert starts("Month") == ["03-27T00+01:00", "04-01T00+02:00"]
    assert starts("7d") == ["03-27T00+01:00", "04-02T02+02:00"]
    assert starts("week", "daemonsets") == ["03-30T00+02:00"]
    frame = kubelapse.History(stage.store.location).summary(
        "2026-03-29", "2026-03-31", step="day", timezone="Europe/Berlin"
    )
    assert [length.total_seconds() / 3600 for length in frame["end"] - frame["start"]] == [23, 24]


@pytest.fixture
def targeted(store, product):
    """Ten hours: `dip` is down for one, `late` is made in the eighth, and the sixth is a gap."""
    stage = Stage(store, Clock(wall_clock() - 10 * HOUR))
    labels = {"labels": '{"tier":"web"}'}
    records = [deployment("dip", 3, **labels), deployment("steady", 3, **labels), deployment("other", 0)]
    watch_all(stage, deployments=records).at(HOUR).change(deployment("dip", 0, **labels), scope=DEPLOYMENTS)
    lose_all(stage.at(2 * HOUR).change(records[0], scope=DEPLOYMENTS).at(5 * HOUR))
    watch_all(stage.at(6 * HOUR), deployments=records).at(7 * HOUR).change(
        deployment("late", 3, **labels), scope=DEPLOYMENTS
    )
    product.configure(
        targets=[{"name": "web", "selector": "tier=web", "availability": "95%", "window": "10h"}]
    )
    return stage.at(10 * HOUR).apply()


def test_a_gap_widens_a_target_to_two_bounds(targeted, product):
    def standings(*flags):
        found = product.json("targets", "--at", stamp(targeted.clock()), "--partial", *flags)
        return [
            (one["workload"], one["target"], round(one["low"], 3), round(one["high"], 3), one["met"])
            for one in found
        ]

    assert standings() == [
        ("ns/dip", 0.95, 0.8, 0.9, False),
        ("ns/steady", 0.95, 0.9, 1, None),
        ("ns/late", 0.95, 1, 1, True),
    ]
    assert standings("-n", "elsewhere") == standings("-l", "tier=db") == []
    list(retention.prune(targeted.store, "scales", targeted.start + 3 * HOUR))
    assert standings()[0] == ("ns/dip", 0.95, 0.6, 1, None)


def test_targets_show_in_the_metrics_and_on_the_dashboard(targeted, product, visit):
    url = product.serve("--no-collect").url

    text = urllib.request.urlopen(f"{url}/metrics").read().decode()

    samples = {
        (sample.name.removeprefix("kubelapse_target_"), sample.labels["name"]): round(sample.value, 1)
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.labels.get("target") == "web"
    }
    assert (samples["low_ratio", "dip"], samples["budget_left_high_ratio", "dip"]) == (0.8, -1)
    assert [samples.get(("met", name)) for name in ("dip", "steady", "late")] == [0, None, 1]
    shown = visit(url)
    expect(
        shown.get_by_role("row").filter(has_text="ns/dip").filter(has_text="95% over 10 h")
    ).to_contain_text("missed")
    shown.goto(f"{url}/scale?workload=ns/steady")
    expect(shown.locator("dl")).to_contain_text("not proven")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"targets": [{"name": "a", "availability": 0.999}]}, "such as 99.9"),
        ({"targets": [{"name": "a", "availability": "nan"}]}, "such as 99.9"),
        ({"targets": [{"name": "a", "availabilty": 99}]}, "Did you mean 'availability'"),
        ({"reports": [{"name": "a", "every": "1h"}]}, "'to', 'mail' or both"),
        ({"reports": [{"name": "a", "to": "out"}]}, "'cron' or 'every'"),
        ({"exports": [HOURLY | {"dataset": "mutes"}]}, "cannot export mutes"),
        ({"exports": [HOURLY | {"dataset": "audit"}]}, "needs 'workload'"),
        ({"exports": [HOURLY | {"dataset": "targets", "step": "1m"}]}, "'step' does not apply"),
        ({"exports": [HOURLY | {"dataset": "nodes", "labels": "team"}]}, "'labels' does not apply"),
        ({"exports": [HOURLY | {"dataset": "summary", "labels": "team=pay"}]}, "not a label's key"),
        (
            {
                "reports": [{"name": "a", "every": "1h", "to": "out"}],
                "exports": [{"name": "A", "dataset": "nodes", "every": "1h", "to": "out"}],
            },
            "Two are named",
        ),
    ],
)
def test_bad_settings_name_their_cause(product, settings, words):
    product.configure(**settings)

    assert words in product.run("targets", status=2).stderr


def test_grace_reaches_back_before_the_range(stage, product):
    watch_all(stage, daemonsets=[daemonset("agent")]).at(10 * MINUTE).change(node("a"), scope=NODES)
    stage.at(50 * MINUTE).change(pod("agent", "a"), scope=POD_SCOPE).at(HOUR).stop()

    found = product.json("audit", "agent", *HOUR_ONE, "--since", stamp(START + 11 * MINUTE), "--grace", "30m")

    assert [(gap["start"][11:16], gap["end"][11:16]) for gap in found["gaps"]] == [("00:40", "00:50")]


def test_a_wait_between_two_polls_is_not_a_wait_of_zero(stage, product):
    poll_all(stage, daemonsets=[daemonset("agent")], deployments=[deployment("web", 3)])
    later = {"nodes": [node("a")], "pods": [pod("agent", "a")], "deployments": [deployment("web", 8, 8)]}
    poll_all(stage.stop().at(5 * MINUTE).restart(), daemonsets=[daemonset("agent")], **later).at(
        6 * MINUTE
    ).stop()

    waits = product.json("audit", "agent", *HOUR_ONE)["newNodeWaits"]

    assert (waits["count"], waits["medianSeconds"], waits["unobserved"]) == (0, None, 1)
    assert "Wait for more replicas 1 scale-up not observed" in page(stage, "scale?workload=ns/web").text


def test_an_audit_says_why_time_is_unknown_though_all_was_watched(stage, product):
    watch_all(stage, daemonsets=[daemonset("agent")], nodes=[node("a")], pods=[pod("agent", "a")]).at(
        HOUR
    ).stop()
    list(retention.prune(stage.store, "placements", START + 15 * MINUTE))

    found = product.json("audit", "agent", *HOUR_ONE)

    assert (round(found["nodeMinutes"]["unobserved"]), "have been dropped" in found["notes"][0]) == (15, True)
