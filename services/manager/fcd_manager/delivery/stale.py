"""A record is stale if the receiver keeps it although a delta brings a version that is held back.

Finding those does not wait for history. In the entries that history has yet to take, no record has
left the receiver's table, so it holds what history knows and what has passed since.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, groupby

import polars as pl
from sqlmodel import Session

from fcd.tables.table import PASSED, RECORD
from fcd.values.identifiers import ValueFormat
from fcd.values.text import cleaned
from fcd_manager.delivery.party_results import PartyLayout
from fcd_manager.feeds import log
from fcd_manager.feeds.log import Follower, Span
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.receivers_table import HELD_AS, ReceiversTable
from fcd_manager.history.storage.log_entries import EndedMessage, layout_of, read_ended
from fcd_manager.results.changes import RECORD_KEY, TableChanges, stored_keys
from fcd_manager.results.identity import KEY, key_formats
from fcd_manager.results.stored_results import ResultSide
from fcd_runtime.storage.database import Database

_SEQUENCE = "sequence"
_VERDICTS = pl.Schema({RECORD: pl.Int64, KEY: pl.String, PASSED: pl.Boolean})
_NONE_PASSED = pl.DataFrame(schema={_SEQUENCE: pl.Int64, "hash": pl.UInt64})


def stale_in(
    database: Database, store: RecordStore, span: Span, messages: Sequence[EndedMessage]
) -> dict[str, TableChanges]:
    """Give the changes of those of the span's messages that have stale records, by their ids."""
    keyed = _with_keys(store, messages)
    if not any(each.result.passed(layout_of(store, each)) < each.records for each in keyed):
        return {}
    verdicts = _verdicts_of(store, keyed)
    failing = verdicts[KEY].filter(~verdicts[PASSED]).drop_nulls()
    recent = _recently_passed(store, span.feed)
    with database.snapshot() as session:
        recent.catch_up(store, session, span)
        table = ReceiversTable(store, session, session.get_one(Feed, span.feed))
        held = table.versions(failing.to_list())[HELD_AS]
    recent.add(span, verdicts)
    if (again := recent.among(failing)).is_empty() and held.is_empty():
        return {}
    failed = verdicts.filter(~pl.col(PASSED)).with_columns(hash=pl.col(KEY).hash())
    failed = failed.join(again, on=[_SEQUENCE, "hash"], how="anti")  # a copy of it has passed
    since = again.group_by("hash").agg(since=pl.col(_SEQUENCE).min())
    is_held = pl.col(KEY).is_in(held.implode()) | (pl.col("since") < pl.col(_SEQUENCE))
    stale = failed.join(since, on="hash", how="left").filter(is_held)
    by_sequence = {message.sequence: message for message in keyed}
    return {
        by_sequence[sequence].id: _changes_of(store, by_sequence[sequence], own)
        for (sequence,), own in stale.group_by(_SEQUENCE)
    }


class _RecentlyPassed:
    """The keys that have passed in a feed's delivered entries are kept until history has them.

    Only the thread that has the feed's turn at delivery uses them. They can be read anew at any
    time.
    """

    def __init__(self) -> None:
        self._passed, self._recorded, self._through = _NONE_PASSED, 0, 0

    def catch_up(self, store: RecordStore, session: Session, span: Span) -> None:
        """Hold the keys of just the entries between history and the span."""
        if (recorded := log.position(session, span.feed, Follower.HISTORY)) != self._recorded:
            self._passed = self._passed.filter(pl.col(_SEQUENCE) > recorded).rechunk()
            self._recorded = recorded
        while unread := Span(span.feed, max(self._through, recorded), span.after):
            some = log.next_ended(session, unread)
            messages = _with_keys(store, read_ended(session, some, with_envelopes=False))
            self.add(some, _verdicts_of(store, messages))

    def add(self, span: Span, verdicts: pl.DataFrame) -> None:
        if (have_passed := verdicts[PASSED] & verdicts[KEY].is_not_null()).any():
            columns = [verdicts[_SEQUENCE], verdicts[KEY].hash().alias("hash")]
            passed = pl.DataFrame([column.filter(have_passed) for column in columns])
            self._passed = self._passed.vstack(passed)
        self._through = span.through

    def among(self, keys: pl.Series) -> pl.DataFrame:
        return self._passed.filter(pl.col("hash").is_in(keys.hash().implode()))


@lru_cache(1024)
def _recently_passed(_store: RecordStore, _feed: str) -> _RecentlyPassed:
    return _RecentlyPassed()


def _with_keys(store: RecordStore, messages: Sequence[EndedMessage]) -> list[EndedMessage]:
    judged = (message for message in messages if message.is_sent and message.has_verdicts)
    return [each for each in judged if layout_of(store, each).has_keys]


def _verdicts_of(store: RecordStore, messages: Sequence[EndedMessage]) -> pl.DataFrame:
    frames = [
        store.payloads.joined([p for m in alike for p in m.result.records], _VERDICTS)
        for _, alike in groupby(messages, lambda message: message.result.layout)
    ]
    runs = ([m.sequence] * part.rows for m in messages for part in m.result.records)
    sequences = pl.Series(_SEQUENCE, list(chain.from_iterable(runs)), pl.Int64)
    return pl.concat(frames or [pl.DataFrame(schema=_VERDICTS)]).hstack([sequences])


def _as_delivered(sent: pl.Series, identifier: ValueFormat | None) -> pl.Series:
    def spelt(text: pl.Expr) -> pl.Expr:
        return identifier.compact(cleaned(text)) if identifier else cleaned(text)

    is_repeated = isinstance(sent.dtype, pl.List)
    value = pl.first().list.eval(spelt(pl.element())) if is_repeated else spelt(pl.first())
    return sent.to_frame().select(value.alias(sent.name)).to_series()


def _changes_of(store: RecordStore, message: EndedMessage, stale: pl.DataFrame) -> TableChanges:
    payloads = store.payloads
    party_layout = PartyLayout.of(store, message.result.layout, ResultSide.RECEIVER)
    is_stale = pl.col(RECORD).is_in(stale[RECORD].implode())
    schema = {**party_layout.schema, **_VERDICTS}
    batches = (
        payloads.get(part, schema).filter(is_stale) for part in message.result.records if part.rows
    )
    records = party_layout.decoded(pl.concat(batches)).unique(KEY).sort(KEY)
    terms = [records[column.key].alias(column.name) for column in party_layout.key]
    if not (plan := store.plans.get(party_layout.layout.plan)).is_literal:
        # These records are quarantined, so they have their keys as they were sent.
        formats = key_formats(plan)
        terms = [_as_delivered(*each) for each in zip(terms, formats, strict=False)]
    keys = pl.DataFrame([*terms, records[KEY].alias(RECORD_KEY)])
    return replace(message.changes, stale=stored_keys(payloads, message.id, keys))
