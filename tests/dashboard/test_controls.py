"""A control does what it says, and what it did stays done. Each test acts, then lets three refreshes pass."""

import re

import pytest
from playwright.sync_api import expect

from kubelapse.base.times import HOUR, wall_clock
from kubelapse.store.database import Store
from tests.browser import chart_lines, control, drag_over_chart, wait_for_refresh
from tests.product import Product
from tests.stage import Clock, Stage, daemonset
from tests.waiting import wait_for
from tests.world import node, pod, run_to, watch_all

PAST = "This is the cluster as it was"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """An hour of history with an open incident, and enough racks and rows for two pages of groups."""
    product = Product(tmp_path_factory.mktemp("controls"))
    with Store(product.store, create=True) as store:
        stage = Stage(store, Clock(wall_clock() - HOUR))
        names = [f"n{number:02}" for number in range(14)]
        watch_all(
            stage,
            daemonsets=[daemonset("agent", 13, 14), daemonset("other", 14, 14)],
            nodes=[node(name, rack=f"rack-{name}", row=f"row-{name}") for name in names],
            pods=[
                pod(owner, name, "OOMKilled" if (owner, name) == ("agent", "n00") else None)
                for owner in ("agent", "other")
                for name in names
            ],
        )
        run_to(stage, 60)
        yield product.serve("--no-collect").url
        product.close()


def link(page, name):
    return page.get_by_role("link", name=name, exact=True).first


def enter(box, text):
    box.fill(text)
    box.press("Enter")


def stays(page, shown):
    """`shown` comes, and it and the URL are the same three refreshes later."""
    expect(shown).to_be_visible()
    url = page.url
    wait_for_refresh(page, 3)
    assert (page.url, shown.is_visible()) == (url, True)


def test_after_time_travel_was_closed_a_zoom_a_link_and_back_all_stay(served, visit):
    page = visit(f"{served}/daemonsets?workload=ns/agent&range=1h&utc=1")
    travel, as_of = (
        page.get_by_role("button", name="Time travel"),
        control(page, "Show the cluster as of"),
    )
    past, present = page.get_by_text(PAST), page.get_by_text("Live ·")
    wait_for(lambda: chart_lines(page))
    travel.click()
    expect(as_of).to_be_visible()
    page.keyboard.press("Escape")
    expect(as_of).to_be_hidden()

    drag_over_chart(page, 0.3, 0.6)
    stays(page, past)

    link(page, "Back to now").click()
    stays(page, present)

    time = page.locator("a.time").first
    printed = time.inner_text()
    time.click()
    stays(page, page.get_by_text(f"{PAST} on {printed}"))

    travel.click()
    expect(as_of).to_have_value(re.compile(printed[-8:]))
    enter(as_of, "20m")
    expect(past).not_to_contain_text(printed)
    page.keyboard.press("Escape")
    expect(as_of).to_be_hidden()
    page.go_back()
    stays(page, page.get_by_text(f"{PAST} on {printed}"))


def test_a_typo_in_compare_can_be_mended_and_a_range_takes_the_first_moments_place(served, visit):
    page = visit(f"{served}/compare")
    first = control(page, "Compare")

    enter(first, "yesterdya")

    stays(page, page.get_by_text("'yesterdya' is not"))
    expect(control(page, "Against")).to_be_visible()
    expect(first).to_have_value("yesterdya")
    enter(first, "10m")
    expect(page.get_by_role("heading", name="From ")).to_be_visible()
    page.get_by_text("24h", exact=True).click()
    expect(page).to_have_url(f"{served}/compare?range=24h")
    expect(first).to_have_value("")


def test_a_dialog_is_no_step_of_back_and_loses_no_link_that_follows_it(served, visit):
    page = visit(f"{served}/collectors")
    dialog = page.get_by_role("dialog")
    link(page, "Incidents").click()
    link(page, "Mute").click()
    expect(dialog).to_contain_text("For how long")
    page.keyboard.press("Escape")
    link(page, "Mute").click()
    expect(dialog).to_contain_text("For how long")

    # Closing it then changes no URL, and so cannot overwrite that of the next link.
    assert page.url == f"{served}/incidents"
    # The server's answer to the closing then arrives after the link was followed.
    dialog.evaluate(
        """dialog => {
            dialog.dispatchEvent(new KeyboardEvent("keydown", { key: "Escape", bubbles: true }));
            setTimeout(() => {
                for (const start = Date.now(); Date.now() < start + 200; );
                document.querySelector("article a.name").click();
            });
        }"""
    )

    stays(page, page.get_by_role("heading", name="Nodes, and why"))
    page.go_back()
    stays(page, page.get_by_role("heading", name="Mutes"))
    assert (page.url, dialog.count()) == (f"{served}/incidents", 0)
    page.go_back()
    expect(page.get_by_role("heading", name="Clusters")).to_be_visible()
    expect(dialog).to_have_count(0)


def test_a_dialog_opened_in_a_new_tab_is_no_step_of_back(served, visit):
    first = visit(served)
    steps = first.evaluate("history.length")

    page = visit(link(first, "Mute").evaluate("link => link.href"))

    expect(page.get_by_role("dialog")).to_contain_text("For how long")
    expect(page).to_have_url(f"{served}/")
    assert page.evaluate("history.length") == steps


def test_nodes_are_regrouped_from_the_first_page_and_narrowed_to_a_daemonset(served, visit):
    page = visit(f"{served}/nodes?group=rack&groups=2")
    expect(page.get_by_text("13 to 14 of 14")).to_be_visible()

    control(page, "Group by label").click()
    page.get_by_role("option", name="row", exact=True).click()
    expect(page.get_by_text("1 to 12 of 14")).to_be_visible()
    control(page, "Only one DaemonSet").click()
    page.get_by_role("option", name="ns/other").click()

    stays(page, page.get_by_text("14, of which 0 with a problem"))
    expect(link(page, "row-n00")).to_be_visible()


def test_a_view_shows_only_the_controls_that_change_it(served, visit):
    page = visit(f"{served}/reports")
    labels = control(page, "Label selector")
    expect(labels).to_be_visible()

    link(page, "ns/agent").click()

    expect(control(page, "Only nodes with")).to_be_visible()
    expect(labels).to_have_count(0)
    # It narrows what the search finds.
    enter(control(page, "Search"), "agent")
    expect(labels).to_be_visible()
