"""A feed's cases for pages, in which records go by their handles."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl
from sqlmodel import Session, col, func

from fcd.access import Caller, Right
from fcd.errors import ConflictError, NotFoundError
from fcd.scoring.findings import MASK
from fcd.storage.pages import Page, Paging, cursor_after
from fcd.values.text import name_key
from fcd_manager.context import Context
from fcd_manager.delivery.catching_up import caught_up_feed
from fcd_manager.history import case_counts, ledger, revisions
from fcd_manager.history.case_counts import CaseCounts
from fcd_manager.history.handles import Handles
from fcd_manager.history.identity import KEY
from fcd_manager.history.secrecy import NO_SECRETS, Secrecy
from fcd_manager.history.tables import OPEN, Case
from fcd_manager.history.versions import versions_of
from fcd_manager.quarantine.cards import Card, Dealer
from fcd_manager.quarantine.cases import CaseFilter, CaseView, cases_of


@dataclass(frozen=True)
class ClosedCase:
    handle: str
    title: str
    case: CaseView


class Desk:
    """Serves one call. A page starts after a handle, since the usual cursor spells out a key."""

    def __init__(
        self, context: Context, caller: Caller, feed_name: str, *, reveal: bool = False
    ) -> None:
        self._context, self._caller = context, caller
        self.feed = feed = caught_up_feed(context, caller, feed_name)
        is_steward = caller.right >= Right.STEWARD
        self.reveals = reveal and is_steward
        self.is_closed = feed.is_retired or not feed.is_agreed
        fixers = (feed.source_organization, feed.organization)
        self.may_fix = is_steward and not self.is_closed and any(map(caller.may_see, fixers))
        self.may_rule = self.may_fix and caller.may_see(feed.organization)
        """To waive, discard and undo."""

    def counts(self) -> CaseCounts:
        with self._context.database.read() as session:
            return case_counts.of_feed(session, self.feed.name)

    def count(self, wanted: CaseFilter, counts: CaseCounts) -> int:
        named = [(wanted.check, counts.checks), (wanted.term, counts.terms)]
        each = [_count_of(name, kept) for name, kept in named if name is not None]
        if len(each) < 2 or not all(each):
            return min(each, default=counts.total)
        with self._context.database.read() as session:
            both = cases_of(self.feed.name, wanted).with_only_columns(func.count(col(Case.key)))
            return session.scalar(both) or 0

    def open_cases(self, wanted: CaseFilter, paging: Paging) -> Page[Card]:
        with self._context.database.snapshot() as session:
            query = cases_of(self.feed.name, wanted)
            if (start := self._key_of(session, paging.after)) is not None:
                query = query.where(Case.key > start)
            keys = Paging(limit=paging.limit).of(session, query, [Case.key], lambda case: case.key)
            cards = self._cards(session, ledger.heads(session, self.feed.name, keys.items))
        return Page.model_construct(items=cards, next=cards[-1].handle if keys.next else None)

    def closed_cases(self, wanted: CaseFilter, paging: Paging) -> Page[ClosedCase]:
        """In the order of the table, which needs no sorting."""
        revision, _, handle = (paging.after or "").partition("-")
        with self._context.database.snapshot() as session:
            start, key = None, self._key_of(session, handle)
            if key is not None and revision.isascii() and revision.isdigit():
                start = cursor_after([int(revision), key])
            query = cases_of(self.feed.name, wanted, are_open=False)
            order = [Case.closed_in, Case.key]
            page = Paging(start, paging.limit).of(session, query, order, lambda case: case)
            handles = Handles(session, self.feed.name).of([case.key for case in page.items])
        secrecy = self.secrecy()
        closed = [
            ClosedCase(handle, MASK if secrecy.hides_key(case.checks) else case.key, case)
            for handle, case in zip(handles, map(CaseView.of, page.items), strict=True)
        ]
        following = f"{page.items[-1].closed_in}-{handles[-1]}" if page.next else None
        return Page.model_construct(items=closed, next=following)

    def open_case(self, handle: str) -> Card | None:
        with self._context.database.snapshot() as session:
            key = self._key_of(session, handle)
            if key is None:
                raise NotFoundError(f"the feed '{self.feed.name}' has no such record")
            if session.get(Case, (self.feed.name, OPEN, key)) is None:
                return None
            return self._cards(session, ledger.heads(session, self.feed.name, [key]))[0]

    def as_seen(self, seen: Mapping[str, int]) -> list[Card]:
        """By handle, the revisions that a form was made from."""
        with self._context.database.snapshot() as session:
            keys = Handles(session, self.feed.name).keys_of(seen.keys())
            named = pl.DataFrame(
                [(key, seen[handle]) for handle, key in keys.items()],
                schema={KEY: pl.String, "number": pl.Int64},
                orient="row",
            )
            theirs = revisions.of_keys(session, self.feed.name, list(keys.values()))
            theirs = theirs.join(named, on=[KEY, "number"], how="semi")
            if theirs.height < len(seen):
                raise ConflictError("one of these records is no longer stored; nothing was changed")
            return self._cards(session, theirs, suggest=False)

    def secrecy(self) -> Secrecy:
        if self.reveals:
            return NO_SECRETS
        with self._context.database.read() as session:
            return Secrecy.of_feed(self._context, session, self.feed)

    def _key_of(self, session: Session, handle: str | None) -> str | None:
        return Handles(session, self.feed.name).keys_of([handle]).get(handle) if handle else None

    def _cards(self, session: Session, chosen: pl.DataFrame, *, suggest: bool = True) -> list[Card]:
        dealer = Dealer(self._context, session, self._caller, self.feed, self.reveals)
        return dealer.cards(versions_of(self._context, session, self.feed, chosen), suggest=suggest)


def _count_of(name: str, counts: Mapping[str, int]) -> int:
    return sum(count for each, count in counts.items() if name_key(each) == name_key(name))
