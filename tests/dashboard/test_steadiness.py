"""A refresh never disturbs the reader. Like a person, each test lets refreshes pass in mid-action."""

import os
import re
import signal
import threading
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from kubelapse.base.times import HOUR, MINUTE, parse_time, wall_clock
from tests.browser import Visitor, chart, chart_lines, control, point_at, wait_for_refresh
from tests.stage import Clock, Stage, daemonset
from tests.waiting import wait_for
from tests.world import DEPLOYMENTS, deployment, node, pod, run_to, watch_all


@pytest.fixture
def server(store, product):
    """An hour of history with an open incident. `busy` keeps changing, and with it every page."""
    stage = Stage(store, Clock(wall_clock() - HOUR))
    watch_all(
        stage,
        daemonsets=[daemonset("agent", 0, 1)],
        nodes=[node("a")],
        pods=[pod("agent", "a", "OOMKilled")],
        deployments=[deployment("busy", 9, 9)],
    )
    run_to(stage, 59)
    stop = threading.Event()

    def keep_changing():
        while not stop.wait(1):
            stage.clock.now = wall_clock()
            wanted = stage.clock.now // 1000 % 7 + 1
            stage.change(deployment("busy", wanted, wanted), scope=DEPLOYMENTS)

    thread = threading.Thread(target=keep_changing)
    thread.start()
    yield product.serve("--no-collect")
    stop.set()
    thread.join()


def test_focus_and_selected_text_stay_while_rows_come_and_go(server, visit):
    page = visit(server.url)
    link = page.get_by_role("article").get_by_role("link", name="ns/agent")
    link.focus()
    latest = page.locator("section", has_text="Latest changes").inner_text()

    wait_for_refresh(page, 2)

    assert page.locator("section", has_text="Latest changes").inner_text() != latest
    expect(link).to_be_focused()
    page.get_by_role("article").locator("dd", has_text="OOMKilled").select_text()
    wait_for_refresh(page)
    assert "OOMKilled" in page.evaluate("getSelection().toString()")


def test_a_hidden_line_a_hover_and_a_slow_drag_outlast_refreshes(server, visit):
    page = visit(f"{server.url}/scale?workload=ns/busy&range=1h")
    lines = wait_for(lambda: chart_lines(page))
    page.get_by_role("checkbox", name="Wanted").uncheck()
    hidden = "chart._fullData.filter(one => one.visible === 'legendonly').map(one => one.name)"
    wait_for(lambda: chart(page, hidden) == ["Wanted"])
    tooltip = page.get_by_role("tooltip")
    point_at(page, 0.5)
    expect(tooltip).to_contain_text(re.compile(r"\d\d:\d\d:\d\d.*Actual 9.*Wanted 9.*Ready 9", re.DOTALL))

    wait_for_refresh(page, 2)

    assert chart_lines(page) != lines
    assert chart(page, hidden) == ["Wanted"]
    assert "Ready 9" in tooltip.inner_text()

    page.mouse.down()
    point_at(page, 0.6)
    wait_for_refresh(page, 2)
    point_at(page, 0.75)
    page.mouse.up()

    expect(page.get_by_text("This is the cluster as it was")).to_be_visible()
    since, until = (parse_time(parse_qs(urlsplit(page.url).query)[name][0], 0) for name in ("since", "until"))
    assert round((until - since) / MINUTE) == 15
    assert chart(page, hidden) == ["Wanted"]


def test_the_filter_bar_keeps_its_values_across_pages_and_typing_across_refreshes(server, visit):
    page = visit(f"{server.url}/?search=agent&namespace=ns")
    search = control(page, "Search")
    expect(search).to_have_value("agent")
    search.evaluate("box => { window.firstBox = box }")

    page.get_by_role("link", name="DaemonSets", exact=True).click()
    expect(page.get_by_role("heading", name="DaemonSets")).to_be_visible()

    assert page.evaluate("firstBox.isConnected && firstBox.value") == "agent"
    search.fill("")
    search.press_sequentially("bu", delay=200)
    wait_for_refresh(page, 2)
    page.keyboard.type("sy\n", delay=200)
    expect(page).to_have_url(re.compile(r"daemonsets\?.*search=busy"))
    expect(page.get_by_role("heading", name="Found for “busy”")).to_be_visible()
    page.go_back()
    expect(search).to_have_value("agent")

    search.fill("busy")
    page.get_by_role("link", name="Scale", exact=True).click()
    wait_for_refresh(page, 2)
    expect(page).to_have_url(re.compile(r"scale\?.*search=busy"))
    expect(page.get_by_role("heading", name="Found for “busy”")).to_be_visible()


def test_the_page_says_how_old_it_is_while_the_server_is_suspended(server, visit):
    page = visit(server.url)
    expect(page.get_by_text("Live ·")).to_be_visible()
    # With the browser's clock in hand, the 15 s do not depend on this machine's load.
    page.clock.install()

    os.kill(server.process.pid, signal.SIGSTOP)
    try:
        page.clock.pause_at(page.evaluate("new Date(window.kubelapseRefresh.cameAt + 14_000).toISOString()"))
        expect(page.get_by_text("This page is 14 s old")).to_be_visible()
        expect(page.get_by_text("Live ·")).to_be_hidden()
    finally:
        os.kill(server.process.pid, signal.SIGCONT)
        page.clock.resume()

    expect(page.get_by_text("Live ·")).to_be_visible()
    expect(page.get_by_text("This page is")).to_have_count(0)


def test_the_page_says_so_when_the_server_has_ended(server, browser):
    # Not through `visit`, since the browser reports each failed try to reconnect.
    visitor = Visitor(browser)
    visitor.page.goto(server.url)
    expect(visitor.page.get_by_text("Live ·")).to_be_visible()

    server.stop()

    expect(visitor.page.get_by_text(re.compile(r"This page is \d+ s old"))).to_be_visible()
    expect(visitor.page.get_by_text("Live ·")).to_be_hidden()
    visitor.context.close()


def test_an_incident_is_muted_and_unmuted_with_a_reason_and_a_duration(server, product, visit):
    page = visit(f"{server.url}/incidents")
    page.get_by_role("link", name="Mute", exact=True).first.click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("textbox", name="For how long").fill("*soon*")
    dialog.get_by_role("textbox", name="Reason").press_sequentially("<b>pat", delay=100)
    wait_for_refresh(page)
    page.keyboard.type("ching")
    dialog.get_by_role("button", name="Mute").click()
    expect(dialog.get_by_text("'*soon*' is not a duration")).to_be_visible()

    dialog.get_by_role("textbox", name="For how long").fill("90m")
    dialog.get_by_role("button", name="Mute").click()

    expect(page.get_by_role("article")).to_contain_text(re.compile("Muted until .*: <b>patching"))
    expect(dialog).to_have_count(0)
    [mute] = product.read(lambda reader: reader.actions.mutes)
    assert mute.until - mute.since == 90 * MINUTE
    assert [
        found["muted"]
        for found in product.json("status", "-n", "ns")["workloads"]
        if found["name"] == "agent"
    ] == [True]

    page.get_by_role("article").get_by_role("link", name="Unmute").click()
    dialog.get_by_role("button", name="Unmute").click()

    expect(page.get_by_role("link", name="Mute", exact=True)).to_be_visible()
    assert "mute=" not in page.url
