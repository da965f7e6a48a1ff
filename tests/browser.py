"""Finds a Chromium for Playwright to drive. Run as a module, it installs one if there is none."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

_QUIET = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
)

expect.set_options(timeout=45_000)


def chromium_on_path():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def launch():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_on_path(), args=_QUIET)
        yield browser
        browser.close()


class Visitor:
    """A new browser profile that notes console errors and requests to any other host."""

    def __init__(self, browser, **options):
        self.context = browser.new_context(**{"viewport": {"width": 1280, "height": 1000}} | options)
        self.context.set_default_timeout(45_000)
        self.page = self.context.new_page()
        self.faults = []
        self.page.on("console", lambda line: line.type == "error" and self.faults.append(line.text))
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("request", lambda request: self._check(request.url))
        self.page.on("websocket", lambda socket: self._check(socket.url))

    def _check(self, url):
        if urlsplit(url).scheme not in ("data", "blob") and urlsplit(url).hostname != "127.0.0.1":
            self.faults.append(f"request to {url}")


def control(page, label):
    """A box or a menu. Until its run ends, Streamlit also keeps the one that this replaced."""
    return page.locator(f'.stElementContainer:not([data-retained]) input[aria-label="{label}"]')


def chart(page, question):
    """`question` is JavaScript about the page's Plotly element, `chart`."""
    return page.evaluate(
        f"""() => {{
            const [chart, outgoing] = document.querySelectorAll('.js-plotly-plot');
            return chart?._fullLayout && !outgoing ? {question} : null;
        }}"""
    )


def chart_lines(page):
    """The y values of each line, by name."""
    return chart(page, "Object.fromEntries(chart._fullData.map(one => [one.name, [...one.y ?? []]]))") or {}


def point_at(page, share):
    """Moves the pointer to a share of the time axis, in the chart's lowest panel."""
    area = page.locator(".js-plotly-plot .nsewdrag").last
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    page.mouse.move(box["x"] + share * box["width"], box["y"] + 10, steps=8)


def drag_over_chart(page, start, end):
    point_at(page, start)
    page.mouse.down()
    point_at(page, end)
    page.mouse.up()


def wait_for_refresh(page, times=1):
    """Until the page has been drawn, and then drawn again."""
    for _ in range(times):
        last = page.wait_for_function("window.kubelapseRefresh?.drawnAt").json_value()
        page.wait_for_function("last => window.kubelapseRefresh.drawnAt > last", arg=last)


def _install():
    if shutil.which("apt-get") and os.geteuid() == 0:
        subprocess.run(["apt-get", "update", "-qq"], check=False)
        command = ["apt-get", "install", "-qq", "--yes", "--no-install-recommends", "chromium"]
        subprocess.run(command, check=False, stdout=subprocess.DEVNULL)
    if not chromium_on_path():
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)


if __name__ == "__main__":
    if not chromium_on_path():
        _install()
    print(f"Browser: {chromium_on_path() or 'Chromium from Playwright'}")
