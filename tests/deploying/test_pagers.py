"""One incident is one alert: at stand-ins for the services that page, and at a real Alertmanager."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
import urllib3
from apprise.plugins import opsgenie, pagerduty, splunk
from markdown_it import MarkdownIt

from kubelapse.config.routes import Route
from kubelapse.model.times import HOUR, SECOND, wall_clock
from kubelapse.notifications.alertmanager import AlertmanagerNotifier
from kubelapse.notifications.notifier import Notifier
from kubelapse.notifications.sender import Sender
from kubelapse.store.conditions import read_conditions
from tests.cluster import objects
from tests.collecting.conftest import server_tls  # noqa: F401
from tests.collecting.peers import serving
from tests.stage import Clock, Stage
from tests.tools import alertmanager_in
from tests.waiting import free_port, wait_for
from tests.world import DEPLOYMENTS, deployment, lose_all, run_to, watch_all

DASHBOARD = "https://kubelapse.example/my_team"
URLS = {
    "pagerduty": f"pagerduty://{'k' * 32}@token",
    "opsgenie": "opsgenie://key",
    "splunk": "splunk://team@key",
}


class _Pager(BaseHTTPRequestHandler):
    """Keeps alerts by the rules in each service's API reference, and answers 400 to what breaks them."""

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        _, service, *path = urlsplit(self.path).path.split("/")
        try:
            status = getattr(self, service)(message, path)
        except (AssertionError, KeyError):
            status = 400
        self.send_response(status)
        self.end_headers()
        self.wfile.write(b'{"requestId": "not the id of the alert"}')

    do_PUT = do_POST

    def _open(self, key, severity, text):
        """An alert that is open takes the key's events. After it, the key makes a new one."""
        if not self._find(key):
            self.server.alerts.append({"key": key, "severity": severity, "text": text, "open": True})
        return self._find(key)

    def _find(self, key):
        return next((alert for alert in self.server.alerts if alert["open"] and alert["key"] == key), {})

    def pagerduty(self, event, _):
        assert len(event["routing_key"]) == 32 and len(event["dedup_key"]) <= 255
        if event["event_action"] == "resolve":
            self._find(event["dedup_key"])["open"] = False
        else:
            payload = event["payload"]
            assert len(payload["summary"]) <= 1024 and payload["source"]
            self._open(event["dedup_key"], None, payload["summary"])["severity"] = payload["severity"]
        return 202

    def opsgenie(self, request, path):
        assert self.headers["Authorization"] == "GenieKey key"
        if not path:
            assert len(request["message"]) <= 130
            self._open(request["alias"], request["priority"], request["description"])
            return 202
        assert self.path.endswith("?identifierType=alias")
        assert (self.command == "PUT") == (path[1] == "priority")
        changes = {"close": {"open": False}, "priority": {"severity": request.get("priority")}, "notes": {}}
        self._find(path[0]).update(changes[path[1]])
        return 202

    def splunk(self, alert, _):
        if alert["message_type"] == "RECOVERY":
            self._find(alert["entity_id"])["open"] = False
        else:
            self._open(alert["entity_id"], None, alert["state_message"])["severity"] = alert["message_type"]
        return 200

    def workflows(self, message, _):
        self.server.alerts.append(message["attachments"][0]["content"]["body"][-1]["text"])
        return 202

    def log_message(self, *_):
        pass


@pytest.fixture
def pager(monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Pager)
    server.alerts, address = [], f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, "us", f"{address}/pagerduty")
    monkeypatch.setitem(opsgenie.OPSGENIE_API_LOOKUP, "us", f"{address}/opsgenie")
    monkeypatch.setattr(splunk.NotifySplunk, "notify_url", f"{address}/splunk/{{apikey}}/{{routing_key}}")
    with serving(server):
        yield server


def notify(stage, url):
    """Each call is a new process, as far as the store and Apprise can tell."""
    Notifier(stage.store, Route(name="pager", url=url), DASHBOARD, threading.Event(), stage.clock).run_once()


@pytest.mark.parametrize(
    ("service", "warning", "critical"),
    [("pagerduty", "warning", "critical"), ("opsgenie", "P3", "P1"), ("splunk", "WARNING", "CRITICAL")],
)
def test_an_incident_is_one_alert_with_its_severity_until_it_closes(stage, pager, service, warning, critical):
    def alerts_after(minutes):
        notify(run_to(stage, minutes), URLS[service])
        ordered = sorted(pager.alerts, key=lambda alert: "ns/api" in alert["text"])
        return [(alert["severity"], alert["open"]) for alert in ordered]

    trouble = {"replicaFailure": "True", "replicaFailureMessage": "long_text " * 200}
    watch_all(stage, deployments=[deployment("web", 1, **trouble), deployment("api", 1)])
    assert alerts_after(16) == [(warning, True), (warning, True)]
    stage.change(deployment("web", 0, **trouble), scope=DEPLOYMENTS)
    assert alerts_after(17) == [(critical, True), (warning, True)]
    stage.change(deployment("web", 3), scope=DEPLOYMENTS)
    assert alerts_after(25) == [(critical, False), (warning, True)]
    assert all(
        f"\n{DASHBOARD}/incidents?incident={alert['key'][-11:]}" in alert["text"] for alert in pager.alerts
    )
    assert read_conditions(stage.store, stage.clock()) == []


@pytest.mark.parametrize("url", [*URLS.values(), "opsgenie://key?action=note"])
def test_a_test_message_reaches_a_pager_and_leaves_no_alert_open(pager, url):
    assert Sender(Route(name="pager", url=url)).send_test("Hello") is None

    assert [alert["open"] for alert in pager.alerts] == [False]


def test_a_teams_message_has_a_link_and_keeps_cluster_text_as_text(stage, server_tls, tmp_path, monkeypatch):  # noqa: F811
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Pager)
    server.alerts = []
    trouble = {
        "replicaFailure": "True",
        "replicaFailureMessage": "[a](http://x.example) <at>b</at> " + "*_" * 900,
    }
    run_to(watch_all(stage, deployments=[deployment("web", 0, **trouble)]), 16)

    with serving(server, server_tls):
        notify(stage, f"workflows://127.0.0.1:{server.server_port}/flow/signature?verify=no")

    html = MarkdownIt().render(server.alerts[0])
    assert [link.partition("=")[0] for link in re.findall('href="([^"]*)"', html)] == [
        f"{DASHBOARD}/incidents?incident"
    ]
    assert ("<em>" in html, "<at>" in html, "[a](http://x.example)" in html) == (False, False, True)


class RealAlertmanager:
    def __init__(self, product):
        self._product, self._port = product, free_port()
        self._program = alertmanager_in(product.home)
        self.url = f"http://127.0.0.1:{self._port}"
        (product.home / "alertmanager.yaml").write_text(
            "route: {receiver: nobody}\nreceivers: [{name: nobody}]\n"
        )

    def start(self):
        self.running = self._product.start_peer(
            self._program,
            "--config.file=alertmanager.yaml",
            "--storage.path=silences",
            "--cluster.listen-address=",
            f"--web.listen-address=127.0.0.1:{self._port}",
        ).wait_until_serving(self._port, "/-/ready")

    def alerts(self):
        return urllib3.request("GET", f"{self.url}/api/v2/alerts").json()

    def firing(self):
        labels = (alert["labels"] for alert in self.alerts())
        return sorted(
            (one["alertname"], one.get("workload", one.get("cluster")), one["severity"]) for one in labels
        )


def test_alertmanager_fires_while_an_incident_is_open_across_restarts_of_both(store, product):
    alertmanager, stage = RealAlertmanager(product), Stage(store, Clock(wall_clock() - HOUR))
    route = Route(name="alerts", alertmanager=alertmanager.url, namespaces="ns")
    heartbeat, name = ("KubelapseHeartbeat", "prod", "none"), "KubelapseReplicasShort"

    def firing_after(minutes):
        """Each call is a new process. It goes by the real clock, as Alertmanager does."""
        run_to(stage, minutes)
        AlertmanagerNotifier(store, route, DASHBOARD, 30 * SECOND).run_once()
        return alertmanager.firing()

    watch_all(stage, deployments=[deployment("web", 1), deployment("theirs", 0, namespace="other")])
    AlertmanagerNotifier(store, route, DASHBOARD, 30 * SECOND).run_once()
    assert "route alerts is failing: Cannot deliver: the service cannot be reached" in product.problems()[0]
    alertmanager.start()

    assert firing_after(16) == [heartbeat, (name, "web", "warning")]
    [alert] = [alert for alert in alertmanager.alerts() if "incident" in alert["labels"]]
    assert alert["generatorURL"] == f"{DASHBOARD}/incidents?incident={alert['labels']['incident']}"
    assert (alert["labels"]["namespace"], "1 of 3 available" in alert["annotations"]["description"]) == (
        "ns",
        True,
    )
    assert product.problems() == []
    stage.change(deployment("web", 0), scope=DEPLOYMENTS)
    assert firing_after(17) == [heartbeat, (name, "web", "critical")]
    stage.change(deployment("web", 2), scope=DEPLOYMENTS)
    assert firing_after(18) == [heartbeat, (name, "web", "critical")]
    alertmanager.running.stop()
    alertmanager.start()
    assert firing_after(19) == [heartbeat, (name, "web", "warning")]
    stage.change(deployment("web", 3), scope=DEPLOYMENTS)
    assert firing_after(25) == [heartbeat]
    lose_all(stage)
    assert firing_after(26) == []


def test_a_collector_keeps_alertmanager_up_to_date(bare, product):
    alertmanager = RealAlertmanager(product)
    objects.add_workload(bare.admin, "deployments", bare.namespace, "web", replicas=1)
    product.configure(
        notifications={"name": "alerts", "alertmanager": alertmanager.url},
        incidents={"hold": {"replicas_short": "1s"}, "clear_after": "1s"},
    )
    assert "cannot be reached" in product.run("notify-test", status=1).stderr
    alertmanager.start()
    product.run("notify-test")
    product.start("collect")

    def names():
        return [name.removeprefix("Kubelapse") for name, _, _ in alertmanager.firing()]

    wait_for(lambda: names() == ["Heartbeat", "ReplicasShort", "Test"])
    bare.admin.delete("deployments", bare.namespace, "web")
    wait_for(lambda: names() == ["Heartbeat", "Test"])


@pytest.mark.parametrize(
    ("route", "words"),
    [({}, "either 'url' or 'alertmanager'"), ({"alertmanager": "alertmanager:9093"}, "is not an address")],
)
def test_a_bad_route_names_its_cause(product, route, words):
    product.configure(notifications=[{"name": "alerts"} | route])

    assert words in product.run("notify-test", status=2).stderr
