"""A finished message as it is stored, and as its sender and its receiver each see it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any

import polars as pl
from pydantic import BaseModel, TypeAdapter, with_config

from fcd.bus.envelope import BYTES_AS_BASE64
from fcd.messages.model import Message, MessageType, ProvenanceEvent
from fcd.rules.model import Party, Role
from fcd.scoring import findings
from fcd.scoring.translation import parties_for
from fcd.storage.payloads import Part, Payload, Payloads
from fcd.tables.table import PASSED, Column
from fcd.writers.target import tagged
from fcd_manager.context import Context
from fcd_manager.tables import StoredMessage

_RECORDS_INLINE = 100


class Side(StrEnum):
    SENDER = "sender"
    RECEIVER = "receiver"


def decoded_key(key: str) -> str:
    """Where a batch holds the receiver's values of a column, beside the originals."""
    return f"{key}.decoded"


@dataclass(frozen=True)
class Wording:
    """The parts of a result that are in one side's terms."""

    columns: tuple[Column, ...]
    findings: Payload
    report: dict[str, Any]
    organization: str


@with_config(BYTES_AS_BASE64)
@dataclass(frozen=True)
class StoredResult:
    plan: str
    records: Payload
    has_surplus: bool
    withhold: bool
    sides: dict[Side, Wording]
    provenance: tuple[ProvenanceEvent, ...]
    format_version: int = 1

    def to_json(self) -> str:
        return _ADAPTER.dump_json(self).decode()


_ADAPTER = TypeAdapter(StoredResult)


class ColumnView(BaseModel):
    name: str
    repeated: bool


class ResultView(BaseModel):
    """With an `error`, there are no records and no report."""

    id: str | None
    """The message's; null if a request ended without one."""
    request_id: str | None
    sender: str
    receiver: str
    feed: str | None = None
    error: str | None = None
    error_code: str | None = None
    report: dict[str, Any] | None = None
    rules: list[dict[str, Any]] = []
    """Each party's `party`, `role` and `rules`, without the rows of their lists."""
    provenance: list[ProvenanceEvent] = []
    columns: list[ColumnView] = []
    has_surplus: bool = False
    withheld: bool = False
    """Whether the quarantined records are left out."""
    passed: list[dict[str, Any]] | None = None
    """Null if there are too many; fetch the file then."""
    quarantined: list[dict[str, Any]] | None = None


@dataclass(frozen=True, eq=False)
class StoredBatch:
    records: pl.DataFrame
    _findings: Part
    _payloads: Payloads

    @cached_property
    def findings(self) -> pl.DataFrame:
        stored = self._findings
        return self._payloads.get(stored) if stored.rows else pl.DataFrame(schema=findings.SCHEMA)

    @property
    def senders_findings(self) -> pl.DataFrame:
        return self.findings


class Copy:
    """One side's copy of a result."""

    def __init__(self, context: Context, message: StoredMessage, side: Side) -> None:
        self._context, self._message, self._side = context, message, side
        self.stored = _ADAPTER.validate_json(message.result or "")
        self.wording = self.stored.sides[side]
        self._withholds = self.stored.withhold and side is Side.RECEIVER

    def batches(self) -> Iterator[StoredBatch]:
        payloads = self._context.workshop.payloads
        for part, found in zip(self.stored.records, self.wording.findings, strict=True):
            records = payloads.get(part)
            decoded = {decoded_key(column.key): column.key for column in self.wording.columns}
            if self._side is Side.RECEIVER and (changed := decoded.keys() & records.columns):
                records = records.with_columns(pl.col(key).alias(decoded[key]) for key in changed)
            yield StoredBatch(
                records.filter(PASSED) if self._withholds else records, found, payloads
            )

    def view(self) -> ResultView:
        message, columns = self._message, self.wording.columns
        view = ResultView(
            id=message.id,
            request_id=message.request_id,
            sender=message.sender,
            receiver=message.receiver,
            feed=message.feed,
            report=self.wording.report,
            rules=self._context.memo.get(
                ("documents", self.stored.plan, self._side), self._documents
            ),
            provenance=list(self.stored.provenance),
            columns=[ColumnView(name=each.name, repeated=each.repeated) for each in columns],
            has_surplus=self.stored.has_surplus,
            withheld=self._withholds,
        )
        if message.records <= _RECORDS_INLINE and all(p.blob is None for p in self.stored.records):
            view.passed, view.quarantined = [], []
            for batch in self.batches():
                rows = tagged(batch.records, columns).to_dicts()
                for row, passed in zip(rows, batch.records[PASSED].to_list(), strict=True):
                    (view.passed if passed else view.quarantined).append(row)
        return view

    def head(self) -> Message:
        """The RES, before its levels and events are added."""
        message = self._message
        plan = self._context.workshop.plans.get(self.stored.plan)
        lexicon = plan.sender if self._side is Side.SENDER else plan.receiver or plan.sender
        return Message(
            MessageType.RES,
            id=message.id,
            correlation_id=message.request_id,
            origin=message.sender,
            destination=message.receiver,
            feed=message.feed,
            vocabulary=lexicon.vocabulary if lexicon else None,
            vocabulary_version=str(lexicon.version) if lexicon else None,
            parties=tuple(map(self._as_shown, parties_for(plan, lexicon))),
            provenance=self.stored.provenance,
        )

    def _as_shown(self, party: Party) -> Party:
        """A list, such as one of customers, does not go to another organization."""
        own_role = Role.PROVIDER if self._side is Side.SENDER else Role.REQUESTER
        organizations = {wording.organization for wording in self.stored.sides.values()}
        if party.role is own_role or len(organizations) == 1:
            return party
        return replace(party, rules=replace(party.rules, lists={}))

    def _documents(self) -> list[dict[str, Any]]:
        def document(party: Party) -> dict[str, Any]:
            rules = party.rules.to_document(with_lists=False)
            return {"party": party.name, "role": party.role.value, "rules": rules}

        return list(map(document, self.head().parties))
