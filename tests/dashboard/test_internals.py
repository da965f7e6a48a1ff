"""What `dashboard/internals.py` assumes about Streamlit."""

import re
import sys

from playwright.sync_api import expect

from kubelapse.dashboard import internals
from kubelapse.dashboard.routes import SCRIPT
from tests.stage import daemonset


def test_streamlit_has_the_elements_that_we_name_and_follows_a_link_without_loading(stage, product, visit):
    stage.watch(daemonset("agent")).stop()
    # An inner page, for which `visit` would report the 404s that the root hint prevents.
    page = visit(f"{product.serve('--no-collect').url}/daemonsets")
    expect(page.get_by_role("heading", name="DaemonSets")).to_be_visible()
    named = set(re.findall(r'\.st[A-Z]\w+|\[data-testid="\w+"\]', internals.STYLE + internals.SCRIPT))
    # This one is there only while a script runs for a while.
    for selector in named - {'[data-testid="stStatusWidget"]'}:
        expect(page.locator(selector).first).to_be_attached()

    page.evaluate("window.wasNotLoadedAgain = true")
    page.get_by_role("link", name="Collectors").click()

    expect(page.get_by_role("heading", name="Clusters")).to_be_visible()
    assert page.evaluate("window.wasNotLoadedAgain")


def test_no_module_beside_the_script_hides_one_of_pythons():
    # Streamlit puts that folder first on the import path.
    names = {path.stem for path in SCRIPT.parent.glob("*.py")}
    assert "page" in names
    assert not names & sys.stdlib_module_names
