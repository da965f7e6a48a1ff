"""Only a writer upgrades a store, and the earlier release is then shut out."""

import base64
import json
import sqlite3
import zlib
from contextlib import closing

import psycopg
import pytest

from kubelapse import History
from kubelapse.base.locations import Url
from kubelapse.base.packed_lines import unpack_lines
from kubelapse.incidents.saved_timers import SavedTimers
from kubelapse.store import schema
from kubelapse.store.database import Store
from kubelapse.store.errors import ReplacedStoreError
from tests.compatibility import outputs
from tests.compatibility.test_releases import move_to_postgresql

UPGRADE = ("mute", "--node", "a", "--for", "1h")
AT = ("--at", "2026-03-01T00:45:00Z")


@pytest.fixture(params=["sqlite", "postgresql"])
def older(product, request):
    outputs.restore(product, outputs.RELEASES / "e06b788")
    if request.param == "postgresql":
        move_to_postgresql(product, request.getfixturevalue("postgres").new_database())
    return product


def execute(product, *statements):
    """Returns the rows of the last."""
    store = product.store
    opened = psycopg.connect(store.reveal()) if isinstance(store, Url) else sqlite3.connect(store)
    with closing(opened) as connection:
        *_, cursor = (connection.execute(statement) for statement in statements)
        rows = cursor.description and cursor.fetchall()
        connection.commit()
        return rows


def everything(product):
    tables = ("alembic_version", "clusters", "properties", "texts", "scales_changes", "problems")
    return [sorted(execute(product, f"SELECT * FROM {table}"), key=str) for table in tables]


def test_reading_changes_nothing(older, bare):
    before = everything(older)

    for command in ("status", "incidents", "export pods", "mute", "backup copy.db", "why shop/web"):
        assert "older format" in older.run(*command.split()).stderr
    assert "older format 0008" in older.run("doctor", "--cluster-name", "new").stdout
    assert older.serve("--no-collect").stop() == 0
    assert len(History(older.env["KUBELAPSE_STORE"]).scales())

    assert everything(older) == before


def test_an_upgrade_is_announced_and_shuts_the_earlier_release_out(older):
    expected = older.export("pods", *AT)

    assert f"from format 0008 to {schema.REVISION}" in older.run(*UPGRADE).stderr

    done = older.run("export", "pods", *AT)
    assert (older.export("pods", *AT), "format" in done.stderr) == (expected, False)
    # With these, the releases up to e06b788 begin each commit, and delete texts.
    for statement in ("SELECT lease_epoch FROM clusters", "DELETE FROM texts WHERE sweep < 9"):
        with pytest.raises((sqlite3.OperationalError, psycopg.ProgrammingError), match="column"):
            execute(older, statement)


def test_an_upgrade_that_fails_at_its_end_leaves_the_store_as_it_was(older):
    execute(older, "ALTER TABLE clusters ADD COLUMN authority TEXT")
    before = everything(older)

    assert "The upgrade failed, and the store is as it was" in older.run(*UPGRADE, status=1).stderr

    assert everything(older) == before


@pytest.mark.every_store
def test_this_release_stops_writing_once_a_later_one_has_upgraded_the_store(stage, product):
    execute(product, "UPDATE alembic_version SET version_num = '9999'")

    with pytest.raises(ReplacedStoreError, match="upgraded it to format 9999"):
        stage.apply()


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_a_store_whose_texts_an_earlier_release_has_deleted_opens_and_doctor_names_that(
    older, bare, is_upgraded
):
    whole = older.export("scales")
    lost = "SELECT images FROM placements_changes UNION SELECT causes FROM incidents_changes"
    execute(
        older,
        f"""DELETE FROM texts WHERE (id IN ({lost}) OR text LIKE '%"unready",%')
        AND id NOT IN (SELECT images FROM scales_changes WHERE images IS NOT NULL)""",
    )
    if is_upgraded:
        Store(older.store, migrate=True).close()

    for question in outputs.QUESTIONS.values():
        if "--help" not in question and (is_upgraded or "pods" in question):
            older.run(*question.split())
    assert older.export("scales") == whole
    assert "has lost some of its pods" in older.run("why", "shop/web", *AT).stderr
    said = " ".join(older.run("doctor", "--cluster-name", "new", status=1).stdout.split())
    assert "FAIL store: It is damaged" in said
    assert "pods" in said.partition("It is damaged")[2][:120]


def test_the_timers_and_templates_that_the_last_run_left_are_all_kept(older):
    def left(name):
        [(value,)] = execute(older, f"SELECT value FROM properties WHERE name = '{name} of prod'")
        return value

    timers = sorted((tuple(source), age) for source, _, _, _, _, age, *_ in json.loads(left("timers")))
    templates = zlib.decompress(base64.b64decode(left("templates")))

    Store(older.store, migrate=True).close()

    assert sorted((timer.source, timer.age) for timer in SavedTimers(left("timers"))) == timers != []
    kept = [b'"%s":%s' % tuple(line.split(b" ", 1)) for line in unpack_lines(left("templates"))]
    assert b"{%s}" % b",".join(kept) == templates
