"""A wrong clock may cost a gap and no more."""

from email.utils import formatdate

import pytest

from kubelapse.base.clock import PROCESS_CLOCK
from kubelapse.base.times import DAY, HOUR, MINUTE, SECOND, format_time, wall_clock
from kubelapse.recorder import timekeeping
from tests.cluster import objects
from tests.cluster.proxy import Request
from tests.forking import AHEAD_BY
from tests.stage import Clock, Stage, daemonset
from tests.waiting import wait_for

YEAR = 365 * DAY


@pytest.fixture
def set_ahead(product):
    """Sets the clock of the machine that the product runs on."""
    path, draft = product.home / "ahead", product.home / "ahead.new"
    product.env[AHEAD_BY] = str(path)

    def set_ahead(by):
        draft.write_text(str(by))
        draft.replace(path)

    set_ahead(0)
    return set_ahead


@pytest.fixture
def past(store, product):
    """A week of another cluster's history. Returns a check that all of it is still there."""
    stage = Stage(store, Clock(wall_clock() - 7 * DAY), cluster="other").watch(daemonset("old", 0))
    for day in range(1, 7):
        stage.at(day * DAY).change(daemonset("old", day))
    stage.at(7 * DAY - MINUTE).stop()
    rows = product.rows("daemonsets", name="old")
    assert len(rows) == 8
    product.configure(interval="1s", incidents={"hold": {"replicas_short": "2s"}})
    return lambda: product.rows("daemonsets", name="old") == rows


def assert_on_time_and_alerting(trial):
    product = trial.product
    objects.add_workload(trial.admin, "deployments", trial.namespace, "web")
    incident = product.wait_for_incident(type="replicas_short")
    times = [incident["opened"], *(row["time"] for row in product.rows("daemonsets"))]
    assert max(times) < format_time(wall_clock() + MINUTE)


@pytest.mark.parametrize("step", [YEAR, 2 * HOUR, -2 * HOUR], ids=["a year", "2 hours", "2 hours back"])
def test_a_step_under_a_running_collector_costs_nothing_and_is_named(trial, product, past, set_ahead, step):
    product.start("collect")
    trial.wait_until_watching()

    set_ahead(step)

    wait_for(lambda: any("clock is failing" in problem for problem in product.problems()))
    assert_on_time_and_alerting(trial)
    said = product.run("doctor", status=int(step < 0)).stdout
    assert f"This machine's clock is {'365 d' if step == YEAR else '2 h'} " in " ".join(said.split())
    set_ahead(0)
    wait_for(lambda: not product.problems())
    trial.assert_recovered(with_gap=False)
    assert past()


def test_a_poll_from_a_machine_that_is_a_year_ahead_goes_by_the_server(trial, product, past, set_ahead):
    set_ahead(YEAR)

    assert "365 d ahead of" in product.run("collect", "--once").stderr

    set_ahead(0)
    assert past()
    product.start("collect")
    assert_on_time_and_alerting(trial)


@pytest.mark.every_store
@pytest.mark.parametrize("step", [YEAR, 2 * HOUR], ids=["a year", "2 hours"])
def test_a_step_that_the_server_shares_costs_a_gap(
    proxy, trial, store, product, past, set_ahead, step, monkeypatch
):
    def step_both(by):
        monkeypatch.setattr(
            Request, "date_time_string", lambda _: formatdate((wall_clock() + by) / SECOND, usegmt=True)
        )
        set_ahead(by)

    product.run("collect", "--once")
    step_both(step)
    trial.change()
    product.run("collect", "--once")
    step_both(0)
    assert "FAIL  clock: The store is" in product.run("doctor", status=1).stdout

    product.start("collect")

    assert_on_time_and_alerting(trial)
    trial.wait_until_watching()
    assert past()
    assert "clock" not in product.run("doctor").stdout


def test_a_running_collector_comes_back_from_a_step_that_the_server_shared(
    proxy, trial, product, past, set_ahead, monkeypatch
):
    running = product.start("collect")
    trial.wait_until_watching()
    for by, words in ((YEAR, "recording into"), (0, "must have been ahead")):
        before = running.log.count(words)
        monkeypatch.setattr(
            Request,
            "date_time_string",
            lambda _, by=by: formatdate((wall_clock() + by) / SECOND, usegmt=True),
        )
        set_ahead(by)
        wait_for(lambda words=words, before=before: running.log.count(words) > before)

    assert_on_time_and_alerting(trial)
    trial.assert_recovered()
    assert past()


def test_a_server_that_is_behind_the_store_is_not_believed(proxy, trial, product, store, monkeypatch):
    Stage(store, Clock(wall_clock() - HOUR), cluster="other").watch(daemonset("old")).stop()
    monkeypatch.setattr(
        Request, "date_time_string", lambda _: formatdate((wall_clock() - 3 * HOUR) / SECOND, usegmt=True)
    )
    began = format_time(wall_clock())

    product.run("collect", "--once")

    assert product.rows("daemonsets", name="agent")[0]["time"] > began


def test_time_passes_between_polls_in_a_store_with_too_much_future_to_drop(store, monkeypatch):
    Stage(store, Clock(wall_clock())).watch(daemonset("a")).at(3 * DAY).apply().stop()
    times = []
    monkeypatch.setattr(PROCESS_CLOCK, "set", lambda now, is_held: times.append(now))

    for now in (began := wall_clock(), began + 5 * MINUTE):
        timekeeping.settle(store, now, server=now)

    assert times[1] - times[0] == 5 * MINUTE
