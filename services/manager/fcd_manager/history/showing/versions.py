"""A version is one revision with its values, as people read it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import polars as pl
from pydantic import BaseModel
from sqlmodel import Session, select

from fcd.scoring.changes import is_changed
from fcd.scoring.sensitive import MASK
from fcd.tables.table import ROW
from fcd.values.text import name_key
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.checking.as_passed import as_judged
from fcd_manager.history.showing.sensitive_terms import Sensitivity, Terms
from fcd_manager.history.storage import stored_records
from fcd_manager.history.storage.stored_records import StoredRecords
from fcd_manager.history.storage.stored_rulings import ANY_VALUE
from fcd_manager.history.tables import IN_FORCE, Ruling
from fcd_manager.results.identity import KEY, MESSAGE, NUMBER, text_of, texts_of
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.columns import moment_at


class FindingView(BaseModel):
    check: str
    column: str | None
    severity: str
    message: str
    terms: list[str] = []
    """A fix of these terms, which are the provider's, can mend the record."""
    parameters: dict[str, str | int | bool] = {}
    """The message says this of other records: `most`, or a duplicate's `key`, `row` and `feed`."""


class RulingView(BaseModel):
    kind: str
    name: str
    """This names the term of a fix, or the check of a waiver."""
    any_value: bool
    """Such a waiver holds whatever the value becomes."""
    decision: str | None
    author: str
    reason: str | None
    made_at: datetime
    until: datetime | None
    ended_at: datetime | None

    @classmethod
    def of(cls, ruling: Ruling) -> "RulingView":
        return cls(
            **ruling.model_dump(include={"kind", "name", "decision", "author", "reason"}),
            any_value=bool(ruling.until) and ruling.value == ANY_VALUE,
            made_at=moment_at(ruling.made_at),
            until=moment_at(ruling.until) if ruling.until else None,
            ended_at=None if ruling.ended_at == IN_FORCE else moment_at(ruling.ended_at),
        )


@dataclass
class Version:
    """A version is a revision. Readers get only its `title`, `masked` and `Masking`'s findings."""

    facts: dict[str, Any]
    """The facts are the revision's own columns, and the record's message, number and row."""
    sent: dict[str, str | None]
    fixes: dict[str, Ruling]
    """The fixes go by term, as `sent` does."""
    sensitivity: Sensitivity
    sensitive: Terms
    stored: StoredRecords
    """This batch holds the record."""
    repaired: dict[str, str | None] = field(default_factory=dict)
    """Cleaning has given these terms these values."""
    findings: list[FindingView] = field(default_factory=list)
    disclosed: set[str] | None = None
    """If this is set, nothing is masked, and the key enters it when a sensitive value shows."""

    @property
    def key(self) -> str:
        return str(self.facts[KEY])

    @property
    def number(self) -> int:
        return int(self.facts["number"])

    @property
    def fixed(self) -> dict[str, str | None]:
        """Give the values with the stewards' fixes, before cleaning."""
        return self.sent | {term: fix.value for term, fix in self.fixes.items()}

    @property
    def values(self) -> dict[str, str | None]:
        """Give the values that were judged: with the stewards' fixes, and then cleaned."""
        return self.fixed | self.repaired

    @property
    def has_sensitive_key(self) -> bool:
        return self.sensitivity.hides_key(self.key, self.sensitive)

    @property
    def title(self) -> str:
        return MASK if self.must_mask(self.has_sensitive_key) else self.key

    def is_sensitive(self, term: str) -> bool:
        return name_key(term) in self.sensitive

    def masked(self, term: str, value: str | None) -> str | None:
        return MASK if self.must_mask(value is not None and self.is_sensitive(term)) else value

    def must_mask(self, is_sensitive: bool) -> bool:
        if is_sensitive and self.disclosed is not None:
            self.disclosed.add(self.key)
        return is_sensitive and self.disclosed is None


def versions_of(
    store: RecordStore, session: Session, feed: Feed, revisions: pl.DataFrame
) -> list[Version]:
    """Read the revisions' values, in the order of their keys and numbers."""
    ids = " ".join(revisions["fixes"].drop_nulls()).split()
    theirs = select(Ruling).where(among(session, Ruling.id, ids))
    fixes = {each.id: each for each in session.exec(theirs)}
    versions = []
    for stored in stored_records.values_of(store, session, feed.name, revisions):
        sensitivity = Sensitivity.of(store, session, feed, stored.plan, stored.shape)
        texts = texts_of(stored.shape)
        spelling = {name_key(term): term for term in texts}
        facts = stored.records.select(*revisions.columns, MESSAGE, NUMBER, ROW).to_dicts()
        cells = (text.alias(f"{n}") for n, text in enumerate(texts.values()))
        rows = stored.records.select(KEY, *cells).iter_rows()
        repairs = _repairs_of(store, session, stored)
        each_record = zip(facts, rows, sensitivity.terms_in(stored.records), repairs, strict=True)
        for own, (_, *values), sensitive, repaired in each_record:
            applied = [fixes[each] for each in (own["fixes"] or "").split() if each in fixes]
            by_term = {spelling.get(name_key(fix.name), fix.name): fix for fix in applied}
            sent = dict(zip(texts, values, strict=True))
            versions.append(Version(own, sent, by_term, sensitivity, sensitive, stored, repaired))
    return sorted(versions, key=lambda version: (version.key, version.number))


def _repairs_of(
    store: RecordStore, session: Session, stored: StoredRecords
) -> list[dict[str, str | None]]:
    found: list[dict[str, str | None]] = [{} for _ in range(stored.records.height)]
    if not store.plans.get(stored.plan).cleans:
        return found
    bound = as_judged(store, session, stored)
    assert bound.program.cleaner
    for column in bound.program.cleaner.rules:
        cells = bound.ruled.select(
            row=pl.int_range(pl.len()), is_changed=is_changed(column), text=text_of(column)
        )
        for row, _, text in cells.filter("is_changed").iter_rows():
            found[row][column.name] = text
    return found
