from email import message_from_bytes, policy

import pytest
import urllib3
from aiosmtpd.controller import Controller
from playwright.sync_api import expect

from kubelapse.base.intervals import Interval
from kubelapse.base.times import DAY, MINUTE
from kubelapse.history.incidents.incident_history import incidents_during
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.datasets.incident import Pattern
from kubelapse.model.rows import EVERYTHING
from kubelapse.store.conditions import read_conditions
from kubelapse.store.mutes import add_mute
from kubelapse.store.reader import Reader
from tests.cluster import objects
from tests.deploying.notifying import (
    CLOSING,
    LATER,
    OPENING,
    SLACK_BOT,
    SLACK_WEBHOOK,
    break_web,
    keep_notifying,
    mend_web,
    notify,
    problems,
    titles,
)
from tests.stage import daemonset
from tests.waiting import free_port, wait_for
from tests.world import DEPLOYMENTS, deployment, node, pod, run_to, watch_all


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

    both = ["Critical: ns/web is down (0 of 3) in prod", "Closed: ns/web was down (0 of 3) in prod"]
    assert (
        notify(stage, hook)
        == notify(stage, hook)
        == notify(run_to(stage, 40), hook)
        == notify(stage, hook)
        == both
    )
    impact, *_, link = hook.received[0][2].splitlines()
    assert impact == "Impact: ns/web is down (0 of 3)."
    [incident] = incidents_during(
        Reader(stage.store, FULL_ACCESS, stage.clock), EVERYTHING, Interval(0, stage.clock())
    )
    assert link == f"https://kubelapse.example/incidents?incident={incident.id}"
    assert read_conditions(stage.store, stage.clock()) == []


@pytest.mark.every_store
def test_a_refused_message_is_set_aside_and_shown_while_the_rest_go_on(stage, hook):
    hook.answer = lambda _, title: title == OPENING and 400
    notify(break_web(stage), hook)
    mend_web(stage).change(deployment("api", 0), scope=DEPLOYMENTS)

    assert keep_notifying(stage, hook, 40) == [CLOSING, LATER]
    assert titles(hook.tried, "all").count(OPENING) == 1
    assert all(part in problems(stage) for part in ("1 message was set aside", OPENING, "answered 400"))
    notify(stage.at(2 * DAY).apply(), hook)
    assert OPENING in problems(stage)
    notify(stage.at(4 * DAY).apply(), hook)
    assert problems(stage) == ""


@pytest.mark.parametrize("status", [401, 404, 429, 500, 503])
def test_nothing_is_set_aside_while_a_service_takes_no_message_at_all(stage, hook, status):
    hook.status = status
    notify(break_web(stage), hook)
    mend_web(stage)
    assert keep_notifying(stage, hook, 25) == []
    assert f"answered {status}" in problems(stage)

    hook.status = 200

    assert keep_notifying(stage, hook, 35) == [OPENING, CLOSING]
    assert problems(stage) == ""


def test_messages_wait_in_order_for_days_while_a_service_cannot_be_reached(stage, hook):
    closed_port = f"json://127.0.0.1:{free_port()}"
    notify(break_web(stage), hook, url=closed_port)
    stage.change(deployment("api", 0), scope=DEPLOYMENTS)
    keep_notifying(stage, hook, 25, url=closed_port)
    notify(stage.at(3 * DAY).apply(), hook, url=closed_port)
    assert "cannot be reached" in problems(stage)

    assert notify(stage.at(4 * DAY).apply(), hook) == [OPENING, LATER]


def test_after_a_day_of_failures_only_an_open_incident_is_still_told(stage, hook):
    hook.status = 401
    notify(break_web(stage).change(deployment("api", 0), scope=DEPLOYMENTS), hook)
    keep_notifying(mend_web(stage), hook, 30)
    notify(stage.at(2 * DAY).apply(), hook)

    hook.status = 200

    assert notify(stage.at(3 * DAY).apply(), hook) == [LATER]
    assert "2 messages were set aside" in problems(stage)


def test_a_mailbox_that_is_gone_costs_the_other_one_nothing(stage, hook):
    class Inbox(list):
        async def handle_RCPT(self, server, session, envelope, address, options):
            envelope.rcpt_tos.append(address)
            return "550 No such user" if address.startswith("gone") else "250 OK"

        async def handle_DATA(self, server, session, envelope):
            self.append(message_from_bytes(envelope.content, policy=policy.default)["Subject"])
            return "250 OK"

    inbox = Inbox()
    server = Controller(inbox, hostname="127.0.0.1", port=free_port(), server_hostname="localhost")
    url = f"mailto://127.0.0.1:{server.port}?from=k@example.com&to=gone@example.com,oncall@example.com"
    server.start()
    try:
        notify(break_web(stage), hook, url=url)
        keep_notifying(mend_web(stage), hook, 16, url=url)
    finally:
        server.stop()

    assert inbox == [OPENING, CLOSING]
    assert "the mail server answered 550" in problems(stage)


@pytest.mark.parametrize("status", [403, 500])
def test_a_message_that_alone_keeps_failing_holds_up_no_other(stage, hook, status):
    hook.answer = lambda _, title: title == OPENING and status
    notify(break_web(stage).change(deployment("api", 0), scope=DEPLOYMENTS), hook)
    assert keep_notifying(stage, hook, 23) == [LATER]

    mend_web(stage)

    assert keep_notifying(stage, hook, 35) == [LATER, CLOSING]
    assert "1 message was set aside" in problems(stage)


@pytest.mark.parametrize(
    ("url", "archived"),
    [
        (SLACK_WEBHOOK, (410, b"channel_is_archived")),
        (SLACK_BOT, (200, b'{"ok": false, "error": "is_archived"}')),
    ],
)
def test_an_archived_slack_channel_costs_the_other_one_nothing(stage, hook, url, archived):
    hook.answer = lambda channel, _: channel == "#old" and archived
    notify(break_web(stage), hook, url=url)
    keep_notifying(mend_web(stage), hook, 20, url=url)

    assert titles(hook.received, "#good") == titles(hook.tried, "#old") == [OPENING, CLOSING]
    assert "2 messages were set aside" in problems(stage)
    assert "reached only some" in problems(stage)


@pytest.mark.parametrize("url", [SLACK_WEBHOOK, SLACK_BOT + "?retry=1", "{hook}/good, {hook}/old"])
def test_only_the_recipient_that_missed_a_message_is_tried_again(stage, hook, url):
    url, mark = url.format(hook=hook.url), "#" * url.startswith("slack")
    hook.answer = lambda place, _: place.endswith("old") and 503
    keep_notifying(break_web(stage), hook, 13, url=url)

    hook.answer = lambda *_: None

    keep_notifying(stage, hook, 16, url=url)
    assert titles(hook.received, f"{mark}good") == titles(hook.received, f"{mark}old") == [OPENING]
    assert problems(stage) == ""


def test_a_webhook_may_take_five_seconds_to_answer(stage, hook):
    hook.delay = 5
    notify(break_web(stage), hook)
    hook.delay = 0
    assert keep_notifying(mend_web(stage), hook, 16) == [OPENING, CLOSING]
    assert problems(stage) == ""


def test_a_message_that_is_never_answered_is_repeated_only_once(stage, hook):
    hook.delay, url = 60, f"{hook.url}/all?rto=0.2"
    keep_notifying(break_web(stage), hook, 18, url=url)
    keep_notifying(mend_web(stage), hook, 28, url=url)

    wait_for(lambda: len(hook.received) >= 4)
    assert sorted(titles(hook.received, "all")) == [CLOSING, CLOSING, OPENING, OPENING]
    assert "may have arrived" in problems(stage)


def test_a_message_that_was_set_aside_shows_in_the_dashboard_doctor_and_metrics(bare, product, hook, visit):
    for name in ("web", "api"):
        objects.add_workload(bare.admin, "deployments", bare.namespace, name)
    hook.answer = lambda *_: len(hook.tried) == 1 and 400
    product.configure(
        incidents={"hold": {"replicas_short": "1s"}}, notifications={"name": "chat", "url": hook.url}
    )
    server = product.serve()
    wait_for(lambda: hook.received)
    refused = hook.tried[0][1]

    page = visit(f"{server.url}/collectors")
    expect(page.get_by_role("row").filter(has_text="route chat")).to_contain_text(refused)
    assert refused in product.run("doctor").stdout
    metrics = urllib3.request("GET", f"{server.url}/metrics").data.decode()
    assert 'kubelapse_problem{cluster="",state="failing",subject="route chat"} 1' in metrics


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


@pytest.mark.parametrize(
    ("url", "answer", "words"),
    [
        (SLACK_BOT, (200, b'{"ok":false,"error":"not_in_channel"}'), "answered not_in_channel"),
        (SLACK_BOT, (200, b'{"ok":false,"error":"token_revoked"}'), "answered token_revoked"),
        (SLACK_WEBHOOK, (404, b"channel_not_found"), "answered channel_not_found"),
    ],
)
def test_slack_is_quoted_and_the_message_waits_until_that_is_mended(stage, hook, url, answer, words):
    hook.answer = lambda *_: answer
    notify(break_web(stage), hook, url=url)
    assert words in problems(stage)

    hook.answer = lambda *_: None

    notify(run_to(stage, 12), hook, url=url)
    assert titles(hook.received, "#good") == [OPENING]
