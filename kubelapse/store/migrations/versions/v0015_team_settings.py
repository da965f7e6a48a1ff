"""What teams set with annotations."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

_COLUMNS = ("hold", "ignore", "target", "runbook", "problem", "required", "labels")


def upgrade() -> None:
    op.create_table(
        "annotations_changes",
        sa.Column("object_id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("time", sa.BigInteger, primary_key=True),
        sa.Column("event", sa.SmallInteger, nullable=False),
        *(sa.Column(name, sa.BigInteger) for name in _COLUMNS),
        sqlite_with_rowid=False,
    )
    op.create_index("annotations_by_time", "annotations_changes", ["time", "object_id"])
