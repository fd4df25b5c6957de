"""A feed's cases for pages, in which records go by their handles."""

from collections.abc import Mapping
from contextlib import AbstractContextManager

import polars as pl
from sqlmodel import col, func

from fcd.access import Caller, Right
from fcd.errors import ConflictError, NotFoundError
from fcd.values.text import name_key
from fcd_manager.delivery.catching_up import caught_up_feed
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.history.showing.masking import Masking, shown_to
from fcd_manager.history.storage import case_counts, revisions, writer
from fcd_manager.history.storage.case_counts import CaseCounts
from fcd_manager.history.storage.writer import HistoryWriter
from fcd_manager.history.tables import OPEN, Case
from fcd_manager.quarantine.cards import Card, CaseCardBuilder
from fcd_manager.quarantine.cases import CaseFilter, cases_of, page_of_cases
from fcd_manager.results.identity import KEY
from fcd_runtime.storage.pages import Page, Paging


class CaseQueries:
    """It serves one call."""

    def __init__(
        self, logs: FeedLogs, caller: Caller, feed_name: str, *, reveal: bool = False
    ) -> None:
        self._logs, self._caller = logs, caller
        self.feed = feed = caught_up_feed(logs, caller, feed_name)
        is_steward = caller.right >= Right.STEWARD
        self.reveals = reveal and is_steward
        self.is_closed = feed.is_retired or not feed.is_agreed
        fixers = (feed.source_organization, feed.organization)
        self.may_fix = is_steward and not self.is_closed and any(map(caller.may_see, fixers))
        self.may_rule = self.may_fix and caller.may_see(feed.organization)
        """To waive, discard and undo."""

    def counts(self) -> CaseCounts:
        with self._logs.database.read() as session:
            return case_counts.of_feed(session, self.feed.name)

    def count(self, wanted: CaseFilter, counts: CaseCounts) -> int:
        named = [(wanted.check, counts.checks), (wanted.term, counts.terms)]
        each = [_count_of(name, kept) for name, kept in named if name is not None]
        if len(each) < 2 or not all(each):
            return min(each, default=counts.total)
        with self._logs.database.read() as session:
            both = cases_of(self.feed.name, wanted).with_only_columns(func.count(col(Case.key)))
            return session.scalar(both) or 0

    def version(self) -> int:
        """A decision on all that match skips what has come or changed after this."""
        with self._logs.database.read() as session:
            return HistoryWriter(session, self.feed.name).version

    def open_cases(self, wanted: CaseFilter, paging: Paging) -> Page[Card]:
        with self._shown() as masking:
            page = page_of_cases(masking, wanted, paging, are_open=True)
            heads = writer.heads(masking.session, self.feed.name, [case.key for case in page.items])
            return Page.model_construct(items=CaseCardBuilder(masking).cards(heads), next=page.next)

    def open_case(self, handle: str) -> Card | None:
        with self._shown() as masking:
            if (key := masking.handles.keys_of([handle]).get(handle)) is None:
                raise NotFoundError(f"the feed '{self.feed.name}' has no such record")
            if masking.session.get(Case, (self.feed.name, OPEN, key)) is None:
                return None
            return CaseCardBuilder(masking).cards(
                writer.heads(masking.session, self.feed.name, [key])
            )[0]

    def as_seen(self, seen: Mapping[str, int]) -> list[Card]:
        """By handle, the revisions that a form was made from. They are not shown again."""
        with self._logs.database.snapshot() as session:
            masking = Masking(
                self._logs.database,
                self._logs.store,
                session,
                self._caller,
                self.feed,
                reveal=self.reveals,
            )
            keys = masking.handles.keys_of(seen.keys())
            named = pl.DataFrame(
                [(key, seen[handle]) for handle, key in keys.items()],
                schema={KEY: pl.String, "number": pl.Int64},
                orient="row",
            )
            theirs = revisions.of_keys(session, self.feed.name, list(keys.values()))
            theirs = theirs.join(named, on=[KEY, "number"], how="semi")
            if theirs.height < len(seen):
                raise ConflictError("one of these records is no longer stored; nothing was changed")
            return CaseCardBuilder(masking).cards(theirs, suggest=False)

    def _shown(self) -> AbstractContextManager[Masking]:
        return shown_to(
            self._logs.database, self._logs.store, self._caller, self.feed, reveal=self.reveals
        )


def _count_of(name: str, counts: Mapping[str, int]) -> int:
    return sum(count for each, count in counts.items() if name_key(each) == name_key(name))
