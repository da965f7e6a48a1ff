"""Figures from rollups are those from the rows, and both are those of a count minute by minute."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace
from sqlalchemy import update

from kubelapse.base.intervals import Interval
from kubelapse.base.labels import parse_selector
from kubelapse.base.times import DAY, HOUR, MINUTE, wall_clock
from kubelapse.history.figures.rollups import tallies_over
from kubelapse.history.figures.tallier import Extra, Tallier
from kubelapse.history.figures.totals import Totals
from kubelapse.model.access import FULL_ACCESS, Access, Share
from kubelapse.model.datasets.incident import Pattern
from kubelapse.model.rows import EVERYTHING, Filter
from kubelapse.service.rolling_up import roll_up_due
from kubelapse.store import rewinding, schema
from kubelapse.store.arrays import ArrayReader
from kubelapse.store.mutes import add_mute
from kubelapse.store.reader import Reader
from kubelapse.store.rollups import rolled_up
from tests.forking import FROZEN_AT
from tests.stage import SCOPE, START, Clock, Stage, daemonset
from tests.storing.test_retention import prune
from tests.trial import Trial
from tests.waiting import wait_for
from tests.world import (
    AUTOSCALERS,
    DEPLOYMENTS,
    NODES,
    POD_SCOPE,
    autoscaler,
    deployment,
    node,
    replica,
    watch_replicas,
)

DAYS = 36
EXTRAS = Extra.SCALING | Extra.LABELS
# Much happens around midnight, where rollups meet.
NEAR_MIDNIGHT = (-11 * MINUTE, -3 * MINUTE, -1, 0, 1, 4, 2 * MINUTE)


class Restless:
    """A cluster in which workloads dip, are scaled, relabelled, muted, deleted and made again, amid gaps."""

    def __init__(self, stage, seed):
        self.stage, self.chance, self.made = stage, random.Random(seed), 0
        self.live = {scope: {} for scope in (SCOPE, DEPLOYMENTS, AUTOSCALERS)}
        self.is_watching = False

    def run(self):
        chance = self.chance
        for name in "abcdef":
            self.put(name)
        self.toggle()
        moments = {chance.randrange(DAYS * DAY) for _ in range(DAYS * 4)}
        moments |= {day * DAY + chance.choice(NEAR_MIDNIGHT) for day in range(1, DAYS) for _ in range(2)}
        for moment in sorted(moments):
            self.stage.at(moment)
            self.act(
                chance.random(), chance.choice(["a", "b", "c", "d", "e", "f", f"new-{moment // (2 * DAY)}"])
            )
        return self.stage.at(DAYS * DAY).apply()

    def act(self, luck, name):
        if luck < (0.06 if self.is_watching else 0.4):
            self.toggle()
        elif luck < 0.12 and name not in "abc":
            for scope, live in self.live.items():
                if name in live:
                    self.stage.delete(live.pop(name).uid, scope=scope)
        elif luck < 0.16:
            now, types = self.stage.clock(), self.chance.choice([(), ("replicas_short",)])
            add_mute(self.stage.store, now, now + 30 * HOUR, "", Pattern(types=types, workloads=(name,)), "")
        else:
            self.put(name if luck < 0.8 else f"new-{self.stage.clock() // DAY}")

    def put(self, name):
        chance, namespace = self.chance, "pay" if name[-1] in "ae13579" else "shop"
        wanted, labels = chance.choice([0, 2, 3, 5]), chance.choice(['{"v":"1"}'] * 3 + ['{"v":"2"}'])
        ready = chance.randint(0, wanted)
        if name[-1] in "cf05":
            record = daemonset(name, ready, wanted, namespace)
            records = {SCOPE: replace(record, values=record.values._replace(labels=labels))}
        else:
            scaler = autoscaler(name, name, namespace=namespace)
            records = {
                DEPLOYMENTS: deployment(name, ready, wanted, namespace, labels=labels),
                AUTOSCALERS: replace(
                    scaler, values=scaler.values._replace(maxReplicas=chance.choice([3, 5]))
                ),
            }
        for scope, record in records.items():
            self.made += 1
            known = self.live[scope].get(name)
            self.live[scope][name] = record = replace(record, uid=known.uid if known else f"uid-{self.made}")
            self.stage.change(record, scope=scope)

    def toggle(self):
        self.is_watching = not self.is_watching
        for scope, live in self.live.items():
            self.stage.watch(*live.values(), scope=scope) if self.is_watching else self.stage.lose_watch(
                scope
            )


def figures(tallies):
    return {tally.workload: (dict(tally.by_labels), tally.deleted) for tally in tallies}


def assert_same(stage, span, access=FULL_ACCESS, filter=EVERYTHING):
    reader = Reader(stage.store, access, stage.clock)
    from_rows = figures(Tallier(reader, filter, EXTRAS | Extra.VERDICT).tallies([span]))
    assert figures(tallies_over(reader, filter, span, EXTRAS)) == from_rows != {}


def spans(seed, count):
    chance = random.Random(seed)
    yield Interval(START - 3 * DAY, START + DAYS * DAY)
    for _ in range(count):
        first, last = sorted(chance.sample(range(DAYS), 2))
        start, end = (chance.choice([*NEAR_MIDNIGHT, chance.randrange(DAY)]) for _ in range(2))
        yield Interval(START + first * DAY + start, START + (last + 1) * DAY + min(end, 0))


def rolled(stage):
    roll_up_due(stage.store, clock=stage.clock)
    return stage


@pytest.mark.parametrize("seed", range(3))
def test_any_range_has_the_same_figures_from_rollups_as_from_rows(stage, seed):
    rolled(Restless(stage, seed).run())

    assert {span.end - span.start for span in rolled_up(stage.store, "prod")} == {
        days * DAY for days in (1, 2, 4, 8, 16)
    }
    for span in spans(seed, 25):
        assert_same(stage, span)


@pytest.mark.every_store
def test_so_it_has_for_a_team_for_two_clusters_that_share_names_and_after_pruning(stage):
    Restless(Stage(stage.store, Clock(), "other"), 11).run()
    rolled(Restless(stage, 10).run())
    since = START + 20 * DAY
    team = Access(("prod",), ("*",), (Share("prod", ("pay",), remade=(("pay", since),)),), is_team=True)

    for span in spans(0, 3):
        assert_same(stage, span)
        assert_same(stage, span, filter=Filter(("other",), ("sh*",)))
        assert_same(stage, Interval(span.start, START + DAYS * DAY), team)
    prune(stage, retention="20d")
    assert min(rolled_up(rolled(stage).store, "prod")).start >= START + (DAYS - 20) * DAY
    assert_same(stage, next(spans(0, 0)))


@pytest.fixture
def dipping(stage):
    """Twenty days of two workloads, with what they wanted and had in each minute, or None in a gap."""
    chance, minutes, state = random.Random(1), [], {"a": (3, 3), "b": (3, 3)}
    is_watching = False
    for minute in range(20 * 24 * 60):
        records = [deployment(name, ready, wanted) for name, (wanted, ready) in state.items()]
        if minute % 7001 in (0, 6000):
            is_watching = not is_watching
            stage.at(minute * MINUTE)
            stage.watch(*records, scope=DEPLOYMENTS) if is_watching else stage.lose_watch(DEPLOYMENTS)
        elif chance.random() < 0.005:
            name, wanted = chance.choice("ab"), chance.randrange(6)
            state = state | {name: (wanted, chance.randint(0, wanted))}
            stage.at(minute * MINUTE).change(deployment(name, state[name][1], wanted), scope=DEPLOYMENTS)
        minutes.append(state if is_watching else None)
    return rolled(stage.at(20 * DAY).apply()), minutes


def test_the_figures_are_those_of_a_count_and_take_few_rows(dipping, monkeypatch):
    (stage, minutes), first, last = dipping, 2000, 27_000
    counted, read, real = Counter(), [], ArrayReader.tracks
    for state in minutes[first:last]:
        wanted, ready = state["a"] if state else (0, 0)
        counted.update(observed=bool(state), unknown=not state, needed=wanted, working=ready)
        counted.update(down=wanted > ready == 0, available=bool(state) and wanted == ready)
    monkeypatch.setattr(ArrayReader, "tracks", lambda *given: read.append(given[4]) or real(*given))

    span = Interval(START + first * MINUTE, START + last * MINUTE)
    tallies = tallies_over(Reader(stage.store, FULL_ACCESS, stage.clock), EVERYTHING, span, Extra.NONE)

    [totals] = (tally.totals() for tally in tallies if tally.workload.name == "a")
    assert {name: getattr(totals, name) / MINUTE for name in counted} == pytest.approx(counted, abs=0.001)
    assert max(end - start for start, end in read) < DAY


@pytest.mark.parametrize(
    ("mutes", "loses_label", "planned"),
    [([(21, 23.8), (23.7, 28)], False, 5.5), ([(21, 28)], True, 0.5)],
    ids=["a second mute extends it", "the node loses the label"],
)
def test_planned_work_that_crosses_midnight(stage, mutes, loses_label, planned):
    def at(hour):
        return stage.at(2 * DAY + int(hour * HOUR))

    watch_replicas(
        stage, [deployment("web", 1, 1)], [replica("web", "a", "n")], nodes=[node("n", patch="yes")]
    )
    for hours in mutes:
        since, until = (START + 2 * DAY + int(hour * HOUR) for hour in hours)
        add_mute(stage.store, since, until, "", Pattern(), "", parse_selector("patch=yes"))
    at(21.5).delete("uid-a", scope=POD_SCOPE).change(replica("web", "b", ""), scope=POD_SCOPE)
    stage.change(deployment("web", 0, 1), scope=DEPLOYMENTS)
    if loses_label:
        at(22).change(node("n"), scope=NODES)
    at(27).change(replica("web", "b", "n"), scope=POD_SCOPE).change(
        deployment("web", 1, 1), scope=DEPLOYMENTS
    )
    span = Interval(START + HOUR, rolled(stage.at(5 * DAY).apply()).clock())

    [tally] = tallies_over(Reader(stage.store, FULL_ACCESS, stage.clock), EVERYTHING, span, Extra.NONE)

    assert tally.totals().planned / HOUR == pytest.approx(planned, abs=0.001)
    assert_same(stage, span)


def test_a_count_too_large_to_pack_is_still_right(stage):
    stage.watch(deployment("huge", 7, 2**31 - 1), deployment("web", 3), scope=DEPLOYMENTS)

    assert_same(rolled(stage.at(200 * DAY).apply()), Interval(START, START + 200 * DAY))


def test_a_damaged_rollup_is_passed_over(dipping):
    stage, _ = dipping
    with stage.store.writing() as connection:
        connection.execute(update(schema.rollups).values(totals=b"rubbish"))

    assert_same(stage, Interval(START, START + 20 * DAY))


def test_rollups_go_with_the_time_that_is_taken_back(dipping):
    stage, _ = dipping

    rewinding.rewind(stage.store, START + 10 * DAY + HOUR, 0)

    assert max(span.end for span in rolled_up(stage.store, "prod")) == START + 10 * DAY


def test_the_order_of_the_stored_numbers_stays():
    assert " ".join(Totals.__struct_fields__) == (
        "millicores bytes with_requests muted planned planned_needed planned_working with_autoscaler "
        "at_minimum at_maximum unknown down scale_changes reversals observed available wanted needed working "
        "has_existed seen"
    )


@pytest.mark.parametrize("flags", [["--once"], []])
def test_a_collector_rolls_up_the_history_that_it_finds(bare, product, store, flags):
    Trial(bare, product)
    product.env[FROZEN_AT] = str(wall_clock() - 4 * DAY)
    product.run("collect", "--once")
    del product.env[FROZEN_AT]

    product.start("collect", *flags)

    wait_for(lambda: len(rolled_up(store, "test")) >= 2)
