import base64
import http.client

import pytest
from playwright.sync_api import expect

from tests.stage import daemonset

PASSWORD = "correct horse é"
GUARDED = ("/", "/daemonsets", "/download/daemonsets.csv", "/metrics", "/_stcore/metrics", "/_stcore/stream")
UPGRADE = {
    "Upgrade": "websocket",
    "Connection": "Upgrade",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "A" * 22 + "==",
}


def status(server, path, headers, source="127.0.0.1"):
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"), source_address=(source, 0))
    connection.request("GET", path, headers=headers | (UPGRADE if path.endswith("stream") else {}))
    found = connection.getresponse().status
    connection.close()
    return found


def admitted(server, headers=None, **options):
    """Whether everything answers, or nothing does."""
    answers = {path: status(server, path, headers or {}, **options) for path in GUARDED}
    assert set(answers.values()) in ({101, 200}, {401, 403}, {403}), answers
    return 200 in answers.values()


def test_on_loopback_only_a_foreign_host_or_origin_is_turned_away(product):
    server = product.serve("--no-collect")

    assert admitted(server, {"Origin": server.url})
    assert not admitted(server, {"Host": "rebound.example"})
    assert not admitted(server, {"Origin": "https://other.example"})
    assert not admitted(server, {"Origin": "null"})


def test_a_password_guards_everything_but_the_probes(stage, product, visit):
    stage.watch(daemonset("agent")).stop()
    product.env["KUBELAPSE_PASSWORD"] = PASSWORD + "\n"
    server = product.serve("--no-collect")

    def basic(password):
        return {"Authorization": "Basic " + base64.b64encode(f"anyone:{password}".encode()).decode()}

    assert admitted(server, basic(PASSWORD))
    assert admitted(server, {"Authorization": f"Bearer {PASSWORD}".encode()})
    for headers in ({}, basic("wrong"), basic(""), {"Authorization": "Basic !"}, {"Cookie": "kubelapse="}):
        assert not admitted(server, headers)
    assert not admitted(server, basic(PASSWORD) | {"Origin": "https://other.example"})
    assert [status(server, path, {}) for path in ("/healthz", "/readyz")] == [200, 200]
    page = visit(f"{server.url}/daemonsets", http_credentials={"username": "me", "password": PASSWORD})
    expect(page.get_by_role("link", name="agent")).to_be_visible()
    assert "horse" not in server.log


def test_an_identity_header_counts_only_from_the_trusted_proxy(product):
    product.configure(
        trusted_header="X-Forwarded-User",
        trusted_proxies="127.0.0.2",
        dashboard_url="https://kubelapse.example",
    )
    server = product.serve("--no-collect")
    signed_in = {"X-Forwarded-User": "ada", "Origin": "https://kubelapse.example"}

    assert admitted(server, signed_in | {"X-Forwarded-For": "192.0.2.1"}, source="127.0.0.2")
    assert not admitted(server, source="127.0.0.2")
    assert not admitted(server, signed_in | {"X-Forwarded-For": "127.0.0.2"})


@pytest.mark.parametrize(
    ("settings", "said"),
    [({"trusted_header": "X-User"}, "trusted_proxies"), ({"password": "abc"}, "at least 8")],
)
def test_a_guard_that_would_not_hold_is_refused(product, settings, said):
    product.configure(**settings)
    assert said in product.run("serve", "--no-collect", status=2).stderr


def test_doctor_finds_a_guard_that_would_not_hold(bare, product):
    product.configure(trusted_header="X-User")
    assert "FAIL  sign-in: Anyone can send a header" in product.run("doctor", status=1).stdout


def test_a_secret_is_needed_only_by_the_commands_that_use_it(stage, product):
    stage.watch(daemonset("a")).stop()
    product.configure(password="${TOKEN}", store="postgresql://me:${PW}@127.0.0.1:1/db")

    assert product.json("status")["workloads"]
    assert "${TOKEN}, which is not set" in product.run("serve", "--no-collect", status=2).stderr
    product.env["TOKEN"] = "short"
    assert "at least 8" in product.run("serve", "--no-collect", status=2).stderr
