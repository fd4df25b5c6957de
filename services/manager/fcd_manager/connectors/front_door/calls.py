"""`icsapi.Client` makes these calls over Kafka. Each does what its route does over HTTP."""

import json
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from fcd.messages.model import ProvenanceEvent
from fcd.readers.source import Source
from fcd_manager.connectors.front_door import uploads
from fcd_manager.delivery import files, inbox, outbox
from fcd_manager.delivery.export import export
from fcd_manager.entities import question
from fcd_manager.feeds.notifier import Awaited
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.requests import requests
from fcd_manager.submissions.handovers import Handover
from fcd_manager.submissions.intake import Intake
from fcd_manager.submissions.submission import Submission
from fcd_runtime.callers import Caller
from fcd_runtime.reader_settings import ReaderSettings
from fcd_runtime.storage.database import Database

Reply = BaseModel | IO[bytes] | None


@dataclass(frozen=True)
class CallContext:
    intake: Intake
    lease_seconds: float
    caller: Caller
    content: bytes
    """These bytes follow the line of arguments."""

    @property
    def database(self) -> Database:
        return self.intake.database

    @property
    def store(self) -> RecordStore:
        return self.intake.store


class Call(BaseModel):
    model_config = ConfigDict(extra="forbid")

    def run(self, context: CallContext) -> Reply:
        raise NotImplementedError

    def awaited(self, context: CallContext) -> Awaited | None:
        """Say what a caller whose reply is null may be waiting for."""
        return None


class InboxCall(Call):
    """An inbox call changes the caller's inbox, so it is run at most once."""


class Publish(Call, ReaderSettings):
    """Send the content as a file of records, or as a message. The reply is the receipt."""

    name: str = "the message"
    to: str | None = None
    id: str | None = None
    feed: str | None = None
    request_id: str | None = None
    rule_set: str | None = None
    snapshot: bool | None = None
    rules: dict[str, Any] | None = None
    provenance: tuple[ProvenanceEvent, ...] = ()
    upload: str | None = Field(default=None, description="If the content came in pieces.")
    pieces: list[str] = []
    reference: str | None = Field(default=None, description="In place of any content.")

    def submission(self, context: CallContext, default_id: str) -> Submission:
        store, caller = context.store, context.caller
        source = Source(self.name, context.content)
        if self.upload:
            source = uploads.take(
                store, caller, self.upload, self.pieces, self.name, "message_bytes"
            )
        rules = None if self.rules is None else Source("rules", json.dumps(self.rules).encode())
        store.limits.enforce("message_bytes", source.size, source.place)
        store.limits.enforce("body_bytes", rules.size if rules else 0)
        if self.reference is not None:
            source = Handover(store.blobs, caller, self.reference)
        return Submission(
            source,
            **self.model_dump(include={"to", "id", "feed", "request_id", "rule_set", "snapshot"}),
            rules=rules,
            reader=ReaderSettings(**self.model_dump(include=set(ReaderSettings.model_fields))),
            provenance=self.provenance,
            default_id=default_id,
            came_by_kafka=True,
        )


class Stored(BaseModel):
    sha256: str


class Piece(Call):
    """Store the content as one piece of an upload. The reply is its hash."""

    upload: str

    def run(self, context: CallContext) -> Reply:
        digest = uploads.keep_piece(context.store, context.caller, self.upload, context.content)
        return Stored(sha256=digest)


class Request(Call, requests.NewRequest):
    """Ask a provider for records. The reply is the receipt."""

    def run(self, context: CallContext) -> Reply:
        return requests.open_request(context.intake, context.caller, self)


class Decline(Call):
    """Tell a requester that you will not answer."""

    request_id: str
    reason: inbox.Reason

    def run(self, context: CallContext) -> None:
        requests.decline(context.intake.logs, context.caller, self.request_id, self.reason)


class OwnResult(Call):
    """Fetch your own result of a message. The reply is null while it is under way."""

    message_id: str

    def run(self, context: CallContext) -> Reply:
        return outbox.own_result(context.database, context.store, context.caller, self.message_id)

    def awaited(self, context: CallContext) -> Awaited | None:
        return outbox.awaited_result(context.database, context.caller, self.message_id)


class Next(InboxCall):
    """Lease the oldest item of your inbox. The reply is null if there is none."""

    lease: float | None = Field(default=None, gt=0, le=inbox.LONGEST_LEASE)

    def run(self, context: CallContext) -> Reply:
        seconds = self.lease or context.lease_seconds
        return inbox.lease_next(context.database, context.store, context.caller, seconds)

    def awaited(self, context: CallContext) -> Awaited | None:
        return Awaited(context.caller.name)


class Batch(Next):
    """Lease several results of one feed, or one other item. The reply is null if there is none."""

    limit: int = Field(default=100, ge=1, le=inbox.MOST_ITEMS)

    def run(self, context: CallContext) -> Reply:
        seconds = self.lease or context.lease_seconds
        return inbox.lease_many(
            context.database, context.store, context.caller, seconds, self.limit
        )


class Acknowledge(InboxCall):
    """Take an item out of your inbox."""

    item_id: str

    def run(self, context: CallContext) -> None:
        inbox.acknowledge(context.intake.logs, context.caller, self.item_id)


class AcknowledgeAll(InboxCall):
    """Take several items out of your inbox."""

    ids: inbox.Ids

    def run(self, context: CallContext) -> None:
        inbox.acknowledge(context.intake.logs, context.caller, *self.ids)


class Records(Call):
    """Fetch your whole table of a feed, as Parquet with its `sequence` in the file's metadata."""

    feed: str

    def run(self, context: CallContext) -> Reply:
        table = export(context.intake.logs, context.caller, self.feed)
        return files.in_temporary_file(partial(table.write, "parquet"))


class Like(Call):
    """Ask which entities of a set are like a record in your vocabulary. Nothing is stored."""

    entity_set: str
    record: dict[str, question.Value | list[str]]
    limit: int = Field(default=10, ge=1, le=100)
    reveal: bool = False

    def run(self, context: CallContext) -> Reply:
        asked = context.database, context.store, context.caller, self.entity_set, self.record
        return question.entities_like(*asked, limit=self.limit, reveal=self.reveal)


class Reject(InboxCall):
    """Set an item aside for a steward."""

    item_id: str
    reason: inbox.Reason

    def run(self, context: CallContext) -> None:
        inbox.reject(context.intake.logs, context.caller, self.item_id, self.reason)


class Lease(InboxCall):
    """Keep an item for so many seconds from now."""

    item_id: str
    seconds: float = Field(ge=0, le=inbox.LONGEST_LEASE)

    def run(self, context: CallContext) -> None:
        inbox.extend_lease(context.database, context.caller, self.item_id, self.seconds)


class Download(Call):
    """Fetch one of a result's files, such as `passed.parquet`."""

    box: Literal["inbox", "messages"]
    item_id: str
    name: str

    def run(self, context: CallContext) -> Reply:
        find = inbox.receivers_result if self.box == "inbox" else outbox.senders_result
        result = find(context.database, context.store, context.caller, self.item_id)
        return files.in_temporary_file(partial(files.write_file, result, self.name))


CALLS: dict[str, type[Call]] = {
    "publish": Publish,
    "piece": Piece,
    "request": Request,
    "decline": Decline,
    "result": OwnResult,
    "next": Next,
    "batch": Batch,
    "ack": Acknowledge,
    "ack-all": AcknowledgeAll,
    "records": Records,
    "like": Like,
    "reject": Reject,
    "lease": Lease,
    "download": Download,
}
