"""Columns for the facts that format 0001 kept only inside text, or not at all."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("problems", sa.Column("facts", sa.Text))
    op.add_column("schedules", sa.Column("dataset", sa.Text))
    op.add_column("coverage_changes", sa.Column("rulesDigest", sa.BigInteger))
    op.add_column("incidents_changes", sa.Column("workloadRefs", sa.BigInteger))
    op.add_column("incidents_changes", sa.Column("basis", sa.BigInteger))
    op.add_column("incidents_changes", sa.Column("apiGroups", sa.BigInteger))
    op.add_column("placements_changes", sa.Column("workedBefore", sa.BigInteger))
    op.add_column("rollouts_changes", sa.Column("isRollback", sa.BigInteger))
