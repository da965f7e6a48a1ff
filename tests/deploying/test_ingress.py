"""Behind a real nginx: below a path, and with two replicas that take turns."""

import socket

import pytest
import requests
from playwright.sync_api import expect

from kubelapse.base.times import MINUTE, wall_clock
from kubelapse.server.address import usable
from tests.deploying.ingress import serve_below_a_path
from tests.product import parse_csv
from tests.stage import Clock, Stage, daemonset
from tests.waiting import free_port


@pytest.mark.parametrize("is_stripped", [False, True])
def test_pages_downloads_and_the_api_work_below_a_path_with_no_affinity(store, product, visit, is_stripped):
    stage = Stage(store, Clock(wall_clock() - MINUTE)).watch(daemonset("agent"), daemonset("other"))
    stage.at(10).change(daemonset("agent", 1)).at(20).apply()
    root, replicas = serve_below_a_path(product, is_stripped)

    page = visit(root)
    page.get_by_role("link", name="ns/agent").first.click()
    expect(page.locator(".js-plotly-plot").first).to_be_visible()
    page.reload()
    expect(page.locator(".js-plotly-plot").first).to_be_visible()
    assert page.url.startswith(f"{root}/daemonsets?")
    for _ in range(4):
        with page.expect_download() as download:
            page.locator('a[href*="download/daemonsets.csv"]').first.click()
        assert [row["numberReady"] for row in parse_csv(download.value.path().read_text())] == ["3", "1"]

    first = requests.get(f"{root}/api/v1/status?limit=1", timeout=30)
    second = requests.get(first.links["next"]["url"], timeout=30)
    assert [one.json()["workloads"][0]["name"] for one in (first, second)] == ["agent", "other"]
    assert "agent" in product.run("status", "--server", root).stdout
    turns = (product.home / "turns.log").read_text().splitlines()
    assert {line.split()[0] for line in turns if "/download/" in line} == set(replicas)


def loopback_of_ipv6():
    """Containers often lack ::1. An IPv6 socket can then still have IPv4's loopback address."""
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return "::ffff:127.0.0.1"
    return "::1"


@pytest.mark.parametrize("command", ["serve", "collect"])
def test_it_serves_on_ipv6(bare, product, command):
    address, port = loopback_of_ipv6(), free_port()
    running = product.start(
        command, "--address", address, "--port" if command == "serve" else "--metrics-port", port
    )
    running.wait_until_serving(port, host=f"[{address}]")

    assert requests.get(f"{running.url}/api/v1/openapi.json", timeout=30).ok


def test_every_address_means_ipv4_on_a_machine_without_ipv6(monkeypatch):
    monkeypatch.setattr(socket, "has_dualstack_ipv6", lambda: False)

    assert (usable("::"), usable("::1")) == ("0.0.0.0", "::1")
