import json
import threading
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiosmtpd.controller import Controller

from kubelapse.config.routes import Route
from kubelapse.model.incident import Pattern
from kubelapse.model.times import MINUTE
from kubelapse.notifications.notifier import Notifier
from kubelapse.store.conditions import read_conditions
from kubelapse.store.mutes import add_mute
from tests.cluster import objects
from tests.stage import daemonset
from tests.waiting import free_port, wait_for
from tests.world import DEPLOYMENTS, deployment, node, pod, run_to, watch_all


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.status == 200:
            self.server.received.append((self.path.strip("/"), message["title"], message["message"]))
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hook():
    with HTTPServer(("127.0.0.1", 0), _Hook) as server:
        server.received, server.status, server.url = [], 200, f"json://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def notify(stage, hook, name="all", **route):
    """Each call is a new process, as far as the store can tell."""
    made = Route.model_validate({"name": name, "url": f"{hook.url}/{name}"} | route)
    Notifier(stage.store, made, "https://kubelapse.example/", threading.Event(), stage.clock).run_once()
    return [title for path, title, _ in hook.received if path == name]


@pytest.mark.every_store
def test_an_opening_and_a_closing_arrive_once_each_and_in_order_after_an_outage(stage, hook):
    hook.status = 503
    run_to(watch_all(stage, deployments=[deployment("web", 0)]), 11)
    assert notify(stage, hook) == []
    assert [str(problem)[:20] for problem in read_conditions(stage.store, stage.clock())] == [
        "route all is failing"
    ]
    run_to(stage.change(deployment("web", 3), scope=DEPLOYMENTS), 14)

    hook.status = 200

    both = ["Critical: replicas short of ns/web in prod", "Closed: replicas short of ns/web in prod"]
    assert (
        notify(stage, hook)
        == notify(stage, hook)
        == notify(run_to(stage, 40), hook)
        == notify(stage, hook)
        == both
    )
    cause, _, link = hook.received[0][2].splitlines()
    assert "0 of 3 available" in cause
    assert link.startswith(
        "https://kubelapse.example/scale?workload=ns/web&kind=Deployment&in=prod&since=2026-02-28T23:55"
    )
    assert read_conditions(stage.store, stage.clock()) == []


def test_an_incident_goes_to_every_route_that_one_of_its_workloads_matches(stage, hook):
    daemonsets = [
        daemonset("a", labels={"team": "x"}),
        daemonset("b", namespace="other", labels={"team": "y"}),
    ]
    pods = [pod(name, host) for name in "ab" for host in ("dead", "fine")]
    run_to(
        watch_all(stage, daemonsets=daemonsets, nodes=[node("dead", ready=False), node("fine")], pods=pods),
        11,
    )
    routes = {
        "x": ({"selector": "team=x"}, 1),
        "y": ({"selector": "team=y", "namespaces": "other", "clusters": "prod", "severities": "warning"}, 1),
        "no-one-workload-is-both": ({"selector": "team=x", "namespaces": "other"}, 0),
        "pager": ({"severities": "critical"}, 0),
        "elsewhere": ({"clusters": "staging"}, 0),
    }
    assert {name: len(notify(stage, hook, name, **route)) for name, (route, _) in routes.items()} == {
        name: count for name, (_, count) in routes.items()
    }


def test_a_muted_incident_is_told_only_if_it_outlasts_the_mute(stage, hook):
    add_mute(stage.store, stage.start, stage.start + 20 * MINUTE, "", Pattern(namespaces=("ns",)), "")
    watch_all(stage, deployments=[deployment("web", 0)])
    assert (len(notify(run_to(stage, 19), hook)), len(notify(run_to(stage, 21), hook))) == (0, 1)


def test_a_route_takes_clusters_by_pattern(stage, hook):
    run_to(watch_all(stage, deployments=[deployment("web", 0)]), 11)
    assert [len(notify(stage, hook, name, clusters=f"{name}*")) for name in ("pro", "dev")] == [1, 0]


def test_collect_sends_them_and_never_shows_the_url(bare, product, hook):
    objects.add_workload(bare.admin, "deployments", bare.namespace, "web")
    product.env["HOOK"] = f"{hook.url}/secret-path"
    product.configure(
        incidents={"hold": {"replicas_short": "1s"}}, notifications={"name": "chat", "url": "${HOOK}"}
    )
    hook.status = 500
    running = product.start("collect")
    wait_for(lambda: "Cannot deliver: the service answered 500" in running.log)
    shown = (
        product.run("notify-test", status=1).stderr + product.run("doctor").stdout + str(product.problems())
    )

    hook.status = 200

    assert wait_for(lambda: hook.received)[0][0] == "secret-path"
    assert "secret-path" not in shown + running.log


def test_the_test_message_arrives_by_e_mail(product):
    class Inbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append(
                (envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default)["Subject"])
            )
            return "250 OK"

    inbox = Inbox()
    server = Controller(inbox, hostname="127.0.0.1", port=free_port(), server_hostname="localhost")
    server.start()
    url = f"mailto://127.0.0.1:{server.port}?from=kubelapse@example.com&to=oncall@example.com"
    product.configure(
        notifications=[{"name": "mail", "url": url}, {"name": "typo", "url": "slak://secret-token"}]
    )

    product.run("notify-test", "mail")
    refused = product.run("notify-test", "typo", status=2).stderr

    server.stop()
    assert inbox == [(["oncall@example.com"], "Test from kubelapse")]
    assert "does not understand" in refused
    assert "secret-token" not in refused
