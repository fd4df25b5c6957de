"""Attempts that are counted before the work."""

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    pass
