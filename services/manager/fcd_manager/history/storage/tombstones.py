"""What stays of an erased record: a keyed hash of its key, by which it can be recognized."""

import hashlib
from collections.abc import Callable

import polars as pl
from sqlmodel import Session, select

from fcd.errors import count_of
from fcd_manager.access.tables import Installation
from fcd_manager.alerts.alerts import AlertKind, raise_alert
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.tables import Tombstone
from fcd_manager.results.identity import KEY, shared_key
from fcd_runtime.storage.audit import Subject


def tokenizer(session: Session) -> Callable[[str], str]:
    """From a record's key to the token that stands for it in tombstones and the audit log."""
    secret = bytes.fromhex(session.exec(select(Installation.secret)).one())

    def token_of(key: str) -> str:
        return hashlib.blake2b(shared_key(key).encode(), key=secret, digest_size=16).hexdigest()

    return token_of


def find_tombstone(session: Session, feed: str, key: str) -> Tombstone | None:
    return session.get(Tombstone, (feed, tokenizer(session)(key)))


def notice_returns(session: Session, feed: str, changes: pl.DataFrame) -> None:
    """FCD drops no record silently. One that its provider sends again is stored, with an alert."""
    new = changes.filter(pl.col("was").is_null())
    erased = set(session.exec(select(Tombstone.token).filter_by(feed=feed))) if new.height else ()
    if erased and (returned := len(set(map(tokenizer(session), new[KEY])) & set(erased))):
        text = f"{count_of(returned, 'erased record')} came again; erase at the provider too"
        about = f"sheet {new['sheet'][0]}"
        raise_alert(session, session.get_one(Feed, feed), AlertKind.ERASED_AGAIN, about, text)


def record_subject(feed: Feed, token: str) -> Subject:
    """Its entries hold values, so they belong to an organization that may see those."""
    owner = feed.organization if feed.organization in feed.readers else feed.source_organization
    return Subject("record", f"{feed.name}/{token}", owner)
