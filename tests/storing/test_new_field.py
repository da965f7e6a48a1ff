"""Follows the recipe for a status field in docs/contributing.md, on a copy of the package."""

import shutil
import sys
from pathlib import Path

import kubelapse
from kubelapse.store import schema
from tests.cluster import objects

MIGRATION = f"""
import sqlalchemy as sa
from alembic import op

revision = "9000"
down_revision = "{schema.REVISION}"


def upgrade() -> None:
    op.add_column("daemonsets_changes", sa.Column("numberNew", sa.BigInteger))
"""
EDITS = [
    (
        "model/datasets/daemonset.py",
        "\n\nDAEMONSETS =",
        '    numberNew: A[int | None, About("New", "")] = None\n{}',
    ),
    ("collectors/daemonsets.py", "labels=metadata.labels_text,", "{} numberNew=status.numberReady + 100,"),
    ("store/schema.py", f'REVISION = "{schema.REVISION}"', 'REVISION = "9000"'),
]


def add_the_field(folder):
    package = folder / "kubelapse"
    shutil.copytree(Path(kubelapse.__file__).parent, package)
    (package / "store/migrations/versions/v9000_new.py").write_text(MIGRATION)
    for name, old, new in EDITS:
        text = (package / name).read_text()
        assert text.count(old) == 1
        (package / name).write_text(text.replace(old, new.format(old)))


def test_a_field_after_the_labels_leaves_old_rows_empty_and_deleted_rows_whole(bare, product):
    objects.add_workload(bare.admin, "daemonsets", bare.namespace, "agent", labels={"team": "x"})
    product.run("collect", "--once", "--interval", "1h")
    # `python -m` finds the copy in the folder that it is run in.
    add_the_field(product.home)
    product.program, product.is_forked = [sys.executable, "-m", "kubelapse"], False

    product.run("collect", "--once", "--interval", "1h")
    bare.admin.delete("daemonsets", bare.namespace, "agent")
    product.run("collect", "--once", "--interval", "1h")

    rows = product.export("daemonsets", "-l", "team=x")
    assert [(row["event"], row["numberNew"]) for row in rows] == [
        ("added", ""),
        ("changed", "100"),
        ("deleted", ""),
    ]
