"""History that one watch recorded for all the namespaces that patterns match."""

import pytest

from kubelapse.base.intervals import Interval
from kubelapse.base.times import HOUR
from kubelapse.history.collecting import conditions_in
from kubelapse.history.figures.tallier import totals_of
from kubelapse.history.rows.observed import Observed
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.model.access import FULL_ACCESS, Access, Share
from kubelapse.model.conditions import CollectorCondition, ConditionState, outside
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.pipeline.observations import Reported
from kubelapse.model.records import matching
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader
from tests.stage import SCOPE, daemonset

MATCHES = SCOPE._replace(namespace=matching(["preview-*", "qa-?"]))
INSIDE = daemonset("web", namespace="preview-1"), daemonset("api", namespace="qa-1")
TEAM = Access(("prod",), ("*",), (Share("prod", ("preview-1",)),), is_team=True)


@pytest.fixture
def recorded(stage):
    """All is watched for an hour, and then the matches for three, of which the second is a gap."""
    stage.watch(*INSIDE, daemonset("db", namespace="shop")).at(HOUR).watch(*INSIDE, scope=MATCHES)
    return (
        stage.at(2 * HOUR).lose_watch(MATCHES).at(3 * HOUR).watch(*INSIDE, scope=MATCHES).at(4 * HOUR).apply()
    )


@pytest.mark.every_store
def test_a_gap_is_only_of_the_namespaces_that_were_being_observed(recorded):
    def story(name):
        return [(round(time / HOUR), event) for time, event, about, _ in recorded.story() if about == name]

    assert story("db") == [(0, "added"), (1, "unobserved")]
    assert story("web")[-2:] == story("api")[-2:] == [(2, "unobserved"), (3, "resumed")]


@pytest.mark.parametrize(
    ("access", "namespace", "hours"),
    [
        *((FULL_ACCESS, name, 3) for name in ("preview-1", "preview-2", "qa-*", "*-1")),
        *((FULL_ACCESS, name, 1) for name in ("shop", "sh*", "qa-10")),
        (TEAM, "preview-1", 3),
    ],
)
def test_observed_time_goes_by_the_patterns(recorded, access, namespace, hours):
    reader, span = Reader(recorded.store, access, recorded.clock), Interval(recorded.start, recorded.clock())

    observed = Observed(reader, [DAEMONSETS], Filter(namespaces=(namespace,)), span)

    assert observed.share == pytest.approx(hours / 4, abs=0.001)


def test_states_and_totals_go_by_the_patterns(recorded):
    reader, span = (
        Reader(recorded.store, FULL_ACCESS, recorded.clock),
        Interval(recorded.start, recorded.clock()),
    )
    rows = RowHistory(reader, DAEMONSETS).state_at(reader.now - 1)

    assert {row.workload.name: bool(row.values) for row in rows} == {"web": True, "api": True, "db": False}
    for namespace, name, hours in (("preview-1", "web", 3), ("shop", "db", 1)):
        totals = totals_of(reader, Workload("prod", namespace, "apps", "DaemonSet", name), span)
        assert (round(totals.observed / HOUR, 2), round(totals.unknown / HOUR, 2)) == (hours, 4 - hours)


def test_a_team_is_not_told_the_patterns(recorded):
    reader = Reader(recorded.store, TEAM, recorded.clock)
    [source] = reader.sources_of(DAEMONSETS)

    assert reader.observed(source, 0, reader.now).keys() == {"", "preview-1"}


@pytest.mark.parametrize(
    ("own", "permitted", "told"),
    [
        ("preview-1", (), ["daemonsets.apps in preview-1"]),
        ("preview-1", ("preview-1", "qa-1"), []),
        ("shop", (), []),
    ],
)
def test_a_refusal_reaches_only_the_teams_that_it_hits_and_in_their_own_names(recorded, own, permitted, told):
    refusal = CollectorCondition(
        MATCHES, ConditionState.NOT_PERMITTED, outside(str(MATCHES), permitted), (), permitted
    )
    recorded.apply(Reported(recorded.clock(), refusal))
    team = TEAM._replace(shares=(Share("prod", (own,)),))

    conditions = Reader(recorded.store, team, recorded.clock).conditions

    assert [one.message for one in conditions] == [str(one.subject) for one in conditions] == told
    whole = Reader(recorded.store, FULL_ACCESS, recorded.clock)
    assert len(conditions_in(whole, Filter(namespaces=(own,)))) == (own != "shop")
