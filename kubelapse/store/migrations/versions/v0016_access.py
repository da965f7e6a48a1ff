"""When a namespace was made, who muted, and who has an incident."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.add_column("namespaces_changes", sa.Column("created", sa.BigInteger))
    op.add_column("incidents_changes", sa.Column("handover", sa.BigInteger))
    for name in ("author", "lifted_by"):
        op.add_column("mutes", sa.Column(name, sa.Text))
    op.create_table(
        "acknowledgements",
        sa.Column("incident", sa.Text, primary_key=True),
        sa.Column("time", sa.BigInteger, primary_key=True),
        sa.Column("author", sa.Text, primary_key=True),
        sa.Column("note", sa.Text, nullable=False),
        sa.Column("namespaces", sa.Text, nullable=False),
    )
