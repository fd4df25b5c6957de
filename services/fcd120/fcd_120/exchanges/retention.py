"""The lineage of a feed's messages expires: their rows, their events, and so their graph."""

from collections.abc import Callable
from datetime import datetime

from sqlmodel import Session, col, delete, func, select

from fcd_120.exchanges import cursors, names
from fcd_120.exchanges.store import setups_where
from fcd_120.exchanges.tables import Backend, Exchange, ExchangeDay, ExchangeSource, StoredSetup
from fcd_120.lineage import log, rebuilding
from fcd_120.lineage.names import node_id, number_of
from fcd_120.lineage.tables import LogEntry
from fcd_runtime.exchanges import ExchangeSetup
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.database import Database, changed

_AT_ONCE = 200


def expire(
    database: Database, feed: str, before: datetime, forget: Callable[[Session, list[str]], None]
) -> int:
    """Return how many exchanges are gone. The graph keeps them until `rebuild_if_due`.

    One that a backend has yet to get is held. `forget` is given the ids of the messages that leave.
    """
    count = 0
    while True:
        with database.write() as session:
            cursors.locked(session, cursors.STORED)
            setups = setups_where(session, StoredSetup.feed == feed)
            due = select(Exchange.id, Exchange.passage).where(
                among(session, Exchange.passage, setups), Exchange.finished_at < before
            )
            if (sent := session.exec(select(func.min(Backend.exchange))).one()) is not None:
                due = due.where(Exchange.number <= sent)
            if not (some := session.exec(due.limit(_AT_ONCE)).all()):
                _expire_setups(session, list(setups), before)
                return count
            _remove(session, {message: setups[digest] for message, digest in some})
            forget(session, [message for message, _ in some])
        count += len(some)


def _remove(session: Session, setups: dict[str, ExchangeSetup]) -> None:
    log.hold_log(session)
    runs = {run for message, setup in setups.items() for run in _runs_of(message, setup)}
    if changed(session, delete(LogEntry).where(among(session, LogEntry.run, runs))):
        rebuilding.note_due(session)
    changed(session, delete(Exchange).where(among(session, Exchange.id, setups)))
    theirs = among(session, ExchangeSource.message_id, setups)
    changed(session, delete(ExchangeSource).where(theirs))


def _runs_of(message: str, setup: ExchangeSetup) -> list[int]:
    namespace, name = names.job_of(setup)
    jobs = [name, *(f"{name}.{stage}" for stage in names.STAGES)]
    return [
        number_of(node_id(organization, "job", namespace, job), names.run_id(message, stage))
        for organization in {setup.sender.organization, setup.receiver.organization}
        for stage, job in enumerate(jobs)
    ]


def _expire_setups(session: Session, digests: list[str], before: datetime) -> None:
    """Remove old sums, and each setup with its last exchange, since it holds column names."""
    has_exchanges = select(Exchange.id).where(Exchange.passage == StoredSetup.digest).exists()
    theirs = among(session, StoredSetup.digest, digests)
    unused = session.exec(select(StoredSetup.digest).where(theirs, ~has_exchanges)).all()
    is_old = among(session, ExchangeDay.passage, digests) & (col(ExchangeDay.last_at) < before)
    is_unused = among(session, ExchangeDay.passage, unused)
    changed(session, delete(ExchangeDay).where(is_old | is_unused))
    changed(session, delete(StoredSetup).where(among(session, StoredSetup.digest, unused)))
