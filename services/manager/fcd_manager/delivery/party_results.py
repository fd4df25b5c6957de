"""The sender and the receiver each see a result in their own terms."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, partial
from typing import Any, NamedTuple

import polars as pl
from pydantic import BaseModel

from fcd.caches import cached_by_width
from fcd.checks.parameters import PARAMETERS
from fcd.errors import ConflictError, count_of
from fcd.messages.model import Message, MessageType, ProvenanceEvent
from fcd.report.build import RunFacts, build_report
from fcd.report.model import Report
from fcd.rules.model import Party, Role
from fcd.scoring.changes import NO_CHANGES
from fcd.scoring.findings import AS_DATA, worded
from fcd.scoring.translation import parties_for
from fcd.tables.few import FEW_RECORDS
from fcd.tables.table import PASSED, RECORD
from fcd.writers.target import no_records, tagged
from fcd_manager.delivery.changed_cells import changed_cells
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import StoredMessage
from fcd_manager.history.showing.masking import DuplicateNames
from fcd_manager.results.changes import RECORD_KEY, TableChanges, keys_at
from fcd_manager.results.identity import key_columns
from fcd_manager.results.repairs import without_fixes
from fcd_manager.results.stored_results import (
    ResultLayout,
    ResultSide,
    StoredResult,
    decoded_key,
    read_findings,
)
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.storage.database import Database
from fcd_runtime.storage.earlier_findings import findings_as_data
from fcd_runtime.storage.payloads import Part, is_inline


class ColumnView(BaseModel):
    name: str
    repeated: bool


class ResultView(BaseModel):
    """A result with an `error` has no records; and no report, unless a data set was held back."""

    id: str | None
    """The id is the message's, and null if a request ended without one."""
    request_id: str | None
    sender: str
    receiver: str
    feed: str | None = None
    sequence: int | None = None
    """The result's place in its feed only rises."""
    error: str | None = None
    error_code: str | None = None
    report: dict[str, Any] | None = None
    rules: list[dict[str, Any]] = []
    """Each party has its `party`, `role` and `rules`, without the rows of their lists."""
    provenance: list[ProvenanceEvent] = []
    columns: list[ColumnView] = []
    has_surplus: bool = False
    withheld: bool = False
    """The quarantined records are left out."""
    is_revision: bool = False
    """A steward's action has made the result, and not the provider."""
    is_snapshot: bool = False
    """The result holds every record that the receiver should keep."""
    key: list[ColumnView] = []
    passed: list[dict[str, Any]] | None = None
    """Too many records are given as null, and must be fetched as a file."""
    quarantined: list[dict[str, Any]] | None = None
    removed: list[dict[str, Any]] | None = []
    """The receiver must drop the records with these keys. Too many are given as null."""
    stale: list[dict[str, Any]] | None = []
    """The receiver keeps these records, although a newer version is held back."""


def result_without_records(message: StoredMessage, error: str | None, code: str) -> ResultView:
    facts = {"id", "request_id", "sender", "receiver", "feed", "sequence"}
    return ResultView(**message.model_dump(include=facts), error=error, error_code=code)


class FinishedMessage(NamedTuple):
    """A finished message has only the columns that a `PartyResult` needs, which read faster."""

    id: str
    client_id: str
    came_by_kafka: bool
    sender: str
    receiver: str
    feed: str
    request_id: str | None
    records: int
    accepted_at: datetime
    intake: dict[str, Any]
    result: str | None
    is_snapshot: bool
    revised_by: str | None
    sequence: int
    changes: str | None


@dataclass(frozen=True, eq=False)
class StoredBatch:
    """A batch of a result's records reads its findings and changes only when a writer asks."""

    records: pl.DataFrame
    _findings: Part
    _result: "PartyResult"
    _changes: Callable[[], pl.DataFrame]

    @cached_property
    def findings(self) -> pl.DataFrame:
        return self._result.findings_in([self._findings])

    @cached_property
    def changes(self) -> pl.DataFrame:
        """List the changed cells of these records, and of none that is withheld or erased."""
        return self._changes().join(self.records, on=RECORD, how="semi", maintain_order="left")

    @property
    def senders_findings(self) -> pl.DataFrame:
        return self.findings


class PartyLayout:
    """A party's layout holds what one side sees alike in all the results of one layout."""

    def __init__(self, store: RecordStore, digest: str, side: ResultSide) -> None:
        self.layout = layout = ResultLayout.load(store.blobs, digest)
        self.side, self.wording = side, layout.sides[side]
        self.withholds = layout.withhold and side is ResultSide.RECEIVER
        plan = store.plans.get(layout.plan)
        self.lexicon = plan.sender if side is ResultSide.SENDER else plan.receiver or plan.sender
        self.parties = tuple(map(self._as_shown, parties_for(plan, self.lexicon)))
        columns, by_key = self.wording.columns, {each.key: each for each in self.wording.columns}
        senders = layout.sides[ResultSide.SENDER].columns
        self.key = [by_key[each.key] for each in key_columns(plan, senders)]
        self.no_keys = pl.DataFrame(schema={each.name: each.schema[each.key] for each in self.key})
        self.schema = dict(no_records(columns, has_surplus=layout.has_surplus).schema)
        if side is ResultSide.RECEIVER:
            self.schema |= {decoded_key(each.key): self.schema[each.key] for each in columns}

    @staticmethod
    @cached_by_width(lambda party_layout: party_layout.layout.width)
    def of(store: RecordStore, digest: str, side: ResultSide) -> "PartyLayout":
        return PartyLayout(store, digest, side)

    def shown(self, records: pl.DataFrame) -> pl.DataFrame:
        """Give stored records with this side's values, without those that are kept from it."""
        records = self.decoded(records)
        return records.filter(PASSED) if self.withholds else records

    def decoded(self, records: pl.DataFrame) -> pl.DataFrame:
        if self.side is ResultSide.SENDER:
            return records
        decoded = {decoded_key(column.key): column.key for column in self.wording.columns}
        if changed := decoded.keys() & records.columns:
            records = records.with_columns(pl.col(key).alias(decoded[key]) for key in changed)
        return records

    @cached_property
    def documents(self) -> list[dict[str, Any]]:
        documents = ((each, each.rules.to_document(with_lists=False)) for each in self.parties)
        return [{"party": p.name, "role": p.role.value, "rules": rules} for p, rules in documents]

    def _as_shown(self, party: Party) -> Party:
        """Leave out a party's lists, such as one of customers, for another organization.

        So it is with its `match`, which names its other sources.
        Its fixes are for no other party, since they quote values of any record.
        """
        own_role = Role.PROVIDER if self.side is ResultSide.SENDER else Role.REQUESTER
        organizations = {wording.organization for wording in self.layout.sides.values()}
        if party.role is own_role:
            return party
        if len(organizations) > 1:
            party = replace(party, rules=replace(party.rules, lists={}, match=None))
        return without_fixes(party)


class PartyResult:
    """A party's result shows a stored one to one side: as a report, JSON, or batches for a file."""

    def __init__(
        self,
        database: Database,
        store: RecordStore,
        message: FinishedMessage | StoredMessage,
        side: ResultSide,
        stored: StoredResult | None = None,
    ) -> None:
        """Read the message's result, unless it is given as `stored`."""
        self._database, self._store, self.message = database, store, message
        if message.result is None:
            raise ConflictError(f"the records of the message '{message.id}' have expired")
        self.stored = stored or StoredResult.from_json(message.result)
        self.party_layout = PartyLayout.of(store, self.stored.layout, side)
        self.changes = changes = TableChanges.from_json(message.changes)
        self.is_snapshot = message.is_snapshot and not (self.stored.broken or changes.is_incomplete)
        self._is_receivers = side is ResultSide.RECEIVER
        # Without a key, the receiver could only add these records to those that it has.
        self._is_held_back = self._is_receivers and bool(changes.kept) and not self.party_layout.key
        self.records = () if self._is_held_back else self.stored.records
        self.findings = () if self._is_held_back else self.stored.findings[side]

    def keys(self, name: str) -> pl.DataFrame:
        """Give the keys that are `removed` or `stale`. They concern only the receiver."""
        if not self._count_of(name):
            return self.party_layout.no_keys
        return keys_at(self._store.payloads, getattr(self.changes, name)).drop(RECORD_KEY)

    def batches(self) -> Iterator[StoredBatch]:
        changes = enumerate(self._changed_cells())

        def changes_at(number: int) -> pl.DataFrame:
            return next((cells for place, cells in changes if place == number), NO_CHANGES)

        for number, (part, found) in enumerate(zip(self.records, self.findings, strict=True)):
            records = self._store.payloads.get(part, self.party_layout.schema)
            shown = self.party_layout.shown(records)
            yield StoredBatch(shown, found, self, partial(changes_at, number))

    def findings_in(self, parts: Iterable[Part]) -> pl.DataFrame:
        """Give stored findings of this feed and side, with their sentences."""
        return self._worded(read_findings(self._store.payloads, parts, AS_DATA))

    def report(self, *, with_examples: bool = True) -> Report:
        stored, intake, party_layout = self.stored, self.message.intake, self.party_layout
        tally = stored.tally(party_layout.layout)
        if kept := [e for own in stored.examples.get(party_layout.side, {}).values() for e in own]:
            frame = pl.DataFrame(kept, infer_schema_length=None).cast({pl.Null: pl.String})
            tally.add_examples(self._worded(findings_as_data(frame)))
        elif with_examples and not stored.examples and any(part.rows for part in self.findings):
            tally.add_examples(self.findings_in(self.findings))
        hidden = intake.get("senders_warnings", ()) if self._is_receivers else ()
        run = RunFacts(
            intake["input"],
            stored.sha256,
            self.message.accepted_at,
            party_layout.layout.engine,
            intake["reading"],
            [*(each for each in intake["warnings"] if each not in hidden), *self._warnings()],
            is_excerpt=self.message.revised_by is not None,
        )
        report = build_report(party_layout.wording.outline, tally, stored.broken, run)
        report["feed"], report["sequence"] = self.message.feed, self.message.sequence
        report["is_snapshot"], report["is_revision"] = self.is_snapshot, run.is_excerpt
        report["removed"], report["stale"] = self._count_of("removed"), self._count_of("stale")
        report.update(intake.get("answer", {}))
        return report

    def view(self) -> ResultView:
        message, party_layout = self.message, self.party_layout
        columns = party_layout.wording.columns
        view = ResultView(
            id=message.id,
            request_id=message.request_id,
            sender=message.sender,
            receiver=message.receiver,
            feed=message.feed,
            report=dict(self.report()),
            rules=party_layout.documents,
            provenance=list(self.stored.provenance),
            columns=[ColumnView(name=each.name, repeated=each.repeated) for each in columns],
            has_surplus=party_layout.layout.has_surplus,
            withheld=party_layout.withholds,
            is_revision=message.revised_by is not None,
            is_snapshot=self.is_snapshot,
            sequence=message.sequence,
            key=[ColumnView(name=each.name, repeated=each.repeated) for each in party_layout.key],
            removed=self._few_keys("removed"),
            stale=self._few_keys("stale"),
        )
        if cause := self._why_no_records():
            view.error, view.error_code = cause, "rejected"
        if message.records <= FEW_RECORDS and is_inline(self.stored.records):
            view.passed, view.quarantined = [], []
            for batch in self.batches():
                rows = tagged(batch.records, columns).to_dicts()
                for row, passed in zip(rows, batch.records[PASSED].to_list(), strict=True):
                    (view.passed if passed else view.quarantined).append(row)
        return view

    def head(self, **more: Any) -> Message:
        """Make the head of the RES. Its levels and events are for the caller to add."""
        message, lexicon = self.message, self.party_layout.lexicon
        keys: dict[str, Any] = {name: self.keys(name) for name in ("removed", "stale")}
        return Message(
            MessageType.RES,
            id=message.id,
            correlation_id=message.request_id,
            origin=message.sender,
            destination=message.receiver,
            feed=message.feed,
            vocabulary=lexicon.vocabulary if lexicon else None,
            vocabulary_version=str(lexicon.version) if lexicon else None,
            parties=self.party_layout.parties,
            provenance=self.stored.provenance,
            sequence=message.sequence,
            is_snapshot=self.is_snapshot,
            is_revision=message.revised_by is not None,
            **(keys | more),
        )

    def _changed_cells(self) -> Iterator[pl.DataFrame]:
        if self.party_layout.wording.outline.cleans:
            with self._database.read() as session:
                text = session.get_one(StoredMessage, self.message.id).envelope
            yield from changed_cells(self._store, Envelope.from_json(text), self.party_layout.side)

    def _worded(self, findings: pl.DataFrame) -> pl.DataFrame:
        message = self.message
        reader = message.receiver if self._is_receivers else message.sender
        if findings[PARAMETERS].count():
            with self._database.read() as session:
                names = DuplicateNames.for_application(self._store, session, message.feed, reader)
                findings = names.filled_in(findings)
        return worded(findings)

    def _count_of(self, name: str) -> int:
        return int(getattr(self.changes, name).rows) if self._is_receivers else 0

    def _few_keys(self, name: str) -> list[dict[str, Any]] | None:
        """Give the keys, or None if they are many, or are under other terms than the message."""
        if not (count := self._count_of(name)):
            return []
        keys = self.keys(name) if count <= FEW_RECORDS else None
        is_usual = keys is not None and keys.schema == self.party_layout.no_keys.schema
        return keys.to_dicts() if keys is not None and is_usual else None

    def _warnings(self) -> list[str]:
        if not self.changes.kept:
            return []
        lacking = f"the snapshot lacks {count_of(self.changes.kept, 'record')}"
        return [f"{lacking}, more than max_vanished allows; they stay until a steward confirms"]

    def _why_no_records(self) -> str | None:
        """Say why the receiver gets no records, or it might think that the provider has none."""
        if self._is_held_back:
            return self._warnings()[0]
        if self.party_layout.withholds and (broken := self.stored.broken):
            return f"the data set was rejected: {'; '.join(broken.values())}"
        return None
