"""Keyed hashes stand for a record where its key must not: a handle, and a tombstone's token.

Links, cursors and stored findings name a record by its handle, since its key may be sensitive. A
handle is a keyed hash of the key, followed by the record's bucket under a mask, so that the record
is found again without a table of handles. A token lets an erased record be recognized.
"""

import hashlib
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import polars as pl
from sqlmodel import Session, select

from fcd.checks.parameters import PARAMETERS, Parameters
from fcd.errors import count_of
from fcd.scoring.findings import with_parameters
from fcd.tables.table import RECORD
from fcd_manager.access.tables import Installation
from fcd_manager.alerts.alerts import AlertKind, raise_alert
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.storage import revisions
from fcd_manager.history.tables import Tombstone
from fcd_manager.results.identity import KEY, shared_key
from fcd_runtime.storage.audit import Subject

_HASH_BYTES = 10
_HANDLE = re.compile(r"([0-9a-f]{20})([0-9a-f]{4})")


class Handles:
    def __init__(self, session: Session, feed: str) -> None:
        self._session, self._feed = session, feed
        self._secret = bytes.fromhex(session.exec(select(Installation.secret)).one())

    def of(self, keys: Sequence[str]) -> list[str]:
        pairs = zip(map(self._hash, keys), revisions.buckets_of(keys), strict=True)
        return [f"{hashed}{bucket ^ self._mask(hashed):04x}" for hashed, bucket in pairs]

    def keys_of(self, handles: Collection[str]) -> dict[str, str]:
        """Find the key of each handle. One that stands for no stored record is left out."""
        parts = filter(None, map(_HANDLE.fullmatch, handles))
        buckets = [int(part[2], 16) ^ self._mask(part[1]) for part in parts]
        keys = revisions.of_buckets(self._session, self._feed, buckets)[KEY].unique().to_list()
        found = zip(self.of(keys), keys, strict=True)
        return {handle: key for handle, key in found if handle in handles}

    def name_duplicates(
        self, findings: pl.DataFrame, names: pl.DataFrame, column: str = PARAMETERS
    ) -> pl.DataFrame:
        """Name each finding's duplicate by its handle. `names` has each record's number and key."""
        numbers = {Parameters.of(text).record for text in findings[column].drop_nulls().unique()}
        if not (numbers := numbers - {None}):
            return findings
        others = names.filter(pl.col(RECORD).is_in(list(numbers)))
        handles = dict(zip(others[RECORD], self.of(others[KEY].to_list()), strict=True))
        return with_parameters(
            findings, lambda old: replace(old, key=None, handle=handles.get(old.record)), column
        )

    def _hash(self, key: str) -> str:
        return self._digest(f"{self._feed}/{key}", b"handle", _HASH_BYTES).hex()

    def _mask(self, hashed: str) -> int:
        return int.from_bytes(self._digest(hashed, b"bucket", 2), "big")

    def _digest(self, text: str, purpose: bytes, size: int) -> bytes:
        content = text.encode()
        return hashlib.blake2b(content, key=self._secret, person=purpose, digest_size=size).digest()


def tokenizer(session: Session) -> Callable[[str], str]:
    """Give the function from a record's key to its token in tombstones and the audit log."""
    secret = bytes.fromhex(session.exec(select(Installation.secret)).one())

    def token_of(key: str) -> str:
        return hashlib.blake2b(shared_key(key).encode(), key=secret, digest_size=16).hexdigest()

    return token_of


def find_tombstone(session: Session, feed: str, key: str) -> Tombstone | None:
    return session.get(Tombstone, (feed, tokenizer(session)(key)))


def notice_returns(session: Session, feed: str, changes: pl.DataFrame) -> None:
    """Raise an alert if erased records have come again. FCD drops no record silently."""
    new = changes.filter(pl.col("was").is_null())
    erased = set(session.exec(select(Tombstone.token).filter_by(feed=feed))) if new.height else ()
    if erased and (returned := len(set(map(tokenizer(session), new[KEY])) & set(erased))):
        text = f"{count_of(returned, 'erased record')} came again; erase at the provider too"
        about = f"sheet {new['block'][0]}"
        raise_alert(session, session.get_one(Feed, feed), AlertKind.ERASED_AGAIN, about, text)


def record_subject(feed: Feed, token: str) -> Subject:
    """Give a record's audit subject. Its entries hold values, so its owner may see those."""
    owner = feed.organization if feed.organization in feed.readers else feed.source_organization
    return Subject("record", f"{feed.name}/{token}", owner)
