"""Every key, value and finding of a stored record passes through here on its way to a reader.

A steward may ask to see what is sensitive, and the audit log then tells of it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import polars as pl
from sqlmodel import Session

from fcd.access import Caller, Right
from fcd.checks.parameters import PARAMETERS, Parameters
from fcd.scoring.program import Program
from fcd.scoring.sensitive import MASK
from fcd.values.formulas import FORMULA_CHECK
from fcd.values.text import name_key
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.showing.duplicate_names import DuplicateNames
from fcd_manager.history.showing.sensitive_terms import Secrecy
from fcd_manager.history.showing.versions import FindingView, Version, versions_of
from fcd_manager.history.storage import stored_records, writer
from fcd_manager.history.storage.handles import Handles
from fcd_manager.history.storage.tombstones import record_subject, tokenizer
from fcd_manager.results.identity import terms_behind
from fcd_runtime.storage import audit
from fcd_runtime.storage.database import Database


class Masking:
    def __init__(
        self,
        database: Database,
        store: RecordStore,
        session: Session,
        caller: Caller,
        feed: Feed,
        *,
        reveal: bool = False,
    ) -> None:
        """Nothing is revealed to a viewer."""
        self.database, self.store, self.session, self.caller, self.feed = (
            database,
            store,
            session,
            caller,
            feed,
        )
        self._disclosed = set[str]() if reveal and caller.right >= Right.STEWARD else None
        self._terms = cache(_terms_by_check)

    @cached_property
    def handles(self) -> Handles:
        return Handles(self.session, self.feed.name)

    @cached_property
    def secrecy(self) -> Secrecy:
        return Secrecy.of_feed(self.store, self.session, self.feed)

    def versions(self, revisions: pl.DataFrame) -> list[Version]:
        store, session, feed = self.store, self.session, self.feed
        found: dict[tuple[int, int], list[dict[str, Any]]] = defaultdict(list)
        for each in self.named(stored_records.findings_of(store, session, feed.name, revisions)):
            found[each["sheet"], each["position"]].append(each)
        versions = self._without_findings(revisions)
        for version in versions:
            program = store.program_as_sent(version.stored.plan, version.stored.shape)
            own = found[version.facts["sheet"], version.facts["position"]]
            version.findings = [self.finding(each, program, version.secrecy) for each in own]
        return versions

    def titles(self, keys: Sequence[str]) -> list[str]:
        """Give the keys as they may be shown, where their records are not at hand."""
        if not (keys and self.secrecy.terms):
            return list(keys)
        heads = writer.heads(self.session, self.feed.name, set(keys))
        titles = {version.key: version.title for version in self._without_findings(heads)}
        return [titles.get(key, MASK) for key in keys]

    def named(self, findings: pl.DataFrame) -> list[dict[str, Any]]:
        """Give the rows of findings for `finding`, with the duplicates that the caller may see."""

        def may_read(feed: Feed) -> bool:
            return any(map(self.caller.may_see, feed.readers))

        names = DuplicateNames(self.store, self.session, self.feed.name, may_read)
        return names.filled_in(findings).to_dicts()

    def finding(self, row: dict[str, Any], program: Program, secrecy: Secrecy) -> FindingView:
        """It may quote others' values of a term that was not yet sensitive when it was made."""
        terms, told = self._terms(program).get(row["check"], []), Parameters.of(row[PARAMETERS])
        if row["check"] == FORMULA_CHECK:
            terms = _terms_with_formula(program, row["column"])
        if not secrecy.terms.isdisjoint(map(name_key, [row["column"] or "", *terms])):
            told = replace(told, most=None)
        if secrecy.covers_key and told.feed is None:
            told = replace(told, key=None)
        return FindingView(
            **{name: row[name] for name in ("check", "column", "severity")},
            message=row["reason"] + told.clause,
            terms=terms,
            parameters={n: v for n in ("most", "key", "row", "feed") if (v := getattr(told, n))},
        )

    def note_disclosure(self) -> None:
        if not self._disclosed:
            return
        feed, (key, *others) = self.feed, self._disclosed
        with self.database.used_by(self.caller).write() as session:
            subject = record_subject(feed, tokenizer(session)(key))
            if others:
                subject = subject._replace(kind="records", name=feed.name)
            told = {"records": len(self._disclosed)} if others else {"key": key}
            audit.note(session, audit.Change(subject, "revealed", after=told))

    def _without_findings(self, revisions: pl.DataFrame) -> list[Version]:
        versions = versions_of(self.store, self.session, self.feed, revisions)
        for version in versions:
            version.disclosed = self._disclosed
        return versions


@contextmanager
def shown_to(
    database: Database, store: RecordStore, caller: Caller, feed: Feed, *, reveal: bool = False
) -> Iterator[Masking]:
    """Read one state of a feed's history for the caller."""
    with database.snapshot() as session:
        masking = Masking(database, store, session, caller, feed, reveal=reveal)
        yield masking
    masking.note_disclosure()


def _terms_by_check(program: Program) -> dict[str, list[str]]:
    return {check.id: terms_behind(check, check.terms, program) for check in program.checks}


def _terms_with_formula(program: Program, label: str) -> list[str]:
    """The check reads every term, and its finding names the one that fails."""
    check = next(each for each in program.checks if each.id == FORMULA_CHECK)
    return terms_behind(check, [term for term in check.reads if term.label == label], program)
