"""Columns for where a schedule writes, what it picks, and whether it is still in the settings."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for name in ("place", "filters", "settings_file"):
        op.add_column("schedules", sa.Column(name, sa.Text))
    op.add_column("schedules", sa.Column("removed", sa.BigInteger))
