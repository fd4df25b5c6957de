"""History reads a feed's log here: the entries that have ended, and those not yet recorded."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from functools import cached_property
from itertools import accumulate, groupby, starmap

import polars as pl
from sqlmodel import Session

from fcd.caches import cached_by_width
from fcd.tables.table import ACCURACY, COMPLETENESS, FINDINGS, PASSED, RECORD
from fcd_manager.feeds import log
from fcd_manager.feeds.log import Follower, Span
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import MessageState
from fcd_manager.history.storage import stored_records
from fcd_manager.history.storage.stored_records import StoredRecords
from fcd_manager.history.storage.value_blocks import FINDINGS_SCHEMA
from fcd_manager.results.changes import RECORD_KEY, TableChanges, keys_at
from fcd_manager.results.identity import FIRST_COPY, KEY
from fcd_manager.results.repairs import REPAIRS
from fcd_manager.results.stored_results import ResultLayout, ResultSide, StoredResult, read_findings
from fcd_runtime.bus.bundles import bundled, kind_of
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.storage.payloads import is_inline

_VERDICTS = pl.Schema(
    {PASSED: pl.Boolean, FINDINGS: pl.String, COMPLETENESS: pl.Float64, ACCURACY: pl.Float64}
)


@dataclass
class EndedMessage:
    """An ended message is an entry of a feed's log in the form in which followers read it."""

    id: str
    sequence: int
    state: str
    accepted_at: datetime
    sender: str
    receiver: str
    records: int
    is_snapshot: bool
    needs_history: bool
    rule_set: str | None
    rule_version: int | None
    request_id: str | None
    revised_by: str | None
    changes_text: str | None
    result_text: str | None
    envelope_text: str = ""

    @cached_property
    def result(self) -> StoredResult:
        return StoredResult.from_json(self.result_text or "")

    @cached_property
    def changes(self) -> TableChanges:
        return TableChanges.from_json(self.changes_text)

    @property
    def is_sent(self) -> bool:
        """Tell whether the provider sent it, unlike an answer or a steward's entry."""
        return self.request_id is None and self.revised_by is None

    @property
    def has_verdicts(self) -> bool:
        """Tell whether its records were judged: it has neither failed nor been rejected whole."""
        return self.result_text is not None and not self.result.broken


_FIELDS = tuple(each.name.removesuffix("_text") for each in fields(EndedMessage))


def read_ended(session: Session, span: Span, *, with_envelopes: bool = True) -> list[EndedMessage]:
    wanted = _FIELDS if with_envelopes else _FIELDS[:-1]
    return list(starmap(EndedMessage, log.read(session, span, wanted)))


def runs_of(messages: Sequence[EndedMessage]) -> Iterator[list[EndedMessage]]:
    """Group small messages that follow each other under the same rules, to record them together."""

    def kind(message: EndedMessage) -> object:
        if not (message.is_sent and message.has_verdicts) or message.needs_history:
            return message.id
        result = message.result
        if len(result.records) != 1 or not is_inline(result.records):
            return message.id
        return result.layout, message.rule_set, message.rule_version, bool(result.records[0].cells)

    return (list(run) for _, run in groupby(messages, kind))


def layout_of(store: RecordStore, message: EndedMessage) -> ResultLayout:
    return stored_layout(store, message.result.layout)


@cached_by_width(lambda layout: layout.width)
def stored_layout(store: RecordStore, digest: str) -> ResultLayout:
    return ResultLayout.load(store.blobs, digest)


@dataclass(frozen=True)
class JudgedEnvelope:
    """A judged envelope gives the verdicts on its records, as they are numbered there."""

    store: RecordStore
    envelope: Envelope
    messages: Sequence[EndedMessage]

    @classmethod
    def all_of(cls, store: RecordStore, run: Sequence[EndedMessage]) -> Iterator["JudgedEnvelope"]:
        by_id = {message.id: message for message in run}
        envelopes = (Envelope.from_json(message.envelope_text) for message in run)
        for _, alike in groupby(envelopes, kind_of):
            for envelope in bundled(alike):
                yield cls(store, envelope, [by_id[each.id] for each in envelope.messages])

    def verdicts(self) -> pl.DataFrame:
        parts = [part for message in self.messages for part in message.result.records]
        outline = layout_of(self.store, self.messages[0]).sides[ResultSide.SENDER].outline
        repairs = {REPAIRS: pl.Int64()} if outline.cleans else {}
        return self.store.payloads.joined(parts, {**_VERDICTS, **repairs})

    def findings(self) -> pl.DataFrame:
        offsets = accumulate((message.records for message in self.messages), initial=0)
        placed = [
            (part, offset)
            for message, offset in zip(self.messages, offsets, strict=False)
            for part in message.result.findings[ResultSide.SENDER]
        ]
        payloads = self.store.payloads
        found = read_findings(payloads, [part for part, _ in placed], FINDINGS_SCHEMA)
        shifts = [offset for part, offset in placed for _ in range(part.rows)]
        return found.with_columns(pl.col(RECORD) + pl.Series(shifts, dtype=pl.Int64))


def unrecorded(session: Session, feed: str) -> Span:
    return log.ahead_of(session, feed, Follower.HISTORY)


def messages_in(session: Session, span: Span) -> list[EndedMessage]:
    """Read those of the span's messages that may yet change history, in order."""
    return [
        message
        for message in read_ended(session, span)
        if message.is_sent and (message.state == MessageState.ACCEPTED or message.has_verdicts)
    ]


def records_in(
    store: RecordStore, messages: Collection[EndedMessage], keys: Collection[str]
) -> Iterator[StoredRecords]:
    """Read the messages' records that have these keys, or that are copies of one."""
    is_wanted = _is_among(keys)
    for envelope in bundled(Envelope.from_json(message.envelope_text) for message in messages):
        for stored in stored_records.records_of(store, envelope):
            if (records := stored.records.filter(is_wanted)).height:
                yield replace(stored, records=records)


def deleted_in(store: RecordStore, message: EndedMessage) -> pl.Series:
    return keys_at(store.payloads, message.changes.deleted)[RECORD_KEY].alias(KEY)


def concerns(store: RecordStore, session: Session, span: Span, keys: Collection[str]) -> bool:
    """Tell whether a message of the span brings or deletes one of these records, or may do so."""
    messages = messages_in(session, span)
    if any(message.is_snapshot for message in messages):
        return True
    deleting = (each for each in messages if each.changes.deleted.rows)
    if any(deleted_in(store, each).to_frame().filter(_is_among(keys)).height for each in deleting):
        return True
    return bool(messages) and next(records_in(store, messages, keys), None) is not None


def _is_among(keys: Collection[str]) -> pl.Expr:
    firsts = pl.DataFrame({KEY: list(keys)}, {KEY: pl.String}).select(FIRST_COPY).to_series()
    return FIRST_COPY.is_in(firsts.implode())
