"""History's tables hold times as microseconds since 1970, which millions of rows take best."""

from datetime import datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from sqlmodel import Field, Index, SQLModel

from fcd_runtime.storage.columns import Document, LongText, Moment, Name, column

LONGEST_KEY = 255

_KEPT_IN_KEY_ORDER = {"sqlite_with_rowid": False}


def _feed(*, primary_key: bool = True) -> Any:
    return column(Name(140), primary_key=primary_key)


def _key(**options: Any) -> Any:
    return column(Name(LONGEST_KEY), **options)


def _number(**options: Any) -> Any:
    return Field(sa_type=sa.BigInteger, sa_column_kwargs={"autoincrement": False}, **options)


def _index_of_filled(name: str, first: str, filled: str) -> Index:
    condition = sa.text(f"{filled} IS NOT NULL")
    return Index(name, first, filled, sqlite_where=condition, postgresql_where=condition)


class FeedHistory(SQLModel, table=True):
    """A feed's history has one row, which changes with it, so that writers notice each other."""

    __tablename__ = "ledgers"

    feed: str = _feed()
    version: int = _number(default=0)
    claimed_under: str | None = column(Name(100), default=None)
    """The feed's claims were made under these rules. It is empty if they are in doubt."""
    open_cases: dict[str, Any] | None = column(Document(), default=None)
    """The `CaseCounts` are kept here, or null if they must be counted anew."""
    kept: int = Field(default=0, sa_column_kwargs={"server_default": "0"})
    """So many records wait for a steward to confirm that they vanish."""
    kept_by: str | None = column(Name(32), default=None)
    """This snapshot lacked them."""
    keyed_by: str | None = column(Name(64), default=None)
    """The last message whose records were recorded had this plan."""
    misspelt_by: str | None = column(Name(64), default=None)
    """The receiver has keys as this plan spelled them, and a value map has changed since."""
    needs_upgrade: bool = Field(default=False, sa_column_kwargs={"server_default": sa.false()})
    """Release 0.1.0 stored this history, and `upgrade.py` has yet to go through it."""
    lost_records_in: int | None = _number(default=None)
    """Records left in this version, and the discards of their duplicates are yet to be ended."""


class KeptRecord(SQLModel, table=True):
    """A kept record is absent from the last snapshot, but `max_vanished` has not let it vanish."""

    __tablename__ = "kept_records"
    __table_args__ = _KEPT_IN_KEY_ORDER

    feed: str = _feed()
    key: str = _key(primary_key=True)


class UncoveredRecord(SQLModel, table=True):
    """A record is uncovered if the receiver's row under its key is outdated and must be mended."""

    __tablename__ = "uncovered_records"
    __table_args__ = _KEPT_IN_KEY_ORDER

    feed: str = _feed()
    key: str = _key(primary_key=True)


class Retraction(SQLModel, table=True):
    """A retraction notes that the receiver must not keep a revision, although it has passed."""

    __tablename__ = "retractions"

    feed: str = _feed()
    key: str = _key(primary_key=True)
    number: int = _number(primary_key=True)


class Watcher(SQLModel, table=True):
    """A watcher is told in which buckets a feed's history changes."""

    __tablename__ = "history_watchers"

    feed: str = _feed()
    name: str = column(Name(64), primary_key=True)


class BucketChange(SQLModel, table=True):
    """A change waits here until its watcher has dealt with it. It holds no key."""

    __tablename__ = "bucket_changes"

    watcher: str = column(Name(64), primary_key=True)
    id: str = column(Name(32), primary_key=True)
    feed: str = _feed(primary_key=False)
    buckets: list[int] | None = column(Document(), default=None)
    """This is null if any bucket may have changed."""


class Cause(StrEnum):
    """A revision is made for one of these causes."""

    SENT = "sent"
    VANISHED = "vanished"
    FIXED = "fixed"
    WAIVED = "waived"
    DISCARDED = "discarded"
    RECHECKED = "rechecked"
    UNDONE = "undone"
    WAIVER_ENDED = "waiver ended"
    DISCARD_ENDED = "discard ended"


class ValueBlock(SQLModel, table=True):
    """A block holds the values, as sent, and the findings of revisions that were made together."""

    __tablename__ = "sheets"

    feed: str = _feed()
    number: int = _number(primary_key=True)
    cause: str = column(Name(16))
    author: str | None = column(Name(200), default=None)
    plan: str = column(Name(64))
    rule_set: str | None = column(Name(64), default=None)
    rule_version: int | None = None
    shape: str = column(LongText())
    content: str = column(LongText())


class RecordState(StrEnum):
    PASSED = "passed"
    QUARANTINED = "quarantined"
    DISCARDED = "discarded"
    VANISHED = "vanished"


class BucketRow(SQLModel, table=True):
    """A row holds some of a bucket's revisions, in the format of `revisions.py`."""

    __tablename__ = "revision_pages"

    feed: str = _feed()
    bucket: int = _number(primary_key=True)
    version: int = _number(primary_key=True)
    lines: str = column(LongText())


OPEN = 0


class Case(SQLModel, table=True):
    """A case is about one quarantined record. The primary key lets that have only one open case."""

    __tablename__ = "cases"
    __table_args__ = (
        _index_of_filled("ix_cases_compared", "feed", "compared_among"),
        _index_of_filled("ix_cases_closed", "feed", "closed_at"),
        _KEPT_IN_KEY_ORDER,
    )

    feed: str = _feed()
    closed_in: int = _number(primary_key=True)
    """This revision closed the case. Until then it is `OPEN`."""
    key: str = _key(primary_key=True)
    revision: int = _number()
    """The record was last quarantined in this revision."""
    digest: int = _number()
    checks: str = column(LongText())
    terms: str = column(LongText())
    """The terms are `listed`, as the checks are."""
    batch: str = column(Name(32))
    """A fix is checked against this message, the largest in which the record was judged."""
    batch_records: int = _number()
    compared_among: int | None = _number(default=None)
    """This equals `batch_records` while the case is open and fails a comparison of records."""
    opened_at: int = _number()
    closed_at: int | None = _number(default=None)
    resolution: str | None = column(Name(16), default=None)


def listed(names: list[str]) -> str:
    """Join names with `; ` around each, so that one can be searched for exactly."""
    return f"; {'; '.join(dict.fromkeys(names))}; "


def unlisted(text: str) -> list[str]:
    return [name for name in text.split("; ") if name]


IN_FORCE = 0


class Ruling(SQLModel, table=True):
    """A ruling is a steward's fix, waiver or discard, which later messages meet too."""

    __tablename__ = "rulings"
    __table_args__ = (
        Index("ix_rulings_record", "feed", "key"),
        Index("ix_rulings_due", "ended_at", "until"),
        Index("ix_rulings_standing", "feed", "ended_at"),
        Index("ix_rulings_decision", "feed", "decision"),
    )

    id: str = column(Name(32), primary_key=True)
    feed: str = _feed(primary_key=False)
    key: str = _key()
    kind: str = column(Name(16))
    name: str = column(LongText())
    """This names the term of a fix, or the check of a waiver."""
    sent: int | None = _number(default=None)
    """The ruling holds while what it is about has this digest: the values, or the whole record."""
    whole: int | None = _number(default=None)
    """Records that share a key may change places, so it then also needs this record's digest."""
    value: str | None = column(LongText(), default=None)
    """A fix has its new value here, and a waiver its `terms_text` or `ANY_VALUE`."""
    is_duplicate: bool = Field(default=False, sa_column_kwargs={"server_default": sa.false()})
    """The ruling discards one of several duplicates, and ends when the others are gone."""
    author: str = column(Name(200))
    reason: str | None = column(LongText(), default=None)
    made_at: int = _number()
    until: int | None = _number(default=None)
    ended_at: int = _number(default=IN_FORCE)
    decision: str | None = column(Name(32), default=None)
    """All the rulings that one action has made share this id."""
    ended_by: str | None = column(Name(32), default=None)
    """This decision has ended it, so undoing that brings it back."""


class Claim(SQLModel, table=True):
    """A claim is a record's hold on a value that must be unique beyond its message."""

    __tablename__ = "claims"
    __table_args__ = (Index("ix_claims_record", "feed", "key"), _KEPT_IN_KEY_ORDER)

    digest: int = _number(primary_key=True)
    """The digest covers the value, the check, and the feed or organization that is its scope."""
    feed: str = _feed()
    key: str = _key(primary_key=True)
    since: int = _number()


class Tombstone(SQLModel, table=True):
    """A tombstone is all that stays of an erased record."""

    __tablename__ = "tombstones"

    feed: str = _feed()
    token: str = column(Name(32), primary_key=True)
    """The token is a keyed hash of the record's key."""
    at: int = _number()
    author: str = column(Name(200))
    removal: str | None = column(Name(32), default=None, index=True)
    """This message holds the key until the receiver has acknowledged that it must drop it."""


class LevelSums(SQLModel):
    """The mean levels of some messages follow from these sums."""

    messages: int = 0
    records: int = 0
    passed: int = 0
    completeness_sum: float = Field(default=0, sa_type=sa.Double)
    accuracy_sum: float = Field(default=0, sa_type=sa.Double)
    with_accuracy: int = 0

    def __add__(self, other: "LevelSums") -> "LevelSums":
        sums = {name: getattr(self, name) + getattr(other, name) for name in LevelSums.model_fields}
        return LevelSums(**sums)

    @property
    def completeness(self) -> float | None:
        return self.completeness_sum / self.records if self.records else None

    @property
    def accuracy(self) -> float | None:
        return self.accuracy_sum / self.with_accuracy if self.with_accuracy else None


class Level(LevelSums, table=True):
    """A level sums up one message, or the small messages of one hour."""

    __tablename__ = "levels"
    __table_args__ = (Index("ix_levels_time", "feed", "first_at"),)

    feed: str = column(Name(140), primary_key=True)
    message_id: str = column(Name(32), primary_key=True)
    """This names the first message."""
    first_at: datetime = column(Moment())
    last_at: datetime = column(Moment())
    is_snapshot: bool
    is_rejected: bool
    rule_set: str | None = column(Name(64), default=None)
    rule_version: int | None = None
    failed: dict[str, int] = column(Document(), default_factory=dict)
    added: int = 0
    changed: int = 0
    vanished: int = 0
