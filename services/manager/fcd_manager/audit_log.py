"""Reads the audit log, verifies its chain, and erases what it says of one record."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from pydantic import BaseModel
from sqlmodel import Session, col, or_, select, update

from fcd.access import Caller
from fcd.storage.audit import (
    FIRST_HASH,
    AuditEntry,
    AuditHead,
    Subject,
    hash_of_details,
    hash_of_entry,
)
from fcd.storage.database import Database, changed
from fcd.storage.pages import Page, Paging
from fcd_manager.tables import Feed

RECORD, ERASED = "record", "erased"

_ERASURE = f"{RECORD}.{ERASED}"
_AT_ONCE = 5000


class EntryView(BaseModel):
    number: int
    at: datetime
    actor: str
    organization: str
    action: str
    subject: str
    before: Any = None
    after: Any = None
    reason: str | None = None
    is_erased: bool
    hash: str

    @classmethod
    def of(cls, entry: AuditEntry) -> "EntryView":
        details = json.loads(entry.details or "{}")
        return cls(**entry.model_dump(), **details, is_erased=entry.details is None)


class Verification(BaseModel):
    is_intact: bool
    entries: int
    head: str
    """Keep it elsewhere. Whoever can write the database could otherwise forge a whole chain."""
    faults: list[str]


def record_subject(feed: Feed, token: str) -> Subject:
    """Its entries hold values, so they belong to an organization that may see those."""
    owner = feed.organization if feed.organization in feed.readers else feed.source_organization
    return Subject(RECORD, f"{feed.name}/{token}", owner)


def list_entries(
    session: Session,
    caller: Caller,
    paging: Paging,
    *,
    subject: str | None = None,
    actor: str | None = None,
    action: str | None = None,
) -> Page[EntryView]:
    """The newest first. `action` may be a kind, such as `feed` for `feed.changed`."""
    query = select(AuditEntry)
    if own := caller.organization:
        query = query.where(
            or_(AuditEntry.organization == own, AuditEntry.actor_organization == own)
        )
    if subject is not None:
        query = query.filter_by(subject=subject)
    if actor is not None:
        titles = [actor, *(f"{kind}:{actor}" for kind in ("person", "application", "operator"))]
        query = query.where(col(AuditEntry.actor).in_(titles))
    if action is not None:
        of_kind = col(AuditEntry.action).startswith(f"{action}.", autoescape=True)
        query = query.where(or_(AuditEntry.action == action, of_kind))
    return paging.of(session, query, [AuditEntry.number], EntryView.of, descending=True)


def erase_details(session: Session, subject: Subject) -> int:
    """The entry that tells of the erasure must follow, or verifying takes this for tampering."""
    theirs = update(AuditEntry).filter_by(subject=subject.name)
    told = theirs.where(
        col(AuditEntry.action).startswith(f"{RECORD}."),
        col(AuditEntry.action) != _ERASURE,
        col(AuditEntry.details).is_not(None),
    )
    return changed(session, told.values(details=None))


def verify(database: Database, earlier_head: str | None = None) -> Verification:
    faults: list[str] = []
    blank: dict[str, list[int]] = {}
    previous, count, has_met_head = FIRST_HASH, 0, earlier_head in (None, FIRST_HASH)
    with database.snapshot() as session:
        head = session.exec(select(AuditHead)).first()
        for entry in _entries(session):
            faults += _faults_of(entry, count + 1, previous)
            if entry["details"] is None:
                blank.setdefault(entry["subject"], []).append(entry["number"])
            elif entry["action"] == _ERASURE:
                blank.pop(entry["subject"], None)
            previous, count = entry["hash"], entry["number"]
            has_met_head |= previous == earlier_head
    unexplained = sorted(number for numbers in blank.values() for number in numbers)
    faults += [f"entry {n} has lost its details, but not to an erasure" for n in unexplained]
    if head is None or (head.number, head.hash) != (count, previous):
        faults.append(f"the log ends at entry {count}, which is not the last that was written")
    if not has_met_head:
        faults.append("no entry has the earlier head's hash, so the log was rewritten or cut off")
    return Verification(is_intact=not faults, entries=count, head=previous, faults=faults)


def _entries(session: Session) -> Iterator[dict[str, Any]]:
    columns = select(*(getattr(AuditEntry, name) for name in AuditEntry.model_fields))
    query = in_order = columns.order_by(AuditEntry.number).limit(_AT_ONCE)
    while rows := session.connection().execute(query).mappings().all():
        yield from map(dict, rows)
        query = in_order.where(AuditEntry.number > rows[-1]["number"])


def _faults_of(entry: dict[str, Any], expected: int, previous: str) -> Iterator[str]:
    number = entry["number"]
    if number != expected:
        yield f"entries are missing before entry {number}"
    elif hash_of_entry(previous, entry) != entry["hash"]:
        yield f"entry {number} has been altered"
    if entry["details"] is not None and hash_of_details(entry["details"]) != entry["details_hash"]:
        yield f"the details of entry {number} have been altered"
