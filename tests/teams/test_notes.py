"""Who reads a note."""

from kubelapse.answers.actions import AckAction
from kubelapse.base.times import MINUTE, wall_clock
from kubelapse.config.routes import Route
from kubelapse.model.access import FULL_ACCESS, access_to
from kubelapse.notifications.audience import Audience
from kubelapse.store.reader import Reader
from tests.deploying.teams import NAMESPACES, lose_blue, three_teams
from tests.teams.staging import act, incidents, notes, recent, stick_a_drain, team
from tests.teams.test_access_settings import namespace
from tests.world import DEPLOYMENTS, POD_SCOPE, deployment, run_to


def test_the_platforms_note_about_nodes_is_not_a_teams(store):
    stick_a_drain(recent(store))

    act(store, FULL_ACCESS, AckAction(incident=incidents(store)[0].id, note="pay/api holds it"))

    assert notes(store, team(store, namespaces="shop")) == [("ada", "")]
    for access in (FULL_ACCESS, team(store, clusters="prod"), access_to(["pay", "shop"])):
        assert notes(store, access) == [("ada", "pay/api holds it")]


def test_a_team_reads_its_own_note_though_it_has_a_namespace_that_is_newer_than_the_incident(store):
    stage = recent(store).watch(namespace("pay", "pay"), scope=NAMESPACES)
    clock = stage.clock
    stick_a_drain(stage).clock = clock
    run_to(stage.change(namespace("preview", "pay", clock()), scope=NAMESPACES), 41)
    pay = team(store, namespace_selector="team=pay")

    act(store, pay, AckAction(incident=incidents(store)[0].id, note="ours"))

    assert notes(store, pay) == [("ada", "ours")]


def test_a_note_stays_its_teams_after_that_team_has_recovered(store):
    stage = run_to(lose_blue(three_teams(recent(store))), 11)
    for place, name in (("logging", "store"), ("misc", "tool")):
        stage.change(deployment(name, 1, 1, place), scope=DEPLOYMENTS).delete(f"uid-{name}-0", POD_SCOPE)
    [number] = (one.id for one in incidents(store))
    act(store, team(store, namespaces="logging"), AckAction(incident=number, note="the logs are safe"))
    run_to(stage, 30)
    reader = Reader(store, FULL_ACCESS, lambda: wall_clock() + MINUTE)
    [whole] = incidents(store)
    assert whole.values.namespaces == '["pay"]'

    def audience(**route):
        return Audience(reader, Route.model_validate({"name": "r", "url": "json://127.0.0.1:1"} | route))

    assert audience().part_of(whole, reader.now).values.acknowledgements
    assert audience(namespaces=["pay", "logging"]).part_of(whole, reader.now).values.acknowledgements
    assert not audience(namespaces="pay").part_of(whole, reader.now).values.acknowledgements
    assert not audience().by_namespace(whole, reader.now)["pay"].values.acknowledgements
