"""Where a rollout came from, changes of ConfigMaps, and since when a pod has not been ready."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

_CONFIG_CHANGES = ("configMap", "change", "keys", "changedBy", "source", "release", "seenLate", "labels")


def upgrade() -> None:
    op.add_column("placements_changes", sa.Column("unreadySince", sa.BigInteger))
    for name in ("source", "reconstructed", "release"):
        op.add_column("rollouts_changes", sa.Column(name, sa.BigInteger))
    op.create_table(
        "configmaps_changes",
        sa.Column("object_id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("time", sa.BigInteger, primary_key=True),
        sa.Column("event", sa.SmallInteger, nullable=False),
        *(sa.Column(name, sa.BigInteger) for name in _CONFIG_CHANGES),
        sqlite_with_rowid=False,
    )
    op.create_index("configmaps_by_time", "configmaps_changes", ["time", "object_id"])
