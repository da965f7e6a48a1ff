"""Each release's store opens, answers as it did and carries on.

Rows, keys, flags and exit statuses are pinned, and an output may gain more. Wording is free to change.
"""

import csv
import io
import json
import re
import sqlite3
from contextlib import closing

import pytest
from alembic import command
from alembic.config import Config
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import MetaData, create_engine, make_url, text

from tests.compatibility import outputs

every_release = pytest.mark.parametrize(
    "release", sorted(outputs.RELEASES.iterdir()), ids=lambda path: path.name
)
before_pods = pytest.mark.parametrize("release", [outputs.RELEASES / "95fb86e"], ids=["95fb86e"])


# Keys and columns that are for people to read.
WORDS = ("detail", "cause", "causes", "text", "subject", "message", "notes", "covers")
# Exports of stored rows, which must come back whole.
STORED = ("autoscalers.csv", "placements.csv", "pods.csv", "incidents.csv")


def _only_pinned_keys(found, pinned):
    if isinstance(found, dict) and isinstance(pinned, dict):
        return {
            key: pinned[key]
            if key in WORDS and type(found[key]) is type(pinned[key])
            else _only_pinned_keys(found[key], pinned[key])
            for key in found.keys() & pinned.keys()
        }
    if isinstance(found, list) and isinstance(pinned, list) and len(found) == len(pinned):
        return list(map(_only_pinned_keys, found, pinned))
    return found


def _samples(page):
    return {
        (sample.name, *sorted(sample.labels.items())): sample.name.endswith("size_bytes") or sample.value
        for family in text_string_to_metric_families(page)
        for sample in family.samples
    }


def _flags_and_commands(page):
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*|(?<=^│ )[a-z][a-z-]+(?=  )", page, re.MULTILINE))


def _facts(name, page, columns):
    """The pinned columns. A new poll may add a row that says the same in other words, or in more columns."""
    rows = [row[: len(columns)] for row in csv.reader(io.StringIO(page, newline=""))]
    if name in STORED:
        return rows
    # A collector replaces the ids of templates.
    free = (*WORDS, "template", "templateBefore") if name.startswith("next-") else WORDS
    kept = [{key: cell for key, cell in zip(columns, row, strict=True) if key not in free} for row in rows]
    if not name.startswith("next-"):
        return [rows[0], *kept]
    return rows[0], {str(row | {"time": "", "event": ""}): row for row in reversed(kept)}


def _incidents_told(page):
    return sorted(re.search(r"\bi[0-9a-f]{10}\b", body)[0] for _, body in json.loads(page))


def assert_kept(name, found, pinned):
    match name.rpartition(".")[2]:
        case "json" if name == "next-messages.json":
            assert _incidents_told(found) == _incidents_told(pinned), name
        case "csv":
            columns = next(csv.reader(io.StringIO(pinned)))
            assert _facts(name, found, columns) == _facts(name, pinned, columns), name
        case "json":
            assert _only_pinned_keys(json.loads(found), json.loads(pinned)) == json.loads(pinned), name
        case "prom":
            assert _samples(pinned).items() - _samples(found).items() == set(), name
        case "help":
            assert _flags_and_commands(pinned) - _flags_and_commands(found) == set(), name
        case _:
            pytest.fail(f"{name} is of no known form")


def assert_all_kept(found, release, is_continuation):
    pinned = [
        path
        for path in release.iterdir()
        if path.suffix != ".xz" and path.name.startswith("next-") == is_continuation
    ]
    assert pinned
    for path in pinned:
        assert_kept(path.name, found[path.name], path.read_bytes().decode())


def move_to_postgresql(product, url):
    """The same rows, in a database that the release's own migrations made."""
    engine, config, tables = (
        create_engine(make_url(url).set(drivername="postgresql+psycopg")),
        Config(),
        MetaData(),
    )
    config.set_main_option("script_location", "kubelapse.store:migrations")
    with engine.begin() as connection, closing(sqlite3.connect(product.store)) as source:
        source.row_factory = sqlite3.Row
        config.attributes["connection"] = connection
        command.upgrade(config, source.execute("SELECT * FROM alembic_version").fetchone()[0])
        tables.reflect(connection, only=lambda name, _: name != "alembic_version")
        for table in tables.sorted_tables:
            if rows := [dict(row) for row in source.execute(f"SELECT * FROM {table.name}")]:
                connection.execute(table.insert(), rows)
            if "id" in table.c:
                connection.execute(text(f"SELECT setval('{table.name}_id_seq', max(id)) FROM {table.name}"))
    engine.dispose()
    product.use_store(url)


@pytest.fixture(params=["sqlite", "postgresql"])
def restored(product, release, request):
    outputs.restore(product, release)
    if request.param == "postgresql":
        move_to_postgresql(product, request.getfixturevalue("postgres").new_database())
    return product


@every_release
def test_its_store_gives_the_same_answers(restored, release):
    assert_all_kept(outputs.answers(restored), release, is_continuation=False)


@pytest.mark.parametrize("release", [outputs.RELEASES / "e06b788"], ids=["e06b788"])
def test_the_reasons_of_its_pods_are_found(restored, release):
    found = restored.export("matches", "--search", "CreateContainerConfigError", "--since", "2026-03-01")

    assert ("cart", "CreateContainerConfigError: container main, image app:1, in 2 pods") in [
        (row["name"], row["text"]) for row in found
    ]


@every_release
def test_its_open_incidents_waiting_notifications_and_schedule_carry_on(restored, release):
    assert_all_kept(outputs.continuation(restored, release), release, is_continuation=True)


@before_pods
def test_for_its_time_why_says_that_pods_were_not_recorded(restored, release):
    found = restored.json("why", "shop/web", "--at", "2026-03-01T00:30:00Z")

    assert (found["reported"]["specReplicas"], found["computed"], found["pods"]) == (3, None, [])
    assert found["notes"][0].startswith("Pods were not recorded")


@before_pods
def test_for_its_time_an_audit_does_not_guess_whether_misscheduled_pods_were_ready(restored, release):
    found = restored.json(
        "audit", "system/logs", "--since", "2026-03-01T00:30:00Z", "--until", "2026-03-01T00:40:00Z"
    )

    assert (found["nodeMinutes"]["unobserved"], "misscheduled" in found["notes"][0]) == (20, True)


@every_release
def test_the_first_collector_replaces_the_checksums_of_templates(restored, release):
    def templates():
        until = ("--until", "2026-03-01T00:45:00Z")
        return [row["template"] for name in ("daemonsets", "scales") for row in restored.export(name, *until)]

    before = templates()
    outputs.continuation(restored, release)
    after = templates()

    assert set(before) & {*after, *(row["template"] for row in restored.export("scales"))} <= {""}
    assert len(set(zip(before, after, strict=True))) == len(set(before)) == len(set(after)) > 2
