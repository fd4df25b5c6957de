"""The mesh sets aside the records that it refuses on Kafka. This module tells whose they are."""

import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from sqlmodel import SQLModel, select

from fcd.errors import ConflictError, NotFoundError
from fcd_manager.access.tables import Application
from fcd_manager.feeds.tables import Feed
from fcd_runtime.callers import DEFAULT_ORGANIZATION, Caller
from fcd_runtime.storage import audit
from fcd_runtime.storage.bulk import among, insert_absent
from fcd_runtime.storage.columns import Name, column
from fcd_runtime.storage.database import Database

if TYPE_CHECKING:
    from fcd_runtime.bus.kafka.cluster import Cluster
    from fcd_runtime.bus.kafka.dead_letters import DeadLetter

_KEYS_AT_ONCE = 10_000
# A letter that two stewards replay at once might come back twice.
_ONE_AT_A_TIME = threading.Lock()


class HandledLetter(SQLModel, table=True):
    """A row marks a dead letter on Kafka as replayed or cleared."""

    __tablename__ = "handled_letters"

    id: str = column(Name(32), primary_key=True)


@dataclass(frozen=True)
class HandledLetters:
    """The Kafka bus reads and writes the rows of `HandledLetter` through this class."""

    database: Database

    def among(self, keys: Sequence[str]) -> set[str]:
        found: set[str] = set()
        with self.database.read() as session:
            for start in range(0, len(keys), _KEYS_AT_ONCE):
                theirs = among(session, HandledLetter.id, keys[start : start + _KEYS_AT_ONCE])
                found.update(session.exec(select(HandledLetter.id).where(theirs)))
        return found

    def add(self, keys: Sequence[str]) -> None:
        with self.database.write() as session:
            insert_absent(session, HandledLetter, [{"id": key} for key in keys])


@dataclass(frozen=True)
class RefusedRecord:
    letter: "DeadLetter"
    sender: Application | None
    """A record from a service's topic has no sender, and is the operator's."""
    feed: str | None
    """The feed is the one that the record names, or else the only one to its destination."""

    @property
    def reference(self) -> str:
        return f"{self.letter.topic}:{self.letter.place}"


def settle_refused(
    database: Database,
    cluster: "Cluster | None",
    caller: Caller,
    references: Collection[str],
    *,
    retry: bool,
) -> None:
    """Take the records off the list, and with `retry` put them back on their topics."""
    find = partial(find_refused, database, cluster, caller, lambda r: r.reference in references)
    if not (found := find()):
        raise NotFoundError("there is no such dead letter; someone may have dealt with it")
    if retry and not all(each.letter.is_copied for each in found):
        raise ConflictError("it was too large to keep, so its sender must send it anew")
    with _ONE_AT_A_TIME:
        settled = find(replay=retry, clear=True)
    with database.used_by(caller).write() as session:
        for each in settled:
            name = f"{each.sender.name if each.sender else each.letter.topic}/{each.letter.place}"
            owner = each.sender.organization if each.sender else DEFAULT_ORGANIZATION
            subject = audit.Subject("dead-letter", name, owner)
            audit.note(session, audit.AuditChange(subject, "retried" if retry else "cleared"))


def find_refused(
    database: Database,
    cluster: "Cluster | None",
    caller: Caller,
    wanted: Callable[[RefusedRecord], bool] = lambda _record: True,
    **action: bool,
) -> list[RefusedRecord]:
    """Find the caller's wanted records, and `replay` or `clear` them if the action says so.

    A record's topic tells whose it is. Nothing in the record has a say in that.
    """
    if cluster is None:
        return []

    from fcd_runtime.bus.kafka.dead_letters import dead_letters

    with database.read() as session:
        applications = session.exec(select(Application)).all()
        feeds: dict[tuple[str, str | None], list[str]] = {}
        for feed in session.exec(select(Feed).filter_by(is_retired=False, is_agreed=True)):
            feeds.setdefault((feed.source, feed.destination), []).append(feed.name)
    kinds = (cluster.inbound, cluster.lineage)
    senders = {topic_of(each.name): each for each in applications for topic_of in kinds}

    def record_of(letter: "DeadLetter") -> RefusedRecord:
        sender = senders.get(letter.topic)
        routes = feeds.get((sender.name, letter.to), []) if sender else []
        only = routes[0] if len(routes) == 1 else None
        return RefusedRecord(letter, sender, letter.feed or only)

    def is_wanted(letter: "DeadLetter") -> bool:
        record = record_of(letter)
        owner = record.sender and record.sender.organization
        return caller.organization in (None, owner) and wanted(record)

    letters = dead_letters(cluster, HandledLetters(database), wanted=is_wanted, **action)
    return list(map(record_of, letters))
