"""Messages that have ended, read back for their feed's history."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from functools import cached_property
from itertools import accumulate, groupby, starmap

import polars as pl
from sqlmodel import Session

from fcd.caches import cached_by_width
from fcd.tables.table import ACCURACY, COMPLETENESS, FINDINGS, PASSED, RECORD
from fcd_manager.feeds import log
from fcd_manager.feeds.log import Span
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.history.storage.value_blocks import FINDINGS_SCHEMA
from fcd_manager.results.changes import TableChanges
from fcd_manager.results.stored_results import ResultLayout, ResultSide, StoredResult, read_findings
from fcd_runtime.bus.bundles import bundled, kind_of
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.storage.payloads import is_inline

_VERDICTS = pl.Schema(
    {PASSED: pl.Boolean, FINDINGS: pl.String, COMPLETENESS: pl.Float64, ACCURACY: pl.Float64}
)


@dataclass
class EndedMessage:
    """This is an entry of a feed's log, as its followers read it."""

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
        """It is the provider's news of its records, and neither an answer nor a steward's doing."""
        return self.request_id is None and self.revised_by is None

    @property
    def has_verdicts(self) -> bool:
        """A failed message says nothing of its records, nor does one that is rejected whole."""
        return self.result_text is not None and not self.result.broken


_FIELDS = tuple(each.name.removesuffix("_text") for each in fields(EndedMessage))


def read_ended(session: Session, span: Span, *, with_envelopes: bool = True) -> list[EndedMessage]:
    wanted = _FIELDS if with_envelopes else _FIELDS[:-1]
    return list(starmap(EndedMessage, log.read(session, span, wanted)))


def runs_of(messages: Sequence[EndedMessage]) -> Iterator[list[EndedMessage]]:
    """Small messages that follow each other under the same rules are recorded together."""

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
    """One envelope, with the verdicts on its records as they are numbered there."""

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
        return self.store.payloads.joined(parts, _VERDICTS)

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
