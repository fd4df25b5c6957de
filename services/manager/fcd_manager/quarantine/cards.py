"""The console shows a case as a card: cell by cell, with what is wrong and what would be right."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime

import polars as pl
from sqlmodel import col, func

from fcd.errors import ConflictError, NotFoundError
from fcd.scoring.sensitive import MASK
from fcd.tables.table import ROW
from fcd.values.text import name_key
from fcd_manager.delivery.deliverer import caught_up_feed
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.history.showing.masking import Masking, shown_to
from fcd_manager.history.showing.versions import FindingView, RulingView, Version
from fcd_manager.history.storage import revisions, stored_cases, writer
from fcd_manager.history.storage.stored_cases import CaseCounts
from fcd_manager.history.storage.writer import HistoryWriter
from fcd_manager.history.tables import OPEN, Case
from fcd_manager.quarantine.cases import (
    CaseFilter,
    cases_of,
    has_failed_fix,
    page_of_cases,
    repaired_in,
    rulings_in_force,
)
from fcd_manager.quarantine.suggestions import Suggestions, suggestions_for
from fcd_manager.results.identity import MESSAGE
from fcd_runtime.callers import Caller, Right
from fcd_runtime.storage.columns import moment_at
from fcd_runtime.storage.pages import Page, Paging


@dataclass
class Cell:
    number: int
    """A cell has the same place in its card whenever the revision is read."""
    term: str
    value: str | None
    is_masked: bool
    is_key: bool
    is_fixed: bool
    is_repaired: bool
    may_put_back: bool
    """Cleaning has changed the value or has failed on it, and a steward may keep it as `sent`."""
    sent: str | None
    findings: list[FindingView] = field(default_factory=list)
    """A finding about several terms is in each of their cells."""
    suggestions: list[str] = field(default_factory=list)
    """An empty text stands for no value."""


@dataclass
class Card:
    handle: str
    title: str
    is_masked: bool
    revision: int
    state: str
    at: datetime
    message_id: str
    row: int | None
    cells: list[Cell]
    findings: list[FindingView]
    other_findings: list[FindingView]
    """These findings belong to no cell."""
    rulings: list[RulingView] = field(default_factory=list)

    @property
    def has_secrets(self) -> bool:
        return self.is_masked or any(cell.is_masked for cell in self.cells)

    @property
    def has_suggestions(self) -> bool:
        return any(cell.suggestions for cell in self.cells)


class CaseQueries:
    """The queries read a feed's cases for one call of the console, where records go by handle."""

    def __init__(
        self, logs: FeedLogs, caller: Caller, feed_name: str, *, reveal: bool = False
    ) -> None:
        self._database, self._store, self._caller = logs.database, logs.store, caller
        self.feed = feed = caught_up_feed(logs, caller, feed_name)
        is_steward = caller.right >= Right.STEWARD
        self.reveals = reveal and is_steward
        self.is_closed = feed.is_retired or not feed.is_agreed
        fixers = (feed.source_organization, feed.organization)
        self.may_fix = is_steward and not self.is_closed and any(map(caller.may_see, fixers))
        self.may_rule = self.may_fix and caller.may_see(feed.organization)
        """The caller may also waive, discard and undo, and add fixes to the feed's rules."""

    def counts(self) -> CaseCounts:
        with self._database.read() as session:
            return stored_cases.open_counts(session, self.feed.name)

    def count(self, wanted: CaseFilter, counts: CaseCounts) -> int:
        named = [(wanted.check, counts.checks), (wanted.term, counts.terms)]
        each = [_count_of(name, kept) for name, kept in named if name is not None]
        if len(each) < 2 or not all(each):
            return min(each, default=counts.total)
        with self._database.read() as session:
            both = cases_of(self.feed.name, wanted).with_only_columns(func.count(col(Case.key)))
            return session.scalar(both) or 0

    def version(self) -> int:
        """Give history's version. A decision on all that match skips what has changed after it."""
        with self._database.read() as session:
            return HistoryWriter(session, self.feed.name).version

    def open_cases(self, wanted: CaseFilter, paging: Paging) -> Page[Card]:
        with self._shown() as masking:
            page = page_of_cases(masking, wanted, paging, are_open=True)
            heads = writer.heads(masking.session, self.feed.name, [case.key for case in page.items])
            return Page.model_construct(items=_cards_of(masking, heads), next=page.next)

    def open_case(self, handle: str) -> Card | None:
        with self._shown() as masking:
            if (key := masking.handles.keys_of([handle]).get(handle)) is None:
                raise NotFoundError(f"the feed '{self.feed.name}' has no such record")
            if masking.session.get(Case, (self.feed.name, OPEN, key)) is None:
                return None
            return _cards_of(masking, writer.heads(masking.session, self.feed.name, [key]))[0]

    def as_seen(self, seen: Mapping[str, int]) -> list[Card]:
        """Read by handle the revisions that a form was made from. They are not shown again."""
        with self._database.snapshot() as session:
            masking = Masking(self._store, session, self._caller, self.feed, self.reveals)
            keys = masking.handles.keys_of(seen.keys())
            named = [(key, seen[handle]) for handle, key in keys.items()]
            theirs = revisions.of_numbers(session, self.feed.name, named)
            if theirs.height < len(seen):
                raise ConflictError("one of these records is no longer stored; nothing was changed")
            return _cards_of(masking, theirs, suggest=False)

    def _shown(self) -> AbstractContextManager[Masking]:
        return shown_to(self._database, self._store, self._caller, self.feed, reveal=self.reveals)


def _count_of(name: str, counts: Mapping[str, int]) -> int:
    return sum(count for each, count in counts.items() if name_key(each) == name_key(name))


def _cards_of(masking: Masking, heads: pl.DataFrame, *, suggest: bool = True) -> list[Card]:
    versions = masking.versions(heads)
    keys = [version.key for version in versions]
    suggestions = suggestions_for(masking, versions) if suggest else {}
    rulings = rulings_in_force(masking.session, masking.feed.name, keys)
    return [
        Card(
            handle,
            version.title,
            version.title != version.key,
            version.number,
            version.facts["state"],
            moment_at(version.facts["at"]),
            version.facts[MESSAGE],
            version.facts[ROW],
            _cells_of(masking.store, version, suggestions),
            version.findings,
            [finding for finding in version.findings if not finding.terms],
            rulings[version.key],
        )
        for version, handle in zip(versions, masking.handles.of(keys), strict=True)
    ]


def _cells_of(store: RecordStore, version: Version, suggestions: Suggestions) -> list[Cell]:
    """Give a cell for each value, and one for each failing term that was not sent at all."""
    program = store.program_as_sent(version.stored.plan, version.stored.shape)
    key_terms, values = {name_key(term.label) for term in program.key}, version.values
    failing = [(term, finding) for finding in version.findings for term in finding.terms]
    cells, repaired = dict[str, Cell](), repaired_in(version)
    for term in (*values, *(term for term, _ in failing)):
        if name_key(term) not in cells:
            sent = version.sent.get(term)
            is_secret = version.is_sensitive(term) and (values.get(term), sent) != (None, None)
            is_hidden = version.must_mask(is_secret)
            is_masked = is_hidden and values.get(term) is not None
            cells[name_key(term)] = Cell(
                len(cells),
                term,
                MASK if is_masked else values.get(term),
                is_masked,
                is_key=name_key(term) in key_terms,
                is_fixed=term in version.fixes,
                is_repaired=term in repaired,
                may_put_back=not is_hidden and (term in repaired or has_failed_fix(version, term)),
                sent=MASK if is_hidden and sent is not None else sent,
            )
    for term, finding in failing:
        cell = cells[name_key(term)]
        cell.findings.append(finding)
        offered = [] if cell.is_masked else suggestions.get((version.key, finding.check), [])
        cell.suggestions = list(dict.fromkeys([*cell.suggestions, *offered]))
    return list(cells.values())
