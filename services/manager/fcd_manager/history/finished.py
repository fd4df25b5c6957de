"""Messages that have ended, read back for their feed's history."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import accumulate, groupby, takewhile

import polars as pl
from sqlalchemy import select
from sqlmodel import Session, col

from fcd.bus.bundles import bundled
from fcd.bus.envelope import Envelope
from fcd.storage.bulk import among
from fcd.storage.payloads import is_inline
from fcd.tables.table import ACCURACY, COMPLETENESS, FINDINGS, PASSED, RECORD
from fcd_manager.context import Context
from fcd_manager.history.sheets import FINDINGS_SCHEMA
from fcd_manager.history.tables import Unrecorded
from fcd_manager.results.stored_results import Layout, Side, StoredResult
from fcd_manager.tables import MessageState, StoredMessage

_MESSAGES_AT_ONCE, _RECORDS_AT_ONCE = 1000, 10_000
_VERDICTS = pl.Schema(
    {PASSED: pl.Boolean, FINDINGS: pl.String, COMPLETENESS: pl.Float64, ACCURACY: pl.Float64}
)
_FIELDS = (
    "id",
    "state",
    "accepted_at",
    "records",
    "is_snapshot",
    "rule_set",
    "rule_version",
    "request_id",
)


@dataclass
class Ended:
    id: str
    state: str
    accepted_at: datetime
    records: int
    is_snapshot: bool
    rule_set: str | None
    rule_version: int | None
    request_id: str | None
    envelope_text: str
    result_text: str | None

    @cached_property
    def result(self) -> StoredResult:
        return StoredResult.from_json(self.result_text or "")

    @property
    def has_verdicts(self) -> bool:
        """A failed message says nothing of its records, nor does one that is rejected whole."""
        return self.state == MessageState.DONE and not self.result.broken


def next_ended(session: Session, feed: str, accepted_before: str) -> list[Ended]:
    """The oldest unrecorded messages, up to the first that is still under way."""
    waiting = select(col(Unrecorded.message_id), col(Unrecorded.records)).filter_by(feed=feed)
    waiting = waiting.where(col(Unrecorded.message_id) < accepted_before)
    queued = session.execute(waiting.order_by(Unrecorded.message_id).limit(_MESSAGES_AT_ONCE)).all()
    before = accumulate((row.records for row in queued), initial=0)
    ids = [row.message_id for row, n in zip(queued, before, strict=False) if n < _RECORDS_AT_ONCE]
    if not ids:
        return []
    columns = (getattr(StoredMessage, name) for name in (*_FIELDS, "envelope", "result"))
    rows = session.connection().execute(
        select(*columns).where(among(session, StoredMessage.id, ids))
    )
    messages = sorted((Ended(*row) for row in rows), key=lambda each: each.id)
    return list(takewhile(lambda each: each.state != MessageState.ACCEPTED, messages))


def runs_of(messages: Sequence[Ended]) -> Iterator[list[Ended]]:
    """Small messages that follow each other under the same rules are recorded together."""

    def kind(message: Ended) -> object:
        if not message.has_verdicts or message.is_snapshot:
            return message.id
        result = message.result
        if len(result.records) != 1 or not is_inline(result.records):
            return message.id
        return result.layout, message.rule_set, message.rule_version, bool(result.records[0].cells)

    return (list(run) for _, run in groupby(messages, kind))


def layout_of(context: Context, message: Ended) -> Layout:
    return stored_layout(context, message.result.layout)


def stored_layout(context: Context, digest: str) -> Layout:
    return context.memo.get(("layout", digest), lambda: Layout.load(context.workshop.blobs, digest))


@dataclass(frozen=True)
class Judged:
    """One envelope, with the verdicts on its records as they are numbered there."""

    context: Context
    envelope: Envelope
    messages: Sequence[Ended]

    @classmethod
    def all_of(cls, context: Context, run: Sequence[Ended]) -> Iterator["Judged"]:
        by_id = {message.id: message for message in run}
        envelopes = (Envelope.from_json(message.envelope_text) for message in run)
        for _, alike in groupby(envelopes, lambda each: (each.shape, each.is_small)):
            for envelope in bundled(alike):
                yield cls(context, envelope, [by_id[each.id] for each in envelope.messages])

    def verdicts(self) -> pl.DataFrame:
        parts = [part for message in self.messages for part in message.result.records]
        return self.context.workshop.payloads.joined(parts, _VERDICTS)

    def findings(self) -> pl.DataFrame:
        offsets = accumulate((message.records for message in self.messages), initial=0)
        placed = [
            (part, offset)
            for message, offset in zip(self.messages, offsets, strict=False)
            for part in message.result.findings[Side.SENDER]
        ]
        found = self.context.workshop.payloads.joined([part for part, _ in placed], FINDINGS_SCHEMA)
        shifts = [offset for part, offset in placed for _ in range(part.rows)]
        return found.with_columns(pl.col(RECORD) + pl.Series(shifts, dtype=pl.Int64))
