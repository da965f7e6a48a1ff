"""A search by way of the index of reasons must find what a walk through every pod finds."""

import random
import threading
from collections import defaultdict
from itertools import combinations

import pytest
from sqlalchemy import select

from kubelapse.base.intervals import Interval
from kubelapse.base.labels import parse_selector
from kubelapse.base.times import DAY, HOUR, format_time
from kubelapse.config.settings import Settings
from kubelapse.history.search import ReasonMatch, search
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.causes.causes import Stated
from kubelapse.model.datasets.pod import PODS
from kubelapse.model.rows import Filter
from kubelapse.service.pruner import Pruner
from kubelapse.store import reason_index, rewinding, schema
from kubelapse.store.database import Store
from kubelapse.store.reader import Reader
from tests.stage import START, Stage
from tests.world import DEPLOYMENTS, POD_SCOPE, deployment, lose_all, replica, watch_replicas

NAMES, HOURS = ("web", "api"), 48


def record(stage, seed, hours=range(HOURS)):
    """Pods come, fail, recover, change hands and go, also while nothing records."""
    chance, pods = random.Random(seed), {}
    workloads = [deployment(name, 3) for name in NAMES]
    watch_replicas(stage.at(hours[0] * HOUR), workloads, [])
    for hour in hours[1:]:
        stage.at(hour * HOUR)
        workload = chance.choice(NAMES)
        name, failure = f"pod-{chance.randrange(5)}", chance.choice(("OddOne", "OddTwo", None))
        goes = name in pods and chance.random() < 0.4
        pods[name] = replica(workload, name, "n1", failure)
        if goes:
            del pods[name]
        if chance.random() < 0.3:
            watch_replicas(lose_all(stage).stop().at(hour * HOUR + 1000).restart(), workloads, pods.values())
        elif goes:
            stage.delete(f"uid-{name}", POD_SCOPE)
        else:
            stage.change(pods[name], scope=POD_SCOPE)
    return stage.at((hours[-1] + 1) * HOUR).apply()


def walked(reader, span):
    pods = defaultdict(set)
    for source in reader.sources_of(PODS):
        for row in (
            *reader.latest(source, span.start + 1),
            *reader.changes([source], span.start + 1, span.end),
        ):
            if row.values and (row.values.reason or "").startswith("Odd"):
                pods[row.workload, row.values.reason].add(row.uid + str(row.object_id))
    return {(workload, reason, len(found)) for (workload, reason), found in pods.items()}


def assert_finds_all(store, clock, hours=range(0, HOURS + 1, 6)):
    reader = Reader(store, FULL_ACCESS, clock)
    for start, end in combinations(hours, 2):
        span = Interval(START + start * HOUR, START + end * HOUR)
        found = [match for match in search(reader, Filter(search="odd"), span) if type(match) is ReasonMatch]
        assert {(about, words[:6], int(words.split()[-2])) for about, words, _ in found} == walked(
            reader, span
        )
    assert walked(reader, Interval(START + hours[0] * HOUR, clock()))


def index_of(store):
    with store.reading() as connection:
        return set(connection.execute(select(schema.reason_index)))


@pytest.mark.every_store
@pytest.mark.parametrize("seed", range(2))
def test_the_recorder_keeps_it_as_it_would_be_made_anew(stage, seed):
    record(stage, seed)
    record(Stage(stage.store, type(stage.clock)(), "other"), seed + 10)
    kept = index_of(stage.store)

    assert_finds_all(stage.store, stage.clock)
    with stage.store.writing() as connection:
        reason_index.rebuild(connection)
    assert index_of(stage.store) == kept


def test_it_holds_after_a_clock_is_set_back(stage):
    record(stage, 3).stop()

    rewinding.rewind(stage.store, START + 20 * HOUR + 5000, 0)
    record(stage.at(21 * HOUR).restart(), 4, range(21, HOURS))

    assert_finds_all(stage.store, stage.clock)
    assert min(row.pods for row in index_of(stage.store)) == 0


@pytest.mark.every_store
def test_what_has_left_the_history_leaves_the_index(stage, product):
    web = [deployment("web", 3)]
    watch_replicas(stage, web, [replica("web", "a", "n1", "OddOne"), replica("web", "b", "n1", "OddTwo")])
    stage.at(HOUR).delete("uid-a", POD_SCOPE).at(3 * DAY).apply()

    product.run("backup", "part.db", "--since", format_time(START + DAY))
    Pruner(stage.store, Settings(retention="1d"), threading.Event(), stage.clock).run_once()

    with Store(product.home / "part.db") as part:
        for store in (part, stage.store):
            assert [row.words for row in index_of(store) if "Odd" in row.words] == ["OddTwo"]
            assert_finds_all(store, stage.clock, (60, 66, 72))


@pytest.mark.every_store
def test_a_reason_of_any_length_and_letters_fits(stage):
    chance = random.Random(1)
    detail = "\0" + "".join(chr(chance.randrange(0x20000, 0x2A000)) for _ in range(5000))
    name = "".join(chance.choices("abcdefghijklmnopqrstuvwxyz0123456789", k=253))

    watch_replicas(stage, [deployment(name, 3)], [replica(name, "a", "n1", Stated("OddOne", detail))])

    assert_finds_all(stage.store, stage.at(HOUR).apply().clock, (0, 1))


def reasons_found(stage, hours=(0, 100), selector=""):
    reader, span = (
        Reader(stage.store, FULL_ACCESS, stage.clock),
        Interval(*(START + HOUR * at for at in hours)),
    )
    found = search(reader, Filter(selector=parse_selector(selector), search="odd"), span)
    return sorted((match.about.name, match.words[:6]) for match in found if type(match) is ReasonMatch)


@pytest.mark.parametrize("restarts", [False, True])
def test_a_pod_that_was_adopted_in_a_gap_is_its_new_workloads_from_then_on(stage, restarts):
    workloads = [deployment(name, 3) for name in NAMES]
    lose_all(watch_replicas(stage, workloads, [replica("web", "a", "n1", "OddOne")]).at(HOUR))
    if restarts:
        stage.stop().restart()
    watch_replicas(stage.at(2 * HOUR), workloads, [replica("api", "a", "n1")])
    stage.at(3 * HOUR).change(replica("api", "a", "n1", "OddTwo"), scope=POD_SCOPE).at(4 * HOUR).apply()

    now = stage.timeline(dataset=PODS).state_at(stage.clock())
    assert [row.workload.name for row in now if row.node] == ["api"]
    assert reasons_found(stage) == [("api", "OddTwo"), ("web", "OddOne")]


def test_a_selector_goes_by_the_labels_that_the_workload_had_with_the_reason(stage):
    watch_replicas(stage, [deployment("web", 3)], [replica("web", "a", "n1")])
    for version, failure in enumerate(("OddOne", "OddTwo", None), 1):
        labels = f'{{"version":"{version}"}}'
        stage.at(2 * version * HOUR).change(replica("web", "a", "n1"), scope=POD_SCOPE)
        stage.change(deployment("web", 3, labels=labels), scope=DEPLOYMENTS)
        stage.at((2 * version + 1) * HOUR).change(replica("web", "a", "n1", failure), scope=POD_SCOPE)

    found = [reasons_found(stage, selector=f"version={version}") for version in (1, 2, 3)]

    assert found == [[("web", "OddOne")], [("web", "OddTwo")], []]


def test_nothing_is_found_in_time_that_has_been_pruned(stage):
    watch_replicas(stage, [deployment("web", 3)], [replica("web", "a", "n1", "OddOne")]).at(3 * DAY).apply()

    Pruner(stage.store, Settings(retention="1d"), threading.Event(), stage.clock).run_once()

    assert (reasons_found(stage, (5, 6)), reasons_found(stage, (5, 60))) == ([], [("web", "OddOne")])
