"""The pods of scalable workloads, and columns for images, metrics, template changes and causes."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_COLUMNS = {
    "placements_changes": ("images",),
    "autoscalers_changes": ("metrics", "targets"),
    "rollouts_changes": ("changes", "changedBy"),
    "incidents_changes": ("causes", "types"),
}


def upgrade() -> None:
    for table, names in _COLUMNS.items():
        for name in names:
            op.add_column(table, sa.Column(name, sa.BigInteger))
    op.create_table(
        "pod_histories",
        sa.Column(
            "object_id",
            sa.BigInteger().with_variant(sa.Integer, "sqlite"),
            primary_key=True,
            autoincrement=False,
        ),
        sa.Column("history", sa.Text, nullable=False),
    )
