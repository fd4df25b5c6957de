"""Tells for many who wait at once whether there is anything for them, at the cost of one look."""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import aliased
from sqlmodel import Session, col

from fcd.storage.bulk import among
from fcd.storage.columns import now
from fcd.storage.database import Database
from fcd_manager.feeds.log import Follower
from fcd_manager.feeds.tables import Cursor
from fcd_manager.tables import (
    IS_UNFINISHED,
    Delivery,
    DeliveryState,
    Feed,
    MessageState,
    StoredMessage,
)

SECONDS_BETWEEN_LOOKS = 0.25


class Awaited(NamedTuple):
    """It is the result of a message that the application has sent, or else its next item."""

    application: str
    message: str | None = None
    """This is FCD's id of the message."""


_FIRST = aliased(Delivery)
_WAITING = DeliveryState.WAITING.value
_IS_FREE = col(Delivery.leased_until).is_(None) | (Delivery.leased_until <= sa.bindparam("now"))
_FIRST_OF_FEED = (
    sa.select(col(_FIRST.id))
    .where(col(_FIRST.recipient) == Feed.destination, col(_FIRST.state) == _WAITING)
    .where(col(_FIRST.feed) == Feed.name)
    .order_by(col(_FIRST.sequence))
    .limit(1)
    .correlate(Feed)
    .scalar_subquery()
)
_WITH_RESULT = sa.select(col(Feed.destination)).where(
    sa.exists().where(col(Delivery.id) == _FIRST_OF_FEED, _IS_FREE)
)
_WITH_OTHER_ITEM = sa.select(col(Delivery.recipient)).where(
    col(Delivery.state) == _WAITING, col(Delivery.feed).is_(None), _IS_FREE
)

_EARLIER = aliased(StoredMessage)
_IS_DELIVERED = sa.exists().where(
    col(Cursor.feed) == StoredMessage.feed,
    col(Cursor.follower) == Follower.DELIVERY.value,
    col(Cursor.position) >= StoredMessage.sequence,
)
_IS_BEHIND_ANOTHER = sa.exists().where(
    col(_EARLIER.state) == MessageState.ACCEPTED.value,
    col(_EARLIER.feed) + "" == StoredMessage.feed,
    col(_EARLIER.sequence) < StoredMessage.sequence,
)
_ENDED = sa.select(col(StoredMessage.sender), col(StoredMessage.id)).where(
    ~IS_UNFINISHED,
    (col(StoredMessage.state) == MessageState.FAILED.value) | _IS_DELIVERED | _IS_BEHIND_ANOTHER,
)


def arrived(database: Database, awaited: Collection[Awaited]) -> set[Awaited]:
    """Give those for which `inbox.lease_many` or `outbox.own_result` would now find something."""
    recipients = [each.application for each in awaited if each.message is None]
    messages = [each.message for each in awaited if each.message]
    with database.read() as session:
        return _with_items(session, recipients) | _ended(session, messages)


def _with_items(session: Session, recipients: Collection[str]) -> set[Awaited]:
    if not recipients:
        return set()
    query = sa.union(
        _WITH_RESULT.where(among(session, Feed.destination, recipients)),
        _WITH_OTHER_ITEM.where(among(session, Delivery.recipient, recipients)),
    )
    return set(map(Awaited, session.connection().scalars(query, {"now": now()})))


def _ended(session: Session, messages: Collection[str]) -> set[Awaited]:
    if not messages:
        return set()
    query = _ENDED.where(among(session, StoredMessage.id, messages))
    return set(map(Awaited._make, session.connection().execute(query)))
