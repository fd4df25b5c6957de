"""This migration adds the tables of concept lineage."""

import sqlalchemy as sa
from alembic import op

from fcd_runtime.storage import columns

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "flow_elements",
        sa.Column("organization", columns.Name(length=100), nullable=False),
        sa.Column("taxonomy", columns.Name(length=100), nullable=False),
        sa.Column("name", columns.Name(length=200), nullable=False),
        sa.Column("parent", columns.Name(length=200), nullable=True),
        sa.Column("identifiers", columns.Document(), nullable=False),
        sa.PrimaryKeyConstraint("organization", "taxonomy", "name", name=op.f("pk_flow_elements")),
    )
    op.create_table(
        "flow_networks",
        sa.Column("organization", columns.Name(length=100), nullable=False),
        sa.Column("revision", columns.Name(length=32), nullable=False),
        sa.Column("format_version", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("organization", name=op.f("pk_flow_networks")),
    )
    op.create_table(
        "flow_systems",
        sa.Column("organization", columns.Name(length=100), nullable=False),
        sa.Column("name", columns.Name(length=200), nullable=False),
        sa.Column("type", columns.Name(length=32), nullable=False),
        sa.Column("description", columns.LongText(), nullable=False),
        sa.Column("aliases", columns.Document(), nullable=False),
        sa.PrimaryKeyConstraint("organization", "name", name=op.f("pk_flow_systems")),
    )
    op.create_table(
        "flow_taxonomies",
        sa.Column("organization", columns.Name(length=100), nullable=False),
        sa.Column("name", columns.Name(length=100), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("organization", "name", name=op.f("pk_flow_taxonomies")),
    )
    op.create_table(
        "flows",
        sa.Column("organization", columns.Name(length=100), nullable=False),
        sa.Column("producer", columns.Name(length=200), nullable=False),
        sa.Column("consumer", columns.Name(length=200), nullable=False),
        sa.Column("boundary_groups", columns.Document(), nullable=False),
        sa.PrimaryKeyConstraint("organization", "producer", "consumer", name=op.f("pk_flows")),
    )
