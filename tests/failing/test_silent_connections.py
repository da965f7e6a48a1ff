"""Time that turns out not to have been seen does not read as observed."""

import threading
import time

import pytest

from kubelapse.base.times import parse_time, wall_clock
from kubelapse.kube import client
from kubelapse.kube.watching import lateness, watch
from tests.cluster import objects
from tests.waiting import wait_for


class Line:
    """The way to the server. While it is down nothing comes through, and no connection is reset."""

    def __init__(self, proxy):
        self.is_up = threading.Event()
        self.is_up.set()
        self.loses_what_was_sent = False
        proxy.intercept = self._forward

    def _forward(self, request):
        self.is_up.wait(60)
        response = request.upstream()
        try:
            return request.stream(self._chunks(response), response.status)
        finally:
            response.close()

    def _chunks(self, response):
        for chunk in iter(lambda: response.read1(65536), b""):
            if not self.is_up.is_set():
                (threading.Event() if self.loses_what_was_sent else self.is_up).wait(60)
            yield chunk


@pytest.mark.parametrize("fault", ["held up", "held up behind a deletion", "lost"])
def test_an_outage_that_came_and_went_behind_a_silent_connection_is_a_gap(proxy, trial, monkeypatch, fault):
    is_lost = fault == "lost"
    objects.add_workload(trial.admin, "daemonsets", trial.namespace, "other")
    monkeypatch.setattr(lateness, "LATE_SECONDS", 3)
    monkeypatch.setattr(client, "SILENCE_SECONDS", 14 if is_lost else 60)
    monkeypatch.setattr(watch, "_RESUME_SECONDS", 60)
    line, product = Line(proxy), trial.product
    line.loses_what_was_sent = is_lost
    trial.start()
    product.wait_until_recorded(seconds=4)

    line.is_up.clear()
    went_down = wall_clock()
    if "deletion" in fault:
        trial.admin.delete("daemonsets", trial.namespace, "other")
    trial.change()
    # The length of the outage is what this is about.
    time.sleep(5)
    trial.change()
    came_back = wall_clock()
    line.is_up.set()

    wait_for(lambda: "resumed" in trial.events())
    times = {row["event"]: parse_time(row["time"], 0) for row in product.rows("daemonsets", name="agent")}
    assert times["unobserved"] <= went_down < came_back <= times["resumed"]
    trial.assert_recovered()


def test_a_change_after_a_long_quiet_is_no_gap(proxy, trial, monkeypatch):
    monkeypatch.setattr(lateness, "LATE_SECONDS", 4)
    trial.start()

    trial.product.wait_until_recorded(seconds=6)

    trial.assert_recovered(with_gap=False)


def test_nor_is_a_write_that_leaves_no_time_on_what_changed_last(trial, product, monkeypatch):
    monkeypatch.setattr(lateness, "LATE_SECONDS", 4)
    admin, namespace = trial.admin, trial.namespace
    trial.start()
    objects.add_workload(admin, "deployments", namespace, "web", replicas=1)
    objects.add_workload(admin, "daemonsets", namespace, "other")
    objects.add_workload(admin, "statefulsets", namespace, "db")
    admin.set_status("statefulsets", namespace, "db", replicas=1, readyReplicas=1)
    product.wait_until_recorded(seconds=6)

    # A count of zero is left out, and taking a field away does not date the write.
    admin.set_status("statefulsets", namespace, "db", readyReplicas=0)
    admin.scale("deployments", namespace, "web", 2)
    admin.delete("daemonsets", namespace, "other")

    product.wait_for_row("daemonsets", event="deleted")
    assert product.wait_for_state("scales", "web", specReplicas=2)["event"] == "changed"
    assert product.wait_for_state("scales", "db", readyReplicas=0)["event"] == "changed"
    trial.assert_recovered(with_gap=False)
