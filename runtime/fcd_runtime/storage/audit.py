"""The audit log is a chain of entries, in which each one's hash covers all before it.

A table joins it by having an `audited_as` method. Whatever then changes one of its rows through
the ORM leaves an entry in the same transaction, so no route or command can forget to. Of the
fields that it names in `unaudited`, the entry says only that they changed.
"""

import hashlib
import json
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic_core import to_json
from sqlmodel import Field, Index, Session, SQLModel, select

from fcd_runtime.callers import Caller
from fcd_runtime.storage.bulk import insert_all
from fcd_runtime.storage.columns import LongText, Moment, Name, column, now

FIRST_HASH = "0" * 64

_PENDING = "audit entries"


class AuditEntry(SQLModel, table=True):
    __tablename__ = "audit_entries"
    __table_args__ = (Index("ix_audit_entries_subject", "subject", "number"),)

    number: int = Field(
        primary_key=True, sa_type=sa.BigInteger, sa_column_kwargs={"autoincrement": False}
    )
    at: datetime = column(Moment())
    actor: str = column(Name(200))
    actor_organization: str | None = column(Name(100), default=None)
    organization: str = column(Name(100))
    action: str = column(Name(64))
    subject: str = column(Name(500))
    details: str | None = column(LongText(), default=None)
    """The details are JSON with `before`, `after` and `reason`. Erasing them keeps the chain."""
    details_hash: str = column(Name(64))
    """The details are salted, so this gives nothing away once they are gone."""
    hash: str = column(Name(64))


class AuditHead(SQLModel, table=True):
    """The head is one row, which writers lock. It shows if the chain's last entries are cut off."""

    __tablename__ = "audit_head"

    id: int = Field(default=1, primary_key=True, sa_column_kwargs={"autoincrement": False})
    number: int = Field(sa_type=sa.BigInteger)
    hash: str = column(Name(64))


class Subject(NamedTuple):
    kind: str
    name: str
    organization: str


@dataclass(frozen=True)
class AuditChange:
    subject: Subject
    verb: str
    before: Any = None
    after: Any = None
    reason: str | None = None
    """This reason takes the place of the caller's reason."""


def note(session: Session, *changes: AuditChange) -> None:
    """Have the changes join the chain when the transaction commits."""
    session.info.setdefault(_PENDING, []).extend(changes)


def noted(session: Session) -> list[AuditChange]:
    """Give all that the transaction has changed so far."""
    session.flush()
    return list(session.info.get(_PENDING, ()))


class AuditedSession(Session):
    """An audited session notes what is about to be written to audited tables."""


@sa.event.listens_for(AuditedSession, "before_flush")
def _note_changes(session: Session, *_details: object) -> None:
    note(session, *_changes_in(session))


def append_noted(session: Session, actor: Caller) -> None:
    """Append the noted changes. Call it just before the commit, since it locks the chain."""
    session.flush()
    changes: list[AuditChange] = session.info.pop(_PENDING, [])
    if not changes:
        return
    head, rows, moment = session.exec(select(AuditHead).with_for_update()).one(), [], now()
    for change in changes:
        details = _details(change, change.reason or actor.reason)
        head.number += 1
        row = {
            "number": head.number,
            "at": moment,
            "actor": actor.title,
            "actor_organization": actor.organization,
            "organization": change.subject.organization,
            "action": f"{change.subject.kind}.{change.verb}",
            "subject": change.subject.name,
            "details_hash": hash_of_details(details),
        }
        head.hash = hash_of_entry(head.hash, row)
        rows.append({**row, "details": details, "hash": head.hash})
    insert_all(session, AuditEntry, rows, {})


def hash_of_details(details: str) -> str:
    return hashlib.sha256(details.encode()).hexdigest()


def hash_of_entry(previous: str, entry: dict[str, Any]) -> str:
    names = ("number", "actor", "actor_organization", "organization", "action", "subject")
    parts = [previous, entry["at"].isoformat(timespec="microseconds"), entry["details_hash"]]
    return hashlib.sha256(json.dumps([*parts, *map(entry.get, names)]).encode()).hexdigest()


def _details(change: AuditChange, reason: str | None) -> str:
    told = {"before": change.before, "after": change.after, "reason": reason}
    return to_json({**told, "salt": secrets.token_hex(16)}).decode()


def _changes_in(session: Session) -> Iterator[AuditChange]:
    with session.no_autoflush:
        for row in filter(_is_audited, session.new):
            yield AuditChange(row.audited_as(session), "added", after=_values(row))
        for row in filter(_is_audited, session.deleted):
            yield AuditChange(row.audited_as(session), "removed", before=_values(row))
        for row in filter(_is_audited, session.dirty):
            if before := _earlier_values(row):
                after = {name: value for name, value in _values(row).items() if name in before}
                yield AuditChange(row.audited_as(session), "changed", before, after)


def _is_audited(row: Any) -> bool:
    return hasattr(row, "audited_as")


def _values(row: Any) -> dict[str, Any]:
    return {name: _shown(row, name, getattr(row, name)) for name in type(row).model_fields}


def _earlier_values(row: Any) -> dict[str, Any]:
    histories = {each.key: each.history for each in sa.inspect(row).attrs}
    return {
        name: _shown(row, name, history.deleted[0] if history.deleted else None)
        for name, history in histories.items()
        if history.has_changes()
    }


def _shown(row: Any, name: str, value: Any) -> Any:
    return "(not shown)" if name in getattr(row, "unaudited", ()) else value
