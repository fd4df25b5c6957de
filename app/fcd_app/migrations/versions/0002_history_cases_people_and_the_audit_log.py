"""This migration adds history, cases, people and the audit log."""

import secrets

import sqlalchemy as sa
from alembic import op

from fcd_runtime.storage import columns

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "alerts",
        sa.Column("id", columns.Name(length=32), nullable=False),
        sa.Column("feed", columns.Name(length=140), nullable=False),
        sa.Column("kind", columns.Name(length=16), nullable=False),
        sa.Column("about", columns.Name(length=64), nullable=False),
        sa.Column("text", columns.LongText(), nullable=False),
        sa.Column("at", columns.Moment(), nullable=False),
        sa.Column("is_announced", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_alerts")),
        sa.UniqueConstraint("feed", "kind", "about", name=op.f("uq_alerts_feed_kind_about")),
    )
    with op.batch_alter_table("alerts", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_alerts_is_announced"), ["is_announced"], unique=False)

    op.create_table(
        "audit_entries",
        sa.Column("number", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("at", columns.Moment(), nullable=False),
        sa.Column("actor", columns.Name(length=200), nullable=False),
        sa.Column("actor_organization", columns.Name(length=100), nullable=True),
        sa.Column("organization", columns.Name(length=100), nullable=False),
        sa.Column("action", columns.Name(length=64), nullable=False),
        sa.Column("subject", columns.Name(length=500), nullable=False),
        sa.Column("details", columns.LongText(), nullable=True),
        sa.Column("details_hash", columns.Name(length=64), nullable=False),
        sa.Column("hash", columns.Name(length=64), nullable=False),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_audit_entries")),
    )
    with op.batch_alter_table("audit_entries", schema=None) as batch_op:
        batch_op.create_index("ix_audit_entries_subject", ["subject", "number"], unique=False)

    audit_head = op.create_table(
        "audit_head",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("hash", columns.Name(length=64), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_audit_head")),
    )
    op.create_table(
        "cases",
        sa.Column("feed", columns.Name(length=140), nullable=False),
        sa.Column("closed_in", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("key", columns.Name(length=255), nullable=False),
        sa.Column("revision", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("digest", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("checks", columns.LongText(), nullable=False),
        sa.Column("terms", columns.LongText(), nullable=False),
        sa.Column("batch", columns.Name(length=32), nullable=False),
        sa.Column("batch_records", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("compared_among", sa.BigInteger(), autoincrement=False, nullable=True),
        sa.Column("opened_at", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("closed_at", sa.BigInteger(), autoincrement=False, nullable=True),
        sa.Column("resolution", columns.Name(length=16), nullable=True),
        sa.PrimaryKeyConstraint("feed", "closed_in", "key", name=op.f("pk_cases")),
        sqlite_with_rowid=False,
    )
    with op.batch_alter_table("cases", schema=None) as batch_op:
        batch_op.create_index(
            "ix_cases_compared",
            ["feed", "compared_among"],
            unique=False,
            sqlite_where=sa.text("compared_among IS NOT NULL"),
            postgresql_where=sa.text("compared_among IS NOT NULL"),
        )

    op.create_table(
        "claims",
        sa.Column("digest", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("feed", columns.Name(length=140), nullable=False),
        sa.Column("key", columns.Name(length=255), nullable=False),
        sa.Column("since", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("digest", "feed", "key", name=op.f("pk_claims")),
        sqlite_with_rowid=False,
    )
    with op.batch_alter_table("claims", schema=None) as batch_op:
        batch_op.create_index("ix_claims_record", ["feed", "key"], unique=False)

    installation = op.create_table(
        "installation",
        sa.Column("id", columns.Name(length=32), nullable=False),
        sa.Column("secret", columns.Name(length=64), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_installation")),
    )
    op.create_table(
        "ledgers",
        sa.Column("feed", columns.Name(length=140), nullable=False),
        sa.Column("version", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("claimed_under", columns.Name(length=100), nullable=True),
        sa.PrimaryKeyConstraint("feed", name=op.f("pk_ledgers")),
    )
    op.create_table(
        "levels",
        sa.Column("feed", columns.Name(length=140), nullable=False),
        sa.Column("message_id", columns.Name(length=32), nullable=False),
        sa.Column("first_at", columns.Moment(), nullable=False),
        sa.Column("last_at", columns.Moment(), nullable=False),
        sa.Column("is_snapshot", sa.Boolean(), nullable=False),
        sa.Column("is_rejected", sa.Boolean(), nullable=False),
        sa.Column("rule_set", columns.Name(length=64), nullable=True),
        sa.Column("rule_version", sa.Integer(), nullable=True),
        sa.Column("messages", sa.Integer(), nullable=False),
        sa.Column("records", sa.Integer(), nullable=False),
        sa.Column("passed", sa.Integer(), nullable=False),
        sa.Column("completeness_sum", sa.Double(), nullable=False),
        sa.Column("accuracy_sum", sa.Double(), nullable=False),
        sa.Column("with_accuracy", sa.Integer(), nullable=False),
        sa.Column("failed", columns.Document(), nullable=False),
        sa.Column("added", sa.Integer(), nullable=False),
        sa.Column("changed", sa.Integer(), nullable=False),
        sa.Column("vanished", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("feed", "message_id", name=op.f("pk_levels")),
    )
    op.create_table(
        "revision_pages",
        sa.Column("feed", columns.Name(length=140), nullable=False),
        sa.Column("bucket", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("version", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("lines", columns.LongText(), nullable=False),
        sa.PrimaryKeyConstraint("feed", "bucket", "version", name=op.f("pk_revision_pages")),
    )
    op.create_table(
        "rulings",
        sa.Column("id", columns.Name(length=32), nullable=False),
        sa.Column("feed", columns.Name(length=140), nullable=False),
        sa.Column("key", columns.Name(length=255), nullable=False),
        sa.Column("kind", columns.Name(length=16), nullable=False),
        sa.Column("name", columns.LongText(), nullable=False),
        sa.Column("sent", sa.BigInteger(), autoincrement=False, nullable=True),
        sa.Column("whole", sa.BigInteger(), autoincrement=False, nullable=True),
        sa.Column("value", columns.LongText(), nullable=True),
        sa.Column("author", columns.Name(length=200), nullable=False),
        sa.Column("reason", columns.LongText(), nullable=True),
        sa.Column("made_at", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("until", sa.BigInteger(), autoincrement=False, nullable=True),
        sa.Column("ended_at", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_rulings")),
    )
    with op.batch_alter_table("rulings", schema=None) as batch_op:
        batch_op.create_index("ix_rulings_due", ["ended_at", "until"], unique=False)
        batch_op.create_index("ix_rulings_record", ["feed", "key"], unique=False)
        batch_op.create_index("ix_rulings_standing", ["feed", "ended_at"], unique=False)

    op.create_table(
        "sheets",
        sa.Column("feed", columns.Name(length=140), nullable=False),
        sa.Column("number", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("cause", columns.Name(length=16), nullable=False),
        sa.Column("author", columns.Name(length=200), nullable=True),
        sa.Column("plan", columns.Name(length=64), nullable=False),
        sa.Column("rule_set", columns.Name(length=64), nullable=True),
        sa.Column("rule_version", sa.Integer(), nullable=True),
        sa.Column("shape", columns.LongText(), nullable=False),
        sa.Column("content", columns.LongText(), nullable=False),
        sa.PrimaryKeyConstraint("feed", "number", name=op.f("pk_sheets")),
    )
    op.create_table(
        "tombstones",
        sa.Column("feed", columns.Name(length=140), nullable=False),
        sa.Column("token", columns.Name(length=32), nullable=False),
        sa.Column("at", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("author", columns.Name(length=200), nullable=False),
        sa.PrimaryKeyConstraint("feed", "token", name=op.f("pk_tombstones")),
    )
    op.create_table(
        "unrecorded_messages",
        sa.Column("feed", columns.Name(length=140), nullable=False),
        sa.Column("message_id", columns.Name(length=32), nullable=False),
        sa.Column("records", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("feed", "message_id", name=op.f("pk_unrecorded_messages")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "webhook_posts",
        sa.Column("alert", columns.Name(length=32), nullable=False),
        sa.Column("organization", columns.Name(length=100), nullable=False),
        sa.Column("webhook", columns.Name(length=64), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("due_at", columns.Moment(), nullable=False),
        sa.PrimaryKeyConstraint("alert", "organization", "webhook", name=op.f("pk_webhook_posts")),
    )
    with op.batch_alter_table("webhook_posts", schema=None) as batch_op:
        batch_op.create_index("ix_webhook_posts_due", ["due_at"], unique=False)

    op.create_table(
        "webhooks",
        sa.Column("organization", columns.Name(length=100), nullable=False),
        sa.Column("name", columns.Name(length=64), nullable=False),
        sa.Column("url", columns.LongText(), nullable=False),
        sa.Column("secret", columns.Name(length=100), nullable=False),
        sa.Column("last_error", columns.LongText(), nullable=True),
        sa.PrimaryKeyConstraint("organization", "name", name=op.f("pk_webhooks")),
    )
    op.create_table(
        "people",
        sa.Column("name", columns.Name(length=100), nullable=False),
        sa.Column("organization", columns.Name(length=100), nullable=False),
        sa.Column("role", columns.Name(length=16), nullable=False),
        sa.Column("is_active", sa.Boolean(), nullable=False),
        sa.Column("password_hash", columns.Name(length=255), nullable=False),
        sa.ForeignKeyConstraint(
            ["organization"], ["organizations.name"], name=op.f("fk_people_organization")
        ),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_people")),
    )
    with op.batch_alter_table("people", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_people_organization"), ["organization"], unique=False)

    op.create_table(
        "sign_ins",
        sa.Column("sha256", columns.Name(length=64), nullable=False),
        sa.Column("person", columns.Name(length=100), nullable=False),
        sa.Column("ends_at", columns.Moment(), nullable=False),
        sa.ForeignKeyConstraint(["person"], ["people.name"], name=op.f("fk_sign_ins_person")),
        sa.PrimaryKeyConstraint("sha256", name=op.f("pk_sign_ins")),
    )
    with op.batch_alter_table("sign_ins", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_sign_ins_person"), ["person"], unique=False)

    with op.batch_alter_table("feeds", schema=None) as batch_op:
        batch_op.add_column(
            sa.Column("is_snapshot", sa.Boolean(), server_default=sa.false(), nullable=False)
        )
        batch_op.add_column(sa.Column("schedule", columns.Name(length=16), nullable=True))
        batch_op.add_column(sa.Column("scheduled_at", columns.Moment(), nullable=True))
        batch_op.add_column(sa.Column("keep_payloads", columns.Name(length=16), nullable=True))
        batch_op.add_column(sa.Column("keep_history", columns.Name(length=16), nullable=True))
        batch_op.add_column(sa.Column("drop_folder", columns.LongText(), nullable=True))

    with op.batch_alter_table("messages", schema=None) as batch_op:
        batch_op.add_column(
            sa.Column("is_snapshot", sa.Boolean(), server_default=sa.false(), nullable=False)
        )
        batch_op.add_column(sa.Column("rule_set", columns.Name(length=64), nullable=True))
        batch_op.add_column(sa.Column("rule_version", sa.Integer(), nullable=True))
        batch_op.add_column(sa.Column("revised_by", columns.Name(length=200), nullable=True))
        batch_op.add_column(
            sa.Column("is_expired", sa.Boolean(), server_default=sa.false(), nullable=False)
        )
        batch_op.create_index("ix_messages_kept", ["feed", "is_expired", "id"], unique=False)

    op.bulk_insert(audit_head, [{"id": 1, "number": 0, "hash": "0" * 64}])
    op.bulk_insert(installation, [{"id": secrets.token_hex(16), "secret": secrets.token_hex(32)}])
