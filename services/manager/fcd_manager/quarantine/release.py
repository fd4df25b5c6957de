"""Delivers released records as a message of their own, which takes the way of any other."""

from dataclasses import dataclass

import polars as pl
from sqlmodel import Session

from fcd.access import Caller
from fcd.bus.envelope import FORMAT_VERSION, Carried, Endpoint, Envelope, folder_of
from fcd.messages.model import ProvenanceEvent
from fcd.storage.blobs import Blobs
from fcd.tables.few import FEW_RECORDS
from fcd.tables.table import BATCH_RECORDS, RECORD
from fcd_manager.context import Context
from fcd_manager.feeds.planning import Planner, services_for
from fcd_manager.history.identity import MESSAGE
from fcd_manager.history.precedents import notice_of
from fcd_manager.history.rescoring import Lot
from fcd_manager.publish.submission import hash_of
from fcd_manager.tables import StoredMessage, new_id


@dataclass(frozen=True)
class Release:
    envelope: Envelope
    row: StoredMessage

    @classmethod
    def of(
        cls, context: Context, steward: Caller, planner: Planner, lot: Lot, passing: pl.DataFrame
    ) -> "Release":
        payloads, route, message_id = context.workshop.payloads, planner.route, new_id()
        numbers = passing.select(RECORD, new=pl.int_range(1, pl.len() + 1))
        rulings = lot.rulings.join(numbers, on=RECORD).with_columns(pl.col("new").alias(RECORD))
        records, folder = passing.select(list(lot.shape.schema)), folder_of(message_id, "records")
        sha256 = hash_of(passing.select("digest", "verdict").rows())
        origins = passing[MESSAGE].unique()
        event = ProvenanceEvent(
            "correct",
            lot.clock,
            organization=steward.organization or route.feed.organization,
            application=steward.title,
            destination=route.destination.name,
            source=origins[0] if len(origins) == 1 else None,
        )
        message = Carried(
            message_id,
            lot.clock,
            records.height,
            int(records.estimated_size()),
            sha256,
            (event,),
            (payloads.put_alone(folder, rulings.drop("new")),) if rulings.height else (),
            is_revision=True,
        )
        envelope = Envelope(
            (message,),
            services_for(lot.program),
            context.workshop.plans.put(lot.program.plan),
            Endpoint(route.source.name, route.source.organization),
            Endpoint(route.destination.name, route.destination.organization),
            lot.shape,
            payloads.put_all(folder, records.iter_slices(BATCH_RECORDS))
            if records.height > FEW_RECORDS
            else (payloads.put_alone(folder, records),),
            is_sealed=True,
            format_version=FORMAT_VERSION,
        )
        intake = {"input": "released records", "reading": {}, "warnings": notice_of(rulings)}
        row = StoredMessage(
            id=message_id,
            sender=route.source.name,
            client_id=message_id,
            content_hash=sha256,
            receiver=route.destination.name,
            feed=route.feed.name,
            records=records.height,
            accepted_at=lot.clock,
            rule_set=route.feed.rule_set,
            rule_version=planner.rule_version,
            revised_by=steward.title,
            intake=intake,
            envelope=envelope.to_json().decode(),
        )
        return cls(envelope, row)

    def store(self, context: Context, session: Session) -> None:
        self.row.deadline = context.next_deadline()
        session.add(self.row)

    def remove(self, blobs: Blobs) -> None:
        blobs.remove(folder_of(self.envelope.id))
