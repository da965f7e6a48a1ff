import sys
from pathlib import Path

import psutil
from playwright.sync_api import expect

from tests.browser import chart_lines
from tests.cluster import objects
from tests.product import having, parse_csv
from tests.stage import daemonset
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
        page.get_by_role("button", name="Counters CSV").click()
    assert parse_csv(download.value.path().read_text())[-1]["numberReady"] == "2"

    def scheduled():
        return [row for path in product.home.glob("out/*.csv") for row in parse_csv(path.read_text())]

    wait_for(lambda: having(scheduled(), event="changed", numberReady=2))
    listening = [
        connection
        for connection in psutil.Process(server.process.pid).net_connections()
        if connection.status == "LISTEN"
    ]
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
    page.close()
    assert server.stop() == 0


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
