"""This migration replaces the queues for history, lineage and announcements by the feeds' logs."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from fcd_runtime.storage import columns

revision = "0008"
down_revision = "0007"


def _table(name: str, fields: str) -> Any:
    return sa.table(name, *map(sa.column, fields.split()))


_MESSAGES = _table("messages", "id feed sequence state request_id is_snapshot needs_history")
_DELIVERIES = _table("deliveries", "id kind state feed sequence announce_at is_unannounced")
_UNRECORDED, _UNTOLD = _table("unrecorded_messages", "message_id"), _table("untold", "message_id")
_LOGS, _CURSORS = (
    _table("feed_logs", "feed head decisions"),
    _table("feed_cursors", "feed follower position"),
)

_IS_UNRECORDED = _MESSAGES.c.id.in_(sa.select(_UNRECORDED.c.message_id))


def upgrade() -> None:
    _create_tables()
    _add_columns()
    _number_messages()
    _place_cursors()
    _order_deliveries()
    _mark_duplicates()
    _fill_ledgers()
    op.drop_table("unrecorded_messages")
    op.drop_table("untold")
    with op.batch_alter_table("deliveries") as batch:
        batch.drop_index("ix_deliveries_announce_at")
        batch.drop_column("announce_at")
    _create_indexes()


def _create_tables() -> None:
    op.create_table(
        "feed_logs",
        sa.Column("feed", columns.Name(140), primary_key=True),
        sa.Column("head", sa.BigInteger(), nullable=False),
        sa.Column("decisions", sa.BigInteger(), nullable=False),
        sa.Column("held_until", columns.Moment()),
    )
    op.create_table(
        "feed_cursors",
        sa.Column("feed", columns.Name(140), primary_key=True),
        sa.Column("follower", columns.Name(32), primary_key=True),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("holder", columns.Name(32)),
        sa.Column("leased_until", columns.Moment()),
    )
    for name in ("kept_records", "uncovered_records"):
        op.create_table(
            name,
            sa.Column("feed", columns.Name(140), primary_key=True),
            sa.Column("key", columns.Name(255), primary_key=True),
            sqlite_with_rowid=False,
        )
    op.create_table(
        "last_inbox_calls",
        sa.Column("application", columns.Name(100), primary_key=True),
        sa.Column("partition_number", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("sent_at", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "retractions",
        sa.Column("feed", columns.Name(140), primary_key=True),
        sa.Column("key", columns.Name(255), primary_key=True),
        sa.Column("number", sa.BigInteger(), primary_key=True, autoincrement=False),
    )


def _add_columns() -> None:
    def flag(name: str) -> sa.Column[bool]:
        return sa.Column(name, sa.Boolean(), server_default=sa.false(), nullable=False)

    for table, column in (
        ("messages", sa.Column("sequence", sa.BigInteger(), server_default="0", nullable=False)),
        ("messages", flag("needs_history")),
        ("messages", sa.Column("changes", columns.LongText())),
        ("deliveries", sa.Column("feed", columns.Name(140))),
        ("deliveries", sa.Column("sequence", sa.BigInteger())),
        ("deliveries", flag("is_unannounced")),
        ("ledgers", sa.Column("kept", sa.Integer(), server_default="0", nullable=False)),
        ("ledgers", sa.Column("kept_by", columns.Name(32))),
        ("ledgers", sa.Column("keyed_by", columns.Name(64))),
        ("ledgers", sa.Column("misspelt_by", columns.Name(64))),
        ("ledgers", flag("needs_upgrade")),
        ("ledgers", sa.Column("lost_records_in", sa.BigInteger())),
        ("rulings", flag("is_duplicate")),
        ("rulings", sa.Column("decision", columns.Name(32))),
        ("rulings", sa.Column("ended_by", columns.Name(32))),
        ("tombstones", sa.Column("removal", columns.Name(32))),
    ):
        op.add_column(table, column)


def _create_indexes() -> None:
    is_batch = sa.text("records > 1")
    op.create_index("ix_messages_log", "messages", ["feed", "sequence"], unique=True)
    op.create_index(
        "ix_messages_batches",
        "messages",
        ["feed", "sequence", "records"],
        sqlite_where=is_batch,
        postgresql_where=is_batch,
    )
    op.create_index("ix_deliveries_order", "deliveries", ["recipient", "state", "feed", "sequence"])
    op.create_index("ix_deliveries_is_unannounced", "deliveries", ["is_unannounced"])
    op.create_index("ix_rulings_decision", "rulings", ["feed", "decision"])
    is_closed = sa.text("closed_at IS NOT NULL")
    op.create_index(
        "ix_cases_closed",
        "cases",
        ["feed", "closed_at"],
        sqlite_where=is_closed,
        postgresql_where=is_closed,
    )
    op.create_index("ix_tombstones_removal", "tombstones", ["removal"])


def _number_messages() -> None:
    """Number the logs in history's order, in which a release precedes all that is unrecorded."""
    message = _MESSAGES.c
    order = (sa.case((_IS_UNRECORDED, 1), else_=0), message.id)
    place = sa.func.row_number().over(partition_by=message.feed, order_by=order)
    numbered = sa.select(message.id, place.label("place")).subquery()
    op.execute(
        _MESSAGES.update().where(message.id == numbered.c.id).values(sequence=numbered.c.place)
    )
    snapshots = _MESSAGES.update().where(_IS_UNRECORDED, message.is_snapshot == sa.true())
    op.execute(snapshots.values(needs_history=sa.true()))
    heads = sa.select(message.feed, sa.func.count(), sa.literal(0)).group_by(message.feed)
    op.execute(_LOGS.insert().from_select(["feed", "head", "decisions"], heads))


def _place_cursors() -> None:
    """Put each cursor before its first open entry. Meeting one again harms no follower."""
    message, delivery = _MESSAGES.c, _DELIVERIES.c
    is_unfinished = message.state == "accepted"
    is_untold = message.id.in_(sa.select(_UNTOLD.c.message_id))
    is_unannounced = message.id.in_(sa.select(delivery.id).where(delivery.announce_at.is_not(None)))
    for follower, is_open in {
        "history": _IS_UNRECORDED,
        "delivery": is_unfinished | _IS_UNRECORDED,
        "lineage": is_unfinished | is_untold,
        "announcements": is_unfinished | _IS_UNRECORDED | is_unannounced,
    }.items():
        first = sa.func.min(sa.case((is_open, message.sequence)))
        position = sa.func.coalesce(first - 1, sa.func.count())
        cursors = sa.select(message.feed, sa.literal(follower), position).group_by(message.feed)
        op.execute(_CURSORS.insert().from_select(["feed", "follower", "position"], cursors))


def _order_deliveries() -> None:
    """A result that waits ahead of its turn leaves the inbox, and returns when its turn comes."""
    message, delivery, cursor = _MESSAGES.c, _DELIVERIES.c, _CURSORS.c
    results = _DELIVERIES.update().where(delivery.kind == "result", delivery.id == message.id)
    op.execute(results.values({delivery.feed: message.feed, delivery.sequence: message.sequence}))
    notices = _DELIVERIES.update().where(
        delivery.kind != "result", delivery.announce_at.is_not(None)
    )
    op.execute(notices.values(is_unannounced=sa.true()))
    position = sa.select(cursor.position).where(
        cursor.feed == delivery.feed, cursor.follower == "delivery"
    )
    is_early = delivery.sequence > position.scalar_subquery()
    op.execute(_DELIVERIES.delete().where(delivery.state == "waiting", is_early))


def _mark_duplicates() -> None:
    """A discard is a duplicate's if its record shared its key, or failed a `unique` check."""
    rulings = _table("rulings", "feed key kind whole is_duplicate")
    case, ruling = _table("cases", "feed key checks resolution").c, rulings.c
    was_not_unique = sa.exists().where(
        case.feed == ruling.feed,
        case.key == ruling.key,
        case.resolution == "discarded",
        case.checks.contains(".unique; "),
    )
    discards = rulings.update().where(ruling.kind == "discard")
    op.execute(
        discards.where(ruling.whole.is_not(None) | was_not_unique).values(is_duplicate=sa.true())
    )


def _fill_ledgers() -> None:
    ledgers = _table("ledgers", "feed keyed_by needs_upgrade")
    sheet = _table("sheets", "feed number cause plan").c
    sent = sa.select(sheet.plan).where(sheet.feed == ledgers.c.feed, sheet.cause == "sent")
    last_plan = sent.order_by(sheet.number.desc()).limit(1).scalar_subquery()
    op.execute(ledgers.update().values(keyed_by=last_plan, needs_upgrade=sa.true()))
