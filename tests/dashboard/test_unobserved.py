"""What was not observed never reads as fine, absent or never."""

import re
from datetime import UTC

import pytest

from kubelapse.base.times import HOUR, MINUTE
from kubelapse.dashboard import content
from kubelapse.history.page_url import PAGES, PageUrl, stamp
from kubelapse.history.rows.observed import Observed
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.records import Resource, Scope
from kubelapse.model.rows import EVERYTHING
from kubelapse.store.reader import Reader
from kubelapse.store.schedules import read_schedules
from tests.cluster import objects
from tests.dashboard.reading import Page, page, text_of
from tests.jobs.calendar import CRON_JOBS, JOBS
from tests.stage import SCOPE, START, Stage, daemonset
from tests.waiting import wait_for
from tests.world import AUTOSCALERS, DEPLOYMENTS, autoscaler, deployment, lose_all, node, pod, watch_all

IN_THE_GAP = f"at={stamp(START + 15 * MINUTE)}"


@pytest.fixture
def gap(stage):
    """Nothing is observed from minute 10 to minute 20, in which time `late` and the node `b` come."""

    def watch(names, nodes):
        watch_all(
            stage,
            daemonsets=[daemonset(name, len(nodes), len(nodes)) for name in names],
            nodes=[node(name, pool="blue") for name in nodes],
            pods=[pod(name, host) for name in names for host in nodes],
            deployments=[deployment("web", 3)],
        ).watch(autoscaler("web", "web"), scope=AUTOSCALERS).watch(scope=JOBS).watch(scope=CRON_JOBS)

    watch(["agent"], ["a"])
    lose_all(stage.at(10 * MINUTE)).lose_watch(AUTOSCALERS).lose_watch(JOBS).lose_watch(CRON_JOBS).at(
        20 * MINUTE
    )
    watch(["agent", "late"], ["a", "b"])
    return stage.at(40 * MINUTE).apply()


# Exports has no answer about a cluster, and the report is about a range.
@pytest.mark.parametrize("path", [path for path in PAGES if path not in ("exports", "reports")])
def test_every_view_says_when_its_moment_was_not_observed_and_only_then(gap, path):
    since = f"since={stamp(START + 25 * MINUTE)}"
    assert "not observed" in page(gap, f"{path}?{IN_THE_GAP}").text.lower()
    assert "not observed" not in page(gap, f"{path}?{since}").text.lower()


def test_the_report_says_how_much_of_its_range_was_observed(gap):
    def report(address):
        return text_of(page(gap, address).section("Reports"))

    assert "75% of the range was observed" in report(f"reports?since={stamp(START)}")
    assert "50% of the range was observed" in report(
        f"reports?since={stamp(START + 5 * MINUTE)}&{IN_THE_GAP}"
    )
    assert "of the range was observed" not in report(f"reports?since={stamp(START + 25 * MINUTE)}")


def test_nodes_in_a_gap_are_neither_fine_nor_troubled(gap):
    shown = page(gap, f"nodes?group=pool&{IN_THE_GAP}")

    assert shown.rows("By pool") == ["blue 1 unknown"]
    assert "1, of which 1 unknown" in shown.text
    assert "2, of which 0 with a problem" in page(gap, "nodes").text


@pytest.mark.parametrize("address", ["daemonsets?workload=ns/late", "nodes?node=b"])
def test_what_came_during_a_gap_may_have_existed_in_it(gap, address):
    assert "absent" not in (text := page(gap, f"{address}&{IN_THE_GAP}").text)
    assert "not observed" in text
    assert "absent" in page(gap, f"{address}&at={stamp(START + MINUTE)}").text


def test_the_overview_in_a_gap_counts_nothing(gap):
    text = page(gap, f"?at={stamp(START + 10 * MINUTE + 1000)}").text
    assert "Open incidents ? not observed Workloads affected ? not observed Nodes affected ?" in text


def test_a_range_says_how_much_of_it_was_observed(gap):
    shown = page(gap, f"scale?workload=ns/web&since={stamp(START)}")

    assert "Held at its maximum not in the 75% of the range in which autoscalers were observed" in shown.text
    assert "75% of the range was observed. Nobody did in this range, as far as was observed" in shown.text


def test_compare_keeps_unknowns_apart_from_differences(gap):
    shown = page(gap, f"compare?with={stamp(START + 15 * MINUTE)}")

    assert "These moments cannot be compared" in shown.text
    assert "6 could not be compared" in shown.text
    assert "differences" not in shown.text
    assert "ns/late DaemonSet not observed at the first moment" in shown.rows("From")
    assert "ns/late DaemonSet new" in page(gap, f"compare?with={stamp(START + MINUTE)}").rows("From")


def test_the_commands_say_it_too(gap, product):
    gap.stop()
    at, until = stamp(START + 15 * MINUTE), stamp(START + 5 * MINUTE)

    assert "Not observed" in product.run("status", "--at", at).stderr
    assert {found["observedShare"] for found in product.json("status", "--at", at)["unobserved"]} == {0}
    assert product.json("status", "--at", until)["unobserved"] == []
    assert "Not observed" in product.run("why", "ns/late", "--at", at, status=1).stderr
    assert product.run("incidents", "--until", until).stderr == "There was no incident in that range.\n"
    assert (
        "% of the range was observed"
        in product.run("incidents", "--until", stamp(START + 20 * MINUTE)).stderr
    )


def test_a_custom_kind_is_missed_only_while_it_has_objects(stage):
    pools = Scope(Resource("scales", "example.com", "Pool", "pools"))
    stage.watch(scope=DEPLOYMENTS).at(10).watch(deployment("pool", 3), scope=pools)
    stage.at(20).lose_watch(pools).at(30).watch(scope=pools).at(40).lose_watch(pools).at(50).apply()

    def is_complete(offset):
        return Observed(
            Reader(stage.store, FULL_ACCESS, stage.clock), [SCALES], EVERYTHING, START + offset
        ).is_complete

    assert [is_complete(offset) for offset in (5, 15, 25, 35, 45)] == [True, True, False, True, True]


def test_a_namespace_that_is_not_recorded_is_not_empty(stage):
    stage.watch(daemonset("agent"), scope=Scope(SCOPE.resource, "ns")).at(10).apply()

    assert "No DaemonSet matches" not in page(stage, "daemonsets?namespace=other").text
    assert "Not observed" in page(stage, "daemonsets?namespace=other").text


def test_with_permissions_missing_nothing_is_all_clear_or_never(live, product):
    user = live.new_user()
    objects.grant(live.admin, user, ["deployments"])
    objects.grant(live.admin, user, ["statefulsets"], namespace=live.namespace)
    objects.add_workload(live.admin, "deployments", live.namespace, "web", replicas=0)
    product.use(live.write_kubeconfig(product.home / "config", user, namespace=live.namespace))
    product.start("collect")
    product.wait_for_state("scales", "web", observedGeneration=1)

    def shown(address):
        return product.read(lambda reader: Page(reader.store, address))

    wait_for(lambda: len(product.read(lambda reader: reader.conditions)) >= 10)
    wait_for(
        lambda: f"statefulsets.apps outside {live.namespace}" in str(product.json("status")["unobserved"])
    )
    overview, scale = shown("").text, shown(f"scale?workload={live.namespace}/web").text
    assert "No trouble in 1 workload, but not all is observed" in overview
    assert "(not permitted)" in overview
    assert "Held at its maximum unknown: autoscalers were not observed" in scale
    assert "Not observed: horizontalpodautoscalers.autoscaling (not permitted)" in scale
    assert "0 not observed" in shown("scale").rows("Scalable")[0]
    assert "(not permitted)" in shown("nodes").text
    assert "not observed nodes" in shown("collectors").rows("Resources")


def test_a_cluster_that_cannot_be_reached_is_not_recording(bare, proxy, product):
    objects.add_workload(bare.admin, "daemonsets", bare.namespace, "agent")
    product.start("collect")

    def clusters():
        return product.read(lambda reader: Page(reader.store, "collectors").rows("Clusters")) or [""]

    wait_for(lambda: clusters()[0].startswith("test recording"))

    proxy.intercept = lambda request: request.hang_up()
    proxy.cut_connections()

    wait_for(lambda: clusters()[0].startswith("test cannot be reached"))


def test_a_schedule_shows_its_place_fails_before_its_first_run_and_can_be_removed(stage, product):
    stage.watch(daemonset("agent")).stop()
    (folder := product.home / "out").mkdir(mode=0o500)
    schedule = {"name": "yearly", "dataset": "scales", "cron": "0 0 1 1 *", "to": "out"}
    product.configure(exports=[schedule | {"namespaces": ["shop"], "selector": "tier=web"}])

    def shown():
        return text_of(Page(stage.store, "exports").section("Schedule yearly"))

    server = product.serve("--no-collect")
    wait_for(lambda: "failing Cannot write to" in shown())
    assert f"To {folder} Filters namespaces shop; labels tier=web" in shown()
    folder.chmod(0o700)
    wait_for(lambda: "has not run yet" in shown())
    server.stop()
    folder.chmod(0o500)
    server = product.serve("--no-collect")
    wait_for(lambda: "failing" in shown())

    (product.home / "other.yaml").write_text("exports: []")
    product.env["KUBELAPSE_CONFIG"] = "other.yaml"
    other = product.serve("--no-collect")
    # The first process still has it.
    wait_for(lambda: "failing" in shown())
    server.stop(), other.stop()
    product.serve("--no-collect")

    assert "removed from the settings" in shown()
    assert "tried again" not in shown()
    assert product.problems() == []


def test_a_schedule_that_cron_runs_is_removed_only_by_its_own_settings_file(stage, product):
    stage.watch(daemonset("agent")).stop()
    schedules = [
        {"name": name, "dataset": "scales", "every": "1d", "to": "out"} for name in ("kept", "dropped")
    ]

    def removed():
        return [
            schedule.name
            for schedule in read_schedules(Reader(stage.store, FULL_ACCESS).store)
            if schedule.is_removed
        ]

    product.configure(exports=schedules)
    product.run("export", "--due")
    del product.env["KUBELAPSE_CONFIG"]
    product.serve("--no-collect").stop()
    assert removed() == []

    product.configure(exports=schedules[:1])
    product.run("export", "--due")
    assert removed() == ["dropped"]


def test_a_gap_is_no_change_and_time_before_a_workload_existed_is_no_gap(gap):
    assert page(gap, f"scale?{IN_THE_GAP}").rows("Scalable")[0].endswith("unknown")
    gap.change(deployment("new", 3), scope=DEPLOYMENTS).at(50 * MINUTE).apply()
    assert "Status observed 100%" in page(gap, "scale?workload=ns/new&range=20m").text


def test_the_badge_is_about_the_cluster_that_is_shown(stage):
    stage.watch(daemonset("agent"))
    Stage(stage.store, stage.clock, "staging").watch(daemonset("agent")).at(10).lose_watch()

    def badge(**parameters):
        reader = Reader(stage.store, FULL_ACCESS, stage.at(20).apply().clock)
        return text_of(content.freshness(content.new_view(reader, PageUrl("").changed(**parameters), UTC)))

    assert badge(in_="prod") == "Live · UTC"
    assert badge() == badge(in_="staging", cluster="prod") == "Not recording staging · UTC"


def test_a_gap_that_lasts_is_hatched_up_to_the_edge_of_every_sparkline(stage):
    stage.watch(daemonset("a")).at(10 * MINUTE).lose_watch().at(HOUR + 1).apply()

    sparklines = re.findall(r'<span class="spark".*?</span>', page(stage, "?range=1h").html)

    assert ['<u style="left:98.6%' in sparkline for sparkline in sparklines] == [True] * 4
