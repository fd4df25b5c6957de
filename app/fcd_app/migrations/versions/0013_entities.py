"""This migration adds the tables of entity sets, and those by which they watch history."""

import sqlalchemy as sa
from alembic import op

from fcd_runtime.storage import columns

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "bucket_changes",
        sa.Column("watcher", columns.Name(length=64), nullable=False),
        sa.Column("id", columns.Name(length=32), nullable=False),
        sa.Column("feed", columns.Name(length=140), nullable=False),
        sa.Column("buckets", columns.Document(), nullable=True),
        sa.PrimaryKeyConstraint("watcher", "id", name=op.f("pk_bucket_changes")),
    )
    op.create_table(
        "entity_changes",
        sa.Column("entity_set", columns.Name(length=64), nullable=False),
        sa.Column("number", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("entities", columns.Document(), nullable=False),
        sa.PrimaryKeyConstraint("entity_set", "number", name=op.f("pk_entity_changes")),
    )
    op.create_table(
        "entity_decisions",
        sa.Column("entity_set", columns.Name(length=64), nullable=False),
        sa.Column("number", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("kind", columns.Name(length=16), nullable=False),
        sa.Column("record", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("others", columns.Document(), nullable=False),
        sa.Column("term", sa.Integer(), nullable=True),
        sa.Column("value", columns.LongText(), nullable=True),
        sa.Column("entity", sa.BigInteger(), autoincrement=False, nullable=True),
        sa.Column("block", sa.BigInteger(), autoincrement=False, nullable=True),
        sa.Column("position", sa.BigInteger(), autoincrement=False, nullable=True),
        sa.Column("author", columns.Name(length=200), nullable=False),
        sa.Column("reason", columns.LongText(), nullable=True),
        sa.Column("made_at", columns.Moment(), nullable=False),
        sa.Column("undone_by", columns.Name(length=200), nullable=True),
        sa.Column("turn", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("entity_set", "number", name=op.f("pk_entity_decisions")),
    )
    op.create_index("ix_entity_decisions_record", "entity_decisions", ["entity_set", "record"])
    op.create_table(
        "entity_events",
        sa.Column("entity_set", columns.Name(length=64), nullable=False),
        sa.Column("number", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("kind", columns.Name(length=16), nullable=False),
        sa.Column("entity", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("other", sa.BigInteger(), autoincrement=False, nullable=True),
        sa.Column("record", sa.BigInteger(), autoincrement=False, nullable=True),
        sa.Column("records", columns.LongText(), nullable=True),
        sa.Column("is_by_other", sa.Boolean(), nullable=False),
        sa.Column("cause", columns.Name(length=16), nullable=False),
        sa.Column("at", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("entity_set", "number", name=op.f("pk_entity_events")),
    )
    op.create_index("ix_entity_events_entity", "entity_events", ["entity_set", "entity"])
    op.create_index("ix_entity_events_other", "entity_events", ["entity_set", "other"])
    op.create_index("ix_entity_events_record", "entity_events", ["entity_set", "record"])
    op.create_table(
        "entity_index",
        sa.Column("entity_set", columns.Name(length=64), nullable=False),
        sa.Column("page", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("entries", columns.LongText(), nullable=False),
        sa.PrimaryKeyConstraint("entity_set", "page", name=op.f("pk_entity_index")),
    )
    op.create_table(
        "entity_members",
        sa.Column("entity_set", columns.Name(length=64), nullable=False),
        sa.Column("feed", columns.Name(length=140), nullable=False),
        sa.Column("awaited", columns.Document(), nullable=False),
        sa.Column("agreed", columns.Document(), nullable=False),
        sa.Column("is_agreed", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("entity_set", "feed", name=op.f("pk_entity_members")),
    )
    op.create_index("ix_entity_members_feed", "entity_members", ["feed"])
    op.create_table(
        "entity_origins",
        sa.Column("entity_set", columns.Name(length=64), nullable=False),
        sa.Column("entity", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("origins", columns.LongText(), nullable=False),
        sa.PrimaryKeyConstraint("entity_set", "entity", name=op.f("pk_entity_origins")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "entity_pairs",
        sa.Column("entity_set", columns.Name(length=64), nullable=False),
        sa.Column("record", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("other", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("is_link", sa.Boolean(), nullable=False),
        sa.Column("tenths", sa.Integer(), nullable=False),
        sa.Column("evidence", columns.LongText(), nullable=False),
        sa.PrimaryKeyConstraint("entity_set", "record", "other", name=op.f("pk_entity_pairs")),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_entity_pairs_other", "entity_pairs", ["entity_set", "other"])
    op.create_index(
        "ix_entity_pairs_review",
        "entity_pairs",
        ["entity_set", "is_link", "tenths", "record", "other"],
    )
    op.create_table(
        "entity_records",
        sa.Column("entity_set", columns.Name(length=64), nullable=False),
        sa.Column("number", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("feed", columns.Name(length=140), nullable=False),
        sa.Column("key", columns.Name(length=255), nullable=False),
        sa.Column("bucket", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("block", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("position", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("at", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("content", columns.LongText(), nullable=True),
        sa.Column("slipped", columns.LongText(), nullable=True),
        sa.Column("form", sa.BigInteger(), autoincrement=False, nullable=True),
        sa.Column("spellings", columns.LongText(), nullable=True),
        sa.Column("entity", sa.BigInteger(), autoincrement=False, nullable=True),
        sa.PrimaryKeyConstraint("entity_set", "number", name=op.f("pk_entity_records")),
    )
    op.create_index("ix_entity_records_bucket", "entity_records", ["entity_set", "feed", "bucket"])
    op.create_index("ix_entity_records_entity", "entity_records", ["entity_set", "entity"])
    op.create_index("ix_entity_records_form", "entity_records", ["entity_set", "form"])
    op.create_table(
        "entity_sets",
        sa.Column("name", columns.Name(length=64), nullable=False),
        sa.Column("organization", columns.Name(length=100), nullable=False),
        sa.Column("vocabulary", columns.Name(length=100), nullable=True),
        sa.Column("match", columns.Document(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_entity_sets")),
    )
    op.create_table(
        "entity_states",
        sa.Column("entity_set", columns.Name(length=64), nullable=False),
        sa.Column("version", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("edition", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("matched_edition", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("turn", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("matched_turn", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("last_record", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("last_entity", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("last_event", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("last_change", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("records", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("entities", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("forms", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("drift", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("matched_at", columns.Moment(), nullable=True),
        sa.Column("match_seconds", sa.Double(), nullable=False),
        sa.Column("due_at", columns.Moment(), nullable=True),
        sa.Column("is_long_due", sa.Boolean(), nullable=False),
        sa.Column("terms", columns.Document(), nullable=False),
        sa.Column("readings", columns.Document(), nullable=False),
        sa.Column("settings", columns.Document(), nullable=True),
        sa.Column("indexed_by", columns.Name(length=64), nullable=True),
        sa.Column("page_bits", sa.Integer(), nullable=False),
        sa.Column("problem", columns.LongText(), nullable=True),
        sa.PrimaryKeyConstraint("entity_set", name=op.f("pk_entity_states")),
    )
    op.create_table(
        "history_watchers",
        sa.Column("feed", columns.Name(length=140), nullable=False),
        sa.Column("name", columns.Name(length=64), nullable=False),
        sa.PrimaryKeyConstraint("feed", "name", name=op.f("pk_history_watchers")),
    )
