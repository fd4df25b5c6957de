"""This migration makes the first tables."""

import sqlalchemy as sa
from alembic import op

from fcd_runtime.storage import columns

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "concepts",
        sa.Column("identifier", columns.Name(length=290), nullable=False),
        sa.Column("organization", columns.Name(length=100), nullable=False),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("identifier", name=op.f("pk_concepts")),
    )
    op.create_table(
        "feeds",
        sa.Column("name", columns.Name(length=140), nullable=False),
        sa.Column("organization", columns.Name(length=100), nullable=False),
        sa.Column("source", columns.Name(length=64), nullable=False),
        sa.Column("source_organization", columns.Name(length=100), nullable=False),
        sa.Column("destination", columns.Name(length=64), nullable=False),
        sa.Column("destination_organization", columns.Name(length=100), nullable=False),
        sa.Column("is_agreed", sa.Boolean(), nullable=False),
        sa.Column("is_automatic", sa.Boolean(), nullable=False),
        sa.Column("is_retired", sa.Boolean(), nullable=False),
        sa.Column("rule_set", columns.Name(length=64), nullable=True),
        sa.Column("source_vocabulary", columns.Name(length=100), nullable=True),
        sa.Column("destination_vocabulary", columns.Name(length=100), nullable=True),
        sa.Column("reader", columns.Document(), nullable=False),
        sa.Column("withhold", sa.Boolean(), nullable=False),
        sa.Column("engine", columns.Name(length=16), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_feeds")),
    )
    with op.batch_alter_table("feeds", schema=None) as batch_op:
        batch_op.create_index("ix_feeds_route", ["source", "destination"], unique=False)

    op.create_table(
        "organizations",
        sa.Column("name", columns.Name(length=100), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_organizations")),
    )
    op.create_table(
        "reference_list_versions",
        sa.Column("organization", columns.Name(length=100), nullable=False),
        sa.Column("name", columns.Name(length=64), nullable=False),
        sa.Column("version", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("is_latest", sa.Boolean(), nullable=False),
        sa.Column("column_names", columns.Document(), nullable=False),
        sa.Column("row_count", sa.Integer(), nullable=False),
        sa.Column("content", columns.Document(), nullable=False),
        sa.Column("author", columns.Name(length=64), nullable=False),
        sa.Column("created_at", columns.Moment(), nullable=False),
        sa.PrimaryKeyConstraint(
            "organization", "name", "version", name=op.f("pk_reference_list_versions")
        ),
    )
    op.create_table(
        "rule_set_versions",
        sa.Column("organization", columns.Name(length=100), nullable=False),
        sa.Column("name", columns.Name(length=64), nullable=False),
        sa.Column("version", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("document", columns.Document(), nullable=False),
        sa.Column("author", columns.Name(length=64), nullable=False),
        sa.Column("created_at", columns.Moment(), nullable=False),
        sa.PrimaryKeyConstraint(
            "organization", "name", "version", name=op.f("pk_rule_set_versions")
        ),
    )
    op.create_table(
        "rule_sets",
        sa.Column("organization", columns.Name(length=100), nullable=False),
        sa.Column("name", columns.Name(length=64), nullable=False),
        sa.Column("active_version", sa.Integer(), nullable=False),
        sa.Column("compatibility", columns.Name(length=16), nullable=False),
        sa.PrimaryKeyConstraint("organization", "name", name=op.f("pk_rule_sets")),
    )
    op.create_table(
        "vocabularies",
        sa.Column("name", columns.Name(length=100), nullable=False),
        sa.Column("organization", columns.Name(length=100), nullable=False),
        sa.Column("language", columns.Name(length=35), nullable=False),
        sa.Column("strict", sa.Boolean(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_vocabularies")),
    )
    with op.batch_alter_table("vocabularies", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_vocabularies_organization"), ["organization"], unique=False
        )

    op.create_table(
        "applications",
        sa.Column("name", columns.Name(length=64), nullable=False),
        sa.Column("organization", columns.Name(length=100), nullable=False),
        sa.Column("vocabulary", columns.Name(length=100), nullable=True),
        sa.Column("language", columns.Name(length=35), nullable=True),
        sa.Column("is_steward", sa.Boolean(), nullable=False),
        sa.Column("uses_kafka", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["organization"], ["organizations.name"], name=op.f("fk_applications_organization")
        ),
        sa.ForeignKeyConstraint(
            ["vocabulary"], ["vocabularies.name"], name=op.f("fk_applications_vocabulary")
        ),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_applications")),
    )
    with op.batch_alter_table("applications", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_applications_organization"), ["organization"], unique=False
        )

    op.create_table(
        "terms",
        sa.Column("vocabulary", columns.Name(length=100), nullable=False),
        sa.Column("folded", columns.Name(length=255), nullable=False),
        sa.Column("language", columns.Name(length=35), nullable=False),
        sa.Column("term", columns.Name(length=255), nullable=False),
        sa.Column("identifier", columns.Name(length=290), nullable=False),
        sa.Column("definition", columns.LongText(), nullable=True),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("preferred", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["identifier"], ["concepts.identifier"], name=op.f("fk_terms_identifier")
        ),
        sa.ForeignKeyConstraint(
            ["vocabulary"], ["vocabularies.name"], name=op.f("fk_terms_vocabulary")
        ),
        sa.PrimaryKeyConstraint("vocabulary", "folded", "language", name=op.f("pk_terms")),
    )
    with op.batch_alter_table("terms", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_terms_identifier"), ["identifier"], unique=False)

    op.create_table(
        "unknown_terms",
        sa.Column("vocabulary", columns.Name(length=100), nullable=False),
        sa.Column("folded", columns.Name(length=255), nullable=False),
        sa.Column("term", columns.Name(length=255), nullable=False),
        sa.Column("kind", columns.Name(length=16), nullable=False),
        sa.Column("identifier", columns.Name(length=290), nullable=True),
        sa.Column("times_seen", sa.Integer(), nullable=False),
        sa.Column("last_seen", columns.Moment(), nullable=False),
        sa.ForeignKeyConstraint(
            ["vocabulary"], ["vocabularies.name"], name=op.f("fk_unknown_terms_vocabulary")
        ),
        sa.PrimaryKeyConstraint("vocabulary", "folded", name=op.f("pk_unknown_terms")),
    )
    op.create_table(
        "value_mappings",
        sa.Column("vocabulary", columns.Name(length=100), nullable=False),
        sa.Column("identifier", columns.Name(length=290), nullable=False),
        sa.Column("value", columns.Name(length=255), nullable=False),
        sa.Column("shared_value", columns.Name(length=255), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["identifier"], ["concepts.identifier"], name=op.f("fk_value_mappings_identifier")
        ),
        sa.ForeignKeyConstraint(
            ["vocabulary"], ["vocabularies.name"], name=op.f("fk_value_mappings_vocabulary")
        ),
        sa.PrimaryKeyConstraint(
            "vocabulary", "identifier", "value", name=op.f("pk_value_mappings")
        ),
    )
    op.create_table(
        "deliveries",
        sa.Column("id", columns.Name(length=32), nullable=False),
        sa.Column("recipient", columns.Name(length=64), nullable=False),
        sa.Column("sender", columns.Name(length=64), nullable=False),
        sa.Column("kind", columns.Name(length=16), nullable=False),
        sa.Column("message_id", columns.Name(length=32), nullable=True),
        sa.Column("request_id", columns.Name(length=32), nullable=True),
        sa.Column("state", columns.Name(length=16), nullable=False),
        sa.Column("leased_until", columns.Moment(), nullable=True),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("error_code", columns.Name(length=16), nullable=True),
        sa.Column("error", columns.LongText(), nullable=True),
        sa.Column("rejection", columns.LongText(), nullable=True),
        sa.Column("announce_at", columns.Moment(), nullable=True),
        sa.ForeignKeyConstraint(
            ["recipient"], ["applications.name"], name=op.f("fk_deliveries_recipient")
        ),
        sa.ForeignKeyConstraint(
            ["sender"], ["applications.name"], name=op.f("fk_deliveries_sender")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_deliveries")),
    )
    with op.batch_alter_table("deliveries", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_deliveries_announce_at"), ["announce_at"], unique=False
        )
        batch_op.create_index("ix_deliveries_inbox", ["recipient", "state", "id"], unique=False)

    op.create_table(
        "messages",
        sa.Column("id", columns.Name(length=32), nullable=False),
        sa.Column("sender", columns.Name(length=64), nullable=False),
        sa.Column("client_id", columns.Name(length=200), nullable=False),
        sa.Column("content_hash", columns.Name(length=64), nullable=False),
        sa.Column("receiver", columns.Name(length=64), nullable=False),
        sa.Column("feed", columns.Name(length=140), nullable=False),
        sa.Column("request_id", columns.Name(length=32), nullable=True),
        sa.Column("state", columns.Name(length=16), nullable=False),
        sa.Column("records", sa.Integer(), nullable=False),
        sa.Column("accepted_at", columns.Moment(), nullable=False),
        sa.Column("deadline", columns.Moment(), nullable=True),
        sa.Column("resent", sa.Integer(), nullable=False),
        sa.Column("came_by_kafka", sa.Boolean(), nullable=False),
        sa.Column("finished_at", columns.Moment(), nullable=True),
        sa.Column("error", columns.LongText(), nullable=True),
        sa.Column("intake", columns.Document(), nullable=False),
        sa.Column("envelope", columns.LongText(), nullable=False),
        sa.Column("result", columns.LongText(), nullable=True),
        sa.ForeignKeyConstraint(["feed"], ["feeds.name"], name=op.f("fk_messages_feed")),
        sa.ForeignKeyConstraint(
            ["receiver"], ["applications.name"], name=op.f("fk_messages_receiver")
        ),
        sa.ForeignKeyConstraint(["sender"], ["applications.name"], name=op.f("fk_messages_sender")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_messages")),
        sa.UniqueConstraint("sender", "client_id", name=op.f("uq_messages_sender_client_id")),
    )
    with op.batch_alter_table("messages", schema=None) as batch_op:
        batch_op.create_index("ix_messages_due", ["state", "deadline"], unique=False)
        batch_op.create_index("ix_messages_outbox", ["sender", "state", "id"], unique=False)
    if op.get_context().dialect.name == "postgresql":
        # Large records are compressed already, and small ones are best left in their row.
        op.execute(
            "ALTER TABLE messages SET (toast_tuple_target = 8000),"
            " ALTER envelope SET STORAGE EXTERNAL, ALTER result SET STORAGE EXTERNAL"
        )

    op.create_table(
        "requests",
        sa.Column("id", columns.Name(length=32), nullable=False),
        sa.Column("requester", columns.Name(length=64), nullable=False),
        sa.Column("client_id", columns.Name(length=200), nullable=False),
        sa.Column("content_hash", columns.Name(length=64), nullable=False),
        sa.Column("provider", columns.Name(length=64), nullable=False),
        sa.Column("feed", columns.Name(length=140), nullable=False),
        sa.Column("state", columns.Name(length=16), nullable=False),
        sa.Column("accepted_at", columns.Moment(), nullable=False),
        sa.Column("expires_at", columns.Moment(), nullable=False),
        sa.Column("warnings", columns.Document(), nullable=False),
        sa.Column("demands", columns.Document(), nullable=False),
        sa.Column("forwarded", columns.Document(), nullable=False),
        sa.ForeignKeyConstraint(["feed"], ["feeds.name"], name=op.f("fk_requests_feed")),
        sa.ForeignKeyConstraint(
            ["provider"], ["applications.name"], name=op.f("fk_requests_provider")
        ),
        sa.ForeignKeyConstraint(
            ["requester"], ["applications.name"], name=op.f("fk_requests_requester")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_requests")),
        sa.UniqueConstraint("requester", "client_id", name=op.f("uq_requests_requester_client_id")),
    )
    with op.batch_alter_table("requests", schema=None) as batch_op:
        batch_op.create_index("ix_requests_due", ["state", "expires_at"], unique=False)
        batch_op.create_index("ix_requests_outbox", ["requester", "state", "id"], unique=False)

    op.create_table(
        "tokens",
        sa.Column("sha256", columns.Name(length=64), nullable=False),
        sa.Column("application", columns.Name(length=64), nullable=False),
        sa.Column("created_at", columns.Moment(), nullable=False),
        sa.Column("ends_at", columns.Moment(), nullable=True),
        sa.ForeignKeyConstraint(
            ["application"], ["applications.name"], name=op.f("fk_tokens_application")
        ),
        sa.PrimaryKeyConstraint("sha256", name=op.f("pk_tokens")),
    )
    with op.batch_alter_table("tokens", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_tokens_application"), ["application"], unique=False)
