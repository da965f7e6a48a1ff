"""Placements that are worked out read exactly like those that are stored."""

import random

import pytest
from msgspec.structs import replace

from kubelapse.base.intervals import Interval
from kubelapse.base.labels import parse_selector
from kubelapse.config.cadence import Every
from kubelapse.derive import placements
from kubelapse.history.figures.audit import audit_coverage
from kubelapse.history.resolver import named
from kubelapse.history.tables.cells import read_cells
from kubelapse.history.tables.selection import Selection
from kubelapse.history.workloads.node_states import placement_lane
from kubelapse.history.workloads.why import explain
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.datasets.catalog import DATASETS
from kubelapse.model.datasets.placement import COVERAGE, PLACEMENTS
from kubelapse.model.rows import EVERYTHING, Filter
from kubelapse.model.scheduling import AffinityTerm, SchedulingRules
from kubelapse.store import retention
from kubelapse.store.database import Store
from kubelapse.store.reader import Reader
from tests.stage import SCOPE, START, Stage, daemonset
from tests.world import NODES, POD_SCOPE, node, pod, watch_all

POOLS, STEP = ("a", "b", "c", "d"), 10_000


class Story:
    """Random changes of nodes, DaemonSets and pods, with gaps and restarts."""

    def __init__(self, store, seed):
        self.chance, self.stage = random.Random(seed), Stage(store)
        self.serial, self.is_blind = 0, False
        self.nodes, self.daemonsets, self.pods = {}, {}, {}
        for name in "123456":
            self.nodes[name] = self.new_node(name)
        for name in "xy":
            self.daemonsets[name] = self.new_daemonset(name)
        self.list_all()

    def list_all(self):
        watch_all(
            self.stage, **{name: getattr(self, name).values() for name in ("daemonsets", "nodes", "pods")}
        )
        self.is_blind = False

    def uid(self, known):
        self.serial += 1
        return known.uid if known else f"uid-{self.serial}"

    def new_node(self, name):
        taints = ["gpu"] * (self.chance.random() < 0.2)
        made = node(
            name,
            *taints,
            ready=self.chance.random() < 0.9,
            pool=self.chance.choice(POOLS),
            zone=self.chance.choice("12"),
        )
        return replace(made, uid=self.uid(self.nodes.get(name)))

    def new_daemonset(self, name):
        pool, zone = (
            parse_selector(text) for text in (f"pool={self.chance.choice(POOLS)}", "zone notin (1)")
        )
        rules = self.chance.choice(
            [
                SchedulingRules(node_selector=pool),
                SchedulingRules(node_selector=(*pool, *zone)),
                SchedulingRules(affinity=(AffinityTerm(pool), AffinityTerm(zone))),
                SchedulingRules(node_name="3"),
            ]
        )
        made = daemonset(
            name, uid=self.uid(self.daemonsets.get(name)), labels={"tier": self.chance.choice("12")}
        )
        return replace(made, facts=made.facts._replace(rules=rules))

    def change(self, known, scope, name, make):
        if name in known and self.chance.random() < 0.25:
            self.stage.delete(known.pop(name).uid, scope)
        else:
            known[name] = make(name)
            self.stage.change(known[name], scope=scope)

    def step(self):
        chance, roll = self.chance, self.chance.random()
        if roll < 0.4:
            self.change(self.nodes, NODES, chance.choice("123456789"), self.new_node)
        elif roll < 0.6:
            self.change(self.daemonsets, SCOPE, chance.choice("xyz"), self.new_daemonset)
        elif roll < 0.8 and self.daemonsets:
            owner, on = chance.choice(list(self.daemonsets.values())), chance.choice("123456789")
            self.change(
                self.pods, POD_SCOPE, f"{owner.name}-{on}", lambda _: pod(owner.name, on, owner=owner.uid)
            )
        elif self.is_blind:
            self.list_all()
        elif roll < 0.9:
            self.stage.lose_watch(POD_SCOPE)
            self.is_blind = True
        else:
            self.stage.stop().restart()
            self.is_blind = True


def answers(store, seed):
    story = Story(store, seed)
    for step in range(1, 60):
        story.stage.at(step * STEP)
        story.step()
    reader, middle = (
        Reader(store, FULL_ACCESS, story.stage.at(60 * STEP).apply().clock),
        START + 25 * STEP + 500,
    )
    selections = [
        Selection(PLACEMENTS),
        Selection(COVERAGE),
        Selection(PLACEMENTS, since=middle),
        Selection(PLACEMENTS, since=middle, changed="reason"),
        Selection(PLACEMENTS, Filter(node="2", selector=parse_selector("tier=1")), step=Every(7 * STEP + 1)),
        *(Selection(PLACEMENTS, at=START + step * STEP + 500) for step in range(0, 60, 3)),
    ]
    found = [list(read_cells(reader, selection)) for selection in selections]
    for workload in named(reader, "ns/x", "", EVERYTHING):
        found += (
            explain(reader, workload, START + step * STEP + 500)._replace(observed=None)
            for step in range(0, 60, 3)
        )
        found.append(
            audit_coverage(reader, workload, Interval(START, reader.now), (), 0)._replace(observed=None)
        )
        lane = placement_lane(reader, workload, "2", Interval(START, reader.now))
        found.append(
            [
                dict(point for point in lane if point[0] <= START + step * STEP + 500).popitem()[1]
                for step in range(60)
                if lane and lane[0][0] <= START + step * STEP
            ]
        )
    with store.reading() as connection:
        return found, connection.exec_driver_sql("SELECT count(*) FROM placements_changes").scalar()


@pytest.mark.every_store
@pytest.mark.parametrize(("seed", "most"), [(seed, seed % 3 * 2) for seed in range(6)])
def test_every_answer_is_the_same_as_with_every_pair_stored(store, tmp_path, monkeypatch, seed, most):
    with Store(tmp_path / "all.db", create=True) as other:
        expected, _ = answers(other, seed)
    monkeypatch.setattr(placements, "MOST_UNSELECTED", most)

    found, _ = answers(store, seed)

    for one, wanted in zip(found, expected, strict=True):
        assert one == wanted


def test_the_rows_follow_the_pods_and_not_the_pairs(stage):
    nodes = [node(f"n{number}", pool=str(number // 2)) for number in range(200)]
    agents = [daemonset(f"agent-{number}") for number in range(20)]
    agents = [
        replace(
            one,
            facts=one.facts._replace(rules=SchedulingRules(node_selector=parse_selector(f"pool={number}"))),
        )
        for number, one in enumerate(agents)
    ]
    watch_all(stage, daemonsets=agents, nodes=nodes).at(10).change(node("late", pool="0"), scope=NODES)

    with stage.store.reading() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM placements_changes").scalar() == 20 * 3 + 1
    assert (
        len(list(read_cells(Reader(stage.store, FULL_ACCESS, stage.clock), Selection(PLACEMENTS))))
        == 20 * 201
    )


@pytest.mark.parametrize("seed", range(12))
def test_after_pruning_too_each_row_has_the_same_event(tmp_path, monkeypatch, seed):
    def after_pruning(name):
        with Store(tmp_path / name, create=True) as store:
            story = Story(store, seed)
            for step in range(1, 60):
                story.stage.at(step * STEP)
                story.step()
            clock = story.stage.at(60 * STEP).apply().clock
            for dataset in (name for name, one in DATASETS.items() if one.identity):
                list(retention.prune(store, dataset, START + 25 * STEP + 500))
            selections = (Selection(PLACEMENTS), Selection(PLACEMENTS, at=START + 30 * STEP))
            return [
                list(read_cells(Reader(store, FULL_ACCESS, clock), selection)) for selection in selections
            ]

    expected = after_pruning("all.db")
    monkeypatch.setattr(placements, "MOST_UNSELECTED", seed % 3 * 2)

    assert after_pruning("some.db") == expected
