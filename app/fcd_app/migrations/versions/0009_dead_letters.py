"""When an item was rejected, and when a failed message was dismissed."""

import sqlalchemy as sa
from alembic import op

from fcd.storage import columns

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("messages", sa.Column("dismissed_at", columns.Moment(), nullable=True))
    op.add_column("deliveries", sa.Column("rejected_at", columns.Moment(), nullable=True))
