import base64
import http.client

import pytest
import urllib3
from playwright.sync_api import expect

from kubelapse.base.times import MINUTE
from kubelapse.server.guesses import Client, GuessLimit
from tests.stage import Clock, daemonset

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


def bearer(password, forwarded_for=None):
    headers = {"Authorization": f"Bearer {password}".encode()}
    return headers | ({"X-Forwarded-For": forwarded_for} if forwarded_for else {})


def guess(server, count, headers=lambda number: bearer(f"guess {number}"), **options):
    return [status(server, "/metrics", headers(number), **options) for number in range(count)]


def test_wrong_passwords_stop_their_sender_but_no_other_address_or_signed_in_browser(product):
    product.env["KUBELAPSE_PASSWORD"] = PASSWORD
    server = product.serve("--no-collect")

    def get(path, headers):
        return urllib3.request("GET", server.url + path, headers=headers, retries=False)

    cookie = get("/metrics", bearer(PASSWORD)).headers["Set-Cookie"].partition(";")[0]

    assert guess(server, 12) == [401] * 10 + [429] * 2

    stopped = get("/metrics", bearer(PASSWORD))
    assert (stopped.status, 0 < int(stopped.headers["Retry-After"]) <= 300) == (429, True)
    assert status(server, "/_stcore/stream", bearer(PASSWORD)) == 403
    assert admitted(server, bearer(PASSWORD), source="127.0.0.2")
    assert admitted(server, {"Cookie": cookie})
    # Neither a probe nor the part of the cookie that follows from the password tells that a guess is right.
    assert "Set-Cookie" not in get("/healthz", bearer(PASSWORD)).headers
    assert status(server, "/metrics", {"Cookie": cookie.partition(".")[0]}) == 429
    assert server.log.count("Too many wrong passwords from 127.0.0.1") == 1
    assert "guess" not in server.log
    assert admitted(product.serve("--no-collect"), {"Cookie": cookie})


def test_wrong_cookies_count_and_one_outdated_password_counts_once(product):
    product.env["KUBELAPSE_PASSWORD"] = PASSWORD
    server = product.serve("--no-collect")

    assert guess(server, 20, lambda _: bearer("last year's")) == [401] * 20
    assert admitted(server, bearer(PASSWORD))
    assert guess(server, 10, lambda number: {"Cookie": f"kubelapse={number}"}) == [401] * 9 + [429]


def test_clients_behind_a_proxy_are_limited_apart(product):
    product.configure(password=PASSWORD, trusted_proxies="127.0.0.2")
    server = product.serve("--no-collect")

    for proxy in ("127.0.0.2", "127.0.0.3"):
        answers = guess(server, 40, lambda number: bearer(number, "192.0.2.1"), source=proxy)
        assert answers == [401] * 10 + [429] * 30
        assert admitted(server, bearer(PASSWORD, "192.0.2.2"), source=proxy)

    def from_many(number):
        return bearer(number, f"203.0.113.{number}:4711")

    def inventing(number):
        """A proxy appends the address that it sees to whatever the client sent."""
        return bearer(number, f"198.51.100.{number}, 192.0.2.3")

    assert guess(server, 40, inventing, source="127.0.0.2") == [401] * 30 + [429] * 10
    assert guess(server, 40, from_many, source="127.0.0.2") == [401] * 40
    assert guess(server, 40, from_many, source="127.0.0.4") == [401] * 30 + [429] * 10


def test_a_wrong_password_is_forgotten_after_five_minutes():
    clock, client = Clock(0), Client("192.0.2.1")
    limit = GuessLimit(clock)
    for number in range(10):
        limit.count(client, bytes([number]))

    clock.now = 4 * MINUTE
    assert limit.seconds_to_wait(client) == 60
    clock.now = 5 * MINUTE
    assert limit.seconds_to_wait(client) == 0


def test_an_empty_password_variable_is_warned_of(product):
    product.env["KUBELAPSE_PASSWORD"] = ""
    warning = "KUBELAPSE_PASSWORD is empty, so there is no sign-in"

    assert warning in product.serve("--no-collect").log
    assert warning in product.run("doctor", status=1).stderr
    product.configure(password=PASSWORD)
    assert "is empty" not in product.serve("--no-collect").log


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
