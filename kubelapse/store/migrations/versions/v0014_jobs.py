"""Jobs, CronJobs and their runs, and a node's pressure."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"

_TABLES = {
    "jobs": "cronJob state started finished reason detail labels",
    "batch": "schedule timeZone suspend concurrencyPolicy startingDeadlineSeconds images owner outcome since "
    "reason detail lastSuccess late lateDetail labels",
}


def upgrade() -> None:
    op.add_column("nodes_changes", sa.Column("pressure", sa.BigInteger))
    for dataset, columns in _TABLES.items():
        op.create_table(
            f"{dataset}_changes",
            sa.Column("object_id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
            sa.Column("time", sa.BigInteger, primary_key=True),
            sa.Column("event", sa.SmallInteger, nullable=False),
            *(sa.Column(name, sa.BigInteger) for name in columns.split()),
            sqlite_with_rowid=False,
        )
        op.create_index(f"{dataset}_by_time", f"{dataset}_changes", ["time", "object_id"])
