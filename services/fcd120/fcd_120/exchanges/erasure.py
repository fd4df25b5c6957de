"""Lineage holds no value of a record. But a file may have been named after one."""

from sqlmodel import Session, col, select

from fcd.scoring.findings import MASK
from fcd_120.exchanges.names import Named
from fcd_120.exchanges.tables import Exchange, ExchangeSource, StoredPassage


def mask_sources(session: Session, feed: str, key: str) -> int:
    """Takes the key out of the names of a feed's source files. Returns how many held it."""
    passages = select(StoredPassage.digest).filter_by(feed=feed)
    messages = select(Exchange.id).where(col(Exchange.passage).in_(passages))
    theirs = select(ExchangeSource).where(col(ExchangeSource.message_id).in_(messages))
    naming = theirs.filter_by(origin=None).where(
        col(ExchangeSource.name).contains(key, autoescape=True)
    )
    found = [source for source in session.exec(naming).all() if key in source.name]
    for source in found:
        masked = Named(source.namespace, source.name.replace(key, MASK))
        session.delete(source)
        session.merge(
            ExchangeSource(message_id=source.message_id, dataset=masked.digest, **masked._asdict())
        )
        session.flush()
    return len(found)
