"""This migration adds exchanges, the way out to backends, and alerts about jobs."""

import sqlalchemy as sa
from alembic import op

from fcd_runtime.storage import columns

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "exchange_days",
        sa.Column("passage", columns.Name(length=32), nullable=False),
        sa.Column("day", columns.Name(length=10), nullable=False),
        sa.Column("first_at", columns.Moment(), nullable=False),
        sa.Column("last_at", columns.Moment(), nullable=False),
        sa.Column("messages", sa.BigInteger(), nullable=False),
        sa.Column("records", sa.BigInteger(), nullable=False),
        sa.Column("passed", sa.BigInteger(), nullable=False),
        sa.Column("completeness_sum", sa.Double(), nullable=False),
        sa.Column("accuracy_sum", sa.Double(), nullable=False),
        sa.Column("with_accuracy", sa.BigInteger(), nullable=False),
        sa.Column("counts", columns.LongText(), nullable=False),
        sa.PrimaryKeyConstraint("passage", "day", name=op.f("pk_exchange_days")),
    )
    op.create_table(
        "exchange_marks",
        sa.Column("name", columns.Name(length=32), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_exchange_marks")),
    )
    op.create_table(
        "exchange_passages",
        sa.Column("digest", columns.Name(length=32), nullable=False),
        sa.Column("feed", columns.Name(length=140), nullable=False),
        sa.Column("sender_organization", columns.Name(length=100), nullable=False),
        sa.Column("receiver_organization", columns.Name(length=100), nullable=False),
        sa.Column("document", columns.LongText(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_exchange_passages")),
    )
    with op.batch_alter_table("exchange_passages", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_exchange_passages_feed"), ["feed"], unique=False)

    op.create_table(
        "exchange_sources",
        sa.Column("message_id", columns.Name(length=32), nullable=False),
        sa.Column("dataset", columns.Name(length=32), nullable=False),
        sa.Column("namespace", columns.LongText(), nullable=False),
        sa.Column("name", columns.LongText(), nullable=False),
        sa.Column("origin", columns.Name(length=32), nullable=True),
        sa.PrimaryKeyConstraint("message_id", "dataset", name=op.f("pk_exchange_sources")),
    )
    with op.batch_alter_table("exchange_sources", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_exchange_sources_dataset"), ["dataset"], unique=False)
        batch_op.create_index(batch_op.f("ix_exchange_sources_origin"), ["origin"], unique=False)

    op.create_table(
        "exchanges",
        sa.Column("id", columns.Name(length=32), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("passage", columns.Name(length=32), nullable=False),
        sa.Column("accepted_at", columns.Moment(), nullable=False),
        sa.Column("finished_at", columns.Moment(), nullable=False),
        sa.Column("is_failed", sa.Boolean(), nullable=False),
        sa.Column("records", sa.Integer(), nullable=False),
        sa.Column("passed", sa.Integer(), nullable=False),
        sa.Column("facts", columns.LongText(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_exchanges")),
        sa.UniqueConstraint("number", name=op.f("uq_exchanges_number")),
    )
    with op.batch_alter_table("exchanges", schema=None) as batch_op:
        batch_op.create_index("ix_exchanges_passage", ["passage", "id"], unique=False)

    op.create_table(
        "lineage_backends",
        sa.Column("name", columns.Name(length=100), nullable=False),
        sa.Column("exchange", sa.BigInteger(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("holder", columns.Name(length=32), nullable=False),
        sa.Column("due_at", columns.Moment(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("last_error", columns.LongText(), nullable=True),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_lineage_backends")),
    )
    op.create_table(
        "lineage_expectations",
        sa.Column("job", columns.Name(length=32), nullable=False),
        sa.Column("organization", columns.Name(length=100), nullable=False),
        sa.Column("label", columns.Name(length=200), nullable=False),
        sa.Column("schedule", columns.Name(length=16), nullable=True),
        sa.Column("is_muted", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("job", name=op.f("pk_lineage_expectations")),
    )
    with op.batch_alter_table("lineage_expectations", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_lineage_expectations_organization"), ["organization"], unique=False
        )

    op.create_table(
        "lineage_next_runs",
        sa.Column("job", columns.Name(length=32), nullable=False),
        sa.Column("since", columns.Moment(), nullable=False),
        sa.Column("due_at", columns.Moment(), nullable=False),
        sa.Column("expected", columns.Name(length=100), nullable=False),
        sa.PrimaryKeyConstraint("job", name=op.f("pk_lineage_next_runs")),
    )
    with op.batch_alter_table("lineage_next_runs", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_lineage_next_runs_due_at"), ["due_at"], unique=False)

    op.create_table(
        "lineage_set_aside",
        sa.Column("backend", columns.Name(length=100), nullable=False),
        sa.Column("digest", columns.Name(length=32), nullable=False),
        sa.Column("event", columns.Document(), nullable=False),
        sa.Column("is_forwarded", sa.Boolean(), nullable=False),
        sa.Column("at", columns.Moment(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("due_at", columns.Moment(), nullable=True),
        sa.Column("error", columns.LongText(), nullable=False),
        sa.PrimaryKeyConstraint("backend", "digest", name=op.f("pk_lineage_set_aside")),
    )
    with op.batch_alter_table("lineage_set_aside", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_lineage_set_aside_due_at"), ["due_at"], unique=False)

    op.create_table(
        "untold",
        sa.Column("message_id", columns.Name(length=32), nullable=False),
        sa.PrimaryKeyConstraint("message_id", name=op.f("pk_untold")),
    )
    with op.batch_alter_table("alerts", schema=None) as batch_op:
        batch_op.add_column(sa.Column("organization", columns.Name(length=100), nullable=True))
        batch_op.add_column(sa.Column("namespace", columns.LongText(), nullable=True))
        batch_op.add_column(sa.Column("job", columns.LongText(), nullable=True))
