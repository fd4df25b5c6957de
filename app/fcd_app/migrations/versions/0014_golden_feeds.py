"""This migration adds the tables of golden feeds."""

import sqlalchemy as sa
from alembic import op

from fcd_runtime.storage import columns

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.create_table(
        "golden_entities",
        sa.Column("feed", columns.Name(length=140), nullable=False),
        sa.Column("entity", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("digest", sa.BigInteger(), nullable=False),
        sa.Column("feeds", columns.LongText(), nullable=False),
        sa.PrimaryKeyConstraint("feed", "entity", name=op.f("pk_golden_entities")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "golden_feeds",
        sa.Column("feed", columns.Name(length=140), nullable=False),
        sa.Column("entity_set", columns.Name(length=64), nullable=True),
        sa.Column("agreed", columns.Document(), nullable=False),
        sa.Column("is_withdrawn", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("feed", name=op.f("pk_golden_feeds")),
    )
    op.create_table(
        "golden_states",
        sa.Column("feed", columns.Name(length=140), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("last_change", sa.BigInteger(), nullable=False),
        sa.Column("walked", sa.BigInteger(), nullable=True),
        sa.Column("feeds", columns.Document(), nullable=False),
        sa.Column("carried", columns.Document(), nullable=False),
        sa.Column("owed", columns.Document(), nullable=False),
        sa.Column("sensitive", columns.Document(), nullable=False),
        sa.Column("seen_change", sa.BigInteger(), nullable=False),
        sa.Column("seen_edit", sa.BigInteger(), nullable=False),
        sa.Column("problem", columns.LongText(), nullable=True),
        sa.PrimaryKeyConstraint("feed", name=op.f("pk_golden_states")),
    )
