"""Revisions one by one, with their values and findings, for people to read."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl
from pydantic import BaseModel
from sqlmodel import Session, select

from fcd.scoring.findings import MASK
from fcd.storage.bulk import among
from fcd.storage.columns import moment_at
from fcd.tables.table import ROW
from fcd.values.text import name_key
from fcd_manager.context import Context
from fcd_manager.history import stock
from fcd_manager.history.identity import KEY, MESSAGE, NUMBER, SURPLUS_TERM, texts_of
from fcd_manager.history.secrecy import Secrecy
from fcd_manager.history.stock import Stored
from fcd_manager.history.tables import IN_FORCE, Ruling
from fcd_manager.tables import Feed

MOST_HAVE = re.compile(r"(?s): most have '(.*)'$")
"""How the reason of `determined_by` ends."""


class FindingView(BaseModel):
    check: str
    column: str | None
    severity: str
    message: str


class RulingView(BaseModel):
    kind: str
    name: str
    """The term of a fix, or the check of a waiver."""
    author: str
    reason: str | None
    made_at: datetime
    until: datetime | None
    ended_at: datetime | None

    @classmethod
    def of(cls, ruling: Ruling) -> "RulingView":
        return cls(
            **ruling.model_dump(include={"kind", "name", "author", "reason"}),
            made_at=moment_at(ruling.made_at),
            until=moment_at(ruling.until) if ruling.until else None,
            ended_at=None if ruling.ended_at == IN_FORCE else moment_at(ruling.ended_at),
        )


@dataclass(frozen=True)
class Version:
    facts: dict[str, Any]
    """The revision's own columns, and the record's message, number and row."""
    sent: dict[str, str | None]
    fixes: dict[str, Ruling]
    """By term, like `sent`."""
    findings: list[FindingView]
    secrecy: Secrecy
    stored: Stored
    """The batch that holds it."""

    @property
    def key(self) -> str:
        return str(self.facts[KEY])

    @property
    def number(self) -> int:
        return int(self.facts["number"])

    @property
    def values(self) -> dict[str, str | None]:
        return self.sent | {term: fix.value for term, fix in self.fixes.items()}

    @property
    def has_sensitive_key(self) -> bool:
        return self.secrecy.covers_key or self._is_shifted

    def is_sensitive(self, term: str) -> bool:
        return self._is_shifted or name_key(term) in self.secrecy.terms

    def masked(self, term: str, value: str | None) -> str | None:
        return MASK if value is not None and self.is_sensitive(term) else value

    @property
    def _is_shifted(self) -> bool:
        """In a row with surplus cells, a sensitive value may stand in any column."""
        return bool(self.secrecy.terms and self.sent.get(SURPLUS_TERM))


def versions_of(
    context: Context, session: Session, feed: Feed, revisions: pl.DataFrame
) -> list[Version]:
    """In the order of their keys and numbers."""
    findings: dict[tuple[int, int], list[FindingView]] = defaultdict(list)
    for found in stock.findings_of(context, session, feed.name, revisions).iter_rows(named=True):
        findings[found["sheet"], found["position"]].append(FindingView(**found))
    ids = " ".join(revisions["fixes"].drop_nulls()).split()
    fixes = {
        each.id: each for each in session.exec(select(Ruling).where(among(session, Ruling.id, ids)))
    }
    versions = []
    for stored in stock.values_of(context, session, feed.name, revisions):
        secrecy = Secrecy.of(context, session, feed, stored.plan, stored.shape)
        texts = texts_of(stored.shape)
        spelling = {name_key(term): term for term in texts}
        facts = stored.records.select(*revisions.columns, MESSAGE, NUMBER, ROW).to_dicts()
        rows = stored.records.select(
            KEY, *(text.alias(f"{n}") for n, text in enumerate(texts.values()))
        )
        for own, (_, *values) in zip(facts, rows.iter_rows(), strict=True):
            applied = [fixes[each] for each in (own["fixes"] or "").split() if each in fixes]
            by_term = {spelling.get(name_key(fix.name), fix.name): fix for fix in applied}
            sent = dict(zip(texts, values, strict=True))
            found_here = findings[own["sheet"], own["position"]]
            found_here = [without_secrets(each, secrecy) for each in found_here]
            versions.append(Version(own, sent, by_term, found_here, secrecy, stored))
    return sorted(versions, key=lambda version: (version.key, version.number))


def without_secrets(finding: FindingView, secrecy: Secrecy) -> FindingView:
    """A reason may quote others' values of a term that was not yet sensitive."""
    if name_key(finding.column or "") not in secrecy.terms:
        return finding
    return finding.model_copy(update={"message": MOST_HAVE.sub("", finding.message)})
