"""What `dashboard/internals.py` assumes about Streamlit and Plotly."""

import re
from datetime import UTC

from playwright.sync_api import expect
from plotly.graph_objects import Figure

from kubelapse.dashboard import internals
from kubelapse.dashboard.charts import Chart, Line, TimeAxis
from kubelapse.model.intervals import Interval
from kubelapse.model.times import DAY
from tests.stage import daemonset


def test_the_unchecked_figure_is_what_plotly_would_make():
    chart = Chart(TimeAxis(Interval(0, DAY), UTC))
    chart.lines("Replicas", {Line("Wanted", "grey"): [(0, 3)]}, 170)
    assert Figure(internals.UncheckedFigure(chart.figure()).to_dict()) == Figure(chart.figure())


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
