import pytest

from kubelapse.base.intervals import Interval
from kubelapse.base.labels import parse_selector
from kubelapse.base.times import MINUTE
from kubelapse.history.incidents.impact import impact_over_time
from kubelapse.history.incidents.incident_history import IncidentHistory
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.rows import Filter
from kubelapse.store import retention
from kubelapse.store.read_cache import CachingReader, ReadCache
from kubelapse.store.reader import Reader
from tests.stage import START, Stage, daemonset
from tests.world import DEPLOYMENTS, STATEFULSETS, deployment, node, pod, run_to, watch_all

pytestmark = pytest.mark.every_store


@pytest.mark.parametrize(
    "only", [Filter(namespaces=("shop",)), Filter(selector=parse_selector("team=x")), Filter(search="OURS")]
)
def test_the_latest_changes_of_a_filter_are_found_behind_other_changes_and_a_gap(stage, only):
    def ours(name, ready=3):
        return daemonset(f"ours-{name}", ready, namespace="shop", labels={"team": "x"})

    stage.watch(ours("a"), ours("b"), ours("c"), daemonset("other"))
    stage.at(10).change(ours("a", 2)).at(20).change(ours("b", 1)).at(30).delete("uid-ours-c")
    for offset in range(40, 50):
        stage.at(offset).change(daemonset("other", offset))
    stage.at(50).lose_watch().at(60).watch(ours("a", 2), ours("b", 1)).at(70).change(ours("b")).at(80).apply()

    def latest(limit, until=80):
        rows = stage.timeline(only).latest_changes(START + 1, START + until, limit)
        return [(row.time - START, row.workload.name[-1]) for row in rows]

    assert latest(9) == [(70, "b"), (30, "c"), (20, "b"), (10, "a")]
    assert latest(3) == latest(9)[:3]
    assert latest(1) == [(70, "b")]
    assert latest(2, until=50) == [(30, "c"), (20, "b")]


@pytest.mark.parametrize(
    ("clusters", "found"),
    [((), [(30, "west"), (20, "db"), (10, "east")]), (("east",), [(20, "db"), (10, "east")])],
)
def test_the_latest_changes_span_kinds_and_clusters_each_up_to_its_seal(store, clusters, found):
    east, west = (Stage(store, cluster=name).watch(scope=DEPLOYMENTS) for name in ("east", "west"))
    east.watch(scope=STATEFULSETS).at(10).change(deployment("east", 3), scope=DEPLOYMENTS)
    east.at(20).change(deployment("db", 3), scope=STATEFULSETS)
    west.at(30).change(deployment("west", 3), scope=DEPLOYMENTS).at(50).apply()
    timeline = west.timeline(Filter(clusters), SCALES)
    east.at(40).change(deployment("east", 2), scope=DEPLOYMENTS)

    rows = timeline.latest_changes(START, START + 50, 3)

    assert [(row.time - START, row.workload.name) for row in rows] == found


def test_a_number_that_is_given_out_again_after_pruning_is_looked_up_again(stage):
    cache = ReadCache()

    def seen():
        rows = RowHistory(CachingReader(stage.store, FULL_ACCESS, cache, stage.clock), DAEMONSETS).state_at(
            stage.clock()
        )
        return [(row.workload.name, row.values.images) for row in rows]

    stage.watch(daemonset("old", images='["old"]')).at(5).apply()
    assert seen() == [("old", '["old"]')]
    stage.at(10).delete("uid-old").at(20).apply()
    list(retention.prune(stage.store, "daemonsets", START + 15))
    list(retention.sweep_texts(stage.store))

    stage.at(30).change(daemonset("new", images='["new"]')).at(40).apply()

    assert seen() == [("new", '["new"]')]


def test_incidents_that_a_reader_keeps_are_those_that_a_new_one_reads(stage):
    cache = ReadCache()
    watch_all(stage, deployments=[deployment("web", 1)])
    for minute, since, available in ((12, 11, 3), (13, 5, 3), (20, 12, 0), (40, 0, 0)):
        run_to(stage, minute).change(deployment("web", available), scope=DEPLOYMENTS)
        kept, fresh = (
            list(IncidentHistory(reader).rows(START + since * MINUTE, None))
            for reader in (
                CachingReader(stage.store, FULL_ACCESS, cache, stage.clock),
                Reader(stage.store, FULL_ACCESS, stage.clock),
            )
        )
        assert kept == fresh != []


def test_namesakes_in_two_clusters_count_as_two_affected(store):
    broken = {
        "daemonsets": [daemonset("agent", 0, 1)],
        "nodes": [node("a")],
        "pods": [pod("agent", "a", "Error")],
    }
    stages = [watch_all(Stage(store, cluster=name), **broken) for name in ("east", "west")]
    for stage in stages:
        run_to(stage, 15)
    span, gap = Interval(START, START + 15 * MINUTE), Interval(START + 12 * MINUTE, START + 13 * MINUTE)

    impacts = impact_over_time(
        IncidentHistory(Reader(store, FULL_ACCESS, stages[0].clock)).rows(*span), span, [gap]
    )

    by_minute = {(time - START) // MINUTE: impact for time, impact in impacts}
    assert by_minute == {0: (0, 0, 0), 10: (2, 2, 2), 12: None, 13: (2, 2, 2)}
