import sqlite3
from contextlib import closing

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import event

from kubelapse.base.intervals import Interval
from kubelapse.base.times import DAY
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.history.rows.tracks import TrackHistory
from kubelapse.history.workloads.scaling import autoscaler_rows
from kubelapse.model.access import FULL_ACCESS, access_to
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.pipeline.observations import Changed
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.store import schema
from kubelapse.store.database import Store
from kubelapse.store.errors import StoreError
from kubelapse.store.reader import Reader
from tests.stage import START, daemonset
from tests.world import AUTOSCALERS, DEPLOYMENTS, STATEFULSETS, autoscaler, deployment


def execute(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


@pytest.mark.every_store
def test_the_migrations_arrive_at_the_schema(store):
    with store.writing() as connection:
        # A new store is made from the schema itself.
        schema.metadata.drop_all(connection)
        schema.version.drop(connection)
        config = Config()
        config.set_main_option("script_location", "kubelapse.store:migrations")
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, schema.metadata) == []
        assert context.get_current_revision() == schema.REVISION


def test_a_new_store_can_be_read_while_written_and_can_give_space_back(store):
    assert execute(store.location, "PRAGMA journal_mode") == [("wal",)]
    assert execute(store.location, "PRAGMA auto_vacuum") == [(2,)]


def make_foreign(path):
    execute(path, "CREATE TABLE recipes (name TEXT)")


def make_newer(path):
    Store(path, create=True).close()
    execute(path, "UPDATE alembic_version SET version_num = '9999'")


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (make_foreign, "another program's database"),
        (make_newer, "newer kubelapse"),
        (lambda path: path.write_text("my notes\n" * 100), "not a kubelapse store"),
        (lambda path: path.write_text("x"), "not a kubelapse store"),
    ],
)
def test_a_file_that_is_not_ours_to_write_is_refused_and_left_alone(tmp_path, make, said):
    path = tmp_path / "file.db"
    make(path)
    before = path.read_bytes()

    with pytest.raises(StoreError, match=said):
        Store(path, create=True)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "only",
    [
        Filter(),
        Filter(namespaces=("ns",)),
        Filter(search="a"),
        Filter(workload=Workload("prod", "ns", "apps", "DaemonSet", "a")),
    ],
)
def test_no_question_scans_the_change_rows(stage, only):
    stage.watch(daemonset("a")).at(10).lose_watch().at(20)
    statements = []
    event.listen(
        stage.store._backend.engine, "before_cursor_execute", lambda *call: statements.append(call[2:4])
    )
    timeline = stage.timeline(only)
    list(timeline.rows(START + 1, None))
    timeline.state_at(START + 5)
    timeline.series(["numberReady"], int, Interval(START, START + 20)) if only.workload else None
    timeline.latest_changes(START, START + 20, 5)
    tracks = TrackHistory(Reader(stage.store, FULL_ACCESS, stage.clock), DAEMONSETS, only)
    list(tracks.tracks(("numberReady",), Interval(START, START + 20)))

    with closing(sqlite3.connect(stage.store.location)) as connection:
        steps = [
            step
            for statement, parameters in statements
            if "_changes" in statement
            for *_, step in connection.execute(f"EXPLAIN QUERY PLAN {statement}", parameters)
        ]
    assert steps
    assert [step for step in steps if step.startswith("SCAN") and "changes" in step] == []
    # A sort would be slow, and could put a track's arrays out of order.
    assert "USE TEMP B-TREE FOR GROUP BY" not in steps


@pytest.mark.parametrize("question", ["overview", "namespace", "team", "autoscaler"])
def test_what_is_quiet_is_not_looked_for_among_all_the_rows_of_what_is_busy(stage, question):
    quiet = [deployment(f"db-{number}", 3, namespace="quiet") for number in range(150)]
    stage.watch(*quiet, scope=STATEFULSETS).watch(scope=DEPLOYMENTS)
    stage.watch(autoscaler("db", "db-0", namespace="quiet"), scope=AUTOSCALERS)
    span, target = Interval(START, START + DAY), Workload("prod", "quiet", "apps", "Deployment", "db-0")
    ask = {
        "overview": lambda: stage.timeline(Filter(), SCALES).latest_changes(*span, 200),
        "namespace": lambda: stage.timeline(Filter(namespaces=("quiet",)), SCALES).latest_changes(*span, 200),
        "team": lambda: RowHistory(
            Reader(stage.store, access_to(["quiet"]), stage.clock), SCALES
        ).latest_changes(*span, 200),
        "autoscaler": lambda: list(
            autoscaler_rows(Reader(stage.store, FULL_ACCESS, stage.clock), target, span)
        ),
    }[question]
    ticks = []

    @event.listens_for(stage.store._backend.engine, "checkout")
    def count_instructions(connection, *_):
        connection.set_progress_handler(lambda: ticks.append(1), 10)

    def work_after(changes):
        for number in changes:
            stage.pipeline.apply_and_derive(
                Changed(stage.at(number).clock(), DEPLOYMENTS, deployment("web", number))
            )
            stage.pipeline.apply_and_derive(
                Changed(stage.clock(), AUTOSCALERS, autoscaler("web", "web", number))
            )
        stage.apply()
        ticks.clear()
        assert ask()
        return len(ticks)

    little, much = work_after(range(1, 300)), work_after(range(300, 6000))
    assert much < 1.2 * little
