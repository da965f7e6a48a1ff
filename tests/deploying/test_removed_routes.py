"""What becomes of the alerts of a route that is removed, renamed or given another pager."""

import threading

import pytest

from kubelapse.base.times import DAY
from kubelapse.config.routes import Route
from kubelapse.notifications.leftovers import Leftovers
from kubelapse.notifications.notifier import Notifier
from kubelapse.store.routes import read_routes
from tests.cluster import objects
from tests.deploying.notifying import break_web, mend_web, problems
from tests.deploying.pagers import GOALERT_KEY, URLS
from tests.waiting import wait_for
from tests.world import run_to

PAGER = Route(name="pager", url=URLS["pagerduty"])


class Process:
    def __init__(self, stage, *routes):
        self._stage, self._routes = stage, routes
        self._leftovers = Leftovers(stage.store, routes, stage.clock)

    def edit(self, *routes):
        self._routes = routes
        self._leftovers.adopt(routes)
        return self

    def run_at(self, *minutes):
        for minute in minutes:
            stage = run_to(self._stage, minute)
            for route in self._routes:
                Notifier(stage.store, route, "http://kubelapse", threading.Event(), stage.clock).run_once()
            self._leftovers.run_once()
        return self


@pytest.fixture
def paged(stage, pager):
    return Process(break_web(stage), PAGER).run_at(11)


def alerts(pager):
    return [(alert["service"], alert["open"]) for alert in pager.alerts]


@pytest.mark.every_store
def test_an_edit_that_removes_a_route_resolves_its_alerts_and_one_that_restores_it_raises_them(
    stage, pager, paged
):
    paged.edit().run_at(11.5)
    assert (alerts(pager), problems(stage), read_routes(stage.store)) == ([("pagerduty", False)], "", {})

    paged.edit(PAGER).run_at(12)

    assert alerts(pager) == [("pagerduty", False), ("pagerduty", True)]


def test_a_route_that_another_replica_still_has_keeps_its_alerts(stage, pager, paged):
    other = Process(stage, PAGER)
    paged.edit()

    other.run_at(11.05)
    paged.run_at(11.5)
    assert alerts(pager) == [("pagerduty", True)]
    other.edit().run_at(12)
    assert alerts(pager) == [("pagerduty", False)]


@pytest.mark.parametrize(
    "successor",
    [Route(name="renamed", url=URLS["pagerduty"]), Route(name="pager", url=URLS["pagerduty"] + "2")],
    ids=["renamed", "with a new token"],
)
def test_an_alert_that_a_route_still_leads_to_stays_open_until_it_is_mended(stage, pager, paged, successor):
    paged.edit(successor).run_at(11.05, 12, 14)
    assert alerts(pager) == [("pagerduty", True)]

    mend_web(stage)

    paged.run_at(17)
    assert (alerts(pager), problems(stage)) == ([("pagerduty", False)], "")


def test_an_alert_moves_with_its_route_to_another_pager(pager, paged):
    paged.edit(Route(name="pager", url=URLS["jira"])).run_at(11.05, 12, 13)

    assert alerts(pager) == [("pagerduty", False), ("jira", True)]


def test_an_alert_that_cannot_be_resolved_is_named_and_tried_again(stage, pager, paged):
    pager.status = 503
    paged.edit().run_at(12)
    assert all(words in problems(stage) for words in (pager.alerts[0]["key"], "answered 503"))

    pager.status = None

    paged.run_at(13)
    assert (alerts(pager), problems(stage)) == ([("pagerduty", False)], "")


@pytest.mark.every_store
def test_after_a_restart_without_the_route_its_open_alerts_are_named_for_three_days(stage, pager, paged):
    Process(stage).run_at(12)
    assert problems(stage) == ""

    Process(stage).run_at(14)

    for words in ("route pager (absent)", "1 alert at PagerDuty", pager.alerts[0]["key"], "ns/web"):
        assert words in problems(stage)
    Leftovers(stage.store, (), stage.at(4 * DAY).clock).run_once()
    assert (problems(stage), read_routes(stage.store)) == ("", {})


def test_a_route_whose_process_was_only_down_carries_on(stage, pager, paged):
    Process(mend_web(stage)).run_at(20)

    Process(stage, PAGER).run_at(21)

    assert (alerts(pager), problems(stage)) == ([("pagerduty", False)], "")


def test_a_route_that_is_renamed_during_a_restart_resolves_what_closed_meanwhile(stage, pager, paged):
    Process(mend_web(stage), Route(name="renamed", url=URLS["pagerduty"])).run_at(20)

    assert (alerts(pager), problems(stage)) == ([("pagerduty", False)], "")


def test_a_collector_resolves_them_and_neither_stores_nor_logs_the_url(bare, product, pager):
    objects.add_workload(bare.admin, "deployments", bare.namespace, "web")
    url = f"goalert://127.0.0.1:{pager.server_port}/goalert.example/{GOALERT_KEY}"
    incidents = {"hold": {"replicas_short": "1s"}}
    product.configure(incidents=incidents, notifications={"name": "pager", "url": url})
    running = product.start("collect")
    wait_for(lambda: pager.alerts)
    stored = b"".join(path.read_bytes() for path in product.store.parent.glob(f"{product.store.name}*"))

    product.configure(incidents=incidents)

    wait_for(lambda: alerts(pager) == [("goalert", False)])
    assert (b"GoAlert" in stored, GOALERT_KEY.encode() in stored, GOALERT_KEY in running.log) == (
        True,
        False,
        False,
    )
