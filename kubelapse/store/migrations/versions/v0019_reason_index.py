"""Adds the index of pods' reasons. `migrating.upgrade` fills it."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.create_table(
        "reason_index",
        sa.Column("resource_id", sa.BigInteger, primary_key=True),
        sa.Column("digest", sa.LargeBinary, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("namespace", "name", "words", "labels")),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("since", "until", "pods")),
    )
