"""The overview reads few statuses, and must say what it would have said from all."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace
from sqlalchemy import event

from kubelapse.base.intervals import Interval
from kubelapse.base.json_text import to_json
from kubelapse.base.labels import parse_selector, selects
from kubelapse.base.times import MINUTE, SECOND
from kubelapse.history.incidents.incident_history import open_incidents
from kubelapse.history.querying import field_series, state_at
from kubelapse.history.workloads import census as censuses
from kubelapse.history.workloads.census import census
from kubelapse.history.workloads.health import UNTROUBLED
from kubelapse.history.workloads.status import statuses
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.rows import EVERYTHING, Filter
from kubelapse.model.workload import Workload
from kubelapse.store import retention
from kubelapse.store.read_cache import CachingReader, ReadCache
from kubelapse.store.reader import Reader
from tests.dashboard.reading import page
from tests.stage import START, Stage, daemonset
from tests.world import DEPLOYMENTS, NODES, POD_SCOPE, deployment, lose_all, node, pod, run_to, watch_all

both_databases = pytest.mark.parametrize("store", ["sqlite", "postgresql"], indirect=True)


class Cluster:
    """Workloads in two namespaces, which share their names with those of any other cluster."""

    def __init__(self, stage, chance):
        self.stage, self.chance = stage, chance
        self.deployments = {number: self.deployment(number, 3) for number in range(60)}
        self.watch()

    def deployment(self, number, available, **more):
        made = deployment(f"web-{number // 2}", available, namespace="ab"[number % 2], **more)
        return replace(made, uid=f"uid-{number}")

    def watch(self):
        agents = [daemonset(f"agent-{number}", 1, 1, "a") for number in range(20)]
        pods = [replace(pod(one.name, "n"), namespace="a") for one in agents]
        watch_all(
            self.stage, daemonsets=agents, nodes=[node("n")], pods=pods, deployments=self.deployments.values()
        )

    def step(self):
        number, draw = self.chance.randrange(60), self.chance.random()
        if draw < 0.1:
            self.deployments.pop(number, None)
            self.stage.delete(f"uid-{number}", DEPLOYMENTS)
        elif draw < 0.2:
            # The controller does not recount, so only the computed counters show this.
            self.stage.delete(f"uid-agent-{number % 20}-n", POD_SCOPE)
        elif draw < 0.25:
            self.stage.change(node("n", pool=str(number)), scope=NODES)
        else:
            more = self.chance.choice([{}, {}, {"progressing": "False"}, {"generation": 2}])
            self.deployments[number] = self.deployment(number, self.chance.choice([0, 2, 3, 3]), **more)
            self.stage.change(self.deployments[number], scope=DEPLOYMENTS)


def troubled(statuses):
    return [status for status in statuses if status.health.state not in UNTROUBLED]


def latest_times(statuses):
    return sorted(status.row.time for status in statuses)[-censuses.MOST_SHOWN :]


def states_of(statuses):
    return Counter(status.health.state for status in statuses)


@both_databases
def test_it_has_the_worst_workloads_and_counts_the_rest(stage):
    chance, cache, states, shares = random.Random(1), ReadCache(), set(), []
    only_counted = calm_turns = 0
    prod, staging = Cluster(stage, chance), Cluster(Stage(stage.store, stage.clock, "staging"), chance)
    for turn in range(40):
        for cluster in (prod, staging):
            stage.clock.now += 20 * SECOND
            if cluster is staging and turn in (20, 25):
                lose_all(staging.stage) if turn == 20 else staging.watch()
            cluster.step()
        reader, plain = (
            CachingReader(stage.store, FULL_ACCESS, cache, stage.clock),
            Reader(stage.store, FULL_ACCESS, stage.clock),
        )
        only = [EVERYTHING, EVERYTHING, Filter(("staging",)), Filter(namespaces=("a",))][turn % 4]
        moment = reader.now if turn % 5 else chance.randrange(START, reader.now)
        incidents = open_incidents(plain, only, moment)
        every = statuses(plain, only, moment, incidents)
        asked_for = chance.choice(every)

        count, of_note, others = census(reader, only, moment, incidents, [asked_for.row.workload])

        assert count == len(every)
        assert troubled(of_note)[: censuses.MOST_SHOWN] == troubled(every)[: censuses.MOST_SHOWN]
        assert states_of(troubled(of_note)) + others == states_of(troubled(every))
        assert "unobserved" not in others
        only_counted += others.total()
        if len(troubled(every)) < censuses.MOST_SHOWN:
            calm_turns += 1
            assert asked_for in of_note
            assert latest_times(of_note) == latest_times(every)
        states |= {status.health.state for status in every}
        shares.append(len(of_note) / count)
    assert states >= {"ok", "down", "degraded", "updating", "unobserved"}
    assert min(shares) < 0.6 and only_counted and calm_turns


def test_a_daemonset_that_only_its_computed_counters_show_to_be_down_is_of_note(stage):
    cluster = Cluster(stage, random.Random(1))
    stage.at(SECOND).delete("uid-agent-3-n", POD_SCOPE).at(10 * MINUTE).apply()
    for number in range(10, 20):
        stage.clock.now += SECOND
        stage.change(daemonset(f"agent-{number}", 1, 1, "a", labels={"changed": "later"}))

    reader = Reader(cluster.stage.store, FULL_ACCESS, stage.clock)
    _, of_note, _ = census(reader, EVERYTHING, reader.now, [], [])

    assert [one.row.workload for one in troubled(of_note)] == [
        Workload("prod", "a", "apps", "DaemonSet", "agent-3")
    ]


@both_databases
def test_a_selector_finds_the_same_through_the_cache(stage):
    labels = [
        {},
        {"team": ""},
        {"team": "a_b"},
        {"team": "aXb"},
        {"team": "A_B"},
        {"app": "a_b"},
        {"team": "c"},
    ]
    made = [deployment(f"web-{at}", 3, labels=to_json(one)) for at, one in enumerate(labels)]
    stage.watch(*made, scope=DEPLOYMENTS).at(SECOND).apply()
    cache = ReadCache()

    for text in ("team=a_b", "team=", "team in (a_b,c)", "team!=c", "team", "!team", "team=c,!app") * 2:
        selector, reader = parse_selector(text), CachingReader(stage.store, FULL_ACCESS, cache, stage.clock)
        found = state_at(reader, SCALES, Filter(selector=selector), reader.now)

        assert [row.workload.name for row in found] == [
            one.name for one in made if selects(selector, one.values.labels)
        ]
        assert found


@pytest.mark.parametrize("store", ["postgresql"], indirect=True)
def test_postgresql_looks_up_one_clusters_rows_without_reading_those_of_the_others(stage):
    for name in "abcdef":
        made = (deployment(f"web-{number}", 3) for number in range(2000))
        Stage(stage.store, stage.clock, name).watch(*made, scope=DEPLOYMENTS)
    stage.at(SECOND)
    with stage.store.writing() as connection:
        connection.exec_driver_sql("ANALYZE")
    statements = []
    event.listen(
        stage.store._backend.engine, "before_cursor_execute", lambda *call: statements.append(call[2:4])
    )
    reader = Reader(stage.store, FULL_ACCESS, stage.clock)
    census(reader, Filter(("a",)), reader.now, [], [])

    with stage.store.looking_up() as connection:
        steps = [
            step
            for statement, parameters in list(statements)
            if "scales_changes" in statement and "GROUP BY" in statement
            for (step,) in connection.exec_driver_sql(f"EXPLAIN {statement}", parameters)
        ]
    assert steps
    assert [step for step in steps if "Seq Scan on scales_changes" in step] == []


def lanes(stage):
    return page(stage, "").figure["layout"]["yaxis"]["ticktext"]


def test_the_overview_looks_past_workloads_that_were_in_incidents_for_longer_and_are_gone(stage):
    previews = [deployment(f"preview-{number}", 0) for number in range(205)]
    healthy = [deployment(f"web-{number}", 3) for number in range(10)]
    run_to(stage.watch(*previews, deployment("shop", 0), *healthy, scope=DEPLOYMENTS), 30)
    run_to(stage.change(deployment("shop", 3), scope=DEPLOYMENTS), 45)
    stage.watch(deployment("shop", 3), *(deployment(one.name, 4, 4) for one in healthy), scope=DEPLOYMENTS)

    assert lanes(run_to(stage, 60))[0] == "ns/shop"


def test_of_workloads_that_changed_at_once_the_overview_shows_one_that_is_updating_first(stage):
    made = [deployment(f"web-{number:02}", 3, generation=1 + (number == 15)) for number in range(30)]
    stage.watch(*made, scope=DEPLOYMENTS).at(MINUTE).apply()

    assert lanes(stage) == [f"ns/web-{number:02}" for number in (15, *range(7))]


def test_a_chart_of_a_range_that_has_been_pruned_has_no_line(stage):
    stage.watch(deployment("web", 3), scope=DEPLOYMENTS).at(90 * MINUTE).apply()
    list(retention.prune(stage.store, SCALES.name, START + 60 * MINUTE))
    reader, web = (
        Reader(stage.store, FULL_ACCESS, stage.clock),
        Workload("prod", "ns", "apps", "Deployment", "web"),
    )

    def line(start, end):
        return field_series(
            reader, SCALES, web, Interval(START + start * MINUTE, START + end * MINUTE), ["specReplicas"]
        )

    assert line(20, 50) == [[]]
    assert line(20, 70) == [[(START + 60 * MINUTE, 3)]]
