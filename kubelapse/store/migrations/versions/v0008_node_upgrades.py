"""Whether a node is cordoned, and its kubelet's version. The rules that stand for unselected nodes."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    for name in ("cordoned", "kubeletVersion"):
        op.add_column("nodes_changes", sa.Column(name, sa.BigInteger))
    op.add_column("placements_changes", sa.Column("rules", sa.BigInteger))
