import threading

import pytest
from msgspec.structs import replace
from sqlalchemy import func, select

from kubelapse.base.intervals import Interval
from kubelapse.base.times import DAY, HOUR
from kubelapse.config.settings import Settings
from kubelapse.exports.scheduler import Scheduler
from kubelapse.model.datasets.placement import PLACEMENTS
from kubelapse.reports.deliveries import all_deliveries
from kubelapse.service.pruner import Pruner
from kubelapse.store import reader, retention, schema
from kubelapse.store.conditions import read_conditions
from kubelapse.store.database import Store
from kubelapse.store.errors import StoreError
from kubelapse.store.limits import read_limits
from tests.cluster import objects
from tests.compatibility import outputs
from tests.stage import SCOPE, daemonset
from tests.storing.test_upgrading import execute
from tests.world import AUTOSCALERS, POD_SCOPE, node, pod, watch_all


def prune(stage, **settings):
    Pruner(stage.store, Settings.model_validate(settings), threading.Event(), stage.clock).run_once()


def count(stage, table):
    with stage.store.reading() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def warnings(stage):
    return " ".join(problem.message for problem in read_conditions(stage.store, stage.clock()))


@pytest.mark.every_store
def test_the_state_at_the_cut_stays_and_the_long_dead_go(stage):
    stage.watch(daemonset("quiet"), daemonset("busy", 0), daemonset("dead", owner="Only/here"))
    stage.at(DAY).change(daemonset("busy", 1)).delete("uid-dead").at(2 * DAY).change(daemonset("busy", 2))
    stage.at(50 * DAY).change(daemonset("busy", 3)).at(100 * DAY).apply()
    kept, texts = stage.story(10 * DAY), count(stage, schema.texts)

    prune(stage)

    assert stage.story() == stage.story(0) == kept
    assert kept[:2] == [(10 * DAY, "baseline", "busy", 2), (10 * DAY, "baseline", "quiet", 3)]
    assert (count(stage, schema.changes["daemonsets"]), count(stage, schema.objects)) == (3, 2)
    assert count(stage, schema.texts) == texts - 1
    assert stage.timeline().state_at(stage.start + 5 * DAY) == []
    assert stage.timeline().unobserved(stage.start, stage.clock()) == [
        Interval(stage.start, stage.start + 10 * DAY)
    ]

    # The recorder still remembers the number of the text that was swept.
    stage.change(daemonset("busy", owner="Only/here"))
    assert "Only/here" in stage.csv()


def test_over_its_size_old_placements_go_first_and_the_file_shrinks(stage):
    names = [f"node-{number}" for number in range(300)]
    watch_all(stage, daemonsets=[daemonset("agent")], nodes=list(map(node, names)))
    for hour in range(1, 60):
        renamed = (replace(pod("agent", name), name=f"agent-{name}-{hour}") for name in names)
        stage.at(hour * HOUR).change(*renamed, scope=POD_SCOPE).change(daemonset("agent", hour))
    counters = stage.story()
    assert stage.store.size() > 1.5e6

    prune(stage, max_size="1MB")

    assert stage.store.location.stat().st_size <= 1e6
    assert stage.story() == counters
    assert len(stage.timeline(dataset=PLACEMENTS).state_at(stage.clock())) == 300
    assert "placements before 2026-03-0" in warnings(stage)


@pytest.mark.every_store
def test_it_warns_before_it_drops_rows_that_a_schedule_has_yet_to_export(stage, tmp_path):
    settings = {
        "exports": {"name": "stuck", "dataset": "daemonsets", "every": "1d", "to": tmp_path},
    }
    Scheduler(
        stage.store, list(all_deliveries(Settings.model_validate(settings))), threading.Event(), stage.clock
    ).register()
    whole = stage.watch(daemonset("a")).at(HOUR).change(daemonset("a", 1)).at(20 * DAY).apply().story()

    # By a process that does not have the schedule.
    prune(stage, retention="10d")
    assert "stuck has yet to export" in warnings(stage)
    assert stage.story() == whole

    prune(stage, retention="10d")
    assert stage.story() == [(10 * DAY, "baseline", "a", 1)]


@pytest.mark.every_store
def test_a_read_that_pruning_overtakes_fails_rather_than_skip_rows(stage, monkeypatch):
    monkeypatch.setattr(reader, "_PAGE", 2)
    stage.watch(daemonset("a")).change(*(daemonset("a", number) for number in range(10))).at(DAY).apply()
    rows = stage.timeline().rows(None, None)
    next(rows)

    list(retention.prune(stage.store, "daemonsets", stage.start + HOUR))

    with pytest.raises(StoreError, match="pruned while it was read"):
        list(rows)


def test_a_backup_taken_while_writing_is_whole_and_overwrites_nothing(stage, product):
    stage.watch(daemonset("a", 0), daemonset("b", 0))
    copying = product.start("backup", "copy.db")
    ready = 0
    while copying.process.poll() is None:
        ready += 1
        stage.at(10 * ready).change(daemonset("a", ready), daemonset("b", ready))

    assert "already exists" in product.run("backup", "copy.db", status=1).stderr
    original = stage.story()
    with Store(product.home / "copy.db") as stage.store:
        *copied, _, last = stage.story()
    assert copied == original[: len(copied)]
    assert (len(copied) % 2, last[1]) == (0, "unobserved")
    assert len(copied) > 2


def with_a_change_each_day(stage, days):
    stage.watch(daemonset("a", 0))
    for day in range(1, days + 1):
        stage.at(day * DAY).change(daemonset("a", day))
    return stage.story()


@pytest.mark.every_store
def test_a_process_without_the_setting_goes_by_the_stores_retention(stage):
    prune(stage, retention="400d")
    whole = with_a_change_each_day(stage, 200)

    prune(stage)

    assert stage.story() == whole


def test_a_shorter_retention_first_says_what_it_will_delete(stage):
    prune(stage, retention="400d")
    whole = with_a_change_each_day(stage, 200)

    prune(stage, retention="30d")

    assert stage.story() == whole
    assert "It will delete 170 d of history, from 2026-03-01T00:00:00.000+00:00 to 2026-08-18" in warnings(
        stage
    )
    prune(stage)
    assert stage.story()[0] == (170 * DAY, "changed", "a", 170)


def test_an_upgraded_store_keeps_as_much_as_it_has(product):
    outputs.restore(product, outputs.RELEASES / "e06b788")
    execute(product, f"UPDATE clusters SET sealed = sealed + {200 * DAY}", "UPDATE observed SET until = NULL")

    with Store(product.store, migrate=True) as store, store.reading() as connection:
        assert read_limits(connection).retention == 201 * DAY


def test_a_gap_makes_nothing_old_until_it_has_been_over_for_a_day(stage):
    whole = with_a_change_each_day(stage, 10)
    stage.stop().at(400 * DAY).restart().watch(daemonset("a", 10)).at(400 * DAY + 23 * HOUR).apply()

    prune(stage)
    assert stage.story()[: len(whole)] == whole

    prune(stage.at(401 * DAY + HOUR).apply())
    assert [event for _, event, *_ in stage.story()][-1:] == ["resumed"]
    assert count(stage, schema.changes["daemonsets"]) < 3


def test_a_skipped_standby_pass_prunes_nothing(bare, product):
    objects.add_workload(bare.admin, "daemonsets", bare.namespace, "agent")
    product.start("collect")
    product.wait_for_row("daemonsets", event="added")
    product.wait_until_recorded(seconds=3)
    product.configure(retention="1s")

    for _ in range(2):
        assert "this pass does not" in product.run("collect", "--once", "--standby").stderr

    assert product.export("daemonsets")[0]["event"] == "added"
    assert "kept for 90 d" in product.run("doctor").stdout


@pytest.mark.every_store
def test_a_deleted_namespace_leaves_no_row(stage):
    preview, lasting = (SCOPE._replace(namespace=name) for name in ("preview-1", "ns"))
    stage.watch(daemonset("agent"), scope=lasting).watch(
        daemonset("web", namespace="preview-1"), scope=preview
    )
    stage.watch(scope=AUTOSCALERS._replace(namespace="preview-1"))
    stage.at(DAY).delete("uid-web", scope=preview).lose_watch(preview)
    stage.lose_watch(AUTOSCALERS._replace(namespace="preview-1")).at(100 * DAY).apply()

    prune(stage)

    with stage.store.reading() as connection:
        left = [row for table in schema.metadata.sorted_tables for row in connection.execute(select(table))]
    assert "preview-1" not in str(left)
    assert stage.story() == [(10 * DAY, "baseline", "agent", 3)]
