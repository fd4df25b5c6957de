"""The audit log's chain of hashes is verified here, and what it says of a record is erased."""

import json
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from pydantic import BaseModel
from sqlmodel import Session, col, false, or_, select, update

from fcd_runtime.storage.audit import (
    FIRST_HASH,
    AuditChange,
    AuditEntry,
    AuditHead,
    Subject,
    hash_of_details,
    hash_of_entry,
    note,
)
from fcd_runtime.storage.database import Database, changed

RECORD, ERASED = "record", "erased"

_TERM, _DECISION = "unknown-term", "entity-decision"
_REDACTED, _NAMED_AN_ERASED_ONE = "redacted", "an entry named a record that was erased"
_EXPLAINING = (
    f"{RECORD}.{ERASED}",
    *(f"{each}.{_REDACTED}" for each in (RECORD, _TERM, _DECISION)),
)
"""Such an entry accounts for the details that its subject's earlier ones have lost."""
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
    key: str | None = None
    """An entry about a record has its key, masked if it is sensitive, and its `handle`."""
    handle: str | None = None

    @classmethod
    def of(cls, entry: AuditEntry) -> "EntryView":
        details = json.loads(entry.details or "{}")
        return cls(**entry.model_dump(), **details, is_erased=entry.details is None)


class Verification(BaseModel):
    is_intact: bool
    entries: int
    head: str
    """Keep this hash elsewhere, or whoever can write the database could forge a whole chain."""
    faults: list[str]


def erase_details(session: Session, subject: Subject) -> int:
    """Erase a record's details. An entry must tell of it, or `verify` reports tampering."""
    theirs = update(AuditEntry).filter_by(subject=subject.name)
    told = theirs.where(
        col(AuditEntry.action).startswith(f"{RECORD}."),
        col(AuditEntry.action).not_in(_EXPLAINING),
        col(AuditEntry.details).is_not(None),
    )
    return changed(session, told.values(details=None))


def erase_mentions(session: Session, feed: str | None, is_named_in: Callable[[str], bool]) -> int:
    """Erase the details of entries whose reason or term names a record.

    They are about the feed's other records, or about terms that were taken off the queue.
    """
    subject = col(AuditEntry.subject)
    of_feed = subject.startswith(f"{feed}/", autoescape=True) if feed else false()
    of_record = col(AuditEntry.action).startswith(f"{RECORD}.") & of_feed
    is_dismissal = col(AuditEntry.action) == f"{_TERM}.dismissed"
    return _erase_naming(session, of_record | is_dismissal, is_named_in)


def erase_decisions(session: Session, sets: list[str], is_named_in: Callable[[str], bool]) -> int:
    """Do the same for the decisions on these sets' entities."""
    of_sets = (col(AuditEntry.subject).startswith(f"{name}/", autoescape=True) for name in sets)
    is_decision = col(AuditEntry.action).startswith(f"{_DECISION}.")
    return _erase_naming(session, is_decision & or_(false(), *of_sets), is_named_in)


def _erase_naming(session: Session, is_meant: Any, is_named_in: Callable[[str], bool]) -> int:
    theirs = select(AuditEntry).where(
        is_meant,
        col(AuditEntry.action).not_in(_EXPLAINING),
        col(AuditEntry.details).is_not(None),
    )
    entries = session.exec(theirs.execution_options(yield_per=_AT_ONCE))
    naming = [e for e in entries if any(map(is_named_in, _texts_of(EntryView.of(e))))]
    for entry in naming:
        entry.details = None
    subjects = {Subject(e.action.partition(".")[0], e.subject, e.organization) for e in naming}
    note(
        session,
        *(AuditChange(each, _REDACTED, reason=_NAMED_AN_ERASED_ONE) for each in sorted(subjects)),
    )
    return len(naming)


def _texts_of(view: EntryView) -> Iterator[str]:
    yield view.reason or ""
    for told in filter(None, (view.before, view.after)):
        texts = told.get("term"), told.get("reason"), *told.get("values", ())
        yield from (each for each in texts if isinstance(each, str))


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
            elif entry["action"] in _EXPLAINING:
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
