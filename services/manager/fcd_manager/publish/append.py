"""Appends admitted messages to their feeds' logs in one transaction, and sends them on."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl
from sqlalchemy import bindparam
from sqlalchemy.orm.attributes import set_committed_value
from sqlmodel import Session, select

from fcd.errors import FcdError
from fcd.tables.skipped import with_skipped
from fcd_dictionary.terms.unknown_terms import note_gaps
from fcd_manager.feeds import log, metrics
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.log import Tip
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.routing import Route
from fcd_manager.feeds.tables import RequestState, StoredMessage
from fcd_manager.history.checking import claims
from fcd_manager.history.checking.claims import RulingsAndClaims
from fcd_manager.requests import requests
from fcd_manager.submissions.client_ids import erased_form, stored_forms
from fcd_manager.submissions.submission import (
    Outcome,
    ReceiptView,
    is_client_id,
    or_refusal,
    repeated_receipt,
)
from fcd_runtime.bus.envelope import Envelope, folder_of
from fcd_runtime.callers import Caller
from fcd_runtime.outages import OUTAGES
from fcd_runtime.runner import OutdatedError
from fcd_runtime.storage.bulk import AmongNames
from fcd_runtime.storage.database import RaceError

_OWN = select(StoredMessage.id, StoredMessage.client_id).filter_by(sender=bindparam("sender"))
_SENT = AmongNames(StoredMessage.client_id, _OWN.where)

_log = logging.getLogger("fcd.manager")


@dataclass(frozen=True)
class PreparedMessage:
    """It lacks only its row in the database."""

    route: Route
    precedents: RulingsAndClaims
    envelope: Envelope
    facts: dict[str, Any]
    is_outdated: Callable[[Session, Tip], bool]
    """It tells whether the log, which ends there, has gained what the admission should have met."""

    @property
    def row(self) -> dict[str, Any]:
        return {**self.facts, "envelope": self.envelope.to_json().decode()}

    def with_rulings(self, store: RecordStore, rulings: pl.DataFrame) -> "PreparedMessage":
        if rulings.is_empty():
            return self
        (message,), folder = self.envelope.messages, folder_of(self.envelope.id, "records")
        payload = (*message.rulings, store.payloads.put_alone(folder, rulings))
        envelope = replace(self.envelope, messages=(replace(message, rulings=payload),))
        return replace(self, envelope=envelope)


def sent_before(
    session: Session, caller: Caller, client_ids: Iterable[str | None]
) -> dict[str | None, StoredMessage]:
    """Find the messages that have these ids, or had them until an erasure."""
    given = [each for each in client_ids if each and is_client_id(each)]
    meant = {form: each for each in given for form in stored_forms(session, each)}
    found: dict[str | None, StoredMessage] = {}
    for row in _SENT.rows(session, list(meant), {"sender": caller.name}):
        message = found[meant[row.client_id]] = session.get_one(StoredMessage, row.id)
        set_committed_value(message, "client_id", meant[row.client_id])
    return found


def accept(logs: FeedLogs, caller: Caller, admitted: Sequence[PreparedMessage]) -> list[Outcome]:
    """Store all of them, or none. If several are refused or overtaken, admit each anew."""
    rows = [each.facts for each in admitted]
    try:
        stored = or_refusal(_store_rows, logs, admitted)
    except OutdatedError:
        _remove_blobs(logs.store, rows)
        raise
    if isinstance(stored, FcdError):
        # After any other error the commit may have happened all the same, so the blobs stay.
        _remove_blobs(logs.store, rows)
        if len(admitted) > 1:
            raise OutdatedError
        with logs.database.read() as session:  # a retry may have overtaken this call
            earlier = sent_before(session, caller, [rows[0]["client_id"]]).get(rows[0]["client_id"])
        return [
            or_refusal(repeated_receipt, earlier, rows[0]["content_hash"]) if earlier else stored
        ]
    metrics.messages.labels("accepted").inc(len(rows))
    facts = {"sender": caller.name, "records": sum(row["records"] for row in rows)}
    _log.info("accepted", extra={"message_ids": [row["id"] for row in rows], **facts})
    logs.send(stored)
    return [
        ReceiptView(
            **row, warnings=with_skipped(row["intake"]["warnings"], row["intake"]["reading"])
        )
        for row in rows
    ]


def _store_rows(logs: FeedLogs, admitted: Sequence[PreparedMessage]) -> list[Envelope]:
    envelopes: list[Envelope] = []
    try:
        with logs.database.write() as session:
            envelopes = _append(logs, session, admitted)
    except OUTAGES:
        # The commit may have happened, and its feed would then wait for these until their deadline.
        logs.send(envelopes)
        raise
    return envelopes


def _append(
    logs: FeedLogs, session: Session, admitted: Sequence[PreparedMessage]
) -> list[Envelope]:
    routes = {each.route.feed.name: each.route for each in admitted}
    for route in routes.values():
        route.store(session)
    admitted = _with_claims_made(logs.store, session, admitted)
    for request_id in filter(None, (each.facts["request_id"] for each in admitted)):
        requests.close(session, request_id, RequestState.ANSWERED)
    note_gaps(session, (gap for each in admitted for gap in each.precedents.prepared.gaps))
    common = {"deadline": logs.next_deadline()}
    for feed in sorted(routes):
        own = [each for each in admitted if each.route.feed.name == feed]
        tip = log.append(session, feed, [each.row for each in own], common)
        if any(each.is_outdated(session, tip) for each in own):
            raise OutdatedError
    _refuse_erased_ids(session, [each.facts for each in admitted])
    return [each.envelope for each in admitted]


def _refuse_erased_ids(session: Session, rows: Sequence[dict[str, Any]]) -> None:
    """The table's own constraint knows only the ids that it still holds."""
    forms = [
        erased_form(session, row["client_id"]) for row in rows if row["client_id"] != row["id"]
    ]
    if forms and list(_SENT.rows(session, forms, {"sender": rows[0]["sender"]})):
        raise RaceError("a message with this id was sent before")


def _remove_blobs(store: RecordStore, rows: Sequence[dict[str, Any]]) -> None:
    for row in rows:
        store.blobs.remove(folder_of(row["id"]))


def _with_claims_made(
    store: RecordStore, session: Session, admitted: Sequence[PreparedMessage]
) -> Sequence[PreparedMessage]:
    claiming = [each for each in admitted if each.precedents.claims is not None]
    for organization in sorted({each.route.feed.organization for each in claiming}):
        claims.lock(session, organization)
        claims.bring_up_to_date(store, session, organization)
    return [
        each.with_rulings(store, each.precedents.make_claims(session, each.route.feed.name))
        for each in admitted
    ]
