"""The kernel's vote tells which value most other records have where a case's is wrong or absent.

A record is checked against its batch, so that votes first. Under a key, the whole feed votes next.
"""

import threading
from collections.abc import Iterable, Iterator

import polars as pl
from cachetools import TTLCache, cached

from fcd.cleaning.columns import RULE, beside
from fcd.cleaning.notes import with_notes
from fcd.scoring.program import Program
from fcd.scoring.rulings import DISCARDED
from fcd.scoring.scorer import with_clock
from fcd.tables.table import RECORD, TIDY
from fcd.values.text import name_key
from fcd_manager.feeds.tables import StoredMessage
from fcd_manager.history.checking.batches import others_in
from fcd_manager.history.checking.rescoring import Rescorer
from fcd_manager.history.showing.masking import Masking
from fcd_manager.history.showing.sensitive_terms import Sensitivity
from fcd_manager.history.showing.versions import Version
from fcd_manager.history.storage import stored_records, stored_rulings
from fcd_manager.history.storage.stored_records import StoredRecords
from fcd_manager.history.storage.writer import NO_HEADS, HistoryWriter
from fcd_manager.history.tables import OPEN, Case
from fcd_manager.quarantine.term_checks import TermCheck
from fcd_manager.results.identity import KEY, is_keyed, texts_of

_FEWEST_IN_A_VOTE = 2


class Votes:
    """The votes are those on one feed's records as they stand."""

    def __init__(self, masking: Masking, rescorer: Rescorer) -> None:
        self._masking, self._rescorer = masking, rescorer
        self._version = HistoryWriter(masking.session, masking.feed.name).version

    def winner_for(self, version: Version, check: TermCheck, program: Program) -> str | None:
        found = (self._winners(check, program, each) for each in self._batches(version, program))
        return next(filter(None, (each.get(version.key) for each in found)), None)

    def _batches(self, version: Version, program: Program) -> Iterator[str | None]:
        """Name the messages whose records vote. None stands for all the feed's current ones."""
        feed, has_key = self._masking.feed, is_keyed(program.plan)
        case = self._masking.session.get(Case, (feed.name, OPEN, version.key))
        if case and case.batch_records >= _FEWEST_IN_A_VOTE and not (has_key and feed.is_snapshot):
            yield case.batch
        if has_key:
            yield None

    @cached(
        TTLCache(256, ttl=300),
        lambda self, check, _program, batch: (check, self._masking.feed.name, self._version, batch),
        threading.Lock(),
    )
    def _winners(self, check: TermCheck, program: Program, batch: str | None) -> dict[str, str]:
        """Give by key the value that the vote has for each record that lacks it."""
        store, session, feed = self._masking.store, self._masking.session, self._masking.feed
        if batch is None:
            records = stored_records.current_values(store, session, feed.name)
        else:
            records = others_in(store, session, session.get_one(StoredMessage, batch), NO_HEADS)
        if not (parts := list(self._voters(records, check, program))):
            return {}
        voters = pl.concat(parts).with_columns(pl.int_range(1, pl.len() + 1).alias(RECORD))
        voters = with_notes(with_clock(voters, self._rescorer.clock), [check.column])
        voted = check.cleaner.make(check.majority, voters)
        changed = voted.filter(pl.col(beside(check.column, RULE)).is_not_null())
        return dict(changed.select(KEY, check.column.key).iter_rows())

    def _voters(
        self, records: Iterable[StoredRecords], check: TermCheck, program: Program
    ) -> Iterator[pl.DataFrame]:
        """Give the values that the vote reads, under the program's keys for those terms."""
        store, session, feed = self._masking.store, self._masking.session, self._masking.feed
        needed = {TIDY, *check.cleaner.read_by(check.majority)}
        blanks = {
            key: pl.lit(False if dtype == pl.Boolean else None, dtype)
            for key, dtype in program.shape.schema.items()
            if key in needed
        }
        read = [each for each in program.shape.columns if each.key in needed and not each.repeated]
        rulings = stored_rulings.in_force(session, feed.name)
        for stored in records:
            bound = self._rescorer.bind(stored, rulings)
            texts = {name_key(term): text for term, text in texts_of(bound.program.shape).items()}
            columns = blanks | {c.key: texts.get(name_key(c.name), blanks[c.key]) for c in read}
            sensitivity = Sensitivity.of(store, session, feed, stored.plan, stored.shape)
            is_out = sensitivity.hidden(stored.records, [check.column.name])
            is_out |= bound.ruled.get_column(DISCARDED, default=pl.Series([False]))
            yield bound.ruled.select(stored.records[KEY], **columns).filter(~is_out)
