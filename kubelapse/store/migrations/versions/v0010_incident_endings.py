"""Why an incident closed, if it was not mended."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("incidents_changes", sa.Column("ending", sa.BigInteger))
