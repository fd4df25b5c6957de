"""This migration adds the counts of a feed's open cases, and its levels by time."""

import sqlalchemy as sa
from alembic import op

from fcd_runtime.storage import columns

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    with op.batch_alter_table("ledgers", schema=None) as batch_op:
        batch_op.add_column(sa.Column("open_cases", columns.Document(), nullable=True))
    with op.batch_alter_table("levels", schema=None) as batch_op:
        batch_op.create_index("ix_levels_time", ["feed", "first_at"], unique=False)
