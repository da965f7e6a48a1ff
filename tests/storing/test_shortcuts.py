"""Answers that skip rows, or work on arrays, must be those that a plain reading of every row gives."""

import random

import pytest
from msgspec.structs import replace

from kubelapse.base.intervals import Interval
from kubelapse.base.times import SECOND
from kubelapse.history.comparison import compare
from kubelapse.history.querying import state_at
from kubelapse.history.workloads.health_series import health_over_time
from kubelapse.history.workloads.least_settled import node_lanes
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.datasets.placement import FINE, PLACEMENTS, SHOWN_ORDER, UNOBSERVED
from kubelapse.model.pipeline.observations import Dropped, Removed
from kubelapse.model.records import Resource, Scope
from kubelapse.model.rows import EVERYTHING, Filter
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader
from tests.stage import START, Stage, daemonset
from tests.world import POD_SCOPE, deployment, lose_all, node, pod, watch_all

pytestmark = pytest.mark.every_store


def test_a_comparison_leaves_out_only_what_was_seen_to_be_the_same(stage):
    chance, seconds = random.Random(1), 40
    for own in (stage, Stage(stage.store, cluster="other")):
        present, is_watched = {name: daemonset(name) for name in "abcdef"}, True
        own.watch(*present.values())
        for second in range(1, seconds):
            own.at(second * SECOND)
            name, draw = chance.choice("abcdef"), chance.random()
            if draw < 0.15:
                is_watched = not is_watched
                own.watch(*present.values()) if is_watched else own.lose_watch()
            elif draw < 0.4 and name in present:
                own.delete(present.pop(name).uid)
            else:
                uid = present[name].uid if name in present else f"uid-{second}"
                present[name] = daemonset(name, chance.choice([2, 3]), uid=uid)
                own.change(present[name])
    reader, texts = Reader(stage.store, FULL_ACCESS, stage.clock), set()

    for _ in range(40):
        before, after = sorted(START + SECOND * one for one in chance.sample(range(-1, seconds), 2))
        found = compare(reader, EVERYTHING, before, after)
        plain = compare(reader, Filter(search="ns/"), before, after)
        assert (found.differences, found.unknown) == (plain.differences, plain.unknown)
        texts |= {one.text for one in (*found.differences, *found.unknown)}

    assert texts >= {"new", "gone", "deleted and made again", "not observed at the first moment"}


def test_the_latest_changes_are_found_behind_a_list_that_changed_nothing(stage):
    names = [f"agent-{number}" for number in range(8)]
    stage.watch(*map(daemonset, names))
    for second, name in enumerate(names, 1):
        stage.at(second * SECOND).change(daemonset(name, 2))
    stage.at(20 * SECOND).lose_watch()
    stage.at(30 * SECOND).watch(*(daemonset(name, 1 if name == "agent-0" else 2) for name in names))

    for only in (EVERYTHING, Filter(namespaces=("ns",)), Filter(search="agent")):
        rows = stage.timeline(only).latest_changes(START, START + 40 * SECOND, 3)
        assert [row.workload.name for row in rows] == ["agent-0", "agent-7", "agent-6"]


def test_the_lanes_of_many_nodes_agree_with_their_state_in_each_second(stage):
    chance, seconds = random.Random(2), 240
    nodes = {name: node(name) for name in (f"n{number}" for number in range(8))}
    pods = {name: pod("agent", name) for name in nodes}

    def watch():
        watch_all(stage, daemonsets=[daemonset("agent")], nodes=nodes.values(), pods=pods.values())

    watch()
    for second in range(3, seconds, 3):
        stage.at(second * SECOND)
        name = chance.choice(sorted(nodes))
        if second % 60 == 30:
            lose_all(stage)
        elif second % 60 == 39:
            nodes[name] = replace(node(name), uid=f"uid-{second}")
            watch()
        elif not 30 < second % 60 < 39:
            pods[name] = pod("agent", name, "Crashing" if chance.random() < 0.12 else None)
            stage.change(pods[name], scope=POD_SCOPE)
    stage.at(seconds * SECOND).apply()
    reader, agent = (
        Reader(stage.store, FULL_ACCESS, stage.clock),
        Workload("prod", "ns", "apps", "DaemonSet", "agent"),
    )
    states = [
        {
            row.node: row.values.shown_state if row.values else UNOBSERVED
            for row in state_at(reader, PLACEMENTS, Filter(workload=agent), START + second * SECOND + 500)
        }
        for second in range(seconds)
    ]
    with_fault = {name: sum(one[name] not in (*FINE, UNOBSERVED) for one in states) for name in nodes}

    *worst, (title, pooled) = node_lanes(reader, agent, Interval(START, START + seconds * SECOND), 2).items()

    assert [with_fault[name] for name, _ in worst] == sorted(with_fault.values(), reverse=True)[:2]
    assert title == "6 others, at worst"
    others = nodes.keys() - dict(worst)
    expected = [min((one[name] for name in others), key=SHOWN_ORDER.index) for one in states]
    # States change in every third second, so those between have one throughout.
    assert [shown.state for _, shown in pooled][1::3] == expected[1::3]
    assert set(expected) == {"ready", "unready", UNOBSERVED}


def test_a_chart_goes_on_when_a_kind_is_defined_again_with_another_plural(stage):
    old, new = (Scope(Resource("scales", "x.io", "Proxy", plural)) for plural in ("proxys", "proxies"))
    stage.watch(deployment("a", 3), scope=old).at(5000)
    stage.apply(Removed(stage.clock(), "x.io", "proxys"), Dropped(stage.clock(), "x.io", "proxys"))
    stage.at(9000).watch(replace(deployment("a", 2), uid="again"), scope=new).at(20_000).apply()

    workload, span = Workload("prod", "ns", "x.io", "Proxy", "a"), Interval(START, START + 20_000)
    health = health_over_time(Reader(stage.store, FULL_ACCESS, stage.clock), workload, span)

    assert [(time - START, shown and shown.reason) for time, shown in health] == [
        (0, "3 of 3 available"),
        (5000, None),
        (9000, "2 of 3 available"),
    ]
