"""The columns of a reference list that rules stay bound to."""

import sqlalchemy as sa
from alembic import op

from fcd.storage import columns

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    with op.batch_alter_table("reference_list_versions", schema=None) as batch_op:
        batch_op.add_column(sa.Column("kept_columns", columns.Document(), nullable=True))
