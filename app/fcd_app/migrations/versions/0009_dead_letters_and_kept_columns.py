"""This migration adds dead letters' times, and the list columns that rules stay bound to."""

import sqlalchemy as sa
from alembic import op

from fcd_runtime.storage import columns

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("messages", sa.Column("dismissed_at", columns.Moment(), nullable=True))
    op.add_column("deliveries", sa.Column("rejected_at", columns.Moment(), nullable=True))
    op.add_column("reference_list_versions", sa.Column("kept_columns", columns.Document()))
