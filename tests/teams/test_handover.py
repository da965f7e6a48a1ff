import getpass

from msgspec.structs import replace

from kubelapse.base.times import MINUTE, wall_clock
from tests.deploying.notifying import break_web, notify
from tests.stage import Clock, Stage
from tests.teams.conftest import ask
from tests.world import deployment, node, replica, run_to, watch_replicas


def test_others_see_who_has_it_its_routes_are_told_once_and_it_is_not_muted(store, product, hook):
    stage = break_web(Stage(store, Clock(wall_clock() - 20 * MINUTE)))
    stage.clock, me = wall_clock, getpass.getuser()
    notify(stage, hook)
    [number] = (found["id"] for found in product.json("incidents"))

    product.run("ack", number)
    product.run("ack", number, "--note", "=rolled back [x](y)")

    told = [notify(stage, hook) for _ in range(3)][-1]
    assert [title.partition(":")[0] for title in told] == ["Critical", "Acknowledged", "Acknowledged"]
    assert "rolled back" in hook.received[-1][2]
    [found] = product.json("incidents")
    assert (found["acknowledgedBy"], found["muted"]) == (me, False)
    assert [(note["author"], note["text"]) for note in found["notes"]] == [(me, "=rolled back [x](y)")]
    product.run("status", "--check", status=3)
    assert f"{me} noted: =rolled back" in product.run("timeline", "ns/web").stdout
    assert (
        f"{me}: =rolled back \\[x" in product.run("timeline", "--incident", number, "-o", "markdown").stdout
    )
    assert product.json("status", "--at", "5m")["incidents"][0]["acknowledgedBy"] is None
    assert "There is no incident" in product.run("ack", "inothing", status=1).stderr
    assert "Shorten it" in product.run("ack", number, "--note", "x" * 3000, status=2).stderr


def test_in_a_shared_incident_a_teams_notes_stay_its_own(store, product, hook, as_team):
    stage, teams = Stage(store, Clock(wall_clock() - 20 * MINUTE)), ("pay", "shop")
    pods = [replace(replica(name, f"{name}-1", "dead"), namespace=name) for name in teams]
    watch_replicas(
        stage, [deployment(name, 0, 1, name) for name in teams], pods, nodes=[node("dead", ready=False)]
    )
    run_to(stage, 12).clock = wall_clock
    product.configure(
        access=[{"name": name, "token": f"the-token-of-{name}", "namespaces": name} for name in teams]
    )
    server, [number] = product.serve("--no-collect"), (found["id"] for found in product.json("incidents"))
    for name in teams:
        notify(stage, hook, name, namespaces=name)

    as_team(server, "ack", number, "--note", "the ledger is safe")

    notes = {name: ask(server, "/api/v1/incidents", f"the-token-of-{name}").json()[0] for name in teams}
    assert (notes["pay"]["acknowledgedBy"], notes["pay"]["notes"][0]["text"]) == ("pay", "the ledger is safe")
    assert (notes["shop"]["acknowledgedBy"], notes["shop"]["notes"]) == (None, [])
    assert [len(notify(stage, hook, name, namespaces=name)) for name in teams] == [2, 1]
    assert product.json("incidents")[0]["notes"]
