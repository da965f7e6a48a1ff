"""`kubelapse mcp` and /mcp, as an assistant reaches them."""

import json
import signal
import subprocess
import sys

import pytest
import requests

from kubelapse.base.times import HOUR, MINUTE, format_time, wall_clock
from tests.assisting.clients import bearer, over_http, over_standard_input
from tests.deploying.ingress import serve_below_a_path
from tests.deploying.teams import lose_blue, three_teams
from tests.stage import Clock, Stage, daemonset
from tests.waiting import wait_for
from tests.world import run_to

PASSWORD, PAY, LOGS = "the password of all", "the-token-of-the-pay-team", "the-token-of-the-logs-team"
ACCESS = [
    {"name": "pay", "token": PAY, "namespaces": ["pay"]},
    {"name": "logs", "token": LOGS, "namespaces": ["logging"]},
]
# With the handshake of the protocol's earlier versions, and without.
MODES = ("legacy", "auto")
HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "", "version": ""},
    },
}


def post(root, headers=None):
    return requests.post(f"{root}/mcp", json=HELLO, headers=headers, timeout=60)


def namespaces_seen(assistant):
    return sorted(found["namespace"] for found in assistant.ask("status")["answer"]["workloads"])


@pytest.fixture
def teams(store, product):
    run_to(lose_blue(three_teams(Stage(store, Clock(wall_clock() - 12 * MINUTE)))), 11)
    product.configure(access=ACCESS, password=PASSWORD)


def test_every_tool_answers_the_same_from_a_store_through_a_server_and_over_http(demo_store, product):
    product.env |= {"KUBELAPSE_STORE": str(demo_store.location), "KUBELAPSE_PASSWORD": PASSWORD}
    product.configure(targets=[{"name": "shop", "namespaces": "shop", "availability": 99.5, "window": "3d"}])
    root = product.serve("--no-collect").url
    since, at = (format_time(demo_store.played_until - hours * HOUR) for hours in (72, 49))
    span = {"since": since, "until": at}
    calls = {
        "status": {"at": at},
        "why": {"name": "shop/checkout", "at": at},
        "nodes": {"at": at, "selector": "pool=gpu"},
        "incidents": span,
        "timeline": {"name": "shop/checkout", **span},
        "audit": {"name": "security/falco", **span},
        "targets": {"at": at},
        "readiness": {"name": ["shop/nothing"]},
        "report": span,
        "export": {"dataset": "pods", "where": ["state=unready"], "timezone": "Asia/Kolkata", **span},
    }

    def answers(connection):
        with connection as assistant:
            assert set(assistant.tools()) == set(calls)
            found = {tool: assistant.ask(tool, **given)["answer"] for tool, given in calls.items()}
            return found | {"error": assistant.error("why", name="shop/chekout")}

    local = answers(over_standard_input(product))

    assert all(local.values())
    assert local["why"] == product.json("why", "shop/checkout", "--at", at)
    assert local["error"] in product.run("why", "shop/chekout", status=1).stderr
    assert local["export"]["rows"][0][0].endswith("+05:30")
    report = "\n".join(local["report"])
    assert "shop/checkout short for" in report and "style=" not in report
    assert answers(over_standard_input(product, "--server", root, mode="legacy")) == local
    assert answers(over_http(root, bearer(PASSWORD))) == local


@pytest.mark.parametrize("mode", MODES)
def test_each_call_has_the_access_of_its_own_request(teams, product, mode):
    root, headers = product.serve("--no-collect").url, bearer(PASSWORD)
    calls = [(tool, {}) for tool in ("status", "incidents", "timeline", "readiness", "report")]
    calls += [("export", {"dataset": name}) for name in ("scales", "pods", "incidents")]

    assert [post(root, given).status_code for given in ({}, bearer("wrong"), headers)] == [401, 401, 200]
    assert post(root, headers | {"Origin": "https://other.example"}).status_code == 403
    with over_http(root, headers, mode) as assistant:
        for tool, given in calls:
            headers |= bearer(PASSWORD)
            assert "logging" in assistant.text(tool, **given), tool
            headers |= bearer(PAY)
            own = assistant.text(tool, **given)
            assert "pay" in own and "logging" not in own, tool
        assert "logging/store" not in assistant.error("why", name="logging/stor")
        headers |= bearer(LOGS)
        assert namespaces_seen(assistant) == ["logging"]


def test_the_command_asks_a_server_with_a_token_until_it_is_withdrawn(teams, product):
    root = product.serve("--no-collect").url
    del product.env["KUBELAPSE_CONFIG"], product.env["KUBELAPSE_STORE"]
    product.env |= {"KUBELAPSE_SERVER": root, "KUBELAPSE_PASSWORD": PAY}

    with over_standard_input(product) as assistant:
        assert namespaces_seen(assistant) == ["pay"]
        product.configure(access=ACCESS[1:], password=PASSWORD)
        wait_for(lambda: post(root, bearer(PAY)).status_code == 401)
        assert "wants another password" in assistant.error("status")


def test_the_command_outlasts_a_missing_store_and_keeps_to_the_namespaces_of_the_settings(product, request):
    product.configure(namespaces=["pay"])

    with over_standard_input(product) as assistant:
        assert "There is no history" in assistant.error("status")
        request.getfixturevalue("teams")
        assert namespaces_seen(assistant) == ["pay"]
        assert assistant.ask("export", dataset="nodes")["answer"]["rows"]


@pytest.mark.parametrize("is_stripped", [False, True])
def test_it_works_below_a_path_with_replicas_that_take_turns(teams, product, is_stripped):
    root, replicas = serve_below_a_path(product, is_stripped, access=ACCESS)

    for mode in MODES:
        with over_http(root, bearer(PAY), mode) as assistant:
            assert [namespaces_seen(assistant) for _ in replicas] == [["pay"], ["pay"]]

    turns = (product.home / "turns.log").read_text().splitlines()
    assert {line.split()[0] for line in turns if line.endswith("/mcp")} == set(replicas)


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGTERM])
def test_the_command_writes_only_protocol_and_ends_when_told(product, ending):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*product.program, "mcp"], env=product.env, text=True, **pipes) as process:
        print(json.dumps(HELLO), file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline())["result"]["serverInfo"]["name"] == "kubelapse"

        process.send_signal(ending) if ending else process.stdin.close()

        assert process.wait(30) == -(ending or 0)
        assert (process.stdout.read(), process.stderr.read()) == ("", "")


def test_without_the_extra_the_rest_works_and_both_ways_in_say_how_to_install_it(stage, product):
    stage.watch(daemonset("agent")).stop()
    hiding = "import sys; sys.modules['mcp'] = None; from kubelapse.cli.main import main; main()"
    product.program, product.is_forked = [sys.executable, "-c", hiding], False
    root = product.serve("--no-collect").url

    refused, done = post(root), product.run("mcp", status=1)

    assert "agent" in product.run("status", "--server", root).stdout
    assert (refused.status_code, done.stdout) == (501, "")
    assert "pip install '.[mcp]'" in refused.json()["error"]["message"]
    assert "pip install '.[mcp]'" in done.stderr
