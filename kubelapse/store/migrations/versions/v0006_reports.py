"""Columns for requests, for the readiness of a misscheduled pod, and for a report that is being mailed."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for table in ("daemonsets_changes", "scales_changes"):
        op.add_column(table, sa.Column("cpuRequest", sa.BigInteger))
        op.add_column(table, sa.Column("memoryRequest", sa.BigInteger))
    op.add_column("placements_changes", sa.Column("misscheduledReady", sa.BigInteger))
    op.add_column("schedules", sa.Column("claimed_until", sa.BigInteger))
    op.add_column("schedules", sa.Column("reached", sa.Text))
