"""Columns for what a notice told of its incident, and for how its delivery went."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for name in ("nodes", "workloads", "set_aside"):
        op.add_column("notices", sa.Column(name, sa.BigInteger))
    for name in ("outcome", "failure", "reached"):
        op.add_column("notices", sa.Column(name, sa.Text))
