"""Messages that are accepted and not yet in history. What they hold is newer than history knows."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import polars as pl
from sqlmodel import Session, col, select

from fcd.bus.bundles import bundled
from fcd.bus.envelope import Envelope
from fcd_manager.context import Context
from fcd_manager.history import stock
from fcd_manager.history.identity import KEY, is_keyed
from fcd_manager.history.stock import Stored
from fcd_manager.history.tables import Unrecorded
from fcd_manager.tables import MessageState, StoredMessage


def records_under_way(
    context: Context, session: Session, feed: str, keys: Collection[str]
) -> Iterator[Stored]:
    queued = select(Unrecorded.message_id).filter_by(feed=feed)
    theirs = select(StoredMessage.envelope).where(
        col(StoredMessage.id).in_(queued), StoredMessage.state != MessageState.FAILED.value
    )
    is_wanted = pl.col(KEY).is_in(pl.Series(list(keys), dtype=pl.String).implode())
    for envelope in bundled(map(Envelope.from_json, session.exec(theirs).all())):
        if is_keyed(context.workshop.plans.get(envelope.plan)):
            for stored in stock.records_of(context, envelope):
                if (records := stored.records.filter(is_wanted)).height:
                    yield replace(stored, records=records)
