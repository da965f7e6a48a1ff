"""What a route hears when an open incident gets worse."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations

from kubelapse.base.times import MINUTE
from kubelapse.model.datasets.incident import Pattern
from kubelapse.store.migrations.versions import v0012_complete_old_rows
from kubelapse.store.mutes import add_mute
from kubelapse.store.schema import notices, sent
from tests.deploying.notifying import CLOSING, OPENING, fail_pods, keep_notifying, notify
from tests.world import DEPLOYMENTS, deployment, run_to, watch_all


@pytest.mark.every_store
def test_an_escalation_is_told_once_and_opens_the_incident_for_a_pager(stage, hook):
    def tell():
        routes = {"all": (), "mild": "warning", "pager": "critical"}
        return [notify(stage, hook, name, severities=wanted) for name, wanted in routes.items()]

    warning, update = (
        "Warning: ns/web is short (1 of 3) in prod",
        "Now critical: ns/web is down (0 of 3) in prod",
    )
    run_to(watch_all(stage, deployments=[deployment("web", 1)]), 11)
    assert tell() == [[warning], [warning], []]

    for minute, available in ((23, 0), (35, 1), (47, 0), (59, 3)):
        run_to(stage.change(deployment("web", available), scope=DEPLOYMENTS), minute)
        told = tell()

    assert told == [[warning, update, CLOSING], [warning, update, CLOSING], [OPENING, CLOSING]]


def test_growth_is_told_when_it_is_marked_and_not_at_every_step(stage, hook):
    counts = []
    for step, failing in enumerate((1, 2, 3, 30, 33, 2, 31), 1):
        counts.append(len(notify(run_to(fail_pods(stage, failing), 11 * step), hook)))

    assert counts == [1, 1, 1, 2, 2, 2, 2]
    _, title, body = hook.received[1]
    assert title == "Warning, spreading: ns/a has no working pod on 30 nodes in prod: crash loop"
    assert body.startswith("It has spread from 1 node to 30.\n")


def test_an_incident_that_keeps_spreading_is_told_at_most_every_five_minutes(stage, hook):
    for minute, failing in enumerate((1, 4, 8, 16, 32), 1):
        run_to(fail_pods(stage, failing), minute)

    assert len(keep_notifying(stage, hook, 15)) == 2
    assert len(keep_notifying(stage, hook, 30)) == 3
    assert hook.received[-1][2].startswith("It has spread from 4 nodes to 32.")


def test_an_update_waits_for_the_end_of_a_mute(stage, hook):
    notify(run_to(fail_pods(stage, 1), 11), hook)
    add_mute(stage.store, stage.clock(), stage.start + 30 * MINUTE, "", Pattern(namespaces=("ns",)), "")
    fail_pods(stage, 30)
    assert (len(notify(run_to(stage, 29), hook)), len(notify(run_to(stage, 31), hook))) == (1, 2)


@pytest.mark.every_store
def test_replicas_that_run_side_by_side_repeat_nothing(stage, hook):
    with ThreadPoolExecutor(3) as replicas:
        for step, failing in enumerate((1, 8, 30, 0), 1):
            run_to(fail_pods(stage, failing), 11 * step)
            list(replicas.map(lambda _: notify(stage, hook), range(6)))

    words = [title.partition(":")[0] for title in notify(stage, hook)]
    assert words == ["Warning", "Warning, spreading", "Warning, spreading", "Closed"]


@pytest.mark.parametrize(("failing", "messages"), [(9, 1), (30, 2)])
def test_growth_counts_from_the_opening_that_an_older_release_sent(stage, hook, failing, messages):
    notify(run_to(fail_pods(stage, 8), 11), hook)
    with stage.store.writing() as connection:
        connection.execute(notices.update().values(nodes=None, workloads=None))
        sent.drop(connection)
        with Operations.context(MigrationContext.configure(connection)):
            v0012_complete_old_rows.upgrade()

    assert len(notify(run_to(fail_pods(stage, failing), 22), hook)) == messages
