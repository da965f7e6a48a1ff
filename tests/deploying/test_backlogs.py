"""Every incident is told, and the worst first."""

import threading

import pytest

from kubelapse.base.times import MINUTE
from kubelapse.model.datasets.incident import Pattern
from kubelapse.store.mutes import add_mute
from tests.cluster import objects
from tests.deploying.notifying import CLOSING, OPENING, break_web, mend_web, notify, titles
from tests.waiting import wait_for
from tests.world import DEPLOYMENTS, deployment, run_to, watch_all


@pytest.mark.every_store
def test_an_incident_that_came_and_went_between_two_passes_is_told_once(stage, hook):
    notify(watch_all(stage), hook)
    mend_web(break_web(stage))

    assert [notify(run_to(stage, minute), hook) for minute in (15, 16, 26, 27, 40)] == [
        [OPENING, CLOSING]
    ] * 5


def test_a_new_route_is_not_told_the_past(stage, hook):
    mend_web(break_web(stage))

    assert [notify(run_to(stage, minute), hook) for minute in (14, 15)] == [[], []]


def test_a_pager_hears_of_a_missed_incident_that_was_critical_for_a_while(stage, hook):
    notify(watch_all(stage, deployments=[deployment("web", 1)]), hook, severities="critical")
    for minute, available in ((11, 0), (13, 1), (15, 3)):
        run_to(stage, minute).change(deployment("web", available), scope=DEPLOYMENTS)

    assert notify(run_to(stage, 30), hook, severities="critical") == [OPENING, CLOSING]


@pytest.mark.parametrize(("muted_minutes", "told"), [(30, []), (12, [OPENING, CLOSING])])
def test_a_missed_incident_is_told_only_if_it_outlasted_its_mute(stage, hook, muted_minutes, told):
    add_mute(stage.store, stage.start, stage.start + muted_minutes * MINUTE, "", Pattern(("prod",)), "")
    notify(watch_all(stage), hook)
    mend_web(run_to(break_web(stage), 14))

    assert notify(run_to(stage, 40), hook) == told


def test_a_critical_incident_goes_before_the_warnings_that_are_waiting(stage, hook):
    hook.status = 503
    warnings = [deployment(f"w{number}", 1) for number in range(20)]
    notify(run_to(watch_all(stage, deployments=warnings), 11), hook)
    run_to(stage.change(deployment("web", 0), scope=DEPLOYMENTS), 22)

    hook.status = 200

    told = notify(stage, hook)
    assert (told[0], len(told)) == (OPENING, 21)


def test_a_critical_incident_that_opens_while_warnings_are_being_sent_overtakes_them(stage, hook):
    def break_web_during_the_second(*_):
        if len(hook.tried) == 2:
            run_to(stage.change(deployment("web", 0), scope=DEPLOYMENTS), 22)

    hook.answer = break_web_during_the_second
    run_to(watch_all(stage, deployments=[deployment(f"w{number}", 1) for number in range(20)]), 11)

    told = notify(stage, hook)

    assert (told[2], len(told)) == (OPENING, 21)


def test_in_a_single_poll_a_slow_route_holds_up_no_other(bare, product, hook):
    pager_has_heard, waited = threading.Event(), []

    def answer(place, _):
        if place == "pager":
            pager_has_heard.set()
        else:
            waited.append(pager_has_heard.wait(10))

    hook.answer = answer
    objects.add_workload(bare.admin, "deployments", bare.namespace, "web")
    product.configure(
        incidents={"hold": {"replicas_short": "1s"}},
        notifications=[{"name": name, "url": f"{hook.url}/{name}"} for name in ("chat", "pager")],
    )

    wait_for(lambda: product.run("collect", "--once") and titles(hook.received, "pager"))

    assert waited == [True]
