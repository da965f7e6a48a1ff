"""Routes to a real Alertmanager."""

import threading
from http.server import ThreadingHTTPServer

import pytest
import urllib3

from kubelapse.base.times import HOUR, MINUTE, wall_clock
from kubelapse.config.settings import Settings
from kubelapse.history.incidents.incident_history import open_incidents
from kubelapse.model.rows import EVERYTHING
from kubelapse.service.jobs import single_runs
from tests.cluster import objects
from tests.collecting.peers import serving
from tests.deploying.alertmanagers import RealAlertmanager, Receiver
from tests.deploying.teams import ask, lose_blue, pod_of, three_teams
from tests.stage import Clock, Stage
from tests.waiting import wait_for
from tests.world import DEPLOYMENTS, NODES, deployment, lose_all, node, run_to, watch_all, watch_replicas

DASHBOARD = "https://kubelapse.example/my_team"
HEARTBEAT, SHORT = ("KubelapseHeartbeat", "prod", "none"), "KubelapseReplicasShort"


@pytest.fixture
def stage(store):
    """An hour ago, since Alertmanager goes by the real clock."""
    return Stage(store, Clock(wall_clock() - HOUR))


@pytest.fixture
def receiver():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Receiver)
    server.heard = []
    with serving(server):
        yield server


@pytest.fixture
def notify(stage, monkeypatch):
    """Each call is a new process, with a route for each Alertmanager."""

    def run(*alertmanagers, clock=wall_clock, **filters):
        monkeypatch.setattr("kubelapse.notifications.routing.wall_clock", clock)
        routes = [
            {"name": f"alerts{at or ''}", "alertmanager": one.url} | filters
            for at, one in enumerate(alertmanagers)
        ]
        settings = Settings(notifications=routes, dashboard_url=DASHBOARD)
        for send in single_runs(stage.store, settings, threading.Event()).values():
            send()

    return run


def labels_of(alerts, *names):
    found = (alert["labels"] for alert in alerts if "incident" in alert["labels"])
    return sorted(tuple(labels.get(name) for name in names) for labels in found)


def test_alertmanager_fires_while_an_incident_is_open_across_restarts_of_both(stage, product, notify):
    alertmanager = RealAlertmanager(product)

    def firing_after(minutes):
        run_to(stage, minutes)
        notify(alertmanager, namespaces="ns")
        return alertmanager.firing()

    watch_all(stage, deployments=[deployment("web", 1), deployment("theirs", 0, namespace="other")])
    notify(alertmanager, namespaces="ns")
    assert "route alerts is failing: Cannot deliver: the service cannot be reached" in product.problems()[0]
    alertmanager.start()

    assert firing_after(16) == [HEARTBEAT, (SHORT, "web", "warning")]
    [alert] = [alert for alert in alertmanager.alerts() if "incident" in alert["labels"]]
    assert alert["generatorURL"] == f"{DASHBOARD}/incidents?incident={alert['labels']['incident']}"
    assert alert["labels"]["namespace"] == "ns"
    assert "is short (1 of 3)" in alert["annotations"]["description"]
    assert product.problems() == []
    stage.change(deployment("web", 0), scope=DEPLOYMENTS)
    assert firing_after(17) == [HEARTBEAT, (SHORT, "web", "critical")]
    stage.change(deployment("web", 2), scope=DEPLOYMENTS)
    assert firing_after(18) == [HEARTBEAT, (SHORT, "web", "critical")]
    alertmanager.running.stop()
    alertmanager.start()
    assert firing_after(19) == [HEARTBEAT, (SHORT, "web", "warning")]
    stage.change(deployment("web", 3), scope=DEPLOYMENTS)
    assert firing_after(25) == firing_after(26) == [HEARTBEAT]
    told = [sent.phase for sent in ask(stage).actions.sent_of(alert["labels"]["incident"])]
    assert told == ["opened", "update 1", "closed"]
    lose_all(stage)
    assert firing_after(27) == []


def test_an_incident_that_came_and_went_while_alertmanager_was_down_is_told(stage, product, receiver, notify):
    alertmanager = RealAlertmanager(product, receiver)
    watch_all(stage, deployments=[deployment("web", 0)])
    notify(alertmanager, clock=stage.clock)
    run_to(run_to(stage, 11).change(deployment("web", 3), scope=DEPLOYMENTS), 30)
    notify(alertmanager)

    notify(alertmanager.start())
    run_to(stage, 31)
    notify(alertmanager)

    assert alertmanager.firing() == [HEARTBEAT, (SHORT, "web", "critical")]
    [alert] = wait_for(lambda: receiver.heard)
    assert (alert["status"], "told late" in alert["annotations"]["description"]) == ("firing", True)
    alertmanager.running.stop()
    notify(alertmanager.start())
    assert alertmanager.firing() == [HEARTBEAT]


def test_a_cluster_of_two_alertmanagers_tells_an_incident_once(stage, product, receiver, notify):
    first, second = peers = RealAlertmanager(product, receiver), RealAlertmanager(product, receiver)
    first.start(second), second.start(first)
    wait_for(lambda: all(len(one.get("status")["cluster"]["peers"]) == 2 for one in peers))
    run_to(watch_all(stage, deployments=[deployment("web", 0)]), 11)

    def have_both_flushed(times):
        """Each flush of a group starts by asking the shared log whether it has been told."""
        pages = (urllib3.request("GET", f"{one.url}/metrics").data.decode() for one in peers)
        counts = [page.partition("\nalertmanager_nflog_queries_total ")[2].split()[0] for page in pages]
        return min(map(float, counts)) >= times

    notify(*peers)
    wait_for(lambda: have_both_flushed(4))

    assert labels_of(receiver.heard, "workload", "route") == [("web", "alerts")]
    run_to(stage.change(deployment("web", 2), scope=DEPLOYMENTS), 12)
    first.running.stop()
    notify(*peers)
    assert [problem[:23] for problem in product.problems()] == ["route alerts is failing"]
    first.start(second)
    notify(*peers)
    assert first.firing() == second.firing() == [HEARTBEAT, (SHORT, "web", "critical")]


def test_alerts_that_prometheus_raised_about_kubelapse_are_left_alone(stage, product, notify):
    alertmanager = RealAlertmanager(product).start()
    common = {"job": "kubelapse", "cluster": "prod", "severity": "critical"}
    theirs = [{"alertname": "Blind"} | common, {"alertname": "Old", "incident": "i0123456789"} | common]
    urllib3.request("POST", f"{alertmanager.url}/api/v2/alerts", json=[{"labels": one} for one in theirs])
    watch_all(stage, deployments=[deployment("web", 3)])
    notify(alertmanager)

    run_to(lose_all(stage), 1)
    notify(alertmanager)

    assert [name for name, _, _ in alertmanager.firing()] == ["Blind", "KubelapseCollectionDown", "Old"]


def test_an_incident_that_spreads_gets_an_alert_for_the_new_namespace(stage, product, notify):
    alertmanager = RealAlertmanager(product).start()
    workloads = [deployment("api", 1, 1, "pay"), deployment("web", 2, 2, "shop")]
    pods = [pod_of("pay", "api", 0, "a"), pod_of("shop", "web", 0, "b"), pod_of("shop", "web", 1, "c")]
    watch_replicas(stage, workloads, pods, nodes=[node(name) for name in "abc"])

    def alerts_after(minutes, changed):
        run_to(stage.change(changed, scope=NODES), minutes)
        notify(alertmanager)
        return labels_of(alertmanager.alerts(), "namespace", "namespaces", "severity")

    pay, shop = ("pay", "pay", "critical"), ("shop", "shop", "warning")
    assert alerts_after(11, node("a", ready=False)) == [pay]
    assert alerts_after(22, node("b", ready=False)) == [pay, shop]
    assert len(set(labels_of(alertmanager.alerts(), "incident"))) == 1
    assert alerts_after(26, node("a")) == [shop]


def test_a_resolved_alert_says_if_its_incident_was_not_mended(stage, product, receiver, notify):
    alertmanager = RealAlertmanager(product, receiver).start()
    stage.pipeline.adopt(stage.rules.model_copy(update={"accept_after": 56 * MINUTE}))
    run_to(watch_all(stage, deployments=[deployment(name, 3) for name in "abc"]), 1)
    for name in "abc":
        stage.delete(f"uid-{name}", DEPLOYMENTS)
    run_to(stage, 5)
    notify(alertmanager)
    wait_for(lambda: receiver.heard)

    run_to(stage, 59.5)
    notify(alertmanager)

    [alert] = wait_for(lambda: [one for one in receiver.heard if one["status"] == "resolved"])
    assert "not mended" in alert["annotations"]["description"]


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


def test_an_alert_that_names_several_namespaces_carries_on_for_them(stage, product, notify):
    alertmanager = RealAlertmanager(product).start()
    run_to(lose_blue(three_teams(stage)), 11)
    [incident] = open_incidents(ask(stage), EVERYTHING, stage.clock())
    labels = {"alertname": SHORT, "job": "kubelapse", "route": "alerts", "cluster": "prod"}
    labels |= {"incident": incident.id, "type": "replicas_short", "severity": "critical"}
    alert = {"labels": labels | {"namespaces": "logging,misc,pay"}}
    urllib3.request("POST", f"{alertmanager.url}/api/v2/alerts", json=[alert])

    notify(alertmanager)

    assert labels_of(alertmanager.alerts(), "namespaces") == [("logging,misc,pay",)]
