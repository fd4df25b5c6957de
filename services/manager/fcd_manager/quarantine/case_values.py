"""The values of many cases are read here as columns, since a version for each would be slow."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

import polars as pl
from sqlmodel import Session

from fcd.scoring.program import Program
from fcd.scoring.rulings import NO_RULINGS
from fcd.tables.table import RECORD
from fcd.values.text import clean_text, clean_texts
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.checking.as_passed import as_judged
from fcd_manager.history.checking.rescoring import BoundRecords, Rescorer
from fcd_manager.history.showing.versions import Version
from fcd_manager.history.storage import stored_records
from fcd_manager.history.storage.stored_records import StoredRecords
from fcd_manager.quarantine.orders import term_meant
from fcd_manager.results.identity import KEY, texts_of


@dataclass(frozen=True)
class CaseValues:
    """These are some records with the values that their checks saw, as `Version` gives them."""

    stored: StoredRecords
    bound: BoundRecords

    @property
    def terms(self) -> dict[str, pl.Expr]:
        return texts_of(self.bound.program.shape)

    def of(self, term: str, rows: pl.Series | None = None) -> pl.Series:
        """Give a term's values as they are compared. No value is an empty text."""
        text = self.terms.get(term, pl.lit(None, pl.String))
        texts = self.bound.ruled.select(RECORD, text=text)["text"]
        return clean_texts(texts if rows is None else texts.gather(rows)).fill_null("")


def values_in(
    store: RecordStore, session: Session, feed: Feed, heads: pl.DataFrame
) -> Iterator[CaseValues]:
    for stored in stored_records.values_of(store, session, feed.name, heads):
        yield CaseValues(stored, as_judged(store, session, stored))


def keys_having(
    store: RecordStore,
    session: Session,
    feed: Feed,
    keys: Collection[str],
    where: Mapping[str, str | None],
) -> list[str]:
    """Keep the keys of the records that have these values."""
    rescorer, found = Rescorer(store, session, feed), []
    for each in values_in(store, session, feed, stored_records.current(session, feed.name, keys)):
        program = rescorer.program(each.stored.plan, each.stored.shape)
        has_them = (
            each.of(term_meant(written, each.terms, program)) == clean_text(value or "")
            for written, value in where.items()
        )
        found += each.stored.records.filter(*has_them)[KEY].to_list()
    return found


class TodaysRepairs:
    """These tell what cleaning would make of records today, if no steward had fixed them."""

    def __init__(self, clock: datetime) -> None:
        self._clock = clock
        self._found: dict[tuple[int, str], dict[str, str | None]] = {}

    def value_of(self, version: Version, term: str, program: Program) -> str | None:
        stored = version.stored
        if program.cleaner is None or (text := texts_of(program.shape).get(term)) is None:
            return version.sent.get(term)
        if (place := (id(stored), term)) not in self._found:
            bound = BoundRecords.of(program, stored.shape, stored.records, NO_RULINGS, self._clock)
            self._found[place] = dict(bound.ruled.select(stored.records[KEY], text).iter_rows())
        return self._found[place][version.key]
