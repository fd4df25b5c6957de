"""A feed's last messages tell which columns its sender uses, without their records being read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from sqlmodel import Session, col, select

from fcd.tables.table import Shape
from fcd_dictionary.terms.unknown_terms import SentTogether
from fcd_manager.access.tables import Application
from fcd_manager.feeds.routing import route_of_feed
from fcd_manager.feeds.tables import Feed, StoredMessage
from fcd_runtime.bus.envelope import Envelope

_RECENT_MESSAGES = 20


@dataclass(frozen=True)
class RecentMessage:
    """A recent message is one that a feed has accepted, with its columns and how it was sent."""

    feed: str
    envelope: Envelope
    intake: Mapping[str, Any]
    is_answer: bool

    @property
    def shape(self) -> Shape:
        """Give the message's columns, without those that stewards' fixes have added."""
        columns = tuple(each for each in self.envelope.shape.columns if not each.is_added)
        return replace(self.envelope.shape, columns=columns)


def last_sent(session: Session, feed: str) -> list[RecentMessage]:
    """Give the last message, and the last of each other set of columns among the recent ones.

    Answers are cut to their requests, so they count only if there is nothing else.
    """
    own = select(StoredMessage.envelope, StoredMessage.intake).filter_by(feed=feed, revised_by=None)
    latest = own.order_by(col(StoredMessage.sequence).desc())
    published = latest.filter_by(request_id=None)
    rows = list(session.exec(published.limit(1)))
    is_answer = not rows
    recent = latest if is_answer else published.where(StoredMessage.records > 0)
    by_shape: dict[Shape, RecentMessage] = {}
    for text, intake in (*rows, *session.exec(recent.limit(_RECENT_MESSAGES))):
        sent = RecentMessage(feed, Envelope.from_json(text), intake, is_answer)
        by_shape.setdefault(sent.shape, sent)
    return list(by_shape.values())


def sent_together(session: Session, vocabulary: str) -> set[SentTogether]:
    """Find the columns of the recent messages that are read or delivered in the vocabulary."""
    speakers = select(Application.name).filter_by(vocabulary=vocabulary)
    using = select(Feed).where(
        col(Feed.source).in_(speakers)
        | col(Feed.destination).in_(speakers)
        | (col(Feed.source_vocabulary) == vocabulary)
        | (col(Feed.destination_vocabulary) == vocabulary)
    )
    found = set()
    for feed in session.exec(using).all():
        if feed.is_retired and not feed.is_automatic:
            continue
        for sent in last_sent(session, feed.name):
            if vocabulary in (spoken := route_of_feed(session, feed).vocabularies):
                found.add(SentTogether(tuple(each.name for each in sent.shape.columns), spoken))
    return found
