"""Nothing that is a team's own is hidden from it."""

import pytest

from kubelapse.answers.questions import ReadinessQuestion, StatusQuestion
from kubelapse.answers.reply import printout_of
from kubelapse.answers.request import Request
from kubelapse.base.errors import UsageError
from kubelapse.base.times import MINUTE
from kubelapse.history.figures.targets import Targets
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.model.datasets.pod import PODS
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.datasets.team_settings import ANNOTATIONS
from kubelapse.store import retention
from kubelapse.store.reader import Reader
from tests.annotating.teams import given
from tests.deploying.teams import NAMESPACES, three_teams
from tests.teams.staging import incidents, recent, stick_a_drain, team
from tests.teams.test_access_settings import namespace
from tests.world import DEPLOYMENTS, POD_SCOPE, deployment, run_to


def test_a_team_sees_the_drain_that_it_holds_up_though_others_daemonsets_have_joined_it(store):
    stick_a_drain(recent(store), ["logs"])

    [own] = incidents(store, team(store, namespaces="pay"))

    assert "pay/api-0" in own.values.cause
    assert "logs" not in str(own.values) and "other workload" not in own.values.cause
    assert incidents(store, team(store, namespaces="shop")) == []


def test_a_new_namespace_is_seen_though_the_clusters_clock_is_ahead(store):
    stage = recent(store).watch(scope=NAMESPACES).watch(scope=DEPLOYMENTS).at(5 * MINUTE)
    stage.change(namespace("ns", "pay", stage.clock() + 3 * MINUTE), scope=NAMESPACES)
    run_to(stage.change(deployment("api", 3), scope=DEPLOYMENTS), 6)

    reader = Reader(store, team(store, namespace_selector="team=pay"))

    assert [workload.name for workload in RowHistory(reader, SCALES).workloads(0)] == ["api"]


def test_a_node_stays_after_pruning_if_a_pod_has_left_it_since(store):
    stage = run_to(three_teams(recent(store)), 10)
    run_to(stage.delete("uid-api-0", POD_SCOPE), 11)

    list(retention.prune(store, PODS.name, stage.start + 5 * MINUTE))

    assert team(store, namespaces="pay").shares[0].nodes == ("blue",)


@pytest.mark.parametrize("in_a_gap", [False, True])
def test_a_namespace_that_is_made_again_has_its_new_teams_annotations_alone(store, in_a_gap):
    def make(owner, hold):
        made = namespace("ns", owner, stage.clock() - (5 * MINUTE if in_a_gap else 0), owner)
        web = deployment("web", 3)
        stage.watch(given(made, hold=hold), scope=NAMESPACES)
        stage.watch(given(type(web)(owner, "ns", "web", web.values), hold=hold), scope=DEPLOYMENTS)

    stage = recent(store)
    make("shop", "7m")
    run_to(stage, 2)
    if in_a_gap:
        stage.stop().at(12 * MINUTE).restart()
    else:
        run_to(stage.delete("shop", DEPLOYMENTS).at(3 * MINUTE).delete("shop", NAMESPACES), 4)
    make("pay", "3m")
    run_to(stage, 15)

    reader = Reader(store, team(store, namespace_selector="team=pay"))
    holds = [row.values.hold for row in RowHistory(reader, ANNOTATIONS).rows(None, None) if row.values]
    assert holds == ["3m", "3m"]


def test_the_last_teams_workloads_that_went_in_a_gap_are_not_the_new_teams(store):
    stage = recent(store).watch(namespace("ns", "shop"), scope=NAMESPACES)
    run_to(stage.watch(*(deployment(f"cart-{number}", 3) for number in range(5)), scope=DEPLOYMENTS), 5)
    stage.stop().at(15 * MINUTE).restart()
    stage.watch(namespace("ns", "pay", stage.clock() - 5 * MINUTE, "second"), scope=NAMESPACES)
    run_to(stage.watch(deployment("api", 3), scope=DEPLOYMENTS), 25)

    assert [one.values.type for one in incidents(store)] == ["workloads_gone"]
    assert incidents(store, team(store, namespace_selector="team=pay")) == []


def test_a_pipeline_waits_for_a_namespace_that_is_not_yet_on_record(store):
    run_to(three_teams(recent(store)), 1)
    reader = Reader(store, team(store, namespaces="pay*"))

    def answer(question):
        return printout_of(Request(reader, question, None, Targets()), question).json

    for name in ("pay-new", "logging"):
        [verdict] = answer(ReadinessQuestion(namespaces=[name], names=[f"{name}/store"]))["verdicts"]
        assert not (verdict["ready"] or verdict["failed"])
    with pytest.raises(UsageError, match="not shown here"):
        answer(StatusQuestion(namespaces=["logging"]))
