"""Every key, value and finding of a stored record passes through here on its way to a reader.

A steward may ask to see what is sensitive, and the audit log then tells of it. A test walks
every route, page and command for leaks.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import polars as pl
from sqlmodel import Session, select

from fcd.checks.parameters import PARAMETERS, Parameters
from fcd.scoring.findings import with_parameters
from fcd.scoring.program import Program
from fcd.scoring.sensitive import MASK
from fcd.tables.table import ROW
from fcd.values.formulas import FORMULA_CHECK
from fcd.values.text import name_key
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.showing.sensitive_terms import Sensitivity
from fcd_manager.history.showing.versions import FindingView, Version, versions_of
from fcd_manager.history.storage import stored_records, writer
from fcd_manager.history.storage.key_hashes import Handles, record_subject, tokenizer
from fcd_manager.history.tables import Claim
from fcd_manager.results.identity import is_digest, terms_behind
from fcd_runtime.callers import Caller, Right
from fcd_runtime.storage import audit
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.database import Database


class Masking:
    """A masking shows one feed's stored records to one caller. `shown_to` makes and audits it."""

    def __init__(
        self, store: RecordStore, session: Session, caller: Caller, feed: Feed, reveal: bool = False
    ) -> None:
        self.store, self.session, self.caller, self.feed = store, session, caller, feed
        self.disclosed = set[str]() if reveal and caller.right >= Right.STEWARD else None
        """The keys of revealed records gather here. Nothing is revealed to a viewer."""
        self._terms = cache(_terms_by_check)

    @cached_property
    def handles(self) -> Handles:
        return Handles(self.session, self.feed.name)

    @cached_property
    def sensitivity(self) -> Sensitivity:
        return Sensitivity.of_feed(self.store, self.session, self.feed)

    def versions(self, revisions: pl.DataFrame) -> list[Version]:
        store, session, feed = self.store, self.session, self.feed
        found: dict[tuple[int, int], list[dict[str, Any]]] = defaultdict(list)
        for each in self.named(stored_records.findings_of(store, session, feed.name, revisions)):
            found[each["block"], each["position"]].append(each)
        versions = self._without_findings(revisions)
        for version in versions:
            program = store.program_as_sent(version.stored.plan, version.stored.shape)
            own = found[version.facts["block"], version.facts["position"]]
            version.findings = [self.finding(each, program, version.sensitivity) for each in own]
        return versions

    def titles(self, keys: Sequence[str]) -> list[str]:
        """Give the keys as they may be shown, where their records are not at hand."""
        if not (keys and self.sensitivity.terms):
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

    def finding(
        self, row: dict[str, Any], program: Program, sensitivity: Sensitivity
    ) -> FindingView:
        """Show a finding, without what it quotes of others' values that are sensitive by now."""
        terms, told = self._terms(program).get(row["check"], []), Parameters.of(row[PARAMETERS])
        if row["check"] == FORMULA_CHECK:
            terms = _terms_with_formula(program, row["column"])
        if not sensitivity.terms.isdisjoint(map(name_key, [row["column"] or "", *terms])):
            told = replace(told, most=None, units=None)
        if sensitivity.covers_key and told.feed is None:
            told = replace(told, key=None)
        return FindingView(
            **{name: row[name] for name in ("check", "column", "severity")},
            message=row["reason"] + told.clause,
            terms=terms,
            parameters={n: v for n in ("most", "key", "row", "feed") if (v := getattr(told, n))},
        )

    def _without_findings(self, revisions: pl.DataFrame) -> list[Version]:
        versions = versions_of(self.store, self.session, self.feed, revisions)
        for version in versions:
            version.disclosed = self.disclosed
        return versions


@contextmanager
def shown_to(
    database: Database, store: RecordStore, caller: Caller, feed: Feed, *, reveal: bool = False
) -> Iterator[Masking]:
    """Read one state of a feed's history for the caller, and audit what is revealed."""
    with database.snapshot() as session:
        masking = Masking(store, session, caller, feed, reveal)
        yield masking
    if not masking.disclosed:
        return
    key, *others = masking.disclosed
    with database.used_by(caller).write() as session:
        subject = record_subject(feed, tokenizer(session)(key))
        if others:
            subject = subject._replace(kind="records", name=feed.name)
        details = {"records": len(masking.disclosed)} if others else {"key": key}
        audit.note(session, audit.AuditChange(subject, "revealed", after=details))


def _terms_by_check(program: Program) -> dict[str, list[str]]:
    return {check.id: terms_behind(check, check.terms, program) for check in program.checks}


def _terms_with_formula(program: Program, label: str) -> list[str]:
    """Name the terms behind the one that holds a formula, although the check reads them all."""
    check = next(each for each in program.checks if each.id == FORMULA_CHECK)
    return terms_behind(check, [term for term in check.reads if term.label == label], program)


Names = dict[str, tuple[str | None, int | None]]
"""Each handle maps to its record's key, if that may be shown, and to its row."""


@dataclass(frozen=True)
class DuplicateNames:
    """A finding stores only its duplicate's handle, which is named for a reader who may see it."""

    store: RecordStore
    session: Session
    feed: str
    """The findings come from this feed."""
    may_read: Callable[[Feed], bool]

    @classmethod
    def for_application(
        cls, store: RecordStore, session: Session, feed: str, name: str
    ) -> "DuplicateNames":
        """Let an application learn of duplicates only in feeds whose records it sends or gets."""

        def may_read(feed: Feed) -> bool:
            return name == feed.source or (name == feed.destination and not feed.withhold)

        return cls(store, session, feed, may_read)

    def filled_in(self, findings: pl.DataFrame, column: str = PARAMETERS) -> pl.DataFrame:
        wanted: dict[str, list[Parameters]] = defaultdict(list)
        for told in map(Parameters.of, findings[column].drop_nulls().unique()):
            if told.handle:
                wanted[told.feed or self.feed].append(told)
        if not wanted:
            return findings
        feeds = (self.session.get_one(Feed, name) for name in wanted)
        names = {f.name: self._names(f, wanted[f.name]) for f in feeds if self.may_read(f)}
        return with_parameters(findings, lambda told: self._named(told, names), column)

    def _named(self, told: Parameters, names: Mapping[str, Names]) -> Parameters:
        if told.handle is None:
            return told
        if (feed := told.feed or self.feed) not in names:
            return Parameters(is_stored=True, feed=told.feed and "")
        key, row = names[feed].get(told.handle, (None, None))
        row = (row or told.row) if told.is_stored else told.row
        return replace(told, key=key, row=row, handle=None, claim=None)

    def _names(self, feed: Feed, wanted: Sequence[Parameters]) -> Names:
        store, session, handles = self.store, self.session, Handles(self.session, feed.name)
        claims = among(session, Claim.digest, {each.claim for each in wanted if each.claim})
        claiming = session.exec(select(Claim.key).filter_by(feed=feed.name).where(claims)).all()
        keys = [*handles.keys_of({each.handle or "" for each in wanted}).values(), *claiming]
        is_secret = bool(claiming) and Sensitivity.of_feed(store, session, feed).covers_key
        found = {key: (None if is_secret or is_digest(key) else key, None) for key in claiming}
        for each in versions_of(store, session, feed, writer.heads(session, feed.name, set(keys))):
            is_hidden = each.has_sensitive_key or is_digest(each.key)
            found[each.key] = None if is_hidden else each.key, each.facts[ROW]
        return dict(zip(handles.of(list(found)), found.values(), strict=True))
