import re
import shlex
import sys
from html import unescape
from pathlib import Path

import urllib3
from playwright.sync_api import expect

from kubelapse.base.times import HOUR, wall_clock
from kubelapse.history.page_url import PAGES
from kubelapse.model.datasets.catalog import OVER_TIME
from tests.browser import chart_lines
from tests.cluster import objects
from tests.dashboard.reading import Page
from tests.product import having, parse_csv
from tests.stage import Clock, Stage, daemonset
from tests.waiting import free_port, wait_for


def test_a_change_appears_without_a_reload_while_a_schedule_writes_files(live, product, visit):
    objects.add_node(live.admin, "node-0")
    objects.add_workload(live.admin, "daemonsets", live.namespace, "agent")
    product.configure(exports=[{"name": "often", "dataset": "daemonsets", "every": "2s", "to": "out"}])
    server = product.serve()
    page = visit(f"{server.url}/daemonsets")
    page.get_by_role("link", name="agent").click()
    expect(page.get_by_text("1 of 1 available")).to_be_visible()
    page.evaluate("window.neverReloaded = true")

    objects.add_node(live.admin, "node-1")

    expect(page.get_by_text("2 of 2 available")).to_be_visible()
    wait_for(lambda: 2 in chart_lines(page).get("Ready", ()))
    assert page.evaluate("window.neverReloaded")
    with page.expect_download() as download:
        page.get_by_role("link", name="Counters CSV").click()
    assert parse_csv(download.value.path().read_text())[-1]["numberReady"] == "2"

    def scheduled():
        return [row for path in product.home.glob("out/*.csv") for row in parse_csv(path.read_text())]

    wait_for(lambda: having(scheduled(), event="changed", numberReady=2))
    listening = [
        connection
        for process in server.processes
        for connection in process.net_connections()
        if connection.status == "LISTEN"
    ]
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
    page.close()
    assert server.stop() == 0


def serve_five_hours(store, product):
    """The number of ready pods is 0 at first, and rises by one every hour, on the half hour."""
    stage = Stage(store, Clock(wall_clock() - 5 * HOUR)).watch(daemonset("agent", 0, 9))
    for hour in range(5):
        stage.at(hour * HOUR + HOUR // 2).change(daemonset("agent", hour + 1, 9))
    stage.at(5 * HOUR).apply().stop()
    return product.serve("--no-collect")


def test_a_download_honours_each_parameter_or_refuses_it(store, product):
    server = serve_five_hours(store, product)

    def download(path):
        answer = urllib3.request("GET", f"{server.url}/download/{path}")
        return answer.status, answer.data.decode()

    def ready(query):
        return "".join(row["numberReady"] for row in parse_csv(download(f"daemonsets.csv?{query}")[1]))

    assert [ready(query) for query in ("", "range=1h&utc=1", "range=2h&until=1h")] == ["012345", "45", "234"]
    for path, said in {
        "scales.csv?range=soon": "not a duration",
        "scales.csv?range=1h&since=2h": "'range' or 'since'",
        "scales.csv?namespaces=shop": "'namespace'",
        "scales.csv?at=1h&range=1h": "'at'",
        "summary.csv?at=1h": "'at' does not apply",
        "scales.csv?node=a": "'node' does not apply",
        "scales.csv?changed=replicas": "no column 'replicas'",
        "scales.csv?workload=ns/agent": "no workload 'ns/agent'",
        "differences.csv": "two moments",
        "scales.csv?selector=a=b&selector=c=d": "'selector' only once",
        "scales.csv?utc=1&timezone=Europe/Berlin": "'utc' or 'timezone'",
        "nodes.csv?namespace=shop": "no namespace",
        "file?schedule=x&since=1&range=1h": "'range'",
    }.items():
        status, text = download(path)
        assert (status, said in text) == (400, True), (path, text)


def test_every_link_of_the_exports_view_downloads_whatever_the_page_was_asked(store, product, visit):
    server = serve_five_hours(store, product)
    page = visit(f"{server.url}/exports?range=2h&at=1h&utc=1&namespace=ns&cluster=prod&search=x&search=agent")
    links = page.locator("a[href*='download/']")
    # The search's matches have one too.
    expect(links).to_have_count(len(OVER_TIME) + 1)

    answers = {
        link.inner_text(): urllib3.request("GET", link.evaluate("link => link.href")) for link in links.all()
    }

    assert {answer.status for answer in answers.values()} == {200}
    assert parse_csv(answers["daemonsets.csv"].data.decode())[0]["numberReady"] == "3"


def test_serve_exits_when_another_recorder_has_the_cluster(bare, product):
    objects.add_workload(bare.admin, "daemonsets", bare.namespace, "agent")
    product.start("collect")
    product.wait_for_row("daemonsets")

    assert "--no-collect" in product.run("serve", "--port", free_port(), status=1).stderr


def test_streamlit_run_from_a_clone_shows_the_default_store(stage, product, visit):
    stage.watch(daemonset("agent")).stop()
    port = free_port()
    app = Path(__file__).parents[2] / "dashboard" / "app.py"

    page = visit(
        product.start_peer(sys.executable, "-m", "streamlit", "run", app, f"--server.port={port}")
        .wait_until_serving(port, "/")
        .url
    )

    expect(page.get_by_text("Nothing is being observed")).to_be_visible()
    wait_for(lambda: chart_lines(page))


def test_every_list_has_a_download_and_a_command_that_give_the_same_rows(demo_store, product):
    product.env["KUBELAPSE_STORE"] = str(demo_store.location)
    server = product.serve("--no-collect")
    # Its end is in the past, so that the rows cannot move between the two questions.
    when = "range=6d&until=30m"
    details = (
        "daemonsets?workload=logging/fluent-bit&",
        "scale?workload=shop/checkout&",
        "nodes?node=general-15&",
    )
    links = {}
    for address in (*(f"{path}?" for path in PAGES if path != "exports"), *details, "scale?search=front&"):
        shown = Page(demo_store, address + when)
        for section in shown.html.split("<section")[1:]:
            found = re.findall(r'<a href="\./([^"]*)" title="The same as: ([^"]*)"', section)
            links |= {unescape(url): shlex.split(unescape(command))[1:] for url, command in found}
            is_list = re.search("<table|<article|<li>", section) and not re.search(
                "<h2>(Counters|Clusters)", section
            )
            assert found or not is_list, section

    for url, command in links.items():
        downloaded = urllib3.request("GET", f"{server.url}/{url}").data.decode()
        assert downloaded == product.run(*command).stdout
        assert parse_csv(downloaded), url
    listed = Page(demo_store, f"scale?search=front&{when}").rows("Scalable")
    assert len(product.export("scales", "--at", "30m", "--search", "front")) == len(listed) == 1
