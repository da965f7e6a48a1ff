"""The demo, walked as a new user would."""

import re
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from kubelapse.history.page_url import PAGES
from tests.browser import chart, chart_lines, control, drag_over_chart, wait_for_refresh
from tests.product import Product, parse_csv
from tests.waiting import wait_for


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    product = Product(tmp_path_factory.mktemp("demo"))
    yield product.serve(command="demo").url
    product.close()
    assert not product.store.exists()


def link(page, name):
    return page.get_by_role("link", name=name, exact=True).first


def heading(page, name):
    return page.get_by_role("heading", name=name).first


def row(page, text):
    return page.get_by_role("row").filter(has_text=text).first


def download(page, target):
    with page.expect_download() as started:
        target.click()
    return parse_csv(started.value.path().read_text())


def test_from_the_overview_to_the_node_and_taint_behind_a_misscheduled_count(demo, visit):
    page = visit(demo)
    expect(heading(page, "3 open incidents")).to_be_visible()

    row(page, "21 of 21 available, 3 misscheduled").get_by_role("link").click()
    row(page, "3 nodes: taint upgrade=pending:NoSchedule").get_by_role("link", name="general-22").click()

    expect(heading(page, "general-22")).to_be_visible()
    expect(row(page, "security/falco")).to_contain_text("UntoleratedTaint: taint upgrade=pending:NoSchedule")
    expect(row(page, "gained taint upgrade=pending:NoSchedule")).to_be_visible()
    page.go_back()
    expect(heading(page, "security/falco")).to_be_visible()


def test_a_zoom_into_last_night_is_in_the_url_and_outlasts_a_refresh(demo, visit):
    page = visit(f"{demo}/daemonsets?workload=logging/fluent-bit&range=24h", timezone_id="Asia/Tokyo")
    wait_for(lambda: chart_lines(page))

    drag_over_chart(page, 0.5, 0.875)

    expect(page.get_by_text("This is the cluster as it was")).to_be_visible()
    query = parse_qs(urlsplit(page.url).query)
    start, end = (datetime.now(UTC) - datetime.fromisoformat(query[name][0]) for name in ("since", "until"))
    assert (round(start / timedelta(hours=1)), round(end / timedelta(hours=1))) == (12, 3)

    def shown(page):
        expect(page.get_by_text("25 of 25 available, 3 misscheduled")).to_be_visible()
        wait_for(lambda: 24 not in chart_lines(page).get("Ready", [24]))
        return (
            chart(page, "chart._fullLayout.xaxis.range"),
            chart_lines(page),
            page.locator("table").all_inner_texts(),
        )

    here, url = shown(page), page.url
    elsewhere = visit(url, timezone_id="Asia/Tokyo")
    assert shown(elsewhere) == here
    wait_for_refresh(page)
    assert (page.url, shown(page)) == (url, here)


def test_who_changed_the_replicas_and_those_rows_as_csv(demo, visit):
    page = visit(demo)
    link(page, "Scale").click()
    expect(heading(page, "Scalable workloads")).to_be_visible()
    control(page, "Search").fill("checkout")
    control(page, "Search").press("Enter")
    expect(page.get_by_role("row")).to_have_count(2)

    link(page, "shop/checkout").click()

    expect(row(page, "6 → 3")).to_contain_text("argocd-controller")
    rows = download(page, page.get_by_role("link", name="These rows"))
    assert [(row["specReplicas"], row["scaledBy"]) for row in rows] == [
        ("6", "kube-controller-manager"),
        ("3", "argocd-controller"),
    ] * 6


def test_a_past_incident_opens_on_its_chart_at_a_moment_when_it_was_open(demo, visit):
    page = visit(f"{demo}/incidents")

    row(page, "monitoring/node-exporter was down").get_by_role("link", name="Open chart").click()

    expect(heading(page, "monitoring/node-exporter")).to_contain_text("uncovered")
    expect(row(page, "31 nodes: nodeSelector kubernetes.io/os=linx")).to_be_visible()
    link(page, "Compare").click()
    expect(row(page, "monitoring/node-exporter")).to_contain_text("desired 31 → 0")
    link(page, "Back to now").click()
    expect(page.get_by_text("Live ·")).to_be_visible()


def test_time_travel_and_utc_from_the_filter_bar(demo, visit):
    page = visit(f"{demo}/daemonsets?namespace=security", timezone_id="Asia/Tokyo")
    expect(page.get_by_text("Live · JST")).to_be_visible()

    page.get_by_role("button", name="Time travel").click()
    page.get_by_text("Times in UTC").click()
    expect(page.get_by_text("Live · UTC")).to_be_visible()
    control(page, "Show the cluster as of").fill("40h")
    control(page, "Show the cluster as of").press("Enter")

    expect(row(page, "security/falco")).to_contain_text("24 of 27")
    expect(page).to_have_url(re.compile(r"namespace=security.*utc=1.*at=20"))
    expect(page.get_by_role("row")).to_have_count(2)


def test_tables_sort_and_nodes_group_by_a_label(demo, visit):
    page = visit(f"{demo}/daemonsets")
    link(page, "Name").click()
    expect(page.get_by_role("row").nth(1)).to_contain_text("cilium")

    link(page, "Nodes").click()
    expect(page.get_by_role("row").nth(1)).to_contain_text("general-07")
    control(page, "Group by label").click()
    page.get_by_role("option", name="pool").click()
    link(page, "gpu").click()

    expect(page.locator(".matrix tbody tr")).to_have_count(4)


def test_downloads_follow_the_filters_and_a_schedules_files_can_be_fetched(demo, visit):
    page = visit(f"{demo}/exports?namespace=shop")

    assert {row["namespace"] for row in download(page, link(page, "scales.csv"))} == {"shop"}
    assert download(page, page.get_by_role("link", name="daily_").first)[0]["event"] == "baseline"


def test_every_page_says_that_it_is_the_demo_and_fits_a_phone(demo, visit):
    page = visit(demo, viewport={"width": 390, "height": 800})
    last_headings = {
        "Overview": "Latest changes",
        "Scale": "Scalable",
        "Incidents": "Mutes",
        "Compare": "From ",
        "Exports": "Download",
        "Collectors": "Observed time",
    }
    for title in PAGES.values():
        link(page, title).click()
        expect(heading(page, last_headings.get(title, title))).to_be_visible()
        expect(page.get_by_text("Demo: a replayed recording")).to_be_visible()
        assert page.locator(".stMain").evaluate("main => main.scrollWidth") <= 390


def test_on_a_phone_the_legend_is_clear_of_the_time_axis_and_a_targets_figures_are_labelled(demo, visit):
    page = visit(f"{demo}/daemonsets?workload=logging/fluent-bit", viewport={"width": 390, "height": 800})
    wait_for(lambda: chart_lines(page))

    overlap = """() => {
        const boxes = (name) => [...document.querySelectorAll(name)].map(at => at.getBoundingClientRect());
        return Math.max(...boxes(".xtick").map(box => box.bottom)) - boxes(".legend")[0].top;
    }"""
    assert -100 < page.evaluate(overlap) <= 0
    link(page, "Overview").click()
    cell = page.locator('td[data-label="Budget left"]').first
    assert "Budget left" in cell.evaluate("cell => getComputedStyle(cell, '::before').content")


def test_the_report_shows_in_the_colours_of_the_dark_theme(demo, visit):
    page = visit(f"{demo}/reports", color_scheme="dark")
    expect(heading(page, "Needs attention")).to_be_visible()

    # A colour that the report's template gains, and the style sheet does not know, shows here.
    misfits = """report => {
        const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
        const lightness = (color) => {
            for (pen.fillStyle of ["black", color]) pen.fillRect(0, 0, 1, 1);
            return Math.max(...pen.getImageData(0, 0, 1, 1).data.slice(0, 3));
        };
        return [...report.querySelectorAll("*")].filter(part => {
            const { color, backgroundColor } = getComputedStyle(part);
            return part.textContent.trim() && (lightness(color) < 150 || lightness(backgroundColor) > 60);
        }).map(part => part.cloneNode().outerHTML);
    }"""
    assert page.locator(".report").evaluate(misfits) == []


def test_a_printed_time_can_be_typed_and_shows_what_happened_then(demo, visit):
    page = visit(f"{demo}/daemonsets?workload=logging/fluent-bit", timezone_id="Asia/Tokyo")
    printed = row(page, "OOMKilled").locator(".time").inner_text()

    for typed in (printed, printed.split()[-1]):
        page.get_by_role("button", name="Time travel").click()
        control(page, "Show the cluster as of").fill(typed)
        control(page, "Show the cluster as of").press("Enter")
        expect(page.get_by_text(f"as it was on {printed}")).to_be_visible()
        expect(row(page, "1 node").filter(has_text="general-07")).to_contain_text("unready")
        expect(control(page, "Show the cluster as of")).to_have_value(typed)
        page.keyboard.press("Escape")
        link(page, "Back to now").click()
        expect(page.get_by_text("Live ·")).to_be_visible()


def test_from_an_incident_to_its_postmortem_and_from_an_agent_to_its_audit(demo, visit):
    page = visit(f"{demo}/incidents", timezone_id="Asia/Tokyo")
    page.get_by_role("link", name="shop/checkout was stuck in a rollout").click()

    expect(row(page, "a rollout began: memory limit 512Mi to 256Mi")).to_be_visible()
    expect(row(page, "2 pods ran out of memory")).to_be_visible()
    wait_for(lambda: 2 in chart_lines(page).get("Available", ()))
    with page.expect_download() as draft:
        link(page, "Download as Markdown").click()
    assert "| Time (JST) |" in draft.value.path().read_text()

    page.goto(f"{demo}/daemonsets?workload=security/falco")
    link(page, "Audit this range").click()
    expect(row(page, "gpu-01")).to_contain_text("UntoleratedTaint")
    for label, text in (("Only nodes with", "pool=spot"), ("Grace for new nodes", "5m")):
        control(page, label).fill(text)
        control(page, label).press("Enter")
        expect(page).to_have_url(re.compile(text[-2:]))
    expect(heading(page, "No: 3 gaps on 3 of 17 nodes")).to_be_visible()
    assert {gap["reason"] for gap in download(page, link(page, "CSV"))} == {"AdmissionDenied"}

    link(page, "Reports").click()
    with page.expect_download() as report:
        link(page, "Download the report").click()
    assert "Needs attention" in report.value.path().read_text()
