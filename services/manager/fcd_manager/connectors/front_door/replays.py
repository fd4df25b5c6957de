"""After a crash, Kafka hands over the last calls again. Those on an inbox must not act twice.

An old call would lease results for nobody, or acknowledge one that has to come again.
"""

import sqlalchemy as sa
from confluent_kafka import Message
from sqlmodel import col

from fcd.errors import BusyError
from fcd_manager.connectors.front_door.tables import LastInboxCall
from fcd_runtime.storage.database import Database, changed


def refuse_replay(database: Database, application: str, call: Message) -> None:
    """Note that the call is taken. A client that still waits for a refused one sends it anew."""
    where = {"application": application, "partition_number": call.partition() or 0}
    taken = {"position": call.offset() or 0, "sent_at": call.timestamp()[1]}
    is_new = sa.or_(*(col(getattr(LastInboxCall, name)) < taken[name] for name in taken))
    with database.write(durable=False) as session:
        if changed(
            session, sa.update(LastInboxCall).filter_by(**where).where(is_new).values(taken)
        ):
            return
        if session.get(LastInboxCall, where):
            raise BusyError("this call was read before a restart; send it again", retry_after=0)
        session.add(LastInboxCall.model_validate(where | taken))
