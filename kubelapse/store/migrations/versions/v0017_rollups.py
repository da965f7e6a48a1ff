"""Totals over whole days. A collector works them out for the history that the store already has."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    cluster = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        "rollups",
        sa.Column("cluster_id", cluster, sa.ForeignKey("clusters.id"), primary_key=True),
        sa.Column("since", sa.BigInteger, primary_key=True),
        sa.Column("until", sa.BigInteger, primary_key=True),
        sa.Column("totals", sa.LargeBinary, nullable=False),
    )
