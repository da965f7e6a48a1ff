import pytest

from kubelapse.base.intervals import Interval
from kubelapse.base.labels import parse_selector
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.pipeline.observations import Changed, Deleted, Listed, WatchStarted
from kubelapse.model.records import Scope
from kubelapse.model.rows import Filter
from kubelapse.store import lease as leases
from kubelapse.store import reader
from kubelapse.store.lease import LeaseLostError
from tests.stage import SCOPE, START, Stage, daemonset

pytestmark = pytest.mark.every_store


@pytest.fixture
def gap(stage):
    """`a` dips, is not observed from 2000 to 5000, and comes back with another value."""
    stage.watch(daemonset("a")).at(1000).change(daemonset("a", 2)).at(2000).lose_watch()
    return stage.at(5000).watch(daemonset("a", 1)).at(9000).apply()


def test_only_changes_are_written(stage):
    stage.poll(daemonset("a")).at(30_000).poll(daemonset("a")).at(60_000).poll(daemonset("a", 2))
    assert stage.story() == [(0, "added", "a", 3), (60_000, "changed", "a", 2)]


def test_an_objects_rows_never_share_a_time_within_one_commit(stage):
    now, twice = stage.clock(), [daemonset("a", 0), daemonset("a", 1)]
    stage.apply(
        Listed(now, SCOPE, twice, 1000),
        WatchStarted(now, SCOPE),
        Changed(now, SCOPE, daemonset("a", 2)),
        Listed(now, SCOPE, [daemonset("a", 3)], 1000),
        Deleted(now, SCOPE, "uid-a"),
    )
    assert stage.at(10).apply().story() == [
        (0, "added", "a", 1),
        (1, "changed", "a", 2),
        (2, "changed", "a", 3),
        (3, "deleted", "a", None),
    ]


def test_the_lists_of_many_namespaces_in_one_commit_all_end_their_gap_at_once(stage):
    names = [f"team-{number}" for number in range(10)]
    for moment, ready in ((0, 3), (5000, 1)):
        lists = (
            Listed(
                START + moment, Scope(SCOPE.resource, name), [daemonset(name, ready, namespace=name)], 1000
            )
            for name in names
        )
        stage.at(moment).apply(*lists)

    assert sorted(stage.at(5500).apply().story(5000, 5001)) == [(5000, "resumed", name, 1) for name in names]


def test_a_poll_counts_as_observed_for_a_limited_time(stage):
    stage.poll(daemonset("a"), valid_for=1000).at(5000).poll(daemonset("a"))
    assert stage.story() == [(0, "added", "a", 3), (1000, "unobserved", "a", None), (5000, "resumed", "a", 3)]


def test_a_range_opens_with_the_state_in_force_and_excludes_its_end(gap):
    assert gap.story(500, 2000) == [(500, "baseline", "a", 3), (1000, "changed", "a", 2)]
    assert gap.story(1000, 2001) == [(1000, "changed", "a", 2), (2000, "unobserved", "a", None)]


def test_a_baseline_inside_a_gap_has_no_values(gap):
    assert gap.story(3000) == [(3000, "baseline", "a", None), (5000, "resumed", "a", 1)]
    assert gap.timeline().unobserved(START - 10, START + 9000) == [
        Interval(START - 10, START),
        Interval(START + 2000, START + 5000),
    ]


def test_samples_are_aligned_and_never_carry_a_value_through_a_gap(gap):
    assert gap.story(1, 7000, step=2000) == [
        (2000, "unobserved", "a", None),
        (4000, "unobserved", "a", None),
        (6000, "sample", "a", 1),
    ]


def test_changes_in_one_millisecond_all_stay_in_order(stage):
    stage.watch(daemonset("a")).at(10).change(*(daemonset("a", ready) for ready in (2, 1, 2)))
    assert stage.story(10) == [(10, "changed", "a", 2), (11, "changed", "a", 1), (12, "changed", "a", 2)]


def test_nothing_is_written_before_the_seal_when_the_clock_steps_back(stage):
    stage.watch(daemonset("a")).at(5000).apply().stop()
    sealed = stage.story()

    stage.at(1000).restart().watch(daemonset("a", 1))

    assert stage.story()[: len(sealed)] == sealed
    assert stage.story()[-1][0] > 5000
    assert stage.story()[-1][1:] == ("resumed", "a", 1)


def test_a_recorder_that_lost_its_lease_cannot_write(stage):
    old = stage.watch(daemonset("a")).pipeline
    stage.at(10).restart()
    stage.pipeline = old

    with pytest.raises(LeaseLostError):
        stage.change(daemonset("a", 0))
    assert 0 not in [ready for *_, ready in stage.story()]


def test_a_busy_recorder_keeps_its_lease_but_one_that_slept_does_not(stage):
    lease = leases.acquire(stage.store, "busy", None, stage.clock())

    def is_held_at(offset):
        leases.prolong(stage.store, lease, stage.at(offset).clock)
        return reader.Reader(stage.store, FULL_ACCESS, stage.clock).clusters["busy"].is_recording

    assert [is_held_at(offset) for offset in (8000, 16_000, 24_000, 60_000)] == [True, True, True, False]


def test_a_gap_in_one_namespace_leaves_the_others_observed(stage):
    first, two = (SCOPE._replace(namespace=name) for name in ("one", "two"))
    stage.watch(daemonset("a", namespace="one"), scope=first).watch(
        daemonset("b", namespace="two"), scope=two
    )
    stage.at(1000).lose_watch(first)
    assert stage.story(500) == [
        (500, "baseline", "a", 3),
        (500, "baseline", "b", 3),
        (1000, "unobserved", "a", None),
    ]


def test_filters(stage):
    stage.watch(daemonset("a", labels={"team": "x"}), daemonset("b", namespace="other"))
    Stage(stage.store, stage.clock, "test").watch(daemonset("c"))
    stage.at(10).delete("uid-a")

    def names(**only):
        return [(event, name) for _, event, name, _ in stage.story(only=Filter(**only))]

    assert names(selector=parse_selector("team in (x,y)")) == [("added", "a"), ("deleted", "a")]
    assert names(namespaces=("other",)) == [("added", "b")]
    assert names(clusters=("test",)) == [("added", "c")]


def test_a_reader_sees_one_snapshot_across_pages_while_the_writer_goes_on(stage, monkeypatch):
    monkeypatch.setattr(reader, "_PAGE", 3)
    names = [f"ds-{number:02}" for number in range(10)]
    stage.watch(*map(daemonset, names)).at(10).change(*(daemonset(name, 1) for name in names))
    rows = stage.timeline().rows(START + 5, None)
    first = next(rows)

    stage.at(11).change(*(daemonset(name, 0) for name in names))

    seen = [(row.workload.name, row.values.numberReady) for row in (first, *rows)]
    assert seen == [(name, ready) for ready in (3, 1) for name in names]
