"""What a team sees of mutes, and what its own do to others."""

import re
from dataclasses import replace
from datetime import UTC
from functools import partial

import pytest

from kubelapse.answers.actions import MuteAction
from kubelapse.base.errors import NoAccessError
from kubelapse.base.times import HOUR, MINUTE, wall_clock
from kubelapse.config.routes import Route
from kubelapse.dashboard import content
from kubelapse.history.incidents.incident_history import open_incidents
from kubelapse.history.page_url import PageUrl
from kubelapse.model.access import FULL_ACCESS, access_to
from kubelapse.model.datasets.incident import Acknowledgement, Pattern
from kubelapse.model.rows import Filter
from kubelapse.notifications.audience import Audience
from kubelapse.store.acknowledgements import add_acknowledgement
from kubelapse.store.mutes import add_mute
from kubelapse.store.reader import Reader
from tests.deploying.notifying import fail_pods, notify
from tests.deploying.teams import NAMESPACES, lose_blue, route_all, three_teams
from tests.teams.staging import act, incidents, recent, stick_a_drain, team
from tests.teams.test_access_settings import clusters, namespace  # noqa: F401
from tests.world import DEPLOYMENTS, deployment, run_to


def reasons(store, access):
    return [mute.reason for mute in Reader(store, access).actions.mutes]


@pytest.mark.usefixtures("clusters")
def test_a_namespace_of_the_same_name_in_another_cluster_is_not_the_teams(store):
    pay, shop = (team(store, namespace_selector=f"team={name}") for name in ("pay", "shop"))
    mixed = team(store, {"clusters": "staging"}, {"namespaces": "shop"})

    act(store, pay, MuteAction(cluster=["prod"], length="1h", reason="pay's"))
    act(store, FULL_ACCESS, MuteAction(namespace=["pay"], length="1h", reason="of both"))

    assert [reasons(store, access) for access in (pay, shop, mixed)] == [["pay's", ""], [""], [""]]


@pytest.mark.usefixtures("clusters")
def test_a_team_that_has_a_whole_cluster_reads_its_own_reasons(store):
    prod = team(store, clusters="prod")

    act(store, prod, MuteAction(type=["replicas_short"], length="1h", reason="ours"))

    assert (reasons(store, prod), reasons(store, team(store, clusters="staging"))) == (["ours"], [])


@pytest.mark.usefixtures("clusters")
def test_a_team_reads_its_own_reasons_though_one_of_its_namespaces_does_not_exist(store):
    pay = team(store, namespaces=["pay", "pay-dev"])

    act(store, pay, MuteAction(type=["replicas_short"], length="1h", reason="ours"))

    assert reasons(store, pay) == ["ours"]


def test_a_team_sees_and_can_lift_a_mute_that_its_namespaces_last_owner_has_left(store):
    stage = recent(store).watch(namespace("ns", "shop"), scope=NAMESPACES).watch(scope=DEPLOYMENTS)
    for length, workloads in ((2 * HOUR, ()), (MINUTE, ()), (2 * HOUR, ("ns/cart",))):
        pattern = Pattern(("prod",), namespaces=("ns",), workloads=workloads)
        add_mute(store, stage.clock(), stage.clock() + length, "", pattern, "the shop's", author="bob")
    stage.at(2 * MINUTE).delete("uid-ns", NAMESPACES).at(4 * MINUTE)
    stage.change(namespace("ns", "pay", stage.clock(), "second"), scope=NAMESPACES)
    run_to(stage.change(deployment("api", 0), scope=DEPLOYMENTS), 20)
    pay = team(store, namespace_selector="team=pay")

    assert [(mute.id, mute.reason) for mute in Reader(store, pay).actions.mutes] == [(1, "")]
    assert incidents(store, pay)[0].values.muted
    act(store, pay, MuteAction(lift=1))
    assert not incidents(store)[0].values.muted


def test_a_server_with_namespaces_mutes_nodes_if_the_store_has_no_others(store):
    stick_a_drain(recent(store))
    mute = MuteAction(incident=incidents(store)[0].id, length="1h")

    with pytest.raises(NoAccessError):
        act(store, access_to(["pay"]), mute)
    act(store, access_to(["pay", "shop"]), mute)

    assert incidents(store)[0].values.muted


@pytest.mark.parametrize("terms", [{"type": ["stuck_drain"]}, {"node": ["leaving"]}, {"workload": ["logs"]}])
def test_a_drain_that_hits_only_one_teams_daemonset_is_not_muted_for_the_platform(store, terms):
    stick_a_drain(recent(store), ["logs"])
    logs, reader = team(store, namespaces="logs"), partial(Reader, store, FULL_ACCESS)

    act(store, logs, MuteAction(**terms, length="1h"))

    assert [incidents(store, access)[0].values.muted for access in (logs, FULL_ACCESS)] == [True, False]
    assert open_incidents(reader(), Filter(namespaces=("logs",)), wall_clock())[0].values.muted
    for scope in ({"namespaces": "logs"}, {}):
        route = Route.model_validate({"name": "route", "url": "json://127.0.0.1:1"} | scope)
        [heard] = Audience(reader(), route).open_at(wall_clock())
        assert heard.values.muted == bool(scope)
        alerts = Audience(reader(), route).by_namespace(incidents(store)[0], wall_clock())
        expected = {"logs": True} if scope else {"logs": True, "": False}
        assert {name: own.values.muted for name, own in alerts.items()} == expected


def test_a_team_with_a_daemonset_mutes_a_drain_for_itself_alone(store):
    stick_a_drain(recent(store), ["logs", "system"])
    logs = team(store, namespaces="logs")

    act(store, logs, MuteAction(incident=incidents(store)[0].id, length="1h"))

    accesses = logs, team(store, namespaces="system"), FULL_ACCESS
    assert [incidents(store, access)[0].values.muted for access in accesses] == [True, False, False]
    for name in ("logs", "system"):
        route = Route.model_validate({"name": name, "url": "json://127.0.0.1:1", "namespaces": name})
        [heard] = Audience(Reader(store, FULL_ACCESS), route).open_at(wall_clock())
        assert heard.values.muted == (name == "logs")


def test_a_muted_gap_is_muted_for_the_teams_in_its_cluster(store, clusters):  # noqa: F811
    clusters["prod"].stop()
    [gap] = (one for one in incidents(store) if one.values.type == "collection_down")

    act(store, FULL_ACCESS, MuteAction(incident=gap.id, length="1h", reason="moving"))

    for access in (team(store, clusters="prod"), team(store, namespaces="pay")):
        assert [one.id for one in incidents(store, access) if one.values.muted] == [gap.id]
    assert reasons(store, team(store, clusters="staging")) == []


def test_one_teams_mute_is_no_news_to_the_others(stage, hook):
    routes = {"pay": {"namespaces": "pay"}, "logs": {"namespaces": "logging"}, "all": {}}
    before = route_all(run_to(lose_blue(three_teams(stage)), 11), hook, routes)
    [number] = (one.id for one in incidents(stage.store))

    now = run_to(stage, 12).clock()
    add_mute(stage.store, now, now + HOUR, number, Pattern(("prod",), namespaces=("pay",)), "")

    assert route_all(run_to(stage, 13), hook, routes) == before


def test_a_note_does_not_hide_that_an_incident_has_outgrown_its_mute(stage, hook):
    notify(run_to(fail_pods(stage, 1), 11), hook)
    [number], now = (one.id for one in incidents(stage.store)), run_to(stage, 12).clock()
    add_mute(stage.store, now, now + HOUR, number, Pattern(), "")
    add_acknowledgement(stage.store, number, Acknowledgement(now + 1, "ada", "", ("ns",)))
    notify(run_to(stage, 13), hook)

    told = notify(run_to(fail_pods(stage, 2), 25), hook)

    assert [title.partition(":")[0] for title in told] == ["Warning", "Acknowledged", "Warning, spreading"]


@pytest.mark.parametrize("agents", [[], ["pay"]])
def test_a_team_is_offered_to_mute_only_what_it_may(store, agents):
    stick_a_drain(recent(store), agents)

    def is_offered(access, mutable):
        view = content.new_view(Reader(store, access), PageUrl(""), UTC)
        page = content.body(replace(view, mutable=mutable))
        assert "cannot drain" in page
        return ">Mute<" in page

    pay = team(store, namespaces="pay")
    assert is_offered(pay, pay) == is_offered(FULL_ACCESS, pay) == bool(agents)
    assert is_offered(FULL_ACCESS, FULL_ACCESS)


def test_a_team_is_offered_to_lift_only_the_mutes_that_it_may(store):
    stick_a_drain(stage := recent(store), ["pay"])
    now = stage.clock()
    own, _ = (
        add_mute(store, now, now + 9 * HOUR, "", Pattern(("prod",), namespaces=names), "")
        for names in (("pay",), ("*",))
    )

    def offered(mutable):
        view = content.new_view(Reader(store, FULL_ACCESS), PageUrl("incidents"), UTC)
        return set(map(int, re.findall(r"unmute=(\d+)", content.body(replace(view, mutable=mutable)))))

    assert (offered(team(store, namespaces="pay")), offered(None), len(offered(FULL_ACCESS))) == (
        {own},
        set(),
        2,
    )
