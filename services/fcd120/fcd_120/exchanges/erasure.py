"""Lineage holds no value of a record. But a file may have been named after one."""

from collections.abc import Callable, Collection

from sqlmodel import Session, select

from fcd.storage.bulk import among
from fcd_120.exchanges.names import Named, is_file
from fcd_120.exchanges.tables import ExchangeSource


def mask_sources(session: Session, messages: Collection[str], masked: Callable[[str], str]) -> None:
    """Renames these messages' source files, for all events that are yet to be made."""
    theirs = select(ExchangeSource).where(among(session, ExchangeSource.message_id, messages))
    for source in session.exec(theirs).all():
        renamed = Named(source.namespace, masked(source.name))
        if is_file(renamed) and renamed.name != source.name:
            session.delete(source)
            own = {"message_id": source.message_id, "dataset": renamed.digest}
            session.merge(ExchangeSource(**own, **renamed._asdict()))
