"""Revocations list what has been erased or taken away, so that a restored backup can catch up.

The list holds no value of a record, no token and no password. Applying it never grants anything.
"""

import hashlib
import secrets
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import chain
from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel
from sqlmodel import Session, delete, select

from fcd.errors import ConflictError
from fcd_manager.access.people import PersonSettings, RoleName, change_person
from fcd_manager.access.tables import Application, Installation, Person, SignIn, Token
from fcd_manager.alerts.tables import Webhook
from fcd_manager.alerts.webhooks import remove_webhook
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.lineage import LineageService
from fcd_manager.history.storage.key_hashes import tokenizer
from fcd_manager.history.tables import Tombstone
from fcd_manager.retention.damage import around_damage
from fcd_manager.retention.entities import keys_in_golden_feeds
from fcd_manager.retention.entity_revocations import EntityAgreements, agreements_in, take_back
from fcd_manager.retention.erasure import Eraser, earlier_feeds
from fcd_manager.retention.traces import keys_held
from fcd_runtime.callers import Caller, Right
from fcd_runtime.storage.audit import AuditEntry, AuditHead
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import changed

_NEVER = datetime.max.replace(tzinfo=UTC)


class _ErasedRecord(BaseModel):
    feed: str
    token: str
    at: int
    author: str


class _PersonAccess(BaseModel):
    role: RoleName
    is_active: bool
    password: str
    """This hash of the salted hash only shows whether the password has changed."""


class Revocations(BaseModel):
    format_version: Literal[1] = 1
    installation: str
    taken_at: datetime
    audit_number: int
    audit_hash: str
    erased: list[_ErasedRecord]
    token_ends: dict[str, datetime]
    """The ends go by each token's hash."""
    people: dict[str, _PersonAccess]
    applications: dict[str, dict[Literal["is_steward", "uses_kafka"], bool]]
    retired_feeds: list[str]
    webhooks: list[tuple[str, str]]
    """These webhooks still exist, and go by organization and name."""
    entities: EntityAgreements | None = None
    """A list of a release without entity sets has none."""


class AppliedRevocations(BaseModel):
    as_of: datetime
    records: int = 0
    tokens: int = 0
    people: int = 0
    applications: int = 0
    feeds: int = 0
    webhooks: int = 0
    entity_agreements: int = 0
    """So many sets, feeds of sets and agreements to either or to golden feeds are gone again."""
    need_passwords: list[str] = []
    """These people have changed theirs since, so the restored one no longer works."""


def revocations_in(session: Session) -> Revocations:
    head = session.exec(select(AuditHead)).one()
    # The tables may be those of an earlier release's backup.
    has_entities = sa.inspect(session.connection()).has_table("golden_feeds")
    return Revocations(
        installation=session.exec(select(Installation.id)).one(),
        taken_at=now(),
        audit_number=head.number,
        audit_hash=head.hash,
        erased=[_ErasedRecord(**each.model_dump()) for each in session.exec(select(Tombstone))],
        token_ends={t.sha256: t.ends_at for t in session.exec(select(Token)) if t.ends_at},
        people={each.name: _access_of(each) for each in session.exec(select(Person))},
        applications={
            each.name: {"is_steward": each.is_steward, "uses_kafka": each.uses_kafka}
            for each in session.exec(select(Application))
        },
        retired_feeds=list(session.exec(select(Feed.name).filter_by(is_retired=True))),
        webhooks=list(session.exec(select(Webhook.organization, Webhook.name))),
        entities=agreements_in(session) if has_entities else None,
    )


def apply(
    logs: FeedLogs, lineage: LineageService, caller: Caller, later: Revocations
) -> AppliedRevocations:
    """Revoke access, and then erase, which may wait for a message. Repeating is harmless."""
    applied = AppliedRevocations(as_of=later.taken_at)
    with logs.database.used_by(caller).write() as session:
        _refuse_unless_later(session, later)
        _revoke_access(session, caller, later, applied)
        _close_ways_out(session, caller, later, applied)
        if later.entities:
            applied.entity_agreements = take_back(session, caller, later.entities)
    by_feed = defaultdict(list)
    for each in later.erased:
        by_feed[each.feed].append(each)
    for feed, erased in by_feed.items():
        applied.records += _erase_again(logs, lineage, caller, feed, erased)
    return applied


def _refuse_unless_later(session: Session, later: Revocations) -> None:
    if later.installation != session.exec(select(Installation.id)).one():
        raise ConflictError("these revocations are another installation's")
    last = session.get(AuditEntry, later.audit_number)
    if last and last.hash == later.audit_hash and session.get(AuditEntry, last.number + 1):
        moment = f"{later.taken_at:%Y-%m-%d %H:%M:%S} UTC"
        raise ConflictError(f"these revocations, of {moment}, are older than this installation")


def _revoke_access(
    session: Session, caller: Caller, later: Revocations, applied: AppliedRevocations
) -> None:
    changed(session, delete(SignIn))
    for token in session.exec(select(Token)).all():
        if (end := later.token_ends.get(token.sha256)) and end < (token.ends_at or _NEVER):
            token.ends_at = end
            applied.tokens += 1
    for person in session.exec(select(Person)).all():
        before = _access_of(person)
        if (since := later.people.get(person.name, before)).password != before.password:
            applied.need_passwords.append(person.name)
        settings = PersonSettings(
            role=min(before.role, since.role, key=lambda role: Right[role.upper()]),
            is_active=before.is_active and since.is_active,
            password=secrets.token_hex() if since.password != before.password else None,
        )
        change_person(session, caller, person.name, settings)
        applied.people += _access_of(person) != before
    for application in session.exec(select(Application)).all():
        rights = later.applications.get(application.name, {})
        if lost := [name for name, has in rights.items() if getattr(application, name) and not has]:
            application.sqlmodel_update(dict.fromkeys(lost, False))
            applied.applications += 1


def _close_ways_out(
    session: Session, caller: Caller, later: Revocations, applied: AppliedRevocations
) -> None:
    for feed in session.exec(select(Feed).filter_by(is_retired=False)).all():
        if feed.name in later.retired_feeds:
            feed.is_retired = True
            applied.feeds += 1
    for hook in session.exec(select(Webhook)).all():
        if (hook.organization, hook.name) not in later.webhooks:
            remove_webhook(session, caller, hook.organization, hook.name)
            applied.webhooks += 1


def _erase_again(
    logs: FeedLogs, lineage: LineageService, caller: Caller, name: str, erased: list[_ErasedRecord]
) -> int:
    """Erase what the tombstones stand for. They have only hashes, so every key is hashed."""
    with logs.database.read() as session:
        if (feed := session.get(Feed, name)) is None:
            return 0
        own = dict(session.exec(select(Tombstone.token, Tombstone.at).filter_by(feed=name)).all())
        due = {each.token: each for each in erased if each.at > own.get(each.token, 0)}
        token_of, (lenient, _) = tokenizer(session), around_damage(logs.store)
        feeds = [feed, *earlier_feeds(session, feed)] if due else []
        held: Iterable[str] = (
            key for each in feeds for key in keys_held(lenient, session, each, feed)
        )
        held = chain(held, keys_in_golden_feeds(lenient, session, feed) if due else ())
        keys = {token: key for key in held if (token := token_of(key)) in due}
    if keys:
        eraser = Eraser(logs, lineage, caller, name)
        for key in keys.values():
            eraser.erase(key)
        eraser.purge()
    with logs.database.write() as session:
        for token, each in due.items():
            stored = session.get(Tombstone, (name, token))
            session.merge(
                Tombstone(**each.model_dump(), removal=stored.removal if stored else None)
            )
    return len(keys)


def _access_of(person: Person) -> _PersonAccess:
    password = hashlib.sha256(person.password_hash.encode()).hexdigest()[:16]
    return _PersonAccess.model_validate(person.model_dump() | {"password": password})
