"""Summaries, targets and audits of random histories, against a count of every second."""

import random
from collections import Counter
from itertools import groupby, pairwise

import pytest
from msgspec.structs import replace

from kubelapse.base.intervals import Interval
from kubelapse.base.labels import parse_selector
from kubelapse.base.times import SECOND
from kubelapse.config.cadence import Every
from kubelapse.config.targets import Target
from kubelapse.history.figures import summary as summary_module
from kubelapse.history.figures.audit import audit_coverage
from kubelapse.history.figures.targets import Targets
from kubelapse.history.tables.cells import read_cells
from kubelapse.history.tables.selection import Selection
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.datasets.summary import SUMMARY
from kubelapse.model.rows import EVERYTHING
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader
from tests.stage import SCOPE, START, daemonset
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
    watch_all,
)

LENGTH, SEEDS = 600, range(6)
# The recorder moves times by a millisecond to keep rows in order.
CLOSE = {"abs": 0.002}


def scaling_history(stage, chance):
    """For each second: None without a workload, "gap", or (wanted, available, millicores, maximum)."""
    state, made, is_watching, seconds = (3, 3, 100, 5), 0, False, []

    def records():
        if not state:
            return []
        wanted, available, millicores, _ = state
        record = deployment("web", available, wanted, cpuRequest=millicores, memoryRequest=millicores * 2**20)
        values = record.values._replace(template=str(millicores))
        return [replace(record, uid=f"web-{made}", values=values)]

    def scaler(maximum):
        record = autoscaler("web", "web")
        return replace(record, values=record.values._replace(minReplicas=2, maxReplicas=maximum))

    for second in range(LENGTH):
        stage.at(second * SECOND)
        if second == 0 or (not is_watching and chance.random() < 0.1):
            watch_all(stage, deployments=records()).watch(scaler(state[3] if state else 5), scope=AUTOSCALERS)
            is_watching = True
        elif is_watching and state and chance.random() < 0.015:
            lose_all(stage).lose_watch(AUTOSCALERS)
            is_watching = False
        elif is_watching and state and chance.random() < 0.005:
            stage.delete(f"web-{made}", scope=DEPLOYMENTS)
            state, made = None, made + 1
        elif chance.random() < 0.15:
            state = (
                chance.randint(0, 6),
                chance.randint(0, 7),
                chance.choice([100, 250]),
                chance.choice([5, 6]),
            )
            if is_watching:
                stage.change(*records(), scope=DEPLOYMENTS).change(scaler(state[3]), scope=AUTOSCALERS)
        seconds.append(state if is_watching else "gap")
    stage.at(LENGTH * SECOND).apply()
    return seconds


def directions(seconds):
    """For each second, by how much the wanted number differs from the last one that was seen."""
    last, found = None, []
    for state in seconds:
        is_seen = isinstance(state, tuple)
        found.append(state[0] - last if is_seen and last is not None else 0)
        last = state[0] if is_seen else last
    return found


@pytest.mark.every_store
@pytest.mark.parametrize("seed", SEEDS)
def test_the_summary_and_a_target(stage, seed, monkeypatch):
    monkeypatch.setattr(summary_module, "_ROWS_AT_ONCE", 2)
    seconds = scaling_history(stage, random.Random(seed))
    target = Target(name="all", availability=70, window="10m")
    reader = Reader(stage.store, FULL_ACCESS, stage.clock)
    moves = [(second, by > 0) for second, by in enumerate(directions(seconds)) if by]
    reversals = [second for (_, was_up), (second, is_up) in pairwise(moves) if was_up != is_up]
    assert "gap" in seconds and reversals

    for step in (None, Every(120 * SECOND)):
        rows = list(
            read_cells(reader, Selection(SUMMARY, since=START, until=START + LENGTH * SECOND, step=step))
        )
        assert len(rows) == (5 if step else 1)
        for row in rows:
            window = range((row.start - START) // SECOND, (row.end - START) // SECOND)
            seen = [seconds[second] for second in window if isinstance(seconds[second], tuple)]
            counted = {
                "observedShare": len(seen) / len(window),
                "availableShare": sum(available >= wanted for wanted, available, *_ in seen) / len(seen),
                "capacityShare": sum(min(state[:2]) for state in seen) / sum(state[0] for state in seen),
                "minutesDown": sum(wanted > 0 == available for wanted, available, *_ in seen) / 60,
                "meanReplicas": sum(state[0] for state in seen) / len(seen),
                "minutesAtMin": sum(state[0] == 2 for state in seen) / 60,
                "minutesAtMax": sum(state[0] >= state[3] for state in seen) / 60,
                "scaleChanges": sum(second in window for second, _ in moves),
                "reversals": sum(second in window for second in reversals),
            }
            core_hours = sum(state[0] * state[2] for state in seen) / 1000 / 3600
            assert {name: getattr(row, name) for name in counted} == pytest.approx(counted, **CLOSE)
            assert (row.cpuCoreHours, row.memoryGiBHours) == pytest.approx(
                (core_hours, core_hours * 1000 / 1024), abs=2e-5
            )

    [found] = Targets([target]).attainments(reader, EVERYTHING, START + LENGTH * SECOND)
    seen, last_alive = [], max(second for second, state in enumerate(seconds) if state)
    for state in seconds[: last_alive + 1]:
        if state != "gap":
            # Between two lives it is down, and wants what it last wanted.
            seen.append(state or (seen[-1][0], 0))
    working, wanted = sum(min(state[:2]) for state in seen), sum(state[0] for state in seen)
    whole, unknown = (count * wanted / len(seen) for count in (LENGTH, seconds.count("gap")))
    low, high = 1 - (wanted - working + unknown) / whole, 1 - (wanted - working) / whole
    assert (found.attained, found.low, found.high) == pytest.approx((working / wanted, low, high), **CLOSE)
    assert found.met == (False if high < 0.7 else True if low >= 0.7 and seconds[-1] else None)
    assert found.budgetLeftHigh == pytest.approx(1 - (1 - high) / 0.3, abs=0.01)


class NodeWorld:
    """Nodes come and go, change pool and gain a taint. The agent's pods fail, and the agent itself goes."""

    def __init__(self, stage, chance):
        self.stage, self.chance = stage, chance
        self.nodes = {f"n{number}": {"pool": "a", "taint": False, "pod": "ready"} for number in range(3)}
        self.count, self.generation, self.exists, self.is_watching = 3, 0, True, False
        self.joined, self.known, self.seconds = {}, {}, []

    def run(self):
        for second in range(LENGTH):
            self.stage.at(second * SECOND)
            if second == 0 or (not self.is_watching and self.chance.random() < 0.1):
                watch_all(self.stage, **self.lists())
                self.is_watching = True
            elif self.is_watching and self.chance.random() < 0.012:
                lose_all(self.stage)
                self.is_watching = False
            elif self.chance.random() < 0.25:
                before = self.lists()
                self.change(second)
                if self.is_watching:
                    self.send(before, self.lists())
            if self.is_watching:
                self.known = {name: dict(facts) for name, facts in self.nodes.items()}
            self.seconds.append(
                {name: (facts["pool"], self.standing(facts)) for name, facts in self.known.items()}
            )
        self.stage.at(LENGTH * SECOND).apply()
        return self

    def standing(self, facts):
        return "unobserved" if not self.is_watching else "covered" if facts["pod"] == "ready" else "uncovered"

    def change(self, second):
        chance, roll = self.chance, self.chance.random()
        name = chance.choice(sorted(self.nodes))
        if roll < 0.15:
            self.nodes[f"n{self.count}"] = {"pool": "a", "taint": chance.random() < 0.2, "pod": None}
            if self.is_watching:
                self.joined[f"n{self.count}"] = second
            self.count += 1
        elif roll < 0.25 and len(self.nodes) > 1:
            del self.nodes[name]
        elif roll < 0.35:
            self.nodes[name]["pool"] = chance.choice("ab")
        elif roll < 0.45:
            self.nodes[name]["taint"] ^= True
        elif roll < (0.47 if self.exists else 0.7):
            self.exists, self.generation = not self.exists, self.generation + 1
            for facts in self.nodes.values():
                facts["pod"] = None
        elif self.exists:
            self.nodes[name]["pod"] = chance.choice(["ready", "ready", "ready", "Error", None])

    def lists(self):
        owner = f"agent-{self.generation}"
        return {
            "daemonsets": [daemonset("agent", uid=owner)] * self.exists,
            "nodes": [
                node(name, *["t"] * facts["taint"], pool=facts["pool"]) for name, facts in self.nodes.items()
            ],
            "pods": [
                pod("agent", name, None if facts["pod"] == "ready" else facts["pod"], owner=owner)
                for name, facts in self.nodes.items()
                if facts["pod"]
            ],
        }

    def send(self, before, after):
        for kind, scope in (("daemonsets", SCOPE), ("nodes", NODES), ("pods", POD_SCOPE)):
            for uid in {record.uid for record in before[kind]} - {record.uid for record in after[kind]}:
                self.stage.delete(uid, scope=scope)
            self.stage.change(*(record for record in after[kind] if record not in before[kind]), scope=scope)


@pytest.mark.every_store
@pytest.mark.parametrize("seed", SEEDS)
def test_the_audit(stage, seed):
    world = NodeWorld(stage, random.Random(seed)).run()
    reader, agent = (
        Reader(stage.store, FULL_ACCESS, stage.clock),
        Workload("prod", "ns", "apps", "DaemonSet", "agent"),
    )

    for first, pools, grace in ((0, "ab", 0), (100, "a", 0), (0, "ab", 20)):
        found = audit_coverage(
            reader,
            agent,
            Interval(START + first * SECOND, START + LENGTH * SECOND),
            parse_selector(f"pool in ({','.join(pools)})"),
            grace * SECOND,
        )

        def standing(name, second, pools=pools, grace=grace):
            pool, word = world.seconds[second].get(name, ("", None))
            is_forgiven = word == "uncovered" and second < world.joined.get(name, -grace) + grace
            return None if not pool or pool not in pools or is_forgiven else word

        names = sorted({name for states in world.seconds for name in states})
        lanes = {name: [standing(name, second) for second in range(first, LENGTH)] for name in names}
        counted = Counter(word for lane in lanes.values() for word in lane if word)
        gaps = []
        for name, lane in lanes.items():
            for word, run in groupby(enumerate(lane, first), lambda pair: pair[1]):
                seconds = [second for second, _ in run]
                gaps += [(name, seconds[0], seconds[-1] + 1)] * (word == "uncovered")
        assert len(counted) == 3
        assert found.node_minutes == pytest.approx(
            {word: count / 60 for word, count in counted.items()} | {"total": counted.total() / 60}, abs=0.02
        )
        rounded = [
            (gap.node, round((gap.start - START) / SECOND), round((gap.end - START) / SECOND))
            for gap in found.gaps
        ]
        assert sorted(gap for gap in rounded if gap[1] < gap[2]) == sorted(gaps)
        if (first, grace) == (0, 0):
            after_joining = (
                [*filter(lambda word: word != "uncovered", lanes[name][joined:]), None]
                for name, joined in world.joined.items()
            )
            waits = [
                lanes[name].index("covered") - joined
                for (name, joined), later in zip(world.joined.items(), after_joining, strict=True)
                if later[0] == "covered"
            ]
            assert sorted(round(length / SECOND) for length in found.waits.lengths) == sorted(waits) != []
