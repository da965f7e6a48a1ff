"""Namespaces' labels, each workload's part of an incident, and mutes by node label or on a schedule."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "namespaces_changes",
        sa.Column("object_id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("time", sa.BigInteger, primary_key=True),
        sa.Column("event", sa.SmallInteger, nullable=False),
        sa.Column("labels", sa.BigInteger),
        sqlite_with_rowid=False,
    )
    op.create_index("namespaces_by_time", "namespaces_changes", ["time", "object_id"])
    op.add_column("incidents_changes", sa.Column("parts", sa.BigInteger))
    op.add_column("mutes", sa.Column("node_selector", sa.Text))
    op.add_column("mutes", sa.Column("maintenance", sa.Text))
