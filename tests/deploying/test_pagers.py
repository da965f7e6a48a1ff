"""One incident is one alert, at stand-ins for the services that page."""

import re
import threading

import pytest
from apprise import Apprise

from kubelapse.config.routes import Route
from kubelapse.model.datasets.incident import Acknowledgement
from kubelapse.notifications.notifier import Notifier
from kubelapse.notifications.sender import Sender
from kubelapse.store.acknowledgements import add_acknowledgement
from kubelapse.store.conditions import read_conditions
from kubelapse.store.sent import read_sent
from tests.deploying.pagers import URLS
from tests.world import DEPLOYMENTS, deployment, run_to, watch_all

DASHBOARD = "https://kubelapse.example/my_team"
# What a warning and a critical incident are at the services whose stand-ins keep a severity.
SEVERITIES = {
    "pagerduty": ("warning", "critical"),
    "opsgenie": ("P3", "P1"),
    "jira": ("P3", "P3"),
    "splunk": ("WARNING", "CRITICAL"),
}


def notify(stage, url):
    """Each call is a new process, as far as the store and Apprise can tell."""
    Notifier(stage.store, Route(name="pager", url=url), DASHBOARD, threading.Event(), stage.clock).run_once()


@pytest.mark.parametrize("service", URLS)
def test_an_incident_is_one_alert_with_its_severity_until_it_closes(stage, pager, service):
    def alerts_after(minutes):
        notify(run_to(stage, minutes), URLS[service])
        ordered = sorted(pager.alerts, key=lambda alert: "ns/api" in alert["text"])
        return [(alert["severity"], alert["open"]) for alert in ordered]

    warning, critical = SEVERITIES.get(service, (None, None))
    trouble = {"replicaFailure": "True", "replicaFailureMessage": "long_text " * 200}
    watch_all(stage, deployments=[deployment("web", 1, **trouble), deployment("api", 1)])
    assert alerts_after(16) == [(warning, True), (warning, True)]
    stage.change(deployment("web", 0, **trouble), scope=DEPLOYMENTS)
    assert alerts_after(17) == [(critical, True), (warning, True)]
    stage.change(deployment("web", 3), scope=DEPLOYMENTS)
    assert alerts_after(25) == [(critical, False), (warning, True)]
    assert all(f"{DASHBOARD}/incidents?incident={one['key'][-11:]}" in one["text"] for one in pager.alerts)
    assert read_conditions(stage.store, stage.clock()) == []


@pytest.mark.parametrize("service", URLS)
def test_an_acknowledgement_does_not_reopen_an_alert_that_was_resolved_at_the_pager(stage, pager, service):
    notify(run_to(watch_all(stage, deployments=[deployment("web", 0)]), 11), URLS[service])
    [alert] = pager.alerts
    alert["open"], number = False, alert["key"].removeprefix("kubelapse-")

    add_acknowledgement(stage.store, number, Acknowledgement(run_to(stage, 12).clock(), "ada", "", ("ns",)))

    notify(run_to(stage, 13), URLS[service])
    assert [alert["open"] for alert in pager.alerts] == [False]
    assert len(read_sent(stage.store, number)) == (2 if service in ("opsgenie", "jira") else 1)
    assert read_conditions(stage.store, stage.clock()) == []


def test_an_acknowledgement_that_reaches_a_chat_does_not_replace_what_a_pager_has_missed(stage, pager, hook):
    def notify_through(minutes):
        for minute in minutes:
            notify(run_to(stage, minute), f"{URLS['pagerduty']} {hook.url}/chat")

    watch_all(stage, deployments=[deployment("web", 1)])
    notify_through([16])
    [alert], pager.status = pager.alerts, 503
    stage.change(deployment("web", 0), scope=DEPLOYMENTS)
    notify_through(range(17, 22))
    made = Acknowledgement(stage.clock(), "ada", "", ("ns",))

    add_acknowledgement(stage.store, alert["key"].removeprefix("kubelapse-"), made)

    notify_through(range(22, 25))
    pager.status = None
    notify_through(range(25, 35))
    assert [alert["severity"] for alert in pager.alerts] == ["critical"]


@pytest.mark.parametrize("service", ["opsgenie", "jira"])
def test_an_acknowledgement_is_a_note_on_an_open_alert(stage, pager, service):
    notify(run_to(watch_all(stage, deployments=[deployment("web", 0)]), 11), URLS[service])
    [alert] = pager.alerts
    made = Acknowledgement(run_to(stage, 12).clock(), "ada", "", ("ns",))

    add_acknowledgement(stage.store, alert["key"].removeprefix("kubelapse-"), made)

    notify(run_to(stage, 13), URLS[service])
    assert "ada has it" in alert["note"]


@pytest.mark.parametrize(
    "url", [*URLS.values(), "opsgenie://key?action=note", f"{URLS['ilert']}?action=resolve&dedup=mine"]
)
def test_a_test_message_reaches_a_pager_and_leaves_no_alert_open(pager, url):
    assert Sender(Route(name="pager", url=url)).send_test("Hello") is None

    assert [alert["open"] for alert in pager.alerts] == [False]


def test_every_responder_is_on_the_one_alert(pager):
    Sender(Route(name="pager", url="jira://key/@ann/@bob")).send_test("Hello")

    assert [[one["username"] for one in alert["responders"]] for alert in pager.alerts] == [["ann", "bob"]]


def test_a_closing_that_jira_misses_is_sent_again(stage, pager):
    notify(run_to(watch_all(stage, deployments=[deployment("web", 0)]), 11), URLS["jira"])
    pager.status = 503
    notify(run_to(stage.change(deployment("web", 3), scope=DEPLOYMENTS), 15), URLS["jira"])
    assert "answered 503" in str(read_conditions(stage.store, stage.clock()))

    pager.status = None

    notify(run_to(stage, 16), URLS["jira"])
    assert [alert["open"] for alert in pager.alerts] == [False]


def test_no_service_of_apprise_that_takes_a_key_is_left_out():
    takes_a_key = re.compile("dedup.*|alias|entity_id|external_id|thirdparty")
    schemes = [
        {*(one["protocols"] or ()), *(one["secure_protocols"] or ())}
        for one in Apprise().details()["schemas"]
        if any(map(takes_a_key.fullmatch, (*one["details"]["args"], *one["details"]["tokens"])))
    ]

    assert len(schemes) == len(URLS)
    assert [names for names in schemes if names.isdisjoint(URLS)] == []
