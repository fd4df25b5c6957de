"""This migration adds the setting by which a feed repairs its records."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column(
        "feeds", sa.Column("clean", sa.Boolean(), server_default=sa.false(), nullable=False)
    )
