"""Revisions one by one, with their values and findings, for people to read."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl
from pydantic import BaseModel
from sqlmodel import Session, select

from fcd.errors import FcdError
from fcd.scoring.findings import MASK
from fcd.storage.bulk import among
from fcd.storage.columns import moment_at, now
from fcd.tables.table import ROW
from fcd.values.text import name_key
from fcd_dictionary.rule_sets import active_version, rules_document
from fcd_manager.context import Context
from fcd_manager.history import stock
from fcd_manager.history.identity import KEY, MESSAGE, NUMBER, SURPLUS_TERM, texts_of
from fcd_manager.history.rescoring import Bench
from fcd_manager.history.stock import Stored
from fcd_manager.history.tables import IN_FORCE, Ruling
from fcd_manager.tables import Feed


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
    sensitive: Collection[str]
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

    def masked(self, term: str, value: str | None) -> str | None:
        """In a row with surplus cells, a sensitive value may stand in any column."""
        is_shifted = bool(self.sensitive and self.sent.get(SURPLUS_TERM))
        return (
            MASK
            if value is not None and (is_shifted or name_key(term) in self.sensitive)
            else value
        )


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
        sensitive, texts = _sensitive_terms(context, session, feed, stored), texts_of(stored.shape)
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
            versions.append(Version(own, sent, by_term, found_here, sensitive, stored))
    return sorted(versions, key=lambda version: (version.key, version.number))


def _sensitive_terms(context: Context, session: Session, feed: Feed, stored: Stored) -> set[str]:
    """A term that has since been declared sensitive is masked in the past too."""
    programs = [context.program(stored.plan, stored.shape)]
    if feed.rule_set and _has_sensitive_terms(context, session, feed.organization, feed.rule_set):
        with suppress(FcdError):  # today's rules may not fit these columns
            bench = Bench(context, session, feed, now())
            programs.append(bench.prepared(stored.plan, stored.shape).program)
    terms: set[str] = set()
    for program in programs:
        terms |= {name_key(c.name) for c in stored.shape.columns if c.key in program.sensitive}
        for side in program.sides:  # a fix may add a term that was no column
            labels = (side.scope.naming.label(each.text()) for each in side.party.rules.sensitive)
            terms.update(map(name_key, labels))
    return terms


def _has_sensitive_terms(context: Context, session: Session, owner: str, name: str) -> bool:
    """Far quicker to learn than the rules are to bind."""
    version = active_version(session, owner, name)

    def look() -> bool:
        return "sensitive" in rules_document(session, owner, name, version)

    return context.memo.get(("has sensitive terms", owner, name, version), look)
