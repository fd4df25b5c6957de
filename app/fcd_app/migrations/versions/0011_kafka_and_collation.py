"""This migration adds handled dead letters, feeds' partitions, and a binary collation of texts."""

import sqlalchemy as sa
from alembic import op

from fcd_runtime.storage import columns

revision = "0011"
down_revision = "0010"

# The database may hold others' tables too.
_TABLES = """
    alerts applications audit_entries audit_head cases claims concepts deliveries exchange_days
    exchange_marks exchange_passages exchange_sources exchanges feed_cursors feed_logs feeds
    flow_elements flow_networks flow_systems flow_taxonomies flows installation kept_records
    last_inbox_calls ledgers levels lineage_assignments lineage_backends lineage_carriers
    lineage_edges lineage_events lineage_expectations lineage_facets lineage_head
    lineage_next_runs lineage_nodes lineage_readings lineage_runs lineage_set_aside
    lineage_sightings lineage_stitches messages organizations people reference_list_versions
    requests retractions revision_pages rule_set_versions rule_sets rulings sheets sign_ins
    term_keys term_pages terms tokens tombstones uncovered_records unknown_terms value_mappings
    vocabularies webhook_posts webhooks
"""


def upgrade() -> None:
    # It comes first, since MySQL cannot undo a part of a migration, and this may be repeated.
    for table in _TABLES.split() if op.get_bind().dialect.name != "sqlite" else ():
        _collate(table)
    op.create_table(
        "handled_letters",
        sa.Column("id", columns.Name(length=32), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_handled_letters")),
    )
    op.create_table(
        "feed_partitions",
        sa.Column("topic", columns.Name(length=249), nullable=False),
        sa.Column("feed", columns.Name(length=140), nullable=False),
        sa.Column("partition_number", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("topic", "feed", name=op.f("pk_feed_partitions")),
    )


def _collate(table: str) -> None:
    """Collate PostgreSQL's names and MySQL's long texts as bytes, not as the database would."""
    dialect, changes = op.get_bind().dialect, []
    quote, long_text = dialect.identifier_preparer.quote, columns.LongText().compile(dialect)
    for each in sa.inspect(op.get_bind()).get_columns(table):
        name, kind = quote(each["name"]), each["type"]
        if not isinstance(kind, sa.String) or str(kind.collation).endswith(("C", "_bin")):
            continue
        if dialect.name != "postgresql":
            changes.append(f"MODIFY {name} {long_text} {'' if each['nullable'] else 'NOT '}NULL")
        elif kind.length:
            changes.append(f"ALTER {name} TYPE {columns.Name(kind.length).compile(dialect)}")
    if changes:
        op.execute(f"ALTER TABLE {quote(table)} {', '.join(changes)}")
