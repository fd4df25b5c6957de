"""Names a finding's duplicate for a reader who may see it.

History and rulings hold only its handle, so its key is gone from them once it is erased.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl
from sqlmodel import Session, select

from fcd.checks.parameters import PARAMETERS, Parameters
from fcd.scoring.findings import with_parameters
from fcd.tables.table import ROW
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.showing.sensitive_terms import Secrecy
from fcd_manager.history.showing.versions import versions_of
from fcd_manager.history.storage import writer
from fcd_manager.history.storage.handles import Handles
from fcd_manager.history.tables import Claim
from fcd_manager.results.identity import is_digest
from fcd_runtime.storage.bulk import among

Names = dict[str, tuple[str | None, int | None]]
"""By handle, they hold a record's key, if that is to be shown, and its row."""


@dataclass(frozen=True)
class DuplicateNames:
    store: RecordStore
    session: Session
    feed: str
    """The findings are of this one."""
    may_read: Callable[[Feed], bool]

    @classmethod
    def for_application(
        cls, store: RecordStore, session: Session, feed: str, name: str
    ) -> "DuplicateNames":
        """It learns of a stored duplicate only in the feeds whose records it sends or gets."""

        def may_read(feed: Feed) -> bool:
            return name == feed.source or (name == feed.destination and not feed.withhold)

        return cls(store, session, feed, may_read)

    def filled_in(self, findings: pl.DataFrame, column: str = PARAMETERS) -> pl.DataFrame:
        wanted: dict[str, list[Parameters]] = defaultdict(list)
        for told in map(Parameters.of, findings[column].drop_nulls().unique()):
            if told.handle:
                wanted[told.feed or self.feed].append(told)
        feeds = (self.session.get_one(Feed, name) for name in wanted)
        names = {f.name: self._names(f, wanted[f.name]) for f in feeds if self.may_read(f)}
        return (
            with_parameters(findings, lambda told: self._named(told, names), column)
            if wanted
            else findings
        )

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
        is_secret = bool(claiming) and Secrecy.of_feed(store, session, feed).covers_key
        found = dict.fromkeys(claiming, (is_secret, None))
        for each in versions_of(store, session, feed, writer.heads(session, feed.name, set(keys))):
            found[each.key] = each.has_sensitive_key, each.facts[ROW]
        return {
            handle: (None if is_secret or is_digest(key) else key, row)
            for handle, (key, (is_secret, row)) in zip(
                handles.of(list(found)), found.items(), strict=True
            )
        }
