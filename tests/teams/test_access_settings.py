"""Who gets in, what they may do, and how that is taken away again."""

import pytest
import urllib3
from playwright.sync_api import expect

from kubelapse.base.json_text import to_json
from kubelapse.base.times import MINUTE, wall_clock
from kubelapse.collectors.namespaces import NAMESPACE_RESOURCE
from kubelapse.history.served import Credential, digest_of
from kubelapse.model.datasets.namespace import NamespaceValues
from kubelapse.model.records import Record, Scope
from tests.deploying.test_access import admitted, bearer, guess, status
from tests.stage import Clock, Stage
from tests.teams.conftest import PASSWORD, TOKEN, ask
from tests.waiting import wait_for
from tests.world import DEPLOYMENTS, deployment, run_to

NAMESPACES = Scope(NAMESPACE_RESOURCE)
PAY = {"name": "pay", "token": TOKEN, "groups": ["team-pay"], "namespace_selector": "team=pay"}
PROXY = {"trusted_header": "X-User", "trusted_groups_header": "X-Groups", "trusted_proxies": "127.0.0.1"}


def namespace(name, team, created=None, uid=None):
    return Record(uid or f"uid-{name}", "", name, NamespaceValues(to_json({"team": team}), created))


@pytest.fixture
def clusters(store):
    """In prod, `pay` and `shop` are those teams' namespaces. In staging it is the other way round."""
    stages = {name: Stage(store, Clock(wall_clock() - 30 * MINUTE), name) for name in ("prod", "staging")}
    for cluster, teams in {"prod": ("pay", "shop"), "staging": ("shop", "pay")}.items():
        stage = stages[cluster]
        stage.watch(*map(namespace, ("pay", "shop"), teams), scope=NAMESPACES)
        stage.watch(
            *(deployment(f"{name}-web", 0, namespace=name) for name in ("pay", "shop")), scope=DEPLOYMENTS
        )
        run_to(stage, 12)
    return stages


def serve(product, *access, **settings):
    product.configure(password=PASSWORD, access=list(access), **PROXY, **settings)
    return product.serve("--no-collect")


def seen(server, secret=TOKEN, **options):
    found = ask(server, "/api/v1/status", secret, **options).json()["workloads"]
    return sorted(f"{one['cluster']} {one['name']}" for one in found)


@pytest.mark.every_store
def test_entries_add_up_and_each_cluster_goes_by_its_own_labels(clusters, product):
    server = serve(product, PAY, {"name": "shop", "groups": "sales", "clusters": "prod", "namespaces": "sh*"})

    assert seen(server) == ["prod pay-web", "staging shop-web"]
    assert seen(server, headers={"X-User": "ada", "X-Groups": "sales"}) == ["prod shop-web"]
    assert len(seen(server, headers={"X-User": "ada", "X-Groups": "sales, team-pay"})) == 3
    assert len(seen(server, PASSWORD)) == 4
    assert len(ask(server, "/api/v1/incidents").json()) == 2


def test_whoever_matches_no_entry_sees_nothing_and_is_told_why(clusters, product):
    server = serve(product, PAY)
    stranger = {"X-User": "bob", "X-Groups": "interns"}

    said = ask(server, "/", headers=stranger).data.decode()

    assert "signed in as bob, in the groups interns, and no entry" in said
    assert not admitted(server, stranger) and not admitted(server)
    assert not admitted(server, {"X-User": "ada", "X-Groups": "team-pay"}, source="127.0.0.2")
    forged = {"Kubelapse-Credential": Credential("ada", secret=digest_of(PASSWORD)).as_header.decode()}
    assert len(seen(server, headers=forged)) == 2


def test_access_follows_a_namespaces_labels_but_not_one_that_is_made_again(clusters, product):
    server, prod = serve(product, PAY | {"clusters": "prod"}), clusters["prod"]

    prod.at(13 * MINUTE).change(namespace("pay", "shop"), namespace("shop", "pay"), scope=NAMESPACES).at(
        14 * MINUTE
    ).apply()
    wait_for(lambda: seen(server) == ["prod shop-web"])

    prod.delete("uid-pay-web", DEPLOYMENTS).at(15 * MINUTE).delete("uid-pay", NAMESPACES)
    prod.at(16 * MINUTE).change(namespace("pay", "pay", prod.clock(), "second"), scope=NAMESPACES)
    prod.change(deployment("new-web", 3, namespace="pay"), scope=DEPLOYMENTS).at(20 * MINUTE).apply()
    wait_for(lambda: seen(server) == ["prod new-web", "prod shop-web"])

    for path in (
        "export/scales",
        "export/incidents",
        "export/namespaces",
        "timeline?since=1h",
        "incidents?since=1h",
    ):
        theirs = "uid-pay," if "namespaces" in path else "pay-web"
        assert theirs not in ask(server, f"/api/v1/{path}").data.decode(), path
        assert theirs in ask(server, f"/api/v1/{path}", PASSWORD).data.decode(), path


@pytest.mark.parametrize("credential", ["token", "group"])
def test_what_is_withdrawn_stops_working_in_an_open_page_too(clusters, product, visit, credential):
    server = serve(product, PAY)
    headers = {"X-User": "ada", "X-Groups": "team-pay"} if credential == "group" else bearer(TOKEN)
    options = (
        {"extra_http_headers": headers}
        if credential == "group"
        else {"http_credentials": {"username": "", "password": TOKEN}}
    )
    page = visit(f"{server.url}/scale", **options)
    expect(page.get_by_role("link", name="pay-web")).to_be_visible()

    # With the whole setting gone, a restart would let in everyone behind the proxy.
    product.configure(password=PASSWORD, **PROXY)

    expect(page.get_by_text("Ask whoever runs kubelapse")).to_be_visible()
    expect(page.get_by_text("pay-web")).to_have_count(0)
    assert not admitted(server, headers)
    assert admitted(server, bearer(PASSWORD))


def test_a_team_mutes_only_its_own_and_only_if_it_may(clusters, product, as_team):
    server = serve(
        product, PAY | {"can": "mute"}, {"name": "ci", "token": "only-to-read", "namespaces": "pay"}
    )

    def muted():
        return sorted(
            f"{one['cluster']} {one['namespaces'][0]}" for one in product.json("incidents") if one["muted"]
        )

    assert (
        "can: [mute]"
        in as_team(server, "mute", "-n", "pay", "--for", "1h", secret="only-to-read", status=1).stderr
    )
    assert (
        "only your own"
        in as_team(server, "mute", "-n", "shop", "--cluster", "prod", "--for", "1h", status=1).stderr
    )
    theirs = next(one["id"] for one in product.json("incidents", "--cluster", "prod", "-n", "shop"))
    assert "No open incident" in as_team(server, "mute", theirs, "--for", "1h", status=1).stderr
    assert muted() == []

    as_team(server, "mute", "--type", "replicas_short", "--for", "1h", "--reason", "moving house")

    assert muted() == ["prod pay", "staging shop"]
    assert [(row["author"], row["reason"]) for row in product.export("mutes")] == [
        ("pay", "moving house")
    ] * 2
    product.run("mute", "--workload", "*", "--for", "1h")
    assert "more than your own" in as_team(server, "mute", "--lift", "3", status=1).stderr
    as_team(server, "mute", "--lift", "1")
    assert [line.split()[0] for line in as_team(server, "mute").stdout.splitlines()] == ["NUMBER", "2", "3"]
    assert ask(server, "/api/v1/mute", method="POST", body='{"lift": 2}').status == 400


def test_one_persons_wrong_passwords_lock_out_nobody_else_behind_the_same_proxy(product):
    long_token = "a-token-that-nobody-could-guess"
    product.configure(
        password=PASSWORD, trusted_proxies="127.0.0.2", access=[{"name": "ci", "token": long_token}]
    )
    server = product.serve("--no-collect")

    def basic(user, password):
        return urllib3.make_headers(basic_auth=f"{user}:{password}")

    assert guess(server, 11, source="127.0.0.2") == [401] * 11
    assert status(server, "/metrics", bearer(PASSWORD), "127.0.0.2") == 200
    assert guess(server, 40, lambda number: basic("bob", number))[-1] == 429
    assert admitted(server, basic("ada", PASSWORD))
    assert guess(server, 11)[-1] == 429
    assert admitted(server, bearer(long_token))


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"name": "pay"}, "It is for nobody"),
        (PAY | {"namespaces": []}, "'namespaces' is empty"),
        (PAY | {"can": "write"}, "'write' is not a right"),
        (PAY | {"token": "short"}, "at least 8"),
        (PAY | {"token": "${UNSET}"}, "${UNSET}, which is not set"),
        (PAY | {"token": PASSWORD}, "is the password"),
        (PAY, "trusted_groups_header"),
    ],
)
def test_an_entry_that_would_not_do_what_it_says_is_refused(product, entry, said):
    product.configure(password=PASSWORD, access=[entry])

    assert said in product.run("serve", "--no-collect", status=2).stderr
