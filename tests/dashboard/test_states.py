"""Pages with nothing to show, or with text that must not be taken for markup."""

import urllib.request
from urllib.error import HTTPError

import pytest
from playwright.sync_api import expect

from kubelapse.base.times import HOUR, wall_clock
from kubelapse.collectors import pods
from kubelapse.model.causes.causes import Stated
from kubelapse.model.conditions import CollectorCondition, ConditionState
from kubelapse.model.pipeline.observations import Reported
from tests.browser import chart_lines
from tests.stage import Clock, Stage, daemonset
from tests.waiting import wait_for
from tests.world import POD_SCOPE, node, pod, run_to, watch_all, with_status

NASTY = "<img src=https://x.example/a onerror=alert(1)> ![b](https://x.example/b) <b>bold</b>"


def test_each_dead_end_says_what_to_do(store, product, visit):
    url = product.serve("--no-collect").url
    page = visit(url)
    expect(page.get_by_text("Nothing has been recorded yet")).to_be_visible()

    stage = Stage(store, Clock(wall_clock() - HOUR))
    watch_all(stage, daemonsets=[daemonset("agent")])
    refused = CollectorCondition(POD_SCOPE, ConditionState.NOT_PERMITTED, "pods", pods.COLLECTOR.permissions)
    stage.apply(Reported(stage.clock(), refused))
    run_to(stage, 1).stop()

    expect(page.get_by_role("heading", name="Nothing is being observed, since")).to_be_visible()
    expect(page.get_by_text("Not recording")).to_be_visible()
    for path, words in {
        "daemonsets?search=nope&at=3570s": "No DaemonSet matches",
        "daemonsets?search=nope": "Not observed, so this is unknown",
        "daemonsets?workload=ns/nope": "ns/nope is not on record",
        "nodes?node=nope": "nope is not on record",
        "?at=whenever": "'whenever' is not a time",
        "?at=9999-12-31T23:59:59Z": "too far from now",
        "?selector=a=(b": "is not a label selector",
        "?cluster=prd": "Did you mean 'prod'",
        "collectors": '{apiGroups: [""], resources: [pods], verbs: [list, watch]}',
        "daemonsets": "unobserved",
    }.items():
        page.evaluate(
            "url => { history.pushState(null, '', url); dispatchEvent(new PopStateEvent('popstate')) }",
            f"/{path}",
        )
        expect(page.get_by_text(words).first).to_be_visible()
    expect(page.get_by_text("3 of 3")).to_have_count(0)

    for path, status in {"file?schedule=x&since=../history.db": 404, "secrets.csv": 400}.items():
        with pytest.raises(HTTPError, match=str(status)):
            urllib.request.urlopen(f"{url}/download/{path}")


@pytest.mark.every_store
def test_cluster_text_stays_text_and_long_names_stay_inside_the_page(store, product, visit):
    stage = Stage(store, Clock(wall_clock() - HOUR), cluster=NASTY)
    name, host = "d" * 253, "<b>n</b>"
    broken = pod(name, host, "Error")
    broken = with_status(broken, cause=Stated("Error", NASTY))
    run_to(
        watch_all(stage, daemonsets=[daemonset(name, 0, 1)], nodes=[node(host, note=NASTY)], pods=[broken]),
        59,
    )
    page = visit(product.serve("--no-collect").url)

    for target in (name, host):
        expect(page.get_by_text(NASTY).first).to_be_visible()
        assert page.locator(".stMain").evaluate("main => main.scrollWidth") <= 1280
        page.get_by_role("link", name=target).first.click()
        expect(page.get_by_role("heading", name=target)).to_be_visible()
        wait_for(lambda: chart_lines(page))
        if target == name:
            expect(page.locator(".js-plotly-plot").get_by_text(host)).to_be_visible()
    expect(page.locator(".stMain img")).to_have_count(0)
