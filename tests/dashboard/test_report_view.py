"""The report on the Reports page."""

import threading

import pytest

from kubelapse.base.errors import UsageError
from kubelapse.base.times import MINUTE
from kubelapse.dashboard.background import Background
from kubelapse.history.page_url import stamp
from tests.dashboard.reading import page, text_of
from tests.stage import START
from tests.waiting import wait_for
from tests.world import deployment, run_to, watch_all


def test_the_page_shows_the_report_that_it_downloads_and_cluster_text_stays_text(stage, product):
    name = "</body><img src=x>"
    run_to(watch_all(stage, deployments=[deployment(name, 0), deployment("web", 0, namespace="other")]), 30)
    since, until = stamp(START), stamp(START + 25 * MINUTE)

    shown = page(stage, f"reports?since={since}&until={until}&namespace=ns")

    product.run("report", "--since", since, "--until", until, "-n", "ns", "--to", "report.html")
    file = (product.home / "report.html").read_text()
    assert text_of(file[file.index("<body") :]) in shown.text
    assert f"ns/{name}" in shown.text
    assert "<img" not in shown.html
    assert f"since={since}&until={until}" in shown.address_of("Download the report")


def test_a_slow_part_holds_up_no_refresh_and_is_written_once():
    background, may_end, begun = Background(patience=0), threading.Event(), []

    def write():
        begun.append(True)
        may_end.wait(60)
        return "written"

    assert [background.latest(key, write) for key in ("week", "week", "day")] == [None] * 3
    wait_for(lambda: begun)
    assert len(begun) == 1
    may_end.set()

    assert wait_for(lambda: background.latest("week", write)) == "written"


def test_the_error_of_a_slow_part_reaches_the_page_and_stops_no_other():
    def fail():
        raise UsageError("Too early.")

    background = Background(patience=None)

    with pytest.raises(UsageError, match="Too early"):
        background.latest("bad", fail)
    assert background.latest("good", lambda: "written") == "written"
