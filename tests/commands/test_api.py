"""The API, and the commands with --server."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jsonschema
import openapi_spec_validator
import pytest
import requests

from kubelapse.base.times import HOUR, MINUTE, format_time, wall_clock
from tests.product import Product
from tests.stage import Clock, Stage, daemonset
from tests.waiting import free_port

PASSWORD = "long enough, süß"
SIGNED_IN = (b"me", PASSWORD.encode())
TARGETS = [{"name": "shop", "namespaces": "shop", "availability": 99.5, "window": "3d"}]


@pytest.fixture(scope="module")
def served(demo_store, tmp_path_factory):
    server = Product(tmp_path_factory.mktemp("server"), is_forked=True)
    server.env |= {"KUBELAPSE_STORE": str(demo_store.location), "KUBELAPSE_PASSWORD": PASSWORD}
    server.configure(targets=TARGETS)
    yield server.serve("--no-collect").url
    server.close()


@pytest.fixture
def ago(demo_store):
    return lambda hours: format_time(demo_store.played_until - hours * HOUR)


def get(served, path, **parameters):
    return requests.get(f"{served}/api/v1/{path}", parameters, auth=SIGNED_IN, timeout=60)


def test_each_command_prints_through_the_server_just_what_it_prints_locally(served, demo_store, product, ago):
    product.env |= {"KUBELAPSE_PASSWORD": PASSWORD, "KUBELAPSE_SERVER": served, "TZ": "Asia/Kolkata"}
    product.configure(targets=TARGETS)
    at, span = f"--at {ago(49)}", f"--since {ago(150)} --until {ago(1)}"
    incident = product.json("incidents", *span.split())[-1]["id"]
    commands = {
        f"status {at} --check": 3,
        f"status shop/checkout {at} -o json": 0,
        f"status {at} --namespace-selector team=shop": 0,
        f"nodes {at} -l pool=gpu": 0,
        f"why shop/checkout {at}": 0,
        f"why fluent-bit --at {ago(30)[:16]}": 0,
        f"incidents {span} -n shop -n logging": 0,
        f"timeline shop/checkout {span}": 0,
        f"timeline --incident {incident} -o markdown": 0,
        f"audit security/falco {span}": 0,
        f"audit security/falco {span} -o csv": 0,
        f"targets {at}": 0,
        f"export incidents {span} --excel --to -": 0,
        f"export pods {span} --where state=unready --timezone Europe/Berlin": 0,
        "why shop/nothing": 1,
        "why a?b#c%2F/d": 1,
        "status --at nonsense": 2,
        "export scales --step 0": 2,
    }
    for command, status in commands.items():
        remote = product.run(*command.split(), status=status)
        assert remote == product.run(*command.split(), "--store", demo_store.location, status=status), command
        assert remote.stdout or remote.stderr
    assert "+05:30" in product.run("incidents").stdout
    product.env["TZ"] = "UTC-3"
    assert "+03:00" in product.run("incidents").stdout
    product.run("report", *span.split(), "--to", "week.html")
    product.run("export", "scales", "--to", "scales.csv.gz")
    assert "shop/checkout" in (product.home / "week.html").read_text()
    assert gzip.decompress((product.home / "scales.csv.gz").read_bytes()).startswith(b"time,event")


def test_the_description_is_valid_and_every_answer_fits_it_and_equals_the_commands(
    served, demo_store, product, ago
):
    description = get(served, "openapi.json").json()
    openapi_spec_validator.validate(description)
    for schema in description["components"]["schemas"].values():
        schema["additionalProperties"] = False
    product.configure(targets=TARGETS)
    at, span = {"at": ago(49)}, {"since": ago(160), "until": ago(1)}
    for path, parameters in (
        ("status", at),
        ("status", {"at": ago(200)}),
        ("status", at | {"name": "shop/checkout"}),
        ("nodes", at),
        ("incidents", span),
        ("timeline", span),
        ("targets", at),
        ("why/shop/checkout", at),
        ("why/logging/fluent-bit", at),
        ("audit/security/falco", span),
    ):
        command, _, name = path.partition("/")
        [operation] = [
            one["get"]
            for one in description["paths"].values()
            if one.get("get", {}).get("operationId") == command
        ]
        found = get(served, path, **parameters).json()
        schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
        jsonschema.validate(found, schema | {"components": description["components"]})
        flags = [value if key == "name" else f"--{key}={value}" for key, value in parameters.items()]
        assert found == product.json(command, *filter(None, [name]), *flags, "--store", demo_store.location)


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("status?at=soon", 400, "not a time"),
        ("status?namespaces=shop", 400, "Did you mean 'namespace'"),
        ("status?namespace=Not%20One", 400, "cannot be a namespace"),
        ("status?selector=a&selector=b", 400, "only once"),
        ("status?cluster=nowhere", 400, "no cluster"),
        ("status?limit=0", 400, "'limit'"),
        ("status?cursor=e30", 400, "'cursor'"),
        ("status?check=perhaps", 400, "check"),
        ("status?output=yaml", 400, "output"),
        ("timeline?since=1h&until=2h", 400, "not before its end"),
        ("export/nothing", 400, "no dataset"),
        ("why/shop/nothing", 404, "no workload"),
        ("node", 404, "Did you mean 'nodes'"),
    ],
)
def test_a_bad_request_gets_its_cause(served, path, status, words):
    answer = get(served, path)

    assert (answer.status_code, words in answer.json()["error"]) == (status, True), answer.text


def test_it_is_behind_the_guard_and_a_question_cannot_be_posted(served, product):
    assert requests.get(f"{served}/api/v1/status", timeout=30).status_code == 401
    assert requests.post(f"{served}/api/v1/status", auth=SIGNED_IN, timeout=30).status_code == 405
    assert "Set KUBELAPSE_PASSWORD" in product.run("status", "--server", served, status=1).stderr
    assert "not both" in product.run("status", "--server", served, "--store", "x.db", status=2).stderr
    product.env["KUBELAPSE_SERVER"] = f"http://127.0.0.1:{free_port()}"
    assert "No answer from" in product.run("status", status=1).stderr
    assert "No answer from" in product.run("mute", "-n", "shop", "--for", "1h", status=1).stderr


@pytest.mark.every_store
def test_pages_make_up_one_list_though_the_order_changes_between_them(store, product):
    names = [f"agent-{number}" for number in range(5)]
    stage = Stage(store, Clock(wall_clock() - MINUTE)).watch(*map(daemonset, names)).at(10).apply()
    address, found = f"{product.serve('--no-collect').url}/api/v1/status?limit=2", []

    while address:
        answer = requests.get(address, timeout=30)
        found += (one["name"] for one in answer.json()["workloads"])
        address = answer.links.get("next", {}).get("url")
        stage.at(10 + len(found)).change(daemonset(names[-1], 0)).apply()

    assert (found, answer.headers["Kubelapse-Total"]) == (names, "5")


@pytest.mark.parametrize("name", ["nodes", "targets", "incidents", "timeline"])
def test_an_empty_list_for_time_that_was_not_observed_is_refused(served, ago, product, demo_store, name):
    when = {"at": ago(200)} if name in ("nodes", "targets") else {"since": ago(210), "until": ago(200)}
    product.configure(targets=TARGETS)
    flags = [f"--{key}={value}" for key, value in when.items()]

    answer = get(served, name, **when)

    if name == "timeline":
        assert [line["type"] for line in answer.json()] == ["gap"]
    else:
        assert (answer.status_code, "Not observed" in answer.json()["error"]) == (409, True)
        assert product.run(name, *flags, "-o", "json", "--store", demo_store.location, status=1).stdout == ""


def test_an_empty_list_for_observed_time_is_given(served, ago):
    assert get(served, "incidents", since=ago(2), until=ago(1), namespace="nobody").json() == []


def test_a_list_says_in_a_header_that_it_was_not_observed(served, ago):
    answer = get(served, "nodes", at=ago(200), partial="true")

    assert (answer.json(), json.loads(answer.headers["Kubelapse-Notes"])[-1]) == (
        [],
        "Not observed, so this is unknown.",
    )


def test_an_export_that_breaks_off_leaves_no_file(product):
    class Breaking(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(
                b"HTTP/1.1 200 OK\r\nContent-Type: text/csv\r\n"
                b"Transfer-Encoding: chunked\r\n\r\n6\r\ntime\r\n\r\n"
            )

    with ThreadingHTTPServer(("127.0.0.1", 0), Breaking) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        done = product.run(
            "export",
            "scales",
            "--server",
            f"http://127.0.0.1:{server.server_port}",
            "--to",
            "a.csv",
            status=1,
        )

    assert ("broke off" in done.stderr, list(product.home.glob("*a.csv*"))) == (True, [])
