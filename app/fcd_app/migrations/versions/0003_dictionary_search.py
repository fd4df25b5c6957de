"""This migration adds the dictionary's search index, and drafts and notes of rule sets."""

import sqlalchemy as sa
from alembic import op

from fcd_runtime.storage import columns

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "term_keys",
        sa.Column("organization", columns.Name(length=100), nullable=False),
        sa.Column("sort_key", columns.Name(length=40), nullable=False),
        sa.Column("term", columns.Name(length=255), nullable=False),
        sa.PrimaryKeyConstraint("organization", "sort_key", "term", name=op.f("pk_term_keys")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "term_pages",
        sa.Column("vocabulary", columns.Name(length=100), nullable=False),
        sa.Column("first_term", columns.Name(length=255), nullable=False),
        sa.Column("first_language", columns.Name(length=35), nullable=False),
        sa.Column("names", columns.LongText(), nullable=False),
        sa.Column("texts", columns.LongText(), nullable=False),
        sa.Column("terms", columns.Document(), nullable=False),
        sa.ForeignKeyConstraint(
            ["vocabulary"], ["vocabularies.name"], name=op.f("fk_term_pages_vocabulary")
        ),
        sa.PrimaryKeyConstraint(
            "vocabulary", "first_term", "first_language", name=op.f("pk_term_pages")
        ),
    )
    with op.batch_alter_table("rule_set_versions", schema=None) as batch_op:
        batch_op.add_column(sa.Column("text", columns.LongText(), nullable=True))
        batch_op.add_column(sa.Column("note", columns.Name(length=500), nullable=True))
        batch_op.add_column(
            sa.Column("is_draft", sa.Boolean(), server_default=sa.false(), nullable=False)
        )

    with op.batch_alter_table("terms", schema=None) as batch_op:
        batch_op.create_index(
            "ix_terms_coverage", ["vocabulary", "identifier", "active"], unique=False
        )

    with op.batch_alter_table("vocabularies", schema=None) as batch_op:
        batch_op.add_column(sa.Column("retired_at", columns.Moment(), nullable=True))
