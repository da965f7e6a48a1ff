"""Takes the pictures in docs/images from the demo. Given a folder, takes every view in both themes."""

import argparse
import tempfile
from pathlib import Path

from kubelapse.history.page_url import PAGES
from tests import browser as browsers
from tests.product import Product

IMAGES = Path(__file__).parents[1] / "docs" / "images"
DETAILS = {
    "daemonset": "daemonsets?workload=logging/fluent-bit",
    "workload": "scale?workload=shop/storefront&kind=Deployment",
    "cronjob": "jobs?workload=shop/backup",
    "node": "nodes?node=general-15",
    "past": "incidents?range=7d",
    "audit": "reports?workload=security/falco",
}
FOR_THE_DOCS = (
    ("overview", "", "light", 1010),
    ("daemonset", DETAILS["daemonset"], "dark", 1290),
    ("workload", "scale?workload=shop/checkout&at=49h&since=52h&until=46h", "light", 1130),
    ("nodes", "nodes?group=topology.kubernetes.io/zone", "dark", 720),
)


def take(browser, url, theme, height, path):
    visitor = browsers.Visitor(browser, color_scheme=theme, viewport={"width": 1280, "height": height})
    visitor.page.goto(url)
    visitor.page.wait_for_selector("nav")
    browsers.wait_for_refresh(visitor.page)
    visitor.page.screenshot(path=path)
    visitor.context.close()
    print(path, *visitor.faults)


def take_report(browser, url, path):
    page = browser.new_page(viewport={"width": 800, "height": 600})
    page.set_content(page.request.get(f"{url}/download/report.html?range=3d").text())
    page.screenshot(path=path, full_page=True)
    print(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    folder = parser.parse_args().folder
    views = {path or "overview": path for path in PAGES} | DETAILS
    everything = [
        (f"{name}-{theme}", path, theme, 1400) for name, path in views.items() for theme in ("light", "dark")
    ]
    with tempfile.TemporaryDirectory() as home, browsers.launch() as browser:
        product = Product(Path(home))
        try:
            url = product.serve(command="demo").url
            for name, path, theme, height in everything if folder else FOR_THE_DOCS:
                take(browser, f"{url}/{path}", theme, height, (folder or IMAGES) / f"{name}.png")
            take_report(browser, url, (folder or IMAGES) / "report.png")
        finally:
            product.close(quietly=True)


if __name__ == "__main__":
    main()
